//! Runs policies on generated requests, and reports each fault with a small one that shows it.

mod components;
mod cost;
mod edits;
mod faults;
mod fills;
mod kinds;
mod order;
mod request;
mod scale;
mod second_apply;
mod startup;
mod values;
mod versions;
mod walk;
mod witness;

use std::ops::ControlFlow;

use rayon::prelude::*;

use super::Compiled;
use crate::diagnostic::Diagnostic;
use crate::ir::Route;
use crate::kubernetes::Catalog;
use faults::Flaw;
pub(super) use faults::IDEMPOTENCE_HELP;
use request::GeneratedRequest;
use walk::Walk;

/// Requests for each place that a policy touches.
const STEPS_PER_PLACE: usize = 40;
const MIN_STEPS_PER_POLICY: usize = 100;
const MAX_STEPS_PER_POLICY: usize = 1000;
/// So many of the costliest requests are grown towards the cost limit.
const COSTLY_REQUESTS: usize = 2;
/// So many manifests of each kind are applied a second time.
const SECOND_APPLIES: usize = 60;

/// `catalog` has the kinds of all the policies.
pub(crate) fn explore(policies: &[Compiled], catalog: &Catalog) -> Vec<Diagnostic> {
    let shipped = policies.iter().filter(|policy| !policy.objects.is_empty());
    let policies: &[Compiled] = &shipped.cloned().collect::<Vec<_>>();
    let of_each = policies.par_iter().flat_map_iter(alone);
    let of_pairs = policies
        .par_iter()
        .enumerate()
        .filter_map(|(index, policy)| {
            order::check(policies.split_at(index).0, policy, policies.len(), catalog)
        });
    let beside_others = policies.par_iter().flat_map_iter(|policy| {
        let unfilled = fills::check(policy, policies, catalog);
        unfilled
            .into_iter()
            .chain(versions::check(policy, policies))
    });
    of_each.chain(of_pairs).chain(beside_others).collect()
}

fn steps_for(policy: &Compiled) -> usize {
    let places = policy.targets.iter().map(|target| {
        target
            .accesses
            .reads
            .iter()
            .filter(|read| read.route != Route::Selector)
            .count()
    });
    (places.fold(0, usize::max) * STEPS_PER_PLACE).clamp(MIN_STEPS_PER_POLICY, MAX_STEPS_PER_POLICY)
}

fn alone(policy: &Compiled) -> Vec<Diagnostic> {
    let catalog = &policy.catalog;
    let walk = Walk {
        catalog,
        compiled: &[policy],
        policies: &policy.policies,
    };
    let meetings = policy.targets.iter().map(|target| vec![target]).collect();
    let mut flaws: Vec<(Flaw, GeneratedRequest)> = Vec::new();
    // Each is costlier than the one before.
    let mut costly: Vec<(u64, GeneratedRequest)> = Vec::new();
    let mut refused_again = None;
    for leg in kinds::legs(meetings, steps_for(policy), catalog) {
        let mut second_applies = 0..SECOND_APPLIES;
        walk.run(&leg, |request, outcome| {
            if refused_again.is_none()
                && second_apply::is_at_risk(policy, request, outcome)
                && second_applies.next().is_some()
                && second_apply::refusal(policy, request, outcome).is_some()
                && request.is_valid(catalog)
            {
                refused_again = Some(request.clone());
            }
            if let Some((flaw, _)) = faults::find(policy, request, outcome)
                && !flaws.iter().any(|(known, _)| *known == flaw)
                && request.is_valid(catalog)
            {
                flaws.push((flaw, request.clone()));
            }
            if costly
                .last()
                .is_none_or(|(cost, _)| outcome.peak_cost > *cost)
            {
                costly.push((outcome.peak_cost, request.clone()));
            }
            ControlFlow::<()>::Continue(())
        });
    }
    let costliest = costly
        .iter()
        .rev()
        .take(COSTLY_REQUESTS)
        .map(|(_, request)| request);
    let mut found: Vec<Diagnostic> = flaws
        .into_iter()
        .map(|(flaw, request)| faults::report(policy, flaw, request))
        .collect();
    // Any other flaw is the likelier cause.
    if found.is_empty() {
        found.extend(refused_again.and_then(|request| second_apply::report(policy, request)));
    }
    found.extend(cost::check(policy, costliest));
    found.extend(scale::lets_zero_through(policy));
    found.extend(components::blocks_kube_system(policy));
    found.extend(components::refuses_own_params(policy));
    found.extend(components::changes_replica_set(policy));
    found
        .extend(components::blocks_control_plane(policy).or_else(|| startup::blocks_start(policy)));
    found
}
