//! What stands at a position of a file, found by watching the checker go over it.

use std::sync::Arc;

use super::CurrentFile;
use crate::check::{Checker, Observer, Resolution};
use crate::diagnostic::Span;
use crate::kubernetes::Resource;
use crate::syntax::{ClauseKind, Definition, Item, Module, Policy, SharedBlock, Test};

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
    checker.declarations();
    if let Some(policy) = module
        .policies()
        .filter(|policy| policy.name.span.start < offset)
        .last()
    {
        checker.policy(policy);
    }
    // What stands in a block or an exception is checked as a part of each policy that it is for.
    let mut items = module.items.iter();
    if let Some(item) = items.rfind(|item| start_of(item).is_some_and(|start| start < offset))
        && matches!(item, Item::Block(_) | Item::Exception(_))
    {
        check_users(file, item, &mut cursor);
        return cursor.narrowest;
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

fn start_of(item: &Item) -> Option<usize> {
    match item {
        Item::Policy(Policy { name, .. })
        | Item::Test(Test { name, .. })
        | Item::Block(SharedBlock { name, .. })
        | Item::Definition(Definition { name, .. }) => Some(name.span.start),
        Item::Exception(exception) => Some(exception.head.start),
        Item::Workload(_) | Item::Import(_) | Item::Schema(_) | Item::Use(_) => None,
    }
}

fn check_users(file: CurrentFile<'_>, item: &Item, cursor: &mut Cursor) {
    let project = file.project;
    let mut ignored = Vec::new();
    for (index, (unit, rule_file)) in project.units.iter().zip(&project.files).enumerate() {
        for policy in unit.module.policies() {
            let is_user = match item {
                Item::Exception(exception) => {
                    let mut targets = exception.targets.iter();
                    targets.any(|target| target.policy.text == policy.name.text)
                }
                _ => index == file.unit,
            };
            if is_user {
                let checker = Checker::new(project.scope(index, rule_file), &mut ignored);
                checker.observed_by(cursor).policy(policy);
            }
        }
    }
    if let (Item::Block(block), None) = (item, &cursor.narrowest) {
        let checker = Checker::new(file.scope(), &mut ignored);
        checker.observed_by(cursor).block_alone(block);
    }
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
