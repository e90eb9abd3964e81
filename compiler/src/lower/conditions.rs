//! Decides which conditions the server tests before it runs a policy, and which the body tests.

use std::collections::BTreeMap;

use super::ConditionId;
use crate::ir::{Expr, Policy, ResourcePolicy, Root};

/// The server takes 64 match conditions, and two may be needed for deletion.
const MAX_CLAUSES: usize = 62;

pub(super) struct Conditions {
    pub(super) matched: BTreeMap<ConditionId, Expr>,
    pub(super) in_body: Expr,
}

impl Conditions {
    /// `all` are the bodies of the same policy object, which share its match conditions.
    pub(super) fn of(policy: &Policy, body: &ResourcePolicy, all: &[ResourcePolicy]) -> Self {
        let mut matched = BTreeMap::new();
        let mut in_body = Vec::new();
        for (position, condition) in body.conditions.iter().enumerate() {
            // A match condition never sees the namespace.
            let mut for_each_kind = all.iter().filter_map(|each| each.conditions.get(position));
            if let Some(clause) = policy.clauses.get(position)
                && position < MAX_CLAUSES
                && !for_each_kind.any(|each| each.mentions_root(Root::Namespace))
            {
                let name = clause.name.clone();
                matched.insert(ConditionId::Clause { position, name }, condition.clone());
            } else {
                in_body.push(condition.clone());
            }
        }
        Self {
            matched,
            in_body: Expr::all(in_body),
        }
    }

    /// Keeps the policy from the requests for which `test` holds.
    pub(super) fn leave_out(&mut self, id: ConditionId, test: &Expr) {
        self.matched.insert(id, test.not());
    }
}
