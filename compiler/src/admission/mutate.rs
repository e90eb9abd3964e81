//! Runs mutating policies, after `k8s.io/apiserver/pkg/admission/plugin/policy/mutating/dispatcher.go`.

use super::decode::Decoder;
use super::inputs::Invocation;
use super::outcome::{Failure, Run, Skip};
use super::patch::{self, PatchError};
use super::policy::{Mutation, Selection};
use super::request::Call;
use super::{Actor, Denial, Order, Outcome, Stage, defaults};
use crate::object::{Step, Value, changes};

/// A policy, a binding and a params object, by position and address.
type RunKey = (usize, usize, *const Value);

/// What the first pass leaves for the second.
pub(super) struct Passes<'a> {
    call: &'a Call<'a>,
    order: Order,
    is_second: bool,
    /// Runs of `IfNeeded` policies from the first pass.
    repeatable: Vec<RunKey>,
}

impl<'a> Passes<'a> {
    pub(super) fn new(call: &'a Call<'a>, order: Order) -> Self {
        Self {
            call,
            order,
            is_second: false,
            repeatable: Vec::new(),
        }
    }

    /// Runs the next pass, and says whether another is due.
    pub(super) fn run(&mut self, outcome: &mut Outcome) -> Result<bool, Denial> {
        let call = self.call;
        let explain = call.options.explain && !self.is_second;
        let mut selection = Selection::new(
            call,
            &call.cluster.policies.mutating,
            &outcome.object.clone(),
            outcome,
            explain,
        );
        if self.order.reversed {
            selection.runs.reverse();
        }
        let rotation = self.order.rotation % selection.runs.len().max(1);
        selection.runs.rotate_left(rotation);

        let mut denial = selection.errors.into_iter().next().map(|error| {
            let binding = error
                .binding
                .map(|binding| format!(" with binding '{binding}'"));
            let quote = if binding.is_some() { '\'' } else { '"' };
            let message = format!(
                "policy {quote}{}{quote}{} denied request: {}",
                error.policy,
                binding.unwrap_or_default(),
                error.message
            );
            Denial {
                stage: Stage::Mutation,
                message,
                policy: Some(error.policy),
            }
        });
        let mut mutated = false;
        for run in selection.runs {
            let (policy, key) = (
                run.policy,
                (
                    run.policy_index,
                    run.binding_index,
                    std::ptr::from_ref(run.params),
                ),
            );
            let invocation = Invocation {
                call,
                policy,
                params: run.params,
                order: self.order,
            };
            let (before, mut written, mut errors) =
                (outcome.object.clone(), Vec::new(), Vec::new());
            outcome
                .visits
                .extend(explain.then(|| invocation.visit(&before)));
            let skip = match invocation.unmet_condition(&before, outcome) {
                Ok(None) if self.is_second && !self.repeatable.contains(&key) => continue,
                Ok(None) => {
                    for mutation in policy.mutations.iter().filter(|_| !before.is_null()) {
                        match apply(&invocation, mutation, outcome, &mut written) {
                            Ok(()) => mutated = true,
                            Err(PatchError::Policy(message)) => errors.push(message),
                            Err(PatchError::Request(message)) => {
                                outcome.failures.push(Failure {
                                    policy: policy.name.clone(),
                                    message: message.clone(),
                                });
                                return Err(Denial {
                                    stage: Stage::Mutation,
                                    message,
                                    policy: Some(policy.name.clone()),
                                });
                            }
                        }
                    }
                    if policy.reinvoked && !self.is_second {
                        self.repeatable.push(key);
                    }
                    (!outcome.record(Actor::Policy(policy.name.clone()), before)
                        && errors.is_empty())
                    .then_some(Skip::NoChange)
                }
                Ok(skip) => skip,
                Err(message) => {
                    errors.push(message);
                    None
                }
            };
            outcome.skipped.extend(
                skip.filter(|_| explain)
                    .map(|skip| (policy.name.clone(), skip)),
            );
            if !(self.is_second && written.is_empty()) {
                outcome.runs.push(Run {
                    policy: run.policy_index,
                    written,
                });
            }
            for message in errors {
                if policy.fails_closed && denial.is_none() {
                    let message = format!(
                        "policy '{}' with binding '{}' denied request: {message}",
                        policy.name, run.binding.name
                    );
                    denial = Some(Denial {
                        stage: Stage::Mutation,
                        message,
                        policy: Some(policy.name.clone()),
                    });
                }
                outcome.failures.push(Failure {
                    policy: policy.name.clone(),
                    message,
                });
            }
        }
        if mutated {
            defaults::convert(&mut outcome.object, &call.resource);
        }
        self.is_second = true;
        denial.map_or(Ok(mutated), Err)
    }
}

/// Applies one mutation whole or not at all, and defaults the result as the server does after each.
fn apply(
    invocation: &Invocation<'_>,
    mutation: &Mutation,
    outcome: &mut Outcome,
    written: &mut Vec<Vec<Step>>,
) -> Result<(), PatchError> {
    let (call, before) = (invocation.call, outcome.object.clone());
    let version = call.cluster.catalog.release;
    let result = invocation.evaluate(&before, outcome, |expressions| {
        expressions.run(&mutation.program)
    });
    let result = result.map_err(PatchError::Policy)?;
    let mut after = if mutation.is_json_patch {
        patch::json_patch(&before, &result, version, written)?
    } else {
        patch::apply_configuration(&before, &result, &call.resource.schema, version, written)?
    };
    let mut decoder = Decoder::for_patches(version, &call.unknown_fields);
    decoder
        .patched(&mut after, &before, &call.resource)
        .map_err(|reason| match mutation.is_json_patch {
            true => PatchError::Request(format!("Internal error occurred: {reason}")),
            false => PatchError::Policy(reason),
        })?;
    if decoder.has_derived {
        written.extend(
            changes(&before, &after)
                .iter()
                .map(|change| change.path().to_vec()),
        );
    }
    outcome.object = after;
    Ok(())
}
