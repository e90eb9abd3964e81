//! The pattern of a conditional or global anchor, as a test.

use super::conditions::{equals, like};
use super::variables::RuleScope;
use crate::import::Refusal;
use crate::import::typed::Typed;
use crate::object::Value;
use crate::syntax::BinaryOp;

/// Each before those that it starts with.
const ORDERINGS: [(&str, BinaryOp); 4] = [
    (">=", BinaryOp::GreaterOrEqual),
    ("<=", BinaryOp::LessOrEqual),
    (">", BinaryOp::Greater),
    ("<", BinaryOp::Less),
];

/// Whether a place exists and matches the pattern.
pub(super) fn matches(place: &Typed, pattern: &Value, scope: &RuleScope) -> Result<Typed, Refusal> {
    match pattern {
        Value::String(text) if !text.contains("{{") => Ok(matches_text(place, text)),
        Value::Map(map) if map.is_empty() => Ok(place.has()),
        Value::Map(map) => {
            let mut tests = Vec::new();
            for (key, value) in map.entries() {
                tests.push(matches(&place.member(member_name(key)?), value, scope)?);
            }
            Ok(Typed::all(tests))
        }
        Value::List(_) | Value::Null => Err(format!(
            "the pattern for `{place}` has no equivalent; use a precondition"
        )),
        _ => {
            let value = scope.literal(pattern, None)?;
            if value == *place {
                Ok(Typed::always())
            } else {
                Ok(equals(place, &value))
            }
        }
    }
}

/// Inside a condition, a conditional or global anchor adds nothing.
fn member_name(key: &str) -> Result<&str, Refusal> {
    match key.strip_prefix(['<', '(']) {
        Some(rest) => Ok(rest.trim_matches(['(', ')'])),
        None if key.ends_with(')') => {
            Err(format!("the anchor `{key}` cannot stand in a condition"))
        }
        None => Ok(key),
    }
}

/// A pattern with `|`, `&`, `!`, comparisons and wildcards.
fn matches_text(place: &Typed, pattern: &str) -> Typed {
    if pattern.contains('|') {
        let alternatives = pattern.split('|');
        return Typed::any(alternatives.map(|each| matches_text(place, each.trim())));
    }
    if pattern.contains('&') {
        let parts = pattern.split('&');
        return Typed::all(parts.map(|each| matches_text(place, each.trim())));
    }
    for (symbol, op) in ORDERINGS {
        if let Some(limit) = pattern.strip_prefix(symbol) {
            return place.compare(op, &like(&limit.trim().into(), place));
        }
    }
    if let Some(other) = pattern.strip_prefix('!') {
        return Typed::all([place.has(), matches_text(place, other.trim()).not()]);
    }
    // Every item of a list that is merged by name has one.
    if matches!(pattern, "*" | "?*") && is_item_name(place) {
        return Typed::always();
    }
    equals(place, &Typed::text(pattern))
}

fn is_item_name(place: &Typed) -> bool {
    place.last_name() == Some("name")
        && place.expr.receiver().is_some()
        && place.owner_name() != Some("metadata")
}
