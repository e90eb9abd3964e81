//! Conditional defaults of Pods and pod templates.

use std::sync::LazyLock;

use regex::Regex;

use super::Rule;
use crate::object::{Map, Quantity, Value};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "core.v1.Container" | "core.v1.EphemeralContainer" => |container| {
            if !container.has("imagePullPolicy") {
                container.set(
                    "imagePullPolicy",
                    pull_policy(container.field("image").text()),
                );
            }
        },
        "core.v1.ImageVolumeSource" => {
            |image| image.fill("pullPolicy", pull_policy(image.field("reference").text()))
        }
        "core.v1.Volume" => |volume| {
            if volume.entries().iter().all(|(key, _)| key == "name") {
                volume.set("emptyDir", Map::default());
            }
        },
        "core.v1.PodSpec" => |spec| {
            let (name, older) = (spec.get("serviceAccountName"), spec.get("serviceAccount"));
            if let Some(account) = name.or(older).filter(|_| name != older).cloned() {
                spec.set("serviceAccountName", account.clone());
                spec.set("serviceAccount", account);
            }
        },
        "core.v1.Pod" => pod,
        _ => return None,
    })
}

/// `Always` for a valid reference to the tag `latest`, which is also what no tag and no digest mean.
fn pull_policy(image: &str) -> &'static str {
    static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (host, part) = (
            "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?",
            "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*",
        );
        let digest = "(@(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}))?";
        Regex::new(&format!(r"^(({host}(\.{host})*|\[[a-fA-F0-9:]+\])(:[0-9]+)?/)?{part}(/{part})*(:latest{digest})?$"))
            .ok()
    });
    let last = &image[memchr::memrchr(b'/', image.as_bytes()).map_or(0, |slash| slash + 1)..];
    let is_latest = last.contains(":latest") || !last.contains([':', '@']);
    let is_bare_id = image.len() == 64 && image.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_latest && !is_bare_id && NAME.as_ref().is_some_and(|name| name.is_match(image)) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

/// What only a Pod gets, and not a template. It runs after each patch, so it copies nothing that it does not change.
fn pod(pod: &mut Value) {
    let (mut has_links, mut has_negative_grace, mut host_network, mut has_resources) =
        (false, false, false, false);
    for (key, value) in pod.field("spec").entries() {
        match key.as_str() {
            "enableServiceLinks" => has_links = true,
            "terminationGracePeriodSeconds" => {
                has_negative_grace = value.as_int().is_some_and(i64::is_negative)
            }
            "hostNetwork" => host_network = value.is_true(),
            "resources" => has_resources = true,
            _ => {}
        }
    }
    if !has_links {
        pod.set("spec.enableServiceLinks", true);
    }
    if has_negative_grace {
        pod.set("spec.terminationGracePeriodSeconds", 1);
    }
    let lacks_request = |container: &Value| {
        let resources = container.field("resources");
        resources
            .field("limits")
            .entries()
            .iter()
            .any(|(name, _)| !resources.field("requests").has(name))
    };
    let lacks_host_port = |port: &Value| {
        host_network && !port.has("hostPort") && !port.field("containerPort").is_zero()
    };
    let incomplete = |container: &Value| {
        lacks_request(container)
            || (host_network && container.field("ports").items().iter().any(lacks_host_port))
    };
    for list in ["containers", "initContainers"] {
        if !pod.field("spec").field(list).items().iter().any(incomplete) {
            continue;
        }
        for container in pod
            .entry("spec")
            .entry(list)
            .items_mut()
            .iter_mut()
            .filter(|container| incomplete(container))
        {
            requests_from_limits(container.entry("resources"), |_| true);
            for port in container
                .get_mut("ports")
                .into_iter()
                .flat_map(Value::items_mut)
                .filter(|port| lacks_host_port(port))
            {
                port.set("hostPort", port.field("containerPort").clone());
            }
        }
    }
    if has_resources {
        pod_level_resources(pod.entry("spec"));
    }
}

fn requests_from_limits(resources: &mut Value, wanted: impl Fn(&str) -> bool) {
    for (name, limit) in resources.field("limits").clone().entries() {
        if wanted(name) && !resources.field("requests").has(name) {
            *resources.entry("requests").entry(name) = limit.clone();
        }
    }
}

fn pod_level_resources(spec: &mut Value) {
    let is_huge_pages = |name: &str| name.starts_with("hugepages-");
    if spec.field("resources").is_zero() {
        return;
    }
    for (name, total) in totals(spec, "limits")
        .into_iter()
        .filter(|(name, _)| is_huge_pages(name))
    {
        if !spec.at("resources.requests").has(&name) && !spec.at("resources.limits").has(&name) {
            *spec.place("resources.limits").entry(&name) = total.to_string().into();
        }
    }
    if spec.at("resources.limits").is_zero() {
        return;
    }
    for (name, total) in totals(spec, "requests")
        .into_iter()
        .filter(|(name, _)| name == "cpu" || name == "memory")
    {
        spec.place("resources.requests")
            .fill(&name, total.to_string());
    }
    requests_from_limits(spec.entry("resources"), |name| {
        name == "cpu" || name == "memory" || is_huge_pages(name)
    });
}

/// The most of each resource that the containers need at any one time. `side` is `requests` or `limits`.
pub(crate) fn totals(spec: &Value, side: &str) -> Vec<(String, Quantity)> {
    let (apps, inits) = (
        spec.field("containers").items(),
        spec.field("initContainers").items(),
    );
    let amounts = |container: &Value| container.field("resources").field(side).clone();
    let mut names: Vec<String> = Vec::new();
    for container in apps.iter().chain(inits) {
        names.extend(
            amounts(container)
                .entries()
                .iter()
                .map(|(name, _)| name.to_string()),
        );
    }
    names.sort();
    names.dedup();
    let total = |name: &str| {
        let amount = |container: &Value| {
            Quantity::parse(amounts(container).field(name).text()).unwrap_or(Quantity::from(0))
        };
        let mut running = apps.iter().fold(Quantity::from(0), |sum, container| {
            sum.plus(&amount(container))
        });
        let (mut sidecars, mut starting) = (Quantity::from(0), Quantity::from(0));
        for container in inits {
            let needed = amount(container).plus(&sidecars);
            if container.field("restartPolicy").text() == "Always" {
                (running, sidecars) = (
                    running.plus(&amount(container)),
                    sidecars.plus(&amount(container)),
                );
            }
            starting = needed.max(starting);
        }
        starting.max(running)
    };
    names
        .into_iter()
        .map(|name| (name.clone(), total(&name)))
        .collect()
}
