//! Checks the lines of an `except` that do not depend on its policy.

use jiff::civil::Date;

use super::Checker;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::Selectors;
use crate::object::Str;
use crate::syntax::{self, Exception, ExceptionLineKind};

#[derive(Default)]
pub(super) struct Terms {
    /// None for any.
    pub(super) namespaces: Option<Vec<Str>>,
    /// Each with its line.
    pub(super) selectors: Vec<(Span, Selectors)>,
    /// The last day, and its line.
    pub(super) until: Option<(Date, Span)>,
    pub(super) because: Str,
}

impl Checker<'_> {
    fn own_exceptions(&mut self, mut each: impl FnMut(&mut Self, Terms, &Exception)) {
        let file = self.library.units.get(self.home);
        for exception in file.into_iter().flat_map(|file| file.module.exceptions()) {
            let terms = self.terms(exception);
            each(self, terms, exception);
        }
    }

    pub(super) fn exceptions_alone(&mut self) {
        self.own_exceptions(|_, _, _| {});
    }

    /// Warns of the file's exceptions whose last day is before this one.
    pub(crate) fn expired_exceptions(&mut self, today: Date) {
        self.own_exceptions(|this, terms, _| {
            if let Some((last, span)) = terms.until.filter(|(last, _)| *last < today) {
                let message = format!("this exception ended on {last}");
                let help = "remove it or move the date; while it stays, it still skips writes, \
                            and excuses updates of the objects that were created in time";
                this.refuse(Code::ExceptionExpired, span, message, help);
            }
        });
    }

    pub(super) fn terms(&mut self, exception: &Exception) -> Terms {
        self.with_own_steps(|this| this.read_terms(exception))
    }

    /// An exception is small, and there may be thousands, so each has the limit to itself.
    pub(super) fn with_own_steps<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let steps = std::mem::take(&mut self.steps);
        let result = work(self);
        self.steps = steps;
        result
    }

    fn read_terms(&mut self, exception: &Exception) -> Terms {
        let mut terms = Terms::default();
        let [mut namespaces, mut until, mut because] = [None; 3];
        for line in &exception.lines {
            match &line.kind {
                ExceptionLineKind::Namespaces(names) => {
                    self.only_once(&mut namespaces, line.span);
                    let names = self.namespace_names(names, line.span);
                    terms.namespaces = Some(names.into_iter().map(Str::from).collect());
                }
                ExceptionLineKind::Select {
                    namespaces,
                    selector,
                } => {
                    let mut own = Selectors::default();
                    if *namespaces {
                        self.select(&mut own.namespaces, selector);
                    } else {
                        self.select(&mut own.objects, selector);
                    }
                    terms.selectors.push((line.span, own));
                }
                ExceptionLineKind::Until(date) => {
                    self.only_once(&mut until, line.span);
                    terms.until = self.date(date).map(|date| (date, line.span));
                }
                ExceptionLineKind::Because(reason) => {
                    self.only_once(&mut because, line.span);
                    match self.constant_text(reason) {
                        Some(text) if text.trim().is_empty() => self.needs_reason(line.span),
                        Some(text) => terms.because = text.into(),
                        None => {}
                    }
                }
                ExceptionLineKind::When { .. } => {}
            }
        }
        if because.is_none() {
            self.needs_reason(exception.head);
        }
        terms
    }

    fn needs_reason(&mut self, span: Span) {
        let help = "add a line such as `because \"SEC-101: reads the host's logs\"`";
        self.refuse(
            Code::BadException,
            span,
            "this exception gives no reason",
            help,
        );
    }

    fn only_once(&mut self, seen: &mut Option<Span>, span: Span) {
        if let Some(first) = seen.replace(span) {
            let twice = Diagnostic::new(Code::BadException, span, "this line is given twice");
            let help = "all lines must hold; keep one, or write two exceptions";
            self.report(twice.related(first, "first here").help(help));
        }
    }

    fn date(&mut self, written: &syntax::Expr) -> Option<Date> {
        let text = self.constant_text(written)?;
        // The parser also takes a time after the day, which would be dropped.
        let date = text
            .parse()
            .ok()
            .filter(|date: &Date| date.to_string() == text);
        if date.is_none() {
            let message = format!("{text:?} is not a date");
            let help = "write the last day, in UTC, like `\"2027-06-30\"`";
            self.refuse(Code::BadValue, written.span, message, help);
        }
        date
    }
}
