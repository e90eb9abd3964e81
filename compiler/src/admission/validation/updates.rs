//! Fields that an update may not change.

use super::Faults;
use crate::kubernetes::{Resource, immutable};
use crate::object::{FieldPath, Value};

const POD_SPEC: &str = "pod updates may not change fields other than `spec.containers[*].image`,`spec.initContainers[*].image`,\
    `spec.activeDeadlineSeconds`,`spec.tolerations` (only additions to existing tolerations),\
    `spec.terminationGracePeriodSeconds` (allow it to be set to 1 if it was previously negative)";

pub(super) fn validate(faults: &mut Faults, resource: &Resource, new: &Value, old: &Value) {
    let root = FieldPath::Root;
    for path in immutable::fields(resource)
        .iter()
        .filter(|path| new.at(path) != old.at(path))
    {
        faults.invalid(&root.field(path), new.at(path), "field is immutable");
    }
    match resource.struct_id() {
        "core.v1.Pod" if resource.subresource.is_empty() => pod(
            faults,
            new.field("spec"),
            old.field("spec"),
            &root.field("spec"),
        ),
        "batch.v1.Job" => {
            let mut template = new.at("spec.template").clone();
            // A Job that has never run may still be steered to other nodes.
            if old.at("spec.suspend").is_true() && old.at("status.startTime").is_null() {
                for path in [
                    "metadata.labels",
                    "metadata.annotations",
                    "spec.nodeSelector",
                    "spec.tolerations",
                    "spec.affinity",
                    "spec.schedulingGates",
                ] {
                    template.copy_from(old.at("spec.template"), path);
                }
            }
            if template != *old.at("spec.template") {
                faults.invalid(
                    &root.field("spec.template"),
                    &template,
                    "field is immutable",
                );
            }
        }
        "core.v1.ConfigMap" | "core.v1.Secret" if old.field("immutable").is_true() => {
            for key in ["immutable", "data", "binaryData"]
                .into_iter()
                .filter(|key| new.field(key) != old.field(key))
            {
                faults.forbidden(
                    &root.field(key),
                    "field is immutable when `immutable` is set",
                );
            }
        }
        _ => {}
    }
}

fn pod(faults: &mut Faults, new: &Value, old: &Value, path: &FieldPath<'_>) {
    let mut rest = new.clone();
    for list in ["containers", "initContainers"] {
        if new.field(list).items().len() != old.field(list).items().len() {
            return faults.forbidden(
                &path.field(list),
                "pod updates may not add or remove containers",
            );
        }
        for (container, stored) in rest
            .get_mut(list)
            .into_iter()
            .flat_map(Value::items_mut)
            .zip(old.field(list).items())
        {
            container.copy_from(stored, "image");
        }
    }
    let (deadline, stored_deadline) = (
        new.field("activeDeadlineSeconds"),
        old.field("activeDeadlineSeconds"),
    );
    if stored_deadline
        .as_int()
        .is_some_and(|stored| deadline.as_int().is_none_or(|wanted| wanted > stored))
    {
        faults.invalid(
            &path.field("activeDeadlineSeconds"),
            deadline,
            "must be less than or equal to previous value",
        );
    }
    let same_but_for_seconds = |a: &Value, b: &Value| {
        ["key", "operator", "value", "effect"]
            .iter()
            .all(|key| a.field(key) == b.field(key))
    };
    let is_kept = |stored: &Value| {
        new.field("tolerations")
            .items()
            .iter()
            .any(|toleration| same_but_for_seconds(stored, toleration))
    };
    if !old.field("tolerations").items().iter().all(is_kept) {
        faults.forbidden(
            &path.field("tolerations"),
            "existing toleration can not be modified except its tolerationSeconds",
        );
    }
    if !new
        .field("schedulingGates")
        .items()
        .iter()
        .all(|gate| old.field("schedulingGates").items().contains(gate))
    {
        faults.forbidden(&path.field("schedulingGates"), "only deletion is allowed");
    }
    for key in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        rest.copy_from(old, key);
    }
    if old.has("schedulingGates") {
        if old
            .field("nodeSelector")
            .entries()
            .iter()
            .all(|(key, value)| new.field("nodeSelector").field(key) == value)
        {
            rest.copy_from(old, "nodeSelector");
        }
        rest.copy_from(old, "affinity");
    }
    if rest != *old {
        faults.forbidden(path, POD_SPEC);
    }
}
