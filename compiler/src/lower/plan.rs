//! What a policy does in the server's terms, for each resource that it matches.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{PatchOperation, Sequence};
use crate::ir::{Expr, ReadWriteSet, StatementId};
use crate::kubernetes::{Operation, Resource};
use crate::object::Str;

/// Each half becomes one policy object, unless it is empty.
pub(crate) struct Plan {
    pub(crate) mutation: Vec<ResourcePlan<Patch>>,
    pub(crate) validation: Vec<ResourcePlan<Validations>>,
}

pub(crate) type Patch = Sequence<PatchOperation>;
/// In the order in which they are reported. Another resource of the policy may have other ids.
pub(crate) type Validations = BTreeMap<ValidationId, Validation>;

pub(crate) struct ResourcePlan<Body> {
    pub(crate) target: Target,
    /// One that is missing here, and that another resource has, holds.
    pub(crate) match_conditions: BTreeMap<ConditionId, Expr>,
    pub(crate) body: Body,
}

/// The requests that a plan is for, and what it does with them.
pub(crate) struct Target {
    pub(crate) resource: Arc<Resource>,
    pub(crate) operations: Vec<Operation>,
    /// Whether a request in another version of the resource is converted and matched too.
    pub(crate) covers_other_versions: bool,
    /// Whether it writes a field that an update must leave as it is stored.
    pub(crate) writes_locked_field: bool,
    pub(crate) accesses: ReadWriteSet,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ConditionId {
    /// A `when` or `unless`, counted from zero.
    Clause(usize),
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
}

pub(crate) enum Message {
    Fixed(Str),
    /// Has a value whenever the test fails.
    Computed(Expr),
}

impl Plan {
    /// Those of the mutation first.
    pub(crate) fn into_targets(self) -> Vec<Target> {
        let mutated = self.mutation.into_iter().map(|each| each.target);
        mutated
            .chain(self.validation.into_iter().map(|each| each.target))
            .collect()
    }
}
