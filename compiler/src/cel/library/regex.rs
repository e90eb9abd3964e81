//! Go's regular expressions, rewritten into the `regex` crate's dialect.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};

use super::{Cost, Function, function, on};
use crate::cel::value::{Origin, Outcome, fail, no_overload};
use crate::cel::{Opaque, Val};
use crate::object::Str;

const MAX_REPEAT: u32 = 1000;
const MAX_CACHED: usize = 256;

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "matches",
        "string string -> bool; string.string -> bool",
        Cost::Regex,
        on! {
            [Val::String(text), pattern] => with_regex(pattern, |regex| Val::Bool(regex.is_match(text))),
        },
    ),
    function(
        "find",
        "string.string -> string",
        Cost::Regex,
        on! {
            [Val::String(text), pattern] => with_regex(pattern, |regex| Val::text(regex.find(text).map_or("", |found| found.as_str()))),
        },
    ),
    function(
        "findAll",
        "string.string -> list<string>; string.string int -> list<string>",
        Cost::Regex,
        on! {
            [Val::String(text), pattern] => find_all(text, pattern, -1),
            [Val::String(text), pattern, Val::Int(count)] => find_all(text, pattern, *count),
        },
    ),
];

fn find_all(text: &str, pattern: &Val, count: i64) -> Outcome {
    with_regex(pattern, |regex| {
        let found = regex
            .find_iter(text)
            .take(count.try_into().unwrap_or(usize::MAX));
        Val::List(
            found.map(|found| Val::text(found.as_str())).collect(),
            Origin::Split,
        )
    })
}

fn with_regex(pattern: &Val, apply: impl FnOnce(&Regex) -> Val) -> Outcome {
    let run = |regex: &GoRegex| {
        regex.compiled().map_or_else(
            || fail("the regular expression is too large for admitc"),
            |regex| Ok(apply(regex)),
        )
    };
    match (pattern, pattern.opaque()) {
        (_, Some(Opaque::Regex(regex))) => run(regex),
        (Val::String(pattern), _) => run(&*GoRegex::cached(pattern)
            .or_else(|reason| fail(format!("error parsing regexp: {reason}")))?),
        _ => no_overload(),
    }
}

#[derive(Debug)]
pub(crate) struct GoRegex {
    pattern: Str,
    translated: String,
    compiled: OnceLock<Option<Regex>>,
}

impl GoRegex {
    pub(crate) fn new(pattern: &str) -> Result<Self, String> {
        let translated = Translator {
            rest: pattern,
            output: String::new(),
        }
        .translate()?;
        match regex_syntax::Parser::new().parse(&translated) {
            Ok(_) => Ok(Self {
                pattern: pattern.into(),
                translated,
                compiled: OnceLock::new(),
            }),
            Err(regex_syntax::Error::Parse(error)) => Err(error.kind().to_string()),
            Err(regex_syntax::Error::Translate(error)) => Err(error.kind().to_string()),
            Err(other) => Err(other.to_string()),
        }
    }

    pub(crate) fn cached(pattern: &str) -> Result<Arc<Self>, String> {
        thread_local! {
            static CACHE: RefCell<HashMap<Str, Arc<GoRegex>>> = RefCell::default();
        }
        CACHE.with_borrow_mut(|cache| {
            if let Some(known) = cache.get(pattern) {
                return Ok(known.clone());
            }
            if cache.len() >= MAX_CACHED {
                cache.clear();
            }
            let regex = Arc::new(Self::new(pattern)?);
            cache.insert(pattern.into(), regex.clone());
            Ok(regex)
        })
    }

    pub(crate) fn pattern(&self) -> &str {
        &self.pattern
    }

    pub(crate) fn compiled(&self) -> Option<&Regex> {
        self.compiled
            .get_or_init(|| {
                RegexBuilder::new(&self.translated)
                    .size_limit(128 << 20)
                    .build()
                    .ok()
            })
            .as_ref()
    }
}

enum Escape {
    Char(char),
    /// Already in the output dialect.
    Class(String),
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
}

