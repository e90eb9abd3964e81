//! Rules for the metadata of any object.

use super::Faults;
use crate::admission::request::Call;
use crate::kubernetes::{Gate, Operation, Resource, names};
use crate::object::{FieldPath, Value};

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;

pub(super) fn validate(faults: &mut Faults, call: &Call<'_>, metadata: &Value) {
    let resource = &call.resource;
    let path = FieldPath::Root.field("metadata");
    if !resource.is_review() {
        let name = metadata.field("name").text();
        if name.is_empty() {
            faults.required(&path.field("name"), "name or generateName is required");
        } else if let Some(syntax) = name_syntax(call) {
            faults.syntax(&path.field("name"), name, syntax);
        }
    }
    labels(faults, metadata.field("labels"), &path.field("labels"));
    annotations(
        faults,
        metadata.field("annotations"),
        &path.field("annotations"),
    );
    finalizers(
        faults,
        resource,
        metadata.field("finalizers"),
        &path.field("finalizers"),
    );
    owners(
        faults,
        metadata.field("ownerReferences"),
        &path.field("ownerReferences"),
    );
}

/// None for the kinds whose names are freer, or have a syntax that is not modelled.
fn name_syntax(call: &Call<'_>) -> Option<names::Syntax> {
    const FREE_GROUPS: [&str; 3] = ["rbac.", "certificates.", "apiregistration."];
    let release = call.cluster.catalog.release;
    // A Service that was created under the gate can still be updated without it.
    let may_start_with_digit =
        release.enables(Gate::RelaxedServiceNameValidation) || call.operation == Operation::Update;
    match call.resource.struct_id() {
        "core.v1.Namespace" | "apps.v1.StatefulSet" => Some(names::dns_label),
        "core.v1.Service" if may_start_with_digit => Some(names::dns_label),
        "core.v1.Service" => Some(names::dns_1035_label),
        "core.v1.Event"
        | "storage.v1.CSIDriver"
        | "networking.v1.IPAddress"
        | "policy.v1.PodDisruptionBudget" => None,
        id if FREE_GROUPS.iter().any(|group| id.starts_with(group)) => None,
        _ => Some(names::dns_subdomain),
    }
}

pub(super) fn labels(faults: &mut Faults, labels: &Value, path: &FieldPath<'_>) {
    for (key, value) in labels.entries() {
        faults.syntax(path, key, names::qualified_name);
        faults.syntax(path, value.text(), names::label_value);
    }
}

pub(super) fn annotations(faults: &mut Faults, annotations: &Value, path: &FieldPath<'_>) {
    let mut bytes = 0;
    for (key, value) in annotations.entries() {
        faults.syntax(path, key, names::annotation_key);
        bytes += key.len() + value.text().len();
    }
    if bytes > MAX_ANNOTATION_BYTES {
        let detail = format!("may not be more than {MAX_ANNOTATION_BYTES} bytes");
        faults.add(path, "Too long", &detail);
    }
}

fn finalizers(faults: &mut Faults, resource: &Resource, finalizers: &Value, path: &FieldPath<'_>) {
    for (index, finalizer) in finalizers.texts().enumerate() {
        faults.syntax(path, finalizer, names::qualified_name);
        let is_standard = finalizer.contains('/')
            || matches!(finalizer, "kubernetes" | "orphan" | "foregroundDeletion");
        // Not every group insists on it.
        let insists = matches!(resource.group.as_str(), "" | "apps" | "batch");
        if !is_standard && resource.is_builtin() && insists {
            let detail = "name is neither a standard finalizer name nor is it fully qualified";
            faults.invalid(&path.index(index), &finalizer.into(), detail);
        }
    }
}

fn owners(faults: &mut Faults, owners: &Value, path: &FieldPath<'_>) {
    let mut controllers = 0;
    for owner in owners.items() {
        for key in ["apiVersion", "kind", "name", "uid"] {
            if owner.field(key).is_zero() {
                faults.invalid(&path.field(key), &"".into(), "must not be empty");
            }
        }
        controllers += usize::from(owner.field("controller").is_true());
    }
    if controllers > 1 {
        faults.invalid(
            path,
            owners,
            "Only one reference can have Controller set to true",
        );
    }
}
