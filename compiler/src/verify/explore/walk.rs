//! A seeded random walk over worlds. It returns to those in which the policies did something new.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::edits::Editor;
use super::request::GeneratedRequest;
use crate::admission::{Order, Outcome, Policies, Stage};
use crate::check::ReadWriteSet;
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::Step;
use crate::project::Compiled;

/// Filled worlds reach the most, so even a short walk has some.
const FIRST_FILLS: usize = 3;

pub(super) struct Walk<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) compiled: &'a [&'a Compiled],
    pub(super) policies: &'a Policies,
}

/// What the policies did, leaving out which item it was done to.
fn signature(outcome: &Outcome) -> u64 {
    let mut hasher = DefaultHasher::new();
    for change in outcome.patch() {
        std::mem::discriminant(&change).hash(&mut hasher);
        change
            .path()
            .iter()
            .filter_map(|step| {
                if let Step::Key(key) = step {
                    Some(key)
                } else {
                    None
                }
            })
            .for_each(|key| key.hash(&mut hasher));
    }
    (
        outcome.denial.as_ref().map(|denial| denial.message.len()),
        outcome.warnings.len(),
        outcome.peak_cost.checked_ilog2(),
    )
        .hash(&mut hasher);
    hasher.finish()
}

/// For `*`, a kind with nothing but metadata stands in.
pub(super) fn concrete(footprint: &ReadWriteSet, catalog: &Catalog) -> Arc<Resource> {
    catalog
        .by_kind("v1", "ConfigMap")
        .filter(|_| footprint.resource.kind == "*")
        .unwrap_or(&footprint.resource)
        .clone()
}

impl Walk<'_> {
    /// Calls `visit` with each world and its answer, until it returns false. Gives the worlds that showed something new.
    pub(super) fn run(
        &self,
        resource: &Arc<Resource>,
        operations: &[Operation],
        steps: usize,
        mut visit: impl FnMut(&GeneratedRequest, &Outcome) -> bool,
    ) -> Vec<GeneratedRequest> {
        let footprints = self
            .compiled
            .iter()
            .enumerate()
            .flat_map(|(index, policy)| {
                policy
                    .footprints
                    .iter()
                    .map(move |footprint| (index, footprint))
            });
        let relevant = footprints.filter(|(_, footprint)| {
            footprint.resource.kind == "*" || footprint.resource.is_same_endpoint(resource)
        });
        let mut editor = Editor::new(
            self.compiled,
            relevant
                .flat_map(|(index, footprint)| {
                    footprint.reads.iter().map(move |read| (index, read))
                })
                .collect(),
        );
        let bindings = self
            .compiled
            .iter()
            .map(|policy| policy.bindings.len())
            .max()
            .unwrap_or(1);
        let starts: Vec<GeneratedRequest> = (0..bindings)
            .flat_map(|choice| {
                operations.iter().map(move |operation| {
                    GeneratedRequest::new(resource, *operation, self.compiled, choice)
                })
            })
            .collect();
        let (mut notable, mut seen, mut current): (
            Vec<GeneratedRequest>,
            _,
            Option<GeneratedRequest>,
        ) = (Vec::new(), HashSet::new(), None);
        for step in 0..steps.max(starts.len()) {
            let roll = if step < starts.len() + FIRST_FILLS {
                0
            } else {
                editor.rng.u8(..10)
            };
            let generated = match (starts.get(step), roll, current.take()) {
                (Some(start), ..) => Some(start.clone()),
                (_, 0 | 1, _) => editor.rng.choice(&starts).cloned().map(|mut generated| {
                    editor.fill(&mut generated);
                    generated
                }),
                (_, roll, current) => current
                    .filter(|_| roll > 4)
                    .or_else(|| editor.rng.choice(&notable).cloned())
                    .map(|mut generated| {
                        (0..editor.rng.u8(1..=2)).for_each(|_| editor.edit(&mut generated));
                        generated
                    }),
            };
            let Some((outcome, generated)) = generated.and_then(|generated| {
                Some((
                    generated.admit(self.catalog, self.policies, Order::default())?,
                    generated,
                ))
            }) else {
                continue;
            };
            let is_suspect = outcome
                .denial
                .as_ref()
                .is_some_and(|denial| denial.stage != Stage::Policy);
            if is_suspect && !generated.is_valid(self.catalog) {
                continue;
            }
            if !visit(&generated, &outcome) {
                break;
            }
            if seen.insert((signature(&outcome), generated.operation.name())) {
                notable.push(generated.clone());
            }
            current = Some(generated);
        }
        notable
    }
}
