//! String functions: the standard ones and version 2 of cel-go's extension. Positions count code
//! points.

use std::fmt::Write;

use super::{Cost, Function, ONE, function, on};
use crate::cel::value::{Origin, Outcome, fail};
use crate::cel::{Fault, Val};
use crate::object::escape_key;

const TEST: &str = "string.string -> bool";
const CHANGE: &str = "string. -> string";
const PASS: Cost = Cost::Passes(1);
/// One `replace` can square a string's length.
const MAX_LENGTH: usize = 256 << 20;

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "contains",
        TEST,
        Cost::Contains,
        on!([Val::String(a), Val::String(b)] => Ok(Val::Bool(a.contains(b.as_str())))),
    ),
    function(
        "startsWith",
        TEST,
        PASS,
        on!([Val::String(a), Val::String(b)] => Ok(Val::Bool(a.starts_with(b.as_str())))),
    ),
    function(
        "endsWith",
        TEST,
        PASS,
        on!([Val::String(a), Val::String(b)] => Ok(Val::Bool(a.ends_with(b.as_str())))),
    ),
    function(
        "lowerAscii",
        CHANGE,
        PASS,
        on!([Val::String(text)] => Ok(Val::text(text.to_ascii_lowercase()))),
    ),
    function(
        "upperAscii",
        CHANGE,
        PASS,
        on!([Val::String(text)] => Ok(Val::text(text.to_ascii_uppercase()))),
    ),
    function(
        "trim",
        CHANGE,
        PASS,
        on!([Val::String(text)] => Ok(Val::text(text.trim()))),
    ),
    function(
        "strings.quote",
        "string -> string",
        PASS,
        on!([Val::String(text)] => Ok(Val::text(quote(text, Unprintable::Keep)))),
    ),
    function(
        "jsonpatch.escapeKey",
        "string -> string",
        PASS,
        on!([Val::String(key)] => Ok(Val::text(escape_key(key)))),
    ),
    function(
        "charAt",
        "string.int -> string",
        ONE,
        on! {
            [Val::String(text), Val::Int(index)] => {
                // Just past the end is allowed, and gives the empty string.
                let rest = &text[byte_offset(text, *index)?..];
                Ok(Val::text(rest.chars().take(1).collect::<String>()))
            },
        },
    ),
    function(
        "substring",
        "string.int -> string; string.int int -> string",
        PASS,
        on! {
            [Val::String(text), Val::Int(start)] => {
                Ok(Val::text(&text[byte_offset(text, *start)?..]))
            },
            [Val::String(_), Val::Int(start), Val::Int(end)] if start > end => {
                fail(format!("invalid substring range. start: {start}, end: {end}"))
            },
            [Val::String(text), Val::Int(start), Val::Int(end)] => {
                Ok(Val::text(&text[byte_offset(text, *start)?..byte_offset(text, *end)?]))
            },
        },
    ),
    function(
        "replace",
        "string.string string -> string; string.string string int -> string",
        Cost::Passes(2),
        on! {
            [Val::String(text), Val::String(old), Val::String(new)] => replace(text, old, new, -1),
            [Val::String(text), Val::String(old), Val::String(new), Val::Int(count)] => {
                replace(text, old, new, *count)
            },
        },
    ),
    function(
        "split",
        "string.string -> list<string>; string.string int -> list<string>",
        Cost::Passes(2),
        on! {
            [Val::String(text), Val::String(separator)] => Ok(split(text, separator, -1)),
            [Val::String(text), Val::String(separator), Val::Int(count)] => {
                Ok(split(text, separator, *count))
            },
        },
    ),
    function(
        "join",
        "list<string>. -> string; list<string>.string -> string",
        Cost::Join,
        on! {
            [list] if list.is_list() => join(list, ""),
            [list, Val::String(separator)] if list.is_list() => join(list, separator),
        },
    ),
];

/// Go's `%q`.
pub(crate) fn go_quote(text: &str) -> String {
    quote(text, Unprintable::Escape)
}

#[derive(Clone, Copy, PartialEq)]
enum Unprintable {
    Keep,
    Escape,
}

