//! Brings an object into the form that the server holds it in.
//!
//! A built-in kind passes through Go structs, which drop zero values and canonicalise quantities. A custom
//! resource stays as it is, apart from pruning. Both are then defaulted.

mod custom;
mod structs;

use base64::Engine;

use super::defaults;
use crate::cel::parse_timestamp;
use crate::kubernetes::{OBJECT_META, Release, Resource, Schema, Shape, builtin_schema};
use crate::object::{FieldPath, Quantity, Str, Value};

/// A struct's id and a field that it does not have.
pub(super) type UnknownField = (Str, Str);

pub(crate) fn stored_form(
    object: &Value,
    resource: &Resource,
    version: Release,
) -> Result<Value, String> {
    let mut object = object.clone();
    Decoder::new(version)
        .arriving(&mut object, resource)
        .map(|()| object)
}

/// As [`stored_form`], for a part of an object. Defaults that depend on the rest of the object are left out.
pub(crate) fn stored_part(part: &Value, schema: &Schema, builtin: bool) -> Result<Value, String> {
    let (mut part, mut decoder) = (part.clone(), Decoder::new(Release::NEWEST));
    match builtin {
        true => decoder.typed(&mut part, None, schema, &FieldPath::Root, "")?,
        false => decoder.custom(&mut part, None, schema, &FieldPath::Root)?,
    }
    Ok(part)
}

pub(super) struct Decoder {
    version: Release,
    /// The result of a patch is decoded strictly, and is not pruned yet.
    after_patch: bool,
    /// Unknown fields that came with the request. They may be from a newer Kubernetes, so they stay.
    pub(super) kept: Vec<UnknownField>,
    pub(super) notes: Vec<String>,
    /// Whether a patch set off a default at a place that it does not name.
    pub(super) has_derived: bool,
}

impl Decoder {
    pub(super) fn new(version: Release) -> Self {
        Self {
            version,
            after_patch: false,
            kept: Vec::new(),
            notes: Vec::new(),
            has_derived: false,
        }
    }

    pub(super) fn for_patches(version: Release, kept: &[UnknownField]) -> Self {
        Self {
            after_patch: true,
            kept: kept.to_vec(),
            ..Self::new(version)
        }
    }

    pub(super) fn arriving(
        &mut self,
        object: &mut Value,
        resource: &Resource,
    ) -> Result<(), String> {
        if resource.is_builtin() {
            self.typed(object, None, &resource.schema, &FieldPath::Root, "")?;
            defaults::convert(object, resource);
            return Ok(());
        }
        if resource.schema.as_struct().is_none() {
            self.typed(
                object.entry("metadata"),
                None,
                &builtin_schema(OBJECT_META),
                &FieldPath::Root.field("metadata"),
                "",
            )?;
        }
        self.custom(object, None, &resource.schema, &FieldPath::Root)
    }

    /// Visits only the parts that `object` does not share with `before`, which is already in form.
    pub(super) fn patched(
        &mut self,
        object: &mut Value,
        before: &Value,
        resource: &Resource,
    ) -> Result<(), String> {
        if object.shares_storage(before) {
            return Ok(());
        }
        for key in ["apiVersion", "kind"] {
            if object.field(key) != before.field(key) {
                if !resource.is_builtin() || !object.field(key).is_zero() {
                    return Err(format!(
                        "the patch changed the object's {key} to {}: unknown conversion",
                        object.field(key)
                    ));
                }
                object.copy_from(before, key);
            }
        }
        if resource.is_builtin() {
            return self.typed(object, Some(before), &resource.schema, &FieldPath::Root, "");
        }
        self.custom(object, Some(before), &resource.schema, &FieldPath::Root)
    }

    /// `owner` is the id of the struct that holds the value, which Go's error messages name.
    pub(super) fn typed(
        &mut self,
        value: &mut Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
        owner: &str,
    ) -> Result<(), String> {
        if let Some(changed) = self.reformed(value, before, schema, path, owner)? {
            *value = changed;
        }
        Ok(())
    }

