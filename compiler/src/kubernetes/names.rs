//! Kubernetes' syntax for names, labels and annotations. Each check returns the server's complaints, word for word.

pub(crate) type Syntax = fn(&str) -> Vec<String>;

const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const NAME_PART: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
    alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
    '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";

fn is_word(text: &str, edge: impl Fn(&u8) -> bool, inside: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&edge)
        && bytes.last().is_some_and(&edge)
        && bytes.iter().all(|byte| edge(byte) || inside.contains(byte))
}

fn is_dns_word(text: &str) -> bool {
    is_word(
        text,
        |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
        b"-",
    )
}

fn is_name_word(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn too_long(text: &str, limit: usize, unit: &str) -> Vec<String> {
    if text.len() > limit {
        vec![format!("must be no more than {limit} {unit}")]
    } else {
        Vec::new()
    }
}

pub(crate) fn dns_label(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 63, "characters");
    if is_dns_word(text) {
    } else if text.split('.').all(is_dns_word) {
        faults.push("must not contain dots".to_owned());
    } else {
        faults.push(format!(
            "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must start and \
             end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is '{DNS_LABEL}')"
        ));
    }
    faults
}

pub(crate) fn dns_subdomain(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 253, "characters");
    if !crate::object::split_at_byte(text, b'.').all(is_dns_word) {
        faults.push(format!(
            "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or '.', and must \
             start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
             '{DNS_LABEL}(\\.{DNS_LABEL})*')"
        ));
    }
    faults
}

pub(crate) fn dns_1035_label(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 63, "characters");
    if !is_dns_word(text) || text.starts_with(|c: char| c.is_ascii_digit()) {
        faults.push(
            "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an alphabetic \
             character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for \
             validation is '[a-z]([-a-z0-9]*[a-z0-9])?')"
                .to_owned(),
        );
    }
    faults
}

/// Checks the start of a name, which may end in a dash.
pub(crate) fn as_prefix(text: &str, check: Syntax) -> Vec<String> {
    match text.strip_suffix('-') {
        // The server drops the character before the dash as well.
        Some(stem) if !stem.is_empty() => {
            check(&format!("{}a", stem.get(..stem.len() - 1).unwrap_or(stem)))
        }
        _ => check(text),
    }
}

/// A label key.
pub(crate) fn qualified_name(text: &str) -> Vec<String> {
    let (mut faults, name) = match text.split_once('/') {
        None => (Vec::new(), text),
        Some((_, name)) if name.contains('/') => {
            let shape = "with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')";
            return vec![format!("a qualified name {NAME_PART} {shape}")];
        }
        Some(("", name)) => (vec!["prefix part must be non-empty".to_owned()], name),
        Some((prefix, name)) => (
            dns_subdomain(prefix)
                .iter()
                .map(|fault| format!("prefix part {fault}"))
                .collect(),
            name,
        ),
    };
    if name.is_empty() {
        faults.push("name part must be non-empty".to_owned());
    }
    faults.extend(
        too_long(name, 63, "characters")
            .iter()
            .map(|fault| format!("name part {fault}")),
    );
    if !is_name_word(name) {
        faults.push(format!("name part {NAME_PART}"));
    }
    faults
}

pub(crate) fn annotation_key(text: &str) -> Vec<String> {
    if text.bytes().any(|byte| byte.is_ascii_uppercase()) {
        qualified_name(&text.to_lowercase())
    } else {
        qualified_name(text)
    }
}

pub(crate) fn label_value(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 63, "characters");
    if !text.is_empty() && !is_name_word(text) {
        faults.push(
            "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or '.', and must \
             start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex used for \
             validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')"
                .to_owned(),
        );
    }
    faults
}

/// A key of a ConfigMap or Secret.
pub(crate) fn data_key(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 253, "characters");
    if text.is_empty()
        || !text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
    {
        faults.push(
            "a valid config key must consist of alphanumeric characters, '-', '_' or '.' (e.g. 'key.name',  or \
             'KEY_NAME',  or 'key-name', regex used for validation is '[-._a-zA-Z0-9]+')"
                .to_owned(),
        );
    }
    match text {
        "." | ".." => faults.push(format!("must not be '{text}'")),
        _ if text.starts_with("..") => faults.push("must not start with '..'".to_owned()),
        _ => {}
    }
    faults
}

/// A port's name.
pub(crate) fn port_name(text: &str) -> Vec<String> {
    let mut faults = too_long(text, 15, "characters");
    let rules = [
        (
            !text
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-'),
            "must contain only alpha-numeric characters (a-z, 0-9), and hyphens (-)",
        ),
        (
            !text.bytes().any(|byte| byte.is_ascii_lowercase()),
            "must contain at least one letter (a-z)",
        ),
        (text.contains("--"), "must not contain consecutive hyphens"),
        (
            text.starts_with('-') || text.ends_with('-'),
            "must not begin or end with a hyphen",
        ),
    ];
    faults.extend(
        rules
            .iter()
            .filter(|(broken, _)| *broken)
            .map(|(_, fault)| (*fault).to_owned()),
    );
    faults
}
