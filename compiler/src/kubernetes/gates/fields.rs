//! Fields that the server drops while their feature gate is off, as the `dropDisabled…` functions
//! of its registries do. Both the warning about writes and the evaluator go by this table.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::Gate;
use crate::kubernetes::{Field, Lifetime, Release, Resource, Struct};

/// Fields that go together. An update keeps them all if the stored object has any of them.
#[derive(Debug)]
pub(crate) struct GatedFields {
    pub(crate) gate: Gate,
    /// Each is a struct's id and the name of a field.
    fields: &'static [&'static str],
    pub(crate) removal: Removal,
    scope: Scope,
    /// The releases that drop them. Earlier ones keep them whatever the gate says.
    lifetime: Lifetime,
}

type NamedField = (&'static str, &'static GatedFields);

/// The endpoints that drop them.
#[derive(Clone, Copy, Debug)]
enum Scope {
    Everywhere,
    /// Only the kind with this struct's id, though others hold the fields too.
    Kind(&'static str),
    /// No subresource.
    MainResource,
}

/// What goes when a field is dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Removal {
    Field,
    /// The field, unless it is the `restartPolicy: Always` that makes an init container a sidecar.
    UnlessSidecar,
    /// The field, and its struct if that holds nothing else.
    EmptiedOwner,
    /// The struct that holds the field.
    Owner,
    /// The volume that holds the field, and every mount of it.
    VolumeAndMounts,
}

const fn behind(gate: Gate, fields: &'static [&'static str]) -> GatedFields {
    GatedFields {
        gate,
        fields,
        removal: Removal::Field,
        scope: Scope::Everywhere,
        lifetime: Lifetime::ALWAYS,
    }
}

impl GatedFields {
    const fn removing(self, removal: Removal) -> Self {
        Self { removal, ..self }
    }

    const fn only_in(self, scope: Scope) -> Self {
        Self { scope, ..self }
    }

    const fn since(self, first: u8) -> Self {
        Self {
            lifetime: Lifetime::since(first),
            ..self
        }
    }

    pub(crate) fn are_dropped(&self, release: Release, resource: &Resource) -> bool {
        let is_in_scope = match self.scope {
            Scope::Everywhere => true,
            Scope::Kind(id) => resource.holds(id),
            Scope::MainResource => resource.subresource.is_empty(),
        };
        is_in_scope && release.is_within(self.lifetime) && !release.enables(self.gate)
    }

    /// The group with which the endpoint drops the field, if it does.
    pub(crate) fn dropping(
        owner: &Struct,
        field: &Field,
        release: Release,
        resource: &Resource,
    ) -> Option<&'static Self> {
        let (_, group) = Self::of(owner)
            .iter()
            .find(|(name, group)| field.name == *name && group.are_dropped(release, resource))?;
        Some(group)
    }

    /// The names of a struct's gated fields, each with its group.
    pub(crate) fn of(definition: &Struct) -> &'static [NamedField] {
        static BY_STRUCT: LazyLock<HashMap<&str, Vec<NamedField>>> = LazyLock::new(|| {
            let mut by_struct: HashMap<_, Vec<_>> = HashMap::new();
            for group in TABLE {
                for (id, name) in group.fields.iter().filter_map(|path| path.rsplit_once('.')) {
                    by_struct.entry(id).or_default().push((name, group));
                }
            }
            by_struct
        });
        match BY_STRUCT.get(definition.id.as_str()) {
            Some(fields) if definition.builtin => fields,
            _ => &[],
        }
    }
}

/// These need two gates.
const DEVICE_BINDING: &[&str] = &[
    "resource.v1.Device.bindingConditions",
    "resource.v1.Device.bindingFailureConditions",
    "resource.v1.Device.bindsToNode",
];

