//! Looks for a request whose answer depends on which of two policies the server runs first.

use std::collections::HashMap;
use std::ops::ControlFlow;

use super::kinds::{self, shared_operations};
use super::request::GeneratedRequest;
use super::walk::Walk;
use crate::admission::{Order, Outcome, Policies};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::Path;
use crate::kubernetes::{Catalog, Operation};
use crate::lower::Target;
use crate::object::text_diff;
use crate::verify::Compiled;
use crate::verify::compiled::covers;

const MAX_STEPS_PER_PAIR: usize = 200;
/// A policy's rivals are limited and share its steps, or the time would grow with the square of
/// the number of policies.
const MAX_RIVALS: usize = 40;
const STEPS_PER_PROJECT: usize = 20_000;
const MIN_STEPS_PER_POLICY: usize = 200;

/// The first warning about `policy` and an earlier one, of `count` in all. One is a start.
pub(super) fn check(
    earlier: &[Compiled],
    policy: &Compiled,
    count: usize,
    catalog: &Catalog,
) -> Option<Diagnostic> {
    // The server runs those in the order of their names.
    if policy.policies.has_static() {
        return None;
    }
    let mut rivalries: Vec<Rivalry<'_>> = earlier
        .iter()
        .filter_map(|other| Rivalry::between(other, policy, catalog))
        .collect();
    keep_most_varied(&mut rivalries);
    let budget = (STEPS_PER_PROJECT / count).max(MIN_STEPS_PER_POLICY);
    let steps = budget.checked_div(rivalries.len())?.min(MAX_STEPS_PER_PAIR);
    rivalries
        .into_iter()
        .find_map(|rivalry| rivalry.search(steps, catalog))
}

/// Two policies of which one may write what the other reads or writes.
struct Rivalry<'a> {
    first: &'a Compiled,
    second: &'a Compiled,
    /// A target of each, for every kind in which that can happen.
    meetings: Vec<[&'a Target; 2]>,
}

/// Of too many rivals, takes those that touch the same places in turns, so that a crowd does not
/// hide an odd one.
fn keep_most_varied(rivalries: &mut Vec<Rivalry<'_>>) {
    if rivalries.len() <= MAX_RIVALS {
        return;
    }
    let mut counts: HashMap<Vec<&Path>, usize> = HashMap::new();
    rivalries.sort_by_cached_key(|rivalry| {
        let own = rivalry
            .meetings
            .iter()
            .take(1)
            .map(|[own, _]| &own.accesses);
        let places = own.flat_map(|accesses| accesses.reads.iter().map(|read| &read.path));
        let count = counts.entry(places.collect()).or_default();
        *count += 1;
        *count
    });
    rivalries.truncate(MAX_RIVALS);
}

fn can_interfere(a: &Target, b: &Target) -> bool {
    !a.accesses.writes.is_empty()
        && !b.accesses.writes.is_empty()
        && (covers(&a.resource, &b.resource) || covers(&b.resource, &a.resource))
        && !shared_operations(&[a, b]).is_empty()
        && (a.accesses.may_disturb(&b.accesses) || b.accesses.may_disturb(&a.accesses))
}

fn has_selectors(policy: &Compiled) -> bool {
    !policy.selectors.objects.is_zero() || !policy.selectors.namespaces.is_zero()
}

impl<'a> Rivalry<'a> {
    fn between(first: &'a Compiled, second: &'a Compiled, catalog: &Catalog) -> Option<Self> {
        let pairs = first
            .targets
            .iter()
            .flat_map(|a| second.targets.iter().map(move |b| [a, b]));
        let meetings: Vec<[&Target; 2]> = pairs.filter(|[a, b]| can_interfere(a, b)).collect();
        let rivalry = Self {
            first,
            second,
            meetings,
        };
        let can_meet = rivalry
            .meetings
            .iter()
            .any(|targets| rivalry.can_both_select(targets, catalog));
        can_meet.then_some(rivalry)
    }

    fn can_both_select(&self, targets: &[&Target], catalog: &Catalog) -> bool {
        let both = [self.first, self.second];
        !both.into_iter().all(has_selectors)
            || kinds::resources(targets, &[], catalog)
                .iter()
                .any(|resource| {
                    let request = GeneratedRequest::selected(resource, Operation::Create, &both, 0);
                    both.into_iter()
                        .all(|policy| request.is_selected_by(policy))
                })
    }

    fn search(&self, steps: usize, catalog: &Catalog) -> Option<Diagnostic> {
        let policies = Policies::union([&self.first.policies, &self.second.policies]);
        let pair = BothPolicies {
            policies: &policies,
            catalog,
        };
        let walk = Walk {
            catalog,
            compiled: &[self.first, self.second],
            policies: &policies,
        };
        let meetings = self
            .meetings
            .iter()
            .map(|targets| targets.to_vec())
            .collect();
        let found = kinds::legs(meetings, steps, catalog)
            .iter()
            .find_map(|leg| {
                walk.run(leg, |request, outcome| {
                    if pair.other_answer(request, outcome).is_some() && request.is_valid(catalog) {
                        ControlFlow::Break(request.clone())
                    } else {
                        ControlFlow::Continue(())
                    }
                })
            })?;
        let witness = found.shrunk(catalog, |smaller| pair.both_answers(smaller).is_some());
        Some(self.report(&witness, &pair.both_answers(&witness)?))
    }

    fn report(&self, witness: &GeneratedRequest, [one, other]: &[Outcome; 2]) -> Diagnostic {
        let [first, second] = [&self.first.name, &self.second.name];
        let difference = match one.denial.as_ref().or(other.denial.as_ref()) {
            Some(denial) => format!(
                "one order is admitted, and the other is denied: {}",
                denial.message
            ),
            None => format!(
                "- with `{first}` first, + with `{second}` first:\n{}",
                text_diff(&one.object, &other.object)
            ),
        };
        let message = format!(
            "the result depends on the order of `{first}` and `{second}`, which the server picks \
             at random"
        );
        Diagnostic::new(Code::OrderMatters, self.second.span, message)
            .related(self.first.span, "the other policy")
            .detail(format!("for this request:\n{}", witness.as_test()))
            .detail(difference)
            .help("put both in one policy, or make them match different objects")
    }
}

/// A cluster with just the two policies.
struct BothPolicies<'a> {
    policies: &'a Policies,
    catalog: &'a Catalog,
}

impl BothPolicies<'_> {
    /// The answer in the reverse order, if it differs from `usual`.
    fn other_answer(&self, request: &GeneratedRequest, usual: &Outcome) -> Option<Outcome> {
        // If neither changed anything, neither had anything to react to.
        if !usual.changed() {
            return None;
        }
        let reversed = Order {
            reversed: true,
            ..Order::default()
        };
        request
            .admit(self.catalog, self.policies, reversed)
            .filter(|other| !usual.agrees_with(other))
    }

    fn both_answers(&self, request: &GeneratedRequest) -> Option<[Outcome; 2]> {
        let usual = request.admit(self.catalog, self.policies, Order::default())?;
        let other = self.other_answer(request, &usual)?;
        Some([usual, other])
    }
}
