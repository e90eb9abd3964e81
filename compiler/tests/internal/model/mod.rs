//! The rules language as its reference describes it, run directly on the syntax tree.
//!
//! It takes a file with one policy and a request, and gives the mutated object or the verdict. It
//! shares nothing with the compiler's stages, and knows only the forms that the grammars use.

mod calls;
mod expressions;
mod matching;
mod reading;
mod statements;
mod writes;

pub(super) use matching::{Endpoint, Match, matches};
use reading::Reading;
use writes::Write;

use crate::admission::User;
use crate::kubernetes::{Operation, Resource};
use crate::object::{Step, Str, Value};
use crate::syntax::{ClauseKind, Expr, ExprKind, Module, Policy, Statement, StatementKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    Mutation,
    Validation,
}

/// A file with one policy, and all of a request but its object, which differs between the phases.
pub(super) struct Scenario<'a> {
    pub(super) module: &'a Module,
    pub(super) endpoint: Endpoint,
    pub(super) resource: &'a Resource,
    pub(super) operation: Operation,
    /// The stored object, or null.
    pub(super) old: &'a Value,
    pub(super) user: &'a User,
    pub(super) namespace: &'a Value,
    /// The grammars give params the kind of the object.
    pub(super) params: Option<&'a Value>,
}

/// A `require` that failed.
pub(super) struct Violation {
    /// Where the statement is in the file.
    position: usize,
    /// None if the message is absent.
    pub(super) message: Option<Value>,
}

/// One run of the policy's body.
struct Model<'a> {
    scenario: &'a Scenario<'a>,
    phase: Phase,
    object: &'a Value,
    names: Vec<(Str, Reading)>,
    writes: Vec<Write>,
    violations: Vec<Violation>,
}

impl Scenario<'_> {
    /// The objects that mutation may give, before the server's defaulting. There are two only
    /// where the reference leaves open whether the policy runs.
    pub(super) fn mutate(&self, object: &Value) -> Vec<Value> {
        if self.operation == Operation::Update && only_finalizers_differ(object, self.old) {
            return vec![object.clone()];
        }
        let mut writes = self.run(Phase::Mutation, object).writes;
        if self.operation == Operation::Update && self.resource.subresource.is_empty() {
            let fixed = ["metadata", "deletionGracePeriodSeconds"];
            writes.retain(|write| !is_inside(&write.path, &fixed));
        }
        let frozen = self.frozen_part();
        if frozen.is_some_and(|part| writes.iter().any(|write| is_inside(&write.path, part))) {
            return vec![object.clone()];
        }
        let mut results = vec![writes::apply(object, writes, self.resource)];
        // A write that did not happen here keeps the policy from updates too, unless the compiler
        // can tell that it never happens.
        if frozen.is_some() && writes_outside_metadata(&self.policy().body) {
            results.push(object.clone());
        }
        results
    }

    /// The violation that is reported, given the object after all mutation.
    pub(super) fn validate(&self, object: &Value) -> Option<Violation> {
        if self.is_update_without_on(Phase::Validation) && only_finalizers_differ(object, self.old)
        {
            return None;
        }
        let violations = self.run(Phase::Validation, object).violations;
        violations
            .into_iter()
            .min_by_key(|violation| violation.position)
    }

    fn policy(&self) -> &Policy {
        self.module.policies().next().unwrap()
    }

    fn covering(&self, phase: Phase) -> Vec<Match<'_>> {
        let mut all = matches(self.policy());
        all.retain(|each| each.covers(self.endpoint, self.operation, phase));
        all
    }

    fn is_update_without_on(&self, phase: Phase) -> bool {
        let covering = self.covering(phase);
        self.operation == Operation::Update
            && covering.iter().all(|each| each.operations.is_empty())
    }

    /// The part of the object that a policy must leave alone if it is to run on this request. The
    /// updates that the model is given change only metadata.
    fn frozen_part(&self) -> Option<&'static [&'static str]> {
        match self.endpoint.name {
            _ if !self.is_update_without_on(Phase::Mutation) => None,
            "Pod" => Some(&["spec"]),
            "Job" => Some(&["spec", "template"]),
            _ => None,
        }
    }

    fn run<'a>(&'a self, phase: Phase, object: &'a Value) -> Model<'a> {
        let mut model = Model {
            scenario: self,
            phase,
            object: match self.operation {
                Operation::Delete => self.old,
                _ => object,
            },
            names: Vec::new(),
            writes: Vec::new(),
            violations: Vec::new(),
        };
        if !self.covering(phase).is_empty() && model.conditions_hold(self.policy()) {
            model.block(&self.policy().body);
        }
        model
    }
}

impl Model<'_> {
    fn conditions_hold(&mut self, policy: &Policy) -> bool {
        policy.clauses.iter().all(|clause| match &clause.kind {
            ClauseKind::When { test, negated } => self.holds(test) != *negated,
            _ => true,
        })
    }
}

fn is_inside(path: &[Step], part: &[&str]) -> bool {
    let part: Vec<Step> = part.iter().map(|key| Step::from(*key)).collect();
    path.starts_with(&part)
}

fn starts_at_metadata(place: &Expr) -> bool {
    match &place.kind {
        ExprKind::Field { owner, .. } | ExprKind::Index { owner, .. } => starts_at_metadata(owner),
        ExprKind::Name(name) => name == "metadata",
        _ => false,
    }
}

fn writes_outside_metadata(statements: &[Statement]) -> bool {
    statements.iter().any(|statement| match &statement.kind {
        StatementKind::Write { place, .. }
        | StatementKind::Remove(place)
        | StatementKind::Insert { list: place, .. } => !starts_at_metadata(place),
        StatementKind::For { body, .. } => writes_outside_metadata(body),
        StatementKind::If {
            then, otherwise, ..
        } => writes_outside_metadata(then) || writes_outside_metadata(otherwise),
        StatementKind::Let { .. } | StatementKind::Require { .. } => false,
    })
}

/// Such an update is not let through by a policy that reads the finalizers, so the tests send none
/// to one that names them.
fn only_finalizers_differ(object: &Value, old: &Value) -> bool {
    let finalizers = "metadata.finalizers";
    let mut restored = object.clone();
    // The server fills these in after mutation, if the request has left them out.
    for path in [
        finalizers,
        "metadata.uid",
        "metadata.creationTimestamp",
        "metadata.generation",
    ] {
        restored.copy_from(old, path);
    }
    object.at(finalizers) != old.at(finalizers) && restored == *old
}
