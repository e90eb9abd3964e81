//! A seeded random walk over requests. It returns to those in which the policies did something new.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use super::edits::{Editor, ReadPlace};
use super::kinds::Leg;
use super::request::GeneratedRequest;
use crate::admission::{Order, Outcome, Policies, Stage};
use crate::ir::{Read, Route};
use crate::kubernetes::{Catalog, Resource};
use crate::object::Step;
use crate::verify::Compiled;

/// Filled requests reach the most, so even a short walk has some.
const FIRST_FILLS: usize = 3;

pub(super) struct Walk<'a> {
    pub(super) catalog: &'a Catalog,
    pub(super) compiled: &'a [&'a Compiled],
    pub(super) policies: &'a Policies,
}

/// Where a walk is, and where it can go back to.
struct Trail {
    starts: Vec<GeneratedRequest>,
    notable: Vec<GeneratedRequest>,
    latest: Option<GeneratedRequest>,
}

impl Trail {
    fn next(&mut self, step: usize, editor: &mut Editor<'_>) -> Option<GeneratedRequest> {
        let latest = self.latest.take();
        if let Some(start) = self.starts.get(step) {
            return Some(start.clone());
        }
        let roll = if step < self.starts.len() + FIRST_FILLS {
            0
        } else {
            editor.rng.u8(..10)
        };
        if roll < 2 {
            let mut request = editor.rng.choice(&self.starts)?.clone();
            editor.fill(&mut request);
            return Some(request);
        }
        let mut request = match latest {
            Some(latest) if roll > 4 => latest,
            _ => editor.rng.choice(&self.notable)?.clone(),
        };
        for _ in 0..editor.rng.u8(1..=2) {
            editor.edit(&mut request);
        }
        Some(request)
    }
}

/// What the policies did, leaving out which item it was done to.
fn signature(outcome: &Outcome) -> u64 {
    let mut hasher = DefaultHasher::new();
    for change in outcome.patch() {
        std::mem::discriminant(&change).hash(&mut hasher);
        for step in change.path() {
            if let Step::Key(key) = step {
                key.hash(&mut hasher);
            }
        }
    }
    outcome
        .denial
        .as_ref()
        .map(|denial| denial.message.len())
        .hash(&mut hasher);
    outcome.warnings.len().hash(&mut hasher);
    outcome.peak_cost.checked_ilog2().hash(&mut hasher);
    hasher.finish()
}

impl<'a> Walk<'a> {
    /// Calls `visit` with each request and its answer, until that breaks off with a result.
    pub(super) fn run<T>(
        &self,
        leg: &'a Leg,
        mut visit: impl FnMut(&GeneratedRequest, &Outcome) -> ControlFlow<T>,
    ) -> Option<T> {
        let mut editor = Editor::new(self.places(&leg.resource));
        let mut trail = Trail {
            starts: self.starts(leg),
            notable: Vec::new(),
            latest: None,
        };
        let mut seen = HashSet::new();
        for step in 0..leg.steps.max(trail.starts.len()) {
            let Some(request) = trail.next(step, &mut editor) else {
                continue;
            };
            let Some(outcome) = request.admit(self.catalog, self.policies, Order::default()) else {
                continue;
            };
            let is_suspect = outcome
                .denial
                .as_ref()
                .is_some_and(|denial| denial.stage != Stage::Policy);
            if is_suspect && !request.is_valid(self.catalog) {
                continue;
            }
            if let ControlFlow::Break(result) = visit(&request, &outcome) {
                return Some(result);
            }
            if seen.insert((signature(&outcome), request.operation.name())) {
                trail.notable.push(request.clone());
            }
            trail.latest = Some(request);
        }
        None
    }

    /// The smallest request for each operation and binding.
    fn starts(&self, leg: &Leg) -> Vec<GeneratedRequest> {
        let bindings = self
            .compiled
            .iter()
            .map(|policy| policy.bindings.len())
            .fold(1, usize::max);
        let mut starts = Vec::new();
        for binding in 0..bindings {
            for operation in &leg.operations {
                starts.push(GeneratedRequest::selected(
                    &leg.resource,
                    *operation,
                    self.compiled,
                    binding,
                ));
            }
        }
        starts
    }

    fn places(&self, resource: &'a Resource) -> Vec<ReadPlace<'a>> {
        let mut places = Vec::new();
        for (position, policy) in self.compiled.iter().enumerate() {
            let reads = policy
                .targets_for(resource)
                .flat_map(|target| &target.accesses.reads);
            let worth_varying = reads.filter(|read| self.is_worth_varying(read, resource));
            places.extend(worth_varying.map(|read| ReadPlace {
                read,
                policy,
                position,
            }));
        }
        places
    }

    /// Another label only switches a selecting policy off, unless some policy writes that label.
    fn is_worth_varying(&self, read: &Read, resource: &Resource) -> bool {
        let mut targets = self
            .compiled
            .iter()
            .flat_map(|policy| policy.targets_for(resource));
        read.route != Route::Selector || targets.any(|target| target.accesses.may_change(read))
    }
}
