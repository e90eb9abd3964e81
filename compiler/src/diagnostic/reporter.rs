//! Collects the diagnostics of a stage that passes over the same source several times.

use std::collections::HashSet;

use super::{Code, Diagnostic, Help, Span};

/// A policy's body is checked once for each kind, and one report of a mistake is enough.
pub(crate) struct Reporter<'a> {
    diagnostics: &'a mut Vec<Diagnostic>,
    reported: HashSet<(Code, Span)>,
    errors: usize,
}

impl<'a> Reporter<'a> {
    pub(crate) fn new(diagnostics: &'a mut Vec<Diagnostic>) -> Self {
        Self {
            diagnostics,
            reported: HashSet::new(),
            errors: 0,
        }
    }

    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.is_error());
        // Once past a limit, everything that follows is past it too.
        let span = match diagnostic.code {
            Code::LimitExceeded => Span::default(),
            _ => diagnostic.span,
        };
        if self.reported.insert((diagnostic.code, span)) {
            self.diagnostics.push(diagnostic);
        }
    }

    pub(crate) fn say(
        &mut self,
        code: Code,
        span: Span,
        message: impl Into<String>,
        help: impl Into<Help>,
    ) {
        self.report(Diagnostic::new(code, span, message).help(help));
    }

    /// Counts an error whose cause has been reported elsewhere.
    pub(crate) fn count_known_error(&mut self) {
        self.errors += 1;
    }

    /// With repeats, so that a caller can tell whether some piece of work had any.
    pub(crate) fn errors(&self) -> usize {
        self.errors
    }

    /// A mark for [`Self::label_errors_since`].
    pub(crate) fn position(&self) -> usize {
        self.diagnostics.len()
    }

    pub(crate) fn label_errors_since(&mut self, position: usize, span: Span, label: &str) {
        for diagnostic in self.diagnostics.iter_mut().skip(position) {
            if diagnostic.is_error() {
                diagnostic.related.push((span, label.to_owned()));
            }
        }
    }
}
