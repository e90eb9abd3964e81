//! Which fields cannot change after creation.

use super::Resource;
use crate::object::Value;

/// Dotted paths that no update may change. Pods and Job templates have finer rules, in
/// [`is_frozen`].
pub(crate) fn fields(resource: &Resource) -> &'static [&'static str] {
    match resource.struct_id() {
        "apps.v1.Deployment" | "apps.v1.DaemonSet" | "apps.v1.ReplicaSet" => &["spec.selector"],
        "apps.v1.StatefulSet" => &[
            "spec.selector",
            "spec.serviceName",
            "spec.volumeClaimTemplates",
            "spec.podManagementPolicy",
        ],
        "batch.v1.Job" => &[
            "spec.selector",
            "spec.completionMode",
            "spec.podFailurePolicy",
            "spec.backoffLimitPerIndex",
            "spec.managedBy",
            "spec.successPolicy",
        ],
        "core.v1.Secret" => &["type"],
        "core.v1.PersistentVolumeClaim" => {
            &["spec.accessModes", "spec.volumeMode", "spec.selector"]
        }
        "rbac.v1.RoleBinding" | "rbac.v1.ClusterRoleBinding" => &["roleRef"],
        "storage.v1.StorageClass" => &[
            "provisioner",
            "parameters",
            "reclaimPolicy",
            "volumeBindingMode",
        ],
        "scheduling.v1.PriorityClass" => &["value", "preemptionPolicy"],
        "networking.v1.IngressClass" => &["spec.controller"],
        _ => &[],
    }
}

/// Whether a write to this path can make the server refuse an update. `*` stands for any index or
/// key.
pub(crate) fn is_frozen(resource: &Resource, path: &[&str]) -> bool {
    match (resource.struct_id(), resource.subresource.as_str(), path) {
        (_, _, ["metadata", "name" | "uid" | "creationTimestamp"]) => true,
        ("core.v1.Pod", "", ["spec", "containers" | "initContainers", _, "image"]) => false,
        (
            "core.v1.Pod",
            "",
            ["spec", "tolerations"] | ["spec", "activeDeadlineSeconds" | "schedulingGates", ..],
        ) => false,
        ("core.v1.Pod", "", ["spec", "tolerations", _, "tolerationSeconds"]) => false,
        ("core.v1.Pod", "", ["spec", ..])
        | ("batch.v1.Job", "", ["spec", "template" | "completions", ..]) => true,
        (
            "core.v1.PersistentVolumeClaim",
            "",
            [
                "spec",
                "storageClassName" | "dataSource" | "dataSourceRef",
                ..,
            ],
        ) => true,
        (_, "", _) => fields(resource).iter().any(|frozen| overlaps(frozen, path)),
        _ => false,
    }
}

/// Whether one path is the other, or leads to it.
fn overlaps(dotted: &str, path: &[&str]) -> bool {
    dotted.split('.').zip(path).all(|(a, b)| a == *b)
}

/// Why an update should leave a field as it is stored, from the weakest reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lock {
    /// The server refuses a change if the object has `immutable: true`.
    IfMarkedImmutable,
    /// It takes only some changes, such as filling the field in, or growing a bound claim.
    Restricted,
    /// A Pod's image may change, but the container then restarts.
    Restarts,
    Immutable,
}

/// The lock on this path, on something around it, or on something inside it.
pub(crate) fn lock(resource: &Resource, path: &[&str]) -> Option<Lock> {
    match (resource.struct_id(), resource.subresource.as_str(), path) {
        _ if is_frozen(resource, path) => Some(Lock::Immutable),
        (_, "", ["metadata", "deletionGracePeriodSeconds"]) => Some(Lock::Immutable),
        ("core.v1.Pod", "", ["spec", "containers" | "initContainers", _, "image"]) => {
            Some(Lock::Restarts)
        }
        ("core.v1.Pod", "ephemeralcontainers", ["spec", "ephemeralContainers", _, ..]) => {
            Some(Lock::Immutable)
        }
        ("core.v1.PersistentVolume", "", ["spec", field, ..]) => {
            (!CHANGEABLE_IN_VOLUME.contains(field)).then_some(Lock::Immutable)
        }
        (_, "", _) if !resource.is_builtin() => lock_by_rules(resource.openapi.as_ref()?, path),
        (id, "", _) => {
            let rows = OTHER_LOCKS.iter().filter(|(own, ..)| *own == id);
            let on_path =
                rows.filter(|(_, _, fields)| fields.iter().any(|each| overlaps(each, path)));
            on_path.map(|(_, lock, _)| *lock).max()
        }
        _ => None,
    }
}

/// The rest of a PersistentVolume's spec says where the volume is.
const CHANGEABLE_IN_VOLUME: [&str; 7] = [
    "accessModes",
    "capacity",
    "claimRef",
    "mountOptions",
    "persistentVolumeReclaimPolicy",
    "storageClassName",
    "volumeAttributesClassName",
];

