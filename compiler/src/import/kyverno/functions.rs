//! JMESPath's functions and its notion of truth.

use crate::import::Refusal;
use crate::import::code::{Expression, Precedence, list_of};
use crate::kubernetes::Shape;
use crate::object::Value;

/// Marks the keys of a value, which only a test for one of them can use.
const KEYS: &str = ".keys()";

pub(super) fn truthy(value: &Expression) -> Expression {
    match value.shape() {
        Shape::Bool => value.clone(),
        Shape::String => value.matches_glob("?*"),
        Shape::List(..) | Shape::Map(_) => Expression::call("size", &[value], Shape::Int64)
            .compare(">", &Expression::of(&0.into())),
        _ => value.has(),
    }
}

/// `first || second`, which also passes over an empty value.
pub(super) fn fallback(first: &Expression, second: &Expression) -> Expression {
    let is_empty = second.constant.as_ref().is_some_and(Value::is_zero);
    match (first.shape(), second.shape()) {
        // An absent list or map counts as empty anyway.
        (Shape::List(..) | Shape::Map(_) | Shape::Struct(_), _) if is_empty => first.clone(),
        _ if second.constant == Some(Value::Null) => first.clone(),
        (Shape::Bool, Shape::Bool) if is_empty => first.or_else(second),
        (Shape::Bool, Shape::Bool) => Expression::any([first.clone(), second.clone()]),
        (Shape::Bool | Shape::Int32 | Shape::Int64, Shape::String) => {
            Expression::template(vec![first.clone()]).or_else(second)
        }
        (Shape::Quantity, Shape::String) if is_empty => {
            Expression::call("string", &[first], Shape::String).or_else(second)
        }
        (Shape::String, _) if !is_empty && first.text.ends_with(']') => {
            truthy(first).choose(first, second)
        }
        _ => first.or_else(second),
    }
}

/// `item in list`, where that needs no wildcards.
pub(super) fn contains_item(list: &Expression, item: &Expression) -> Option<Expression> {
    let has_wildcard = item
        .constant
        .as_ref()
        .is_some_and(|constant| constant.text().contains(['*', '?']));
    match list.text.strip_suffix(KEYS) {
        Some(owner) => Some(Expression::root(owner, None).index(item).has()),
        None => (list.is_list() && !has_wildcard).then(|| item.compare("in", list)),
    }
}

/// Only a pattern at the start can be replaced, since CEL here has no regular replacement.
fn replace_start(
    pattern: &Expression,
    text: &Expression,
    replacement: &Expression,
    is_literal: bool,
) -> Option<Expression> {
    let (pattern, written) = (
        pattern.constant.as_ref()?.as_str()?,
        replacement.constant.as_ref().map(Value::text),
    );
    let keeps_rest = pattern
        .strip_suffix("(.*)$")
        .or(pattern.strip_suffix("(.*)"))
        .zip(written)
        .and_then(|(start, written)| {
            let last = regex::Regex::new(pattern).ok()?.captures_len() - 1;
            Some((
                start,
                written
                    .strip_suffix(&format!("${last}"))
                    .or(written.strip_suffix(&format!("${{{last}}}")))?,
            ))
        });
    let (pattern, replacement) = keeps_rest
        .filter(|_| !is_literal)
        .map_or((pattern, replacement.clone()), |(start, written)| {
            (start, Expression::of(&written.into()))
        });
    let is_plain = is_literal
        || replacement
            .constant
            .as_ref()
            .is_some_and(|constant| !constant.text().contains('$'));
    let depths = pattern.chars().scan(0, |depth, c| {
        *depth += i32::from(c == '(') - i32::from(c == ')');
        Some((c, *depth))
    });
    let is_anchored =
        pattern.starts_with('^') && !depths.into_iter().any(|(c, depth)| c == '|' && depth == 0);
    (is_plain && is_anchored).then(|| {
        Expression::call(
            "replace_start",
            &[text, &Expression::of(&pattern.into()), &replacement],
            Shape::String,
        )
    })
}