fn is_unprintable(c: char) -> bool {
    c.is_control()
        || (c != ' ' && c.is_whitespace())
        || matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{feff}')
}

/// The letter that stands for the character after a backslash.
fn escape_letter(c: char) -> Option<char> {
    Some(match c {
        '\x07' => 'a',
        '\x08' => 'b',
        '\x0c' => 'f',
        '\n' => 'n',
        '\r' => 'r',
        '\t' => 't',
        '\x0b' => 'v',
        '\\' | '"' => c,
        _ => return None,
    })
}

fn quote(text: &str, unprintable: Unprintable) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        // Writing to a string cannot fail.
        let _ = match escape_letter(c) {
            Some(letter) => write!(quoted, "\\{letter}"),
            None if unprintable == Unprintable::Keep || !is_unprintable(c) => quoted.write_char(c),
            None if c.is_ascii_control() => write!(quoted, "\\x{:02x}", c as u32),
            None => write!(quoted, "\\u{:04x}", c as u32),
        };
    }
    quoted + "\""
}

fn byte_offset(text: &str, index: i64) -> Result<usize, Fault> {
    let mut starts = text.char_indices().map(|(at, _)| at).chain([text.len()]);
    let offset = usize::try_from(index)
        .ok()
        .and_then(|index| starts.nth(index));
    offset.map_or_else(|| fail(format!("index out of range: {index}")), Ok)
}

fn position(text: &str, byte_offset: usize) -> i64 {
    text[..byte_offset].chars().count() as i64
}

/// A negative count means no limit.
fn limit(count: i64) -> usize {
    count.try_into().unwrap_or(usize::MAX)
}

fn too_long() -> Outcome {
    fail(format!(
        "the string is longer than admitc's limit of {} MB",
        MAX_LENGTH >> 20
    ))
}

fn replace(text: &str, old: &str, new: &str, count: i64) -> Outcome {
    if text
        .matches(old)
        .take(limit(count))
        .count()
        .saturating_mul(new.len())
        > MAX_LENGTH
    {
        return too_long();
    }
    Ok(Val::text(text.replacen(old, new, limit(count))))
}

fn split(text: &str, separator: &str, count: i64) -> Val {
    let parts = if separator.is_empty() {
        let starts: Vec<usize> = text
            .char_indices()
            .map(|(at, _)| at)
            .take(limit(count))
            .collect();
        let ends = starts.iter().copied().skip(1).chain([text.len()]);
        starts
            .iter()
            .zip(ends)
            .map(|(start, end)| Val::text(&text[*start..end]))
            .collect()
    } else {
        text.splitn(limit(count), separator)
            .map(Val::text)
            .collect()
    };
    Val::List(parts, Origin::Split)
}

fn join(list: &Val, separator: &str) -> Outcome {
    let mut joined = String::new();
    for (index, item) in list.items().enumerate() {
        let Val::String(text) = &item else {
            return fail(format!("join: invalid input: {item}"));
        };
        joined.extend([if index == 0 { "" } else { separator }, text]);
        if joined.len() > MAX_LENGTH {
            return too_long();
        }
    }
    Ok(Val::text(joined))
}

pub(super) fn index_of(text: &str, part: &str, from: i64) -> Outcome {
    Ok(Val::Int(match byte_offset(text, from) {
        _ if part.is_empty() => from,
        Err(fault) if from < 0 => return Err(fault),
        Err(_) => -1,
        Ok(start) => text[start..]
            .find(part)
            .map_or(-1, |found| position(text, start + found)),
    }))
}

pub(super) fn last_index_of(text: &str, part: &str, from: Option<i64>) -> Outcome {
    let length = text.chars().count() as i64;
    Ok(Val::Int(match from {
        _ if part.is_empty() => from.unwrap_or(length),
        Some(from) if from < 0 => return fail(format!("index out of range: {from}")),
        Some(from) if from >= length => -1,
        _ => {
            let end = from
                .and_then(|from| byte_offset(text, from + part.chars().count() as i64).ok())
                .unwrap_or(text.len());
            text[..end]
                .rfind(part)
                .map_or(-1, |found| position(text, found))
        }
    }))
}
