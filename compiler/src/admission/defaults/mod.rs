//! The defaults that depend on other fields. The fixed ones are in the schema tables.
//!
//! After the `defaults.go` and `conversion.go` files under `pkg/apis` in Kubernetes.

mod others;
mod pods;
mod workloads;

use base64::Engine;
pub(super) use pods::totals;

use crate::kubernetes::{Resource, Struct};
use crate::object::{Value, object};

/// Completes one struct, whose own fields are already defaulted.
type Rule = fn(&mut Value);

pub(super) fn rule(definition: &Struct) -> Option<Rule> {
    let id = definition.id.as_str();
    *definition
        .completion
        .get_or_init(|| pods::rule(id).or(workloads::rule(id)).or(others::rule(id)))
}

/// What happens to an object on its way through the server's internal form, before and after each pass of policies.
pub(super) fn convert(object: &mut Value, resource: &Resource) {
    // The internal form has no way to leave these out.
    for path in [
        "spec.strategy.rollingUpdate",
        "spec.updateStrategy.rollingUpdate",
    ] {
        if matches!(
            resource.struct_id(),
            "apps.v1.Deployment" | "apps.v1.DaemonSet"
        ) && !object.at(path).is_null()
        {
            ["maxUnavailable", "maxSurge"]
                .iter()
                .for_each(|field| object.fill(&format!("{path}.{field}"), 0));
        }
    }
    if resource.holds("apps.v1.StatefulSet")
        && object.at("spec.updateStrategy").has("rollingUpdate")
    {
        object.fill("spec.updateStrategy.rollingUpdate.partition", 0);
    }
    match resource.struct_id() {
        "core.v1.Pod" if !object.field("status").is_zero() => {
            first_and_all(object.entry("status"), "podIP", Some("ip"))
        }
        "core.v1.Node" => first_and_all(object.entry("spec"), "podCIDR", None),
        "apiextensions.v1.CustomResourceDefinition" => match object.at("spec.conversion.webhook") {
            Value::Null => {}
            empty if empty.is_zero() => object.unset("spec.conversion.webhook"),
            _ => object.fill(
                "spec.conversion.webhook.conversionReviewVersions",
                Value::Null,
            ),
        },
        "core.v1.Secret" => {
            for (key, text) in object.remove("stringData").unwrap_or_default().entries() {
                *object.entry("data").entry(key) = base64::engine::general_purpose::STANDARD
                    .encode(text.text())
                    .into();
            }
        }
        "apps.v1.DaemonSet" => {
            let generation = object
                .place("metadata.annotations")
                .entry("deprecated.daemonset.template.generation");
            *generation = generation
                .text()
                .parse::<i64>()
                .unwrap_or(0)
                .to_string()
                .into();
        }
        "apps.v1.StatefulSet" if object.field("spec").has("volumeClaimTemplates") => {
            for claim in object.place("spec.volumeClaimTemplates").items_mut() {
                claim.set("apiVersion", "v1");
                claim.set("kind", "PersistentVolumeClaim");
            }
        }
        "autoscaling.v1.HorizontalPodAutoscaler"
            if object
                .at("metadata.annotations")
                .get("autoscaling.alpha.kubernetes.io/metrics")
                .is_none() =>
        {
            object.fill("spec.targetCPUUtilizationPercentage", 80);
        }
        _ => {}
    }
}

/// Keeps an older field and the list that replaced it in step. Where they disagree, the older wins.
fn first_and_all(owner: &mut Value, older: &str, member: Option<&str>) {
    let list = format!("{older}s");
    let first = owner
        .field(&list)
        .items()
        .first()
        .map(|item| member.map_or(item, |member| item.field(member)).clone());
    match (owner.field(older).clone(), first) {
        (Value::Null, Some(first)) if !first.is_zero() => owner.set(older, first),
        (Value::Null, _) => {}
        (own, first) if first.as_ref() != Some(&own) => owner.set(
            &list,
            vec![member.map_or(own.clone(), |member| object! { member => own })],
        ),
        _ => {}
    }
}

/// In a custom resource, one value that is no string makes the server drop all labels, or all annotations.
pub(super) fn drop_broken_metadata(object: &mut Value) {
    for path in ["metadata.labels", "metadata.annotations"] {
        let entries = object.at(path).as_map().map(|map| map.entries());
        if entries.is_none_or(|entries| {
            entries.is_empty()
                || entries
                    .iter()
                    .any(|(_, value)| value.as_str().is_none() && !value.is_null())
        }) {
            object.unset(path);
        }
    }
}
