//! Preconditions, and the patterns of anchors.

use super::variables::Scope;
use crate::import::Refusal;
use crate::import::code::{Expression, plain_text};
use crate::kubernetes::Shape;
use crate::object::Value;

pub(super) fn of(conditions: &Value, scope: &Scope) -> Result<Expression, Refusal> {
    let each = |list: &Value| {
        list.items()
            .iter()
            .map(|condition| one(condition, scope))
            .collect::<Result<Vec<_>, _>>()
    };
    let any = Some(each(conditions.field("any"))?)
        .filter(|any| !any.is_empty())
        .map(Expression::any);
    Ok(Expression::all(
        [each(conditions)?, each(conditions.field("all"))?]
            .concat()
            .into_iter()
            .chain(any),
    ))
}

/// Kyverno compares a number or a bool with its spelling.
fn like(constant: &Value, other: &Expression) -> Expression {
    Expression::of(&match (other.shape(), constant) {
        (Shape::String, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => {
            plain_text(constant).into()
        }
        (Shape::Bool | Shape::Int32 | Shape::Int64, Value::String(text)) => {
            Value::from_json(text).unwrap_or(constant.clone())
        }
        _ => constant.clone(),
    })
}

fn equals(subject: &Expression, other: &Expression) -> Expression {
    match (&subject.constant, &other.constant) {
        (_, Some(Value::String(pattern))) if pattern.contains(['*', '?']) => {
            subject.matches_glob(pattern)
        }
        (None, Some(constant)) => subject.compare("==", &like(constant, subject)),
        (Some(_), None) => equals(other, subject),
        _ => subject.compare("==", other),
    }
}

pub(super) fn is_one_of(subject: &Expression, patterns: &Value) -> Expression {
    match patterns.items() {
        [_, _, ..] if !patterns.texts().any(|pattern| pattern.contains(['*', '?'])) => subject
            .compare(
                "in",
                &crate::import::code::list(patterns.items().iter().map(|each| like(each, subject))),
            ),
        all => Expression::any(
            all.iter()
                .map(|pattern| equals(subject, &Expression::of(pattern))),
        ),
    }
}

fn is_in(item: &Expression, set: &Expression) -> Result<Expression, Refusal> {
    match (&item.constant, &set.constant) {
        (_, Some(patterns @ Value::List(_))) => Ok(is_one_of(item, patterns)),
        (_, Some(Value::String(text)))
            if regex::Regex::new(r"^-?\d+!?-\d+$").is_ok_and(|range| range.is_match(text)) =>
        {
            Err(format!(
                "the range `{text}` has to be written as two comparisons"
            ))
        }
        _ => super::functions::contains_item(set, item).map_or_else(
            || {
                if set.is_list() {
                    set.each("exists", |each| Ok(equals(each, item)))
                } else {
                    Ok(equals(item, set))
                }
            },
            Ok,
        ),
    }
}

fn one(condition: &Value, scope: &Scope) -> Result<Expression, Refusal> {
    let (key, value) = (
        scope.literal(condition.field("key"), None)?,
        scope.literal(condition.field("value"), None)?,
    );
    let over_keys = |quantifier: &str, negated: bool| {
        let test = |item: &Expression| {
            is_in(item, &value).map(|test| if negated { test.not() } else { test })
        };
        match &key.constant {
            Some(Value::List(items)) => items
                .iter()
                .map(|item| test(&Expression::of(item)))
                .collect::<Result<Vec<_>, _>>()
                .map(if quantifier == "all" {
                    Expression::all
                } else {
                    Expression::any
                }),
            _ if key.is_list() => key.each(quantifier, test),
            _ => test(&key),
        }
    };
    let compare = |operator| {
        Ok(key.compare(
            operator,
            &value
                .constant
                .as_ref()
                .map_or(value.clone(), |constant| like(constant, &key)),
        ))
    };
    match condition.field("operator").text() {
        "Equal" | "Equals" => Ok(equals(&key, &value)),
        "NotEqual" | "NotEquals" => Ok(equals(&key, &value).not()),
        "AnyIn" => over_keys("exists", false),
        "In" | "AllIn" => over_keys("all", false),
        "NotIn" | "AnyNotIn" => over_keys("exists", true),
        "AllNotIn" => over_keys("all", true),
        _ if matches!(key.shape(), Shape::String) => Err(
            "it orders strings, which Kyverno may read as durations, quantities or versions"
                .to_owned(),
        ),
        "GreaterThan" => compare(">"),
        "GreaterThanOrEquals" => compare(">="),
        "LessThan" => compare("<"),
        "LessThanOrEquals" => compare("<="),
        other => Err(format!("the operator `{other}` has no equivalent")),
    }
}

fn scalar_pattern(place: &Expression, pattern: &str) -> Expression {
    let comparison = [">=", "<=", ">", "<"]
        .into_iter()
        .find_map(|operator| Some((operator, pattern.strip_prefix(operator)?.trim())));
    match (comparison, pattern.strip_prefix('!')) {
        _ if pattern.contains('|') => Expression::any(
            pattern
                .split('|')
                .map(|each| scalar_pattern(place, each.trim())),
        ),
        _ if pattern.contains('&') => Expression::all(
            pattern
                .split('&')
                .map(|each| scalar_pattern(place, each.trim())),
        ),
        (Some((operator, limit)), _) => place.compare(operator, &like(&limit.into(), place)),
        (_, Some(other)) => {
            Expression::all([place.has(), scalar_pattern(place, other.trim()).not()])
        }
        // Every item of a list that is merged by name has one.
        _ if matches!(pattern, "*" | "?*")
            && place.text.ends_with(".name")
            && !place.text.ends_with("metadata.name") =>
        {
            Expression::all([])
        }
        _ => equals(place, &Expression::of(&pattern.into())),
    }
}

/// Whether a place exists and matches the pattern of a conditional or global anchor.
pub(super) fn matches(
    place: &Expression,
    pattern: &Value,
    scope: &Scope,
) -> Result<Expression, Refusal> {
    match pattern {
        Value::String(text) if !text.contains("{{") => Ok(scalar_pattern(place, text)),
        Value::Map(map) if map.is_empty() => Ok(place.has()),
        Value::Map(map) => {
            let member = |(key, value): &(crate::object::Str, Value)| match key
                .strip_prefix(['<', '('])
                .map(|rest| rest.trim_matches(['(', ')']))
            {
                None if key.ends_with(')') => {
                    Err(format!("the anchor `{key}` cannot stand in a condition"))
                }
                name => matches(&place.member(name.unwrap_or(key)), value, scope),
            };
            map.entries()
                .iter()
                .map(member)
                .collect::<Result<Vec<_>, _>>()
                .map(Expression::all)
        }
        Value::List(_) | Value::Null => Err(format!(
            "the pattern for `{}` has no equivalent; use a precondition",
            place.text
        )),
        _ => Ok(Expression::all(
            place
                .constant
                .is_none()
                .then(|| {
                    scope.literal(pattern, None).map(|value| {
                        if value.text == place.text {
                            Expression::all([])
                        } else {
                            equals(place, &value)
                        }
                    })
                })
                .transpose()?,
        )),
    }
}
