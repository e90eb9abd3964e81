//! Conditional defaults of Pods and pod templates.

use std::sync::LazyLock;

use regex::Regex;

use super::{Rule, resources};
use crate::kubernetes::LASTING_CONTAINER_LISTS;
use crate::object::{Map, Value, split_at_last};

pub(super) fn rule(struct_id: &str) -> Option<Rule> {
    Some(match struct_id {
        "core.v1.Container" | "core.v1.EphemeralContainer" => container,
        "core.v1.Volume" => volume,
        "core.v1.PodSpec" => pod_spec,
        "core.v1.Pod" => pod,
        _ => return None,
    })
}

fn container(container: &mut Value) {
    if !container.has("imagePullPolicy") {
        let policy = pull_policy(container.field("image").text());
        container.set("imagePullPolicy", policy);
    }
}

fn volume(volume: &mut Value) {
    if volume.entries().iter().all(|(key, _)| key == "name") {
        volume.set("emptyDir", Map::default());
    }
}

/// Keeps `serviceAccountName` and its older alias in step.
fn pod_spec(spec: &mut Value) {
    let name = spec.get("serviceAccountName");
    let alias = spec.get("serviceAccount");
    if name != alias
        && let Some(account) = name.or(alias).cloned()
    {
        spec.set("serviceAccountName", account.clone());
        spec.set("serviceAccount", account);
    }
}

/// A valid image reference with the tag `latest`, or with no tag and no digest.
#[expect(
    clippy::expect_used,
    reason = "the pattern is fixed, and a test uses it"
)]
static LATEST: LazyLock<Regex> = LazyLock::new(|| {
    let host = "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?";
    let registry = format!(r"({host}(\.{host})*|\[[a-fA-F0-9:]+\])(:[0-9]+)?");
    let part = "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*";
    let digest = "@(sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128})";
    let pattern = format!("^({registry}/)?{part}(/{part})*(:latest({digest})?)?$");
    Regex::new(&pattern).expect("a valid pattern")
});

pub(super) fn pull_policy(image: &str) -> &'static str {
    let last = split_at_last(image, b'/').map_or(image, |(_, last)| last);
    // This spares most images the regular expression.
    let may_be_latest = last.contains(":latest") || !last.contains([':', '@']);
    let is_bare_id = image.len() == 64 && image.bytes().all(|byte| byte.is_ascii_hexdigit());
    if may_be_latest && !is_bare_id && LATEST.is_match(image) {
        "Always"
    } else {
        "IfNotPresent"
    }
}

/// What only a Pod gets, and not a template. It runs after each patch, so it reads the spec in one
/// walk, and copies nothing that it does not change.
fn pod(pod: &mut Value) {
    let mut has_links = false;
    let mut has_negative_grace = false;
    let mut host_network = false;
    for (key, value) in pod.field("spec").entries() {
        match key.as_str() {
            "enableServiceLinks" => has_links = true,
            "terminationGracePeriodSeconds" => {
                has_negative_grace = value.as_int().is_some_and(i64::is_negative);
            }
            "hostNetwork" => host_network = value.is_true(),
            _ => {}
        }
    }
    if !has_links {
        pod.set("spec.enableServiceLinks", true);
    }
    if has_negative_grace {
        pod.set("spec.terminationGracePeriodSeconds", 1);
    }
    complete_containers(pod, resources::lacks_request, add_requests);
    if host_network {
        complete_containers(pod, lacks_host_ports, add_host_ports);
    }
}

fn complete_containers(pod: &mut Value, is_incomplete: impl Fn(&Value) -> bool, complete: Rule) {
    for list in LASTING_CONTAINER_LISTS {
        let containers = pod.field("spec").field(list).items();
        if !containers.iter().any(&is_incomplete) {
            continue;
        }
        for container in pod.entry("spec").each_mut(list) {
            if is_incomplete(container) {
                complete(container);
            }
        }
    }
}

fn add_requests(container: &mut Value) {
    resources::requests_from_limits(container.entry("resources"), |_| true);
}

fn lacks_host_port(port: &Value) -> bool {
    !port.has("hostPort") && !port.field("containerPort").is_zero()
}

fn lacks_host_ports(container: &Value) -> bool {
    container.field("ports").items().iter().any(lacks_host_port)
}

fn add_host_ports(container: &mut Value) {
    for port in container.each_mut("ports") {
        if lacks_host_port(port) {
            port.set("hostPort", port.field("containerPort").clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_valid_reference_to_latest_is_always_pulled() {
        let digest = format!("@sha256:{}", "a".repeat(64));
        for image in ["a", "a:latest", "host:5000/a", &format!("a:latest{digest}")] {
            assert_eq!(pull_policy(image), "Always", "{image}");
        }
        for image in ["a:1", "A", "", "a:latest2", &format!("a{digest}")] {
            assert_eq!(pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
