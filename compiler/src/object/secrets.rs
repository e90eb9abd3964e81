//! Keeps a Secret's values out of diffs and messages, which end up in logs and pull requests.
//!
//! The work is linear in the size of the Secrets and of the text.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use aho_corasick::{AhoCorasick, AhoCorasickKind, MatchKind};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;

use super::Value;

const VALUE_MAPS: [&str; 2] = ["data", "stringData"];
/// kubectl keeps a copy of the whole Secret here.
pub(crate) const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
const METADATA_MAPS: [&str; 2] = ["metadata.annotations", "metadata.labels"];
pub(crate) const MASK: &str = "***";
/// Masking a shorter value would garble other words, and give it away.
const MIN_MASKED_BYTES: usize = 4;
/// So many characters of base64 do not turn up in other text by chance.
const PIECE_BYTES: usize = 8;

pub(crate) fn is_secret(object: &Value) -> bool {
    object.field("kind").text() == "Secret" && object.field("apiVersion").text() == "v1"
}

/// Each value as it is written, encoded and decoded.
fn spellings(secret: &Value) -> BTreeSet<String> {
    let mut spellings = BTreeSet::new();
    for map in VALUE_MAPS {
        for (_, value) in secret.field(map).entries() {
            let text = value.text();
            spellings.insert(text.to_owned());
            spellings.insert(BASE64.encode(text));
            if let Ok(bytes) = BASE64.decode(text) {
                spellings.extend(String::from_utf8(bytes));
            }
        }
    }
    spellings
}

fn copy_in(secret: &Value) -> &str {
    secret.at("metadata.annotations").field(LAST_APPLIED).text()
}

/// The Secret as kubectl last applied it, which may have had other values. Null if it is unknown.
fn last_applied(secret: &Value) -> Value {
    Value::from_json(copy_in(secret)).unwrap_or_default()
}

/// What stands between the quotes of a JSON string.
fn escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

/// As kubectl writes it, since Go keeps HTML out of JSON.
fn escaped_by_go(text: &str) -> String {
    escaped(text)
        .replace('<', "\\u003c")
        .replace('>', "\\u003e")
        .replace('&', "\\u0026")
}

/// Finds any of several texts, each only as a whole.
#[derive(Debug, Default)]
enum WholeValues {
    #[default]
    None,
    Some(AhoCorasick),
    /// More than an automaton can hold.
    TooMany,
}

impl WholeValues {
    /// For texts of at most `longest_text` bytes, in which a longer value cannot be.
    fn new(values: &BTreeSet<String>, longest_text: usize) -> Self {
        let lengths = MIN_MASKED_BYTES..=longest_text;
        let values: Vec<&String> = values
            .iter()
            .filter(|value| lengths.contains(&value.len()))
            .collect();
        if values.is_empty() {
            return Self::None;
        }
        AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            // The quickest to build, and each is used only a few times.
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(values)
            .map_or(Self::TooMany, Self::Some)
    }

    fn mask(&self, text: &str) -> String {
        match self {
            Self::None => text.to_owned(),
            Self::TooMany => MASK.to_owned(),
            Self::Some(automaton) => {
                let mut masked = String::new();
                automaton.replace_all_with(text, &mut masked, |_, _, masked| {
                    masked.push_str(MASK);
                    true
                });
                masked
            }
        }
    }
}

fn mask_whole(text: &str, values: &BTreeSet<String>) -> String {
    WholeValues::new(values, text.len()).mask(text)
}

/// Secrets' values as a policy reads them, which is in base64. CEL cannot decode that, but it can
/// take a part or change the case, and so does a message that is cut short.
#[derive(Debug, Default)]
pub(crate) struct EncodedValues {
    /// Every stretch of [`PIECE_BYTES`] in lower case, and the whole of each shorter value.
    pieces: HashSet<Piece>,
    lengths: BTreeSet<usize>,
    /// kubectl's copies of params. A policy can read them too, and `stringData` is plain there.
    copies: WholeValues,
}

/// Padded with zeros.
type Piece = [u8; PIECE_BYTES];

fn piece(bytes: &[u8]) -> Piece {
    let mut piece = Piece::default();
    for (place, byte) in piece.iter_mut().zip(bytes) {
        *place = *byte;
    }
    // In another case, a short value could be any word.
    if bytes.len() == PIECE_BYTES {
        piece.make_ascii_lowercase();
    }
    piece
}

impl EncodedValues {
    /// The Secrets need not say their kind, which stored ones do not.
    pub(crate) fn of_params(secrets: &[&Value]) -> Self {
        let copies = secrets.iter().map(|secret| copy_in(secret).trim());
        let copies = copies.flat_map(|copy| [copy.to_owned(), escaped(copy)]);
        Self {
            copies: WholeValues::new(&copies.collect(), usize::MAX),
            ..Self::of(secrets.iter().copied())
        }
    }

