//! Fields that an update may not change.

use super::{Faults, resize};
use crate::admission::request::Call;
use crate::kubernetes::{Gate, LASTING_CONTAINER_LISTS, Release, immutable};
use crate::object::{FieldPath, Value};

const IMMUTABLE: &str = "field is immutable";
const POD_SPEC: &str = "pod updates may not change fields other than `spec.containers[*].image`,\
    `spec.initContainers[*].image`,`spec.activeDeadlineSeconds`,`spec.tolerations` (only \
    additions to existing tolerations),`spec.terminationGracePeriodSeconds` (allow it to be set \
    to 1 if it was previously negative)";
/// A suspended Job may still be steered to other nodes.
const STEERING_FIELDS: [&str; 6] = [
    "metadata.labels",
    "metadata.annotations",
    "spec.nodeSelector",
    "spec.tolerations",
    "spec.affinity",
    "spec.schedulingGates",
];

pub(super) fn validate(faults: &mut Faults, call: &Call<'_>, new: &Value) {
    let resource = &call.resource;
    let release = call.cluster.catalog.release;
    let old = &call.old;
    for path in immutable::fields(resource) {
        if new.at(path) != old.at(path) {
            faults.invalid(&FieldPath::Root.field(path), new.at(path), IMMUTABLE);
        }
    }
    match resource.struct_id() {
        "core.v1.Pod" if resource.subresource.is_empty() => {
            pod_spec(faults, new.field("spec"), old.field("spec"))
        }
        "core.v1.Pod" if resource.subresource == "resize" => {
            resize::validate(faults, release, new.field("spec"), old.field("spec"))
        }
        "batch.v1.Job" => job(faults, release, new, old),
        "core.v1.ConfigMap" | "core.v1.Secret" if old.field("immutable").is_true() => {
            immutable_data(faults, new, old)
        }
        _ => {}
    }
}

fn has_never_run(job: &Value) -> bool {
    job.at("spec.suspend").is_true() && job.at("status.startTime").is_null()
}

/// Suspended before it started or later, and with no Pod left.
fn is_at_rest(job: &Value) -> bool {
    let mut conditions = job.at("status.conditions").items().iter();
    let has_stopped = conditions.any(|condition| {
        condition.field("type").text() == "Suspended" && condition.field("status").text() == "True"
    });
    let is_suspended = has_never_run(job) || (job.at("spec.suspend").is_true() && has_stopped);
    is_suspended && job.at("status.active").is_zero()
}

fn job(faults: &mut Faults, release: Release, new: &Value, old: &Value) {
    let stored = old.at("spec.template");
    let mut template = new.at("spec.template").clone();
    let may_be_steered = if release.enables(Gate::MutableSchedulingDirectivesForSuspendedJobs) {
        is_at_rest(old)
    } else {
        has_never_run(old)
    };
    if may_be_steered {
        for path in STEERING_FIELDS {
            template.copy_from(stored, path);
        }
    }
    if release.enables(Gate::MutablePodResourcesForSuspendedJobs) && is_at_rest(old) {
        // The server then compares only the pod specs.
        template.copy_from(stored, "metadata");
        copy_in_containers(template.entry("spec"), stored.field("spec"), "resources");
    }
    if template != *stored {
        faults.invalid(
            &FieldPath::Root.field("spec.template"),
            &template,
            IMMUTABLE,
        );
    }
}

/// Gives each container of a pod spec that field of the stored one in its place.
fn copy_in_containers(spec: &mut Value, stored: &Value, field: &str) {
    for list in LASTING_CONTAINER_LISTS {
        for (container, stored) in spec
            .each_mut(list)
            .iter_mut()
            .zip(stored.field(list).items())
        {
            container.copy_from(stored, field);
        }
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
    copy_in_containers(&mut rest, old, "image");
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
