//! Values to YAML that kubectl reads back unchanged.

use serde::{Serialize, Serializer};

use super::{Str, Value, yaml_scalar};

/// Keys that say what a thing is come first; the rest stay sorted.
const LEADING_KEYS: [&str; 6] = ["apiVersion", "kind", "name", "metadata", "key", "patchType"];
const TRAILING_KEYS: [&str; 3] = ["variables", "mutations", "validations"];

/// YAML reads a longer key only after a `?`.
const MAX_PLAIN_KEY_BYTES: usize = 1000;

pub(crate) fn to_yaml(value: &Value) -> String {
    let text = serialized(&Readable(value));
    if text.lines().all(|line| line.len() <= MAX_PLAIN_KEY_BYTES) {
        text
    } else {
        with_explicit_keys(value, &text)
    }
}

/// The serializer never writes a `?`, so it is given stand-ins for the long keys.
fn with_explicit_keys(value: &Value, text: &str) -> String {
    fn replace(value: &mut Value, stem: &str, keys: &mut Vec<String>) {
        value
            .items_mut()
            .iter_mut()
            .for_each(|item| replace(item, stem, keys));
        let Value::Map(map) = value else { return };
        let entry = |(key, member): &(Str, Value)| {
            let (mut member, quoted) = (
                member.clone(),
                serialized(&serde_saphyr::DoubleQuoted(key.as_str())),
            );
            replace(&mut member, stem, keys);
            if quoted.len() <= MAX_PLAIN_KEY_BYTES {
                return (key.clone(), member);
            }
            keys.push(quoted);
            (format!("{stem}{}", keys.len() - 1).into(), member)
        };
        *map = map.entries().iter().map(entry).collect();
    }
    let mut rng = fastrand::Rng::with_seed(text.len() as u64);
    let stem = std::iter::repeat_with(|| format!("key{:x}x", rng.u64(..)))
        .find(|stem| !text.contains(stem));
    let (mut value, mut keys, stem) = (value.clone(), Vec::new(), stem.unwrap_or_default());
    replace(&mut value, &stem, &mut keys);
    let explicit = |line: &str| {
        let (lead, rest) = line.split_once(&stem)?;
        let (number, rest) = rest.split_once(':')?;
        Some(format!(
            "{lead}? {}{}:{rest}",
            keys.get(number.parse::<usize>().ok()?)?,
            " ".repeat(lead.len())
        ))
    };
    serialized(&Readable(&value))
        .split_inclusive('\n')
        .map(|line| explicit(line).unwrap_or(line.to_owned()))
        .collect()
}

fn serialized(value: &impl Serialize) -> String {
    let options =
        serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    // Only a failing writer or a non-string key makes this fail, and neither can occur here.
    serde_saphyr::to_string_with_options(value, options).unwrap_or_default()
}

struct Readable<'a>(&'a Value);

impl Serialize for Readable<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::List(items) => serializer.collect_seq(items.iter().map(Readable)),
            Value::Map(map) => {
                let mut entries: Vec<_> = map.entries().iter().collect();
                entries.sort_by_key(|(key, _)| {
                    let rank = |keys: &[&str]| keys.iter().position(|known| known == key);
                    (
                        rank(&LEADING_KEYS).unwrap_or(LEADING_KEYS.len()),
                        rank(&TRAILING_KEYS),
                    )
                });
                serializer.collect_map(
                    entries
                        .into_iter()
                        .map(|(key, value)| (key.as_str(), Readable(value))),
                )
            }
            Value::String(text) if yaml_scalar::plain(text).as_str().is_none() => {
                serde_saphyr::DoubleQuoted(text.as_str()).serialize(serializer)
            }
            scalar => scalar.serialize(serializer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Map, read_documents};
    use super::*;

    #[test]
    fn keys_longer_than_yaml_allows_without_a_mark_survive_a_round_trip() {
        for key in ["a".repeat(1100), "\t".repeat(600), "a b\n".repeat(300)] {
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
