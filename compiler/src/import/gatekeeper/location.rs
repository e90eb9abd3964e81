//! Parses a mutator's `location`, such as `spec.containers[name: *].imagePullPolicy`.

use crate::import::Refusal;
use crate::object::Value;

/// Following a location recurses.
const MAX_STEPS: usize = 60;

#[derive(Clone, PartialEq)]
pub(super) enum LocationStep {
    Field(String),
    /// The items of a list whose key has this value, or all of them for `*`.
    Items {
        key: String,
        value: Option<Value>,
    },
}

pub(super) fn parse(location: &str) -> Result<Vec<LocationStep>, Refusal> {
    let mut parser = LocationParser {
        rest: location.trim(),
    };
    let mut steps = Vec::new();
    while let Some(step) = parser.step()
        && steps.len() < MAX_STEPS
    {
        steps.push(step);
        if parser.rest.is_empty() {
            return Ok(steps);
        }
    }
    Err(format!("`{location}` is not a location"))
}

/// Each method gives `None` where the text does not fit.
struct LocationParser<'a> {
    rest: &'a str,
}

impl LocationParser<'_> {
    /// Takes the symbol if it comes next.
    fn symbol(&mut self, symbol: char) -> Option<()> {
        self.rest = self.rest.trim_start().strip_prefix(symbol)?;
        Some(())
    }

    fn step(&mut self) -> Option<LocationStep> {
        if self.symbol('[').is_none() {
            // The first field has no dot.
            self.symbol('.');
            return self.word().map(LocationStep::Field);
        }
        let key = self.word()?;
        self.symbol(':')?;
        let value = match self.symbol('*') {
            Some(()) => None,
            None => Some(self.key_value()?),
        };
        self.symbol(']')?;
        Some(LocationStep::Items { key, value })
    }

    /// Digits are a number, unless they are in quotes.
    fn key_value(&mut self) -> Option<Value> {
        let is_quoted = self.rest.trim_start().starts_with(['"', '\'']);
        let word = self.word()?;
        Some(match word.parse::<i64>() {
            Ok(number) if !is_quoted => number.into(),
            _ => word.into(),
        })
    }

    fn word(&mut self) -> Option<String> {
        for quote in ['"', '\''] {
            if self.symbol(quote).is_some() {
                return self.rest_of_string(quote);
            }
        }
        let text = self.rest.trim_start();
        self.rest = text.trim_start_matches(|c: char| c.is_alphanumeric() || c == '_' || c == '-');
        let word = &text[..text.len() - self.rest.len()];
        (!word.is_empty()).then(|| word.to_owned())
    }

    fn rest_of_string(&mut self, quote: char) -> Option<String> {
        let mut word = String::new();
        let mut characters = self.rest.chars();
        loop {
            match characters.next()? {
                '\\' => word.push(characters.next()?),
                c if c == quote => break,
                c => word.push(c),
            }
        }
        self.rest = characters.as_str();
        Some(word)
    }
}