static TABLE: &[GatedFields] = &[
    // Pods and their templates.
    behind(Gate::ImageVolume, &["core.v1.Volume.image"]).removing(Removal::VolumeAndMounts),
    behind(
        Gate::HostnameOverride,
        &["core.v1.PodSpec.hostnameOverride"],
    ),
    behind(Gate::EnvFiles, &["core.v1.EnvVarSource.fileKeyRef"]),
    behind(
        Gate::ContainerRestartRules,
        &[
            "core.v1.Container.restartPolicy",
            "core.v1.Container.restartPolicyRules",
            "core.v1.EphemeralContainer.restartPolicy",
            "core.v1.EphemeralContainer.restartPolicyRules",
        ],
    )
    .removing(Removal::UnlessSidecar),
    behind(
        Gate::ContainerStopSignals,
        &["core.v1.Lifecycle.stopSignal"],
    )
    .removing(Removal::EmptiedOwner),
    behind(
        Gate::PodCertificateRequest,
        &["core.v1.VolumeProjection.podCertificate"],
    ),
    behind(
        Gate::ClusterTrustBundleProjection,
        &["core.v1.VolumeProjection.clusterTrustBundle"],
    ),
    behind(
        Gate::GenericWorkload,
        &[
            "core.v1.PodSpec.workloadRef",
            "core.v1.PodSpec.schedulingGroup",
        ],
    ),
    behind(
        Gate::EmptyDirVolumeMode,
        &["core.v1.EmptyDirVolumeSource.mode"],
    ),
    behind(
        Gate::AtomicWriteVolumeUserFields,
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
    behind(
        Gate::VolumeBindMountOptions,
        &["core.v1.VolumeMount.bindMountOptions"],
    ),
    behind(Gate::H2CContainerProbe, &["core.v1.HTTPGetAction.protocol"]),
    behind(Gate::GRPCContainerProbeTLS, &["core.v1.GRPCAction.mode"]),
    behind(
        Gate::EvictionRequestAPI,
        &["core.v1.PodSpec.evictionResponders"],
    ),
    behind(Gate::PodLevelResources, &["core.v1.PodSpec.resources"]),
    behind(Gate::UserNamespacesSupport, &["core.v1.PodSpec.hostUsers"]),
    behind(
        Gate::SELinuxChangePolicy,
        &["core.v1.PodSecurityContext.seLinuxChangePolicy"],
    ),
    behind(
        Gate::SupplementalGroupsPolicy,
        &[
            "core.v1.PodSecurityContext.supplementalGroupsPolicy",
            "core.v1.ContainerStatus.user",
        ],
    ),
    behind(
        Gate::MatchLabelKeysInPodTopologySpread,
        &["core.v1.TopologySpreadConstraint.matchLabelKeys"],
    ),
    // A Pod's status.
    behind(
        Gate::InPlacePodLevelResourcesVerticalScaling,
        &[
            "core.v1.PodStatus.allocatedResources",
            "core.v1.PodStatus.resources",
        ],
    ),
    behind(
        Gate::DRAExtendedResource,
        &["core.v1.PodStatus.extendedResourceClaimStatus"],
    ),
    behind(
        Gate::DRANodeAllocatableResources,
        &["core.v1.PodStatus.nodeAllocatableResourceClaimStatuses"],
    ),
    behind(Gate::CSIVolumeHealth, &["core.v1.PodStatus.volumeHealth"]),
    behind(
        Gate::ResourceHealthStatus,
        &["core.v1.ContainerStatus.allocatedResourcesStatus"],
    ),
    behind(
        Gate::ResourceHealthStatusMessage,
        &["core.v1.ResourceHealth.message"],
    ),
    behind(
        Gate::ImageVolumeWithDigest,
        &["core.v1.VolumeMountStatus.volumeStatus"],
    ),
    // Workloads.
    behind(
        Gate::MaxUnavailableStatefulSet,
        &["apps.v1.RollingUpdateStatefulSetStrategy.maxUnavailable"],
    ),
    behind(
        Gate::DeploymentReplicaSetTerminatingReplicas,
        &[
            "apps.v1.DeploymentStatus.terminatingReplicas",
            "apps.v1.ReplicaSetStatus.terminatingReplicas",
        ],
    ),
    behind(Gate::WorkloadWithJob, &["batch.v1.JobSpec.scheduling"]),
    behind(
        Gate::HPAConfigurableTolerance,
        &["autoscaling.v2.HPAScalingRules.tolerance"],
    ),
    // Storage.
    behind(
        Gate::CrossNamespaceVolumeDataSource,
        &["core.v1.TypedObjectReference.namespace"],
    )
    .removing(Removal::Owner)
    .only_in(Scope::Kind("core.v1.PersistentVolumeClaim")),
    behind(
        Gate::CSIVolumeHealth,
        &["core.v1.PersistentVolumeClaimStatus.healthStatus"],
    ),
    behind(
        Gate::CSIServiceAccountTokenSecrets,
        &["storage.v1.CSIDriverSpec.serviceAccountTokenInSecrets"],
    ),
    behind(
        Gate::VolumeLimitScaling,
        &["storage.v1.CSIDriverSpec.preventPodSchedulingIfMissing"],
    ),
    behind(
        Gate::MutableCSINodeAllocatableCount,
        &[
            "storage.v1.CSIDriverSpec.nodeAllocatableUpdatePeriodSeconds",
            "storage.v1.VolumeError.errorCode",
        ],
    ),
    // Devices.
    behind(
        Gate::DRAExtendedResource,
        &["resource.v1.DeviceClassSpec.extendedResourceName"],
    ),
    behind(Gate::DRADeviceTaints, &["resource.v1.Device.taints"]),
    behind(
        Gate::DRADeviceTaints,
        &[
            "resource.v1.DeviceSubRequest.tolerations",
            "resource.v1.ExactDeviceRequest.tolerations",
        ],
    )
    .since(35),
    behind(
        Gate::DRAPartitionableDevices,
        &[
            "resource.v1.Device.allNodes",
            "resource.v1.Device.consumesCounters",
            "resource.v1.Device.nodeName",
            "resource.v1.Device.nodeSelector",
            "resource.v1.ResourceSliceSpec.perDeviceNodeSelection",
            "resource.v1.ResourceSliceSpec.sharedCounters",
        ],
    ),
    behind(
        Gate::DRAPartitionableDevicesType,
        &["resource.v1.ResourceSliceSpec.partitionTypeAttribute"],
    ),
    behind(Gate::DRADeviceBindingConditions, DEVICE_BINDING),
    behind(Gate::DRAResourceClaimDeviceStatus, DEVICE_BINDING),
    behind(
        Gate::DRADeviceBindingConditions,
        &[
            "resource.v1.DeviceRequestAllocationResult.bindingConditions",
            "resource.v1.DeviceRequestAllocationResult.bindingFailureConditions",
        ],
    ),
    behind(
        Gate::DRAResourceClaimDeviceStatus,
        &["resource.v1.ResourceClaimStatus.devices"],
    ),
    behind(
        Gate::DRAConsumableCapacity,
        &[
            "resource.v1.AllocatedDeviceStatus.shareID",
            "resource.v1.Device.allowMultipleAllocations",
            "resource.v1.DeviceCapacity.requestPolicy",
            "resource.v1.DeviceRequestAllocationResult.consumedCapacity",
            "resource.v1.DeviceRequestAllocationResult.shareID",
            "resource.v1.DeviceSubRequest.capacity",
            "resource.v1.ExactDeviceRequest.capacity",
        ],
    ),
    behind(
        Gate::DRAConsumableCapacity,
        &["resource.v1.DeviceConstraint.distinctAttribute"],
    )
    .since(35),
    behind(
        Gate::DRADeviceCompatibilityGroups,
        &["resource.v1.DeviceCounterConsumption.compatibilityGroups"],
    ),
    behind(
        Gate::DRANodeAllocatableResources,
        &[
            "resource.v1.Device.nodeAllocatableResourceMappings",
            "resource.v1.Device.nodeAllocatableResources",
        ],
    ),
    behind(
        Gate::DRAListTypeAttributes,
        &[
            "resource.v1.DeviceAttribute.bools",
            "resource.v1.DeviceAttribute.ints",
            "resource.v1.DeviceAttribute.strings",
            "resource.v1.DeviceAttribute.versions",
        ],
    ),
    behind(
        Gate::DRAOptionalNodeOperations,
        &[
            "resource.v1.DeviceRequestAllocationResult.skipNodeOperations",
            "resource.v1.ResourceSliceSpec.skipNodeOperations",
        ],
    ),
    behind(
        Gate::DRADerivedAttributes,
        &[
            "resource.v1.DeviceSubRequest.derivedAttributes",
            "resource.v1.ExactDeviceRequest.derivedAttributes",
        ],
    ),
    behind(
        Gate::DRAPrioritizedList,
        &["resource.v1.DeviceRequest.firstAvailable"],
    ),
    behind(
        Gate::DRAAdminAccess,
        &[
            "resource.v1.DeviceRequestAllocationResult.adminAccess",
            "resource.v1.ExactDeviceRequest.adminAccess",
        ],
    ),
    // Other kinds.
    behind(
        Gate::InPlacePodVerticalScalingSchedulerPreemption,
        &["core.v1.NodeSpec.podPreemptionPolicy"],
    ),
    behind(
        Gate::NodeDeclaredFeatures,
        &["core.v1.NodeStatus.declaredFeatures"],
    )
    .only_in(Scope::MainResource),
    behind(
        Gate::SupplementalGroupsPolicy,
        &["core.v1.NodeStatus.features"],
    )
    .only_in(Scope::MainResource),
    behind(
        Gate::CoordinatedLeaderElection,
        &["coordination.v1.LeaseSpec.strategy"],
    ),
    behind(
        Gate::CoordinatedLeaderElection,
        &["coordination.v1.LeaseSpec.preferredHolder"],
    ),
    behind(
        Gate::PreferSameTrafficDistribution,
        &["discovery.v1.EndpointHints.forNodes"],
    ),
    behind(
        Gate::CRDObservedGenerationTracking,
        &[
            "apiextensions.v1.CustomResourceDefinitionCondition.observedGeneration",
            "apiextensions.v1.CustomResourceDefinitionStatus.observedGeneration",
        ],
    ),
];

#[cfg(test)]
mod tests {
    use super::TABLE;
    use crate::kubernetes::builtin_schema;

    #[test]
    fn every_gated_field_is_in_the_schemas() {
        for path in TABLE.iter().flat_map(|group| group.fields) {
            let (id, field) = path.rsplit_once('.').unwrap();
            assert!(builtin_schema(id).field(field).is_some(), "{path}");
        }
    }
}
