//! The functions that take one of Go's regular expressions.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use regex::{Regex, RegexBuilder};

use super::regex_dialect::translate;
use super::{Cost, Function, function, on};
use crate::cel::value::{Origin, Outcome, fail, no_overload};
use crate::cel::{Opaque, Val};
use crate::object::Str;

const MAX_CACHED: usize = 256;

pub(super) static FUNCTIONS: &[Function] = &[
    function(
        "matches",
        "string string -> bool; string.string -> bool",
        Cost::Regex,
        on! {
            [Val::String(text), pattern] => {
                with_regex(pattern, |regex| Val::Bool(regex.is_match(text)))
            },
        },
    ),
    function(
        "find",
        "string.string -> string",
        Cost::Regex,
        on! {
            [Val::String(text), pattern] => find(text, pattern),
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

/// No match gives the empty string.
fn find(text: &str, pattern: &Val) -> Outcome {
    with_regex(pattern, |regex| {
        Val::text(regex.find(text).map_or("", |found| found.as_str()))
    })
}

/// A negative count means no limit.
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
    let cached;
    let regex = match (pattern, pattern.opaque()) {
        (_, Some(Opaque::Regex(regex))) => regex,
        (Val::String(pattern), _) => {
            cached = GoRegex::cached(pattern)
                .or_else(|reason| fail(format!("error parsing regexp: {reason}")))?;
            &*cached
        }
        _ => return no_overload(),
    };
    match regex.compiled() {
        Some(regex) => Ok(apply(regex)),
        None => fail("the regular expression is too large for admitc"),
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
        let translated = translate(pattern)?;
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
