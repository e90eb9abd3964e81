//! What an absent value does to a rule unannounced: a `require` passes, a message is lost, or an
//! image without a tag is not taken for `latest`.
//!
//! `gaps` lists the ways in which a value can be absent. Each is then tried as a `Scenario`, and is
//! no finding if the conditions around it rule it out, or if some `require` refuses it. What is
//! known here only silences warnings. It never takes a guard out of the emitted CEL.

mod assured;
mod demand;
mod gaps;
mod meaning;
mod passes;
mod scenario;
mod shapes;
mod tags;
mod wording;

use assured::Assured;
use gaps::Cause;
use scenario::{Premise, Scenario};

use super::Linter;
use super::amounts::cpus_as_integers;
use crate::ir::{Effects, Expr, Frame, Policy, Requirement, ResourcePolicy, happens};

/// How many `require`s on either side of one are asked whether they refuse what it lets pass.
const NEIGHBOURS: usize = 50;

impl Linter<'_> {
    pub(super) fn absence(
        &mut self,
        policy: &Policy,
        body: &ResourcePolicy,
        requirements: &[Requirement],
    ) {
        let assured = Assured::new(policy, body);
        let failures = failures(policy, body);
        let missing_tags = self.missing_tags(policy, body, &assured, &failures);
        let misread = cpus_as_integers(body);
        let in_messages = assured.in_messages();
        for (index, requirement) in requirements.iter().enumerate() {
            let first = index.saturating_sub(NEIGHBOURS);
            let last = failures.len().min(index + NEIGHBOURS);
            let around = failures.get(first..last).unwrap_or_default();
            for lapse in passes::lapses(&assured, body, requirement, around) {
                let span = lapse.gap.span;
                let has_own_finding = missing_tags.contains(&span)
                    || misread.iter().any(|conversion| conversion.contains(span));
                if !has_own_finding {
                    self.reporter.report(lapse.diagnostic(self.sources));
                }
            }
            // The server shows the message of the first `require` that fails.
            let earlier = failures.get(first..index).unwrap_or_default();
            self.message_may_vanish(&in_messages, body, requirement, earlier);
        }
    }

    fn message_may_vanish(
        &mut self,
        assured: &Assured<'_>,
        body: &ResourcePolicy,
        requirement: &Requirement,
        earlier_failures: &[Expr],
    ) {
        let gaps = gaps::of(&requirement.message, assured);
        if gaps.is_empty() || has_mistake(body, requirement) {
            return;
        }
        let mut shown: Vec<Premise> = body.conditions.iter().map(Premise::holds).collect();
        shown.extend(requirement.frames.iter().map(Premise::inside));
        shown.push(Premise::Outcome(requirement.test.clone(), false));
        let mut possible = gaps.iter().filter(|gap| {
            !matches!(gap.cause, Cause::OtherType | Cause::ReadsAsZero)
                && Scenario::new(assured, &gap.premises)
                    .within(&shown)
                    .escapes(earlier_failures)
        });
        if let Some(gap) = possible.next() {
            let diagnostic = wording::lost_message(gap, requirement, self.sources);
            self.reporter.report(diagnostic);
        }
    }
}

/// For each `require` that validates the body's resource, the test for whether it fails.
fn failures(policy: &Policy, body: &ResourcePolicy) -> Vec<Expr> {
    let validating = for_resource_of(body, &policy.validating);
    let requirements = validating.flat_map(|each| Effects::of(&each.body).requirements);
    requirements
        .map(|requirement| happens(&requirement.frames, requirement.test.not()))
        .collect()
}

fn for_resource_of<'p>(
    body: &'p ResourcePolicy,
    all: &'p [ResourcePolicy],
) -> impl Iterator<Item = &'p ResourcePolicy> {
    all.iter()
        .filter(|each| each.resource.is_same_endpoint(&body.resource))
}

/// What could not be checked may be the very guard that is missing.
fn has_mistake(body: &ResourcePolicy, requirement: &Requirement) -> bool {
    let around = requirement.frames.iter().map(|frame| match frame {
        Frame::If { test, .. } => test,
        Frame::Loop { variables, .. } => &variables.range,
    });
    let own = [&requirement.test, &requirement.message];
    let mut all = body.conditions.iter().chain(around).chain(own);
    all.any(Expr::contains_invalid)
}
