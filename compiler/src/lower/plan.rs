//! What a policy does in the server's terms, for each resource that it matches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::{Level, PatchOperation, Sequence};
use crate::diagnostic::Span;
use crate::ir::{Expr, ReadWriteSet, StatementId};
use crate::kubernetes::{Operation, Resource};
use crate::object::Str;

pub(crate) struct Plan {
    /// One policy object, unless it is empty.
    pub(crate) mutation: Vec<ResourcePlan<Patch>>,
    pub(crate) validation: Vec<ValidatingPart>,
}

/// One ValidatingAdmissionPolicy.
pub(crate) struct ValidatingPart {
    /// The rule that it has to itself, because that has a level of its own.
    pub(crate) rule: Option<Str>,
    /// None to leave each binding as it is written.
    pub(crate) level: Option<Level>,
    /// Not empty.
    pub(crate) plans: Vec<ResourcePlan<Validations>>,
}

pub(crate) type Patch = Sequence<PatchOperation>;

/// Another resource of the policy may have other ids and keys.
pub(crate) struct Validations {
    /// In the order in which they are reported.
    pub(crate) checks: BTreeMap<ValidationId, Validation>,
    /// By key. Each always has a value, which is empty for no annotation.
    pub(crate) audits: BTreeMap<Str, Expr>,
}

impl Validations {
    /// In the order of the policy object's `validations`.
    pub(crate) fn ids(plans: &[ResourcePlan<Self>]) -> BTreeSet<ValidationId> {
        let ids = plans.iter().flat_map(|plan| plan.body.checks.keys());
        ids.copied().collect()
    }

    pub(super) fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.audits.is_empty()
    }
}

pub(crate) struct ResourcePlan<Body> {
    pub(crate) target: Target,
    /// One that is missing here, and that another resource has, holds.
    pub(crate) match_conditions: BTreeMap<ConditionId, Expr>,
    pub(crate) body: Body,
}

/// The requests that a plan is for, and what it does with them.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) resource: Arc<Resource>,
    pub(crate) operations: Vec<Operation>,
    /// Whether a request in another version of the resource is converted and matched too.
    pub(crate) covers_other_versions: bool,
    /// Whether it writes a field that an update must leave as it is stored.
    pub(crate) writes_locked_field: bool,
    pub(crate) accesses: ReadWriteSet,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ConditionId {
    /// One of a body's conditions.
    Clause {
        position: usize,
        name: Str,
    },
    ChangesMoreThanFinalizers,
    IsNoStepOfDeletion,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ValidationId {
    pub(super) statement: StatementId,
    /// Which of the copies that unrolling a loop has left.
    pub(super) copy: usize,
}

pub(crate) struct Validation {
    /// Whether the request passes.
    pub(crate) test: Expr,
    pub(crate) message: Message,
    /// What the server says if it cannot evaluate the message.
    pub(crate) fallback: Str,
    /// One, unless the policy reports all.
    pub(crate) requirements: Vec<Reported>,
}

/// A `require` behind a validation.
pub(crate) struct Reported {
    pub(crate) rule: Option<Str>,
    pub(crate) statement: StatementId,
    pub(crate) span: Span,
    /// Apart from the policy's conditions, and the exceptions to all of it.
    pub(crate) is_violated: Expr,
    /// Those of all its violations, with [`Self::SEPARATOR`] between them. None if the
    /// validation's own message says all.
    pub(crate) messages: Option<Expr>,
}

impl Reported {
    pub(crate) const SEPARATOR: &str = "\u{1f}";

    /// What a message starts with.
    pub(crate) fn prefix(rule: Option<&Str>) -> String {
        rule.map(|rule| format!("{rule}: ")).unwrap_or_default()
    }
}

pub(crate) enum Message {
    Fixed(Str),
    /// Has a value whenever the test fails.
    Computed(Expr),
}

impl Plan {
    /// Those of the mutation first.
    pub(crate) fn targets(&self) -> Vec<Target> {
        let mutated = self.mutation.iter().map(|each| &each.target);
        // The parts have the same.
        let parts = self.validation.iter().take(1);
        let validated = parts.flat_map(|part| &part.plans).map(|each| &each.target);
        mutated.chain(validated).cloned().collect()
    }
}
