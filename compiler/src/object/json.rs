//! Values to and from serde, which is how JSON is read and written.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};

use super::{List, Map, Value};

impl Value {
    pub(crate) fn from_json(text: &str) -> serde_json::Result<Self> {
        serde_json::from_str(text)
    }

    /// The same bytes as serde gives. Few objects have text to escape, so that is looked for
    /// afterwards, in one pass: without any, the only special bytes are each text's two quotes.
    pub(crate) fn write_json(&self, out: &mut Vec<u8>) {
        let start = out.len();
        let mut texts = 0;
        self.write_unescaped(out, &mut texts);
        if count_special(out.split_at(start).1) != 2 * texts {
            out.truncate(start);
            write_serde(self, out);
        }
    }

    fn write_unescaped(&self, out: &mut Vec<u8>, texts: &mut usize) {
        match self {
            Self::String(text) => {
                *texts += 1;
                out.push(b'"');
                out.extend_from_slice(text.as_bytes());
                out.push(b'"');
            }
            Self::List(items) => {
                out.push(b'[');
                for item in items {
                    item.write_unescaped(out, texts);
                    out.push(b',');
                }
                close(out, b']');
            }
            Self::Map(map) => {
                *texts += map.len();
                out.push(b'{');
                for (key, value) in map.entries() {
                    out.push(b'"');
                    out.extend_from_slice(key.as_bytes());
                    out.extend_from_slice(b"\":");
                    value.write_unescaped(out, texts);
                    out.push(b',');
                }
                close(out, b'}');
            }
            scalar => write_serde(scalar, out),
        }
    }
}

/// Quotes, backslashes and control characters.
fn count_special(bytes: &[u8]) -> usize {
    let mut total = 0;
    // A count that fits in a byte lets the compiler check many bytes at once.
    for piece in bytes.chunks(128) {
        let count = piece.iter().fold(0_u8, |count, byte| {
            count + u8::from((*byte < b' ') | (*byte == b'"') | (*byte == b'\\'))
        });
        total += usize::from(count);
    }
    total
}

/// Ends a list or map, each of whose members was written with a comma after it.
#[inline]
pub(super) fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

pub(crate) fn write_serde(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    // Writing to memory cannot fail.
    let _ = serde_json::to_writer(out, value);
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value) => serializer.serialize_i64(*value),
            Self::Float(value) => serializer.serialize_f64(*value),
            Self::String(text) => serializer.serialize_str(text),
            Self::List(items) => serializer.collect_seq(items),
            Self::Map(map) => serializer.collect_map(
                map.entries()
                    .iter()
                    .map(|(key, value)| (key.as_str(), value)),
            ),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(Value::Bool(value))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(Value::Int(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(i64::try_from(value).map_or(Value::Float(value as f64), Value::Int))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(Value::number(value))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut items = List::new();
        while let Some(item) = access.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut access: A) -> Result<Value, A::Error> {
        let mut entries = Vec::with_capacity(8);
        while let Some((Value::String(key), value)) = access.next_entry()? {
            entries.push((key, value));
        }
        Ok(Value::Map(Map::from_entries(entries)))
    }
}
