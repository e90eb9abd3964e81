//! The defaults that differ between releases, mostly because a feature gate switches them.

use super::{pods, resources};
use crate::kubernetes::{CONTAINER_LISTS, Feature, Gate, Release, builtin_schema};
use crate::object::Value;

/// The fields of a container that may hold an `httpGet`.
const HANDLERS: [&str; 5] = [
    "livenessProbe",
    "readinessProbe",
    "startupProbe",
    "lifecycle.postStart",
    "lifecycle.preStop",
];

pub(super) fn rule(struct_id: &str) -> Option<fn(&mut Value, Release)> {
    Some(match struct_id {
        "core.v1.Pod" => pod,
        "core.v1.ImageVolumeSource" => image_volume,
        "apps.v1.StatefulSetUpdateStrategy" => stateful_set_strategy,
        "resource.v1.ResourceSliceSpec" => resource_slice,
        "storage.v1.CSIDriverSpec" => csi_driver,
        _ => return None,
    })
}

fn pod(pod: &mut Value, release: Release) {
    if resources::are_derived_before_mutation(release) && pod.field("spec").has("resources") {
        resources::pod_level_before_mutation(pod.entry("spec"));
    }
    if release.enables(Gate::H2CContainerProbe) {
        for list in CONTAINER_LISTS {
            for container in pod.entry("spec").each_mut(list) {
                add_http_protocols(container);
            }
        }
    }
}

fn add_http_protocols(container: &mut Value) {
    for handler in HANDLERS {
        if container.at(handler).has("httpGet") {
            container.place(handler).fill("httpGet.protocol", "HTTP1");
        }
    }
}

fn image_volume(image: &mut Value, release: Release) {
    if release.enables(Gate::ImageVolume) {
        let policy = pods::pull_policy(image.field("reference").text());
        image.fill("pullPolicy", policy);
    }
}

fn stateful_set_strategy(strategy: &mut Value, release: Release) {
    let rolls = strategy.field("type").text() == "RollingUpdate" && strategy.has("rollingUpdate");
    if rolls && release.enables(Gate::MaxUnavailableStatefulSet) {
        strategy.fill("rollingUpdate.maxUnavailable", 1);
    }
}

fn resource_slice(spec: &mut Value, release: Release) {
    if !release.has(Feature::EmptyDevicesOmitted) {
        spec.fill("devices", Value::Null);
    } else if spec.field("devices").is_zero() {
        spec.remove("devices");
    }
}

fn csi_driver(spec: &mut Value, release: Release) {
    const FIELD: &str = "preventPodSchedulingIfMissing";
    // The gate is one release older than the field.
    let has_field = builtin_schema("storage.v1.CSIDriverSpec")
        .field(FIELD)
        .is_some_and(|field| field.exists_in(release));
    if has_field && release.enables(Gate::VolumeLimitScaling) {
        spec.fill(FIELD, false);
    }
}
