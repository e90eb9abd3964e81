//! Defaults of requests and limits, and a Pod's totals of them.

use std::collections::BTreeSet;

use crate::kubernetes::LASTING_CONTAINER_LISTS;
use crate::object::{Quantity, Str, Value};

pub(super) fn lacks_request(container: &Value) -> bool {
    let resources = container.field("resources");
    let mut limits = resources.field("limits").entries().iter();
    limits.any(|(name, _)| !resources.field("requests").has(name))
}

pub(super) fn requests_from_limits(resources: &mut Value, wanted: impl Fn(&str) -> bool) {
    for (name, limit) in resources.field("limits").clone().entries() {
        if wanted(name) && !resources.field("requests").has(name) {
            *resources.entry("requests").entry(name) = limit.clone();
        }
    }
}

fn is_huge_pages(name: &str) -> bool {
    name.starts_with("hugepages-")
}

fn is_cpu_or_memory(name: &str) -> bool {
    name == "cpu" || name == "memory"
}

/// Completes the resources that a Pod states for itself from those of its containers.
pub(super) fn pod_level(spec: &mut Value) {
    if spec.field("resources").is_zero() {
        return;
    }
    for (name, total) in totals(spec, "limits") {
        let is_stated =
            spec.at("resources.requests").has(&name) || spec.at("resources.limits").has(&name);
        if is_huge_pages(&name) && !is_stated {
            *spec.place("resources.limits").entry(&name) = total.to_string().into();
        }
    }
    if spec.at("resources.limits").is_zero() {
        return;
    }
    for (name, total) in totals(spec, "requests") {
        if is_cpu_or_memory(&name) {
            spec.place("resources.requests")
                .fill(&name, total.to_string());
        }
    }
    requests_from_limits(spec.entry("resources"), |name| {
        is_cpu_or_memory(name) || is_huge_pages(name)
    });
}

/// The most of each resource that the containers need at any one time. `side` is `requests` or
/// `limits`.
pub(crate) fn totals(spec: &Value, side: &str) -> Vec<(Str, Quantity)> {
    let names: BTreeSet<&Str> = LASTING_CONTAINER_LISTS
        .iter()
        .flat_map(|list| spec.field(list).items())
        .flat_map(|container| container.field("resources").field(side).entries())
        .map(|(name, _)| name)
        .collect();
    names
        .into_iter()
        .map(|name| (name.clone(), total(spec, side, name)))
        .collect()
}

/// Init containers run one by one, each beside the sidecars that started before it.
fn total(spec: &Value, side: &str, name: &str) -> Quantity {
    let mut running = Quantity::from(0);
    for container in spec.field("containers").items() {
        running = running.plus(&amount(container, side, name));
    }
    let mut sidecars = Quantity::from(0);
    let mut starting = Quantity::from(0);
    for container in spec.field("initContainers").items() {
        let own = amount(container, side, name);
        starting = own.plus(&sidecars).max(starting);
        if container.field("restartPolicy").text() == "Always" {
            running = running.plus(&own);
            sidecars = sidecars.plus(&own);
        }
    }
    starting.max(running)
}

/// Zero if the container names none.
fn amount(container: &Value, side: &str, name: &str) -> Quantity {
    let written = container.field("resources").field(side).field(name);
    Quantity::parse(written.text()).unwrap_or(Quantity::from(0))
}
