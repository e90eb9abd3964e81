//! Finds out whether the server's random choices can change an answer, by running the request
//! again in other orders. If so, the [`Outcome`] says so and gets a note.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::policy::Policy;
use super::{Cluster, History, Order, Outcome, Request};
use crate::cel::{Access, Depth, Global, MapOrder, Segment, is_reflected};
use crate::kubernetes::{Feature, Schema};
use crate::object::{Step, Str};

/// Each further order costs a whole run.
const MAX_ROTATIONS: usize = 6;
/// With more runs than this, a rotation by a few moves hardly any of them, and comparing each with
/// each costs more than an index.
const FEW_RUNS: usize = 32;

pub(super) fn add_notes(cluster: &Cluster<'_>, request: &Request, outcome: &mut Outcome) {
    if outcome.used_map_order && map_order_matters(cluster, request, outcome) {
        outcome.depends_on_order = true;
        outcome.note(
            "a result depends on the order of a map's keys, which the server picks at random; \
             sorted order is shown"
                .to_owned(),
        );
    }
    let subject = interfering(&runs_with_reads(cluster, request, outcome))
        .filter(|_| policy_order_matters(cluster, request, outcome))
        .or_else(|| {
            order_of_conditions_matters(cluster, request, outcome)
                .then(|| "the policies with match conditions and those without".to_owned())
        });
    if let Some(subject) = subject {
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
    let other = cluster.admit_once(request, descending, History::Ends);
    !outcome.agrees_with(&other) || outcome.denial != other.denial
}

fn policy_order_matters(cluster: &Cluster<'_>, request: &Request, outcome: &Outcome) -> bool {
    orders_to_try(outcome.runs.len())
        .into_iter()
        .any(|order| !outcome.agrees_with(&cluster.admit_once(request, order, History::Ends)))
}

/// Where match conditions turn the objects into wrappers for all that runs later, even policies
/// that share no field may interfere.
fn order_of_conditions_matters(
    cluster: &Cluster<'_>,
    request: &Request,
    outcome: &Outcome,
) -> bool {
    if !cluster.catalog.release.has(Feature::ReflectedValues) || !request.resource.is_builtin() {
        return false;
    }
    let policies = outcome.runs.iter().map(|run| &*run.policy);
    let movable: Vec<&Policy> = policies.filter(|policy| !policy.is_static).collect();
    let Some(with_conditions) = movable.iter().position(|it| !it.conditions.is_empty()) else {
        return false;
    };
    // The stored object keeps the form in which the first policy saw it.
    let old_matters = !request.old.is_null()
        && movable
            .iter()
            .any(|policy| minds_wrappers(policy, Global::OldObject, request));
    let mut firsts = Vec::new();
    for (position, policy) in movable.iter().enumerate() {
        if policy.conditions.is_empty()
            && (old_matters || minds_wrappers(policy, Global::Object, request))
        {
            firsts.push(position);
        }
    }
    if firsts.is_empty() {
        return false;
    }
    firsts.truncate(MAX_ROTATIONS);
    firsts.push(with_conditions);
    firsts
        .into_iter()
        .filter(|first| *first > 0)
        .any(|rotation| {
            let order = Order {
                rotation,
                ..Order::default()
            };
            !outcome.agrees_with(&cluster.admit_once(request, order, History::Ends))
        })
}

/// Whether it takes a list, map or struct of that input as a whole.
fn minds_wrappers(policy: &Policy, root: Global, request: &Request) -> bool {
    policy.object_reads().iter().any(|read| {
        read.root == root
            && read.depth == Depth::Whole
            && read.may_matter(request.operation().name(), |_| true)
            && schema_at(&request.resource.schema, &read.path).is_some_and(is_reflected)
    })
}

fn schema_at<'a>(root: &'a Schema, path: &[Segment]) -> Option<&'a Schema> {
    path.iter().try_fold(root, |schema, segment| match segment {
        Segment::Key(key, _) => schema.member(key),
        Segment::Any => schema.element(),
    })
}

/// The reverse order swaps every pair. A rotation shows what takes three policies.
fn orders_to_try(runs: usize) -> Vec<Order> {
    let order = |rotation, reversed| Order {
        rotation,
        reversed,
        ..Order::default()
    };
    let mut orders = vec![order(0, true)];
    if runs > FEW_RUNS {
        // A policy may have run twice, and this must not be a whole turn.
        orders.push(order(runs / 3, false));
        return orders;
    }
    for rotation in 1..runs.min(MAX_ROTATIONS) {
        orders.extend([order(rotation, true), order(rotation, false)]);
    }
    orders
}

