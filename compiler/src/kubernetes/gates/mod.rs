//! Feature gates: which there are, how each release has them, and what they keep from being stored.
//!
//! Ask `release.enables(Gate::…)`.

mod fields;
mod settings;
mod table;

use std::sync::LazyLock;

pub(crate) use fields::{GatedFields, Removal};
pub(crate) use settings::{BadGate, GateSettings};

use super::Release;
use table::KnownGate;

macro_rules! gates {
    ($($name:ident,)*) => {
        /// A gate that changes admitc's answers, under Kubernetes' name for it. Its default in each
        /// release comes from `compiler/schemas/gates.tsv`, which lists all others too.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Gate {
            $($name,)*
        }

        impl Gate {
            pub(super) const ALL: &[Self] = &[$(Self::$name,)*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$name => stringify!($name),)*
                }
            }
        }
    };
}

gates! {
    AtomicWriteVolumeUserFields,
    CRDObservedGenerationTracking,
    CSIServiceAccountTokenSecrets,
    CSIVolumeHealth,
    ClusterTrustBundleProjection,
    ContainerRestartRules,
    ContainerStopSignals,
    CoordinatedLeaderElection,
    CrossNamespaceVolumeDataSource,
    DRAAdminAccess,
    DRAConsumableCapacity,
    DRADerivedAttributes,
    DRADeviceBindingConditions,
    DRADeviceCompatibilityGroups,
    DRADeviceTaints,
    DRAExtendedResource,
    DRAListTypeAttributes,
    DRANodeAllocatableResources,
    DRAOptionalNodeOperations,
    DRAPartitionableDevices,
    DRAPartitionableDevicesType,
    DRAPrioritizedList,
    DRAResourceClaimDeviceStatus,
    DeploymentReplicaSetTerminatingReplicas,
    EmptyDirVolumeMode,
    EnvFiles,
    EvictionRequestAPI,
    GRPCContainerProbeTLS,
    GenericWorkload,
    H2CContainerProbe,
    HPAConfigurableTolerance,
    HPAGeneration,
    HPAScaleToZero,
    HostnameOverride,
    ImageVolume,
    ImageVolumeWithDigest,
    InPlacePodLevelResourcesVerticalScaling,
    InPlacePodVerticalScalingInitContainers,
    InPlacePodVerticalScalingMemoryBackedVolumes,
    InPlacePodVerticalScalingSchedulerPreemption,
    ManifestBasedAdmissionControlConfig,
    MatchLabelKeysInPodTopologySpread,
    MaxUnavailableStatefulSet,
    MutableCSINodeAllocatableCount,
    MutablePodResourcesForSuspendedJobs,
    MutableSchedulingDirectivesForSuspendedJobs,
    MutatingAdmissionPolicy,
    NodeDeclaredFeatures,
    PodCertificateRequest,
    PodLevelResources,
    PodLevelResourcesFixDefaulting,
    PodLevelResourcesFixKubeletQOSClass,
    PodTopologyLabelsAdmission,
    PreferSameTrafficDistribution,
    RelaxedServiceNameValidation,
    ResourceHealthStatus,
    ResourceHealthStatusMessage,
    SELinuxChangePolicy,
    ServiceCIDRStatusFieldWiping,
    StatefulSetRecreateStrategy,
    StrictIPCIDRValidation,
    SupplementalGroupsPolicy,
    TaintTolerationComparisonOperators,
    UserNamespacesSupport,
    VolumeBindMountOptions,
    VolumeLimitScaling,
    WorkloadWithJob,
}

impl Gate {
    /// None only if the name is misspelt, which a test rules out.
    fn known(self) -> Option<&'static KnownGate> {
        static ROWS: LazyLock<Vec<Option<&KnownGate>>> = LazyLock::new(|| {
            let names = Gate::ALL.iter().map(|gate| gate.name());
            names.map(KnownGate::named).collect()
        });
        *ROWS.get(self as usize)?
    }

    /// Whether the release's servers take its name.
    pub(crate) fn exists_in(self, release: Release) -> bool {
        self.known()
            .is_some_and(|known| release.is_within(known.lifetime))
    }

    pub(super) fn is_on_by_default(self, release: Release) -> bool {
        self.known()
            .is_some_and(|known| known.is_on_by_default(release))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct GateSet([u64; 2]);

const _: () = assert!(Gate::ALL.len() <= 8 * size_of::<GateSet>());

impl GateSet {
    pub(super) const EMPTY: Self = Self([0; 2]);

    /// The word that holds a gate's bit, and that bit.
    fn position(gate: Gate) -> (usize, u64) {
        (gate as usize / 64, 1 << (gate as usize % 64))
    }

    pub(super) fn contains(self, gate: Gate) -> bool {
        let (word, bit) = Self::position(gate);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }
}

impl FromIterator<Gate> for GateSet {
    fn from_iter<T: IntoIterator<Item = Gate>>(gates: T) -> Self {
        let mut set = Self::EMPTY;
        for (word, bit) in gates.into_iter().map(Self::position) {
            if let Some(word) = set.0.get_mut(word) {
                *word |= bit;
            }
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::{Gate, GateSettings};
    use crate::kubernetes::Release;

    /// Whether it is on in 1.34 to 1.37.
    fn by_release(gate: Gate, settings: &str) -> [bool; 4] {
        let settings: GateSettings = settings.parse().unwrap();
        ["1.34", "1.35", "1.36", "1.37"].map(|name| {
            let release: Release = name.parse().unwrap();
            release.with_gates(&settings).enables(gate)
        })
    }

    #[test]
    fn every_gate_is_in_the_table() {
        for gate in Gate::ALL {
            assert!(gate.known().is_some(), "{gate:?}");
        }
    }

    #[test]
    fn a_gate_follows_its_release_unless_it_is_switched() {
        let cases = [
            (Gate::ImageVolume, "", [false, true, true, true]),
            (Gate::ImageVolume, "ImageVolume=true", [true; 4]),
            // It is locked from 1.36.
            (
                Gate::ImageVolume,
                "ImageVolume=false",
                [false, false, true, true],
            ),
            // It arrives in 1.35.
            (
                Gate::GenericWorkload,
                "GenericWorkload=true",
                [false, true, true, true],
            ),
            (Gate::WorkloadWithJob, "ImageVolume=true", [false; 4]),
            (Gate::ContainerStopSignals, "AllAlpha=true", [true; 4]),
            (
                Gate::ContainerStopSignals,
                "ContainerStopSignals=false,AllAlpha=true",
                [false; 4],
            ),
            (Gate::EnvFiles, "AllBeta=false", [false; 4]),
        ];
        for (gate, settings, expected) in cases {
            assert_eq!(by_release(gate, settings), expected, "{gate:?} {settings}");
        }
    }
}
