//! The rules language as its reference describes it, run directly on the syntax tree.
//!
//! It takes a file with one policy and a request, and gives the mutated object or the verdict. It
//! shares nothing with the compiler's stages, and knows only the forms that the grammars use.

mod calls;
mod exceptions;
mod expressions;
mod matching;
mod merge;
mod reading;
mod reordering;
mod statements;
mod violations;
mod writes;

use std::collections::BTreeSet;

pub(super) use matching::{Endpoint, Match, matches};
use reading::Reading;
pub(super) use violations::{Findings, Violation};
use writes::Write;

use crate::admission::User;
use crate::kubernetes::{Operation, Resource};
use crate::object::{Step, Str, Value};
use crate::syntax::{Clause, ClauseKind, Expr, ExprKind, Module, Policy, Statement, StatementKind};

/// The one file that the grammars `load`.
pub(super) const LOADED_FILE: &str = include_str!("../grammars/loaded.yaml");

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

/// One run of the policy's body.
struct Model<'a> {
    scenario: &'a Scenario<'a>,
    phase: Phase,
    object: &'a Value,
    names: Vec<(Str, Reading)>,
    /// The variables of the `for` statements around this point, also outside the block.
    rounds: Vec<(Str, Reading)>,
    /// Where the `include` statements around this point are.
    includes: Vec<usize>,
    /// False once a condition has failed, here or in an included block.
    applies: bool,
    writes: Vec<Write>,
    violations: Vec<Violation>,
    audits: BTreeSet<(String, String)>,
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
        let blocks = self.module.blocks().map(|block| &block.body);
        let mut bodies = blocks.chain([&self.policy().body]);
        if frozen.is_some() && bodies.any(|body| writes_outside_metadata(body)) {
            results.push(object.clone());
        }
        results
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
            rounds: Vec::new(),
            includes: Vec::new(),
            applies: true,
            writes: Vec::new(),
            violations: Vec::new(),
            audits: BTreeSet::new(),
        };
        if !self.covering(phase).is_empty() {
            model.test_conditions(&self.policy().clauses);
            model.block(&self.policy().body);
        }
        if !model.applies {
            model.writes.clear();
            model.violations.clear();
            model.audits.clear();
        }
        model
    }
}

impl Model<'_> {
    fn test_conditions(&mut self, clauses: &[Clause]) {
        for clause in clauses {
            if let ClauseKind::When { test, negated } = &clause.kind {
                self.applies &= self.holds(test) != *negated;
            }
        }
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
        | StatementKind::Merge { place, .. }
        | StatementKind::Insert { list: place, .. } => !starts_at_metadata(place),
        StatementKind::For { body, .. } => writes_outside_metadata(body),
        StatementKind::If {
            then, otherwise, ..
        } => writes_outside_metadata(then) || writes_outside_metadata(otherwise),
        StatementKind::Let { .. }
        | StatementKind::Require { .. }
        | StatementKind::Audit { .. }
        | StatementKind::Include { .. } => false,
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