pub(super) fn call(name: &str, arguments: &[Expression]) -> Result<Expression, Refusal> {
    let texts = || list_of(Shape::String.into()).shape;
    let is_int = |each: &Expression| matches!(each.shape(), Shape::Int32 | Shape::Int64);
    let found = match (name, arguments) {
        ("length", [value]) => Some(Expression::call(
            "size",
            &[&Expression::root(value.text.trim_end_matches(KEYS), None)],
            Shape::Int64,
        )),
        ("keys", [owner]) => Some(Expression::new(
            format!("{}{KEYS}", owner.within(Precedence::Member)),
            Precedence::Member,
            texts(),
        )),
        ("contains", [text, part]) if matches!(text.shape(), Shape::String) => {
            Some(text.method("contains", &[part], Shape::Bool))
        }
        ("contains", [list, item]) => contains_item(list, item).or(Some(item.compare("in", list))),
        ("starts_with", [text, start]) => Some(text.method("startsWith", &[start], Shape::Bool)),
        ("ends_with", [text, end]) => Some(text.method("endsWith", &[end], Shape::Bool)),
        ("to_lower", [text]) => Some(text.method("lowerAscii", &[], Shape::String)),
        ("to_upper", [text]) => Some(text.method("upperAscii", &[], Shape::String)),
        ("to_string", [text]) if matches!(text.shape(), Shape::String) => Some(text.clone()),
        ("to_string", [value])
            if is_int(value) || matches!(value.shape(), Shape::Bool | Shape::Quantity) =>
        {
            Some(Expression::call("string", &[value], Shape::String))
        }
        ("to_number", [value]) => Some(Expression::call("int", &[value], Shape::Int64)),
        ("not_null", values) => values
            .iter()
            .cloned()
            .reduce(|first, second| first.or_else(&second)),
        ("split", [text, separator]) => Some(text.method("split", &[separator], texts())),
        ("join", [separator, list]) => Some(list.method("join", &[separator], Shape::String)),
        ("concat", [first, second]) => {
            Some(Expression::template(vec![first.clone(), second.clone()]))
        }
        ("replace_all", [text, old, new]) => {
            Some(text.method("replace", &[old, new], Shape::String))
        }
        ("replace", [text, old, new, count]) => {
            Some(text.method("replace", &[old, new, count], Shape::String))
        }
        ("truncate", [text, length]) => Some(
            text.method(
                "substring",
                &[&Expression::of(&0.into()), length],
                Shape::String,
            )
            .or_else(text),
        ),
        ("trim_prefix", [text, start]) => {
            Some(text.method("startsWith", &[start], Shape::Bool).choose(
                &text.method(
                    "substring",
                    &[&Expression::call("size", &[start], Shape::Int64)],
                    Shape::String,
                ),
                text,
            ))
        }
        ("regex_match", [pattern, text]) => Some(text.method("matches", &[pattern], Shape::Bool)),
        ("pattern_match", [pattern, text]) => pattern
            .constant
            .as_ref()
            .map(|pattern| text.matches_glob(pattern.text())),
        ("regex_replace_all" | "regex_replace_all_literal", [pattern, text, replacement]) => {
            replace_start(pattern, text, replacement, name.ends_with("literal"))
        }
        ("add" | "subtract", [a, b]) if is_int(a) && is_int(b) => Some(Expression::new(
            format!(
                "{} {} {}",
                a.within(Precedence::Sum),
                if name == "add" { "+" } else { "-" },
                b.within(Precedence::Prefix)
            ),
            Precedence::Sum,
            Shape::Int64,
        )),
        _ if name.starts_with("time_") || name == "random" => {
            return Err("a native policy has no clock and no random numbers".to_owned());
        }
        _ => None,
    };
    found.ok_or(format!(
        "this use of the function `{name}` has no equivalent"
    ))
}
