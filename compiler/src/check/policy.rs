//! Checks a whole policy, once for each resource that it matches.

use std::sync::Arc;

use super::Checker;
use super::checker::{Phase, Subject};
use super::condition_names::condition_name;
use super::outline::Outline;
use super::targets::Matched;
use crate::diagnostic::{Code, Span};
use crate::ir::{
    Binding, ConditionClause, Policy, ResourcePolicy, Statement, StatementKind, excused,
};
use crate::kubernetes::{Operation, Resource};
use crate::object::Str;
use crate::syntax::{self, Clause, ClauseKind};

/// The server's limit for one policy.
const MAX_AUDIT_KEYS: usize = 20;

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

fn has_clause(outline: &Outline<'_>, is_wanted: fn(&ClauseKind) -> bool) -> bool {
    let mut clauses = outline.clauses.iter();
    clauses.any(|placed| is_wanted(&placed.clause.kind))
}

/// Those of the policy, and then those of its bindings.
fn all_clauses<'p>(outline: &Outline<'p>) -> Vec<&'p Clause> {
    let own = outline.clauses.iter().map(|placed| placed.clause);
    let nested = own.clone().flat_map(|clause| match &clause.kind {
        ClauseKind::Binding { clauses, .. } => clauses.as_slice(),
        _ => &[],
    });
    own.chain(nested).collect()
}

fn condition_clauses(outline: &Outline<'_>) -> Vec<ConditionClause> {
    let mut all = Vec::new();
    for placed in &outline.clauses {
        if let ClauseKind::When { test, negated } = &placed.clause.kind {
            let keyword = if *negated { "unless" } else { "when" };
            all.push(ConditionClause {
                name: condition_name(keyword, test, &all),
                is_negated: *negated,
            });
        }
    }
    all.push(ConditionClause {
        name: "has-no-exception".into(),
        is_negated: false,
    });
    all
}

impl Checker<'_> {
    pub(crate) fn policy(&mut self, written: &syntax::Policy) -> CheckedPolicy {
        let errors = self.reporter.errors();
        self.steps = 0;
        self.statement_ids.clear();
        let outline = self.outline(written);
        let shared = self.binding(&written.name, &outline.clauses);
        let bindings = self.bindings(&shared, &outline.clauses);
        let matched = self.matched(&written.name, &outline.clauses);
        self.matched_kinds = matched.iter().map(|it| it.resource.kind.clone()).collect();
        self.find_exceptions(&written.name, &outline, &matched);
        let mut policy = Policy {
            name: written.name.text.clone(),
            span: written.name.span,
            description: written.description.clone(),
            bindings,
            selectors: shared.selectors,
            ignores_errors: has_clause(&outline, |kind| {
                matches!(kind, ClauseKind::OnError { ignore: true })
            }),
            reinvoked: !has_clause(&outline, |kind| matches!(kind, ClauseKind::ReinvokeNever)),
            allows_existing: has_clause(&outline, |kind| matches!(kind, ClauseKind::AllowExisting)),
            reports_all: has_clause(&outline, |kind| matches!(kind, ClauseKind::ReportAll)),
            rules: outline.rules(),
            clauses: condition_clauses(&outline),
            exceptions: self.exceptions.heads(),
            mutating: Vec::new(),
            validating: Vec::new(),
        };
        self.clauses_apply(&outline, &matched);
        self.params_can_be_found(&matched, &policy.bindings);
        self.body(written, &outline, &matched, &mut policy);
        self.few_audit_keys(&policy);
        self.warn_of_open_exceptions();
        CheckedPolicy {
            policy,
            has_errors: self.reporter.errors() > errors,
        }
    }

    fn body(
        &mut self,
        written: &syntax::Policy,
        outline: &Outline<'_>,
        matched: &[Matched],
        policy: &mut Policy,
    ) {
        let writes = outline.has_effect_in(Phase::Mutation);
        let requires = outline.has_effect_in(Phase::Validation) || outline.has_audit;
        // A block that was not found may hold the statements.
        let mut statements = written.body.iter().flat_map(syntax::Statement::descendants);
        let may_lack_block = self.reporter.errors() > 0
            && statements.any(|each| matches!(each.kind, syntax::StatementKind::Include { .. }));
        if !writes && !requires && !may_lack_block {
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
            && has_clause(outline, |kind| matches!(kind, ClauseKind::Params { .. }));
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

    fn few_audit_keys(&mut self, policy: &Policy) {
        let mut keys: Vec<&Str> = Vec::new();
        let bodies = policy.validating.iter();
        for statement in bodies.flat_map(|body| Statement::all_in(&body.body)) {
            if let StatementKind::Audit { key, .. } = &statement.kind
                && !keys.contains(&key)
            {
                keys.push(key);
                if keys.len() > MAX_AUDIT_KEYS {
                    let message = format!("the server takes {MAX_AUDIT_KEYS} audit keys at most");
                    let span = statement.provenance.span;
                    self.refuse(Code::LimitExceeded, span, message, "split the policy");
                }
            }
        }
    }

    /// Refuses clauses that mean nothing for what the policy matches or does.
    fn clauses_apply(&mut self, outline: &Outline<'_>, matched: &[Matched]) {
        let requires = outline.has_effect_in(Phase::Validation);
        let only_writes = outline.has_effect_in(Phase::Mutation) && !requires;
        // A block may be for other policies too.
        let is_own = |clause: &Clause| {
            let mut all = outline.clauses.iter();
            all.any(|it| it.clause.span == clause.span && it.environment.uses.spans().count() == 0)
        };
        let lacks_labels = matched
            .iter()
            .any(|each| each.resource.schema.field("metadata").is_none());
        for clause in all_clauses(outline) {
            let (message, help) = match clause.kind {
                ClauseKind::OnViolation(_) if only_writes => (
                    "the policy has no `require` to violate",
                    "remove the clause; `on error` says what a failing write does",
                ),
                ClauseKind::AllowExisting | ClauseKind::ReportAll
                    if only_writes && is_own(clause) =>
                {
                    (
                        "the policy has no `require` to violate",
                        "remove the clause; to leave stored objects alone, match `on create`",
                    )
                }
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
            self.add_conditions(&written.clauses);
            let body = self.block(&written.body);
            let mut conditions = std::mem::take(&mut self.conditions);
            let excuses = self.excuses_for_request();
            if phase == Phase::Mutation && self.exceptions.has_any_for_whole_request() {
                conditions.push(excused(&excuses).not().at(Span::default()));
            }
            let policy = ResourcePolicy {
                resource: resource.clone(),
                span: matched.span,
                operations: matched.operations.clone(),
                names_update: matched.names_update,
                names_version: matched.names_version,
                conditions,
                excuses,
                excuses_of_writes: std::mem::take(&mut self.exceptions.of_writes),
                body,
            };
            if all.len() > 1 {
                policy.label_errors_since(position, &mut self.reporter);
            }
            checked.push(policy);
        }
        self.environment.subject = None;
        checked
    }

    pub(super) fn add_conditions(&mut self, clauses: &[Clause]) {
        for clause in clauses {
            if let ClauseKind::When { test, negated } = &clause.kind {
                let holds = self.condition(test);
                self.conditions.push(if *negated {
                    holds.not().at(test.span)
                } else {
                    holds
                });
            }
        }
    }
}
