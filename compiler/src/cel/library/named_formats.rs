//! `format.dns1123Label().validate(text)` and its kin.

use base64::Engine;

use super::time::parse_timestamp;
use super::url::parse_request;
use super::{Cost, Function, ONE, content, function, on};
use crate::cel::{Opaque, Val};
use crate::kubernetes::{Complaint, names};

macro_rules! formats {
    ($($name:literal),*) => {
        const NAMES: &[&str] = &[$($name),*];

        pub(super) static FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), "-> Format", ONE, |_| Ok(Opaque::Format($name).into())),)*
            function("format.named", "string -> optional<Format>", ONE, on! {
                [Val::String(wanted)] => Ok(NAMES.iter().find(|name| *name == wanted).map(|name| Val::from(Opaque::Format(name))).into()),
            }),
            function("validate", "Format.string -> optional<list<string>>", Cost::Format, on! {
                [format, Val::String(text)] => {
                    let faults = faults(content!(Format, format), text);
                    Ok((!faults.is_empty()).then(|| faults.into_iter().map(Val::text).collect::<Val>()).into())
                },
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

fn is_uuid(text: &str) -> bool {
    let after_group = |rest: &str, length: usize| {
        let (group, rest) = rest.split_at_checked(length)?;
        group
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit())
            .then(|| rest.to_owned())
    };
    let rest = [8, 4, 4, 4]
        .into_iter()
        .try_fold(text.to_owned(), |rest, length| {
            after_group(&rest, length)
                .map(|rest| rest.strip_prefix('-').unwrap_or(&rest).to_owned())
        });
    rest.and_then(|rest| after_group(&rest, 12))
        .is_some_and(|rest| rest.is_empty())
}

fn worded(complaints: &[Complaint]) -> Vec<String> {
    complaints.iter().map(Complaint::to_string).collect()
}

fn faults(format: &str, text: &str) -> Vec<String> {
    let unless = |valid: bool, fault: &str| {
        if valid {
            Vec::new()
        } else {
            vec![fault.to_owned()]
        }
    };
    match format {
        "dns1123Label" => worded(&names::dns_label(text)),
        "dns1123Subdomain" => worded(&names::dns_subdomain(text)),
        "dns1035Label" => worded(&names::dns_1035_label(text)),
        "qualifiedName" => worded(&names::qualified_name(text)),
        "dns1123LabelPrefix" => worded(&names::as_prefix(text, names::dns_label)),
        "dns1123SubdomainPrefix" => worded(&names::as_prefix(text, names::dns_subdomain)),
        "dns1035LabelPrefix" => worded(&names::as_prefix(text, names::dns_1035_label)),
        "labelValue" => worded(&names::label_value(text)),
        "uri" if text.is_empty() => unless(false, "parse \"\": empty url"),
        "uri" => unless(
            parse_request(text).is_some(),
            &format!("parse {}: invalid URI for request", super::go_quote(text)),
        ),
        "uuid" => unless(is_uuid(text), "does not match the UUID format"),
        "byte" => unless(
            !text.is_empty()
                && base64::engine::general_purpose::STANDARD
                    .decode(text)
                    .is_ok(),
            "invalid base64",
        ),
        "date" => unless(
            parse_timestamp(&format!("{text}T00:00:00Z")).is_some(),
            "invalid date",
        ),
        _ => unless(
            parse_timestamp(&text.to_uppercase()).is_some(),
            "invalid datetime",
        ),
    }
}
