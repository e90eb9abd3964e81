//! CEL values to the JSON of a patch, with the server's limits on what it can convert.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::library::{format_duration, format_timestamp};
use super::unwrap::{FieldDepth, MAX_VALUES, Unwrapper, is_foreign_collection, too_large};
use super::value::Origin;
use super::{Opaque, Val};
use crate::kubernetes::{Feature, Release};
use crate::object::{MAX_DEPTH, Map, Value};

/// JSONPatch values pass through doubles, and a larger integer is turned into a string.
const MAX_EXACT_INTEGER: u128 = (1 << 53) - 1;

#[derive(Debug, PartialEq)]
pub(crate) enum PatchValueError {
    /// An `Object…{}` inside a list or map, on which the server's request handler panics.
    NestedObject,
    WrongTypeName(String),
    Unconvertible(String),
}

type Converted = Result<Value, PatchValueError>;

fn unconvertible<T>(message: impl Into<String>) -> Result<T, PatchValueError> {
    Err(PatchValueError::Unconvertible(message.into()))
}

/// The `value` of a JSONPatch operation, as that release converts it.
pub(crate) fn json_value(value: &Val, release: Release) -> Converted {
    let mut converter = Converter {
        for_apply: false,
        nested_objects: if release.has(Feature::NestedObjectsInPatch) {
            Objects::Convert
        } else {
            Objects::Crash
        },
        fields: FieldDepth::of(release),
        values: 0,
    };
    if let Some(Opaque::Struct(name, _)) = value.opaque() {
        check_type_names(value, name)?;
    }
    converter.json(value, 0, Objects::Convert)
}

pub(crate) fn apply_configuration(value: &Val, release: Release) -> Converted {
    check_type_names(value, "Object")?;
    let mut converter = Converter {
        for_apply: true,
        nested_objects: Objects::Convert,
        fields: FieldDepth::of(release),
        values: 0,
    };
    converter.native(value, 0, Position::Elsewhere)
}

fn check_type_names(value: &Val, expected: &str) -> Result<(), PatchValueError> {
    match (value, value.opaque()) {
        (_, Some(Opaque::Struct(name, _))) if name != expected => {
            Err(PatchValueError::WrongTypeName(format!(
                "unexpected type name {name:?}, expected {expected:?}, \
                 which matches field name path from root Object type"
            )))
        }
        (_, Some(Opaque::Struct(_, fields))) => fields
            .iter()
            .try_for_each(|(name, value)| check_type_names(value, &format!("{expected}.{name}"))),
        (Val::List(items, Origin::Built), _) => items
            .iter()
            .try_for_each(|item| check_type_names(item, expected)),
        (Val::Map(map, Origin::Built), _) => map
            .values()
            .try_for_each(|value| check_type_names(value, expected)),
        _ => Ok(()),
    }
}

/// What an `Object{…}` does to cel-go's own conversion.
#[derive(Clone, Copy)]
enum Objects {
    Convert,
    Crash,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    /// The value of a field of an `Object{…}`.
    Field,
    Elsewhere,
}

fn whole_number(number: i128) -> Value {
    if number.unsigned_abs() > MAX_EXACT_INTEGER {
        number.to_string().into()
    } else {
        Value::Int(number as i64)
    }
}

struct Converter {
    for_apply: bool,
    nested_objects: Objects,
    fields: FieldDepth,
    /// How many have been converted.
    values: usize,
}

