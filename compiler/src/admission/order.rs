//! Finds out whether the server's random choices can change an answer.

use super::{Cluster, Order, Outcome, Request};
use crate::cel::{Access, Depth, MapOrder, Segment};
use crate::object::Step;

/// Each further order costs a whole run.
const MAX_ROTATIONS: usize = 6;

pub(super) fn add_notes(cluster: &Cluster<'_>, request: &Request, outcome: &mut Outcome) {
    if outcome.used_map_order {
        let other = cluster.admit_in(
            request,
            Order {
                maps: MapOrder::Descending,
                ..Order::default()
            },
        );
        if !outcome.agrees_with(&other) || outcome.denial != other.denial {
            outcome.depends_on_order = true;
            outcome.note("a result depends on the order of a map's keys, which the server picks at random; sorted order is shown".to_owned());
        }
    }
    let Some((first, second)) = interfering(cluster, outcome) else {
        return;
    };
    let rotations = 0..outcome.runs.len().min(MAX_ROTATIONS);
    let mut orders = rotations.flat_map(|rotation| {
        [true, false].map(|reversed| Order {
            rotation,
            reversed,
            ..Order::default()
        })
    });
    if orders.any(|order| !outcome.agrees_with(&cluster.admit_in(request, order))) {
        let name = |index: usize| {
            cluster
                .policies
                .mutating
                .get(index)
                .map_or("", |policy| &policy.name)
        };
        let subject = match first == second {
            true => format!("the bindings or params of `{}`", name(first)),
            false => format!("policies such as `{}` and `{}`", name(first), name(second)),
        };
        outcome.depends_on_order = true;
        outcome.note(format!(
            "a result depends on the order of {subject}, which the server picks at random; order by name is shown"
        ));
    }
}

/// Two runs of which one writes what the other reads or writes.
fn interfering(cluster: &Cluster<'_>, outcome: &Outcome) -> Option<(usize, usize)> {
    let policies = &cluster.policies.mutating;
    let repeats = |index: usize| {
        policies
            .get(index)
            .is_some_and(|policy| policy.may_run_repeatedly())
    };
    if !outcome.runs.iter().any(|run| {
        repeats(run.policy) || Some(run.policy) != outcome.runs.first().map(|first| first.policy)
    }) {
        return None;
    }
    for (position, writer) in outcome
        .runs
        .iter()
        .enumerate()
        .filter(|(_, run)| !run.written.is_empty())
    {
        for (other_position, other) in outcome.runs.iter().enumerate() {
            if position == other_position
                || (writer.policy == other.policy && !repeats(writer.policy))
            {
                continue;
            }
            let reads = policies
                .get(other.policy)
                .map_or(&[][..], |policy| policy.object_reads());
            let touches = |path: &Vec<Step>| {
                reads.iter().any(|read| affects(path, read))
                    || other.written.iter().any(|written| overlap(path, written))
            };
            if writer.written.iter().any(touches) {
                return Some((
                    writer.policy.min(other.policy),
                    writer.policy.max(other.policy),
                ));
            }
        }
    }
    None
}

fn overlap(a: &[Step], b: &[Step]) -> bool {
    // Inserting or removing an item moves the others, so a path that ends at an index stands for the list.
    let trimmed =
        |path: &[Step]| path.len() - usize::from(matches!(path.last(), Some(Step::Index(_))));
    a.iter()
        .take(trimmed(a))
        .zip(b.iter().take(trimmed(b)))
        .all(|(a, b)| a == b)
}

fn affects(written: &[Step], read: &Access) -> bool {
    let reach = match read.depth {
        Depth::Presence => read.path.len(),
        Depth::Members => read.path.len() + 1,
        Depth::Whole => usize::MAX,
    };
    let same = |(step, segment): (&Step, &Segment)| match (step, segment) {
        (Step::Key(key), Segment::Key(name, _)) => key == name,
        _ => true,
    };
    written.len() <= reach && written.iter().zip(&read.path).all(same)
}
