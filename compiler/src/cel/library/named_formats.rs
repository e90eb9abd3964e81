//! `format.dns1123Label().validate(text)` and its kin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::time::parse_timestamp;
use super::url::parse_request;
use super::{Cost, Function, ONE, content, function, go_quote, on};
use crate::cel::value::Outcome;
use crate::cel::{Opaque, Val};
use crate::kubernetes::{Complaint, names};

macro_rules! formats {
    ($($name:literal),*) => {
        const NAMES: &[&str] = &[$($name),*];

        pub(super) static FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), "-> Format", ONE, |_| {
                Ok(Opaque::Format($name).into())
            }),)*
            function("format.named", "string -> optional<Format>", ONE, on! {
                [Val::String(wanted)] => Ok(named(wanted).into()),
            }),
            function("validate", "Format.string -> optional<list<string>>", Cost::Format, on! {
                [format, Val::String(text)] => validate(format, text),
            }),
        ];
    };
}

formats!(
    "dns1123Label",
    "dns1123Subdomain",
    "dns1035Label",
    "qualifiedName",
    "dns1123LabelPrefix",
    "dns1123SubdomainPrefix",
    "dns1035LabelPrefix",
    "labelValue",
    "uri",
    "uuid",
    "byte",
    "date",
    "datetime"
);

fn named(wanted: &str) -> Option<Val> {
    let name = NAMES.iter().find(|name| **name == wanted)?;
    Some(Opaque::Format(name).into())
}

fn validate(format: &Val, text: &str) -> Outcome {
    let faults = faults(content!(Format, format), text);
    let list = (!faults.is_empty()).then(|| faults.into_iter().map(Val::text).collect::<Val>());
    Ok(list.into())
}

/// Each hyphen may be left out.
fn is_uuid(text: &str) -> bool {
    let mut rest = text;
    for (index, length) in [8, 4, 4, 4, 12].into_iter().enumerate() {
        if index > 0 {
            rest = rest.strip_prefix('-').unwrap_or(rest);
        }
        match rest.split_at_checked(length) {
            Some((group, after)) if group.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                rest = after
            }
            _ => return false,
        }
    }
    rest.is_empty()
}

fn worded(complaints: &[Complaint]) -> Vec<String> {
    complaints.iter().map(Complaint::to_string).collect()
}

fn faults(format: &str, text: &str) -> Vec<String> {
    match format {
        "dns1123Label" => worded(&names::dns_label(text)),
        "dns1123Subdomain" => worded(&names::dns_subdomain(text)),
        "dns1035Label" => worded(&names::dns_1035_label(text)),
        "qualifiedName" => worded(&names::qualified_name(text)),
        "dns1123LabelPrefix" => worded(&names::as_prefix(text, names::dns_label)),
        "dns1123SubdomainPrefix" => worded(&names::as_prefix(text, names::dns_subdomain)),
        "dns1035LabelPrefix" => worded(&names::as_prefix(text, names::dns_1035_label)),
        "labelValue" => worded(&names::label_value(text)),
        _ => Vec::from_iter(syntax_fault(format, text)),
    }
}

/// For the formats that have one complaint at most.
fn syntax_fault(format: &str, text: &str) -> Option<String> {
    let fault = match format {
        "uri" if text.is_empty() => "parse \"\": empty url",
        "uri" if parse_request(text).is_none() => {
            return Some(format!("parse {}: invalid URI for request", go_quote(text)));
        }
        "uuid" if !is_uuid(text) => "does not match the UUID format",
        "byte" if text.is_empty() || STANDARD.decode(text).is_err() => "invalid base64",
        "date" if parse_timestamp(&format!("{text}T00:00:00Z")).is_none() => "invalid date",
        "datetime" if parse_timestamp(&text.to_uppercase()).is_none() => "invalid datetime",
        _ => return None,
    };
    Some(fault.to_owned())
}
