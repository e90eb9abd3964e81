//! Kubernetes' syntax for names, labels and annotations, after
//! `k8s.io/apimachinery/pkg/util/validation`.
//!
//! Each check takes a text and gives the server's complaints, word for word. None means valid.

use super::Complaint;
use crate::object::split_at_byte;

pub(crate) type Syntax = fn(&str) -> Vec<Complaint>;

const NAME_PART: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start \
    and end with an alphanumeric character";

/// Whether the text starts and ends with an `edge`, and has only those and `inside` between.
fn is_word(text: &str, edge: impl Fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&edge)
        && bytes.last().is_some_and(&edge)
        && bytes.iter().all(|byte| edge(byte) || inside.contains(byte))
}

fn is_lowercase_or_digit(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, is_lowercase_or_digit, b"-")
}

fn is_name_word(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn at_most(limit: usize, text: &str) -> Vec<Complaint> {
    if text.len() > limit {
        vec![Complaint::too_long(limit)]
    } else {
        Vec::new()
    }
}

pub(crate) fn dns_label(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(63, text);
    if is_dns_word(text) {
        return complaints;
    }
    complaints.push(if text.split('.').all(is_dns_word) {
        Complaint::new("must not contain dots")
    } else {
        Complaint::with_examples(
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or \
             '-', and must start and end with an alphanumeric character",
            " (e.g. 'my-name',  or '123-abc', regex used for validation is \
             '[a-z0-9]([-a-z0-9]*[a-z0-9])?')",
        )
    });
    complaints
}

pub(crate) fn dns_subdomain(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(253, text);
    if !split_at_byte(text, b'.').all(is_dns_word) {
        complaints.push(Complaint::with_examples(
            "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
             '-' or '.', and must start and end with an alphanumeric character",
            " (e.g. 'example.com', regex used for validation is \
             '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')",
        ));
    }
    complaints
}

/// A Pod's search domain, without the dot that may end it.
pub(crate) fn dns_search_domain(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(253, text);
    let is_label = |label: &str| {
        let label = label.strip_prefix('_').unwrap_or(label);
        is_word(label, is_lowercase_or_digit, b"-_")
    };
    if !split_at_byte(text, b'.').all(is_label) {
        complaints.push(Complaint::with_examples(
            "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, \
             '_', '-' or '.', and must start and end with an alphanumeric character",
            " (e.g. 'example.com', regex used for validation is \
             '_?[a-z0-9]([-_a-z0-9]*[a-z0-9])?(\\._?[a-z0-9]([-_a-z0-9]*[a-z0-9])?)*')",
        ));
    }
    complaints
}

pub(crate) fn dns_1035_label(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(63, text);
    if !is_dns_word(text) || text.starts_with(|c: char| c.is_ascii_digit()) {
        complaints.push(Complaint::with_examples(
            "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start \
             with an alphabetic character, and end with an alphanumeric character",
            " (e.g. 'my-name',  or 'abc-123', regex used for validation is \
             '[a-z]([-a-z0-9]*[a-z0-9])?')",
        ));
    }
    complaints
}

/// Checks the start of a name, which may end in a dash.
pub(crate) fn as_prefix(text: &str, check: Syntax) -> Vec<Complaint> {
    match text.strip_suffix('-') {
        // The server drops the character before the dash as well.
        Some(stem) if !stem.is_empty() => {
            check(&format!("{}a", stem.get(..stem.len() - 1).unwrap_or(stem)))
        }
        _ => check(text),
    }
}

/// A label key.
pub(crate) fn qualified_name(text: &str) -> Vec<Complaint> {
    match text.split_once('/') {
        None => name_part(text),
        Some((_, name)) if name.contains('/') => vec![Complaint::with_examples(
            format!("a qualified name {NAME_PART}"),
            " (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
             '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]') with an optional DNS subdomain prefix \
             and '/' (e.g. 'example.com/MyName')",
        )],
        Some((prefix, name)) => {
            let mut complaints = prefix_part(prefix);
            complaints.append(&mut name_part(name));
            complaints
        }
    }
}

fn prefix_part(prefix: &str) -> Vec<Complaint> {
    if prefix.is_empty() {
        return about("prefix part ", vec![Complaint::new("must be non-empty")]);
    }
    about("prefix part ", dns_subdomain(prefix))
}

fn name_part(name: &str) -> Vec<Complaint> {
    let mut complaints = at_most(63, name);
    if name.is_empty() {
        complaints.push(Complaint::new("must be non-empty"));
    }
    if !is_name_word(name) {
        complaints.push(Complaint::with_examples(
            NAME_PART,
            " (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
             '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')",
        ));
    }
    about("name part ", complaints)
}

fn about(subject: &str, complaints: Vec<Complaint>) -> Vec<Complaint> {
    complaints
        .into_iter()
        .map(|complaint| complaint.after(subject))
        .collect()
}

pub(crate) fn annotation_key(text: &str) -> Vec<Complaint> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        qualified_name(&text.to_lowercase())
    } else {
        qualified_name(text)
    }
}

pub(crate) fn label_value(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(63, text);
    if !text.is_empty() && !is_name_word(text) {
        complaints.push(Complaint::with_examples(
            "a valid label must be an empty string or consist of alphanumeric characters, '-', \
             '_' or '.', and must start and end with an alphanumeric character",
            " (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for validation is \
             '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')",
        ));
    }
    complaints
}

/// A key of a ConfigMap or Secret.
pub(crate) fn data_key(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(253, text);
    let is_well_formed = text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if text.is_empty() || !is_well_formed {
        complaints.push(Complaint::with_examples(
            "a valid config key must consist of alphanumeric characters, '-', '_' or '.'",
            " (e.g. 'key.name',  or 'KEY_NAME',  or 'key-name', regex used for validation is \
             '[-._a-zA-Z0-9]+')",
        ));
    }
    if matches!(text, "." | "..") {
        complaints.push(Complaint::new(format!("must not be '{text}'")));
    } else if text.starts_with("..") {
        complaints.push(Complaint::new("must not start with '..'"));
    }
    complaints
}

pub(crate) fn port_name(text: &str) -> Vec<Complaint> {
    let mut complaints = at_most(15, text);
    if !text
        .bytes()
        .all(|byte| is_lowercase_or_digit(&byte) || byte == b'-')
    {
        complaints.push(Complaint::new(
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ));
    }
    if !text.bytes().any(|byte| byte.is_ascii_lowercase()) {
        complaints.push(Complaint::new("must contain at least one letter (a-z)"));
    }
    if text.contains("--") {
        complaints.push(Complaint::new("must not contain consecutive hyphens"));
    }
    if text.starts_with('-') || text.ends_with('-') {
        complaints.push(Complaint::new("must not begin or end with a hyphen"));
    }
    complaints
}
