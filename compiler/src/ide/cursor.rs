//! What stands at a position of a file, found by watching the checker go over it.

use std::sync::Arc;

use super::CurrentFile;
use crate::check::{Checker, Observer, Resolution};
use crate::diagnostic::Span;
use crate::kubernetes::Resource;
use crate::syntax::{ClauseKind, Module};

struct Cursor {
    position: Span,
    narrowest: Option<(Span, Resolution)>,
}

impl Observer for Cursor {
    fn wants(&self, span: Span) -> bool {
        span.contains(self.position)
            && self
                .narrowest
                .as_ref()
                .is_none_or(|(known, _)| known.contains(span) && *known != span)
    }

    fn observe(&mut self, span: Span, resolution: Resolution) {
        self.narrowest = Some((span, resolution));
    }
}

/// The narrowest thing around the offset.
pub(super) fn resolution_at(file: CurrentFile<'_>, offset: usize) -> Option<(Span, Resolution)> {
    let module = file.module;
    let mut cursor = Cursor {
        position: file.at(offset),
        narrowest: None,
    };
    let mut ignored = Vec::new();
    let mut checker = Checker::new(file.scope(), &mut ignored).observed_by(&mut cursor);
    checker.definitions();
    if let Some(policy) = module
        .policies()
        .filter(|policy| policy.name.span.start < offset)
        .last()
    {
        checker.policy(policy);
    }
    if let Some(test) = module
        .tests()
        .filter(|test| test.name.span.start < offset)
        .last()
    {
        let assumed = first_matched(module, &mut checker);
        checker.test(test, assumed);
    }
    cursor.narrowest
}

/// A fair guess at what a test's sample file holds.
fn first_matched(module: &Module, checker: &mut Checker<'_>) -> Option<Arc<Resource>> {
    let mut clauses = module.policies().flat_map(|policy| &policy.clauses);
    let kind = clauses.find_map(|clause| match &clause.kind {
        ClauseKind::Match { kinds, .. } => kinds.first(),
        _ => None,
    })?;
    checker.resources(kind).into_iter().next()
}
