//! The four kinds of object that make up admission policies.

use crate::kubernetes::POLICY_API_V1;
use crate::object::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PolicyKind {
    Mutating,
    MutatingBinding,
    Validating,
    ValidatingBinding,
}

impl PolicyKind {
    /// Those that any of the kinds has ever had.
    pub(crate) const API_VERSIONS: [&str; 3] = [
        POLICY_API_V1,
        "admissionregistration.k8s.io/v1beta1",
        Self::ALPHA,
    ];
    pub(super) const ALPHA: &str = "admissionregistration.k8s.io/v1alpha1";

    const ALL: [Self; 4] = [
        Self::Mutating,
        Self::MutatingBinding,
        Self::Validating,
        Self::ValidatingBinding,
    ];

    pub(crate) fn of(object: &Value) -> Option<Self> {
        let name = object.field("kind").text();
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Mutating => "MutatingAdmissionPolicy",
            Self::MutatingBinding => "MutatingAdmissionPolicyBinding",
            Self::Validating => "ValidatingAdmissionPolicy",
            Self::ValidatingBinding => "ValidatingAdmissionPolicyBinding",
        }
    }

    pub(crate) fn plural(self) -> &'static str {
        match self {
            Self::Mutating => "mutatingadmissionpolicies",
            Self::MutatingBinding => "mutatingadmissionpolicybindings",
            Self::Validating => "validatingadmissionpolicies",
            Self::ValidatingBinding => "validatingadmissionpolicybindings",
        }
    }

    pub(crate) fn is_mutating(self) -> bool {
        matches!(self, Self::Mutating | Self::MutatingBinding)
    }

    pub(crate) fn is_binding(self) -> bool {
        matches!(self, Self::MutatingBinding | Self::ValidatingBinding)
    }
}

pub(crate) fn is_policy_object(object: &Value) -> bool {
    PolicyKind::of(object).is_some()
}
