//! Shares a search among the kinds that policies match.

use std::sync::Arc;

use crate::ir::Read;
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::lower::Target;

/// Fewer steps would get past hardly any condition.
const MIN_STEPS: usize = 30;

/// The part of a search that is about one resource.
pub(super) struct Leg {
    pub(super) resource: Arc<Resource>,
    pub(super) operations: Vec<Operation>,
    pub(super) steps: usize,
}

/// A meeting is a target of each policy, all of which can see one request.
///
/// Kinds have the same statements, so the first stands for all and the others share one more full
/// search. That does not hold where a policy asks for the kind: then each gets a full search.
pub(super) fn legs(mut meetings: Vec<Vec<&Target>>, steps: usize, catalog: &Catalog) -> Vec<Leg> {
    meetings.sort_by_cached_key(|targets| targets.iter().copied().map(rank).collect::<Vec<_>>());
    let share = (steps / meetings.len().max(1)).max(MIN_STEPS).min(steps);
    let mut legs = Vec::new();
    for targets in meetings {
        let kind_reads: Vec<&Read> = targets
            .iter()
            .flat_map(|target| &target.accesses.reads)
            .filter(|read| read.path.tells_kind())
            .collect();
        let steps = if legs.is_empty() || !kind_reads.is_empty() {
            steps
        } else {
            share
        };
        let operations = shared_operations(&targets);
        for resource in resources(&targets, &kind_reads, catalog) {
            legs.push(Leg {
                resource,
                operations: operations.clone(),
                steps,
            });
        }
    }
    legs
}

/// Orders targets in a way that does not depend on how `match` is spelt: those with writes first,
/// and among them a Pod, in which the most can go wrong.
fn rank(
    Target {
        resource, accesses, ..
    }: &Target,
) -> impl Ord + use<> {
    let endpoint = (
        resource.group.clone(),
        resource.name(),
        resource.version.clone(),
    );
    (
        accesses.writes.is_empty(),
        !resource.holds("core.v1.Pod"),
        endpoint,
    )
}

pub(super) fn shared_operations(targets: &[&Target]) -> Vec<Operation> {
    let all = Operation::ALL.into_iter();
    all.filter(|each| {
        targets
            .iter()
            .all(|target| target.operations.contains(each))
    })
    .collect()
}

/// The one resource that is named. For `*`: a kind with nothing but metadata, and those that the
/// policies ask for.
pub(super) fn resources(
    targets: &[&Target],
    kind_reads: &[&Read],
    catalog: &Catalog,
) -> Vec<Arc<Resource>> {
    if let Some(named) = targets.iter().find(|target| target.resource.kind != "*") {
        return vec![named.resource.clone()];
    }
    let plain = catalog.by_kind("v1", "ConfigMap");
    let asked_for = catalog.kinds().filter(|resource| {
        let mut names = kind_reads
            .iter()
            .flat_map(|read| &read.compared_with)
            .filter_map(|constant| constant.as_str());
        !resource.holds("core.v1.ConfigMap")
            && names.any(|name| resource.kind == name || resource.plural == name)
    });
    plain.into_iter().chain(asked_for).cloned().collect()
}