/// A run, and what it reads of the object in this request.
struct RunAccesses<'a> {
    policy: &'a Policy,
    written: &'a [Vec<Step>],
    reads: Vec<&'a Access>,
}

/// A policy may compare whole objects, but only on an update of the finalizers. Counting that read
/// in every request would make all policies interfere, and run each request many times.
fn runs_with_reads<'a>(
    cluster: &Cluster<'_>,
    request: &Request,
    outcome: &'a Outcome,
) -> Vec<RunAccesses<'a>> {
    let all_written = || outcome.runs.iter().flat_map(|run| &run.written);
    if outcome.runs.len() < 2 || all_written().next().is_none() {
        return Vec::new();
    }
    let old = OnceCell::new();
    let may_differ = |path: &[Step]| {
        let old = old.get_or_init(|| cluster.stored(request));
        let versions = [&outcome.before_policies, &outcome.object];
        versions
            .iter()
            .any(|new| new.lookup(path) != old.lookup(path))
            || all_written().any(|written| overlap(written, path))
    };
    let operation = request.operation().name();
    let movable = outcome.runs.iter().filter(|run| !run.policy.is_static);
    let runs = movable.map(|run| {
        let reads = run.policy.object_reads().iter();
        RunAccesses {
            policy: &run.policy,
            written: &run.written,
            reads: reads
                .filter(|read| {
                    read.root == Global::Object && read.may_matter(operation, may_differ)
                })
                .collect(),
        }
    });
    runs.collect()
}

/// Names two runs of which one writes what the other reads or writes.
fn interfering(runs: &[RunAccesses<'_>]) -> Option<String> {
    let index = (runs.len() > FEW_RUNS).then(|| RunsByPlace::of(runs));
    for (position, writer) in runs.iter().enumerate() {
        if writer.written.is_empty() {
            continue;
        }
        let near = index.as_ref().map(|index| index.near(writer.written));
        let all = if near.is_some() { 0..0 } else { 0..runs.len() };
        for other_position in near.into_iter().flatten().chain(all) {
            let other = runs.get(other_position)?;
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

/// The positions of runs, under the keys that lead to what they read or write. A path ends at its
/// first step that is no fixed key, so this gives too many runs and never too few.
#[derive(Default)]
struct RunsByPlace<'a> {
    /// Those that a write at this place or above it may affect.
    within: Vec<usize>,
    /// Those that a write below it may affect.
    open_ended: Vec<usize>,
    members: BTreeMap<&'a Str, RunsByPlace<'a>>,
}

impl<'a> RunsByPlace<'a> {
    fn of(runs: &[RunAccesses<'a>]) -> Self {
        let mut index = Self::default();
        for (position, run) in runs.iter().enumerate() {
            for path in run.written {
                let place = index.add(leading_keys(path), position);
                place.open_ended.push(position);
            }
            for read in &run.reads {
                let keys = read.path.iter().map_while(|segment| match segment {
                    Segment::Key(key, _) => Some(key),
                    Segment::Any => None,
                });
                let place = index.add(keys, position);
                if read.depth != Depth::Presence || read.path.contains(&Segment::Any) {
                    place.open_ended.push(position);
                }
            }
        }
        index
    }

    fn add(&mut self, keys: impl Iterator<Item = &'a Str>, position: usize) -> &mut Self {
        let mut place = self;
        place.within.push(position);
        for key in keys {
            place = place.members.entry(key).or_default();
            place.within.push(position);
        }
        place
    }

    /// The runs that these writes may affect, in order.
    fn near(&self, written: &[Vec<Step>]) -> Vec<usize> {
        let mut found = Vec::new();
        for path in written {
            let reached = leading_keys(path).try_fold(self, |place, key| {
                found.extend(&place.open_ended);
                place.members.get(key)
            });
            found.extend(reached.into_iter().flat_map(|place| &place.within));
            // A run may write one place many times.
            found.sort_unstable();
            found.dedup();
        }
        found
    }
}

fn leading_keys(path: &[Step]) -> impl Iterator<Item = &Str> {
    path.iter().map_while(|step| match step {
        Step::Key(key) => Some(key),
        Step::Index(_) => None,
    })
}

fn touches(run: &RunAccesses<'_>, path: &[Step]) -> bool {
    run.reads.iter().any(|read| affects(path, read))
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