impl Translator<'_> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest
            .strip_prefix(prefix)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn until(&mut self, end: &str) -> Option<String> {
        let (taken, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(taken.to_owned())
    }

    fn literal(&mut self, c: char) {
        self.output
            .push_str(&regex::escape(c.encode_utf8(&mut [0; 4])));
    }

    fn translate(mut self) -> Result<String, String> {
        let mut just_repeated = false;
        while let Some(c) = self.next() {
            let repetition = match c {
                '*' | '+' | '?' => Some(c.to_string()),
                '{' => self.count()?,
                _ => None,
            };
            if just_repeated && repetition.is_some() {
                return Err("invalid nested repetition operator".to_owned());
            }
            just_repeated = repetition.is_some();
            match (c, repetition) {
                (_, Some(repetition)) => {
                    let lazy = if self.eat("?") { "?" } else { "" };
                    self.output.extend([&repetition, lazy]);
                }
                ('(', _) => self.group()?,
                ('[', _) => self.class()?,
                (')' | '|' | '^' | '$' | '.', _) => self.output.push(c),
                ('\\', _) => self.escape_outside_class()?,
                _ => self.literal(c),
            }
        }
        Ok(self.output)
    }

    /// `{n}`, `{n,}` or `{n,m}`. Any other brace is an ordinary character.
    fn count(&mut self) -> Result<Option<String>, String> {
        let Some((inside, rest)) = self.rest.split_once('}') else {
            return Ok(None);
        };
        let (least, most) = inside.split_once(',').map_or((inside, inside), |(a, b)| {
            (a, if b.is_empty() { a } else { b })
        });
        let is_number = |text: &str| {
            text == "0"
                || (text.starts_with(|c| c != '0')
                    && text.bytes().all(|byte| byte.is_ascii_digit()))
        };
        if !is_number(least) || !is_number(most) {
            return Ok(None);
        }
        match (least.parse::<u32>(), most.parse::<u32>()) {
            (Ok(least), Ok(most)) if least <= most && most <= MAX_REPEAT => {
                self.rest = rest;
                Ok(Some(format!("{{{inside}}}")))
            }
            _ => Err("invalid repeat count".to_owned()),
        }
    }

    fn group(&mut self) -> Result<(), String> {
        let unsupported = || "invalid or unsupported Perl syntax".to_owned();
        if self.eat("?P<") || self.eat("?<") {
            let is_name = |name: &String| {
                !name.is_empty()
                    && name
                        .bytes()
                        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            };
            self.until(">").filter(is_name).ok_or_else(unsupported)?;
        } else if self.eat("?") {
            let (flags, rest) = self
                .rest
                .split_at(self.rest.find([':', ')']).ok_or_else(unsupported)? + 1);
            if !flags.chars().all(|flag| "imsU-:)".contains(flag)) {
                return Err(unsupported());
            }
            self.rest = rest;
            if flags != ")" {
                self.output.extend(["(?", flags]);
            }
            return Ok(());
        }
        self.output.push_str("(?:");
        Ok(())
    }

    fn escape_outside_class(&mut self) -> Result<(), String> {
        if self.eat("Q") {
            let quoted = self
                .until("\\E")
                .unwrap_or_else(|| std::mem::take(&mut self.rest).to_owned());
            self.output.push_str(&regex::escape(&quoted));
            return Ok(());
        }
        let assertions = [
            ("A", r"\A"),
            ("z", r"\z"),
            ("b", r"(?-u:\b)"),
            ("B", r"(?-u:\B)"),
        ];
        match assertions.iter().find(|(letter, _)| self.eat(letter)) {
            Some((_, assertion)) => self.output.push_str(assertion),
            None => match self.escape()? {
                Escape::Char(c) => self.literal(c),
                Escape::Class(class) => self.output.push_str(&class),
            },
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Escape, String> {
        let letter = self
            .next()
            .ok_or("trailing backslash at end of expression")?;
        let invalid = || format!("invalid escape sequence: `\\{letter}`");
        let class = |members: &str| {
            Escape::Class(format!(
                "[{}{members}]",
                if letter.is_uppercase() { "^" } else { "" }
            ))
        };
        let code = |digits: &str, radix| {
            u32::from_str_radix(digits, radix)
                .ok()
                .and_then(char::from_u32)
                .map(Escape::Char)
        };
        Ok(match letter {
            'd' | 'D' => class("0-9"),
            'w' | 'W' => class("0-9A-Za-z_"),
            's' | 'S' => class(r"\t\n\f\r "),
            'p' | 'P' => {
                let name = if self.eat("{") {
                    self.until("}")
                } else {
                    self.next().map(String::from)
                }
                .ok_or_else(invalid)?;
                let negated = name.starts_with('^') != (letter == 'P');
                Escape::Class(format!(
                    "\\{}{{{}}}",
                    if negated { 'P' } else { 'p' },
                    name.trim_start_matches('^')
                ))
            }
            'x' => {
                let digits = if self.eat("{") {
                    self.until("}")
                } else {
                    [self.next(), self.next()].into_iter().collect()
                };
                digits
                    .and_then(|digits| code(&digits, 16))
                    .ok_or_else(invalid)?
            }
            '0'..='7' => {
                let (digits, rest) = self.rest.split_at(
                    self.rest
                        .bytes()
                        .take(2)
                        .take_while(|byte| (b'0'..=b'7').contains(byte))
                        .count(),
                );
                self.rest = rest;
                // A lone digit would be a back-reference.
                code(&format!("{letter}{digits}"), 8)
                    .filter(|_| letter == '0' || !digits.is_empty())
                    .ok_or_else(invalid)?
            }
            _ if letter.is_ascii() && !letter.is_ascii_alphanumeric() => Escape::Char(letter),
            _ => {
                let control = "afnrtv"
                    .chars()
                    .zip("\x07\x0c\n\r\t\x0b".chars())
                    .find(|(name, _)| *name == letter);
                Escape::Char(control.ok_or_else(invalid)?.1)
            }
        })
    }

    fn class_member(&mut self) -> Result<Escape, String> {
        match self.next().ok_or("missing closing ]")? {
            '\\' => self.escape(),
            c => Ok(Escape::Char(c)),
        }
    }

    fn class(&mut self) -> Result<(), String> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.output.push_str(opening);
        let mut first = true;
        while std::mem::take(&mut first) || !self.eat("]") {
            if self.rest.starts_with("[:")
                && self.rest.get(2..).is_some_and(|rest| rest.contains(":]"))
            {
                self.eat("[:");
                let name = self.until(":]").unwrap_or_default();
                regex_syntax::ast::ClassAsciiKind::from_name(name.trim_start_matches('^'))
                    .ok_or("invalid character class range")?;
                self.output.extend(["[:", &name, ":]"]);
                continue;
            }
            match self.class_member()? {
                Escape::Class(class) => self.output.push_str(&class),
                Escape::Char(low) => {
                    self.output
                        .extend([r"\x{", &format!("{:x}", low as u32), "}"]);
                    if !self.rest.starts_with("-]") && self.eat("-") {
                        let Escape::Char(high) = self.class_member()? else {
                            return Err("invalid escape sequence".to_owned());
                        };
                        self.output
                            .extend([r"-\x{", &format!("{:x}", high as u32), "}"]);
                    }
                }
            }
        }
        self.output.push(']');
        Ok(())
    }
}
