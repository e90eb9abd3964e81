//! What can be wrong with one policy's answer to one request.

use super::request::GeneratedRequest;
use crate::admission::{FailureCause, Order, Outcome, Stage};
use crate::cel::MapOrder;
use crate::diagnostic::{Code, Diagnostic};
use crate::object::text_diff;
use crate::verify::Compiled;

pub(crate) const IDEMPOTENCE_HELP: &str = "the server runs a policy again after any change, and on \
    every update; test for the result first, as in `if !x.startsWith(…)`";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flaw {
    Fails,
    NotIdempotent,
    InvalidResult,
    DependsOnMapOrder,
}

/// What is wrong with an answer, and the evidence.
pub(super) fn find(
    policy: &Compiled,
    request: &GeneratedRequest,
    outcome: &Outcome,
) -> Option<(Flaw, String)> {
    if let Some(failure) = outcome.failures.first() {
        let flaw = match failure.cause {
            FailureCause::UndecodableResult => Flaw::InvalidResult,
            _ => Flaw::Fails,
        };
        return Some((flaw, failure.reason.clone()));
    }
    if let Some(diff) = second_change(policy, request, outcome) {
        return Some((
            Flaw::NotIdempotent,
            format!("a second run changes its own result:\n{diff}"),
        ));
    }
    if let Some(denial) = outcome
        .denial
        .as_ref()
        .filter(|denial| denial.stage == Stage::Validation)
    {
        return Some((Flaw::InvalidResult, denial.short_message().to_owned()));
    }
    if !outcome.used_map_order {
        return None;
    }
    let descending = Order {
        maps: MapOrder::Descending,
        ..Order::default()
    };
    let other = request.admit(&policy.catalog, &policy.policies, descending)?;
    (!outcome.agrees_with(&other)).then(|| {
        (
            Flaw::DependsOnMapOrder,
            format!(
                "two orders give:\n{}",
                text_diff(&outcome.object, &other.object)
            ),
        )
    })
}

/// What the policy does to its own result.
fn second_change(
    policy: &Compiled,
    request: &GeneratedRequest,
    outcome: &Outcome,
) -> Option<String> {
    let runs_once_per_pass = policy.bindings.len() == 1;
    match outcome.edits.as_slice() {
        [] => None,
        [_, second, ..] if runs_once_per_pass => Some(text_diff(&second.before, &second.after)),
        // The server has run it a second time already.
        _ if runs_once_per_pass && policy.reinvoked => None,
        _ => {
            let resent = GeneratedRequest {
                object: outcome.object.clone(),
                ..request.clone()
            };
            let again = resent.admit_under(policy)?;
            again
                .changed()
                .then(|| text_diff(&again.before_policies, &again.object))
        }
    }
}

fn evidence(policy: &Compiled, flaw: Flaw, request: &GeneratedRequest) -> Option<String> {
    let outcome = request.admit_under(policy)?;
    let (found, evidence) = find(policy, request, &outcome)?;
    (found == flaw).then_some(evidence)
}

/// With the smallest request that still shows the flaw.
pub(super) fn report(policy: &Compiled, flaw: Flaw, request: GeneratedRequest) -> Diagnostic {
    let witness = request.shrunk(&policy.catalog, |smaller| {
        evidence(policy, flaw, smaller).is_some()
    });
    let (code, what, help) = match flaw {
        Flaw::Fails => (
            Code::EvaluationFails,
            "fails on some objects",
            "guard the expression with a condition that rules this input out",
        ),
        Flaw::NotIdempotent => (Code::NotIdempotent, "is not idempotent", IDEMPOTENCE_HELP),
        Flaw::InvalidResult => (
            Code::InvalidResult,
            "can make a valid object invalid",
            "the server then refuses the request, even with `on error ignore`; test the value \
             before writing it",
        ),
        Flaw::DependsOnMapOrder => (
            Code::MapOrder,
            "depends on the order of a map's keys",
            "the server walks a map in random order; loop over a list of the keys",
        ),
    };
    let mut found = Diagnostic::new(code, policy.span, format!("`{}` {what}", policy.name))
        .detail(format!("for this request:\n{}", witness.as_test()))
        .help(help);
    found.details.extend(evidence(policy, flaw, &witness));
    found
}
