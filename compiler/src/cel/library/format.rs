//! `string.format`, as version 2 of cel-go's strings extension has it, US English digit groups included.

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
        [Val::String(template), arguments] if arguments.is_list() => format(template, arguments).map(Val::text),
    },
)];

enum Piece<'a> {
    Text(&'a str),
    Clause(char, usize),
}

fn pieces(mut template: &str) -> Result<Vec<Piece<'_>>, String> {
    let mut found = Vec::new();
    while let Some((text, clause)) = template.split_once('%') {
        found.push(Piece::Text(text));
        if let Some(rest) = clause.strip_prefix('%') {
            found.push(Piece::Text("%"));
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
        found.push(Piece::Clause(verb, precision));
        template = &rest[1..];
    }
    found.push(Piece::Text(template));
    Ok(found)
}

/// What the server checks at creation when the template and the list are both literals.
pub(crate) fn check_format_arguments(template: &str, arguments: &[Type]) -> Result<(), String> {
    let verbs: Vec<char> = pieces(template)?
        .iter()
        .filter_map(|piece| {
            if let Piece::Clause(verb, _) = piece {
                Some(*verb)
            } else {
                None
            }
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
    let fits = |verb: char, argument: &Type| match argument {
        Type::Dyn => true,
        Type::Optional(_) | Type::Named(_) => false,
        Type::Int | Type::Uint => !"fe".contains(verb),
        Type::Double => "sfe".contains(verb),
        Type::Bool => "sb".contains(verb),
        Type::String => "sfexX".contains(verb),
        Type::Bytes => "sxX".contains(verb),
        _ => verb == 's',
    };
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
    let (mut text, mut used) = (String::new(), 0);
    for piece in pieces(template).or_else(fail)? {
        match piece {
            Piece::Text(plain) => text.push_str(plain),
            Piece::Clause(verb, precision) => {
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

fn clause(verb: char, precision: usize, argument: &Val) -> Result<String, Fault> {
    let whole = argument.as_whole_number().unwrap_or_default();
    let (sign, magnitude) = (if whole < 0 { "-" } else { "" }, whole.unsigned_abs());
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
        ('d', Val::Int(_) | Val::Uint(_)) => whole.to_string(),
        ('b', Val::Bool(value)) => u8::from(*value).to_string(),
        ('b', Val::Int(_) | Val::Uint(_)) => format!("{sign}{magnitude:b}"),
        ('o', Val::Int(_) | Val::Uint(_)) => format!("{sign}{magnitude:o}"),
        ('x', Val::Int(_) | Val::Uint(_)) => format!("{sign}{magnitude:x}"),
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

/// The server passes the precision on as a width.
fn scientific(number: f64, width: usize) -> String {
    let plain = format!("{:.6e}", number + 0.0);
    let (digits, exponent) = plain.split_once('e').unwrap_or_default();
    let raised = |digit: char| {
        "⁰¹²³⁴⁵⁶⁷⁸⁹"
            .chars()
            .nth(digit.to_digit(10).unwrap_or(0) as usize)
    };
    let power: String = format!("{:0>2}", exponent.trim_start_matches('-'))
        .chars()
        .filter_map(raised)
        .collect();
    format!(
        "{:>width$}",
        format!(
            "{digits}×10{}{power}",
            if exponent.starts_with('-') { "⁻" } else { "" }
        )
    )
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
            format!(
                "[{}]",
                list.items()
                    .map(|item| member(&item))
                    .collect::<Result<Vec<_>, _>>()?
                    .join(", ")
            )
        }
        map if map.is_map() => {
            let pair = |(key, value): &(Val, Val)| match key {
                Val::Double(_) => unfit('s', key),
                _ => Ok((member(key)?, member(value)?)),
            };
            let mut pairs = map
                .entries()
                .iter()
                .map(pair)
                .collect::<Result<Vec<_>, Fault>>()?;
            pairs.sort();
            format!(
                "{{{}}}",
                pairs
                    .iter()
                    .map(|(key, value)| format!("{key}:{value}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        other => clause('s', 0, other)?,
    })
}
