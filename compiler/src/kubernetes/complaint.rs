//! One thing that the server finds wrong with a value. It prints in the server's words.

use std::fmt;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Complaint {
    rule: String,
    /// What the server appends: ` (e.g. …)`, with a regular expression. Often empty.
    examples: &'static str,
    is_too_long: bool,
}

impl Complaint {
    pub(crate) fn new(rule: impl Into<String>) -> Self {
        Self::with_examples(rule, "")
    }

    pub(super) fn with_examples(rule: impl Into<String>, examples: &'static str) -> Self {
        Self {
            rule: rule.into(),
            examples,
            is_too_long: false,
        }
    }

    pub(super) fn too_long(limit: usize) -> Self {
        Self {
            is_too_long: true,
            ..Self::new(format!("must be no more than {limit} characters"))
        }
    }

    /// The same complaint, after some words that say what it is about.
    pub(crate) fn after(mut self, subject: &str) -> Self {
        self.rule.insert_str(0, subject);
        self
    }

    /// Without the examples, which are too long for a diagnostic.
    pub(crate) fn short(&self) -> &str {
        &self.rule
    }

    pub(crate) fn is_too_long(&self) -> bool {
        self.is_too_long
    }
}

impl fmt::Display for Complaint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.rule, self.examples)
    }
}
