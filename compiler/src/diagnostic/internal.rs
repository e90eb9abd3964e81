//! A broken invariant. It is never the author's mistake, and never becomes output.

use super::{Code, Diagnostic, Span};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct InternalError(String);

impl InternalError {
    /// `what` says what should not have happened.
    pub(crate) fn new(what: impl Into<String>) -> Self {
        Self(what.into())
    }

    /// `subject` is what was being worked on, such as a policy's name, and `span` is where it is.
    pub(crate) fn report(&self, subject: &str, span: Span) -> Diagnostic {
        let message = format!("internal error in `{subject}`: {}", self.0);
        Diagnostic::new(Code::Internal, span, message)
            .help("this is a fault in admitc; please report it with this file")
    }
}

impl std::fmt::Display for InternalError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "internal error: {}; this is a fault in admitc, please report it",
            self.0
        )
    }
}
