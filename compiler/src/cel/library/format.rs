//! `string.format`, as version 2 of cel-go's strings extension has it, US English digit groups
//! included.

use std::fmt::Write;

use super::conversions::to_string;
use super::{Cost, Function, function, go_quote, on};
use crate::cel::value::fail;
use crate::cel::{Fault, Opaque, Type, Val};

const MAX_PRECISION: usize = 1000;

pub(super) static FUNCTIONS: &[Function] = &[function(
    "format",
    "string.list<dyn> -> string",
    Cost::Passes(1),
    on! {
        [Val::String(template), arguments] if arguments.is_list() => {
            format(template, arguments).map(Val::text)
        },
    },
)];

enum Part<'a> {
    Text(&'a str),
    /// The verb and the precision.
    Clause(char, usize),
}

fn parts(mut template: &str) -> Result<Vec<Part<'_>>, String> {
    let mut found = Vec::new();
    while let Some((text, clause)) = template.split_once('%') {
        found.push(Part::Text(text));
        if let Some(rest) = clause.strip_prefix('%') {
            found.push(Part::Text("%"));
            template = rest;
            continue;
        }
        let (precision, rest) = match clause.strip_prefix('.') {
            Some(digits) => {
                let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
                let precision = digits[..digits.len() - rest.len()]
                    .parse()
                    .ok()
                    .filter(|digits| *digits <= MAX_PRECISION);
                (
                    precision.ok_or(
                        "could not parse formatting clause: error while parsing precision",
                    )?,
                    rest,
                )
            }
            None => (6, clause),
        };
        let verb = rest.chars().next().ok_or("unexpected end of string")?;
        if !"sdfebxXo".contains(verb) {
            return Err(format!(
                "could not parse formatting clause: unrecognized formatting clause \"{verb}\""
            ));
        }
        found.push(Part::Clause(verb, precision));
        template = &rest[1..];
    }
    found.push(Part::Text(template));
    Ok(found)
}

fn fits(verb: char, argument: &Type) -> bool {
    match argument {
        Type::Dyn => true,
        Type::Optional(_) | Type::Named(_) => false,
        Type::Int | Type::Uint => !"fe".contains(verb),
        Type::Double => "sfe".contains(verb),
        Type::Bool => "sb".contains(verb),
        Type::String => "sfexX".contains(verb),
        Type::Bytes => "sxX".contains(verb),
        _ => verb == 's',
    }
}

pub(crate) fn is_printable(argument: &Type) -> bool {
    fits('s', argument)
}

/// What the server checks at creation when the template and the list are both literals.
pub(crate) fn check_format_arguments(template: &str, arguments: &[Type]) -> Result<(), String> {
    let verbs: Vec<char> = parts(template)?
        .iter()
        .filter_map(|part| match part {
            Part::Clause(verb, _) => Some(*verb),
            Part::Text(_) => None,
        })
        .collect();
    if verbs.len() > arguments.len() {
        return Err(format!("index {} out of range", arguments.len()));
    }
    if verbs.len() < arguments.len() {
        return Err(format!(
            "too many arguments supplied to string.format (expected {}, got {})",
            verbs.len(),
            arguments.len()
        ));
    }
    match verbs
        .into_iter()
        .zip(arguments)
        .find(|(verb, argument)| !fits(*verb, argument))
    {
        Some((verb, argument)) => Err(format!(
            "error during formatting: the clause %{verb} cannot be used on {argument}"
        )),
        None => Ok(()),
    }
}

fn format(template: &str, arguments: &Val) -> Result<String, Fault> {
    let mut text = String::new();
    let mut used = 0;
    for part in parts(template).or_else(fail)? {
        match part {
            Part::Text(plain) => text.push_str(plain),
            Part::Clause(verb, precision) => {
                let Some(argument) = arguments.item(used) else {
                    return fail(format!("index {used} out of range"));
                };
                text.push_str(&clause(verb, precision, &argument)?);
                used += 1;
            }
        }
    }
    Ok(text)
}

fn unfit<T>(verb: char, argument: &Val) -> Result<T, Fault> {
    fail(format!(
        "error during formatting: the clause %{verb} cannot be used on {}",
        argument.type_name()
    ))
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    })
}

/// Go writes a sign and the magnitude, where Rust would write the two's complement.
fn whole_number(verb: char, number: i128) -> String {
    let sign = if number < 0 { "-" } else { "" };
    let magnitude = number.unsigned_abs();
    match verb {
        'b' => format!("{sign}{magnitude:b}"),
        'o' => format!("{sign}{magnitude:o}"),
        'x' => format!("{sign}{magnitude:x}"),
        _ => number.to_string(),
    }
}

