//! A checked policy: its clauses, and its body once for each resource that it matches.

use std::sync::Arc;

use super::implied::implied_writes;
use super::{Effects, Excuse, Expr, Statement};
use crate::diagnostic::{Reporter, Span};
use crate::kubernetes::{Operation, Resource, ValidationAction};
use crate::object::{Str, Value};

#[derive(Debug)]
pub(crate) struct Policy {
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) description: String,
    pub(crate) selectors: Selectors,
    pub(crate) ignores_errors: bool,
    pub(crate) reinvoked: bool,
    pub(crate) allows_existing: bool,
    pub(crate) reports_all: bool,
    /// The names of its `require`s, each once.
    pub(crate) rules: Vec<Str>,
    /// One for each of a body's conditions.
    pub(crate) clauses: Vec<ConditionClause>,
    /// The heads of the exceptions to it.
    pub(crate) exceptions: Vec<Span>,
    /// At least one.
    pub(crate) bindings: Vec<Binding>,
    /// Without the `require`s. Empty if the policy writes nothing.
    pub(crate) mutating: Vec<ResourcePolicy>,
    /// Without the writes. Empty if the policy neither requires nor audits.
    pub(crate) validating: Vec<ResourcePolicy>,
}

#[derive(Debug)]
pub(crate) struct ConditionClause {
    /// Fit for a match condition.
    pub(crate) name: Str,
    /// Whether it is an `unless`.
    pub(crate) is_negated: bool,
}

/// The policy as checked for one resource, and for either mutation or validation.
#[derive(Clone, Debug)]
pub(crate) struct ResourcePolicy {
    pub(crate) resource: Arc<Resource>,
    /// The kind in the `match` clause that stands for it.
    pub(crate) span: Span,
    pub(crate) operations: Vec<Operation>,
    /// Whether an `on` lists `update`.
    pub(crate) names_update: bool,
    /// Whether the clause names an API version.
    pub(crate) names_version: bool,
    /// `when` and `unless`, in the order of the clauses. A mutation's last says that none of
    /// `excuses` applies, if the policy has any.
    pub(crate) conditions: Vec<Expr>,
    /// The exceptions to the whole policy that are about no item.
    pub(crate) excuses: Vec<Excuse>,
    /// Those for which an `If` stands around some write.
    pub(crate) excuses_of_writes: Vec<Excuse>,
    pub(crate) body: Vec<Statement>,
}

impl ResourcePolicy {
    /// What it does: without the writes that a constant has switched off, and with those that
    /// others imply.
    pub(crate) fn effects(&self) -> Effects {
        let mut effects = Effects::of(&self.body);
        effects.writes.retain(|write| !write.is_switched_off());
        let implied = implied_writes(&self.resource, &effects.writes);
        effects.writes.extend(implied);
        effects
    }

    /// Says which of a policy's several kinds the newest errors are about.
    pub(crate) fn label_errors_since(&self, position: usize, reporter: &mut Reporter<'_>) {
        let Resource {
            api_version, kind, ..
        } = &*self.resource;
        let label = format!("checked for {api_version} {kind}");
        reporter.label_errors_since(position, self.span, &label);
    }
}

/// Label selectors, as the API has them. Null selects everything.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selectors {
    pub(crate) objects: Value,
    pub(crate) namespaces: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Params {
    pub(crate) resource: Arc<Resource>,
    /// A `paramRef`.
    pub(crate) reference: Value,
    pub(crate) span: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Binding {
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) selectors: Selectors,
    pub(crate) params: Option<Params>,
    pub(crate) actions: Vec<ValidationAction>,
}

impl Policy {
    /// The params of the first binding. Those of all bindings are of one kind.
    pub(crate) fn params(&self) -> Option<&Params> {
        self.bindings.first()?.params.as_ref()
    }

    /// Whether the server refuses a request if it does not find the binding's params.
    pub(crate) fn needs_params(&self, binding: &Binding) -> bool {
        let mut references = binding.params.iter().map(|params| &params.reference);
        !self.ignores_errors
            && references.any(|each| each.field("parameterNotFoundAction").text() == "Deny")
    }

    /// Its own, and those of its bindings.
    pub(crate) fn all_selectors(&self) -> impl Iterator<Item = &Selectors> {
        let of_bindings = self.bindings.iter().map(|binding| &binding.selectors);
        [&self.selectors].into_iter().chain(of_bindings)
    }
}
