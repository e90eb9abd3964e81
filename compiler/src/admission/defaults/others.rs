//! Conditional defaults of the kinds that hold no pods.

use super::Rule;
use super::workloads::labels_from_template;
use crate::admission::prepare::NOW;
use crate::object::{Map, Value, object};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "core.v1.Namespace" => namespace,
        "core.v1.Service" => service,
        "core.v1.ServicePort" => service_port,
        "core.v1.ReplicationController" => replication_controller,
        "core.v1.PersistentVolume" => persistent_volume,
        "core.v1.NodeStatus" => node_status,
        "core.v1.LimitRangeItem" => limit_range_item,
        "networking.v1.NetworkPolicySpec" => network_policy,
        "rbac.v1.Subject" => subject,
        "resource.v1.ExactDeviceRequest" | "resource.v1.DeviceSubRequest" => device_request,
        "resource.v1.DeviceTaint" => |taint| taint.fill("timeAdded", NOW),
        "apiextensions.v1.CustomResourceDefinition" => custom_resource_definition,
        "admissionregistration.v1.ValidatingWebhook" => webhook,
        "admissionregistration.v1.MutatingWebhook" => mutating_webhook,
        "admissionregistration.v1.RuleWithOperations"
        | "admissionregistration.v1.NamedRuleWithOperations"
        | "admissionregistration.v1beta1.NamedRuleWithOperations" => |rule| rule.fill("scope", "*"),
        "admissionregistration.v1.MatchResources"
        | "admissionregistration.v1beta1.MatchResources" => match_resources,
        "admissionregistration.v1.ValidatingAdmissionPolicySpec"
        | "admissionregistration.v1.MutatingAdmissionPolicySpec"
        | "admissionregistration.v1beta1.MutatingAdmissionPolicySpec" => {
            |spec| spec.fill("failurePolicy", "Fail")
        }
        "admissionregistration.v1.ServiceReference" => |service| service.fill("port", 443),
        _ => return None,
    })
}

fn namespace(namespace: &mut Value) {
    let name = namespace.at("metadata.name").clone();
    if !name.is_null() {
        *namespace
            .place("metadata.labels")
            .entry("kubernetes.io/metadata.name") = name;
    }
}

fn service_port(port: &mut Value) {
    if port.field("targetPort").is_zero() {
        port.set("targetPort", port.field("port").clone());
    }
}

fn replication_controller(controller: &mut Value) {
    let labels = controller.at("spec.template.metadata.labels").clone();
    if !labels.is_null() {
        controller.fill("spec.selector", labels);
        labels_from_template(controller);
    }
}

fn persistent_volume(volume: &mut Value) {
    volume.fill("spec.persistentVolumeReclaimPolicy", "Retain");
    volume.fill("spec.volumeMode", "Filesystem");
}

fn node_status(status: &mut Value) {
    if status.has("capacity") {
        status.fill("allocatable", status.field("capacity").clone());
    }
}

fn limit_range_item(item: &mut Value) {
    if item.field("type").text() != "Container" {
        return;
    }
    for (from, to) in [
        ("max", "default"),
        ("default", "defaultRequest"),
        ("min", "defaultRequest"),
    ] {
        for (name, amount) in item.field(from).clone().entries() {
            if !item.field(to).has(name) {
                *item.entry(to).entry(name) = amount.clone();
            }
        }
    }
}

fn network_policy(spec: &mut Value) {
    let mut types = Value::from_iter(["Ingress"]);
    if spec.has("egress") {
        types.push("Egress".into());
    }
    spec.fill("policyTypes", types);
}

fn subject(subject: &mut Value) {
    if matches!(subject.field("kind").text(), "User" | "Group") {
        subject.fill("apiGroup", "rbac.authorization.k8s.io");
    }
}

fn device_request(request: &mut Value) {
    if request.field("allocationMode").text() == "ExactCount" {
        request.fill("count", 1);
    }
}

fn mutating_webhook(hook: &mut Value) {
    webhook(hook);
    hook.fill("reinvocationPolicy", "Never");
}

fn webhook(webhook: &mut Value) {
    webhook.fill("failurePolicy", "Fail");
    webhook.fill("timeoutSeconds", 10);
    match_resources(webhook);
}

fn match_resources(owner: &mut Value) {
    owner.fill("matchPolicy", "Equivalent");
    owner.fill("namespaceSelector", Map::default());
    owner.fill("objectSelector", Map::default());
}

fn service(service: &mut Value) {
    let spec = service.entry("spec");
    match spec.field("sessionAffinity").text() {
        "None" => spec.unset("sessionAffinityConfig"),
        "ClientIP" => spec.fill("sessionAffinityConfig.clientIP.timeoutSeconds", 10800),
        _ => {}
    }
    let kind = spec.field("type").text().to_owned();
    if kind == "NodePort"
        || kind == "LoadBalancer"
        || (kind == "ClusterIP" && spec.has("externalIPs"))
    {
        spec.fill("externalTrafficPolicy", "Cluster");
    }
    if matches!(kind.as_str(), "ClusterIP" | "NodePort" | "LoadBalancer") {
        spec.fill("internalTrafficPolicy", "Cluster");
    }
    if kind == "LoadBalancer" {
        spec.fill("allocateLoadBalancerNodePorts", true);
        if service.at("status.loadBalancer").has("ingress") {
            for ingress in service.place("status.loadBalancer").each_mut("ingress") {
                if ingress.has("ip") {
                    ingress.fill("ipMode", "VIP");
                }
            }
        }
    }
}

fn custom_resource_definition(crd: &mut Value) {
    let kind = crd.at("spec.names.kind").text().to_owned();
    if !kind.is_empty() {
        crd.fill("spec.names.singular", kind.to_lowercase());
        crd.fill("spec.names.listKind", format!("{kind}List"));
    }
    crd.fill("spec.conversion", object! { "strategy" => "None" });
    let stored = crd
        .at("spec.versions")
        .items()
        .iter()
        .find(|version| version.field("storage").is_true());
    if let Some(stored) = stored
        && crd.at("status.storedVersions").is_zero()
    {
        crd.set("status.storedVersions", vec![stored.field("name").clone()]);
    }
}
