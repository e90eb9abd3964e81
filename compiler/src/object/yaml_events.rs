//! libyaml's events, with its panics on odd input turned into errors.

use std::cell::Cell;
use std::io::{Chain, Read};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use libyaml_safer::{Event, Parser};

use super::ReadError;

thread_local! {
    static PARSING: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Events<'a> {
    parser: Parser<Chain<&'a [u8], &'a [u8]>>,
    /// The line of the latest event, counted from zero.
    pub(super) line: usize,
}

impl<'a> Events<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        static QUIET_PANICS: Once = Once::new();
        QUIET_PANICS.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                if !PARSING.get() {
                    report(info);
                }
            }));
        });
        // kubectl ends every line, the last one too. Without that, libyaml-safer panics on a block
        // scalar.
        let ending: &[u8] = if text.ends_with('\n') { b"" } else { b"\n" };
        let mut parser = Parser::new();
        parser.set_input(text.as_bytes().chain(ending));
        Self { parser, line: 0 }
    }

    pub(super) fn next(&mut self) -> Result<Event, ReadError> {
        PARSING.set(true);
        let parsed = panic::catch_unwind(AssertUnwindSafe(|| self.parser.parse()));
        PARSING.set(false);
        match parsed {
            Ok(Ok(event)) => {
                self.line = event.start_mark.line as usize;
                Ok(event)
            }
            Ok(Err(error)) => {
                self.line = error
                    .problem_mark()
                    .map_or(self.line, |mark| mark.line as usize);
                Err(match error.context() {
                    Some(context) => self.error(format!("{} {context}", error.problem())),
                    None => self.error(error.problem()),
                })
            }
            Err(_) => Err(self.error("this is not valid YAML")),
        }
    }

    pub(super) fn error(&self, message: impl Into<String>) -> ReadError {
        ReadError {
            line: self.line,
            message: message.into(),
        }
    }
}