fn clause(verb: char, precision: usize, argument: &Val) -> Result<String, Fault> {
    Ok(match (verb, argument) {
        ('s', Val::Null) => "null".to_owned(),
        ('s', _) if argument.is_list() || argument.is_map() => member(argument)?,
        ('s', _) => match argument.opaque() {
            Some(Opaque::Type(name)) => name.to_string(),
            Some(_) => return unfit(verb, argument),
            None => to_string(argument)
                .or_else(|_| unfit(verb, argument))?
                .to_string(),
        },
        ('b', Val::Bool(value)) => u8::from(*value).to_string(),
        ('d' | 'b' | 'o' | 'x', Val::Int(number)) => whole_number(verb, (*number).into()),
        ('d' | 'b' | 'o' | 'x', Val::Uint(number)) => whole_number(verb, (*number).into()),
        ('x', Val::String(text)) => hex(text.as_bytes()),
        ('x', Val::Bytes(bytes)) => hex(bytes),
        ('X', _) => clause('x', precision, argument)?.to_uppercase(),
        ('f' | 'e', Val::String(text))
            if matches!(text.as_str(), "NaN" | "Infinity" | "-Infinity") =>
        {
            clause(
                verb,
                precision,
                &Val::Double(text.parse().unwrap_or(f64::NAN)),
            )?
        }
        ('f' | 'e', Val::Double(number)) if !number.is_finite() => {
            format!(
                "{:>1$}",
                number.to_string().replace("inf", "∞"),
                if verb == 'e' { precision } else { 0 }
            )
        }
        ('f', Val::Double(number)) => grouped(*number, precision),
        ('e', Val::Double(number)) => scientific(*number, precision),
        _ => return unfit(verb, argument),
    })
}

fn grouped(number: f64, precision: usize) -> String {
    let digits = format!("{:.precision$}", number.abs());
    let (whole, fraction) = digits.split_at(digits.find('.').unwrap_or(digits.len()));
    let groups: Vec<_> = whole
        .as_bytes()
        .rchunks(3)
        .rev()
        .map(String::from_utf8_lossy)
        .collect();
    format!(
        "{}{}{fraction}",
        if number < 0.0 { "-" } else { "" },
        groups.join(",")
    )
}

fn superscript(digit: char) -> Option<char> {
    "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth(digit.to_digit(10)? as usize)
}

/// The server passes the precision on as a width.
fn scientific(number: f64, width: usize) -> String {
    // Adding zero turns a negative zero into a positive one.
    let plain = format!("{:.6e}", number + 0.0);
    let (digits, exponent) = plain.split_once('e').unwrap_or((&plain, "0"));
    let sign = if exponent.starts_with('-') { "⁻" } else { "" };
    let padded = format!("{:0>2}", exponent.trim_start_matches('-'));
    let power: String = padded.chars().filter_map(superscript).collect();
    format!("{:>width$}", format!("{digits}×10{sign}{power}"))
}

/// A value inside a list or map, spelt as CEL source.
fn member(value: &Val) -> Result<String, Fault> {
    Ok(match value {
        Val::String(text) => go_quote(text),
        Val::Bytes(_) => format!("b{}", go_quote(&clause('s', 0, value)?)),
        Val::Double(number) if number.is_finite() => format!("{number:.6}"),
        Val::Double(_) => format!("\"{value}\""),
        Val::Duration(_) => format!("duration(\"{}\")", to_string(value)?),
        Val::Timestamp(_) => format!("timestamp(\"{}\")", to_string(value)?),
        list if list.is_list() => {
            let items: Result<Vec<String>, Fault> =
                list.items().map(|item| member(&item)).collect();
            format!("[{}]", items?.join(", "))
        }
        map if map.is_map() => map_literal(map)?,
        other => clause('s', 0, other)?,
    })
}

fn map_literal(map: &Val) -> Result<String, Fault> {
    let mut pairs = Vec::new();
    for (key, value) in map.entries() {
        if matches!(key, Val::Double(_)) {
            return unfit('s', &key);
        }
        pairs.push((member(&key)?, member(&value)?));
    }
    pairs.sort();
    let entries: Vec<String> = pairs
        .iter()
        .map(|(key, value)| format!("{key}:{value}"))
        .collect();
    Ok(format!("{{{}}}", entries.join(", ")))
}
