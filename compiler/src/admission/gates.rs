//! Fields whose feature gate is off. Mutating policies see them, and the server then drops them
//! without a word. Here each gets a note.

use super::Outcome;
use super::request::Call;
use crate::kubernetes::{CONTAINER_LISTS, Feature};
use crate::object::Value;

const SLICE_FIELDS: [&str; 2] = ["sharedCounters", "perDeviceNodeSelection"];
const DEVICE_FIELDS: [&str; 5] = [
    "allNodes",
    "consumesCounters",
    "nodeName",
    "nodeSelector",
    "taints",
];

pub(super) fn drop_disabled(call: &Call<'_>, object: &mut Value, outcome: &mut Outcome) {
    let release = call.cluster.catalog.release;
    if !release.has(Feature::KnownDisabledGates) {
        return;
    }
    let mut dropped = Vec::new();
    match call.resource.pod_path() {
        Some("") => drop_from_pod(object, &mut dropped),
        // Looking first keeps a template with nothing to drop from being copied.
        Some(template) if has_gated_field(object.at(template).field("spec")) => {
            drop_from_pod(object.place(template), &mut dropped)
        }
        None if call.resource.holds("resource.v1.ResourceSlice") && object.has("spec") => {
            let spec = object.entry("spec");
            remove(spec, &SLICE_FIELDS, &mut dropped);
            for device in spec.each_mut("devices") {
                remove(device, &DEVICE_FIELDS, &mut dropped);
            }
        }
        _ => {}
    }
    for field in dropped {
        outcome.note(format!(
            "`{field}` is behind a feature gate in Kubernetes {release}, so the server drops it \
             after mutation"
        ));
    }
}

fn remove(owner: &mut Value, paths: &[&'static str], dropped: &mut Vec<&'static str>) {
    for path in paths {
        if !owner.at(path).is_null() {
            owner.unset(path);
            dropped.push(path);
        }
    }
}

/// The list goes with its last item.
fn remove_items(owner: &mut Value, list: &str, goes: impl Fn(&Value) -> bool) {
    let items = owner.field(list).items().iter();
    let rest: Value = items.filter(|item| !goes(item)).cloned().collect();
    if rest.is_zero() {
        owner.unset(list);
    } else {
        owner.set(list, rest);
    }
}

fn image_volumes(spec: &Value) -> impl Iterator<Item = &Value> {
    spec.field("volumes")
        .items()
        .iter()
        .filter(|volume| volume.has("image"))
}

fn has_stop_signal(container: &Value) -> bool {
    container.field("lifecycle").has("stopSignal")
}

fn has_gated_field(spec: &Value) -> bool {
    let mut containers = CONTAINER_LISTS
        .iter()
        .flat_map(|list| spec.field(list).items());
    spec.has("hostnameOverride")
        || image_volumes(spec).next().is_some()
        || containers.any(has_stop_signal)
}

/// `pod` may also be a template.
fn drop_from_pod(pod: &mut Value, dropped: &mut Vec<&'static str>) {
    if !has_gated_field(pod.field("spec")) {
        return;
    }
    let spec = pod.entry("spec");
    remove(spec, &["hostnameOverride"], dropped);
    let images: Vec<Value> = image_volumes(spec)
        .map(|volume| volume.field("name").clone())
        .collect();
    remove_items(spec, "volumes", |volume| volume.has("image"));
    if !images.is_empty() {
        dropped.push("volumes[].image");
    }
    for list in CONTAINER_LISTS {
        for container in spec.each_mut(list) {
            remove_items(container, "volumeMounts", |mount| {
                images.contains(mount.field("name"))
            });
            if has_stop_signal(container) {
                remove(container, &["lifecycle.stopSignal"], dropped);
                if container.field("lifecycle").is_zero() {
                    container.unset("lifecycle");
                }
            }
        }
    }
}
