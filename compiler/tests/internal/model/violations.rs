//! What validation finds, and which of it `allow existing` lets through.

use std::collections::BTreeSet;

use super::{Phase, Scenario, only_finalizers_differ};
use crate::kubernetes::Operation;
use crate::object::{Str, Value};
use crate::syntax::{ClauseKind, Expr, Item};

/// A `require` that failed.
#[derive(Debug)]
pub(crate) struct Violation {
    /// Where the statement is in the file, after the `include` statements that lead to it.
    pub(super) position: Vec<usize>,
    /// The names of the items of the loops around it. Null for an item that has none.
    pub(super) items: Vec<Value>,
    pub(super) is_excused: bool,
    pub(crate) rule: Option<Str>,
    /// None if the message is absent.
    pub(crate) message: Option<Value>,
    /// False if it may be let through. That depends on which values the rule counts as read.
    pub(crate) is_certain: bool,
}

#[derive(Default)]
pub(crate) struct Findings {
    /// In the order in which the first is picked.
    pub(crate) violations: Vec<Violation>,
    pub(crate) reports_all: bool,
    /// Keys and values.
    pub(crate) audits: BTreeSet<(String, String)>,
}

impl Violation {
    fn is_like(&self, other: &Self) -> bool {
        self.position == other.position
            && self.items == other.items
            && self.message == other.message
    }
}

impl Scenario<'_> {
    /// `object` is what all mutation has left.
    pub(crate) fn validate(&self, object: &Value) -> Findings {
        if self.is_update_without_on(Phase::Validation) && only_finalizers_differ(object, self.old)
        {
            return Findings::default();
        }
        let has = |is_it: fn(&ClauseKind) -> bool| {
            let mut clauses = self.policy().clauses.iter();
            clauses.any(|clause| is_it(&clause.kind))
        };
        let model = self.run(Phase::Validation, object);
        let mut violations = model.violations;
        violations.retain(|violation| !violation.is_excused);
        violations.sort_by(|a, b| a.position.cmp(&b.position));
        if self.operation == Operation::Update && has(|it| matches!(it, ClauseKind::AllowExisting))
        {
            self.allow_existing(object, &mut violations);
        }
        Findings {
            violations,
            reports_all: has(|it| matches!(it, ClauseKind::ReportAll)),
            audits: model.audits,
        }
    }

    /// A rule about the change itself is never let through.
    fn may_be_about_request(&self) -> bool {
        let expressions = self.module.items.iter().flat_map(Item::expressions);
        let mut names = expressions.flat_map(Expr::free_names);
        names.any(|name| name.text == "old" || name.text == "request")
    }

    /// All pass if nothing has changed, and none that the stored object lacks.
    fn allow_existing(&self, object: &Value, violations: &mut Vec<Violation>) {
        let parts = ["spec", "metadata.labels", "metadata.annotations"];
        if parts.iter().all(|it| object.at(it) == self.old.at(it)) && !self.may_be_about_request() {
            violations.clear();
        }
        let mut stored = self.run(Phase::Validation, self.old).violations;
        stored.retain(|violation| !violation.is_excused);
        for violation in violations {
            violation.is_certain = !stored.iter().any(|other| other.is_like(violation));
        }
    }
}
