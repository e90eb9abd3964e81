//! Values to YAML that kubectl reads back unchanged.

use serde::{Serialize, Serializer};

use super::{Value, yaml_scalar};

/// Keys that say what a thing is come first; the rest stay sorted.
const LEADING_KEYS: [&str; 6] = ["apiVersion", "kind", "name", "metadata", "key", "patchType"];
const TRAILING_KEYS: [&str; 3] = ["variables", "mutations", "validations"];

pub(crate) fn to_yaml(value: &Value) -> String {
    let options = serde_saphyr::ser_options! { compact_list_indent: true, folded_wrap_chars: usize::MAX };
    // Only a failing writer or a non-string key makes this fail, and neither can occur here.
    serde_saphyr::to_string_with_options(&Readable(value), options).unwrap_or_else(|_| format!("{value}\n"))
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
                    (rank(&LEADING_KEYS).unwrap_or(LEADING_KEYS.len()), rank(&TRAILING_KEYS))
                });
                serializer.collect_map(entries.into_iter().map(|(key, value)| (key.as_str(), Readable(value))))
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
    fn random_strings_survive_a_round_trip() {
        let pieces = [
            "yes", "0", "1_0", "0x", "e3", ".", "-", ": ", " #", "\n", "\r", "\t", " ", "\"", "'", "\\", "{{", "---",
            "<<", "~", "é", "\u{85}", "\u{2028}", "\u{feff}", "\0", "\u{7f}", "|", "a", "=", "!", "&", "*", "%", "?",
            "0o7",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..rng.usize(0..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let nested = Value::from_iter([text.as_str()]);
            let value =
                Value::Map(Map::from_iter([(text.as_str().into(), nested), ("z".into(), text.as_str().into())]));
            let yaml = to_yaml(&value);
            let read: Vec<_> = read_documents(&yaml).into_iter().map(|found| found.map(|found| found.value)).collect();
            assert_eq!(read, [Ok(value)], "{yaml}");
        }
    }
}