/// Locks beyond [`is_frozen`], by struct id. A rule may write these fields with `on update`.
const OTHER_LOCKS: &[(&str, Lock, &[&str])] = &[
    ("core.v1.Pod", Lock::Immutable, &["spec.tolerations"]),
    (
        "core.v1.Pod",
        Lock::Restricted,
        &["spec.activeDeadlineSeconds"],
    ),
    (
        "core.v1.ConfigMap",
        Lock::IfMarkedImmutable,
        &["data", "binaryData"],
    ),
    ("core.v1.Secret", Lock::IfMarkedImmutable, &["data"]),
    ("core.v1.PersistentVolumeClaim", Lock::Restricted, &["spec"]),
    (
        "core.v1.Service",
        Lock::Restricted,
        &[
            "spec.clusterIP",
            "spec.clusterIPs",
            "spec.healthCheckNodePort",
            "spec.ipFamilies",
            "spec.loadBalancerClass",
        ],
    ),
    (
        "core.v1.Node",
        Lock::Restricted,
        &["spec.podCIDR", "spec.podCIDRs", "spec.providerID"],
    ),
    ("core.v1.ResourceQuota", Lock::Immutable, &["spec.scopes"]),
    ("apps.v1.ControllerRevision", Lock::Immutable, &["data"]),
    ("batch.v1.Job", Lock::Restricted, &["spec.scheduling"]),
    (
        "certificates.v1.ClusterTrustBundle",
        Lock::Immutable,
        &["spec.signerName"],
    ),
    (
        "certificates.v1.PodCertificateRequest",
        Lock::Immutable,
        &["spec"],
    ),
    (
        "discovery.v1.EndpointSlice",
        Lock::Immutable,
        &["addressType"],
    ),
    ("networking.v1.IPAddress", Lock::Immutable, &["spec"]),
    ("networking.v1.ServiceCIDR", Lock::Restricted, &["spec"]),
    ("node.v1.RuntimeClass", Lock::Immutable, &["handler"]),
    ("resource.v1.ResourceClaim", Lock::Immutable, &["spec"]),
    (
        "resource.v1.ResourceClaimTemplate",
        Lock::Immutable,
        &["spec"],
    ),
    (
        "storage.v1.CSIDriver",
        Lock::Immutable,
        &["spec.attachRequired", "spec.volumeLifecycleModes"],
    ),
    ("storage.v1.VolumeAttachment", Lock::Immutable, &["spec"]),
    (
        "storage.v1.VolumeAttributesClass",
        Lock::Immutable,
        &["driverName", "parameters"],
    ),
    (
        "storagemigration.v1.StorageVersionMigration",
        Lock::Immutable,
        &["spec"],
    ),
];

/// From the rules of a CRD that compare the value at `path` with the stored one.
fn lock_by_rules(openapi: &Value, path: &[&str]) -> Option<Lock> {
    let rules = openapi.field("x-kubernetes-validations").items().iter();
    let is_on_path = |fields: Vec<&str>| fields.iter().zip(path).all(|(a, b)| a == b);
    let own = rules
        .map(|rule| rule.field("rule").text())
        .filter(|rule| stored_fields(rule).any(is_on_path))
        .map(lock_of_rule);
    let (step, rest) = match path.split_first() {
        Some((step, rest)) => (Some(*step), rest),
        None => (None, path),
    };
    let properties = openapi.field("properties").entries().iter();
    let properties = properties.filter(|(name, _)| step.is_none_or(|step| name == step));
    let inside = ["items", "additionalProperties"]
        .map(|key| openapi.field(key))
        .into_iter()
        .filter(|each| each.as_map().is_some())
        .chain(properties.map(|(_, schema)| schema));
    own.chain(inside.filter_map(|each| lock_by_rules(each, rest)))
        .max()
}

/// Anything but equality leaves room for some change.
fn lock_of_rule(rule: &str) -> Lock {
    if ["<", ">", "||", " ? ", " in ", "!="]
        .iter()
        .any(|each| rule.contains(each))
        || !rule.contains("==")
    {
        Lock::Restricted
    } else {
        Lock::Immutable
    }
}

/// For each `oldSelf` in a rule, the fields that are selected from it.
fn stored_fields(rule: &str) -> impl Iterator<Item = Vec<&str>> {
    rule.split("oldSelf").skip(1).map(|after| {
        let is_in_chain = |c: char| c.is_alphanumeric() || "_.?(".contains(c);
        let chain = after.split(|c| !is_in_chain(c)).next().into_iter();
        let steps = chain.flat_map(|chain| chain.split('.').skip(1));
        steps
            .map(|step| step.trim_start_matches('?'))
            .take_while(|step| !step.contains('('))
            .collect()
    })
}
