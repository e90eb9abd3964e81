//! Checks a whole policy, once for each resource that it matches.

use std::sync::Arc;

use super::scope::Subject;
use super::slot::FieldSchema;
use super::statements::contains;
use super::{Binding, CheckedPolicy, Checker, Form, ResourcePolicy, Term};
use crate::diagnostic::{Code, Span};
use crate::kubernetes::{Operation, Resource};
use crate::object::Value;
use crate::syntax::{ClauseKind, Expr, ExprKind, Policy};

#[derive(Clone)]
struct Target {
    resource: Arc<Resource>,
    /// Empty without `on`.
    explicit: Vec<Operation>,
    names_version: bool,
    span: Span,
}

impl Target {
    fn operations(&self) -> Vec<Operation> {
        let usual = self
            .resource
            .operations
            .iter()
            .filter(|operation| **operation != Operation::Delete);
        if self.explicit.is_empty() {
            usual.copied().collect()
        } else {
            self.explicit.clone()
        }
    }
}

impl Checker<'_> {
    pub(crate) fn policy(&mut self, policy: &Policy) -> Option<CheckedPolicy> {
        let (errors, span) = (self.errors, policy.name.span);
        self.steps = 0;
        let shared = self.binding(&policy.name, &policy.clauses);
        let bindings = self.bindings(&shared, &policy.clauses);
        let clause_errors = self.errors;
        let targets = self.targets(policy);
        let (writes, requires) = (contains(&policy.body, false), contains(&policy.body, true));
        if !writes && !requires {
            self.refuse(
                Code::EmptyPolicy,
                span,
                "the policy does nothing",
                "add a write such as `set`, or a `require`",
            );
        }
        self.scopes_agree(policy, &targets, &bindings, (writes, requires));
        let declares_params = policy
            .clauses
            .iter()
            .any(|clause| matches!(clause.kind, ClauseKind::Params { .. }));
        let params = bindings
            .iter()
            .find_map(|binding| binding.params.as_ref())
            .map(|params| params.resource.clone());
        if declares_params && params.is_none() && clause_errors > errors {
            return None;
        }
        // An empty body is checked too, for its conditions and for completion.
        let mutating = if writes || !requires {
            self.variants(policy, &targets, params.as_ref(), false)
        } else {
            Vec::new()
        };
        let mut validating = if requires {
            self.variants(
                policy,
                &self.with_pod_subresources(&targets),
                params.as_ref(),
                true,
            )
        } else {
            Vec::new()
        };
        for variant in &mut validating {
            let matches_scale = targets.iter().any(|target| {
                target.resource.subresource == "scale"
                    && target.resource.plural == variant.resource.plural
            });
            self.check_bypasses(variant, &mutating, matches_scale);
        }
        let has = |wanted: fn(&ClauseKind) -> bool| {
            policy.clauses.iter().any(|clause| wanted(&clause.kind))
        };
        (self.errors == errors).then(|| CheckedPolicy {
            name: policy.name.text.clone(),
            span,
            description: policy.description.clone(),
            selectors: shared.selectors,
            ignores_errors: has(|kind| matches!(kind, ClauseKind::OnError { ignore: true })),
            reinvoked: !has(|kind| matches!(kind, ClauseKind::ReinvokeNever)),
            bindings,
            mutating,
            validating,
            _checked: (),
        })
    }

    fn targets(&mut self, policy: &Policy) -> Vec<Target> {
        let mut targets: Vec<Target> = Vec::new();
        if !policy
            .clauses
            .iter()
            .any(|clause| matches!(clause.kind, ClauseKind::Match { .. }))
        {
            self.refuse(
                Code::BadClause,
                policy.name.span,
                "the policy does not say what it applies to",
                "start it with a clause such as `match Pod`",
            );
        }
        for clause in &policy.clauses {
            let ClauseKind::Match { kinds, operations } = &clause.kind else {
                continue;
            };
            for (kind, resource) in kinds
                .iter()
                .flat_map(|kind| {
                    self.resources(kind)
                        .into_iter()
                        .map(move |resource| (kind, resource))
                })
                .collect::<Vec<_>>()
            {
                let (span, name) = (kind.name.span, &kind.name.text);
                if let Some(missing) = operations
                    .iter()
                    .find(|operation| !resource.operations.contains(operation))
                {
                    let offered = resource
                        .operations
                        .iter()
                        .map(|operation| format!("`{operation}`"))
                        .collect::<Vec<_>>()
                        .join(", ");
                    self.refuse(
                        Code::BadClause,
                        span,
                        format!("`{name}` has no {missing} operation"),
                        format!("it has {offered}"),
                    );
                } else if resource.is_exempt_from_policies() {
                    self.refuse(
                        Code::BadClause,
                        span,
                        format!("the server runs no policy on `{name}`"),
                        "limit it with RBAC instead",
                    );
                }
                let mut target = Target {
                    resource,
                    explicit: operations.clone(),
                    names_version: kind.api_version.is_some(),
                    span,
                };
                if let Some(at) = targets
                    .iter()
                    .position(|known| known.resource.is_same_endpoint(&target.resource))
                {
                    let known = targets.remove(at);
                    if !(known.explicit.is_empty() && target.explicit.is_empty()) {
                        target.explicit = [known.operations(), target.operations()].concat();
                    }
                }
                target.explicit.sort();
                target.explicit.dedup();
                targets.push(target);
            }
        }
        if let Some(every) = targets
            .iter()
            .find(|target| target.resource.kind == "*")
            .filter(|_| targets.len() > 1)
        {
            self.refuse(
                Code::BadClause,
                every.span,
                "`*` cannot be matched together with other kinds",
                "use two policies",
            );
        }
        targets
    }

    /// Refuses clauses that mean nothing for what the policy matches or does.
    fn scopes_agree(
        &mut self,
        policy: &Policy,
        targets: &[Target],
        bindings: &[Binding],
        (writes, requires): (bool, bool),
    ) {
        let nested = policy.clauses.iter().flat_map(|clause| {
            if let ClauseKind::Binding { clauses, .. } = &clause.kind {
                clauses.as_slice()
            } else {
                &[]
            }
        });
        for clause in policy.clauses.iter().chain(nested) {
            let (message, help) = match clause.kind {
                ClauseKind::OnViolation(_) if !requires && writes => (
                    "the policy has no `require` to violate",
                    "remove the clause; `on error` says what a failing write does",
                ),
                ClauseKind::Select {
                    namespaces: false, ..
                } if targets
                    .iter()
                    .any(|target| target.resource.schema.field("metadata").is_none()) =>
                {
                    (
                        "a connect request carries no labels to select",
                        "select its namespace instead",
                    )
                }
                _ => continue,
            };
            self.refuse(Code::BadClause, clause.span, message, help);
        }
        let outside = targets.iter().find(|target| {
            !target.resource.namespaced && !target.resource.holds("core.v1.Namespace")
        });
        let local = bindings
            .iter()
            .filter_map(|binding| binding.params.as_ref())
            .find(|params| params.resource.namespaced && !params.reference.has("namespace"));
        if let Some((target, params)) = outside.zip(local) {
            let message = format!(
                "a request for `{}` may have no namespace to find the params in",
                target.resource.kind
            );
            self.refuse(
                Code::BadClause,
                params.span,
                message,
                "write `\"namespace/name\"`",
            );
        }
    }

    /// A Pod's containers and resources can also change through these.
    fn with_pod_subresources(&self, targets: &[Target]) -> Vec<Target> {
        let mut all = targets.to_vec();
        for pod in targets.iter().filter(|target| {
            target.resource.name() == "pods"
                && target.resource.is_builtin()
                && target.explicit.is_empty()
        }) {
            let subresources = ["ephemeralcontainers", "resize"]
                .into_iter()
                .filter_map(|name| self.catalog.subresource(&pod.resource, name));
            let missing = subresources.filter(|resource| {
                !targets
                    .iter()
                    .any(|target| target.resource.is_same_endpoint(resource))
            });
            all.extend(missing.map(|resource| Target {
                resource,
                ..pod.clone()
            }));
        }
        all
    }

    fn variants(
        &mut self,
        policy: &Policy,
        targets: &[Target],
        params: Option<&Arc<Resource>>,
        validating: bool,
    ) -> Vec<ResourcePolicy> {
        let mut variants = Vec::new();
        for target in targets {
            let (resource, reported) = (&target.resource, self.diagnostics.len());
            self.subject = Some(Subject {
                resource: resource.clone(),
                params: params.cloned(),
                operations: target.operations(),
                validating,
                always_has_old: targets
                    .iter()
                    .flat_map(Target::operations)
                    .all(|operation| matches!(operation, Operation::Update | Operation::Delete)),
                always_namespaced: targets.iter().all(|target| target.resource.namespaced),
                pod_paths_differ: targets
                    .iter()
                    .any(|other| other.resource.pod_path() != resource.pod_path()),
            });
            let condition = |kind: &ClauseKind| {
                let ClauseKind::When { test, negated } = kind else {
                    return None;
                };
                Some(if *negated {
                    self.condition(test).not().at(test.span)
                } else {
                    self.condition(test)
                })
            };
            let conditions = policy
                .clauses
                .iter()
                .map(|clause| &clause.kind)
                .filter_map(condition)
                .collect();
            self.block(&policy.body);
            self.conflicts();
            self.requirements
                .sort_by_key(|requirement| requirement.span);
            self.clear_stale_priority(resource);
            if !policy
                .clauses
                .iter()
                .any(|clause| matches!(clause.kind, ClauseKind::ReinvokeNever))
            {
                self.containers_put_twice(resource);
            }
            let (writes, requirements) = (
                std::mem::take(&mut self.writes),
                std::mem::take(&mut self.requirements),
            );
            let mut operations = target.operations();
            if writes
                .iter()
                .filter(|write| self.is_for_create_only(resource, write, &target.explicit))
                .count()
                > 0
                && target.explicit.is_empty()
            {
                operations.retain(|operation| *operation == Operation::Create);
            }
            for diagnostic in self
                .diagnostics
                .iter_mut()
                .skip(reported)
                .filter(|each| each.is_error() && targets.len() > 1)
            {
                diagnostic.related.push((
                    target.span,
                    format!("checked for {} {}", resource.api_version, resource.kind),
                ));
            }
            let spares_finalizers = target.explicit.is_empty();
            let covers_other_versions =
                target.names_version && (validating || !resource.is_builtin());
            variants.push(ResourcePolicy {
                resource: resource.clone(),
                operations,
                conditions,
                writes,
                requirements,
                spares_finalizers,
                covers_other_versions,
            });
        }
        self.subject = None;
        variants
    }

    /// A test's `expect`, and the two sides of it if it is a comparison.
    pub(crate) fn expectation(
        &mut self,
        expression: &Expr,
        resource: &Arc<Resource>,
    ) -> Option<(Term, Vec<Term>)> {
        let errors = self.errors;
        self.steps = 0;
        self.subject = Some(Subject {
            resource: resource.clone(),
            params: None,
            operations: Vec::new(),
            validating: false,
            always_has_old: false,
            always_namespaced: false,
            pod_paths_differ: false,
        });
        let test = self.condition(expression);
        let sides = match &expression.kind {
            ExprKind::Binary { left, right, .. } => {
                self.expressions([&**left, right]).unwrap_or_default()
            }
            _ => Vec::new(),
        };
        self.subject = None;
        (self.errors == errors).then_some((test, sides))
    }

    /// The value of a test's `Kind { … }`.
    pub(crate) fn sample(&mut self, literal: &Expr, resource: &Resource) -> Option<Value> {
        let errors = self.errors;
        let term = self.expression(literal);
        // A test may well send an object that the server refuses, so only fields and types are checked.
        let reported = self.diagnostics.len();
        let conformed = self.conform(
            &term,
            &FieldSchema::plain(resource.schema.clone(), resource.is_builtin()),
            false,
        );
        let mut index = 0;
        self.diagnostics.retain(|diagnostic| {
            index += 1;
            let tolerated = index > reported && diagnostic.code == Code::BadValue;
            self.errors -= usize::from(tolerated);
            !tolerated
        });
        if self.errors == errors && conformed.constant().is_none() && conformed.form != Form::Absent
        {
            self.refuse(
                Code::NotConstant,
                literal.span,
                "a sample must be made of constants",
                "write the values out",
            );
        }
        conformed.constant().filter(|_| self.errors == errors)
    }
}
