//! Which statements and branches the tests reach.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use super::case::Case;
use super::compiled::covers;
use super::probe;
use super::{Compiled, TestResult};
use crate::cel::{Program, Val};
use crate::codegen::{OutputError, RequestShape};
use crate::diagnostic::{InternalError, Span};
use crate::ir::{Expr, Frame, Policy, ResourcePolicy, UpToRenaming, happens};
use crate::kubernetes::Resource;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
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

/// A statement or branch, and the test for whether a request gets there.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Goal {
    span: Span,
    mark: Mark,
    test: UpToRenaming<Expr>,
}

/// Both outcomes of `test`. `around` adds what it takes to get to it.
fn branches(test: &Expr, around: impl Fn(Expr) -> Expr) -> [Goal; 2] {
    [(true, test.clone()), (false, test.not())].map(|(outcome, taken)| Goal {
        span: test.span(),
        mark: Mark::Branch(outcome),
        test: UpToRenaming(around(taken)),
    })
}

fn inside(body: &ResourcePolicy, frames: &[Frame], test: Expr) -> Expr {
    Expr::all(
        body.conditions
            .iter()
            .cloned()
            .chain([happens(frames, test)]),
    )
}

fn goals(body: &ResourcePolicy) -> Vec<Goal> {
    let effects = body.effects();
    let mut goals: Vec<Goal> = body
        .conditions
        .iter()
        .flat_map(|condition| branches(condition, |test| test))
        .collect();
    for requirement in &effects.requirements {
        goals.extend(branches(&requirement.test, |test| {
            inside(body, &requirement.frames, test)
        }));
    }
    let writes = effects
        .writes
        .iter()
        .map(|each| (each.provenance.span, &each.frames));
    let requirements = effects
        .requirements
        .iter()
        .map(|each| (each.provenance.span, &each.frames));
    for (span, frames) in writes.chain(requirements) {
        let test = UpToRenaming(inside(body, frames, Expr::truth(true)));
        goals.push(Goal {
            span,
            mark: Mark::Statement,
            test,
        });
        for (depth, frame) in frames.iter().enumerate() {
            if let Frame::If { test, .. } = frame {
                goals.extend(branches(test, |test| {
                    inside(body, frames.split_at(depth).0, test)
                }));
            }
        }
    }
    // What the compiler added has no span, and no test can reach what a constant has switched off.
    // A branch comes up again for each statement in it, and for each copy of an unrolled loop.
    let mut seen = HashSet::new();
    goals.retain(|goal| {
        !goal.span.is_unset() && !goal.test.0.is_false() && seen.insert(goal.clone())
    });
    goals
}

pub(crate) fn points(policy: &Policy) -> Result<Vec<Point>, InternalError> {
    let mut points = Vec::new();
    for (mutates, bodies) in [(true, &policy.mutating), (false, &policy.validating)] {
        let shape = RequestShape::of(
            bodies
                .iter()
                .map(|body| (&body.resource, body.operations.as_slice())),
        );
        for body in bodies {
            for Goal { span, mark, test } in goals(body) {
                match probe::compile(&test.0, &shape) {
                    Ok(is_reached) => points.push(Point {
                        span,
                        mark,
                        resource: body.resource.clone(),
                        mutates,
                        is_reached,
                    }),
                    // The policy itself works, so this one point goes unmeasured.
                    Err(OutputError::TooLarge(_)) => {}
                    Err(OutputError::Internal(fault)) => return Err(fault),
                }
            }
        }
    }
    Ok(points)
}

impl Point {
    fn is_reached_by(&self, case: &Case, policy: &Compiled) -> bool {
        let cluster = case.cluster(&policy.policies);
        let mut own_visits = case
            .outcome
            .visits
            .iter()
            .filter(|visit| visit.policy == policy.name && visit.mutates == self.mutates);
        covers(&self.resource, &case.request.resource) && own_visits.any(|visit| {
            let result = cluster.evaluate(
                &case.request,
                &visit.object,
                &visit.params,
                &self.is_reached,
            );
            matches!(result, Ok(Val::Optional(Some(found))) if matches!(*found, Val::Bool(true)))
        })
    }
}

/// How many tests reach each statement and branch.
pub(crate) fn coverage(
    policies: &[Compiled],
    tests: &[TestResult],
) -> BTreeMap<(Span, Mark), usize> {
    let mut counts = BTreeMap::new();
    for policy in policies {
        counts.extend(
            policy
                .points
                .iter()
                .map(|point| ((point.span, point.mark), 0)),
        );
        let own_tests = tests.iter().filter(|test| test.unit == policy.unit);
        for case in own_tests.filter_map(|test| test.case.as_ref()) {
            let reached: BTreeSet<(Span, Mark)> = policy
                .points
                .iter()
                .filter(|point| point.is_reached_by(case, policy))
                .map(|point| (point.span, point.mark))
                .collect();
            for key in reached {
                *counts.entry(key).or_default() += 1;
            }
        }
    }
    counts
}
