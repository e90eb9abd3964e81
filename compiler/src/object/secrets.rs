//! Keeps a Secret's values out of diffs and messages, which end up in logs and pull requests.

use base64::Engine;

use super::Value;

const VALUE_MAPS: [&str; 2] = ["data", "stringData"];
/// kubectl keeps a copy of the whole Secret here.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const MASK: &str = "***";

pub(crate) fn is_secret(object: &Value) -> bool {
    object.field("kind").text() == "Secret" && object.field("apiVersion").text() == "v1"
}

/// Each value, in every spelling that a message or another field could show, longest first.
fn values(secret: &Value) -> Vec<String> {
    let base64 = base64::engine::general_purpose::STANDARD;
    let written = VALUE_MAPS
        .iter()
        .flat_map(|map| secret.field(map).entries())
        .map(|(_, value)| value.text());
    let decoded = |text: &str| String::from_utf8(base64.decode(text).ok()?).ok();
    let mut values: Vec<String> = written
        .flat_map(|text| {
            [
                Some(text.to_owned()),
                Some(base64.encode(text)),
                decoded(text),
            ]
        })
        .flatten()
        .collect();
    // Masking a very short value would garble other words, and give it away.
    values.retain(|value| value.len() >= 4);
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
}

/// The text without any value of `object`, if that is a Secret.
pub(crate) fn without_secrets(text: &str, object: &Value) -> String {
    let values = if is_secret(object) {
        values(object)
    } else {
        Vec::new()
    };
    values
        .iter()
        .fold(text.to_owned(), |text, value| text.replace(value, MASK))
}

/// Shows that a Secret's values have changed, and is far too short to tell what they are.
pub(crate) fn checksum_of_values(secret: &Value) -> u16 {
    // FNV-1a, which unlike the standard hasher stays the same from one release to the next.
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let hash = secret
        .field("data")
        .to_string()
        .bytes()
        .fold(0x811c_9dc5, step);
    (hash >> 16) as u16 ^ hash as u16
}

/// Two versions of an object. If it is a Secret, only whether a value differs can be seen.
pub(super) fn masked(before: &Value, after: &Value) -> (Value, Value) {
    let mask = |own: &Value, other: &Value, marker: &str| {
        let mut masked = own.clone();
        for path in [
            "data",
            "stringData",
            "metadata.annotations",
            "metadata.labels",
        ]
        .into_iter()
        .filter(|_| is_secret(own))
        {
            for (key, value) in own.at(path).entries() {
                *masked.place(path).entry(key) = match other.at(path).get(key) {
                    _ if !VALUE_MAPS.contains(&path) && key != LAST_APPLIED => {
                        without_secrets(value.text(), own).into()
                    }
                    Some(theirs) if theirs != value => format!("{MASK} ({marker})").into(),
                    _ => MASK.into(),
                };
            }
        }
        masked
    };
    (mask(before, after, "before"), mask(after, before, "after"))
}
