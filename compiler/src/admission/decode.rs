//! Brings an object into the form that the server holds it in.
//!
//! A built-in kind passes through Go structs, which drop zero values and canonicalise quantities. A custom
//! resource stays as it is, apart from pruning. Both are then defaulted.

use base64::Engine;

use super::defaults;
use crate::cel::parse_timestamp;
use crate::object::{FieldPath, Map, Quantity, Str, Value};
use crate::schema::{Field, KubernetesVersion, OBJECT_META, Resource, Schema, Shape, Struct, builtin_schema};

/// A struct's id and a field that it does not have.
pub(super) type UnknownField = (Str, Str);

pub(crate) fn stored_form(object: &Value, resource: &Resource, version: KubernetesVersion) -> Result<Value, String> {
    let mut object = object.clone();
    Decoder::new(version).arriving(&mut object, resource).map(|()| object)
}

/// As [`stored_form`], for a part of an object. Defaults that depend on the rest of the object are left out.
pub(crate) fn stored_part(part: &Value, schema: &Schema, builtin: bool) -> Result<Value, String> {
    let (mut part, mut decoder) = (part.clone(), Decoder::new(KubernetesVersion::NEWEST));
    match builtin {
        true => decoder.typed(&mut part, None, schema, &FieldPath::Root, "")?,
        false => decoder.custom(&mut part, None, schema, &FieldPath::Root)?,
    }
    Ok(part)
}

pub(super) struct Decoder {
    version: KubernetesVersion,
    /// The result of a patch is decoded strictly, and is not pruned yet.
    after_patch: bool,
    /// Unknown fields that came with the request. They may be from a newer Kubernetes, so they stay.
    pub(super) kept: Vec<UnknownField>,
    pub(super) notes: Vec<String>,
}

impl Decoder {
    pub(super) fn new(version: KubernetesVersion) -> Self {
        Self { version, after_patch: false, kept: Vec::new(), notes: Vec::new() }
    }

    pub(super) fn for_patches(version: KubernetesVersion, kept: &[UnknownField]) -> Self {
        Self { after_patch: true, kept: kept.to_vec(), ..Self::new(version) }
    }

    pub(super) fn arriving(&mut self, object: &mut Value, resource: &Resource) -> Result<(), String> {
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
    pub(super) fn patched(&mut self, object: &mut Value, before: &Value, resource: &Resource) -> Result<(), String> {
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
        if before.is_some_and(|before| value.shares_storage(before)) {
            return Ok(());
        }
        if value.is_null() {
            *value = schema.zero();
        }
        match (&schema.shape, &mut *value) {
            (Shape::String, Value::String(_))
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Int64, Value::Int(_))
            | (Shape::Number, Value::Int(_) | Value::Float(_))
            | (Shape::IntOrString, Value::String(_))
            | (Shape::Time | Shape::MicroTime, Value::Null)
            | (Shape::Any, _) => {}
            (Shape::Int32 | Shape::IntOrString, Value::Int(number)) if i32::try_from(*number).is_ok() => {}
            (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Float(number))
                if self.after_patch && Value::number(*number).as_int().is_some() =>
            {
                *value = Value::number(*number);
                return self.typed(value, None, schema, path, owner);
            }
            (Shape::Quantity, _) => *value = quantity(value)?.to_string().into(),
            (Shape::Bytes, Value::String(text)) => *text = canonical_base64(text)?.into(),
            (Shape::Time | Shape::MicroTime, Value::String(text)) => {
                let time = parse_timestamp(text)
                    .ok_or_else(|| format!("parsing time {text:?}: it is not in RFC 3339 form"))?;
                let digits = if matches!(schema.shape, Shape::Time) { 0 } else { 6 };
                *value = if time.is_go_zero() { Value::Null } else { time.in_utc(digits).into() };
            }
            (Shape::List(item, _), Value::List(items)) => {
                for (index, value) in items.make_mut().iter_mut().enumerate() {
                    let before = before.and_then(|before| before.items().get(index));
                    self.typed(value, before, item, &path.index(index), owner)?;
                }
            }
            (Shape::Map(element), Value::Map(map)) => {
                for (key, value) in map.iter_mut() {
                    self.typed(value, before.and_then(|before| before.get(key)), element, &path.field(key), owner)?;
                }
            }
            (Shape::Struct(definition), Value::Map(map)) => {
                self.fields(map, before, definition, path)?;
                // Image volumes are behind a feature gate until 1.35.
                if self.version.minor() >= 35 || definition.id != "core.v1.ImageVolumeSource" {
                    defaults::fill(&definition.id, value);
                }
            }
            _ => return Err(mismatch(value, schema, path, owner)),
        }
        Ok(())
    }

