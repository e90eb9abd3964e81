//! A manifest that creates an object, and is then refused when it is applied again unchanged.

use super::request::GeneratedRequest;
use crate::admission::{Denial, Outcome, Stage};
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::Operation;
use crate::verify::Compiled;

/// Whether a second apply could be refused at all.
pub(super) fn is_at_risk(policy: &Compiled, request: &GeneratedRequest, outcome: &Outcome) -> bool {
    let mut targets = policy.targets_for(&request.resource);
    // The Priority plugin fills these in, and generated requests run without it.
    let states_priority = ["priority", "preemptionPolicy"]
        .iter()
        .any(|field| request.resource.is_pod() && request.object.field("spec").has(field));
    request.operation == Operation::Create
        && !states_priority
        && outcome.denial.is_none()
        && outcome.changed()
        && targets.any(|target| target.writes_locked_field)
}

/// `outcome` is that of the first apply.
pub(super) fn refusal(
    policy: &Compiled,
    request: &GeneratedRequest,
    outcome: &Outcome,
) -> Option<Denial> {
    let second = GeneratedRequest {
        operation: Operation::Update,
        object: outcome.with_applied(&request.object, &request.resource.schema)?,
        old: outcome.object.clone(),
        ..request.clone()
    };
    let answer = second.admit_under(policy)?;
    answer
        .denial
        .filter(|denial| denial.stage == Stage::Validation)
}

/// With the smallest manifest that shows it.
pub(super) fn report(policy: &Compiled, request: GeneratedRequest) -> Option<Diagnostic> {
    let refusal_of = |request: &GeneratedRequest| {
        let outcome = request.admit_under(policy)?;
        is_at_risk(policy, request, &outcome).then(|| refusal(policy, request, &outcome))?
    };
    let witness = request.shrunk(&policy.catalog, |smaller| refusal_of(smaller).is_some());
    let denial = refusal_of(&witness)?;
    let message = format!(
        "after `{}`, an unchanged manifest cannot be applied again",
        policy.name
    );
    let help = "the second apply undoes a write to a field that cannot change, and the policy must \
                then make it again: let no condition or value depend on its earlier writes or on \
                the operation, and do not rename list items";
    let found = Diagnostic::new(Code::SecondApplyRefused, policy.span, message)
        .detail(format!("for this request:\n{}", witness.as_test()))
        .detail(format!("the second time: {:.300}", denial.short_message()));
    Some(found.help(help))
}
