//! Rules of particular built-in kinds.

use std::collections::BTreeSet;

use super::{Faults, pods};
use crate::admission::Selector;
use crate::kubernetes::{Resource, names};
use crate::object::{FieldPath, Value};

pub(super) fn validate(faults: &mut Faults, resource: &Resource, object: &Value) {
    let root = FieldPath::Root;
    match (resource.struct_id(), resource.pod_path()) {
        (_, Some("")) => pods::spec(faults, object.field("spec"), true, &root.field("spec")),
        (_, Some(template)) => workload(faults, resource, object, template),
        ("core.v1.Service", _) => service(faults, object.field("spec"), &root.field("spec")),
        ("core.v1.ConfigMap" | "core.v1.Secret", _) => {
            for field in ["data", "binaryData"] {
                for (key, _) in object.field(field).entries() {
                    faults.syntax(&root.field(field).key(key), key, names::data_key);
                }
            }
        }
        ("core.v1.PersistentVolumeClaim", _) => {
            if object.at("spec.accessModes").is_zero() {
                faults.required(
                    &root.field("spec.accessModes"),
                    "at least 1 access mode is required",
                );
            }
            if object.at("spec.resources.requests.storage").is_null() {
                faults.required(&root.field("spec.resources").key("storage"), "");
            }
        }
        ("networking.v1.Ingress", _)
            if object.at("spec.rules").is_zero() && object.at("spec.defaultBackend").is_null() =>
        {
            faults.invalid(
                &root.field("spec"),
                &Value::Null,
                "either `defaultBackend` or `rules` must be specified",
            );
        }
        ("policy.v1.PodDisruptionBudget", _)
            if ["minAvailable", "maxUnavailable"]
                .iter()
                .all(|key| object.field("spec").has(key)) =>
        {
            faults.invalid(
                &root.field("spec"),
                object.field("spec"),
                "minAvailable and maxUnavailable cannot be both set",
            );
        }
        _ => {}
    }
}

fn workload(faults: &mut Faults, resource: &Resource, object: &Value, template_path: &str) {
    let root = FieldPath::Root;
    let (template, path) = (object.at(template_path), root.field(template_path));
    let labels = template.at("metadata.labels");
    faults.labels(labels, &path.field("labels"));
    faults.annotations(
        template.at("metadata.annotations"),
        &path.field("annotations"),
    );
    // A StatefulSet's claim templates are volumes too.
    let mut spec = template.field("spec").clone();
    for claim in object.at("spec.volumeClaimTemplates").items() {
        let name = claim.at("metadata.name");
        if !spec
            .field("volumes")
            .items()
            .iter()
            .any(|volume| volume.field("name") == name)
        {
            spec.entry("volumes")
                .push(crate::object::object! { "name" => name.clone() });
        }
    }
    pods::spec(faults, &spec, false, &path.field("spec"));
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
        faults.forbidden(
            &path.field("spec.ephemeralContainers"),
            "ephemeral containers not allowed in pod template",
        );
    }
    if resource.group == "apps" {
        if spec.has("activeDeadlineSeconds") {
            faults.forbidden(
                &path.field("spec.activeDeadlineSeconds"),
                &format!(
                    "activeDeadlineSeconds in {} is not Supported",
                    resource.kind
                ),
            );
        }
        if object.at("spec.strategy.type").text() == "Recreate"
            && object.at("spec.strategy").has("rollingUpdate")
        {
            faults.forbidden(
                &root.field("spec.strategy.rollingUpdate"),
                "may not be specified when strategy `type` is 'Recreate'",
            );
        }
        match Selector::new(object.at("spec.selector")) {
            Ok(selector) if selector.selects_everything() => {
                faults.required(&root.field("spec.selector"), "")
            }
            Ok(selector) if !selector.matches(labels) => {
                faults.invalid(
                    &path.field("metadata.labels"),
                    labels,
                    "`selector` does not match template `labels`",
                );
            }
            _ => {}
        }
    }
}

fn service(faults: &mut Faults, spec: &Value, path: &FieldPath<'_>) {
    let (ports, kind, ports_path) = (
        spec.field("ports"),
        spec.field("type").text(),
        path.field("ports"),
    );
    if ports.is_zero() && kind != "ExternalName" && spec.field("clusterIP").text() != "None" {
        faults.required(&ports_path, "");
    }
    faults.labels(spec.field("selector"), &path.field("selector"));
    faults.unique(&mut BTreeSet::new(), ports, "name", &ports_path);
    for (index, port) in ports.items().iter().enumerate() {
        let path = ports_path.index(index);
        pods::port_number(faults, port, "port", &path);
        if ports.items().len() > 1 && !port.has("name") {
            faults.required(&path.field("name"), "");
        }
        if kind == "ClusterIP" && port.has("nodePort") {
            faults.forbidden(
                &path.field("nodePort"),
                "may not be used when `type` is 'ClusterIP'",
            );
        }
        if ports.items().iter().take(index).any(|earlier| {
            ["port", "protocol"]
                .iter()
                .all(|key| earlier.field(key) == port.field(key))
        }) {
            faults.add(&path, format!("Duplicate value: {port}"), "");
        }
    }
}
