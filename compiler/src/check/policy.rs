//! Checks a whole policy, once for each resource that it matches.

use std::sync::Arc;

use super::Checker;
use super::checker::{Phase, Subject};
use super::statements::has_effect_in;
use super::targets::Matched;
use crate::diagnostic::Code;
use crate::ir::{Binding, Expr, Policy, ResourcePolicy};
use crate::kubernetes::{Operation, Resource};
use crate::syntax::{self, Clause, ClauseKind};

/// A policy that has been through the checker, which alone can make one.
pub(crate) struct CheckedPolicy {
    policy: Policy,
    has_errors: bool,
}

impl CheckedPolicy {
    /// After an error it may hold invalid nodes, and lack statements or resources.
    pub(crate) fn partial(&self) -> &Policy {
        &self.policy
    }

    pub(crate) fn without_errors(self) -> Option<Policy> {
        (!self.has_errors).then_some(self.policy)
    }
}

fn has_clause(policy: &syntax::Policy, is_wanted: fn(&ClauseKind) -> bool) -> bool {
    policy.clauses.iter().any(|clause| is_wanted(&clause.kind))
}

/// Those of the policy, and then those of its bindings.
fn all_clauses(policy: &syntax::Policy) -> impl Iterator<Item = &Clause> {
    let nested = policy.clauses.iter().flat_map(|clause| match &clause.kind {
        ClauseKind::Binding { clauses, .. } => clauses.as_slice(),
        _ => &[],
    });
    policy.clauses.iter().chain(nested)
}

impl Checker<'_> {
    pub(crate) fn policy(&mut self, written: &syntax::Policy) -> CheckedPolicy {
        let errors = self.reporter.errors();
        self.steps = 0;
        self.statement_ids.clear();
        let shared = self.binding(&written.name, &written.clauses);
        let mut policy = Policy {
            name: written.name.text.clone(),
            span: written.name.span,
            description: written.description.clone(),
            bindings: self.bindings(&shared, &written.clauses),
            selectors: shared.selectors,
            ignores_errors: has_clause(written, |kind| {
                matches!(kind, ClauseKind::OnError { ignore: true })
            }),
            reinvoked: !has_clause(written, |kind| matches!(kind, ClauseKind::ReinvokeNever)),
            mutating: Vec::new(),
            validating: Vec::new(),
        };
        let matched = self.matched(written);
        self.clauses_apply(written, &matched);
        self.params_can_be_found(&matched, &policy.bindings);
        self.body(written, &matched, &mut policy);
        CheckedPolicy {
            policy,
            has_errors: self.reporter.errors() > errors,
        }
    }

    fn body(&mut self, written: &syntax::Policy, matched: &[Matched], policy: &mut Policy) {
        let writes = has_effect_in(&written.body, Phase::Mutation);
        let requires = has_effect_in(&written.body, Phase::Validation);
        if !writes && !requires {
            let help = "add a write such as `set`, or a `require`";
            self.refuse(
                Code::EmptyPolicy,
                policy.span,
                "the policy does nothing",
                help,
            );
        }
        let params = policy
            .bindings
            .iter()
            .find_map(|binding| binding.params.as_ref());
        let params = params.map(|params| params.resource.clone());
        // The clause has a mistake, and each use of `params` would be reported as another.
        let lacks_params = params.is_none()
            && has_clause(written, |kind| matches!(kind, ClauseKind::Params { .. }));
        if lacks_params && self.reporter.errors() > 0 {
            return;
        }
        // An empty body is checked too, for its conditions and for completion.
        if writes || !requires {
            policy.mutating =
                self.for_each_resource(written, matched, params.as_ref(), Phase::Mutation);
        }
        if requires {
            let matched = self.with_pod_subresources(matched);
            policy.validating =
                self.for_each_resource(written, &matched, params.as_ref(), Phase::Validation);
        }
    }

    /// Refuses clauses that mean nothing for what the policy matches or does.
    fn clauses_apply(&mut self, policy: &syntax::Policy, matched: &[Matched]) {
        let only_writes = has_effect_in(&policy.body, Phase::Mutation)
            && !has_effect_in(&policy.body, Phase::Validation);
        let lacks_labels = matched
            .iter()
            .any(|each| each.resource.schema.field("metadata").is_none());
        for clause in all_clauses(policy) {
            let (message, help) = match clause.kind {
                ClauseKind::OnViolation(_) if only_writes => (
                    "the policy has no `require` to violate",
                    "remove the clause; `on error` says what a failing write does",
                ),
                ClauseKind::Select {
                    namespaces: false, ..
                } if lacks_labels => (
                    "a connect request carries no labels to select",
                    "select its namespace instead",
                ),
                _ => continue,
            };
            self.refuse(Code::BadClause, clause.span, message, help);
        }
    }

    fn params_can_be_found(&mut self, matched: &[Matched], bindings: &[Binding]) {
        let outside_namespaces = matched
            .iter()
            .map(|each| &each.resource)
            .find(|resource| !resource.namespaced && !resource.holds("core.v1.Namespace"));
        let in_own_namespace = bindings
            .iter()
            .filter_map(|binding| binding.params.as_ref())
            .find(|params| params.resource.namespaced && !params.reference.has("namespace"));
        if let Some((resource, params)) = outside_namespaces.zip(in_own_namespace) {
            let message = format!(
                "a request for `{}` may have no namespace to find the params in",
                resource.kind
            );
            self.refuse(
                Code::BadClause,
                params.span,
                message,
                "write `\"namespace/name\"`",
            );
        }
    }

    fn for_each_resource(
        &mut self,
        written: &syntax::Policy,
        all: &[Matched],
        params: Option<&Arc<Resource>>,
        phase: Phase,
    ) -> Vec<ResourcePolicy> {
        let mut operations = all.iter().flat_map(|matched| &matched.operations);
        let always_has_old =
            operations.all(|each| matches!(each, Operation::Update | Operation::Delete));
        let mut checked = Vec::new();
        for matched in all {
            let resource = &matched.resource;
            self.environment.subject = Some(Subject {
                resource: resource.clone(),
                params: params.cloned(),
                phase,
                always_has_old,
                always_namespaced: all.iter().all(|each| each.resource.namespaced),
                pod_paths_differ: all
                    .iter()
                    .any(|each| each.resource.pod_path() != resource.pod_path()),
            });
            let position = self.reporter.position();
            let policy = ResourcePolicy {
                resource: resource.clone(),
                span: matched.span,
                operations: matched.operations.clone(),
                names_update: matched.names_update,
                names_version: matched.names_version,
                conditions: self.conditions(&written.clauses),
                body: self.block(&written.body),
            };
            if all.len() > 1 {
                policy.label_errors_since(position, &mut self.reporter);
            }
            checked.push(policy);
        }
        self.environment.subject = None;
        checked
    }

    fn conditions(&mut self, clauses: &[Clause]) -> Vec<Expr> {
        let mut conditions = Vec::new();
        for clause in clauses {
            if let ClauseKind::When { test, negated } = &clause.kind {
                let holds = self.condition(test);
                conditions.push(if *negated {
                    holds.not().at(test.span)
                } else {
                    holds
                });
            }
        }
        conditions
    }
}
