//! The names and types that an expression can see, which depend on where in a policy it stands.

use super::{Type, Variable};
use crate::kubernetes::Release;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Global {
    Object,
    OldObject,
    Params,
    Request,
    Namespace,
    Authorizer,
    RequestResource,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Place {
    /// A condition, variable, validation or audit annotation.
    Policy,
    /// A `messageExpression`, which has no authorizer.
    Message,
    /// A mutation, which alone can build patches.
    Mutation,
    /// A CRD's `x-kubernetes-validations`, which sees `self` and `oldSelf`.
    CrdRule,
}

#[derive(Clone, Copy)]
pub(crate) struct Environment<'a> {
    pub(crate) release: Release,
    pub(crate) place: Place,
    pub(crate) has_params: bool,
    /// None where `variables` is not declared.
    pub(crate) variables: Option<&'a [Variable]>,
}

impl Environment<'_> {
    pub(super) fn global(&self, name: &str) -> Option<(Global, Type)> {
        let has_authorizer = self.place != Place::Message;
        Some(match (name, self.place) {
            ("self", Place::CrdRule) => (Global::Object, Type::Dyn),
            ("oldSelf", Place::CrdRule) => (Global::OldObject, Type::Dyn),
            (_, Place::CrdRule) => return None,
            ("object", _) => (Global::Object, Type::Dyn),
            ("oldObject", _) => (Global::OldObject, Type::Dyn),
            ("params", _) if self.has_params => (Global::Params, Type::Dyn),
            ("request", _) => (Global::Request, Type::named("kubernetes.AdmissionRequest")),
            ("namespaceObject", _) => (Global::Namespace, Type::named("kubernetes.Namespace")),
            ("authorizer", _) if has_authorizer => (Global::Authorizer, Type::named("Authorizer")),
            ("authorizer.requestResource", _) if has_authorizer => {
                (Global::RequestResource, Type::named("ResourceCheck"))
            }
            _ => return None,
        })
    }

    pub(super) fn has_struct(&self, name: &str) -> bool {
        self.place == Place::Mutation && (name == "JSONPatch" || is_object_type(name))
    }
}

pub(super) fn is_object_type(name: &str) -> bool {
    name == "Object" || name.starts_with("Object.")
}

/// The runtime name of the type that an identifier such as `int` denotes.
pub(crate) fn type_identifier(name: &str) -> Option<&str> {
    const NAMES: [&str; 15] = [
        "bool",
        "bytes",
        "double",
        "int",
        "list",
        "map",
        "null_type",
        "string",
        "type",
        "uint",
        "optional_type",
        "google.protobuf.Duration",
        "google.protobuf.Timestamp",
        "net.IP",
        "net.CIDR",
    ];
    NAMES.contains(&name).then_some(name)
}

pub(crate) fn field_type(owner: &str, field: &str) -> Option<Type> {
    Some(Type::parse(
        match (owner.strip_prefix("kubernetes.").unwrap_or(owner), field) {
            (owner, _) if is_object_type(owner) => "dyn",
            ("JSONPatch", "value") | ("AdmissionRequest", "options") => "dyn",
            ("AdmissionRequest", "kind" | "requestKind") => "kubernetes.GroupVersionKind",
            ("AdmissionRequest", "resource" | "requestResource") => {
                "kubernetes.GroupVersionResource"
            }
            ("AdmissionRequest", "userInfo") => "kubernetes.UserInfo",
            ("AdmissionRequest", "dryRun") => "bool",
            ("UserInfo", "groups") | ("NamespaceMetadata" | "NamespaceSpec", "finalizers") => {
                "list<string>"
            }
            ("UserInfo", "extra") => "map<string:list<string>>",
            ("Namespace", "metadata") => "kubernetes.NamespaceMetadata",
            ("Namespace", "spec") => "kubernetes.NamespaceSpec",
            ("Namespace", "status") => "kubernetes.NamespaceStatus",
            ("NamespaceMetadata", "labels" | "annotations") => "map<string:string>",
            ("NamespaceMetadata", "creationTimestamp" | "deletionTimestamp")
            | ("NamespaceCondition", "lastTransitionTime") => "timestamp",
            ("NamespaceMetadata", "generation" | "deletionGracePeriodSeconds") => "int",
            ("NamespaceStatus", "conditions") => "list<kubernetes.NamespaceCondition>",
            ("JSONPatch", "op" | "path" | "from")
            | (
                "AdmissionRequest",
                "subResource" | "requestSubResource" | "name" | "namespace" | "operation",
            )
            | ("GroupVersionKind", "group" | "version" | "kind")
            | ("GroupVersionResource", "group" | "version" | "resource")
            | ("UserInfo", "username" | "uid")
            | (
                "NamespaceMetadata",
                "name" | "generateName" | "namespace" | "UID" | "resourceVersion",
            )
            | ("NamespaceStatus", "phase")
            | ("NamespaceCondition", "status" | "type" | "message" | "reason") => "string",
            _ => return None,
        },
    ))
}
