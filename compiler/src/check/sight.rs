//! What the checker sees at one position of a file, for an editor.

use super::calls::MACROS;
use super::{Checker, Term, Ty};
use crate::cel::{Function, Substitution, Type};
use crate::diagnostic::Span;
use crate::kubernetes::Release;
use crate::object::{Str, Value};
use crate::syntax::{ClauseKind, Expectation, Sample, Test, TestLineKind};

pub(crate) enum CursorContext {
    /// A member of a value of this type, in a path or as the key of a literal.
    Member(Ty),
    Name {
        known: Vec<Str>,
        term: Term,
        definition: Option<Span>,
    },
    /// A constant that has to be one of these.
    Values(Vec<Value>),
    Kind,
}

pub(super) struct Cursor {
    at: Span,
    seen: Option<(Span, CursorContext)>,
}

impl Checker<'_> {
    pub(super) fn notice(&mut self, span: Span, sight: impl FnOnce(&Self) -> CursorContext) {
        let is_wanted = |cursor: &Cursor| {
            span.contains(cursor.at)
                && cursor
                    .seen
                    .as_ref()
                    .is_none_or(|(known, _)| known.contains(span) && *known != span)
        };
        if let Some(at) = self
            .cursor
            .as_ref()
            .filter(|cursor| is_wanted(cursor))
            .map(|cursor| cursor.at)
        {
            self.cursor = Some(Cursor {
                at,
                seen: Some((span, sight(self))),
            });
        }
    }

    /// The narrowest thing around the position.
    pub(crate) fn look(mut self, at: Span) -> Option<(Span, CursorContext)> {
        let module = &self.library.units.get(self.unit)?.module;
        self.cursor = Some(Cursor { at, seen: None });
        self.definitions();
        module
            .policies()
            .filter(|policy| policy.name.span.start < at.start)
            .last()
            .map(|policy| self.policy(policy));
        module
            .tests()
            .filter(|test| test.name.span.start < at.start)
            .last()
            .into_iter()
            .for_each(|test| self.test(test));
        self.cursor?.seen
    }

    /// Checks a test as far as that can be done without reading its samples.
    pub(crate) fn test(&mut self, test: &Test) {
        let mut given = None;
        for line in &test.lines {
            if let TestLineKind::Given(sample)
            | TestLineKind::Old(sample)
            | TestLineKind::Context(sample) = &line.kind
                && let Sample::Literal(kind, fields) = sample
                && let Some(resource) = self.resource(kind)
            {
                self.sample(fields, &resource);
                given = given.or(matches!(line.kind, TestLineKind::Given(_)).then_some(resource));
            }
        }
        // For completion, the first kind that the file matches is a fair guess at what a sample file holds.
        let clauses = self
            .library
            .units
            .get(self.unit)
            .into_iter()
            .flat_map(|unit| unit.module.policies())
            .flat_map(|policy| &policy.clauses);
        let mut matched = clauses.filter_map(|clause| {
            if let ClauseKind::Match { kinds, .. } = &clause.kind {
                kinds.first()
            } else {
                None
            }
        });
        let Some(resource) = given.or_else(|| {
            self.cursor
                .is_some()
                .then(|| self.resources(matched.next()?).into_iter().next())?
        }) else {
            return;
        };
        let reported = self.diagnostics.len();
        for line in &test.lines {
            if let TestLineKind::Expect(Expectation::Holds(expression)) = &line.kind {
                self.expectation(expression, &resource);
            }
        }
        self.diagnostics
            .extract_if(reported.., |found| !found.is_error())
            .for_each(drop);
    }
}

impl Ty {
    /// The methods that a value of this type has.
    pub(crate) fn methods(&self) -> Vec<&'static str> {
        let takes = |function: &&Function| {
            let with = |others: usize| {
                function
                    .resolve(
                        true,
                        &[vec![self.to_cel()], vec![Type::Dyn; others]].concat(),
                        &mut Substitution::default(),
                    )
                    .is_some()
            };
            function.is_in(Release::OLDEST) && (0..4).any(with)
        };
        match self {
            Ty::Never | Ty::Any | Ty::IntOrString | Ty::Struct(_) | Ty::Image => Vec::new(),
            _ => Function::all()
                .filter(takes)
                .map(|function| function.name)
                .chain(
                    MACROS
                        .into_iter()
                        .take(6)
                        .filter(|_| self.element().is_some()),
                )
                .collect(),
        }
    }
}
