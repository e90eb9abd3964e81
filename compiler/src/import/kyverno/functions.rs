//! JMESPath's functions and its notion of truth.

use regex::Regex;

use crate::import::Refusal;
use crate::import::draft::has_wildcard;
use crate::import::typed::{Typed, list_of};
use crate::kubernetes::Shape;
use crate::object::Value;
use crate::syntax::{BinaryOp, ExprKind};

/// The rules language has no such method. A test for one key, or a count, takes it off again, and
/// any other use is refused when the policy is compiled.
const KEYS: &str = "keys";

pub(super) fn list_of_texts() -> Shape {
    list_of(Some(Shape::String.into()))
}

/// What this is the keys of.
fn owner_of_keys(keys: &Typed) -> Option<Typed> {
    match &keys.expr.kind {
        ExprKind::Call {
            target: Some(owner),
            name,
            ..
        } if name.text == KEYS => Some(Typed::new((**owner).clone(), None)),
        _ => None,
    }
}

pub(super) fn truthy(value: &Typed) -> Typed {
    match value.shape() {
        Shape::Bool => value.clone(),
        Shape::String => value.matches_glob("?*"),
        Shape::List(..) | Shape::Map(_) => value.size().compare(BinaryOp::Greater, &Typed::int(0)),
        _ => value.has(),
    }
}

/// `first || second`, which also passes over an empty value.
pub(super) fn fallback(first: &Typed, second: &Typed) -> Typed {
    let is_empty = second.constant.as_ref().is_some_and(Value::is_zero);
    match (first.shape(), second.shape()) {
        // An absent list or map counts as empty anyway.
        (Shape::List(..) | Shape::Map(_) | Shape::Struct(_), _) if is_empty => first.clone(),
        _ if second.constant == Some(Value::Null) => first.clone(),
        (Shape::Bool, Shape::Bool) if is_empty => first.or_else(second),
        (Shape::Bool, Shape::Bool) => Typed::any([first.clone(), second.clone()]),
        (Shape::Bool | Shape::Int32 | Shape::Int64, Shape::String) => {
            Typed::template(std::slice::from_ref(first)).or_else(second)
        }
        (Shape::Quantity, Shape::String) if is_empty => {
            Typed::call("string", &[first], Shape::String).or_else(second)
        }
        // The server drops an empty string from a field, but keeps it in a map or a list.
        (Shape::String, _) if !is_empty && first.is_entry() => truthy(first).choose(first, second),
        _ => first.or_else(second),
    }
}

/// `item in list`, where that needs no wildcards.
pub(super) fn contains_item(list: &Typed, item: &Typed) -> Option<Typed> {
    if let Some(owner) = owner_of_keys(list) {
        return Some(owner.index(item).has());
    }
    let is_plain = !item.constant_text().is_some_and(has_wildcard);
    (list.is_list() && is_plain).then(|| item.compare(BinaryOp::In, list))
}

pub(super) fn call(name: &str, arguments: &[Typed]) -> Result<Typed, Refusal> {
    if name.starts_with("time_") || name == "random" {
        return Err("a native policy has no clock and no random numbers".to_owned());
    }
    general_function(name, arguments)
        .or_else(|| text_function(name, arguments))
        .ok_or_else(|| format!("this use of the function `{name}` has no equivalent"))
}

fn general_function(name: &str, arguments: &[Typed]) -> Option<Typed> {
    Some(match (name, arguments) {
        ("length", [value]) => owner_of_keys(value).as_ref().unwrap_or(value).size(),
        ("keys", [owner]) => owner.method(KEYS, &[], list_of_texts()),
        ("contains", [list, item]) if !list.is_text() => {
            contains_item(list, item).unwrap_or_else(|| item.compare(BinaryOp::In, list))
        }
        ("to_string", [value]) => match value.shape() {
            Shape::String => value.clone(),
            Shape::Int32 | Shape::Int64 | Shape::Bool | Shape::Quantity => {
                Typed::call("string", &[value], Shape::String)
            }
            _ => return None,
        },
        ("to_number", [value]) => Typed::call("int", &[value], Shape::Int64),
        ("not_null", [first, others @ ..]) => {
            let others = others.iter();
            others.fold(first.clone(), |run, other| run.or_else(other))
        }
        ("add", [a, b]) if a.is_int() && b.is_int() => a.arithmetic(BinaryOp::Add, b),
        ("subtract", [a, b]) if a.is_int() && b.is_int() => a.arithmetic(BinaryOp::Subtract, b),
        _ => return None,
    })
}

