//! Checks the `match` clauses, which give the resources that a policy's body is checked for.

use std::sync::Arc;

use super::Checker;
use crate::diagnostic::{Code, Span};
use crate::kubernetes::{Operation, Resource};
use crate::syntax::{self, ClauseKind, KindName};

/// A resource that a policy matches.
#[derive(Clone)]
pub(super) struct Matched {
    pub(super) resource: Arc<Resource>,
    /// Empty without `on`.
    pub(super) named_operations: Vec<Operation>,
    pub(super) names_version: bool,
    pub(super) span: Span,
}

impl Matched {
    pub(super) fn operations(&self) -> Vec<Operation> {
        if !self.named_operations.is_empty() {
            return self.named_operations.clone();
        }
        let offered = self.resource.operations.iter().copied();
        offered
            .filter(|operation| *operation != Operation::Delete)
            .collect()
    }
}

/// A resource that is named twice is matched once, on the operations of both.
fn add(all: &mut Vec<Matched>, mut new: Matched) {
    if let Some(position) = all
        .iter()
        .position(|known| known.resource.is_same_endpoint(&new.resource))
    {
        let known = all.remove(position);
        if !(known.named_operations.is_empty() && new.named_operations.is_empty()) {
            new.named_operations = [known.operations(), new.operations()].concat();
        }
    }
    new.named_operations.sort();
    new.named_operations.dedup();
    all.push(new);
}

impl Checker<'_> {
    pub(super) fn matched(&mut self, policy: &syntax::Policy) -> Vec<Matched> {
        let mut all: Vec<Matched> = Vec::new();
        let mut has_clause = false;
        for clause in &policy.clauses {
            let ClauseKind::Match { kinds, operations } = &clause.kind else {
                continue;
            };
            has_clause = true;
            for kind in kinds {
                for resource in self.resources(kind) {
                    self.can_be_matched(kind, &resource, operations);
                    add(
                        &mut all,
                        Matched {
                            resource,
                            named_operations: operations.clone(),
                            names_version: kind.api_version.is_some(),
                            span: kind.name.span,
                        },
                    );
                }
            }
        }
        if !has_clause {
            let message = "the policy does not say what it applies to";
            self.refuse(
                Code::BadClause,
                policy.name.span,
                message,
                "start it with a clause such as `match Pod`",
            );
        }
        if all.len() > 1
            && let Some(every) = all.iter().find(|matched| matched.resource.kind == "*")
        {
            let message = "`*` cannot be matched together with other kinds";
            self.refuse(Code::BadClause, every.span, message, "use two policies");
        }
        all
    }

    fn can_be_matched(&mut self, kind: &KindName, resource: &Resource, operations: &[Operation]) {
        let name = &kind.name;
        if let Some(missing) = operations
            .iter()
            .find(|each| !resource.operations.contains(each))
        {
            let offered: Vec<String> = resource
                .operations
                .iter()
                .map(|each| format!("`{each}`"))
                .collect();
            let message = format!("`{}` has no {missing} operation", name.text);
            self.refuse(
                Code::BadClause,
                name.span,
                message,
                format!("it has {}", offered.join(", ")),
            );
        } else if resource.is_exempt_from_policies() {
            let message = format!("the server runs no policy on `{}`", name.text);
            self.refuse(
                Code::BadClause,
                name.span,
                message,
                "limit it with RBAC instead",
            );
        }
    }

    /// A Pod's containers and resources can also change through subresources.
    pub(super) fn with_pod_subresources(&self, matched: &[Matched]) -> Vec<Matched> {
        let mut all = matched.to_vec();
        let pod = matched
            .iter()
            .find(|each| each.resource.name() == "pods" && each.resource.is_builtin());
        let Some(pod) = pod.filter(|pod| pod.named_operations.is_empty()) else {
            return all;
        };
        for name in ["ephemeralcontainers", "resize"] {
            if let Some(resource) = self.catalog.subresource(&pod.resource, name)
                && !matched
                    .iter()
                    .any(|each| each.resource.is_same_endpoint(&resource))
            {
                all.push(Matched {
                    resource,
                    ..pod.clone()
                });
            }
        }
        all
    }
}
