//! Runs mutating policies over the object in an [`Outcome`], after
//! `k8s.io/apiserver/pkg/admission/plugin/policy/mutating/dispatcher.go`.

use std::sync::Arc;

use super::decode::Decoder;
use super::failure::PolicyError;
use super::inputs::{FormCache, Invocation};
use super::outcome::{Run, Skip};
use super::patch;
use super::policy::{Mutation, Objection, PatchType, Selected, Selection};
use super::request::Call;
use super::{Actor, Denial, FailureCause, History, Order, Outcome, Stage, defaults};
use crate::object::{Step, Value, changes};

/// A policy and a binding by position, and a params object by address.
#[derive(Clone, Copy, PartialEq)]
struct RunKey {
    policy: usize,
    binding: usize,
    params: *const Value,
}

/// What one run of a policy did.
#[derive(Default)]
struct Effects {
    written: Vec<Vec<Step>>,
    errors: Vec<PolicyError>,
}

/// The server runs the policies once, and once more if a mutation was applied.
pub(super) struct Passes<'a> {
    call: &'a Call<'a>,
    order: Order,
    is_second: bool,
    /// Whether any mutation has been applied, even one that changed nothing.
    has_mutated: bool,
    /// Runs of `IfNeeded` policies from the first pass.
    repeatable: Vec<RunKey>,
}

impl<'a> Passes<'a> {
    pub(super) fn new(call: &'a Call<'a>, order: Order) -> Self {
        Self {
            call,
            order,
            is_second: false,
            has_mutated: false,
            repeatable: Vec::new(),
        }
    }

    /// Runs the next pass, and says whether another is due.
    pub(super) fn run(&mut self, outcome: &mut Outcome) -> Result<bool, Denial> {
        let call = self.call;
        let policies = &call.cluster.policies.mutating;
        let mut selection = Selection::new(call, policies, &outcome.object.clone(), outcome);
        if self.explains() {
            outcome.skipped.append(&mut selection.skipped);
        }
        self.order.arrange(&mut selection.runs);

        // An error denies the request, but only after every policy has run.
        let mut objection = selection.objections.into_iter().next();
        self.has_mutated = false;
        let forms = FormCache::default();
        for run in &selection.runs {
            for error in self.run_policy(run, &forms, outcome)? {
                if run.policy.fails_closed && objection.is_none() {
                    objection = Some(Objection::failed(run.policy, Some(run.binding), &error));
                }
                outcome.failures.push(error.of_policy(&run.policy.name));
            }
        }
        if self.has_mutated {
            defaults::convert(&mut outcome.object, &call.resource);
        }
        self.is_second = true;
        match objection {
            Some(objection) => Err(denial(objection)),
            None => Ok(self.has_mutated),
        }
    }

    fn explains(&self) -> bool {
        self.call.options.explain && !self.is_second
    }

    /// Gives the errors on which the policy's failure policy decides.
    fn run_policy(
        &mut self,
        run: &Selected<'_>,
        forms: &FormCache,
        outcome: &mut Outcome,
    ) -> Result<Vec<PolicyError>, Denial> {
        let policy = run.policy;
        let key = RunKey {
            policy: run.policy_index,
            binding: run.binding_index,
            params: std::ptr::from_ref(run.params),
        };
        let invocation = Invocation {
            call: self.call,
            policy,
            params: run.params,
            order: self.order,
            forms,
        };
        let before = outcome.object.clone();
        if outcome.history == History::Visits && !self.is_second {
            outcome.visits.push(invocation.visit(&before));
        }
        let mut effects = Effects::default();
        // The second pass evaluates the conditions even of a policy that it does not repeat.
        let skip = match invocation.unmet_condition(&before, outcome) {
            Ok(None) if self.is_second && !self.repeatable.contains(&key) => return Ok(Vec::new()),
            Ok(None) => {
                if !before.is_null() {
                    effects = self.apply_all(&invocation, outcome)?;
                }
                if policy.reinvoked && !self.is_second {
                    self.repeatable.push(key);
                }
                let actor = Actor::Policy(policy.name.clone());
                let changed = outcome.record_run(actor, before, run.params);
                (!changed && effects.errors.is_empty()).then_some(Skip::NoChange)
            }
            Ok(skip) => skip,
            Err(error) => {
                effects.errors.push(error);
                None
            }
        };
        if let Some(skip) = skip
            && self.explains()
        {
            outcome.skipped.push((policy.name.clone(), skip));
        }
        if !(self.is_second && effects.written.is_empty()) {
            outcome.runs.push(Run {
                policy: Arc::clone(policy),
                written: effects.written,
            });
        }
        Ok(effects.errors)
    }

    fn apply_all(
        &mut self,
        invocation: &Invocation<'_>,
        outcome: &mut Outcome,
    ) -> Result<Effects, Denial> {
        let policy = invocation.policy;
        let mut effects = Effects::default();
        for mutation in &policy.mutations {
            match apply(invocation, mutation, outcome, &mut effects.written) {
                Ok(()) => self.has_mutated = true,
                Err(error) if error.cause.ends_request() => {
                    let denial = Denial::new(Stage::Mutation, error.message.clone())
                        .by(Objection::failed(policy, None, &error));
                    outcome.failures.push(error.of_policy(&policy.name));
                    return Err(denial);
                }
                Err(error) => effects.errors.push(error),
            }
        }
        Ok(effects)
    }
}

fn denial(objection: Objection) -> Denial {
    let policy = &objection.policy;
    let subject = match &objection.binding {
        Some(binding) => format!("'{policy}' with binding '{binding}'"),
        None => format!("\"{policy}\""),
    };
    let message = format!("policy {subject} denied request: {}", objection.message);
    Denial::new(Stage::Mutation, message).by(objection)
}

/// Applies one mutation whole or not at all, and defaults the result as the server does after each.
fn apply(
    invocation: &Invocation<'_>,
    mutation: &Mutation,
    outcome: &mut Outcome,
    written: &mut Vec<Vec<Step>>,
) -> Result<(), PolicyError> {
    let call = invocation.call;
    let release = call.cluster.catalog.release;
    let before = outcome.object.clone();
    let result = invocation.evaluate(&before, outcome, |expressions| {
        expressions.run(&mutation.program)
    })?;
    let mut after = match mutation.patch_type {
        PatchType::JsonPatch => patch::json_patch(&before, &result, release, written)?,
        PatchType::ApplyConfiguration => {
            patch::apply_configuration(&before, &result, &call.resource.schema, release, written)?
        }
    };
    let mut decoder = Decoder::for_patches(release, &call.unknown_fields);
    decoder
        .patched(&mut after, &before, &call.resource)
        .map_err(|reason| match mutation.patch_type {
            PatchType::JsonPatch => PolicyError::new(
                FailureCause::UndecodableResult,
                format!("Internal error occurred: {reason}"),
            ),
            PatchType::ApplyConfiguration => PolicyError::patch(reason),
        })?;
    // A default that follows from a written field is a write too, for the check of order.
    if decoder.has_derived {
        for change in changes(&before, &after) {
            written.push(change.path().to_vec());
        }
    }
    outcome.object = after;
    invocation.forms.note_new_object();
    Ok(())
}
