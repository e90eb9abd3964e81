//! What a YAML scalar means to kubectl, which reads YAML 1.1 with `gopkg.in/yaml.v2`.

use base64::Engine;

use super::{Str, Value};

/// An unquoted scalar with no tag.
pub(super) fn plain(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            Value::Bool(true)
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Value::Bool(false)
        }
        ".nan" | ".NaN" | ".NAN" => Value::Float(f64::NAN),
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Value::Float(f64::INFINITY),
        "-.inf" | "-.Inf" | "-.INF" => Value::Float(f64::NEG_INFINITY),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || matches!(c, '+' | '-' | '.')) => {
            number(text).unwrap_or_else(|| text.into())
        }
        _ => text.into(),
    }
}

fn number(text: &str) -> Option<Value> {
    if text.contains('_') && !text.starts_with('.') {
        return number(&text.replace('_', ""));
    }
    if let Some(integer) = integer(text) {
        return Some(integer);
    }
    // Rust would also read `inf` and `nan`.
    if !text
        .bytes()
        .all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte))
    {
        return None;
    }
    let number: f64 = text.parse().ok()?;
    number.is_finite().then_some(Value::Float(number))
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        Some(_) if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with('+'))?;
    let signed = if text.starts_with('-') {
        -i128::from(magnitude)
    } else {
        i128::from(magnitude)
    };
    match i64::try_from(signed) {
        Ok(integer) => Some(Value::Int(integer)),
        // Go reads it as a uint64, which takes no sign.
        Err(_) if text == unsigned => Some(Value::Float(magnitude as f64)),
        Err(_) => None,
    }
}

pub(super) fn tagged(tag: &str, text: &str) -> Result<Value, String> {
    let Some(name) = tag.strip_prefix("tag:yaml.org,2002:") else {
        return Ok(text.into());
    };
    match (name, plain(text)) {
        ("binary", _) => base64::engine::general_purpose::STANDARD
            .decode(text.replace(['\n', '\r'], ""))
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned().into())
            .map_err(|_| "the value tagged `!!binary` is not base64".to_owned()),
        ("null", value @ Value::Null)
        | ("bool", value @ Value::Bool(_))
        | ("int", value @ Value::Int(_))
        | ("float", value @ (Value::Int(_) | Value::Float(_))) => Ok(value),
        ("null" | "bool" | "int" | "float", _) => Err(format!("this is not a `!!{name}`")),
        _ => Ok(text.into()),
    }
}

/// JSON has only string keys, so kubectl prints the others.
pub(super) fn key(value: Value) -> Result<Str, String> {
    match value {
        Value::String(text) => Ok(text),
        Value::Bool(_) | Value::Int(_) => Ok(value.to_string().into()),
        Value::Float(number) if number.is_finite() => Ok((number as f32).to_string().into()),
        _ => Err(format!(
            "a key must be a string, and this is {}",
            value.type_name()
        )),
    }
}

/// A scalar in value position, once kubectl has turned it into JSON.
pub(super) fn finish(value: Value) -> Result<Value, String> {
    match value {
        Value::Float(number) if !number.is_finite() => {
            Err("JSON cannot hold infinity or NaN".to_owned())
        }
        Value::Float(number) => Ok(Value::number(number)),
        other => Ok(other),
    }
}