    /// None if the value is in form already. Most of an object is, and stays shared with the request.
    fn reformed(
        &mut self,
        value: &Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
        owner: &str,
    ) -> Result<Option<Value>, String> {
        let mut instead = |other: Value| {
            Ok(self
                .reformed(&other, None, schema, path, owner)?
                .or(Some(other)))
        };
        match (&schema.shape, value) {
            _ if is_in_form(value, schema)
                || before.is_some_and(|before| value.shares_storage(before)) =>
            {
                Ok(None)
            }
            (_, Value::Null) => instead(schema.zero()),
            (Shape::List(item, _), Value::List(items)) => {
                let mut changed: Option<Value> = None;
                for (index, own) in items.iter().enumerate() {
                    let before = before.and_then(|before| before.items().get(index));
                    if let Some(new) =
                        self.reformed(own, before, item, &path.index(index), owner)?
                        && let Some(slot) = changed
                            .get_or_insert_with(|| value.clone())
                            .items_mut()
                            .get_mut(index)
                    {
                        *slot = new;
                    }
                }
                Ok(changed)
            }
            (Shape::Map(element), Value::Map(map)) => {
                let mut changed: Option<Value> = None;
                for (key, own) in map
                    .entries()
                    .iter()
                    .filter(|(_, own)| !is_in_form(own, element))
                {
                    let before = before.and_then(|before| before.get(key));
                    if before != Some(own)
                        && let Some(new) =
                            self.reformed(own, before, element, &path.field(key), owner)?
                    {
                        *changed.get_or_insert_with(|| value.clone()).entry(key) = new;
                    }
                }
                Ok(changed)
            }
            (Shape::Struct(definition), Value::Map(map)) => {
                self.record(value, map, before, definition, path)
            }
            _ => match self.scalar(value, schema)? {
                Some(canonical) => Ok(Some(canonical).filter(|canonical| canonical != value)),
                None => Err(mismatch(value, schema, path, owner)),
            },
        }
    }

    /// None if the value has the wrong type.
    fn scalar(&self, value: &Value, schema: &Schema) -> Result<Option<Value>, String> {
        Ok(match (&schema.shape, value) {
            (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Float(number))
                if self.after_patch =>
            {
                Some(Value::number(*number)).filter(|whole| is_in_form(whole, schema))
            }
            (Shape::Quantity, _) => Some(quantity(value)?.to_string().into()),
            (Shape::Bytes, Value::String(text)) => Some(canonical_base64(text)?.into()),
            (Shape::Time | Shape::MicroTime, Value::String(text)) => {
                let time = parse_timestamp(text)
                    .ok_or_else(|| format!("parsing time {text:?}: it is not in RFC 3339 form"))?;
                let digits = if matches!(schema.shape, Shape::Time) {
                    0
                } else {
                    6
                };
                Some(if time.is_go_zero() {
                    Value::Null
                } else {
                    time.in_utc(digits).into()
                })
            }
            _ => None,
        })
    }
}

/// Whether it is a value that decoding need not look into.
#[inline]
fn is_in_form(value: &Value, schema: &Schema) -> bool {
    match (&schema.shape, value) {
        (Shape::String | Shape::IntOrString, Value::String(_))
        | (Shape::Bool, Value::Bool(_))
        | (Shape::Int64, Value::Int(_))
        | (Shape::Number, Value::Int(_) | Value::Float(_))
        | (Shape::Time | Shape::MicroTime, Value::Null)
        | (Shape::Any, _) => true,
        (Shape::Quantity, Value::String(text)) => Quantity::is_plainly_canonical(text),
        (Shape::Int32 | Shape::IntOrString, Value::Int(number)) => i32::try_from(*number).is_ok(),
        _ => false,
    }
}

pub(super) fn quantity(value: &Value) -> Result<Quantity, &'static str> {
    match value {
        Value::String(text) => Quantity::parse(text.trim()),
        Value::Float(number) if (1e-6..1e21).contains(&number.abs()) => {
            Quantity::parse(&number.to_string())
        }
        other => Quantity::parse(&other.to_string()),
    }
}

fn canonical_base64(text: &str) -> Result<String, String> {
    use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT
        .decode(text.replace(['\r', '\n'], ""))
        .map(|bytes| LENIENT.encode(bytes))
        .map_err(|_| "illegal base64 data".to_owned())
}

fn mismatch(value: &Value, schema: &Schema, path: &FieldPath<'_>, owner: &str) -> String {
    fn go_type(schema: &Schema) -> String {
        match &schema.shape {
            Shape::String | Shape::Time | Shape::MicroTime => "string".to_owned(),
            Shape::Bytes => "[]uint8".to_owned(),
            Shape::Int32 | Shape::IntOrString => "int32".to_owned(),
            Shape::Int64 => "int64".to_owned(),
            Shape::Number | Shape::Any => "float64".to_owned(),
            Shape::Bool => "bool".to_owned(),
            Shape::Quantity => "resource.Quantity".to_owned(),
            Shape::List(item, _) => format!("[]{}", go_type(item)),
            Shape::Map(element) => format!("map[string]{}", go_type(element)),
            Shape::Struct(definition) => definition
                .id
                .split_once('.')
                .map_or("", |(_, name)| name)
                .to_owned(),
        }
    }
    let found = match (value, &schema.shape) {
        (Value::Int(_) | Value::Float(_), Shape::Int32 | Shape::Int64 | Shape::IntOrString) => {
            format!("number {value}")
        }
        (Value::Int(_), _) => "number".to_owned(),
        (Value::Bool(_), _) => "bool".to_owned(),
        _ => value.type_name().to_owned(),
    };
    let owner = owner.rsplit('.').next().unwrap_or_default();
    format!(
        "json: cannot unmarshal {found} into Go struct field {owner}.{path} of type {}",
        go_type(schema)
    )
}
