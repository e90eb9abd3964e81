//! The model's quantities, which it counts in nanos. The grammars give every constant one a unit,
//! call `sum`, `min`, `max` and `isSorted` on nothing else, and divide only where that is exact.

use crate::internal_tests::model::Reading;
use crate::kubernetes::{Schema, Shape};
use crate::object::Value;

const ONE: i128 = 1_000_000_000;
const MILLI: i128 = ONE / 1000;
/// From the largest.
const UNITS: [(&str, i128); 12] = [
    ("Pi", ONE << 50),
    ("P", ONE * 10i128.pow(15)),
    ("Ti", ONE << 40),
    ("T", ONE * 10i128.pow(12)),
    ("Gi", ONE << 30),
    ("G", ONE * 10i128.pow(9)),
    ("Mi", ONE << 20),
    ("M", ONE * 10i128.pow(6)),
    ("Ki", ONE << 10),
    ("k", ONE * 1000),
    ("m", MILLI),
    ("", ONE),
];

fn parse(text: &str) -> Option<i128> {
    UNITS.iter().find_map(|(suffix, size)| {
        let number = text.strip_suffix(suffix)?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
        Some(digits * size / 10i128.pow(fraction.len() as u32))
    })
}

fn nanos(value: &Value) -> i128 {
    match value {
        Value::Int(whole) => i128::from(*whole) * ONE,
        Value::Float(number) => (number * 1e9).round() as i128,
        _ => parse(value.text()).unwrap(),
    }
}

fn spelt(nanos: i128) -> String {
    if nanos == 0 {
        return "0".to_owned();
    }
    if nanos % ONE == 0 {
        let mut whole_units = UNITS.iter().filter(|(_, size)| *size >= ONE);
        let (suffix, size) = whole_units.find(|(_, size)| nanos % size == 0).unwrap();
        return format!("{}{suffix}", nanos / size);
    }
    if nanos % MILLI == 0 && nanos.abs() < 10_000 * ONE {
        return format!("{}m", nanos / MILLI);
    }
    let sign = if nanos < 0 { "-" } else { "" };
    let decimal = format!("{sign}{}.{:09}", nanos.abs() / ONE, nanos.abs() % ONE);
    decimal.trim_end_matches('0').to_owned()
}

fn amount(text: Option<Value>) -> Reading {
    Reading {
        schema: Some(Shape::Quantity.into()),
        ..Reading::maybe(text)
    }
}

fn computed(nanos: Option<i128>) -> Reading {
    amount(nanos.map(|nanos| spelt(nanos).into()))
}

fn is_quantity(schema: Option<&Schema>) -> bool {
    schema.is_some_and(|schema| matches!(schema.shape, Shape::Quantity))
}

pub(in crate::internal_tests::model) fn is_amount(reading: &Reading) -> bool {
    let has_unit = |text: &str| text.ends_with(['m', 'i', 'G']) && parse(text).is_some();
    is_quantity(reading.schema.as_ref())
        || reading.value.iter().filter_map(Value::as_str).any(has_unit)
}

fn entries(map: &Value) -> std::collections::BTreeMap<&str, i128> {
    let entries = map.entries().iter();
    entries
        .map(|(key, value)| (key.as_str(), nanos(value)))
        .collect()
}

/// None unless it is about amounts.
pub(super) fn binary(operator: &str, a: &Reading, b: &Reading) -> Option<Reading> {
    let is_equality = matches!(operator, "==" | "!=");
    if is_equality && is_quantity(a.schema.as_ref().and_then(Schema::element)) {
        let same = a.value.as_ref().map(entries) == b.value.as_ref().map(entries);
        return Some(Reading::of(same == (operator == "==")));
    }
    if !is_amount(a) && !is_amount(b) {
        return None;
    }
    let left = a.value.as_ref().map(nanos);
    if operator == "in" {
        return Some(Reading::of(
            b.items().iter().any(|item| Some(nanos(item)) == left),
        ));
    }
    let right = b.value.as_ref().map(nanos);
    let both = left.zip(right);
    Some(match operator {
        "??" => amount(a.value.clone().or(b.value.clone())),
        "==" => Reading::of(left == right),
        "!=" => Reading::of(left != right),
        "<" => Reading::of(both.is_some_and(|(a, b)| a < b)),
        ">=" => Reading::of(both.is_some_and(|(a, b)| a >= b)),
        "+" => computed(both.map(|(a, b)| a + b)),
        "-" => computed(both.map(|(a, b)| a - b)),
        "*" => computed(both.map(|(a, b)| a * b / ONE)),
        "/" if is_amount(b) => {
            let divisible = both.filter(|(_, b)| *b != 0);
            Reading::maybe(divisible.map(|(a, b)| Value::Float(a as f64 / b as f64)))
        }
        "/" => computed(both.and_then(|(a, b)| (a * ONE).checked_div(b))),
        _ => panic!("the model does not know {operator} on amounts"),
    })
}

pub(in crate::internal_tests::model) fn ceiling(amount: &Value) -> Reading {
    let nanos = nanos(amount);
    Reading::of(((nanos + nanos.signum() * (ONE - 1)) / ONE) as i64)
}

pub(in crate::internal_tests::model) fn summary(name: &str, items: &[Value]) -> Reading {
    let amounts = items.iter().map(nanos);
    match name {
        "sum" => computed(Some(amounts.sum())),
        "min" => computed(amounts.min()),
        "max" => computed(amounts.max()),
        _ => Reading::of(amounts.is_sorted()),
    }
}
