//! Fields that the server drops because their feature gate is off by default.

use super::{Lifetime, Release};

struct Gate {
    name: &'static str,
    is_off: Lifetime,
    /// Each is a struct's id and the name of a field.
    fields: &'static [&'static str],
}

const fn off_until(last: u8, name: &'static str, fields: &'static [&'static str]) -> Gate {
    Gate {
        name,
        is_off: Lifetime::between(0, last),
        fields,
    }
}

const GATES: &[Gate] = &[
    off_until(34, "ImageVolume", &["core.v1.Volume.image"]),
    off_until(
        34,
        "HostnameOverride",
        &["core.v1.PodSpec.hostnameOverride"],
    ),
    off_until(34, "EnvFiles", &["core.v1.EnvVarSource.fileKeyRef"]),
    off_until(
        34,
        "ContainerRestartRules",
        &["core.v1.Container.restartPolicyRules"],
    ),
    off_until(
        34,
        "HPAConfigurableTolerance",
        &["autoscaling.v2.HPAScalingRules.tolerance"],
    ),
    off_until(35, "DRADeviceTaints", &["resource.v1.Device.taints"]),
    off_until(
        35,
        "DRAPartitionableDevices",
        &[
            "resource.v1.ResourceSliceSpec.sharedCounters",
            "resource.v1.ResourceSliceSpec.perDeviceNodeSelection",
            "resource.v1.Device.allNodes",
            "resource.v1.Device.consumesCounters",
            "resource.v1.Device.nodeName",
            "resource.v1.Device.nodeSelector",
        ],
    ),
    off_until(
        36,
        "PodCertificateRequest",
        &["core.v1.VolumeProjection.podCertificate"],
    ),
    off_until(
        36,
        "ClusterTrustBundleProjection",
        &["core.v1.VolumeProjection.clusterTrustBundle"],
    ),
    off_until(
        36,
        "MaxUnavailableStatefulSet",
        &["apps.v1.RollingUpdateStatefulSetStrategy.maxUnavailable"],
    ),
    off_until(
        37,
        "ContainerStopSignals",
        &["core.v1.Lifecycle.stopSignal"],
    ),
    off_until(
        37,
        "GenericWorkload",
        &[
            "core.v1.PodSpec.workloadRef",
            "core.v1.PodSpec.schedulingGroup",
        ],
    ),
    off_until(
        37,
        "EmptyDirVolumeMode",
        &["core.v1.EmptyDirVolumeSource.mode"],
    ),
    off_until(
        37,
        "AtomicWriteVolumeUserFields",
        &[
            "core.v1.ClusterTrustBundleProjection.user",
            "core.v1.ConfigMapVolumeSource.defaultUser",
            "core.v1.DownwardAPIVolumeFile.user",
            "core.v1.DownwardAPIVolumeSource.defaultUser",
            "core.v1.KeyToPath.user",
            "core.v1.PodCertificateProjection.user",
            "core.v1.ProjectedVolumeSource.defaultUser",
            "core.v1.SecretVolumeSource.defaultUser",
            "core.v1.ServiceAccountTokenProjection.user",
        ],
    ),
    off_until(
        37,
        "VolumeBindMountOptions",
        &["core.v1.VolumeMount.bindMountOptions"],
    ),
    off_until(37, "H2CContainerProbe", &["core.v1.HTTPGetAction.protocol"]),
    off_until(37, "GRPCContainerProbeTLS", &["core.v1.GRPCAction.mode"]),
    off_until(
        37,
        "EvictionRequestAPI",
        &["core.v1.PodSpec.evictionResponders"],
    ),
];

/// The name of the gate that keeps this release from storing a field of a built-in struct.
pub(crate) fn closed_gate(release: Release, struct_id: &str, field: &str) -> Option<&'static str> {
    let is_the_field = |each: &&str| each.rsplit_once('.') == Some((struct_id, field));
    let mut closed = GATES.iter().filter(|gate| release.is_within(gate.is_off));
    let gate = closed.find(|gate| gate.fields.iter().any(is_the_field))?;
    Some(gate.name)
}

#[cfg(test)]
mod tests {
    use super::GATES;
    use crate::kubernetes::builtin_schema;

    #[test]
    fn every_gated_field_is_in_the_schemas() {
        for path in GATES.iter().flat_map(|gate| gate.fields) {
            let is_known = path
                .rsplit_once('.')
                .is_some_and(|(id, field)| builtin_schema(id).field(field).is_some());
            assert!(is_known, "{path}");
        }
    }
}
