//! Policies that refuse what a cluster's own components have to do.

use super::request::GeneratedRequest;
use crate::admission::{Denial, FailureCause, Order};
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::Operation;
use crate::object::{Value, object};
use crate::verify::Compiled;

/// A request without which a cluster stops working.
struct VitalRequest {
    api_version: &'static str,
    kind: &'static str,
    operation: Operation,
    namespace: &'static str,
    user: &'static str,
    group: &'static str,
    consequence: &'static str,
}

const VITAL_REQUESTS: [VitalRequest; 3] = [
    VitalRequest {
        api_version: "coordination.k8s.io/v1",
        kind: "Lease",
        operation: Operation::Update,
        namespace: "kube-system",
        user: "system:apiserver",
        group: "system:masters",
        consequence: "the API server cannot renew its Lease in `kube-system`",
    },
    VitalRequest {
        api_version: "coordination.k8s.io/v1",
        kind: "Lease",
        operation: Operation::Create,
        namespace: "kube-node-lease",
        user: "system:node:example",
        group: "system:nodes",
        consequence: "a node cannot take its Lease in `kube-node-lease`",
    },
    VitalRequest {
        api_version: "v1",
        kind: "Node",
        operation: Operation::Create,
        namespace: "",
        user: "system:node:example",
        group: "system:nodes",
        consequence: "a node cannot register, since no namespace selector leaves out a Node",
    },
];

fn denial(policy: &Compiled, request: &GeneratedRequest) -> Option<Denial> {
    let outcome = request.admit(&policy.catalog, &policy.policies, Order::default())?;
    outcome.denial.filter(|denial| denial.policy.is_some())
}

/// Without its params such a policy keeps a cluster's own components from starting.
pub(super) fn blocks_kube_system(policy: &Compiled) -> Option<Diagnostic> {
    let span = policy.params()?.span;
    let mut request =
        GeneratedRequest::plain(policy.catalog.by_kind("v1", "Pod")?, Operation::Create);
    request.namespace.set("metadata.name", "kube-system");
    (denial(policy, &request)?.cause == Some(FailureCause::MissingParams)).then(|| {
        let message = "whenever these params are missing, no Pod can be created in `kube-system`";
        Diagnostic::new(Code::BlocksKubeSystem, span, message)
            .help("add `optional`, `on error ignore` or `skip namespaces \"kube-system\"`")
    })
}

/// An author who names Node means its requests. One who writes `*` hardly does.
pub(super) fn blocks_control_plane(policy: &Compiled) -> Option<Diagnostic> {
    let mut matched = policy.targets.iter().map(|target| &target.resource);
    let matches_all = matched.any(|resource| resource.kind == "*");
    let mut vital = VITAL_REQUESTS
        .iter()
        .filter(|vital| matches_all || vital.kind == "Lease");
    vital.find_map(|vital| {
        let denial = denial(policy, &vital.sent_to(policy)?)?;
        let message = format!("with `{}`, {}", policy.name, vital.consequence);
        let help = "name the kinds that you mean, or add `unless \
                    request.userInfo.username.startsWith(\"system:\")`";
        let found = Diagnostic::new(Code::BlocksControlPlane, policy.span, message);
        Some(found.detail(denial.message).help(help))
    })
}

impl VitalRequest {
    /// With the policy's params in place. None if it does not match the kind.
    fn sent_to(&self, policy: &Compiled) -> Option<GeneratedRequest> {
        let resource = policy.catalog.by_kind(self.api_version, self.kind)?;
        policy.targets_for(resource).next()?;
        let mut request = GeneratedRequest {
            params: GeneratedRequest::selected(resource, self.operation, &[policy], 0).params,
            user: object! { "username" => self.user, "groups" => Value::from_iter([self.group]) },
            ..GeneratedRequest::plain(resource, self.operation)
        };
        if resource.namespaced {
            request.namespace.set("metadata.name", self.namespace);
        }
        Some(request)
    }
}
