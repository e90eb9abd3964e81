//! Conditional defaults of the kinds that hold no pods.

use super::super::prepare::NOW;
use super::Rule;
use super::workloads::labels_from_template;
use crate::object::{Map, Value, object};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "core.v1.Namespace" => |value| {
            if !value.at("metadata.name").is_null() {
                *value
                    .place("metadata.labels")
                    .entry("kubernetes.io/metadata.name") = value.at("metadata.name").clone();
            }
        },
        "core.v1.Service" => service,
        "core.v1.ServicePort" => |value| {
            if value.field("targetPort").is_zero() {
                value.set("targetPort", value.field("port").clone())
            }
        },
        "core.v1.ReplicationController" => |value| {
            if !value.at("spec.template.metadata.labels").is_null() {
                value.fill(
                    "spec.selector",
                    value.at("spec.template.metadata.labels").clone(),
                );
                labels_from_template(value);
            }
        },
        "core.v1.PersistentVolume" => |value| {
            value.fill("spec.persistentVolumeReclaimPolicy", "Retain");
            value.fill("spec.volumeMode", "Filesystem");
        },
        "core.v1.NodeStatus" => |value| {
            if value.has("capacity") {
                value.fill("allocatable", value.field("capacity").clone());
            }
        },
        "core.v1.LimitRangeItem" => |value| {
            if value.field("type").text() == "Container" {
                for (from, to) in [
                    ("max", "default"),
                    ("default", "defaultRequest"),
                    ("min", "defaultRequest"),
                ] {
                    for (name, amount) in value.field(from).clone().entries() {
                        if !value.field(to).has(name) {
                            *value.entry(to).entry(name) = amount.clone();
                        }
                    }
                }
            }
        },
        "networking.v1.NetworkPolicySpec" => |value| {
            let types = ["Ingress", "Egress"]
                .into_iter()
                .take(1 + usize::from(value.has("egress")));
            value.fill("policyTypes", types.collect::<Value>());
        },
        "rbac.v1.Subject" => |value| {
            if matches!(value.field("kind").text(), "User" | "Group") {
                value.fill("apiGroup", "rbac.authorization.k8s.io")
            }
        },
        "resource.v1.ExactDeviceRequest" | "resource.v1.DeviceSubRequest" => |value| {
            if value.field("allocationMode").text() == "ExactCount" {
                value.fill("count", 1);
            }
        },
        "resource.v1.DeviceTaint" => |value| value.fill("timeAdded", NOW),
        "apiextensions.v1.CustomResourceDefinition" => custom_resource_definition,
        "admissionregistration.v1.ValidatingWebhook" => webhook,
        "admissionregistration.v1.MutatingWebhook" => |value| {
            webhook(value);
            value.fill("reinvocationPolicy", "Never");
        },
        "admissionregistration.v1.RuleWithOperations" => |value| value.fill("scope", "*"),
        "admissionregistration.v1.ServiceReference" => |value| value.fill("port", 443),
        _ => return None,
    })
}

fn webhook(webhook: &mut Value) {
    webhook.fill("failurePolicy", "Fail");
    webhook.fill("matchPolicy", "Equivalent");
    webhook.fill("namespaceSelector", Map::default());
    webhook.fill("objectSelector", Map::default());
    webhook.fill("timeoutSeconds", 10);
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
            for ingress in service
                .place("status.loadBalancer.ingress")
                .items_mut()
                .iter_mut()
                .filter(|ingress| ingress.has("ip"))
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
    let stored = crd
        .at("spec.versions")
        .items()
        .iter()
        .find(|version| version.field("storage").is_true());
    if let Some(name) = stored
        .map(|version| version.field("name").clone())
        .filter(|_| crd.at("status.storedVersions").is_zero())
    {
        crd.set("status.storedVersions", vec![name]);
    }
}
