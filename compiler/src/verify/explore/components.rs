//! Policies that refuse what a cluster's own components have to do.

use super::request::GeneratedRequest;
use crate::admission::{Denial, FailureCause};
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Overlap, Path, Root};
use crate::kubernetes::Operation;
use crate::object::{Value, object};
use crate::verify::Compiled;

/// A request without which a cluster stops working.
struct VitalRequest {
    api_version: &'static str,
    kind: &'static str,
    operation: Operation,
    namespace: &'static str,
    name: &'static str,
    user: &'static str,
    group: &'static str,
    consequence: &'static str,
}

const NODE_NAME: &str = "ip-10-0-0-1.example.internal";

const VITAL_REQUESTS: [VitalRequest; 3] = [
    VitalRequest {
        api_version: "coordination.k8s.io/v1",
        kind: "Lease",
        operation: Operation::Update,
        namespace: "kube-system",
        name: "apiserver-c7uylvfxlbqccnk6myfkwetzze",
        user: "system:apiserver",
        group: "system:masters",
        consequence: "the API server cannot renew its Lease in `kube-system`",
    },
    VitalRequest {
        api_version: "coordination.k8s.io/v1",
        kind: "Lease",
        operation: Operation::Create,
        namespace: "kube-node-lease",
        name: NODE_NAME,
        user: "system:node:example",
        group: "system:nodes",
        consequence: "a node cannot take its Lease in `kube-node-lease`",
    },
    VitalRequest {
        api_version: "v1",
        kind: "Node",
        operation: Operation::Create,
        namespace: "",
        name: NODE_NAME,
        user: "system:node:example",
        group: "system:nodes",
        consequence: "a node cannot register, since no namespace selector leaves out a Node",
    },
];

fn denial(policy: &Compiled, request: &GeneratedRequest) -> Option<Denial> {
    let outcome = request.admit_under(policy)?;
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

/// The policy cannot get its params while it insists on them.
pub(super) fn refuses_own_params(policy: &Compiled) -> Option<Diagnostic> {
    let params = policy.params()?;
    let mut creation =
        GeneratedRequest::selected(&params.resource, Operation::Create, &[policy], 0);
    creation.object = creation.params.pop()?;
    let mut requests = Vec::new();
    // Nothing says which labels another namespace has.
    if let Some(name) = params.reference.get("namespace") {
        let mut of_namespace = GeneratedRequest::plain(
            policy.catalog.by_kind("v1", "Namespace")?,
            Operation::Create,
        );
        of_namespace.object.set("metadata.name", name.clone());
        creation.namespace = of_namespace.object.clone();
        requests.push(of_namespace);
    }
    requests.push(creation);
    let refused = requests.iter().find(|request| {
        denial(policy, request).is_some_and(|each| each.cause == Some(FailureCause::MissingParams))
    })?;
    let message = format!(
        "while these params are missing, the policy refuses the {} that is needed for them",
        refused.resource.kind
    );
    let help = "add `optional`, or keep the policy from it with `skip namespaces` or `select`";
    Some(Diagnostic::new(Code::RefusesOwnParams, params.span, message).help(help))
}

/// A Deployment finds its ReplicaSet by comparing templates.
pub(super) fn changes_replica_set(policy: &Compiled) -> Option<Diagnostic> {
    let template = Path::new(Root::Object, ["spec", "template"]);
    let target = policy.writing_targets().find(|target| {
        let mut written = target.accesses.writes.iter().map(|write| &write.path);
        target.resource.holds("apps.v1.ReplicaSet")
            && target.resource.subresource.is_empty()
            && written.any(|path| path.overlap(&template) != Overlap::Disjoint)
    })?;
    let signs_of_owner = [
        Path::new(Root::Object, ["metadata", "ownerReferences"]),
        Path::new(Root::Object, ["metadata", "labels", "pod-template-hash"]),
        Path::new(Root::Request, ["userInfo"]),
    ];
    let may_spare_owned = target.accesses.reads.iter().any(|read| {
        signs_of_owner
            .iter()
            .any(|sign| read.path.truncated(sign.steps.len()) == *sign)
    });
    if may_spare_owned {
        let mut request =
            GeneratedRequest::selected(&target.resource, Operation::Create, &[policy], 0);
        make_owned(&mut request);
        let outcome = request.admit_under(policy)?;
        if outcome.object.at("spec.template") == outcome.before_policies.at("spec.template") {
            return None;
        }
    }
    let message = format!(
        "`{}` changes a ReplicaSet's template, so its Deployment keeps making new ones",
        policy.name
    );
    let help = "match `workloads` or `Pod` instead, or add `unless has(metadata.ownerReferences)`";
    Some(Diagnostic::new(Code::ReplicaSetTemplate, policy.span, message).help(help))
}

/// As the Deployment controller sends a ReplicaSet.
fn make_owned(request: &mut GeneratedRequest) {
    let owner = object! {
        "apiVersion" => "apps/v1",
        "kind" => "Deployment",
        "name" => "example",
        "uid" => "1",
        "controller" => true,
    };
    request.object.set("metadata.ownerReferences", vec![owner]);
    request
        .object
        .set("metadata.labels.pod-template-hash", "5d59d67564");
    request.user = object! {
        "username" => "system:serviceaccount:kube-system:deployment-controller",
        "groups" => Value::from_iter(["system:serviceaccounts", "system:serviceaccounts:kube-system"]),
    };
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
        for object in [&mut request.object, &mut request.old] {
            if !object.is_null() {
                object.set("metadata.name", self.name);
            }
        }
        if resource.namespaced {
            request.namespace.set("metadata.name", self.namespace);
        }
        Some(request)
    }
}
