//! Decodes the scalars of a built-in kind, and words a wrong type as Go does.

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};

use super::Decoder;
use crate::cel::parse_timestamp;
use crate::kubernetes::{Schema, Shape};
use crate::object::{FieldPath, Quantity, Value};

impl Decoder {
    /// The canonical form. None if the value has the wrong type.
    pub(super) fn scalar(&self, value: &Value, schema: &Schema) -> Result<Option<Value>, String> {
        Ok(match (&schema.shape, value) {
            // A patch passes through JSON text, where `2.0` becomes `2`.
            (Shape::Int32 | Shape::Int64 | Shape::IntOrString, Value::Float(number))
                if self.after_patch =>
            {
                Some(Value::number(*number)).filter(|whole| is_in_form(whole, schema))
            }
            (Shape::Quantity, _) => Some(quantity(value)?.to_string().into()),
            (Shape::Bytes, Value::String(text)) => Some(canonical_base64(text)?.into()),
            (Shape::Time, Value::String(text)) => Some(canonical_time(text, 0)?),
            (Shape::MicroTime, Value::String(text)) => Some(canonical_time(text, 6)?),
            _ => None,
        })
    }
}

fn canonical_time(text: &str, decimals: usize) -> Result<Value, String> {
    let time = parse_timestamp(text)
        .ok_or_else(|| format!("parsing time {text:?}: it is not in RFC 3339 form"))?;
    Ok(if time.is_go_zero() {
        Value::Null
    } else {
        time.in_utc(decimals).into()
    })
}

/// Whether it is a value that decoding need not look into.
#[inline]
pub(super) fn is_in_form(value: &Value, schema: &Schema) -> bool {
    match (&schema.shape, value) {
        (Shape::String | Shape::IntOrString, Value::String(_))
        | (Shape::Bool, Value::Bool(_))
        | (Shape::Int64, Value::Int(_))
        | (Shape::Number, Value::Int(_) | Value::Float(_))
        | (Shape::Bytes | Shape::Time | Shape::MicroTime, Value::Null)
        | (Shape::Any, _) => true,
        (Shape::Quantity, Value::String(text)) => Quantity::is_plainly_canonical(text),
        (Shape::Int32 | Shape::IntOrString, Value::Int(number)) => i32::try_from(*number).is_ok(),
        _ => false,
    }
}

pub(super) fn quantity(value: &Value) -> Result<Quantity, &'static str> {
    match value {
        Value::String(text) => Quantity::parse(text.trim()),
        // In this range Go writes a float without an exponent.
        Value::Float(number) if (1e-6..1e21).contains(&number.abs()) => {
            Quantity::parse(&number.to_string())
        }
        other => Quantity::parse(&other.to_string()),
    }
}

fn canonical_base64(text: &str) -> Result<String, String> {
    // Go does not mind stray bits in the last character.
    const LENIENT: GeneralPurpose = GeneralPurpose::new(
        &base64::alphabet::STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    LENIENT
        .decode(text.replace(['\r', '\n'], ""))
        .map(|bytes| LENIENT.encode(bytes))
        .map_err(|_| "illegal base64 data".to_owned())
}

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
            .map_or(definition.id.as_str(), |(_, name)| name)
            .to_owned(),
    }
}

pub(super) fn mismatch(
    value: &Value,
    schema: &Schema,
    path: &FieldPath<'_>,
    owner: &str,
) -> String {
    let found = match (value, &schema.shape) {
        (Value::Int(_) | Value::Float(_), Shape::Int32 | Shape::Int64 | Shape::IntOrString) => {
            format!("number {value}")
        }
        (Value::Int(_), _) => "number".to_owned(),
        (Value::Bool(_), _) => "bool".to_owned(),
        _ => value.type_name().to_owned(),
    };
    let owner = owner.rsplit_once('.').map_or(owner, |(_, name)| name);
    format!(
        "json: cannot unmarshal {found} into Go struct field {owner}.{path} of type {}",
        go_type(schema)
    )
}
