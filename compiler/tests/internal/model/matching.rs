//! Which requests the `match` clauses of a policy cover.

use super::Phase;
use crate::kubernetes::Operation;
use crate::syntax::{ClauseKind, KindName, Policy};

const WORKLOADS: [&str; 6] = [
    "Pod",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "Job",
    "CronJob",
];

/// Where a request goes, as `match` would spell it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Endpoint {
    pub(crate) api_version: &'static str,
    /// `Deployment` or `Deployment/scale`.
    pub(crate) name: &'static str,
}

impl Endpoint {
    fn is_named_by(self, kind: &KindName) -> bool {
        let version = kind.api_version.as_ref();
        let has_version = version.is_none_or(|version| version.text == self.api_version);
        match kind.name.text.as_str() {
            "*" => !self.name.contains('/'),
            "workloads" => WORKLOADS.contains(&self.name),
            name => name == self.name && has_version,
        }
    }

    /// The Pod, for a subresource through which its containers can change.
    fn changed_pod(self) -> Option<Self> {
        matches!(self.name, "Pod/ephemeralcontainers" | "Pod/resize").then_some(Self {
            name: "Pod",
            ..self
        })
    }
}

/// One kind of one `match` clause that covers a request.
pub(crate) struct Match<'a> {
    pub(crate) kind: &'a KindName,
    /// Empty without `on`.
    pub(crate) operations: &'a [Operation],
}

/// Each kind of each `match` clause, in order.
pub(crate) fn matches(policy: &Policy) -> Vec<Match<'_>> {
    let mut found = Vec::new();
    for clause in &policy.clauses {
        if let ClauseKind::Match { kinds, operations } = &clause.kind {
            found.extend(kinds.iter().map(|kind| Match { kind, operations }));
        }
    }
    found
}

impl Match<'_> {
    pub(crate) fn covers(&self, endpoint: Endpoint, operation: Operation, phase: Phase) -> bool {
        let names_pod = endpoint
            .changed_pod()
            .is_some_and(|pod| self.kind.name.text != "*" && pod.is_named_by(self.kind));
        let is_implied = phase == Phase::Validation && names_pod;
        let has_operation = match self.operations {
            [] => operation != Operation::Delete,
            named => named.contains(&operation),
        };
        (endpoint.is_named_by(self.kind) || is_implied) && has_operation
    }
}