fn text_function(name: &str, arguments: &[Typed]) -> Option<Typed> {
    Some(match (name, arguments) {
        ("contains", [text, part]) => text.method("contains", &[part], Shape::Bool),
        ("starts_with", [text, start]) => text.method("startsWith", &[start], Shape::Bool),
        ("ends_with", [text, end]) => text.method("endsWith", &[end], Shape::Bool),
        ("to_lower", [text]) => text.method("lowerAscii", &[], Shape::String),
        ("to_upper", [text]) => text.method("upperAscii", &[], Shape::String),
        ("split", [text, separator]) => text.method("split", &[separator], list_of_texts()),
        ("join", [separator, list]) => list.method("join", &[separator], Shape::String),
        ("concat", [_, _]) => Typed::template(arguments),
        ("replace_all", [text, old, new]) => text.method("replace", &[old, new], Shape::String),
        ("replace", [text, old, new, count]) => {
            text.method("replace", &[old, new, count], Shape::String)
        }
        ("truncate", [text, length]) => {
            // `substring` is absent for a text that is too short.
            let start = text.method("substring", &[&Typed::int(0), length], Shape::String);
            start.or_else(text)
        }
        ("trim_prefix", [text, prefix]) => {
            let rest = text.method("substring", &[&prefix.size()], Shape::String);
            let has_prefix = text.method("startsWith", &[prefix], Shape::Bool);
            has_prefix.choose(&rest, text)
        }
        ("regex_match", [pattern, text]) => text.method("matches", &[pattern], Shape::Bool),
        ("pattern_match", [pattern, text]) => text.matches_glob(pattern.constant_text()?),
        ("regex_replace_all_literal", [pattern, text, replacement]) => {
            replace_start(text, pattern.constant_text()?, replacement)?
        }
        ("regex_replace_all", [pattern, text, replacement]) => {
            replace_without_groups(text, pattern.constant_text()?, replacement.constant_text()?)?
        }
        _ => return None,
    })
}

/// Only a pattern at the start can be replaced, since CEL here has no regular replacement.
fn replace_start(text: &Typed, pattern: &str, replacement: &Typed) -> Option<Typed> {
    let arguments = [text, &Typed::text(pattern), replacement];
    is_anchored(pattern).then(|| Typed::call("replace_start", &arguments, Shape::String))
}

/// The only group that a replacement may name is a last one that keeps the rest of the text.
fn replace_without_groups(text: &Typed, pattern: &str, replacement: &str) -> Option<Typed> {
    let (pattern, replacement) =
        without_kept_rest(pattern, replacement).unwrap_or((pattern, replacement));
    if replacement.contains('$') {
        return None;
    }
    replace_start(text, pattern, &Typed::text(replacement))
}

/// `^a` and `b`, for `^a(.*)` and `b$1`.
fn without_kept_rest<'a>(pattern: &'a str, replacement: &'a str) -> Option<(&'a str, &'a str)> {
    let start = pattern
        .strip_suffix("(.*)$")
        .or(pattern.strip_suffix("(.*)"))?;
    let last = Regex::new(pattern).ok()?.captures_len() - 1;
    let new_start = replacement
        .strip_suffix(&format!("${last}"))
        .or(replacement.strip_suffix(&format!("${{{last}}}")))?;
    Some((start, new_start))
}

/// Whether the pattern can match only at the start: `^a|b` also matches a `b` anywhere.
fn is_anchored(pattern: &str) -> bool {
    let mut depth = 0;
    for c in pattern.chars() {
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 => return false,
            _ => {}
        }
    }
    pattern.starts_with('^')
}
