//! Which statements and branches the tests reach.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::case::Scenario;
use super::compiled::covers;
use super::probe;
use super::{Compiled, Suite, TestResult};
use crate::admission::{History, Order};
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
    let audits = effects
        .audits
        .iter()
        .map(|each| (each.provenance.span, &each.frames));
    for (span, frames) in writes.chain(requirements).chain(audits) {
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

/// The statements and branches that one test reaches, for each policy that it reaches them in.
fn reached_by(scenario: &Scenario, suite: &Suite) -> Vec<(Span, Mark)> {
    let request = &scenario.request;
    let cluster = scenario.cluster(&suite.policies);
    let outcome = cluster.admit_once(request, Order::default(), History::Visits);
    let mut reached = BTreeSet::new();
    for visit in &outcome.visits {
        let Some(source) = suite.origins.source_of(visit) else {
            continue;
        };
        for point in &source.points {
            if point.mutates != visit.mutates || !covers(&point.resource, &request.resource) {
                continue;
            }
            let result = cluster.evaluate(request, &visit.object, &visit.params, &point.is_reached);
            if matches!(result, Ok(Val::Optional(Some(found))) if matches!(*found, Val::Bool(true)))
            {
                reached.insert((point.span, point.mark, &visit.policy));
            }
        }
    }
    let reached = reached.into_iter();
    reached.map(|(span, mark, _)| (span, mark)).collect()
}

/// How many tests reach each statement and branch. Each test runs once more, since what its
/// policies were given is too much to keep for all tests.
pub(crate) fn coverage(
    policies: &[Compiled],
    suites: &[Suite],
    tests: &[TestResult],
) -> BTreeMap<(Span, Mark), usize> {
    let by_unit: HashMap<usize, &Suite> = suites.iter().map(|each| (each.unit, each)).collect();
    let points = policies.iter().flat_map(|policy| &policy.source.points);
    let counts: BTreeMap<(Span, Mark), AtomicUsize> = points
        .map(|point| ((point.span, point.mark), AtomicUsize::new(0)))
        .collect();
    tests
        .par_iter()
        .filter_map(|test| test.scenario.as_ref().zip(by_unit.get(&test.unit)))
        .flat_map_iter(|(scenario, suite)| reached_by(scenario, suite))
        .filter_map(|key| counts.get(&key))
        .for_each(|count| _ = count.fetch_add(1, Ordering::Relaxed));
    let counts = counts.into_iter();
    counts
        .map(|(key, count)| (key, count.into_inner()))
        .collect()
}
