//! Finds out whether the server's random choices can change an answer, by running the request
//! again in other orders. If so, the [`Outcome`] says so and gets a note.

use super::outcome::Run;
use super::{Cluster, Order, Outcome, Request};
use crate::cel::{Access, Depth, MapOrder, Segment};
use crate::object::Step;

/// Each further order costs a whole run.
const MAX_ROTATIONS: usize = 6;

pub(super) fn add_notes(cluster: &Cluster<'_>, request: &Request, outcome: &mut Outcome) {
    if outcome.used_map_order && map_order_matters(cluster, request, outcome) {
        outcome.depends_on_order = true;
        outcome.note(
            "a result depends on the order of a map's keys, which the server picks at random; \
             sorted order is shown"
                .to_owned(),
        );
    }
    if let Some(subject) = interfering(&outcome.runs)
        && policy_order_matters(cluster, request, outcome)
    {
        outcome.depends_on_order = true;
        outcome.note(format!(
            "a result depends on the order of {subject}, which the server picks at random; \
             order by name is shown"
        ));
    }
}

fn map_order_matters(cluster: &Cluster<'_>, request: &Request, outcome: &Outcome) -> bool {
    let descending = Order {
        maps: MapOrder::Descending,
        ..Order::default()
    };
    let other = cluster.admit_in(request, descending);
    !outcome.agrees_with(&other) || outcome.denial != other.denial
}

fn policy_order_matters(cluster: &Cluster<'_>, request: &Request, outcome: &Outcome) -> bool {
    for rotation in 0..outcome.runs.len().min(MAX_ROTATIONS) {
        for reversed in [true, false] {
            let order = Order {
                rotation,
                reversed,
                ..Order::default()
            };
            if !outcome.agrees_with(&cluster.admit_in(request, order)) {
                return true;
            }
        }
    }
    false
}

/// Names two runs of which one writes what the other reads or writes.
fn interfering(runs: &[Run]) -> Option<String> {
    for (position, writer) in runs.iter().enumerate() {
        if writer.written.is_empty() {
            continue;
        }
        for (other_position, other) in runs.iter().enumerate() {
            let is_same_policy = writer.policy.name == other.policy.name;
            // The two passes of one binding come in a fixed order.
            let may_swap = position != other_position
                && (!is_same_policy || writer.policy.may_run_repeatedly());
            if may_swap && writer.written.iter().any(|path| touches(other, path)) {
                let first = (&writer.policy.name).min(&other.policy.name);
                let second = (&writer.policy.name).max(&other.policy.name);
                return Some(if is_same_policy {
                    format!("the bindings or params of `{first}`")
                } else {
                    format!("policies such as `{first}` and `{second}`")
                });
            }
        }
    }
    None
}

fn touches(run: &Run, path: &[Step]) -> bool {
    run.policy
        .object_reads()
        .iter()
        .any(|read| affects(path, read))
        || run.written.iter().any(|written| overlap(path, written))
}

/// Inserting or removing an item moves the others, so a path that ends at an index stands for the
/// list.
fn without_last_index(path: &[Step]) -> &[Step] {
    match path {
        [list @ .., Step::Index(_)] => list,
        _ => path,
    }
}

fn overlap(a: &[Step], b: &[Step]) -> bool {
    without_last_index(a)
        .iter()
        .zip(without_last_index(b))
        .all(|(a, b)| a == b)
}

fn affects(written: &[Step], read: &Access) -> bool {
    let reach = match read.depth {
        Depth::Presence => read.path.len(),
        Depth::Members => read.path.len() + 1,
        Depth::Whole => usize::MAX,
    };
    written.len() <= reach && written.iter().zip(&read.path).all(may_be_same)
}

fn may_be_same((step, segment): (&Step, &Segment)) -> bool {
    match (step, segment) {
        (Step::Key(key), Segment::Key(name, _)) => key == name,
        _ => true,
    }
}
