//! The defaults that depend on other fields or on a feature gate. The fixed ones are in the
//! schema tables.
//!
//! After the `defaults.go` and `conversion.go` files under `pkg/apis` in Kubernetes.

mod gated;
mod others;
mod pods;
mod resources;
mod workloads;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub(super) use resources::{pod_level_after_mutation, totals};

use crate::kubernetes::{Completion, Resource, Struct};
use crate::object::{Value, object};

/// Completes one struct, whose own fields are already defaulted.
type Rule = fn(&mut Value);

pub(super) fn completion(definition: &Struct) -> Completion {
    let id = definition.id.as_str();
    *definition.completion.get_or_init(|| Completion {
        always: pods::rule(id).or(workloads::rule(id)).or(others::rule(id)),
        gated: gated::rule(id),
    })
}

/// What happens to an object on its way through the server's internal form, before and after each
/// pass of policies.
pub(super) fn convert(object: &mut Value, resource: &Resource) {
    match resource.struct_id() {
        "core.v1.Pod" if !object.field("status").is_zero() => {
            first_and_all(object.entry("status"), "podIP", Some("ip"));
        }
        "core.v1.Node" => first_and_all(object.entry("spec"), "podCIDR", None),
        "core.v1.Secret" => encode_string_data(object),
        "apps.v1.Deployment" => fill_rolling_update(object),
        "apps.v1.DaemonSet" => convert_daemon_set(object),
        "apps.v1.StatefulSet" => convert_stateful_set(object),
        "apiextensions.v1.CustomResourceDefinition" => convert_crd(object),
        "autoscaling.v1.HorizontalPodAutoscaler" => convert_autoscaler(object),
        _ => {}
    }
}

/// The internal form has no way to leave these out.
fn fill_rolling_update(workload: &mut Value) {
    for path in [
        "spec.strategy.rollingUpdate",
        "spec.updateStrategy.rollingUpdate",
    ] {
        if !workload.at(path).is_null() {
            let rolling_update = workload.place(path);
            rolling_update.fill("maxUnavailable", 0);
            rolling_update.fill("maxSurge", 0);
        }
    }
}

fn encode_string_data(secret: &mut Value) {
    let Some(texts) = secret.remove("stringData") else {
        return;
    };
    for (key, text) in texts.entries() {
        *secret.entry("data").entry(key) = STANDARD.encode(text.text()).into();
    }
}

fn convert_daemon_set(set: &mut Value) {
    fill_rolling_update(set);
    // The internal form has a number for this annotation, which starts at zero.
    let generation = set
        .place("metadata.annotations")
        .entry("deprecated.daemonset.template.generation");
    let number: i64 = generation.text().parse().unwrap_or(0);
    *generation = number.to_string().into();
}

fn convert_stateful_set(set: &mut Value) {
    if set.at("spec.updateStrategy").has("rollingUpdate") {
        set.fill("spec.updateStrategy.rollingUpdate.partition", 0);
    }
    if set.field("spec").has("volumeClaimTemplates") {
        for claim in set.entry("spec").each_mut("volumeClaimTemplates") {
            claim.set("apiVersion", "v1");
            claim.set("kind", "PersistentVolumeClaim");
        }
    }
}

fn convert_crd(crd: &mut Value) {
    match crd.at("spec.conversion.webhook") {
        Value::Null => {}
        empty if empty.is_zero() => crd.unset("spec.conversion.webhook"),
        _ => crd.fill(
            "spec.conversion.webhook.conversionReviewVersions",
            Value::Null,
        ),
    }
}

/// The internal form has a default metric, unless an annotation carries others.
fn convert_autoscaler(autoscaler: &mut Value) {
    let annotations = autoscaler.at("metadata.annotations");
    if annotations
        .get("autoscaling.alpha.kubernetes.io/metrics")
        .is_none()
    {
        autoscaler.fill("spec.targetCPUUtilizationPercentage", 80);
    }
}

/// Keeps an older field and the list that replaced it in step. Where they disagree, the older wins.
/// `member` is where an item of the list has the value, if it is not the value itself.
fn first_and_all(owner: &mut Value, older: &str, member: Option<&str>) {
    let list = format!("{older}s");
    let first = match (owner.field(&list).items().first(), member) {
        (Some(item), Some(member)) => item.field(member).clone(),
        (Some(item), None) => item.clone(),
        (None, _) => Value::Null,
    };
    let own = owner.field(older).clone();
    if own.is_null() {
        if !first.is_zero() {
            owner.set(older, first);
        }
    } else if own != first {
        let item = match member {
            Some(member) => object! { member => own },
            None => own,
        };
        owner.set(&list, vec![item]);
    }
}

/// In a custom resource, one value that is no string makes the server drop all labels, or all
/// annotations.
pub(super) fn drop_broken_metadata(object: &mut Value) {
    for path in ["metadata.labels", "metadata.annotations"] {
        let entries = object.at(path).entries();
        let is_broken = entries
            .iter()
            .any(|(_, value)| !matches!(value, Value::String(_) | Value::Null));
        if entries.is_empty() || is_broken {
            object.unset(path);
        }
    }
}
