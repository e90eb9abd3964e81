//! The endpoints of the API, and the operations on them.

use std::fmt;

use super::{Lifetime, Schema, Shape};
use crate::object::{Str, Value};

pub(super) const USUAL_SCALED_FIELD: &str = "spec.replicas";

pub(crate) const POLICY_GROUP: &str = "admissionregistration.k8s.io";
pub(crate) const POLICY_API_V1: &str = "admissionregistration.k8s.io/v1";
/// The resources of that group that are policies or their bindings.
pub(crate) const POLICY_RESOURCES: [&str; 4] = [
    "mutatingadmissionpolicies",
    "mutatingadmissionpolicybindings",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

impl Operation {
    pub(crate) const ALL: [Self; 4] = [Self::Create, Self::Update, Self::Delete, Self::Connect];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Connect => "CONNECT",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|operation| operation.name().eq_ignore_ascii_case(name))
    }
}

/// As the rules language spells it.
impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name().to_lowercase())
    }
}

/// One endpoint of the API, such as `pods` or `pods/binding`, and the kind of object that is sent
/// to it.
#[derive(Clone, Debug)]
pub(crate) struct Resource {
    pub(crate) group: Str,
    pub(crate) version: Str,
    pub(crate) plural: Str,
    /// Empty for the resource itself.
    pub(crate) subresource: Str,
    /// The object's `apiVersion`, which for a subresource may be of another group.
    pub(crate) api_version: Str,
    pub(crate) kind: Str,
    pub(crate) namespaced: bool,
    pub(crate) operations: Vec<Operation>,
    pub(crate) schema: Schema,
    /// A custom resource's whole OpenAPI schema, for validation.
    pub(crate) openapi: Option<Value>,
    /// The dotted path of the field that a `/scale` subresource changes in its parent.
    pub(crate) scaled_field: Str,
    /// The dotted path that a `workload` line gives a custom resource's pod template.
    pub(super) pod_template: Option<Str>,
    pub(super) lifetime: Lifetime,
}

impl Resource {
    /// A stand-in for a kind that has no schema. Its plural is guessed as kubectl guesses it.
    pub(crate) fn unknown(api_version: &str, kind: &str, namespaced: bool) -> Self {
        let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
        Self {
            group: group.into(),
            version: version.into(),
            plural: guess_plural(kind).into(),
            subresource: Str::default(),
            api_version: api_version.into(),
            kind: kind.into(),
            namespaced,
            operations: vec![Operation::Create, Operation::Update, Operation::Delete],
            schema: Shape::Any.into(),
            openapi: None,
            scaled_field: USUAL_SCALED_FIELD.into(),
            pod_template: None,
            lifetime: Lifetime::ALWAYS,
        }
    }

    /// `pods` or `pods/status`.
    pub(crate) fn name(&self) -> String {
        if self.subresource.is_empty() {
            self.plural.to_string()
        } else {
            format!("{}/{}", self.plural, self.subresource)
        }
    }

    pub(crate) fn is_builtin(&self) -> bool {
        self.schema
            .as_struct()
            .is_some_and(|definition| definition.builtin)
    }

    /// Whether the object is of the built-in struct `id`, such as `core.v1.Pod`.
    pub(crate) fn holds(&self, id: &str) -> bool {
        self.struct_id() == id
    }

    /// The id of a built-in object's struct, and empty for a custom one.
    pub(crate) fn struct_id(&self) -> &str {
        self.schema
            .as_struct()
            .filter(|definition| definition.builtin)
            .map_or("", |definition| &definition.id)
    }

    /// The dotted path of the pod template, which is empty for a Pod.
    pub(crate) fn pod_path(&self) -> Option<&str> {
        self.builtin_pod_path().or(self.pod_template.as_deref())
    }

    /// The same for a template that the server itself defaults and validates.
    pub(crate) fn builtin_pod_path(&self) -> Option<&'static str> {
        match self.struct_id() {
            "core.v1.Pod" => Some(""),
            "core.v1.PodTemplate" => Some("template"),
            "batch.v1.CronJob" => Some("spec.jobTemplate.spec.template"),
            "apps.v1.Deployment"
            | "apps.v1.StatefulSet"
            | "apps.v1.DaemonSet"
            | "apps.v1.ReplicaSet"
            | "batch.v1.Job"
            | "core.v1.ReplicationController" => Some("spec.template"),
            _ => None,
        }
    }

    /// Whether a request to it can remove an object's finalizers.
    pub(crate) fn can_lose_finalizers(&self) -> bool {
        matches!(self.subresource.as_str(), "" | "status")
    }

    /// Whether it is a Pod or a built-in kind with a pod template, and is no subresource.
    pub(crate) fn is_workload(&self) -> bool {
        self.builtin_pod_path().is_some() && self.subresource.is_empty()
    }

    /// Whether it is `pods` itself, and no subresource.
    pub(crate) fn is_pod(&self) -> bool {
        self.holds("core.v1.Pod") && self.subresource.is_empty()
    }

    pub(crate) fn is_same_endpoint(&self, other: &Resource) -> bool {
        self.is_version_of(other) && self.version == other.version
    }

    pub(crate) fn is_version_of(&self, other: &Resource) -> bool {
        self.plural == other.plural
            && self.subresource == other.subresource
            && self.group == other.group
    }

    /// Only static policies see policies and bindings, so that a broken one can be repaired.
    pub(crate) fn holds_policies(&self) -> bool {
        self.group == POLICY_GROUP && POLICY_RESOURCES.contains(&self.plural.as_str())
    }

    /// Whether it is a question about a user, which no policy sees.
    pub(crate) fn is_review(&self) -> bool {
        matches!(
            self.group.as_str(),
            "authentication.k8s.io" | "authorization.k8s.io"
        )
    }
}

fn guess_plural(kind: &str) -> String {
    let lower = kind.to_lowercase();
    if let Some(stem) = lower.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        format!("{stem}ies")
    } else if ["s", "x", "ch", "sh"]
        .iter()
        .any(|end| lower.ends_with(end))
    {
        format!("{lower}es")
    } else {
        format!("{lower}s")
    }
}
