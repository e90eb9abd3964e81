//! Fields that an update may not change.

use super::Faults;
use crate::kubernetes::{LASTING_CONTAINER_LISTS, Resource, immutable};
use crate::object::{FieldPath, Value};

const IMMUTABLE: &str = "field is immutable";
const POD_SPEC: &str = "pod updates may not change fields other than `spec.containers[*].image`,\
    `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only \
    additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set \
    to 1 if it was previously negative)";
/// A Job that has never run may still be steered to other nodes.
const STEERING_FIELDS: [&str; 6] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.affinity",
    "spec.schedulingGates",
];

pub(super) fn validate(faults: &mut Faults, resource: &Resource, new: &Value, old: &Value) {
    for path in immutable::fields(resource) {
        if new.at(path) != old.at(path) {
            faults.invalid(&FieldPath::Root.field(path), new.at(path), IMMUTABLE);
        }
    }
    match resource.struct_id() {
        "core.v1.Pod" if resource.subresource.is_empty() => {
            pod_spec(faults, new.field("spec"), old.field("spec"))
        }
        "batch.v1.Job" => job(faults, new, old),
        "core.v1.ConfigMap" | "core.v1.Secret" if old.field("immutable").is_true() => {
            immutable_data(faults, new, old)
        }
        _ => {}
    }
}

fn job(faults: &mut Faults, new: &Value, old: &Value) {
    let stored = old.at("spec.template");
    let mut template = new.at("spec.template").clone();
    if old.at("spec.suspend").is_true() && old.at("status.startTime").is_null() {
        for path in STEERING_FIELDS {
            template.copy_from(stored, path);
        }
    }
    if template != *stored {
        faults.invalid(
            &FieldPath::Root.field("spec.template"),
            &template,
            IMMUTABLE,
        );
    }
}

fn immutable_data(faults: &mut Faults, new: &Value, old: &Value) {
    for key in ["immutable", "data", "binaryData"] {
        if new.field(key) != old.field(key) {
            let detail = "field is immutable when `immutable` is set";
            faults.forbidden(&FieldPath::Root.field(key), detail);
        }
    }
}

fn pod_spec(faults: &mut Faults, new: &Value, old: &Value) {
    let path = FieldPath::Root.field("spec");
    for list in LASTING_CONTAINER_LISTS {
        if new.field(list).items().len() != old.field(list).items().len() {
            let detail = "pod updates may not add or remove containers";
            return faults.forbidden(&path.field(list), detail);
        }
    }
    let deadline = new.field("activeDeadlineSeconds");
    if let Some(stored) = old.field("activeDeadlineSeconds").as_int()
        && deadline.as_int().is_none_or(|wanted| wanted > stored)
    {
        let detail = "must be less than or equal to previous value";
        faults.invalid(&path.field("activeDeadlineSeconds"), deadline, detail);
    }
    let tolerations = new.field("tolerations").items();
    let stored_tolerations = old.field("tolerations").items();
    if !stored_tolerations
        .iter()
        .all(|stored| is_kept(stored, tolerations))
    {
        let detail = "existing toleration can not be modified except its tolerationSeconds";
        faults.forbidden(&path.field("tolerations"), detail);
    }
    let gates = new.field("schedulingGates").items();
    let stored_gates = old.field("schedulingGates").items();
    if !gates.iter().all(|gate| stored_gates.contains(gate)) {
        faults.forbidden(&path.field("schedulingGates"), "only deletion is allowed");
    }
    if without_allowed_changes(new, old) != *old {
        faults.forbidden(&path, POD_SPEC);
    }
}

fn is_kept(stored: &Value, tolerations: &[Value]) -> bool {
    tolerations
        .iter()
        .any(|other| other.agrees_on(&["key", "operator", "value", "effect"], stored))
}

/// The new pod spec, with the old values wherever a change is allowed.
fn without_allowed_changes(new: &Value, old: &Value) -> Value {
    let mut rest = new.clone();
    for list in LASTING_CONTAINER_LISTS {
        for (container, stored) in rest.each_mut(list).iter_mut().zip(old.field(list).items()) {
            container.copy_from(stored, "image");
        }
    }
    for key in ["activeDeadlineSeconds", "tolerations", "schedulingGates"] {
        rest.copy_from(old, key);
    }
    // A Pod that waits at a gate may be narrowed to fewer nodes.
    if old.has("schedulingGates") {
        let selector = new.field("nodeSelector");
        let mut stored = old.field("nodeSelector").entries().iter();
        if stored.all(|(key, value)| selector.field(key) == value) {
            rest.copy_from(old, "nodeSelector");
        }
        rest.copy_from(old, "affinity");
    }
    rest
}
