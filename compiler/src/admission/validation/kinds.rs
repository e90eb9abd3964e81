//! Rules of particular built-in kinds.

use std::collections::BTreeSet;

use super::pods::{self, Holder};
use super::{Faults, autoscalers, containers, metadata};
use crate::admission::Selector;
use crate::admission::request::Call;
use crate::kubernetes::{Gate, Release, Resource, names};
use crate::object::{FieldPath, Value, object};

const SPEC: FieldPath<'static> = FieldPath::Field(&FieldPath::Root, "spec");

pub(super) fn validate(faults: &mut Faults, call: &Call<'_>, object: &Value) {
    let resource = &call.resource;
    let release = call.cluster.catalog.release;
    let spec = object.field("spec");
    if resource.holds("apps.v1.StatefulSet") {
        update_strategy(faults, release, spec.field("updateStrategy"));
    }
    match resource.struct_id() {
        "core.v1.Pod" => pods::spec(faults, spec, Holder::Pod, &SPEC),
        "core.v1.Service" => service(faults, spec),
        "core.v1.ConfigMap" | "core.v1.Secret" => data_keys(faults, object),
        "core.v1.PersistentVolumeClaim" => claim(faults, spec),
        "networking.v1.Ingress" => ingress(faults, spec),
        "policy.v1.PodDisruptionBudget" => disruption_budget(faults, spec),
        "autoscaling.v1.HorizontalPodAutoscaler" | "autoscaling.v2.HorizontalPodAutoscaler" => {
            autoscalers::validate(faults, release, object, &call.old)
        }
        _ => {
            if let Some(template_path) = resource.builtin_pod_path() {
                workload(faults, resource, object, template_path);
            }
        }
    }
}

fn data_keys(faults: &mut Faults, object: &Value) {
    for field in ["data", "binaryData"] {
        for (key, _) in object.field(field).entries() {
            faults.syntax(&FieldPath::Root.field(field).key(key), key, names::data_key);
        }
    }
}

fn claim(faults: &mut Faults, spec: &Value) {
    if spec.field("accessModes").is_zero() {
        faults.required(
            &SPEC.field("accessModes"),
            "at least 1 access mode is required",
        );
    }
    if spec.at("resources.requests.storage").is_null() {
        faults.required(&SPEC.field("resources").key("storage"), "");
    }
}

fn ingress(faults: &mut Faults, spec: &Value) {
    if spec.field("rules").is_zero() && !spec.has("defaultBackend") {
        let detail = "either `defaultBackend` or `rules` must be specified";
        faults.invalid(&SPEC, &Value::Null, detail);
    }
}

fn disruption_budget(faults: &mut Faults, spec: &Value) {
    if spec.has("minAvailable") && spec.has("maxUnavailable") {
        let detail = "minAvailable and maxUnavailable cannot be both set";
        faults.invalid(&SPEC, spec, detail);
    }
}

fn workload(faults: &mut Faults, resource: &Resource, object: &Value, template_path: &str) {
    let template = object.at(template_path);
    let path = FieldPath::Root.field(template_path);
    // The server leaves `metadata` out of these two paths.
    metadata::labels(
        faults,
        template.at("metadata.labels"),
        &path.field("labels"),
    );
    metadata::annotations(
        faults,
        template.at("metadata.annotations"),
        &path.field("annotations"),
    );
    let spec = with_claims(
        template.field("spec"),
        object.at("spec.volumeClaimTemplates"),
    );
    pods::spec(faults, &spec, Holder::Template, &path.field("spec"));
    let restart_policies: &[&str] = match resource.group.as_str() {
        "batch" => &["OnFailure", "Never"],
        _ if resource.kind == "PodTemplate" => &["Always", "OnFailure", "Never"],
        _ => &["Always"],
    };
    if !restart_policies.contains(&spec.field("restartPolicy").text()) {
        faults.unsupported(
            &path.field("spec.restartPolicy"),
            spec.field("restartPolicy"),
            restart_policies,
        );
    }
    if spec.has("ephemeralContainers") {
        let detail = "ephemeral containers not allowed in pod template";
        faults.forbidden(&path.field("spec.ephemeralContainers"), detail);
    }
    if resource.group == "apps" {
        apps_workload(faults, &resource.kind, object.field("spec"));
    }
}

/// A StatefulSet's claim templates are volumes too.
fn with_claims(pod_spec: &Value, claims: &Value) -> Value {
    let mut spec = pod_spec.clone();
    for claim in claims.items() {
        let name = claim.at("metadata.name");
        let volumes = spec.field("volumes").items();
        if !volumes.iter().any(|volume| volume.field("name") == name) {
            spec.entry("volumes")
                .push(object! { "name" => name.clone() });
        }
    }
    spec
}

fn apps_workload(faults: &mut Faults, kind: &str, spec: &Value) {
    if spec.at("template.spec").has("activeDeadlineSeconds") {
        let detail = format!("activeDeadlineSeconds in {kind} is not Supported");
        faults.forbidden(&SPEC.field("template.spec.activeDeadlineSeconds"), &detail);
    }
    let strategy = spec.field("strategy");
    if strategy.field("type").text() == "Recreate" && strategy.has("rollingUpdate") {
        let detail = "may not be specified when strategy `type` is 'Recreate'";
        faults.forbidden(&SPEC.field("strategy.rollingUpdate"), detail);
    }
    // The tables report a selector that cannot be read.
    let Ok(selector) = Selector::new(spec.field("selector")) else {
        return;
    };
    let labels = spec.at("template.metadata.labels");
    if selector.selects_everything() {
        faults.required(&SPEC.field("selector"), "");
    } else if !selector.matches(labels) {
        let detail = "`selector` does not match template `labels`";
        faults.invalid(&SPEC.field("template.metadata.labels"), labels, detail);
    }
}

/// The server blames the whole strategy for its type, so the tables do not have this.
fn update_strategy(faults: &mut Faults, release: Release, strategy: &Value) {
    let detail = match strategy.field("type").text() {
        "RollingUpdate" | "OnDelete" => return,
        _ if !release.enables(Gate::StatefulSetRecreateStrategy) => {
            "must be 'RollingUpdate' or 'OnDelete'"
        }
        "Recreate" => return,
        _ => "must be 'RollingUpdate', 'OnDelete', or 'Recreate'",
    };
    faults.invalid(&SPEC.field("updateStrategy"), strategy, detail);
}

fn service(faults: &mut Faults, spec: &Value) {
    let service_type = spec.field("type").text();
    let ports = spec.field("ports");
    let path = SPEC.field("ports");
    let is_headless = spec.field("clusterIP").text() == "None";
    if ports.is_zero() && service_type != "ExternalName" && !is_headless {
        faults.required(&path, "");
    }
    metadata::labels(faults, spec.field("selector"), &SPEC.field("selector"));
    faults.unique_names(&mut BTreeSet::new(), ports, &path);
    for (index, port) in ports.items().iter().enumerate() {
        let path = path.index(index);
        containers::port_number(faults, port, "port", &path);
        if ports.items().len() > 1 && !port.has("name") {
            faults.required(&path.field("name"), "");
        }
        if service_type == "ClusterIP" && port.has("nodePort") {
            let detail = "may not be used when `type` is 'ClusterIP'";
            faults.forbidden(&path.field("nodePort"), detail);
        }
        let mut earlier = ports.items().iter().take(index);
        if earlier.any(|other| other.agrees_on(&["port", "protocol"], port)) {
            faults.duplicate(&path, port);
        }
    }
}
