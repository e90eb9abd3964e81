//! Rules that relate the fields of a pod spec to one another.

use std::collections::BTreeSet;

use super::containers::{self, Placement};
use super::{Faults, metadata};
use crate::admission::defaults::totals;
use crate::kubernetes::{CONTAINER_LISTS, names};
use crate::object::{FieldPath, Quantity, Value};

/// What holds a pod spec.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    Pod,
    Template,
}

pub(super) fn spec(faults: &mut Faults, spec: &Value, holder: Holder, path: &FieldPath<'_>) {
    let volumes = volumes(faults, spec.field("volumes"), &path.field("volumes"));
    all_containers(faults, spec, holder, &volumes, path);
    if spec.has("resources") {
        own_resources(faults, spec, &path.field("resources"));
    }
    host_ports(faults, spec.field("containers"), &path.field("containers"));
    metadata::labels(
        faults,
        spec.field("nodeSelector"),
        &path.field("nodeSelector"),
    );
    for (index, each) in spec.field("tolerations").items().iter().enumerate() {
        toleration(faults, each, &path.field("tolerations").index(index));
    }
    if spec.field("dnsPolicy").text() == "None" && spec.at("dnsConfig.nameservers").is_zero() {
        let detail = "must provide `dnsConfig` with a nameserver when `dnsPolicy` is None";
        faults.required(&path.field("dnsConfig"), detail);
    }
    search_domains(faults, spec.field("dnsConfig"), &path.field("dnsConfig"));
    if spec.field("hostPID").is_true() && spec.field("shareProcessNamespace").is_true() {
        let detail = "ShareProcessNamespace and HostPID cannot both be enabled";
        faults.invalid(&path.field("shareProcessNamespace"), &true.into(), detail);
    }
    if spec.field("activeDeadlineSeconds").as_int() == Some(0) {
        let detail = "must be between 1 and 2147483647, inclusive";
        faults.invalid(&path.field("activeDeadlineSeconds"), &0.into(), detail);
    }
    containers::profiles(
        faults,
        spec.field("securityContext"),
        &path.field("securityContext"),
    );
    spread(
        faults,
        spec.field("topologySpreadConstraints"),
        &path.field("topologySpreadConstraints"),
    );
}

fn search_domains(faults: &mut Faults, config: &Value, path: &FieldPath<'_>) {
    let path = path.field("searches");
    let domains = config.field("searches").items().iter().map(Value::text);
    for (index, domain) in domains.enumerate().filter(|(_, domain)| *domain != ".") {
        let domain = domain.strip_suffix('.').unwrap_or(domain);
        faults.syntax(&path.index(index), domain, names::dns_search_domain);
    }
}

/// Gives their names.
fn volumes<'v>(faults: &mut Faults, volumes: &'v Value, path: &FieldPath<'_>) -> BTreeSet<&'v str> {
    let mut names = BTreeSet::new();
    faults.unique_names(&mut names, volumes, path);
    for (index, volume) in volumes.items().iter().enumerate() {
        let mut sources = volume.entries().iter().filter(|(key, _)| key != "name");
        if let Some((second, _)) = sources.nth(1) {
            let detail = "may not specify more than 1 volume type";
            faults.forbidden(&path.index(index).field(second), detail);
        }
    }
    names
}

fn all_containers(
    faults: &mut Faults,
    spec: &Value,
    holder: Holder,
    volumes: &BTreeSet<&str>,
    path: &FieldPath<'_>,
) {
    let host_network = spec.field("hostNetwork").is_true();
    // A name must be unique across the lists.
    let mut names = BTreeSet::new();
    for list in CONTAINER_LISTS {
        let Some(all) = spec.get(list) else { continue };
        let path = path.field(list);
        let placement = Placement {
            list,
            volumes,
            host_network,
        };
        faults.unique_names(&mut names, all, &path);
        for (index, container) in all.items().iter().enumerate() {
            let path = path.index(index);
            containers::validate(faults, container, &placement, &path);
            let image = container.field("image");
            if holder == Holder::Pod && image.text().trim() != image.text() {
                let detail = "must not have leading or trailing whitespace";
                faults.invalid(&path.field("image"), image, detail);
            }
        }
    }
}

/// What a Pod requests for itself lies between its containers' total and its own limit.
fn own_resources(faults: &mut Faults, spec: &Value, path: &FieldPath<'_>) {
    let path = path.field("requests");
    let requests = spec.at("resources.requests");
    for (name, request) in requests.entries() {
        let limit = spec.at("resources.limits").field(name);
        containers::within_limit(faults, name, request, limit, &path);
    }
    for (name, total) in totals(spec, "requests") {
        let request = requests.field(&name);
        if Quantity::parse(request.text()).is_ok_and(|request| request < total) {
            let detail =
                format!("must be greater than or equal to aggregate container requests of {total}");
            faults.invalid(&path.key(&name), request, &detail);
        }
    }
}

fn host_ports(faults: &mut Faults, containers: &Value, path: &FieldPath<'_>) {
    let mut seen = BTreeSet::new();
    for (index, container) in containers.items().iter().enumerate() {
        let path = path.index(index);
        let path = path.field("ports");
        for (position, port) in container.field("ports").items().iter().enumerate() {
            if !port.has("hostPort") {
                continue;
            }
            let key = format!(
                "{}/{}/{}",
                port.field("protocol").text(),
                port.field("hostIP").text(),
                port.field("hostPort")
            );
            if let Some(key) = seen.replace(key) {
                faults.duplicate(&path.index(position).field("hostPort"), format!("{key:?}"));
            }
        }
    }
}

fn spread(faults: &mut Faults, constraints: &Value, path: &FieldPath<'_>) {
    let mut seen = BTreeSet::new();
    for (index, constraint) in constraints.items().iter().enumerate() {
        let path = path.index(index);
        if constraint.field("maxSkew").is_zero() {
            faults.invalid(
                &path.field("maxSkew"),
                &0.into(),
                "must be greater than zero",
            );
        }
        let key = constraint.field("topologyKey").text();
        let action = constraint.field("whenUnsatisfiable").text();
        if !seen.insert((key, action)) {
            faults.duplicate(
                &path.field("{topologyKey, whenUnsatisfiable}"),
                format!("\"{{{key}, {action}}}\""),
            );
        }
    }
}

fn toleration(faults: &mut Faults, toleration: &Value, path: &FieldPath<'_>) {
    let operator = toleration.field("operator").text();
    let value = toleration.field("value").text();
    let effect = toleration.field("effect").text();
    if !toleration.has("key") && operator != "Exists" {
        let detail = "operator must be Exists when `key` is empty, which means \"match all values \
                      and all keys\"";
        faults.invalid(&path.field("operator"), &operator.into(), detail);
    }
    if toleration.has("tolerationSeconds") && effect != "NoExecute" {
        let detail = "effect must be 'NoExecute' when `tolerationSeconds` is set";
        faults.invalid(&path.field("effect"), &effect.into(), detail);
    }
    // The server blames the operator for a bad value.
    match operator {
        "Exists" if !value.is_empty() => {
            let detail = "value must be empty when `operator` is 'Exists'";
            faults.invalid(&path.field("operator"), &value.into(), detail);
        }
        "Equal" | "" => faults.syntax(&path.field("operator"), value, names::label_value),
        _ => {}
    }
}
