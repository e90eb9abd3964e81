//! The built-in admission plugins that change objects, in the server's order. They run before each
//! pass of policies.

mod limit_ranger;
mod priority;
mod runtime_class;
mod service_account;
mod topology_labels;

use std::cmp::Reverse;

use super::request::Call;
use super::{Actor, Denial, Outcome, Stage};
use crate::kubernetes::Operation;
use crate::object::{Value, object};

/// Changes the object in the outcome, or gives the reason to refuse it.
type Plugin = fn(&Call<'_>, &mut Outcome) -> Result<(), String>;

fn plugins(call: &Call<'_>) -> &'static [(&'static str, Plugin)] {
    if !call.cluster.builtin_plugins.are_on() {
        return &[];
    }
    match call.resource.subresource.as_str() {
        "" => {}
        "binding" => return &[("PodTopologyLabels", topology_labels::copy)],
        _ => return &[],
    }
    match (call.resource.struct_id(), call.operation) {
        ("core.v1.Pod", Operation::Create) => &[
            ("LimitRanger", limit_ranger::fill),
            ("ServiceAccount", service_account::fill),
            ("PodSecurity", note_pod_security),
            ("Priority", priority::fill),
            ("DefaultTolerationSeconds", default_tolerations),
            ("RuntimeClass", runtime_class::fill),
            ("PodTopologyLabels", topology_labels::copy),
        ],
        ("core.v1.Pod", Operation::Update) => &[
            ("Priority", priority::keep),
            ("DefaultTolerationSeconds", default_tolerations),
        ],
        ("core.v1.Node", Operation::Create) => &[("TaintNodesByCondition", taint_node)],
        ("core.v1.PersistentVolumeClaim", Operation::Create) => &[
            ("DefaultStorageClass", default_class),
            ("StorageObjectInUseProtection", protect_storage),
        ],
        ("core.v1.PersistentVolume" | "storage.v1.VolumeAttributesClass", Operation::Create) => {
            &[("StorageObjectInUseProtection", protect_storage)]
        }
        ("networking.v1.Ingress", Operation::Create) => &[("DefaultIngressClass", default_class)],
        _ => &[],
    }
}

pub(super) fn mutate(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), Denial> {
    for (name, plugin) in plugins(call) {
        let before = outcome.object.clone();
        plugin(call, outcome).map_err(|reason| call.forbidden(Stage::Plugin, &before, &reason))?;
        outcome.record(Actor::Plugin(name), before);
    }
    Ok(())
}

pub(super) fn validate(call: &Call<'_>, object: &Value) -> Result<(), Denial> {
    let creates_pod = call.resource.holds("core.v1.Pod") && call.operation == Operation::Create;
    if creates_pod && !plugins(call).is_empty() {
        limit_ranger::check(call, object)
            .and_then(|()| runtime_class::check(call, object))
            .map_err(|reason| call.forbidden(Stage::Plugin, object, &reason))?;
    }
    Ok(())
}

fn note_pod_security(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let namespace = call
        .cluster
        .context
        .get("", "Namespace", "", call.namespace);
    let level = namespace.and_then(|own| {
        own.at("metadata.labels")
            .field("pod-security.kubernetes.io/enforce")
            .as_str()
    });
    if level.is_some_and(|level| level != "privileged") {
        outcome.note(
            "the namespace enforces a Pod Security level, which admitc does not check".to_owned(),
        );
    }
    Ok(())
}

fn default_tolerations(_: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    add_default_tolerations(&mut outcome.object);
    Ok(())
}

pub(super) fn add_default_tolerations(pod: &mut Value) {
    for key in [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ] {
        let mut tolerations = pod.at("spec.tolerations").items().iter();
        if !tolerations.any(|toleration| concerns_eviction(toleration, key)) {
            let toleration = object! {
                "effect" => "NoExecute",
                "key" => key,
                "operator" => "Exists",
                "tolerationSeconds" => 300,
            };
            pod.place("spec.tolerations").push(toleration);
        }
    }
}

fn concerns_eviction(toleration: &Value, taint: &str) -> bool {
    ["", taint].contains(&toleration.field("key").text())
        && matches!(toleration.field("effect").text(), "" | "NoExecute")
}

fn taint_node(_: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let taint = object! { "key" => "node.kubernetes.io/not-ready", "effect" => "NoSchedule" };
    let mut taints = outcome.object.at("spec.taints").items().iter();
    if !taints.any(|other| other.agrees_on(&["key", "effect"], &taint)) {
        outcome.object.place("spec.taints").push(taint);
    }
    Ok(())
}

fn protect_storage(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let finalizer = match call.resource.kind.as_str() {
        "PersistentVolume" => "kubernetes.io/pv-protection",
        "PersistentVolumeClaim" => "kubernetes.io/pvc-protection",
        _ => "kubernetes.io/vac-protection",
    };
    let object = &mut outcome.object;
    if !object
        .at("metadata.finalizers")
        .texts()
        .any(|name| name == finalizer)
    {
        object.place("metadata.finalizers").push(finalizer.into());
    }
    Ok(())
}

/// Gives a claim or an Ingress the newest class that is marked as the default.
fn default_class(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    let (group, kind, field, older_annotation) = match call.resource.kind.as_str() {
        "Ingress" => (
            "networking.k8s.io",
            "IngressClass",
            "spec.ingressClassName",
            "kubernetes.io/ingress.class",
        ),
        _ => (
            "storage.k8s.io",
            "StorageClass",
            "spec.storageClassName",
            "volume.beta.kubernetes.io/storage-class",
        ),
    };
    let marker = format!("{}.kubernetes.io/is-default-class", kind.to_lowercase());
    let defaults = call
        .cluster
        .context
        .list(group, kind, "")
        .filter(|class| class.at("metadata.annotations").field(&marker).text() == "true");
    let newest =
        defaults.min_by_key(|class| Reverse(class.at("metadata.creationTimestamp").text()));
    let object = &mut outcome.object;
    if let Some(class) = newest
        && !object.at("metadata.annotations").has(older_annotation)
    {
        object.fill(field, class.at("metadata.name").clone());
    }
    Ok(())
}
