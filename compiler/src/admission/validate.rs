//! Runs validating policies, after `k8s.io/apiserver/pkg/admission/plugin/policy/validating`.

use super::inputs::{Expressions, Invocation, OUT_OF_BUDGET};
use super::outcome::{Failure, Skip};
use super::policy::{Policy, Selection, Validation};
use super::request::Call;
use super::{Denial, Order, Outcome, Stage};
use crate::cel::Val;
use crate::object::{Str, Value};

const MAX_MESSAGE_BYTES: usize = 5 * 1024;

enum Verdict {
    Violated(String),
    Failed(String),
    /// An audit annotation's failure denies whatever the binding's actions are.
    AnnotationFailed(String),
}

pub(super) fn run(
    call: &Call<'_>,
    object: &Value,
    order: Order,
    outcome: &mut Outcome,
) -> Result<(), Denial> {
    let explain = call.options.explain;
    let selection = Selection::new(
        call,
        &call.cluster.policies.validating,
        object,
        outcome,
        explain,
    );
    let mut denials: Vec<(Str, Option<Str>, String)> = selection
        .errors
        .into_iter()
        .map(|error| (error.policy, error.binding, error.message))
        .collect();
    for run in selection.runs {
        let (policy, binding) = (run.policy, run.binding);
        let invocation = Invocation {
            call,
            policy,
            params: run.params,
            order,
        };
        outcome
            .visits
            .extend(explain.then(|| invocation.visit(object)));
        let (verdicts, skip) = match invocation.unmet_condition(object, outcome) {
            Ok(None) => (
                invocation.evaluate(object, outcome, |expressions| verdicts(policy, expressions)),
                Skip::Passed,
            ),
            Ok(Some(skip)) => (Vec::new(), skip),
            Err(error) => (vec![Verdict::Failed(error)], Skip::Passed),
        };
        if explain && verdicts.is_empty() {
            outcome.skipped.push((policy.name.clone(), skip));
        }
        for verdict in verdicts {
            let (Verdict::Violated(message)
            | Verdict::Failed(message)
            | Verdict::AnnotationFailed(message)) = &verdict;
            if !matches!(verdict, Verdict::Violated(_)) {
                outcome.failures.push(Failure {
                    policy: policy.name.clone(),
                    message: message.clone(),
                });
                if !policy.fails_closed {
                    continue;
                }
            }
            let names = format!(
                "ValidatingAdmissionPolicy '{}' with binding '{}'",
                policy.name, binding.name
            );
            if binding.denies || matches!(verdict, Verdict::AnnotationFailed(_)) {
                denials.push((
                    policy.name.clone(),
                    Some(binding.name.clone()),
                    message.clone(),
                ));
            } else if binding.warns {
                let warning = format!("Validation failed for {names}: {message}");
                // An HTTP header cannot hold a line break, so the server drops such a warning.
                if !outcome.warnings.contains(&warning) && !warning.contains(char::is_control) {
                    outcome.warnings.push(warning);
                }
            }
        }
    }
    let Some((policy, binding, message)) = denials.first() else {
        return Ok(());
    };
    if let Some((other, ..)) = denials
        .iter()
        .find(|(other, other_binding, _)| (other, other_binding) != (policy, binding))
    {
        let both = if other == policy {
            format!("two bindings of `{policy}`")
        } else {
            format!("`{policy}` and `{other}`")
        };
        outcome.note(format!(
            "{both} deny one object; the server reports whichever it runs first"
        ));
    }
    let binding = binding
        .as_ref()
        .map(|binding| format!(" with binding '{binding}'"))
        .unwrap_or_default();
    let reason = format!("ValidatingAdmissionPolicy '{policy}'{binding} denied request: {message}");
    Err(Denial {
        policy: Some(policy.clone()),
        ..call.forbidden(Stage::Policy, object, &reason)
    })
}

fn verdicts(policy: &Policy, expressions: &mut Expressions<'_>) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for validation in &policy.validations {
        match expressions.run(&validation.program) {
            Ok(Val::Bool(true)) => {}
            Ok(_) => verdicts.push(Verdict::Violated(message(validation, expressions))),
            Err(error) if error == OUT_OF_BUDGET => return vec![Verdict::Failed(error)],
            Err(error) => verdicts.push(Verdict::Failed(error)),
        }
    }
    let annotations = policy
        .audit_annotations
        .iter()
        .filter_map(|annotation| expressions.run(annotation).err());
    verdicts.extend(annotations.map(Verdict::AnnotationFailed));
    verdicts
}

fn message(validation: &Validation, expressions: &mut Expressions<'_>) -> String {
    if let Some(Ok(Val::String(computed))) = validation
        .message_program
        .as_ref()
        .map(|program| expressions.run(program))
    {
        let computed = computed.trim();
        if !computed.is_empty() && computed.len() <= MAX_MESSAGE_BYTES && !computed.contains('\n') {
            return computed.to_owned();
        }
    }
    match validation.message.trim() {
        "" => format!("failed expression: {}", validation.program.source.trim()),
        fixed => fixed.to_owned(),
    }
}