    fn of<'a>(secrets: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut values = Self::default();
        for secret in secrets {
            for version in [secret, &last_applied(secret)] {
                for (_, value) in version.field("data").entries() {
                    values.add(value.text());
                }
                for (_, value) in version.field("stringData").entries() {
                    values.add(&BASE64.encode(value.text()));
                }
            }
        }
        values
    }

    fn add(&mut self, encoded: &str) {
        if encoded.len() >= MIN_MASKED_BYTES {
            let length = encoded.len().min(PIECE_BYTES);
            self.lengths.insert(length);
            self.pieces
                .extend(encoded.as_bytes().windows(length).map(piece));
        }
    }

    fn mask(&self, text: &str) -> String {
        if self.pieces.is_empty() {
            return text.to_owned();
        }
        let text = self.copies.mask(text);
        let mut masked = String::new();
        // Where the pieces that were found so far end.
        let mut hidden_until = 0;
        let mut was_hidden = false;
        for (at, c) in text.char_indices() {
            for length in &self.lengths {
                let here = text.as_bytes().get(at..at + length);
                if here.is_some_and(|bytes| self.pieces.contains(&piece(bytes))) {
                    hidden_until = hidden_until.max(at + length);
                }
            }
            let is_hidden = at < hidden_until;
            if !is_hidden {
                masked.push(c);
            } else if !was_hidden {
                masked.push_str(MASK);
            }
            was_hidden = is_hidden;
        }
        masked
    }
}

/// The values that could show in what is said about one request.
pub(crate) struct Secrets {
    of_params: Arc<EncodedValues>,
    /// Of the request's own objects, as are the others.
    encoded: EncodedValues,
    /// The spellings that a diff of those objects masks by itself.
    spellings: BTreeSet<String>,
    /// Those inside a copy of the object in JSON, which it does not.
    in_copies: BTreeSet<String>,
}

impl Secrets {
    /// Of `objects`, only the Secrets count.
    pub(crate) fn new<'a>(
        objects: impl IntoIterator<Item = &'a Value>,
        of_params: Arc<EncodedValues>,
    ) -> Self {
        let mut own: Vec<&Value> = objects.into_iter().filter(|each| is_secret(each)).collect();
        own.dedup();
        let current: BTreeSet<String> = own.iter().flat_map(|each| spellings(each)).collect();
        let mut in_copies = BTreeSet::new();
        for secret in &own {
            in_copies.extend(spellings(&last_applied(secret)));
        }
        // Twice, since the copy is itself shown as a string.
        let once: Vec<String> = current
            .union(&in_copies)
            .flat_map(|each| [escaped(each), escaped_by_go(each)])
            .collect();
        in_copies.extend(once.iter().map(|each| escaped(each)));
        in_copies.extend(once);
        in_copies.retain(|each| !current.contains(each));
        Self {
            of_params,
            encoded: EncodedValues::of(own),
            spellings: current,
            in_copies,
        }
    }

    /// For a [`text_diff`](super::text_diff), whose keys stay legible even if a value is such a
    /// word as `name`.
    pub(crate) fn mask_diff(&self, diff: &str) -> String {
        let diff = mask_whole(diff, &self.in_copies);
        self.encoded.mask(&self.of_params.mask(&diff))
    }

    pub(crate) fn mask_message(&self, message: &str) -> String {
        let message = mask_whole(message, &self.in_copies);
        self.mask_diff(&mask_whole(&message, &self.spellings))
    }
}

/// The text without any whole value of `object`, if that is a Secret.
pub(crate) fn without_values_of(text: &str, object: &Value) -> String {
    if is_secret(object) {
        mask_whole(text, &spellings(object))
    } else {
        text.to_owned()
    }
}

/// Shows that a text has changed, and is far too short to tell what it is.
pub(crate) fn checksum(text: &str) -> u16 {
    // FNV-1a, which unlike the standard hasher stays the same from one release to the next.
    let mut hash: u32 = 0x811c_9dc5;
    for byte in text.bytes() {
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
    let metadata = METADATA_MAPS
        .iter()
        .flat_map(|path| object.at(path).entries());
    let longest = metadata
        .filter(|(key, _)| key != LAST_APPLIED)
        .map(|(_, value)| value.text().len())
        .max();
    let values = WholeValues::new(&spellings(object), longest.unwrap_or(0));
    for path in VALUE_MAPS.into_iter().chain(METADATA_MAPS) {
        for (key, value) in object.at(path).entries() {
            let shown = if METADATA_MAPS.contains(&path) && key != LAST_APPLIED {
                values.mask(value.text())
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
