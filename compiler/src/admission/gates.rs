//! Fields whose feature gate is off. Mutating policies see them, and the server then drops them without a word.

use super::Outcome;
use super::request::Call;
use crate::object::Value;

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const DEVICE_FIELDS: [&str; 5] = [
    "allNodes",
    "consumesCounters",
    "nodeName",
    "nodeSelector",
    "taints",
];

pub(super) fn drop_disabled(call: &Call<'_>, object: &mut Value, outcome: &mut Outcome) {
    if !call
        .cluster
        .catalog
        .release
        .has(crate::kubernetes::Feature::KnownDisabledGates)
    {
        return;
    }
    let release = call.cluster.catalog.release;
    let mut dropped = Vec::new();
    if let Some(template) = call.resource.pod_path() {
        let path = if template.is_empty() {
            "spec".into()
        } else {
            std::borrow::Cow::from(format!("{template}.spec"))
        };
        if let Some(spec) = pod_spec(object.at(&path), &mut dropped) {
            object.set(&path, spec);
        }
    } else if call.resource.holds("resource.v1.ResourceSlice") && object.has("spec") {
        let spec = object.entry("spec");
        remove(
            spec,
            &["sharedCounters", "perDeviceNodeSelection"],
            &mut dropped,
        );
        each(spec, "devices").for_each(|device| remove(device, &DEVICE_FIELDS, &mut dropped));
    }
    for field in dropped {
        outcome.note(format!(
            "`{field}` is behind a feature gate in Kubernetes {release}, so the server drops it after mutation"
        ));
    }
}

fn each<'v>(owner: &'v mut Value, list: &str) -> impl Iterator<Item = &'v mut Value> {
    owner.get_mut(list).into_iter().flat_map(Value::items_mut)
}

fn remove(owner: &mut Value, paths: &[&'static str], dropped: &mut Vec<&'static str>) {
    for path in paths {
        if !owner.at(path).is_null() {
            owner.unset(path);
            dropped.push(path);
        }
    }
}

fn remove_items(owner: &mut Value, list: &str, goes: impl Fn(&Value) -> bool) {
    match owner
        .field(list)
        .items()
        .iter()
        .filter(|item| !goes(item))
        .cloned()
        .collect::<Value>()
    {
        none if none.is_zero() => owner.unset(list),
        rest => owner.set(list, rest),
    }
}

/// None if it has no gated field, as nearly all have.
fn pod_spec(original: &Value, dropped: &mut Vec<&'static str>) -> Option<Value> {
    let images: Vec<&Value> = original
        .field("volumes")
        .items()
        .iter()
        .filter(|volume| volume.has("image"))
        .map(|volume| volume.field("name"))
        .collect();
    let containers = || {
        CONTAINER_LISTS
            .iter()
            .flat_map(|list| original.field(list).items())
    };
    let has_stop_signal = |container: &Value| container.field("lifecycle").has("stopSignal");
    if images.is_empty() && !original.has("hostnameOverride") && !containers().any(has_stop_signal)
    {
        return None;
    }
    let mut spec = original.clone();
    remove(&mut spec, &["hostnameOverride"], dropped);
    remove_items(&mut spec, "volumes", |volume| volume.has("image"));
    dropped.extend(images.first().map(|_| "volumes[].image"));
    for list in CONTAINER_LISTS {
        for container in each(&mut spec, list) {
            remove_items(container, "volumeMounts", |mount| {
                images.contains(&mount.field("name"))
            });
            if has_stop_signal(container) {
                remove(container, &["lifecycle.stopSignal"], dropped);
                if container.field("lifecycle").is_zero() {
                    container.unset("lifecycle");
                }
            }
        }
    }
    Some(spec)
}
