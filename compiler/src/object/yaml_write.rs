//! Values to YAML that kubectl reads back unchanged.

use serde::{Serialize, Serializer};
use serde_saphyr::DoubleQuoted;

use super::{Str, Value, yaml_scalar};

/// Keys that say what a thing is come first; the rest stay sorted.
const LEADING_KEYS: [&str; 6] = ["apiVersion", "kind", "name", "metadata", "key", "patchType"];
const TRAILING_KEYS: [&str; 3] = ["variables", "mutations", "validations"];

/// YAML reads a longer key only after a `?`.
const MAX_PLAIN_KEY_BYTES: usize = 1000;

/// No escape is more than this many times as long as what it stands for.
const MAX_ESCAPE_GROWTH: usize = 6;

pub(crate) fn to_yaml(value: &Value) -> String {
    // The serializer fails only on a failing writer or a key that is no string, and has neither
    // here. If it ever did, JSON is YAML too, and says the same.
    block_yaml(value).unwrap_or_else(|| format!("{value}\n"))
}

fn block_yaml(value: &Value) -> Option<String> {
    let text = serialized(&Readable(value))?;
    if !may_have_long_key(value) {
        return Some(text);
    }
    let mut long_keys = LongKeys::absent_from(&text);
    let with_stand_ins = long_keys.replace(value)?;
    if long_keys.quoted.is_empty() {
        return Some(text);
    }
    serialized(&Readable(&with_stand_ins))?
        .split_inclusive('\n')
        .map(|line| long_keys.restore(line))
        .collect()
}

fn may_be_long(key: &str) -> bool {
    key.len() * MAX_ESCAPE_GROWTH + "\"\"\n".len() > MAX_PLAIN_KEY_BYTES
}

fn may_have_long_key(value: &Value) -> bool {
    value.items().iter().any(may_have_long_key)
        || value
            .entries()
            .iter()
            .any(|(key, member)| may_be_long(key) || may_have_long_key(member))
}

/// The serializer never writes a `?`, so it is given a stand-in for each long key.
struct LongKeys {
    /// A stand-in is this and a position in `quoted`.
    stem: String,
    /// The keys as YAML, each with its line break.
    quoted: Vec<String>,
}

impl LongKeys {
    fn absent_from(text: &str) -> Self {
        let mut rng = fastrand::Rng::with_seed(text.len() as u64);
        loop {
            let stem = format!("key{:x}x", rng.u64(..));
            if !text.contains(&stem) {
                return Self {
                    stem,
                    quoted: Vec::new(),
                };
            }
        }
    }

    fn replace(&mut self, value: &Value) -> Option<Value> {
        match value {
            Value::List(items) => items.iter().map(|item| self.replace(item)).collect(),
            Value::Map(map) => {
                let mut entries = Vec::new();
                for (key, member) in map.entries() {
                    let member = self.replace(member)?;
                    entries.push((self.stand_in(key)?, member));
                }
                Some(Value::Map(entries.into_iter().collect()))
            }
            scalar => Some(scalar.clone()),
        }
    }

    /// A short key stands for itself.
    fn stand_in(&mut self, key: &Str) -> Option<Str> {
        if may_be_long(key) {
            let quoted = serialized(&DoubleQuoted(key.as_str()))?;
            if quoted.len() > MAX_PLAIN_KEY_BYTES {
                let stand_in = format!("{}{}", self.stem, self.quoted.len());
                self.quoted.push(quoted);
                return Some(stand_in.into());
            }
        }
        Some(key.clone())
    }

    fn restore(&self, line: &str) -> Option<String> {
        let Some((lead, rest)) = line.split_once(&self.stem) else {
            return Some(line.to_owned());
        };
        let (position, rest) = rest.split_once(':')?;
        let key = self.quoted.get(position.parse::<usize>().ok()?)?;
        let indent = " ".repeat(lead.len());
        Some(format!("{lead}? {key}{indent}:{rest}"))
    }
}

fn serialized(value: &impl Serialize) -> Option<String> {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).ok()
}

fn rank(key: &str) -> (usize, Option<usize>) {
    let leading = LEADING_KEYS.iter().position(|known| *known == key);
    let trailing = TRAILING_KEYS.iter().position(|known| *known == key);
    (leading.unwrap_or(LEADING_KEYS.len()), trailing)
}

/// A value with its keys in the order that people expect.
struct Readable<'a>(&'a Value);

impl Serialize for Readable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::List(items) => serializer.collect_seq(items.iter().map(Readable)),
            Value::Map(map) => {
                let mut entries: Vec<_> = map.entries().iter().collect();
                entries.sort_by_key(|(key, _)| rank(key));
                serializer.collect_map(
                    entries
                        .into_iter()
                        .map(|(key, value)| (key.as_str(), Readable(value))),
                )
            }
            // kubectl would read it as a number, a boolean or null.
            Value::String(text) if yaml_scalar::plain(text).as_str().is_none() => {
                DoubleQuoted(text.as_str()).serialize(serializer)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{Map, read_documents};

    #[test]
    fn keys_longer_than_yaml_allows_without_a_mark_survive_a_round_trip() {
        for key in [
            "a".repeat(1100),
            "\t".repeat(600),
            "\u{1}".repeat(260),
            "a b\n".repeat(300),
        ] {
            let holding =
                |member: Value| Value::Map(Map::from_iter([(key.as_str().into(), member)]));
            let inner = [
                " two\nlines\n".into(),
                Value::from_iter([1]),
                holding(Value::Null),
                "a".repeat(2000).into(),
            ];
            let value = holding(inner.into_iter().map(holding).collect());
            let yaml = to_yaml(&value);
            assert!(yaml.starts_with("? "), "{yaml}");
            assert_eq!(
                read_documents(&yaml).remove(0).map(|found| found.value),
                Ok(value),
                "{yaml}"
            );
        }
    }

    #[test]
    fn random_strings_survive_a_round_trip() {
        let pieces = [
            "yes", "0", "1_0", "0x", "e3", ".", "-", ": ", " #", "\n", "\r", "\t", " ", "\"", "'",
            "\\", "{{", "---", "<<", "~", "é", "\u{85}", "\u{2028}", "\u{feff}", "\0", "\u{7f}",
            "|", "a", "=", "!", "&", "*", "%", "?", "0o7",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..rng.usize(0..5))
                .map(|_| pieces[rng.usize(..pieces.len())])
                .collect();
            let nested = Value::from_iter([text.as_str()]);
            let value = Value::Map(Map::from_iter([
                (text.as_str().into(), nested),
                ("z".into(), text.as_str().into()),
            ]));
            let yaml = to_yaml(&value);
            let read: Vec<_> = read_documents(&yaml)
                .into_iter()
                .map(|found| found.map(|found| found.value))
                .collect();
            assert_eq!(read, [Ok(value)], "{yaml}");
        }
    }
}
