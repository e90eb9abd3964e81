//! The defaults that depend on other fields. The fixed ones are in the schema tables.
//!
//! After the `defaults.go` and `conversion.go` files under `pkg/apis` in Kubernetes.

mod others;
mod pods;
mod workloads;

use base64::Engine;
pub(super) use pods::totals;

use super::stored_part;
use crate::object::Value;
use crate::schema::Resource;

/// Completes one struct, whose own fields are already defaulted.
pub(super) fn fill(struct_id: &str, value: &mut Value) {
    let Some((group, name)) = struct_id.split_once('.') else { return };
    match group {
        "core" => pods::fill(name, value),
        "apps" | "batch" | "autoscaling" => workloads::fill(name, value),
        _ => {}
    }
    others::fill(struct_id, value);
}

/// What happens to an object on its way through the server's internal form, before and after each pass of policies.
pub(super) fn convert(object: &mut Value, resource: &Resource) {
    match resource.struct_id() {
        "core.v1.Secret" => {
            for (key, text) in object.remove("stringData").unwrap_or_default().entries() {
                *object.entry("data").entry(key) = base64::engine::general_purpose::STANDARD.encode(text.text()).into();
            }
        }
        "apps.v1.DaemonSet" => {
            let generation = object.place("metadata.annotations").entry("deprecated.daemonset.template.generation");
            *generation = generation.text().parse::<i64>().unwrap_or(0).to_string().into();
        }
        "apps.v1.StatefulSet" if object.field("spec").has("volumeClaimTemplates") => {
            for claim in object.place("spec.volumeClaimTemplates").items_mut() {
                claim.set("apiVersion", "v1");
                claim.set("kind", "PersistentVolumeClaim");
            }
        }
        "autoscaling.v1.HorizontalPodAutoscaler" if object.at("metadata.annotations").get("autoscaling.alpha.kubernetes.io/metrics").is_none() => {
            object.fill("spec.targetCPUUtilizationPercentage", 80);
        }
        _ => {}
    }
}

/// Prunes a custom resource, as the server does once mutation is over.
pub(super) fn prune(object: &mut Value, resource: &Resource) {
    if resource.is_builtin() || object.is_null() {
        return;
    }
    // One value that is no string makes the server drop all labels, or all annotations.
    for path in ["metadata.labels", "metadata.annotations"] {
        let entries = object.at(path).as_map().map(|map| map.entries());
        if entries.is_none_or(|entries| entries.iter().any(|(_, value)| value.as_str().is_none() && !value.is_null())) {
            object.unset(path);
        }
    }
    if let Ok(pruned) = stored_part(object, &resource.schema, false) {
        *object = pruned;
    }
}
