//! What the `resize` subresource of a Pod may change.

use super::Faults;
use crate::kubernetes::{Gate, LASTING_CONTAINER_LISTS, Release};
use crate::object::{FieldPath, Quantity, Value};

/// Takes the specs of the two Pods.
pub(super) fn validate(faults: &mut Faults, release: Release, new: &Value, old: &Value) {
    let path = FieldPath::Root.field("spec");
    let has_own_resources = !old.field("resources").is_zero() || !new.field("resources").is_zero();
    if has_own_resources && !release.enables(Gate::InPlacePodLevelResourcesVerticalScaling) {
        let detail = "pods with pod-level resources cannot be resized";
        return faults.forbidden(&path.field("resources"), detail);
    }
    nothing_is_removed(faults, new, old, &path);
    for list in LASTING_CONTAINER_LISTS {
        let list_path = path.field(list);
        let pairs = new.field(list).items().iter().zip(old.field(list).items());
        for (index, (container, stored)) in pairs.enumerate() {
            nothing_is_removed(faults, container, stored, &list_path.index(index));
        }
    }
    if !release.enables(Gate::InPlacePodVerticalScalingInitContainers)
        && !amounts_of_plain_init_containers(new).eq(amounts_of_plain_init_containers(old))
    {
        let detail = "resources for non-sidecar init containers are immutable";
        faults.forbidden(&path, detail);
    }
}

/// `new` and `old` are containers, or pod specs.
fn nothing_is_removed(faults: &mut Faults, new: &Value, old: &Value, path: &FieldPath<'_>) {
    for side in ["requests", "limits"] {
        let kept = new.field("resources").field(side);
        let mut stored = old.field("resources").field(side).entries().iter();
        if stored.any(|(name, _)| !kept.has(name)) {
            let detail = format!("resource {side} cannot be removed");
            faults.forbidden(&path.field("resources").field(side), &detail);
        }
    }
}

/// Parsed, since the server takes `1Gi` and `1073741824` to be the same.
fn amounts_of_plain_init_containers(spec: &Value) -> impl Iterator<Item = Option<Quantity>> {
    let containers = spec.field("initContainers").items().iter();
    containers
        .filter(|container| container.field("restartPolicy").text() != "Always")
        .flat_map(|container| container.field("resources").entries())
        .flat_map(|(_, amounts)| amounts.entries())
        .map(|(_, amount)| Quantity::parse(amount.text()).ok())
}
