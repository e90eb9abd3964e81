//! What Kubernetes makes of a field that is left out.

use super::shapes::{is_collection, key_names};
use crate::ir::{Expr, ExprKind, Ty};

#[derive(Clone)]
pub(super) enum Meaning {
    Unknown,
    /// There is nothing for the rule to be about: a volume is of another type, or there is no
    /// stored object.
    NotApplicable,
    Unlimited,
    /// Kubernetes goes on as if it had this value.
    Like(Expr),
    /// Whoever leaves it out is likely to mean this zero value.
    Zero(Expr),
}

impl Meaning {
    /// Of `read` being absent because `missing` is, which is `read` itself or one of its owners.
    pub(super) fn of(read: &Expr, missing: &Expr) -> Self {
        if is_alternative(missing) || matches!(missing.bare().kind, ExprKind::Root { .. }) {
            return Self::NotApplicable;
        }
        let place = read.strict();
        match (
            Self::of_field(&key_names(&place), &read.ty),
            &read.bare().kind,
        ) {
            (Some(known), _) => known,
            (None, ExprKind::OrZero { zero, .. }) => Self::Zero(zero.clone()),
            _ if is_collection(read) => Self::Zero(Expr::empty_like(&read.ty)),
            _ if matches!(read.ty, Ty::Bool) => Self::Zero(Expr::truth(false)),
            _ => Self::Unknown,
        }
    }

    /// By name, so that it also holds for a pod template in a custom resource.
    fn of_field(keys: &[&str], ty: &Ty) -> Option<Self> {
        let like_text = |text| Self::Like(Expr::text(text));
        Some(match keys {
            [.., "limits", "cpu" | "memory" | "ephemeral-storage"]
            | [.., "emptyDir", "sizeLimit"]
            | [.., "activeDeadlineSeconds" | "ttlSecondsAfterFinished"] => Self::Unlimited,
            // A device or a huge page that is not asked for is not given.
            [.., "resources", "limits", name] if *name != "*" => like_text("0"),
            [.., "resources", "requests", _] => like_text("0"),
            // The image decides, and most name no user.
            [.., "runAsUser" | "runAsGroup"] if matches!(ty, Ty::Int) => Self::Like(Expr::int(0)),
            [
                ..,
                "allowPrivilegeEscalation"
                | "automountServiceAccountToken"
                | "enableServiceLinks"
                | "hostUsers",
            ] => Self::Like(Expr::truth(true)),
            [.., "readOnlyRootFilesystem"] => Self::Like(Expr::truth(false)),
            [.., "seccompProfile", "type"] => like_text("Unconfined"),
            [.., "appArmorProfile", "type"] => like_text("RuntimeDefault"),
            [.., "securityContext", "procMount"] => like_text("Default"),
            [.., "mountPropagation"] => like_text("None"),
            [.., "spec", "serviceAccountName"] => like_text("default"),
            ["metadata", "labels", "pod-security.kubernetes.io/enforce"] => like_text("privileged"),
            [.., "os", "name"] => like_text("linux"),
            // Leaving these out asks for nothing special.
            [
                ..,
                "runtimeClassName" | "restartPolicy" | "loadBalancerClass" | "appProtocol",
            ] if ty.is_text() => Self::Zero(Expr::text("")),
            _ => return None,
        })
    }

    /// The value to try in its place.
    pub(super) fn stand_in(&self) -> Option<&Expr> {
        match self {
            Self::Like(value) | Self::Zero(value) => Some(value),
            Self::Unknown | Self::NotApplicable | Self::Unlimited => None,
        }
    }

    /// Whether it stands for an amount of nothing.
    pub(super) fn is_nothing(&self) -> bool {
        self.stand_in().is_some_and(|value| {
            value.is_empty_literal() || *value == Expr::int(0) || value.as_text() == Some("0")
        })
    }
}

/// Whether it is one of several members of which its owner has only one.
pub(super) fn is_alternative(place: &Expr) -> bool {
    let Some((owner, field)) = place.field() else {
        return false;
    };
    let is_union = matches!(
        owner.id.as_str(),
        "core.v1.Volume"
            | "core.v1.VolumeProjection"
            | "core.v1.PersistentVolumeSpec"
            | "core.v1.EnvVar"
            | "core.v1.EnvVarSource"
            | "core.v1.EnvFromSource"
            | "core.v1.Probe"
            | "core.v1.LifecycleHandler"
            | "networking.v1.IngressBackend"
            | "networking.v1.NetworkPolicyPeer"
            | "autoscaling.v2.MetricSpec"
            | "apps.v1.DeploymentStrategy"
            | "apps.v1.DaemonSetUpdateStrategy"
    );
    let is_in_custom_template = [".volumes", ".env", ".valueFrom", ".envFrom"]
        .iter()
        .any(|end| owner.id.ends_with(end));
    let is_budget = owner.id == "policy.v1.PodDisruptionBudgetSpec"
        && matches!(field.name.as_str(), "minAvailable" | "maxUnavailable");
    is_budget || ((is_union || is_in_custom_template) && field.schema.as_struct().is_some())
}

/// The fields that must be missing, from the container and from its pod, for this one's absence to
/// have its meaning.
pub(super) fn also_unset(place: &Expr) -> &'static [&'static str] {
    match key_names(place).as_slice() {
        [.., "runAsUser"] => &["runAsUser", "runAsNonRoot"],
        [.., "runAsGroup"] => &["runAsGroup"],
        [.., "seccompProfile", "type"] => &["seccompProfile"],
        _ => &[],
    }
}
