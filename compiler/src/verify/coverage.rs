//! Which statements and branches the tests reach.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compile_probe;
use crate::admission::Visit;
use crate::cel::{Program, Val};
use crate::check::{CheckedPolicy, Frame, ResourcePolicy, Term};
use crate::codegen;
use crate::diagnostic::Span;
use crate::kubernetes::Resource;
use crate::lower::happens;
use crate::project::Build;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mark {
    Statement,
    /// A condition, or the test of a `require`, with this outcome.
    Branch(bool),
}

/// One way to reach a statement or branch.
pub(crate) struct Point {
    span: Span,
    mark: Mark,
    resource: Arc<Resource>,
    mutates: bool,
    is_reached: Program,
}

fn tests(variant: &ResourcePolicy) -> Vec<(Span, Mark, Term)> {
    let mut found = Vec::new();
    let mut branches = |span: Span, around: &dyn Fn(Term) -> Term, test: &Term| {
        found.extend(
            [(true, test.clone()), (false, test.not())]
                .map(|(outcome, test)| (span, Mark::Branch(outcome), around(test))),
        );
    };
    variant
        .conditions
        .iter()
        .for_each(|condition| branches(condition.span, &|test| test, condition));
    let inside = |frames: &[Frame], test| {
        Term::all(
            variant
                .conditions
                .iter()
                .cloned()
                .chain([happens(frames, test)]),
        )
    };
    let statements = variant
        .writes
        .iter()
        .map(|write| (write.span, &write.frames))
        .chain(
            variant
                .requirements
                .iter()
                .map(|each| (each.span, &each.frames)),
        );
    for frames in statements.clone().map(|(_, frames)| frames) {
        for (depth, frame) in frames.iter().enumerate() {
            if let Frame::If { test, .. } = frame {
                branches(
                    test.span,
                    &|test| inside(frames.split_at(depth).0, test),
                    test,
                );
            }
        }
    }
    variant.requirements.iter().for_each(|each| {
        branches(
            each.test.span,
            &|test| inside(&each.frames, test),
            &each.test,
        )
    });
    found.extend(
        statements.map(|(span, frames)| (span, Mark::Statement, inside(frames, Term::truth(true)))),
    );
    // What the compiler added has no span, and no test can reach what a constant has switched off.
    found.retain(|(span, _, test)| span.end > 0 && !test.is(false));
    found
}

pub(crate) fn points(policy: &CheckedPolicy) -> Vec<Point> {
    let mut points: Vec<Point> = Vec::new();
    for (mutates, variants) in [(true, &policy.mutating), (false, &policy.validating)] {
        for (variant, (span, mark, test)) in variants
            .iter()
            .flat_map(|variant| tests(variant).into_iter().map(move |test| (variant, test)))
        {
            let source = codegen::probe(&test, variants);
            let is_known = |known: &Point| {
                (known.span, known.mark, known.mutates) == (span, mark, mutates)
                    && Arc::ptr_eq(&known.resource, &variant.resource)
                    && known.is_reached.source == source
            };
            if !points.iter().any(is_known) {
                points.extend(compile_probe(&source).map(|is_reached| Point {
                    span,
                    mark,
                    resource: variant.resource.clone(),
                    mutates,
                    is_reached,
                }));
            }
        }
    }
    points
}

/// How many tests reach each statement and branch.
pub(crate) fn coverage(build: &Build) -> BTreeMap<(Span, Mark), usize> {
    let mut counts = BTreeMap::new();
    for compiled in &build.compiled {
        counts.extend(
            compiled
                .points
                .iter()
                .map(|point| ((point.span, point.mark), 0)),
        );
        for case in build
            .tests
            .iter()
            .filter(|test| test.unit == compiled.unit)
            .filter_map(|test| test.case.as_ref())
        {
            let reaches = |point: &Point,
                           Visit {
                               policy,
                               mutates,
                               object,
                               params,
                           }: &Visit| {
                let evaluate = || {
                    case.cluster(&compiled.policies).evaluate(
                        &case.request,
                        object,
                        params,
                        &point.is_reached,
                    )
                };
                let is_resource = point.resource.kind == "*"
                    || point.resource.is_same_endpoint(&case.request.resource);
                *policy == compiled.name
                    && *mutates == point.mutates
                    && is_resource
                    && matches!(evaluate(), Ok(Val::Optional(Some(found))) if matches!(*found, Val::Bool(true)))
            };
            let reached = compiled.points.iter().filter(|point| {
                case.outcome
                    .visits
                    .iter()
                    .any(|visit| reaches(point, visit))
            });
            for key in reached
                .map(|point| (point.span, point.mark))
                .collect::<std::collections::BTreeSet<_>>()
            {
                *counts.entry(key).or_default() += 1;
            }
        }
    }
    counts
}
