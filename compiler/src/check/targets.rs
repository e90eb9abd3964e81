//! Checks the `match` clauses, which give the resources that a policy's body is checked for.

use std::sync::Arc;

use super::Checker;
use super::outline::PlacedClause;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::{Delivery, Operation, POLICY_API_V1, Resource};
use crate::syntax::{ClauseKind, KindName, Name};

/// A resource that a policy matches.
#[derive(Clone)]
pub(super) struct Matched {
    pub(super) resource: Arc<Resource>,
    pub(super) operations: Vec<Operation>,
    /// Whether an `on` lists `update`.
    pub(super) names_update: bool,
    pub(super) names_version: bool,
    pub(super) span: Span,
}

impl Matched {
    /// `named` is empty without `on`.
    fn new(resource: Arc<Resource>, kind: &KindName, named: &[Operation]) -> Self {
        let mut operations = named.to_vec();
        if named.is_empty() {
            let offered = resource.operations.iter().copied();
            operations.extend(offered.filter(|operation| *operation != Operation::Delete));
        }
        Self {
            resource,
            operations,
            names_update: named.contains(&Operation::Update),
            names_version: kind.api_version.is_some(),
            span: kind.name.span,
        }
    }
}

/// A resource that is named twice is matched once, on the operations of both.
fn add(all: &mut Vec<Matched>, mut new: Matched) {
    if let Some(position) = all
        .iter()
        .position(|known| known.resource.is_same_endpoint(&new.resource))
    {
        let known = all.remove(position);
        new.operations.extend(known.operations);
        new.names_update |= known.names_update;
    }
    new.operations.sort();
    new.operations.dedup();
    all.push(new);
}

impl Checker<'_> {
    pub(super) fn matched(&mut self, policy: &Name, clauses: &[PlacedClause<'_>]) -> Vec<Matched> {
        let mut all: Vec<Matched> = Vec::new();
        let mut has_clause = false;
        for PlacedClause { clause, .. } in clauses {
            let ClauseKind::Match { kinds, operations } = &clause.kind else {
                continue;
            };
            has_clause = true;
            for kind in kinds {
                for resource in self.resources(kind) {
                    self.can_be_matched(kind, &resource, operations);
                    add(&mut all, Matched::new(resource, kind, operations));
                }
            }
        }
        if !has_clause {
            let message = "the policy does not say what it applies to";
            self.refuse(
                Code::BadClause,
                policy.span,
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
        } else if resource.is_review() {
            let message = format!("the server runs no policy on `{}`", name.text);
            self.refuse(
                Code::BadClause,
                name.span,
                message,
                "limit it with RBAC instead",
            );
        } else if resource.holds_policies() {
            self.can_guard_policies(kind, resource);
        }
    }

    fn can_guard_policies(&mut self, kind: &KindName, resource: &Resource) {
        let name = &kind.name;
        if self.delivery == Delivery::Api {
            let message = format!("the server runs only static policies on `{}`", name.text);
            let help = "set `format = \"static\"` in admitc.toml, or limit it with RBAC";
            self.refuse(Code::BadClause, name.span, message, help);
        } else if let Some(version) = &kind.api_version
            && resource.api_version != POLICY_API_V1
        {
            let message = format!(
                "this matches nothing unless `--runtime-config` turns `{}` on",
                version.text
            );
            let found = Diagnostic::new(Code::ApiNeedsOptIn, version.span, message);
            self.report(found.help("name no version, which matches all that are served"));
        }
    }

    /// A Pod's containers and resources can also change through subresources.
    pub(super) fn with_pod_subresources(&self, matched: &[Matched]) -> Vec<Matched> {
        let mut all = matched.to_vec();
        let pod = matched.iter().find(|each| each.resource.is_pod());
        let Some(pod) = pod.filter(|pod| pod.operations.contains(&Operation::Update)) else {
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
                    operations: vec![Operation::Update],
                    ..pod.clone()
                });
            }
        }
        all
    }
}
