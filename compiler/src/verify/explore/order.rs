//! Looks for a request whose answer depends on which of two policies the server runs first.

use std::collections::HashMap;

use super::request::GeneratedRequest;
use super::walk::{Walk, concrete};
use crate::admission::{Order, Outcome, Policies};
use crate::check::ReadWriteSet;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{Catalog, Operation};
use crate::object::text_diff;
use crate::project::Compiled;

const MAX_STEPS_PER_PAIR: usize = 200;
/// A policy's rivals are limited and share its steps, or the time would grow with the square of the number of policies.
const MAX_RIVALS: usize = 40;
const STEPS_PER_PROJECT: usize = 20_000;
const MIN_STEPS_PER_POLICY: usize = 200;

/// The first warning about `policy` and an earlier one, of `count` in all. One is enough to start from.
pub(super) fn check(
    earlier: &[Compiled],
    policy: &Compiled,
    count: usize,
    catalog: &Catalog,
) -> Option<Diagnostic> {
    let rivals: Vec<_> = earlier
        .iter()
        .filter_map(|other| Some((other, rivalry(other, policy, catalog)?)))
        .collect();
    let rivals = most_varied(rivals);
    let steps = (STEPS_PER_PROJECT / count)
        .max(MIN_STEPS_PER_POLICY)
        .checked_div(rivals.len())?;
    let steps = steps.min(MAX_STEPS_PER_PAIR);
    rivals
        .into_iter()
        .find_map(|(other, footprints)| search([other, policy], footprints, steps, catalog))
}

type Rival<'a> = (&'a Compiled, (&'a ReadWriteSet, &'a ReadWriteSet));

/// Of too many rivals, takes those that touch the same places in turns, so that a crowd does not hide an odd one.
fn most_varied(mut rivals: Vec<Rival<'_>>) -> Vec<Rival<'_>> {
    if rivals.len() > MAX_RIVALS {
        let mut counts = HashMap::new();
        rivals.sort_by_cached_key(|(_, (footprint, _))| {
            let written = footprint.writes.iter().map(|written| &written.path);
            let places: Vec<_> = written
                .chain(footprint.reads.iter().map(|read| &read.path))
                .collect();
            *counts
                .entry(places)
                .and_modify(|count| *count += 1)
                .or_insert(0_usize)
        });
        rivals.truncate(MAX_RIVALS);
    }
    rivals
}

/// Where both can match one request, and one writes what the other reads or writes.
fn rivalry<'a>(
    first: &'a Compiled,
    second: &'a Compiled,
    catalog: &Catalog,
) -> Option<(&'a ReadWriteSet, &'a ReadWriteSet)> {
    let mut pairs = first
        .footprints
        .iter()
        .flat_map(|a| second.footprints.iter().map(move |b| (a, b)));
    // The kinds of one policy share their statements, so one pair of them stands for all.
    let (a, b) = pairs.find(|(a, b)| {
        let meet = || {
            a.resource.is_same_endpoint(&b.resource)
                || [a, b].iter().any(|each| each.resource.kind == "*")
        };
        !a.writes.is_empty()
            && !b.writes.is_empty()
            && meet()
            && a.operations
                .iter()
                .any(|operation| b.operations.contains(operation))
            && (a.may_disturb(b) || b.may_disturb(a))
    })?;
    let selects = |policy: &Compiled| {
        !policy.selectors.objects.is_zero() || !policy.selectors.namespaces.is_zero()
    };
    let can_meet = || {
        let generated = GeneratedRequest::new(
            &concrete(a, catalog),
            Operation::Create,
            &[first, second],
            0,
        );
        generated.is_selected_by(first) && generated.is_selected_by(second)
    };
    (!(selects(first) && selects(second)) || can_meet()).then_some((a, b))
}

fn search(
    [first, second]: [&Compiled; 2],
    (a, b): (&ReadWriteSet, &ReadWriteSet),
    steps: usize,
    catalog: &Catalog,
) -> Option<Diagnostic> {
    let operations: Vec<_> = a
        .operations
        .iter()
        .filter(|operation| b.operations.contains(operation))
        .copied()
        .collect();
    let policies = Policies::union([&first.policies, &second.policies]);
    let reversed = |generated: &GeneratedRequest| {
        generated.admit(
            catalog,
            &policies,
            Order {
                reversed: true,
                ..Order::default()
            },
        )
    };
    let differs = |generated: &GeneratedRequest, outcome: &Outcome| {
        outcome.changed() && reversed(generated).is_some_and(|other| !outcome.agrees_with(&other))
    };
    let mut witness = None;
    let resource = concrete(if a.resource.kind == "*" { b } else { a }, catalog);
    Walk {
        catalog,
        compiled: &[first, second],
        policies: &policies,
    }
    .run(&resource, &operations, steps, |generated, outcome| {
        witness =
            (differs(generated, outcome) && generated.is_valid(catalog)).then(|| generated.clone());
        witness.is_none()
    });
    let forward =
        |generated: &GeneratedRequest| generated.admit(catalog, &policies, Order::default());
    let witness = witness?.shrunk(catalog, |generated| {
        forward(generated).is_some_and(|outcome| differs(generated, &outcome))
    });
    let (one, other) = (forward(&witness)?, reversed(&witness)?);
    let difference = match one.denial.as_ref().or(other.denial.as_ref()) {
        Some(denial) => format!(
            "one order is admitted, and the other is denied: {}",
            denial.message
        ),
        None => format!(
            "- with `{}` first, + with `{}` first:\n{}",
            first.name,
            second.name,
            text_diff(&one.object, &other.object)
        ),
    };
    let message = format!(
        "the result depends on the order of `{}` and `{}`, which the server picks at random",
        first.name, second.name
    );
    let found = Diagnostic::new(Code::OrderMatters, second.span, message)
        .related(first.span, "the other policy");
    Some(
        found
            .detail(format!("for this request:\n{}", witness.as_test()))
            .detail(difference)
            .help("put both in one policy, or make them match different objects"),
    )
}
