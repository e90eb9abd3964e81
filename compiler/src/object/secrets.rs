//! Keeps a Secret's values out of diffs and messages, which end up in logs and pull requests.

use std::cmp::Reverse;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::Value;

const VALUE_MAPS: [&str; 2] = ["data", "stringData"];
/// kubectl keeps a copy of the whole Secret here.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const METADATA_MAPS: [&str; 2] = ["metadata.annotations", "metadata.labels"];
const MASK: &str = "***";

pub(crate) fn is_secret(object: &Value) -> bool {
    object.field("kind").text() == "Secret" && object.field("apiVersion").text() == "v1"
}

/// Each value, in every spelling that a message or another field could show, longest first.
fn values(secret: &Value) -> Vec<String> {
    let mut values = Vec::new();
    for (_, value) in VALUE_MAPS
        .iter()
        .flat_map(|map| secret.field(map).entries())
    {
        let text = value.text();
        values.push(text.to_owned());
        values.push(BASE64.encode(text));
        if let Ok(bytes) = BASE64.decode(text)
            && let Ok(decoded) = String::from_utf8(bytes)
        {
            values.push(decoded);
        }
    }
    // Masking a very short value would garble other words, and give it away.
    values.retain(|value| value.len() >= 4);
    values.sort_by_key(|value| Reverse(value.len()));
    values
}

/// The text without any value of `object`, if that is a Secret.
pub(crate) fn without_secrets(text: &str, object: &Value) -> String {
    let mut text = text.to_owned();
    if is_secret(object) {
        for value in values(object) {
            text = text.replace(&value, MASK);
        }
    }
    text
}

/// Shows that a Secret's values have changed, and is far too short to tell what they are.
pub(crate) fn checksum_of_values(secret: &Value) -> u16 {
    // FNV-1a, which unlike the standard hasher stays the same from one release to the next.
    let mut hash: u32 = 0x811c_9dc5;
    for byte in secret.field("data").to_string().bytes() {
        hash = (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    }
    (hash >> 16) as u16 ^ hash as u16
}

/// One of two versions of an object. If it is a Secret, only whether a value differs from that in
/// `other` can be seen, and `side` marks one that does.
pub(super) fn masked(object: &Value, other: &Value, side: &str) -> Value {
    let mut masked = object.clone();
    if !is_secret(object) {
        return masked;
    }
    for path in VALUE_MAPS.into_iter().chain(METADATA_MAPS) {
        for (key, value) in object.at(path).entries() {
            let shown = if METADATA_MAPS.contains(&path) && key != LAST_APPLIED {
                without_secrets(value.text(), object)
            } else if other
                .at(path)
                .get(key)
                .is_some_and(|theirs| theirs != value)
            {
                format!("{MASK} ({side})")
            } else {
                MASK.to_owned()
            };
            *masked.place(path).entry(key) = shown.into();
        }
    }
    masked
}
