//! Preconditions, as one test.

use super::functions;
use super::variables::RuleScope;
use crate::import::Refusal;
use crate::import::draft::has_wildcard;
use crate::import::logic::{ListMacro, Quantifier};
use crate::import::typed::{Typed, plain_text};
use crate::kubernetes::Shape;
use crate::object::Value;
use crate::syntax::BinaryOp;

#[derive(Clone, Copy)]
pub(super) enum ConditionOperator {
    Equals,
    NotEquals,
    /// The key may be a list, and this says how many of its items have to pass.
    In(Quantifier),
    NotIn(Quantifier),
    Orders(BinaryOp),
}

impl ConditionOperator {
    pub(super) fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "Equal" | "Equals" => Self::Equals,
            "NotEqual" | "NotEquals" => Self::NotEquals,
            "AnyIn" => Self::In(Quantifier::Any),
            "In" | "AllIn" => Self::In(Quantifier::All),
            "NotIn" | "AnyNotIn" => Self::NotIn(Quantifier::Any),
            "AllNotIn" => Self::NotIn(Quantifier::All),
            "GreaterThan" => Self::Orders(BinaryOp::Greater),
            "GreaterThanOrEquals" => Self::Orders(BinaryOp::GreaterOrEqual),
            "LessThan" => Self::Orders(BinaryOp::Less),
            "LessThanOrEquals" => Self::Orders(BinaryOp::LessOrEqual),
            _ => return None,
        })
    }
}

/// Takes `any` and `all`, or the older plain list.
pub(super) fn of(conditions: &Value, scope: &RuleScope) -> Result<Typed, Refusal> {
    let alternatives = each(conditions.field("any"), scope)?;
    let mut tests = each(conditions, scope)?;
    tests.extend(each(conditions.field("all"), scope)?);
    if !alternatives.is_empty() {
        tests.push(Typed::any(alternatives));
    }
    Ok(Typed::all(tests))
}

fn each(list: &Value, scope: &RuleScope) -> Result<Vec<Typed>, Refusal> {
    let conditions = list.items().iter();
    conditions.map(|each| condition(each, scope)).collect()
}

fn condition(condition: &Value, scope: &RuleScope) -> Result<Typed, Refusal> {
    let key = scope.literal(condition.field("key"), None)?;
    let value = scope.literal(condition.field("value"), None)?;
    let name = condition.field("operator").text();
    match ConditionOperator::from_name(name) {
        Some(ConditionOperator::Equals) => Ok(equals(&key, &value)),
        Some(ConditionOperator::NotEquals) => Ok(equals(&key, &value).not()),
        Some(ConditionOperator::In(quantifier)) => {
            over_items(&key, quantifier, |item| is_in(item, &value))
        }
        Some(ConditionOperator::NotIn(quantifier)) => {
            over_items(&key, quantifier, |item| Ok(is_in(item, &value)?.not()))
        }
        _ if key.is_text() => Err(
            "it orders strings, which Kyverno may read as durations, quantities or versions"
                .to_owned(),
        ),
        Some(ConditionOperator::Orders(op)) => Ok(match &value.constant {
            Some(constant) => key.compare(op, &like(constant, &key)),
            None => key.compare(op, &value),
        }),
        None => Err(format!("the operator `{name}` has no equivalent")),
    }
}

/// Tests each item of a list, or else the one value.
fn over_items(
    key: &Typed,
    quantifier: Quantifier,
    test: impl Fn(&Typed) -> Result<Typed, Refusal>,
) -> Result<Typed, Refusal> {
    match &key.constant {
        Some(Value::List(items)) => {
            let tests = items.iter().map(|item| test(&Typed::of(item)));
            Ok(quantifier.of(tests.collect::<Result<Vec<_>, _>>()?))
        }
        _ if key.is_list() => key.try_each(ListMacro::Test(quantifier), test),
        _ => test(key),
    }
}

/// The constant in the other's type. Kyverno compares a number or a bool with its spelling.
pub(super) fn like(constant: &Value, other: &Typed) -> Typed {
    match (other.shape(), constant) {
        (Shape::String, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => {
            Typed::text(&plain_text(constant))
        }
        (Shape::Bool | Shape::Int32 | Shape::Int64, Value::String(text)) => {
            // Text that spells no value stays, and is refused as a mismatch of types.
            Typed::of(Value::from_json(text).as_ref().unwrap_or(constant))
        }
        _ => Typed::of(constant),
    }
}

pub(super) fn equals(subject: &Typed, other: &Typed) -> Typed {
    match (&subject.constant, &other.constant) {
        (_, Some(Value::String(pattern))) if has_wildcard(pattern) => subject.matches_glob(pattern),
        (None, Some(constant)) => subject.equals(&like(constant, subject)),
        (Some(_), None) => equals(other, subject),
        _ => subject.equals(other),
    }
}

pub(super) fn is_one_of(subject: &Typed, patterns: &Value) -> Typed {
    let items = patterns.items().iter();
    if items.len() > 1 && !patterns.texts().any(has_wildcard) {
        let list = Typed::list(items.map(|each| like(each, subject)));
        subject.compare(BinaryOp::In, &list)
    } else {
        Typed::any(items.map(|pattern| equals(subject, &Typed::of(pattern))))
    }
}

fn is_in(item: &Typed, set: &Typed) -> Result<Typed, Refusal> {
    match &set.constant {
        Some(patterns @ Value::List(_)) => Ok(is_one_of(item, patterns)),
        Some(Value::String(text)) if is_range(text) => Err(format!(
            "the range `{text}` has to be written as two comparisons"
        )),
        _ => Ok(match functions::contains_item(set, item) {
            Some(test) => test,
            None if set.is_list() => set.exists(|each| equals(each, item)),
            None => equals(item, set),
        }),
    }
}

/// `1-4`, or `1!-4` for what lies outside.
fn is_range(text: &str) -> bool {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let bounds = unsigned.split_once("!-").or(unsigned.split_once('-'));
    bounds.is_some_and(|(low, high)| is_digits(low) && is_digits(high))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}
