//! Defaults of requests and limits, and a Pod's totals of them.

use std::collections::BTreeSet;

use crate::kubernetes::{CONTAINER_LISTS, Gate, LASTING_CONTAINER_LISTS, Release};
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

fn is_pod_level(name: &str) -> bool {
    is_cpu_or_memory(name) || is_huge_pages(name)
}

pub(super) fn are_derived_before_mutation(release: Release) -> bool {
    release.enables(Gate::PodLevelResources)
        && !release.enables(Gate::PodLevelResourcesFixDefaulting)
}

fn states_own_amounts(spec: &Value) -> bool {
    !spec.at("resources.requests").is_zero() || !spec.at("resources.limits").is_zero()
}

/// Completes the resources that a Pod states for itself from those of its containers, as decoding
/// does without `PodLevelResourcesFixDefaulting`.
pub(super) fn pod_level_before_mutation(spec: &mut Value) {
    if !states_own_amounts(spec) {
        return;
    }
    add_huge_page_limits(spec);
    if !spec.at("resources.limits").is_zero() {
        add_own_requests(spec);
    }
}

/// The same under that gate. It counts the containers that policies add, and also derives limits.
pub(crate) fn pod_level_after_mutation(pod: &mut Value, release: Release) {
    if !release.enables(Gate::PodLevelResourcesFixDefaulting)
        || !states_own_amounts(pod.field("spec"))
    {
        return;
    }
    let spec = pod.entry("spec");
    add_huge_page_limits(spec);
    add_own_requests(spec);
    add_own_limits(spec);
}

fn add_huge_page_limits(spec: &mut Value) {
    for (name, total) in totals(spec, "limits") {
        let is_stated =
            spec.at("resources.requests").has(&name) || spec.at("resources.limits").has(&name);
        if is_huge_pages(&name) && !is_stated {
            *spec.place("resources.limits").entry(&name) = total.to_string().into();
        }
    }
}

fn add_own_requests(spec: &mut Value) {
    for (name, total) in totals(spec, "requests") {
        if is_cpu_or_memory(&name) {
            spec.place("resources.requests")
                .fill(&name, total.to_string());
        }
    }
    requests_from_limits(spec.entry("resources"), is_pod_level);
}

/// Only where every container has a limit, and never below the Pod's request.
fn add_own_limits(spec: &mut Value) {
    for (name, total) in totals(spec, "limits") {
        let mut containers = CONTAINER_LISTS
            .iter()
            .flat_map(|list| spec.field(list).items());
        let is_derived = is_pod_level(&name)
            && spec.at("resources.requests").has(&name)
            && !spec.at("resources.limits").has(&name)
            && containers.all(|container| container.at("resources.limits").has(&name));
        if is_derived {
            let limit = amount(spec, "requests", &name).max(total);
            *spec.place("resources.limits").entry(&name) = limit.to_string().into();
        }
    }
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

/// Zero if the container or pod spec names none.
fn amount(owner: &Value, side: &str, name: &str) -> Quantity {
    let written = owner.field("resources").field(side).field(name);
    Quantity::parse(written.text()).unwrap_or(Quantity::from(0))
}
