//! Which fields of built-in kinds cannot change after creation.

use super::Resource;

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
