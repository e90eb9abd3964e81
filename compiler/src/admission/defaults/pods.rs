//! Conditional defaults of Pods and pod templates.

use std::sync::LazyLock;

use regex::Regex;

use crate::object::{Map, Quantity, Value};

pub(super) fn fill(name: &str, value: &mut Value) {
    match name {
        "v1.Container" | "v1.EphemeralContainer" if !value.has("imagePullPolicy") => {
            value.set("imagePullPolicy", pull_policy(value.field("image").text()));
        }
        "v1.ImageVolumeSource" => value.fill("pullPolicy", pull_policy(value.field("reference").text())),
        "v1.Volume" if value.entries().iter().all(|(key, _)| key == "name") => value.set("emptyDir", Map::default()),
        "v1.PodSpec" => {
            let account = value.get("serviceAccountName").or(value.get("serviceAccount")).cloned();
            if let Some(account) = account {
                value.set("serviceAccountName", account.clone());
                value.set("serviceAccount", account);
            }
        }
        "v1.Pod" => pod(value.entry("spec")),
        _ => {}
    }
}

/// `Always` for a valid reference to the tag `latest`, which is also what no tag and no digest mean.
fn pull_policy(image: &str) -> &'static str {
    static NAME: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let (host, part) = ("[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?", "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*");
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

/// What only a Pod gets, and not a template.
fn pod(spec: &mut Value) {
    spec.fill("enableServiceLinks", true);
    if spec.field("terminationGracePeriodSeconds").as_int().is_some_and(i64::is_negative) {
        spec.set("terminationGracePeriodSeconds", 1);
    }
    let host_network = spec.field("hostNetwork").is_true();
    let lacks_request = |container: &Value| {
        let resources = container.field("resources");
        resources.field("limits").entries().iter().any(|(name, _)| !resources.field("requests").has(name))
    };
    let lacks_host_port =
        |port: &Value| host_network && !port.has("hostPort") && !port.field("containerPort").is_zero();
    let incomplete =
        |container: &Value| lacks_request(container) || container.field("ports").items().iter().any(lacks_host_port);
    for list in ["containers", "initContainers"] {
        if !spec.field(list).items().iter().any(incomplete) {
            continue;
        }
        for container in spec.entry(list).items_mut().iter_mut().filter(|container| incomplete(container)) {
            requests_from_limits(container.entry("resources"), |_| true);
            for port in
                container.get_mut("ports").into_iter().flat_map(Value::items_mut).filter(|port| lacks_host_port(port))
            {
                port.set("hostPort", port.field("containerPort").clone());
            }
        }
    }
    if spec.has("resources") {
        pod_level_resources(spec);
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
    for (name, total) in totals(spec, "limits").into_iter().filter(|(name, _)| is_huge_pages(name)) {
        if !spec.at("resources.requests").has(&name) && !spec.at("resources.limits").has(&name) {
            *spec.place("resources.limits").entry(&name) = total.to_string().into();
        }
    }
    if spec.at("resources.limits").is_zero() {
        return;
    }
    for (name, total) in totals(spec, "requests").into_iter().filter(|(name, _)| name == "cpu" || name == "memory") {
        spec.place("resources.requests").fill(&name, total.to_string());
    }
    requests_from_limits(spec.entry("resources"), |name| name == "cpu" || name == "memory" || is_huge_pages(name));
}

/// The most of each resource that the containers need at any one time. `side` is `requests` or `limits`.
pub(crate) fn totals(spec: &Value, side: &str) -> Vec<(String, Quantity)> {
    let (apps, inits) = (spec.field("containers").items(), spec.field("initContainers").items());
    let amounts = |container: &Value| container.field("resources").field(side).clone();
    let mut names: Vec<String> = Vec::new();
    for container in apps.iter().chain(inits) {
        names.extend(amounts(container).entries().iter().map(|(name, _)| name.to_string()));
    }
    names.sort();
    names.dedup();
    let total = |name: &str| {
        let amount =
            |container: &Value| Quantity::parse(amounts(container).field(name).text()).unwrap_or(Quantity::from(0));
        let mut running = apps.iter().fold(Quantity::from(0), |sum, container| sum.plus(&amount(container)));
        let (mut sidecars, mut starting) = (Quantity::from(0), Quantity::from(0));
        for container in inits {
            let needed = amount(container).plus(&sidecars);
            if container.field("restartPolicy").text() == "Always" {
                (running, sidecars) = (running.plus(&amount(container)), sidecars.plus(&amount(container)));
            }
            starting = needed.max(starting);
        }
        starting.max(running)
    };
    names.into_iter().map(|name| (name.clone(), total(&name))).collect()
}
