//! Something wrong in a policy object, with its place in that object.

use crate::diagnostic::{Code, Help, ReleaseSentence};
use crate::object::Step;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    /// A position in the objects that were loaded.
    pub(crate) object: usize,
    pub(crate) path: Vec<Step>,
    /// A byte offset into the expression at `path`.
    pub(crate) offset: Option<usize>,
    pub(crate) code: Code,
    pub(crate) message: String,
    /// What the message was made from, if it names the release that was checked.
    pub(crate) sentence: Option<ReleaseSentence>,
    pub(crate) help: Option<Help>,
    /// Whether the fault is that something is too large, too long or too deeply nested.
    pub(crate) exceeds_limit: bool,
}

impl Finding {
    pub(super) fn new(object: usize, path: Vec<Step>, code: Code, message: String) -> Self {
        Self {
            object,
            path,
            offset: None,
            code,
            message,
            sentence: None,
            help: None,
            exceeds_limit: false,
        }
    }

    pub(super) fn help(self, help: impl Into<Help>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}