    fn fields(
        &mut self,
        map: &mut Map,
        before: Option<&Value>,
        definition: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<(), String> {
        let mut result = Ok(());
        map.retain(|key, value| {
            let kept = self.field(key, value, before.and_then(|before| before.get(key)), definition, &path.field(key));
            kept.unwrap_or_else(|error| {
                result = std::mem::replace(&mut result, Ok(())).and(Err(error));
                true
            })
        });
        result?;
        for (field, fill) in definition.fills() {
            if map.get(&field.name).is_none() {
                let mut value = fill.clone();
                if value.as_map().is_some() {
                    self.typed(&mut value, None, &field.schema, &path.field(&field.name), &definition.id)?;
                }
                map.insert(&field.name, value);
            }
        }
        Ok(())
    }

    /// Whether the field stays.
    fn field(
        &mut self,
        key: &Str,
        value: &mut Value,
        before: Option<&Value>,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<bool, String> {
        if before == Some(value) {
            return Ok(true);
        }
        let field = match owner.field(key) {
            Some(field) if field.exists_in(self.version) => field,
            other => return self.unknown(key, other, owner, path),
        };
        if value.is_null() {
            return Ok(false);
        }
        self.typed(value, before, &field.schema, path, &owner.id)?;
        if let (true, Value::Map(amounts)) = (field.rounds_to_milli, &mut *value) {
            for (_, amount) in
                amounts.iter_mut().filter(|(_, amount)| amount.text().contains(['u', 'n', 'e', 'E', '.']))
            {
                let mut rounded = quantity(amount)?;
                rounded.round_up(-3);
                *amount = rounded.to_string().into();
            }
        }
        Ok(!(value.is_null() || field.omits_zero && value.is_zero()))
    }

    fn unknown(
        &mut self,
        key: &Str,
        in_other_versions: Option<&Field>,
        owner: &Struct,
        path: &FieldPath<'_>,
    ) -> Result<bool, String> {
        let (name, identity) = (owner.name(), (owner.id.clone(), key.clone()));
        if self.kept.contains(&identity) {
            return Ok(true);
        }
        if self.after_patch {
            return Err(format!("strict decoding error: unknown field \"{path}\""));
        }
        if in_other_versions.is_some() {
            self.notes.push(format!("`{name}` has no field `{key}` in Kubernetes {}, so it is dropped", self.version));
            return Ok(false);
        }
        self.notes.push(format!(
            "`{name}` has no field `{key}` up to Kubernetes {}; it is kept in case it is newer, but a server \
             without it drops or refuses it",
            KubernetesVersion::NEWEST
        ));
        self.kept.push(identity);
        Ok(true)
    }

    fn custom(
        &mut self,
        value: &mut Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
    ) -> Result<(), String> {
        if before.is_some_and(|before| value.shares_storage(before)) {
            return Ok(());
        }
        match (&schema.shape, &mut *value) {
            (Shape::Struct(definition), _) if definition.builtin && !self.after_patch => {
                self.typed(value, None, schema, path, "")?;
                if let Value::Map(metadata) = value {
                    metadata.retain(|key, _| definition.field(key).is_some());
                }
            }
            (Shape::Struct(definition), Value::Map(map)) if !definition.builtin => {
                if !self.after_patch {
                    map.retain(|key, value| match definition.field(key) {
                        Some(field) => field.schema.nullable || !value.is_null(),
                        None => definition.keeps_unknown_fields,
                    });
                }
                for (field, default) in definition.fills() {
                    if map.get(&field.name).is_none_or(|value| value.is_null() && !field.schema.nullable) {
                        map.insert(&field.name, default.clone());
                    }
                }
                for (key, value) in map.iter_mut() {
                    if let Some(field) = definition.field(key) {
                        self.custom(value, before.and_then(|before| before.get(key)), &field.schema, &path.field(key))?;
                    }
                }
            }
            (Shape::Map(element), Value::Map(map)) => {
                if !self.after_patch && !element.nullable && !matches!(element.shape, Shape::Any) {
                    map.retain(|_, value| !value.is_null());
                }
                for (key, value) in map.iter_mut() {
                    self.custom(value, None, element, &path.field(key))?;
                }
            }
            (Shape::List(item, _), Value::List(items)) => {
                for (index, value) in items.make_mut().iter_mut().enumerate() {
                    self.custom(value, None, item, &path.index(index))?;
                }
            }
            _ => {}
        }
        Ok(())
    }
}

pub(super) fn quantity(value: &Value) -> Result<Quantity, &'static str> {
    match value {
        Value::String(text) => Quantity::parse(text.trim()),
        Value::Float(number) if (1e-6..1e21).contains(&number.abs()) => Quantity::parse(&number.to_string()),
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
            Shape::Struct(definition) => definition.id.split_once('.').map_or("", |(_, name)| name).to_owned(),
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
    format!("json: cannot unmarshal {found} into Go struct field {owner}.{path} of type {}", go_type(schema))
}
