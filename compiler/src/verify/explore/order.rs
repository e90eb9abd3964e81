//! Looks for a request whose answer depends on which of two policies the server runs first.

use super::walk::{Walk, concrete};
use super::world::World;
use crate::admission::{Order, Outcome, Policies};
use crate::diagnostic::{Code, Diagnostic};
use crate::object::text_diff;
use crate::project::Compiled;
use crate::schema::Catalog;

const STEPS: usize = 200;

pub(super) fn check(first: &Compiled, second: &Compiled, catalog: &Catalog) -> Option<Diagnostic> {
    let pairs = first.footprints.iter().flat_map(|a| second.footprints.iter().map(move |b| (a, b)));
    let mut rivals = pairs.filter(|(a, b)| {
        let meet = a.resource.is_same_endpoint(&b.resource) || [a, b].iter().any(|each| each.resource.kind == "*");
        meet && !a.writes.is_empty() && !b.writes.is_empty() && (a.may_disturb(b) || b.may_disturb(a))
    });
    // The kinds of one policy share their statements, so one pair of them stands for all.
    let (a, b) = rivals.find(|(a, b)| a.operations.iter().any(|operation| b.operations.contains(operation)))?;
    let operations: Vec<_> =
        a.operations.iter().filter(|operation| b.operations.contains(operation)).copied().collect();
    let policies = Policies::union([&first.policies, &second.policies]);
    let reversed = |world: &World| world.admit(catalog, &policies, Order { reversed: true, ..Order::default() });
    let differs = |world: &World, outcome: &Outcome| {
        outcome.changed() && reversed(world).is_some_and(|other| !outcome.agrees_with(&other))
    };
    let mut witness = None;
    let resource = concrete(if a.resource.kind == "*" { b } else { a }, catalog);
    Walk { catalog, compiled: &[first, second], policies: &policies }.run(
        &resource,
        &operations,
        STEPS,
        |world, outcome| {
            witness = (differs(world, outcome) && world.is_valid(catalog)).then(|| world.clone());
            witness.is_none()
        },
    );
    let forward = |world: &World| world.admit(catalog, &policies, Order::default());
    let witness = witness?.shrunk(catalog, |world| forward(world).is_some_and(|outcome| differs(world, &outcome)));
    let (one, other) = (forward(&witness)?, reversed(&witness)?);
    let difference = match one.denial.as_ref().or(other.denial.as_ref()) {
        Some(denial) => format!("one order is admitted, and the other is denied: {}", denial.message),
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
    let found = Diagnostic::new(Code::OrderMatters, second.span, message).related(first.span, "the other policy");
    Some(
        found
            .detail(format!("for this request:\n{}", witness.as_test()))
            .detail(difference)
            .help("put both in one policy, or make them match different objects"),
    )
}
