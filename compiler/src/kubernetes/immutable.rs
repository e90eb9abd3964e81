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

/// Why an update should leave a field as it is stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Lock {
    /// The server refuses a change, at least once the field has a value.
    Immutable,
    /// It does so if the object has `immutable: true`.
    IfMarkedImmutable,
    /// A Pod's image may change, but the container then restarts.
    Restarts,
}

/// The lock on this path, on something around it, or on something inside it.
pub(crate) fn lock(resource: &Resource, path: &[&str]) -> Option<Lock> {
    let is_locked = match (resource.struct_id(), resource.subresource.as_str(), path) {
        ("core.v1.Pod", "", ["spec", "containers" | "initContainers", _, "image"]) => {
            return Some(Lock::Restarts);
        }
        ("core.v1.ConfigMap" | "core.v1.Secret", "", ["data" | "binaryData", ..]) => {
            return Some(Lock::IfMarkedImmutable);
        }
        ("core.v1.Pod", "", ["spec", "tolerations" | "activeDeadlineSeconds", ..])
        | ("core.v1.Pod", "ephemeralcontainers", ["spec", "ephemeralContainers", _, ..]) => true,
        ("core.v1.PersistentVolume", "", ["spec", field, ..]) => {
            !CHANGEABLE_IN_VOLUME.contains(field)
        }
        (_, "", _) if !resource.is_builtin() => resource
            .openapi
            .as_ref()
            .is_some_and(|openapi| has_transition_rule(openapi, path)),
        (id, "", _) => set_once(id).iter().any(|field| overlaps(field, path)),
        _ => false,
    };
    (is_locked || is_frozen(resource, path)).then_some(Lock::Immutable)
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

/// Locked fields beyond [`fields`]. Some may still be filled in, or change along with another.
fn set_once(struct_id: &str) -> &'static [&'static str] {
    match struct_id {
        "core.v1.Service" => &[
            "spec.clusterIP",
            "spec.clusterIPs",
            "spec.healthCheckNodePort",
            "spec.ipFamilies",
            "spec.loadBalancerClass",
        ],
        "core.v1.Node" => &["spec.podCIDR", "spec.podCIDRs", "spec.providerID"],
        "core.v1.ResourceQuota" => &["spec.scopes"],
        "apps.v1.ControllerRevision" => &["data"],
        "discovery.v1.EndpointSlice" => &["addressType"],
        "node.v1.RuntimeClass" => &["handler"],
        "storage.v1.CSIDriver" => &["spec.attachRequired", "spec.volumeLifecycleModes"],
        "storage.v1.VolumeAttributesClass" => &["driverName", "parameters"],
        // Only a bound claim can grow, and only if its class allows.
        "core.v1.PersistentVolumeClaim"
        | "networking.v1.IPAddress"
        | "networking.v1.ServiceCIDR"
        | "resource.v1.ResourceClaim"
        | "resource.v1.ResourceClaimTemplate"
        | "storage.v1.VolumeAttachment" => &["spec"],
        _ => &[],
    }
}

/// Whether a rule of a CRD compares the value at `path` with the stored one.
fn has_transition_rule(openapi: &Value, path: &[&str]) -> bool {
    let rules = openapi.field("x-kubernetes-validations").items().iter();
    let mut stored = rules.flat_map(|rule| stored_fields(rule.field("rule").text()));
    let properties = openapi.field("properties");
    let elements = ["items", "additionalProperties"].map(|key| openapi.field(key));
    let elements = elements.into_iter().filter(|each| each.as_map().is_some());
    match path.split_first() {
        None => {
            let mut inside = elements.chain(properties.entries().iter().map(|(_, each)| each));
            stored.next().is_some() || inside.any(|each| has_transition_rule(each, &[]))
        }
        Some((step, rest)) => {
            let mut inside = elements.chain(properties.get(step));
            stored.any(|fields| fields.iter().zip(path).all(|(a, b)| a == b))
                || inside.any(|each| has_transition_rule(each, rest))
        }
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
