//! What the API server does with a request: decode, default, mutate, validate.
//!
//! It takes policies as Kubernetes objects and knows nothing of the compiler, so what is tested is
//! what ships.

mod context;
mod decode;
mod defaults;
mod evidence;
mod failure;
mod finding;
mod gates;
mod inputs;
mod installation;

mod lint;
mod manifest;
mod mutate;
mod order;
mod outcome;
mod patch;
mod plugins;
mod policy;
mod prepare;
mod rbac;
mod request;
mod review;

#[cfg(test)]
mod tests;
mod validate;
mod validation;

pub(crate) use context::Context;
pub(crate) use decode::{stored_form, stored_part};
pub(crate) use evidence::{Evidence, Position};
pub(crate) use failure::{Failure, FailureCause};
pub(crate) use finding::Finding;
pub(crate) use installation::{Installation, misplaced, reserved_name};
pub(crate) use lint::lint;
pub(crate) use outcome::{Actor, Denial, Edit, History, Outcome, Skip, Stage, Violation, Visit};
pub(crate) use policy::{Policies, PolicyKind, Selector, is_policy_object};
pub(crate) use request::{Request, RequestOptions, Time, User};
pub(crate) use review::is_review;

use crate::cel::{MapOrder, Program, Val};
use crate::kubernetes::{Catalog, Release, Resource};
use crate::object::{Value, changes, pointer};

/// Everything that decides the answer, apart from the request.
#[derive(Clone, Copy)]
pub(crate) struct Cluster<'a> {
    pub(crate) catalog: &'a Catalog,
    pub(crate) policies: &'a Policies,
    pub(crate) context: &'a Context,
    pub(crate) builtin_plugins: BuiltinPlugins,
}

/// Whether the admission plugins that a server has by default run around the policies.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum BuiltinPlugins {
    On,
    Off,
}

impl BuiltinPlugins {
    pub(crate) fn are_on(self) -> bool {
        self == Self::On
    }
}

/// The choices that the server makes at random.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Order {
    pub(crate) maps: MapOrder,
    /// How far to rotate the list of policy runs, after reversing it if `reversed`.
    pub(crate) rotation: usize,
    pub(crate) reversed: bool,
}

impl Order {
    /// The static policies come first, and stay as they are.
    fn arrange(self, all: &mut [policy::Selected<'_>]) {
        let (_, runs) = all.split_at_mut(all.partition_point(|run| run.policy.is_static));
        if self.reversed {
            runs.reverse();
        }
        runs.rotate_left(self.rotation % runs.len().max(1));
    }
}

impl Cluster<'_> {
    /// The answer, with a note if another order of policies or map keys gives a different one.
    pub(crate) fn admit(&self, request: &Request) -> Outcome {
        self.admit_keeping(request, History::default())
    }

    pub(crate) fn admit_keeping(&self, request: &Request, history: History) -> Outcome {
        let mut outcome = self.admit_once(request, Order::default(), history);
        order::add_notes(self, request, &mut outcome);
        outcome
    }

    pub(crate) fn admit_in(&self, request: &Request, order: Order) -> Outcome {
        self.admit_once(request, order, History::default())
    }

    pub(crate) fn admit_once(&self, request: &Request, order: Order, history: History) -> Outcome {
        let mut outcome = Outcome {
            history,
            ..Outcome::default()
        };
        outcome.denial = self.run(request, order, &mut outcome).err();
        outcome
    }

    fn run(&self, request: &Request, order: Order, outcome: &mut Outcome) -> Result<(), Denial> {
        let call = request.decode(self, outcome)?;
        let mut mutation = mutate::Passes::new(&call, order);
        plugins::mutate(&call, outcome)?;
        outcome.before_policies = outcome.object.clone();
        if mutation.run(outcome)? {
            plugins::mutate(&call, outcome)?;
            mutation.run(outcome)?;
        }
        let mut kept = outcome.object.clone();
        if !call.resource.is_builtin() && outcome.changed() {
            validation::patched_metadata(&call, &kept)?;
            defaults::drop_broken_metadata(&mut kept);
            note_pruned(&call.resource, &kept, self.catalog.release, outcome);
        }
        gates::drop_disabled(&call, &mut kept, outcome);
        let prepared = prepare::for_storage(&call, &kept)?;
        prepare::note_derived_resources(&call, &kept, outcome);
        validation::validate(&call, &prepared, &mut outcome.notes)?;
        plugins::validate(&call, &prepared)?;
        let verdict = validate::run(&call, &prepared, order, outcome);
        if !outcome.violations.is_empty() {
            outcome.validated = prepared;
        }
        verdict
    }

    /// The value of an expression about the request, with this as its `object`.
    pub(crate) fn evaluate(
        &self,
        request: &Request,
        object: &Value,
        params: &Value,
        program: &Program,
    ) -> Result<Val, String> {
        let call = request
            .decode(self, &mut Outcome::default())
            .map_err(|denial| denial.message)?;
        inputs::evaluate(&call, object, params, program)
    }

    /// The stored object as the server holds it. Null if the request has none, or cannot be
    /// decoded.
    pub(crate) fn stored(&self, request: &Request) -> Value {
        request
            .decode(self, &mut Outcome::default())
            .map(|call| call.old)
            .unwrap_or_default()
    }

    /// The request's own object with what the policies changed, and nothing that the server would
    /// add anyway.
    pub(crate) fn manifest(&self, request: &Request, outcome: &Outcome) -> Value {
        manifest::carry_changes(request, outcome, self.catalog.release)
    }
}

/// Says so if the server will prune something that a policy wrote into a custom resource.
fn note_pruned(resource: &Resource, kept: &Value, release: Release, outcome: &mut Outcome) {
    // What cannot be decoded is not pruned. Validation has its say on that.
    let pruned =
        stored_part(kept, &resource.schema, false, release).unwrap_or_else(|_| kept.clone());
    let first_loss = changes(&outcome.object, &pruned)
        .into_iter()
        .find(|change| {
            let written = outcome.object.lookup(change.path());
            written.is_some_and(|value| !value.is_zero())
        });
    if let Some(loss) = first_loss {
        outcome.note(format!(
            "what policies leave at {} does not fit the CRD, so the server drops it when it \
             stores the object",
            pointer(loss.path())
        ));
    }
}
