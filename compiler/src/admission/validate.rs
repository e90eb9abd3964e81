//! Runs validating policies on the object as it would be stored, after
//! `k8s.io/apiserver/pkg/admission/plugin/policy/validating`. Gives a denial, or adds warnings.

use super::failure::PolicyError;
use super::inputs::{Expressions, FormCache, Invocation};
use super::outcome::Skip;
use super::policy::{Objection, Policy, Selected, Selection, Validation};
use super::request::Call;
use super::{Denial, History, Order, Outcome, Stage, Violation};
use crate::cel::Val;
use crate::kubernetes::ValidationAction;
use crate::object::Value;

const MAX_MESSAGE_BYTES: usize = 5 * 1024;
const MAX_ANNOTATION_BYTES: usize = 10 * 1024;

/// What became of an expression that did not pass.
enum Decision {
    /// With the position of the validation.
    Violated(usize, String),
    Failed(PolicyError),
    /// An audit annotation's failure denies whatever the binding's actions are.
    AnnotationFailed(PolicyError),
}

pub(super) fn run(
    call: &Call<'_>,
    object: &Value,
    order: Order,
    outcome: &mut Outcome,
) -> Result<(), Denial> {
    let mut selection = Selection::new(call, &call.cluster.policies.validating, object, outcome);
    outcome.skipped.append(&mut selection.skipped);
    let mut objections = selection.objections;
    for objection in &objections {
        outcome.violations.push(Violation {
            policy: objection.policy.clone(),
            validation: None,
            level: ValidationAction::Deny,
            message: objection.message.clone(),
            params: Value::Null,
        });
    }
    let forms = FormCache::default();
    for run in &selection.runs {
        let invocation = Invocation {
            call,
            policy: run.policy,
            params: run.params,
            order,
            forms: &forms,
        };
        for decision in decide(&invocation, object, outcome) {
            objections.extend(enforce(decision, run, outcome));
        }
    }

    let mut objections = objections.into_iter();
    let Some(first) = objections.next() else {
        return Ok(());
    };
    let rival =
        objections.find(|other| other.policy != first.policy || other.binding != first.binding);
    let mut fixed_in_order = selection.runs.iter().filter(|run| run.policy.is_static);
    if let Some(rival) = rival
        && !fixed_in_order.any(|run| run.policy.name == first.policy)
    {
        note_rival(&first, &rival, outcome);
    }
    let reason = format!("{} denied request: {}", subject(&first), first.message);
    Err(call.forbidden(Stage::Policy, object, &reason).by(first))
}

fn decide(invocation: &Invocation<'_>, object: &Value, outcome: &mut Outcome) -> Vec<Decision> {
    let policy = invocation.policy;
    let explains = invocation.call.options.explain;
    if outcome.history == History::Visits {
        outcome.visits.push(invocation.visit(object));
    }
    let skip = match invocation.unmet_condition(object, outcome) {
        Err(error) => return vec![Decision::Failed(error)],
        Ok(Some(skip)) => skip,
        Ok(None) => {
            let mut annotations = Vec::new();
            let decisions = invocation.evaluate(object, outcome, |expressions| {
                evaluate(policy, expressions, &mut annotations)
            });
            for (key, value) in annotations {
                annotate(outcome, key, value);
            }
            if !decisions.is_empty() {
                return decisions;
            }
            Skip::Passed
        }
    };
    if explains {
        outcome.skipped.push((policy.name.clone(), skip));
    }
    Vec::new()
}

/// The values of several runs are listed, each once.
fn annotate(outcome: &mut Outcome, key: String, value: String) {
    let known = outcome.audit_annotations.entry(key).or_default();
    if known.is_empty() {
        *known = value;
    } else if *known != value && !known.split(", ").any(|each| each == value) {
        known.extend([", ", &value]);
    }
}

/// Applies the failure policy and the binding's actions. Gives an objection if they deny.
fn enforce(decision: Decision, run: &Selected<'_>, outcome: &mut Outcome) -> Option<Objection> {
    let Selected {
        policy, binding, ..
    } = *run;
    let denies = binding.denies || matches!(decision, Decision::AnnotationFailed(_));
    let mut validation = None;
    let objection = match decision {
        Decision::Violated(position, message) => {
            validation = Some(position);
            Objection::violated(policy, binding, message)
        }
        Decision::Failed(error) | Decision::AnnotationFailed(error) => {
            let objection = Objection::failed(policy, Some(binding), &error);
            outcome.failures.push(error.of_policy(&policy.name));
            if !policy.fails_closed {
                return None;
            }
            objection
        }
    };
    outcome.violations.push(Violation {
        policy: policy.name.clone(),
        validation,
        level: match (denies, binding.warns) {
            (true, _) => ValidationAction::Deny,
            (false, true) => ValidationAction::Warn,
            (false, false) => ValidationAction::Audit,
        },
        message: objection.message.clone(),
        params: run.params.clone(),
    });
    if denies {
        return Some(objection);
    }
    if binding.warns {
        let subject = subject(&objection);
        let warning = format!("Validation failed for {subject}: {}", objection.message);
        // An HTTP header cannot hold a line break, so the server drops such a warning.
        if !outcome.warnings.contains(&warning) && !warning.contains(char::is_control) {
            outcome.warnings.push(warning);
        }
    }
    None
}

fn subject(objection: &Objection) -> String {
    let policy = &objection.policy;
    match &objection.binding {
        Some(binding) => format!("ValidatingAdmissionPolicy '{policy}' with binding '{binding}'"),
        None => format!("ValidatingAdmissionPolicy '{policy}'"),
    }
}

fn note_rival(first: &Objection, rival: &Objection, outcome: &mut Outcome) {
    let both = if rival.policy == first.policy {
        format!("two bindings of `{}`", first.policy)
    } else {
        format!("`{}` and `{}`", first.policy, rival.policy)
    };
    outcome.note(format!(
        "{both} deny one object; the server reports whichever it runs first"
    ));
}

fn evaluate(
    policy: &Policy,
    expressions: &mut Expressions<'_>,
    annotations: &mut Vec<(String, String)>,
) -> Vec<Decision> {
    let mut decisions = Vec::new();
    for (position, validation) in policy.validations.iter().enumerate() {
        match expressions.run(&validation.program) {
            Ok(Val::Bool(true)) => {}
            Ok(_) => decisions.push(Decision::Violated(
                position,
                message(validation, expressions),
            )),
            Err(error) if expressions.is_out_of_budget() => return vec![Decision::Failed(error)],
            Err(error) => decisions.push(Decision::Failed(error)),
        }
    }
    for (key, annotation) in &policy.audit_annotations {
        match expressions.run(annotation) {
            Ok(Val::String(text)) if !text.trim().is_empty() => {
                let text = text.trim();
                let (kept, _) = text.split_at(text.floor_char_boundary(MAX_ANNOTATION_BYTES));
                annotations.push((format!("{}/{key}", policy.name), kept.to_owned()));
            }
            Ok(_) => {}
            Err(error) => decisions.push(Decision::AnnotationFailed(error)),
        }
    }
    decisions
}

/// A computed message that fails, or is unfit to show, gives way to the fixed one.
fn message(validation: &Validation, expressions: &mut Expressions<'_>) -> String {
    if let Some(program) = &validation.message_program
        && let Ok(Val::String(computed)) = expressions.run(program)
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