impl Converter {
    fn count(&mut self, depth: usize) -> Result<(), PatchValueError> {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return unconvertible(too_large());
        }
        Ok(())
    }

    fn map(
        &mut self,
        map: &Val,
        mut convert: impl FnMut(&mut Self, &Val) -> Converted,
    ) -> Converted {
        let mut entries = Vec::new();
        for (key, value) in map.entries() {
            let Val::String(key) = key else {
                let name = key.type_name();
                return unconvertible(format!(
                    "unsupported native conversion from {name} to 'string'"
                ));
            };
            entries.push((key, convert(self, &value)?));
        }
        Ok(Value::Map(Map::from_entries(entries)))
    }

    /// Converts each member of a list or map.
    fn members(
        &mut self,
        collection: &Val,
        mut convert: impl FnMut(&mut Self, &Val) -> Converted,
    ) -> Converted {
        if collection.is_map() {
            return self.map(collection, convert);
        }
        collection
            .items()
            .map(|item| convert(self, &item))
            .collect()
    }

    /// cel-go's own conversion.
    fn json(&mut self, value: &Val, depth: usize, objects: Objects) -> Converted {
        self.count(depth)?;
        Ok(match value {
            Val::Null => Value::Null,
            Val::Bool(value) => Value::Bool(*value),
            Val::Int(number) => whole_number((*number).into()),
            Val::Uint(number) => whole_number((*number).into()),
            Val::Double(number) if number.is_finite() => Value::number(*number),
            Val::Double(_) => {
                return unconvertible(format!(
                    "google.protobuf.Value.number_value: invalid {value} value"
                ));
            }
            Val::String(text) => Value::String(text.clone()),
            Val::Bytes(bytes) => STANDARD.encode(bytes).into(),
            Val::Duration(nanoseconds) => format_duration(*nanoseconds).into(),
            Val::Timestamp(time) => format_timestamp(*time).into(),
            Val::Optional(Some(inner)) => self.json(inner, depth, objects)?,
            Val::Optional(None) => return unconvertible("optional.none() dereference"),
            Val::List(items, Origin::Joined) => items
                .iter()
                .map(|item| self.joined_item(item, depth + 1))
                .collect::<Result<_, _>>()?,
            Val::JsonList(_) | Val::List(..) => value
                .items()
                .map(|item| self.json(&item, depth + 1, self.nested_objects))
                .collect::<Result<_, _>>()?,
            Val::Reflected(part) => return unconvertible(part.conversion_error()),
            Val::JsonMap(_) | Val::Map(..) => self.map(value, |this, value| {
                this.json(value, depth + 1, this.nested_objects)
            })?,
            Val::Opaque(opaque) => match &**opaque {
                Opaque::Struct(..) => {
                    let converted = self.native(value, depth, Position::Elsewhere)?;
                    match objects {
                        Objects::Convert => converted,
                        Objects::Crash => return Err(PatchValueError::NestedObject),
                    }
                }
                _ => {
                    return unconvertible(format!(
                        "type conversion error from '{}' to '*structpb.Value'",
                        value.type_name()
                    ));
                }
            },
        })
    }

    /// A joined list takes each item out of CEL before it converts it.
    fn joined_item(&mut self, item: &Val, depth: usize) -> Converted {
        let unwrapped = Unwrapper::new(self.fields)
            .value(item, depth)
            .or_else(|fault| unconvertible(fault.to_string()))?;
        self.json(&unwrapped, depth, self.nested_objects)
    }

    /// The conversion inside `Object…{}`, which unwraps a CEL list or map only directly under a
    /// field.
    fn native(&mut self, value: &Val, depth: usize, position: Position) -> Converted {
        let under_field = position == Position::Field;
        self.count(depth)?;
        match (value, value.opaque()) {
            (_, Some(Opaque::Struct(_, fields))) => {
                let mut entries = Vec::with_capacity(fields.len());
                for (name, value) in fields {
                    entries.push((
                        name.clone(),
                        self.native(value, depth + 1, Position::Field)?,
                    ));
                }
                Ok(Value::Map(Map::from_entries(entries)))
            }
            _ if under_field && self.fields.enters(value) => self.members(value, |this, member| {
                this.native(member, depth + 1, Position::Field)
            }),
            (Val::Reflected(part), _) => unconvertible(format!("invalid type: {}", part.go_type())),
            (Val::JsonList(items), _) => Ok(Value::List(items.clone())),
            (Val::JsonMap(map), _) => Ok(Value::Map(map.clone())),
            (Val::List(_, Origin::Split), _) => unconvertible("invalid type: []string"),
            (Val::List(_, origin) | Val::Map(_, origin), _)
                if under_field || *origin != Origin::Built =>
            {
                self.members(value, |this, member| {
                    this.native(member, depth + 1, Position::Elsewhere)
                })
            }
            (Val::List(..), _) => unconvertible("invalid type: []ref.Val"),
            (Val::Map(..), _) => unconvertible("invalid type: map[ref.Val]ref.Val"),
            // An optional hides that its content can be walked.
            (Val::Optional(Some(inner)), _) if is_foreign_collection(inner) => {
                self.native(inner, depth, Position::Elsewhere)
            }
            (Val::Optional(Some(inner)), _) => self.native(inner, depth, position),
            (Val::Optional(None), _) => Ok(Value::Null),
            (Val::Int(number), _) => Ok(if self.for_apply {
                Value::Int(*number)
            } else {
                Value::number(*number as f64)
            }),
            (Val::Double(number), _) if self.for_apply => Ok(Value::Float(*number)),
            (Val::Uint(_) | Val::Bytes(_), _) if self.for_apply => {
                unconvertible(format!("invalid type: {}", value.type_name()))
            }
            (Val::Bool(_) | Val::Uint(_) | Val::Double(_) | Val::String(_) | Val::Bytes(_), _) => {
                self.json(value, depth, Objects::Crash)
            }
            _ => unconvertible(format!("invalid type: {}", value.type_name())),
        }
    }
}
