//! Quantities and semantic versions, which share their comparison methods.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use semver::Version;

use super::{Cost, Function, ONE, content, function, on};
use crate::cel::value::{Outcome, fail, no_overload};
use crate::cel::{Fault, Opaque, Val};
use crate::object::Quantity;

const PASS: Cost = Cost::Passes(1);
const COMPARISON: &str = "Quantity.Quantity -> bool; Semver.Semver -> bool";
const ARITHMETIC: &str = "Quantity.Quantity -> Quantity; Quantity.int -> Quantity";

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "quantity",
        "string -> Quantity",
        PASS,
        on! {
            [Val::String(text)] => {
                Ok(Opaque::Quantity(Quantity::parse(text).or_else(fail)?.into()).into())
            },
        },
    ),
    function(
        "isQuantity",
        "string -> bool",
        PASS,
        on!([Val::String(text)] => Ok(Val::Bool(Quantity::parse(text).is_ok()))),
    ),
    function(
        "sign",
        "Quantity -> int",
        ONE,
        on!([value] => Ok(Val::Int(amount(value)?.sign()))),
    ),
    function(
        "isInteger",
        "Quantity. -> bool",
        ONE,
        on!([value] => Ok(Val::Bool(amount(value)?.as_integer().is_some()))),
    ),
    function(
        "asInteger",
        "Quantity. -> int",
        ONE,
        on! {
            [value] => match amount(value)?.as_integer() {
                Some(whole) => Ok(Val::Int(whole)),
                None => fail("cannot convert value to integer"),
            },
        },
    ),
    function(
        "asApproximateFloat",
        "Quantity. -> double",
        ONE,
        on!([value] => Ok(Val::Double(amount(value)?.as_float()))),
    ),
    function("add", ARITHMETIC, ONE, |operands| {
        sum(operands, Quantity::clone)
    }),
    function("sub", ARITHMETIC, ONE, |operands| {
        sum(operands, Quantity::negated)
    }),
    function("isGreaterThan", COMPARISON, ONE, |operands| {
        compare(operands, |order| Val::Bool(order.is_gt()))
    }),
    function("isLessThan", COMPARISON, ONE, |operands| {
        compare(operands, |order| Val::Bool(order.is_lt()))
    }),
    function(
        "compareTo",
        "Quantity.Quantity -> int; Semver.Semver -> int",
        ONE,
        |operands| compare(operands, |order| Val::Int(order as i64)),
    ),
    function(
        "semver",
        "string -> Semver; string bool -> Semver",
        PASS,
        |given| Ok(Opaque::Semver(version(given)?.or_else(fail)?).into()),
    ),
    function(
        "isSemver",
        "string -> bool; string bool -> bool",
        PASS,
        |given| Ok(Val::Bool(version(given)?.is_ok())),
    ),
    function(
        "major",
        "Semver. -> int",
        ONE,
        on!([value] => Ok(Val::Int(content!(Semver, value).major as i64))),
    ),
    function(
        "minor",
        "Semver. -> int",
        ONE,
        on!([value] => Ok(Val::Int(content!(Semver, value).minor as i64))),
    ),
    function(
        "patch",
        "Semver. -> int",
        ONE,
        on!([value] => Ok(Val::Int(content!(Semver, value).patch as i64))),
    ),
];

/// A quantity as the server holds it.
#[derive(Clone, Debug)]
pub(crate) enum Amount {
    Compact(Quantity),
    /// One such as `1.5Gi` or `100Ti`, whose digits lie behind a pointer that its copies share.
    Wide(Arc<Mutex<Quantity>>),
}

impl From<Quantity> for Amount {
    fn from(quantity: Quantity) -> Self {
        if quantity.is_compact() {
            Self::Compact(quantity)
        } else {
            Self::Wide(Arc::new(Mutex::new(quantity)))
        }
    }
}

impl Amount {
    pub(crate) fn get(&self) -> Cow<'_, Quantity> {
        match self {
            Self::Compact(quantity) => Cow::Borrowed(quantity),
            Self::Wide(shared) => Cow::Owned(locked(shared).clone()),
        }
    }
}

fn locked(shared: &Mutex<Quantity>) -> MutexGuard<'_, Quantity> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

fn amount(value: &Val) -> Result<Cow<'_, Quantity>, Fault> {
    held(value).map(Amount::get)
}

fn held(value: &Val) -> Result<&Amount, Fault> {
    if let Some(Opaque::Quantity(amount) | Opaque::Sum(amount)) = value.opaque() {
        Ok(amount)
    } else {
        no_overload()
    }
}

fn sum(operands: &[Val], signed: fn(&Quantity) -> Quantity) -> Outcome {
    Ok(Opaque::Sum(total(operands, signed)?.into()).into())
}

/// Adds to the digits of a wide first operand, which changes it for whoever reads it next.
pub(super) fn sum_in_place(operands: &[Val], signed: fn(&Quantity) -> Quantity) -> Option<Outcome> {
    let first @ Amount::Wide(shared) = held(operands.first()?).ok()? else {
        return None;
    };
    Some(total(operands, signed).map(|total| {
        *locked(shared) = total;
        Opaque::Sum(first.clone()).into()
    }))
}

fn total(operands: &[Val], signed: fn(&Quantity) -> Quantity) -> Result<Quantity, Fault> {
    let [first, second] = operands else {
        return no_overload();
    };
    let second = match second {
        Val::Int(whole) => signed(&Quantity::from(*whole)),
        other => signed(amount(other)?.as_ref()),
    };
    Ok(amount(first)?.plus(&second))
}

fn compare(operands: &[Val], result: fn(Ordering) -> Val) -> Outcome {
    let [a, b] = operands else {
        return no_overload();
    };
    match (a.opaque(), b.opaque()) {
        (Some(Opaque::Semver(a)), Some(Opaque::Semver(b))) => Ok(result(a.cmp_precedence(b))),
        _ => Ok(result(amount(a)?.cmp(&amount(b)?))),
    }
}

/// The outer error is for wrong arguments, the inner one for text that is no version.
fn version(arguments: &[Val]) -> Result<Result<Version, String>, Fault> {
    let text = match arguments {
        [Val::String(text)] | [Val::String(text), Val::Bool(false)] => text.to_string(),
        [Val::String(text), Val::Bool(true)] => normalized(text),
        _ => return no_overload(),
    };
    Ok(Version::parse(&text).map_err(|error| error.to_string()))
}

fn without_zeros(part: &str) -> String {
    match part.trim_start_matches('0') {
        trimmed if part.len() > 1 && !trimmed.starts_with(|c: char| c.is_ascii_digit()) => {
            format!("0{trimmed}")
        }
        trimmed if part.len() > 1 => trimmed.to_owned(),
        _ => part.to_owned(),
    }
}

/// Drops a `v` and leading zeros, and completes `1.2` to `1.2.0`.
fn normalized(text: &str) -> String {
    let mut parts: Vec<String> = text
        .strip_prefix('v')
        .unwrap_or(text)
        .splitn(3, '.')
        .map(without_zeros)
        .collect();
    if !text.contains(['+', '-']) {
        parts.resize(3, "0".to_owned());
    }
    parts.join(".")
}
