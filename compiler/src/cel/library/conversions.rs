//! Conversions between types, with Go's spellings of numbers.

use super::time::{Timestamp, format_duration, format_timestamp, parse_duration, parse_timestamp};
use super::{Cost, Function, ONE, function, on};
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{Opaque, Val};

const TO_STRING: &str = "\
    string -> string; bool -> string; bytes -> string; double -> string; duration -> string; \
    int -> string; timestamp -> string; uint -> string; IP -> string; CIDR -> string";
const TO_INT: &str =
    "int -> int; double -> int; duration -> int; string -> int; timestamp -> int; uint -> int";

pub(super) static FUNCTIONS: &[Function] = &[
    function("dyn", "A -> dyn", ONE, on!([value] => Ok(value.clone()))),
    function(
        "type",
        "A -> type",
        ONE,
        on!([value] => Ok(Opaque::Type(value.type_name().into()).into())),
    ),
    function("string", TO_STRING, ONE, on!([value] => to_string(value))),
    function("int", TO_INT, ONE, on!([value] => to_int(value))),
    function(
        "uint",
        "uint -> uint; double -> uint; int -> uint; string -> uint",
        ONE,
        on!([value] => to_uint(value)),
    ),
    function(
        "double",
        "double -> double; int -> double; string -> double; uint -> double",
        ONE,
        on! {
            [Val::Double(value)] => Ok(Val::Double(*value)),
            [Val::Int(value)] => Ok(Val::Double(*value as f64)),
            [Val::Uint(value)] => Ok(Val::Double(*value as f64)),
            [Val::String(text)] => parsed(parse_double(text).map(Val::Double), "double"),
        },
    ),
    function(
        "bool",
        "bool -> bool; string -> bool",
        ONE,
        on! {
            [Val::Bool(value)] => Ok(Val::Bool(*value)),
            [Val::String(text)] => parsed(parse_bool(text).map(Val::Bool), "bool"),
        },
    ),
    function(
        "bytes",
        "bytes -> bytes; string -> bytes",
        Cost::PassIfResolved,
        on! {
            [bytes @ Val::Bytes(_)] => Ok(bytes.clone()),
            [Val::String(text)] => Ok(Val::Bytes(text.as_bytes().into())),
        },
    ),
    function(
        "duration",
        "duration -> duration; string -> duration",
        ONE,
        on! {
            [Val::Duration(length)] => Ok(Val::Duration(*length)),
            [Val::String(text)] => {
                parsed(parse_duration(text).map(Val::Duration), "google.protobuf.Duration")
            },
        },
    ),
    function(
        "timestamp",
        "timestamp -> timestamp; int -> timestamp; string -> timestamp",
        ONE,
        on! {
            [Val::Timestamp(time)] => Ok(Val::Timestamp(*time)),
            [Val::Int(seconds)] => Timestamp::EPOCH.plus(i128::from(*seconds) * 1_000_000_000),
            [Val::String(text)] => match parse_timestamp(text) {
                // Adding nothing checks that it is in range.
                Some(time) => time.plus(0),
                None => parsed(None, "google.protobuf.Timestamp"),
            },
        },
    ),
];

fn parsed(value: Option<Val>, target: &str) -> Outcome {
    value.map_or_else(
        || fail(format!("type conversion error from 'string' to '{target}'")),
        Ok,
    )
}

/// Go's `%g`: the shortest digits, with an exponent from a million up.
pub(crate) fn format_double(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned();
    }
    let scientific = format!("{number:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => {
            format!("{digits}e{exponent:+03}")
        }
        _ => number.to_string(),
    }
}

pub(super) fn to_string(value: &Val) -> Outcome {
    Ok(match (value, value.opaque()) {
        (Val::String(_), _) => value.clone(),
        (Val::Int(number), _) => Val::String(smol_str::format_smolstr!("{number}")),
        (Val::Bool(_) | Val::Uint(_) | Val::Double(_), _) => Val::text(value.to_string()),
        (Val::Bytes(bytes), _) => Val::text(
            str::from_utf8(bytes)
                .or_else(|_| fail("invalid UTF-8 in bytes, cannot convert to string"))?,
        ),
        (Val::Duration(length), _) => Val::text(format_duration(*length)),
        (Val::Timestamp(time), _) => Val::text(format_timestamp(*time)),
        (_, Some(Opaque::Ip(address))) => Val::text(address.to_string()),
        (_, Some(Opaque::Cidr(range))) => Val::text(range.to_string()),
        _ => return no_overload(),
    })
}

fn to_int(value: &Val) -> Outcome {
    match value {
        Val::Int(number) | Val::Duration(number) => Ok(Val::Int(*number)),
        Val::Uint(number) if i64::try_from(*number).is_ok() => Ok(Val::Int(*number as i64)),
        Val::Double(number) if number.abs() < i64::MAX as f64 => Ok(Val::Int(*number as i64)),
        Val::Uint(_) | Val::Double(_) => fail("integer overflow"),
        Val::String(text) => parsed(text.parse().ok().map(Val::Int), "int"),
        Val::Timestamp(time) => Ok(Val::Int(time.seconds)),
        _ => no_overload(),
    }
}

fn to_uint(value: &Val) -> Outcome {
    match value {
        Val::Uint(number) => Ok(Val::Uint(*number)),
        Val::Int(number) if *number >= 0 => Ok(Val::Uint(*number as u64)),
        Val::Double(number) if (0.0..u64::MAX as f64).contains(number) => {
            Ok(Val::Uint(*number as u64))
        }
        Val::Int(_) | Val::Double(_) => fail("unsigned integer overflow"),
        Val::String(text) => parsed(
            text.parse()
                .ok()
                .filter(|_| !text.starts_with('+'))
                .map(Val::Uint),
            "uint",
        ),
        _ => no_overload(),
    }
}

fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Go allows `_`, but only between digits.
fn without_separators(text: &str) -> Option<String> {
    let all_between_digits = text.match_indices('_').all(|(at, _)| {
        text[..at].ends_with(|c: char| c.is_ascii_digit())
            && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    });
    all_between_digits.then(|| text.replace('_', ""))
}

/// The two parts of `0x1.8p3`.
fn parse_hexadecimal(digits: &str, exponent: &str) -> Option<f64> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()? as f64;
    let exponent: i32 = exponent.parse().ok()?;
    let magnitude = mantissa * 2f64.powi(exponent.checked_sub(4 * fraction.len() as i32)?);
    magnitude.is_finite().then_some(magnitude)
}

/// Go's `strconv.ParseFloat`.
fn parse_double(text: &str) -> Option<f64> {
    let text = &without_separators(text)?;
    let unsigned = text
        .strip_prefix(['+', '-'])
        .unwrap_or(text)
        .to_ascii_lowercase();
    if let Some((digits, exponent)) = unsigned
        .strip_prefix("0x")
        .and_then(|hex| hex.split_once('p'))
    {
        let magnitude = parse_hexadecimal(digits, exponent)?;
        return Some(if text.starts_with('-') {
            -magnitude
        } else {
            magnitude
        });
    }
    let number: f64 = text.parse().ok()?;
    // Go refuses a number that is too large, and a sign before NaN.
    let refused = (number.is_infinite() && !unsigned.starts_with('i'))
        || (number.is_nan() && unsigned.len() != text.len());
    (!refused).then_some(number)
}
