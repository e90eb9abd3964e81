//! What Kubernetes knows about each kind: fields, types, list keys, defaults.
//!
//! Built-in kinds come from the generated tables in `compiler/schemas`, custom ones from CRDs.

mod action;
mod builtin;
mod catalog;
mod complaint;
mod crd;
mod enums;
mod field;
mod gates;
pub(crate) mod immutable;
pub(crate) mod names;
mod release;
mod releases;
mod resource;
mod schema;
mod static_manifests;
mod structs;
mod unions;
mod workloads;

pub(crate) use action::ValidationAction;
pub(crate) use catalog::Catalog;
pub(crate) use complaint::Complaint;
pub(crate) use enums::EnumValues;
pub(crate) use field::{Field, Refusals, ScalarRule};
pub(crate) use gates::{BadGate, Gate, GateSettings, GatedFields, Removal};
pub(crate) use release::{Availability, Feature, Lifetime, Release};
pub(crate) use releases::Releases;
pub(crate) use resource::{Operation, POLICY_API_V1, POLICY_GROUP, POLICY_RESOURCES, Resource};
pub(crate) use schema::{ListType, Schema, Shape, builtin_schema};
pub(crate) use static_manifests::{
    Delivery, STATIC_SUFFIX, StaticFolder, admission_configuration, has_static_name,
};
pub(crate) use structs::{Completion, Struct, StructRef};
pub(crate) use unions::Union;
pub(crate) use workloads::NoTemplate;

pub(crate) const OBJECT_META: &str = "meta.v1.ObjectMeta";

/// The fields of a pod spec that hold containers.
pub(crate) const CONTAINER_LISTS: [&str; 3] =
    ["containers", "initContainers", "ephemeralContainers"];

/// Those that a Pod is created with. Only their containers have resources and ports.
pub(crate) const LASTING_CONTAINER_LISTS: [&str; 2] = [CONTAINER_LISTS[0], CONTAINER_LISTS[1]];

/// The fields of a container that the server refuses in an ephemeral one.
pub(crate) const NOT_IN_DEBUG_CONTAINERS: [&str; 9] = [
    "lifecycle",
    "livenessProbe",
    "ports",
    "readinessProbe",
    "resizePolicy",
    "resources",
    "restartPolicy",
    "restartPolicyRules",
    "startupProbe",
];
