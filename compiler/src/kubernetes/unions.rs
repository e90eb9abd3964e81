//! Structs of which the server takes only one of several fields.

use super::Struct;

const HANDLERS: [&str; 5] = ["exec", "httpGet", "tcpSocket", "grpc", "sleep"];
const VARIABLE_SOURCES: [&str; 5] = [
    "fieldRef",
    "resourceFieldRef",
    "configMapKeyRef",
    "secretKeyRef",
    "fileKeyRef",
];

#[derive(Clone, Copy)]
pub(crate) enum Union {
    /// These fields exclude one another. A struct need not have them all.
    Of(&'static [&'static str]),
    /// All but `name` do.
    AllButName,
    /// The field is allowed only where `type` has this value.
    Tagged {
        field: &'static str,
        tag: &'static str,
    },
}

impl Union {
    pub(crate) fn of(owner: &Struct) -> Option<Self> {
        Some(match owner.id.as_str() {
            "core.v1.EnvVar" => Self::Of(&["value", "valueFrom"]),
            "core.v1.EnvVarSource" => Self::Of(&VARIABLE_SOURCES),
            "core.v1.Probe" | "core.v1.LifecycleHandler" => Self::Of(&HANDLERS),
            "core.v1.VolumeMount" => Self::Of(&["subPath", "subPathExpr"]),
            "policy.v1.PodDisruptionBudgetSpec" => Self::Of(&["minAvailable", "maxUnavailable"]),
            "core.v1.Volume" => Self::AllButName,
            "core.v1.SeccompProfile" | "core.v1.AppArmorProfile" => Self::Tagged {
                field: "localhostProfile",
                tag: "Localhost",
            },
            "apps.v1.DeploymentStrategy"
            | "apps.v1.DaemonSetUpdateStrategy"
            | "apps.v1.StatefulSetUpdateStrategy" => Self::Tagged {
                field: "rollingUpdate",
                tag: "RollingUpdate",
            },
            _ => return None,
        })
    }
}
