//! Conditional defaults of the kinds that hold no pods.

use super::super::prepare::NOW;
use super::workloads::labels_from_template;
use crate::object::{Map, Value, object};

pub(super) fn fill(struct_id: &str, value: &mut Value) {
    match struct_id {
        "core.v1.Namespace" if !value.at("metadata.name").is_null() => {
            *value.place("metadata.labels").entry("kubernetes.io/metadata.name") = value.at("metadata.name").clone();
        }
        "core.v1.Service" => service(value),
        "core.v1.ServicePort" if value.field("targetPort").is_zero() => {
            value.set("targetPort", value.field("port").clone())
        }
        "core.v1.ReplicationController" if !value.at("spec.template.metadata.labels").is_null() => {
            value.fill("spec.selector", value.at("spec.template.metadata.labels").clone());
            labels_from_template(value);
        }
        "core.v1.PersistentVolume" => {
            value.fill("spec.persistentVolumeReclaimPolicy", "Retain");
            value.fill("spec.volumeMode", "Filesystem");
        }
        "core.v1.NodeStatus" if value.has("capacity") => value.fill("allocatable", value.field("capacity").clone()),
        "core.v1.LimitRangeItem" if value.field("type").text() == "Container" => {
            for (from, to) in [("max", "default"), ("default", "defaultRequest"), ("min", "defaultRequest")] {
                for (name, amount) in value.field(from).clone().entries() {
                    if !value.field(to).has(name) {
                        *value.entry(to).entry(name) = amount.clone();
                    }
                }
            }
        }
        "networking.v1.NetworkPolicySpec" => {
            let types = ["Ingress", "Egress"].into_iter().take(1 + usize::from(value.has("egress")));
            value.fill("policyTypes", types.collect::<Value>());
        }
        "rbac.v1.Subject" if matches!(value.field("kind").text(), "User" | "Group") => {
            value.fill("apiGroup", "rbac.authorization.k8s.io")
        }
        "resource.v1.ExactDeviceRequest" | "resource.v1.DeviceSubRequest"
            if value.field("allocationMode").text() == "ExactCount" =>
        {
            value.fill("count", 1);
        }
        "resource.v1.DeviceTaint" => value.fill("timeAdded", NOW),
        "apiextensions.v1.CustomResourceDefinition" => custom_resource_definition(value),
        "admissionregistration.v1.MutatingWebhook" | "admissionregistration.v1.ValidatingWebhook" => {
            value.fill("failurePolicy", "Fail");
            value.fill("matchPolicy", "Equivalent");
            value.fill("namespaceSelector", Map::default());
            value.fill("objectSelector", Map::default());
            value.fill("timeoutSeconds", 10);
            if struct_id.ends_with("MutatingWebhook") {
                value.fill("reinvocationPolicy", "Never");
            }
        }
        "admissionregistration.v1.RuleWithOperations" => value.fill("scope", "*"),
        "admissionregistration.v1.ServiceReference" => value.fill("port", 443),
        _ => {}
    }
}

fn service(service: &mut Value) {
    let spec = service.entry("spec");
    match spec.field("sessionAffinity").text() {
        "None" => spec.unset("sessionAffinityConfig"),
        "ClientIP" => spec.fill("sessionAffinityConfig.clientIP.timeoutSeconds", 10800),
        _ => {}
    }
    let kind = spec.field("type").text().to_owned();
    if kind == "NodePort" || kind == "LoadBalancer" || (kind == "ClusterIP" && spec.has("externalIPs")) {
        spec.fill("externalTrafficPolicy", "Cluster");
    }
    if matches!(kind.as_str(), "ClusterIP" | "NodePort" | "LoadBalancer") {
        spec.fill("internalTrafficPolicy", "Cluster");
    }
    if kind == "LoadBalancer" {
        spec.fill("allocateLoadBalancerNodePorts", true);
        if service.at("status.loadBalancer").has("ingress") {
            for ingress in
                service.place("status.loadBalancer.ingress").items_mut().iter_mut().filter(|ingress| ingress.has("ip"))
            {
                ingress.fill("ipMode", "VIP");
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
    let stored = crd.at("spec.versions").items().iter().find(|version| version.field("storage").is_true());
    if let Some(name) =
        stored.map(|version| version.field("name").clone()).filter(|_| crd.at("status.storedVersions").is_zero())
    {
        crd.set("status.storedVersions", vec![name]);
    }
}
