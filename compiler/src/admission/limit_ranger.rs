//! The LimitRanger plugin: default requests and limits for a new Pod, and their bounds.

use super::Outcome;
use super::defaults::totals;
use super::failure::aggregate;
use super::request::Call;
use crate::object::{Map, Quantity, Value};

fn ranges<'a>(call: &Call<'a>) -> impl Iterator<Item = &'a [Value]> {
    call.cluster
        .context
        .list("", "LimitRange", call.namespace)
        .map(|range| range.at("spec.limits").items())
}

pub(super) fn fill(call: &Call<'_>, outcome: &mut Outcome) -> Result<(), String> {
    if ranges(call).count() > 1 {
        outcome.note(format!(
            "namespace `{}` has several LimitRanges, which the server applies in no fixed order",
            call.namespace
        ));
    }
    for limits in ranges(call) {
        let defaults = |key: &str| -> Map {
            let for_containers = limits
                .iter()
                .filter(|limit| limit.field("type").text() == "Container");
            for_containers
                .flat_map(|limit| limit.field(key).entries())
                .cloned()
                .collect()
        };
        let sides = [
            ("requests", "request", defaults("defaultRequest")),
            ("limits", "limit", defaults("default")),
        ];
        let mut report = Vec::new();
        for (list, what) in [
            ("containers", "container"),
            ("initContainers", "init container"),
        ] {
            for container in outcome
                .object
                .entry("spec")
                .get_mut(list)
                .into_iter()
                .flat_map(Value::items_mut)
            {
                for (side, noun, defaults) in &sides {
                    let mut filled = Vec::new();
                    for (name, amount) in defaults.entries() {
                        if !container.field("resources").field(side).has(name) {
                            *container.entry("resources").entry(side).entry(name) = amount.clone();
                            filled.push(name.as_str());
                        }
                    }
                    if !filled.is_empty() {
                        report.push(format!(
                            "{} {noun} for {what} {}",
                            filled.join(", "),
                            container.field("name").text()
                        ));
                    }
                }
            }
        }
        if !report.is_empty() {
            let annotation = outcome
                .object
                .place("metadata.annotations")
                .entry("kubernetes.io/limit-ranger");
            *annotation = format!("LimitRanger plugin set: {}", report.join("; ")).into();
        }
    }
    Ok(())
}

pub(super) fn check(call: &Call<'_>, pod: &Value) -> Result<(), String> {
    let (spec, mut faults) = (pod.field("spec"), Vec::new());
    for limit in ranges(call).flatten() {
        match limit.field("type").text() {
            "Container" => {
                let containers = ["containers", "initContainers"]
                    .into_iter()
                    .flat_map(|list| spec.field(list).items());
                containers
                    .for_each(|container| bounds(limit, container.field("resources"), &mut faults));
            }
            "Pod" => {
                let mut resources = spec.field("resources").clone();
                for side in ["requests", "limits"] {
                    for (name, total) in totals(spec, side) {
                        if !resources.field(side).has(&name) {
                            *resources.entry(side).entry(&name) = total.to_string().into();
                        }
                    }
                }
                bounds(limit, &resources, &mut faults);
            }
            _ => {}
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(aggregate(faults.iter().map(String::as_str)))
    }
}

fn bounds(range: &Value, resources: &Value, faults: &mut Vec<String>) {
    let per = range.field("type").text();
    for bound_name in ["min", "max", "maxLimitRequestRatio"] {
        for (name, bound) in range.field(bound_name).entries() {
            let Ok(bound) = Quantity::parse(bound.text()) else {
                continue;
            };
            let [request, limit] = ["requests", "limits"]
                .map(|side| Quantity::parse(resources.field(side).field(name).text()).ok());
            let ratio = limit
                .as_ref()
                .zip(request.as_ref())
                .map(|(limit, request)| limit.as_float() / request.as_float());
            let detail = match (bound_name, &request, &limit) {
                ("min" | "maxLimitRequestRatio", None, _) => {
                    ".  No request is specified".to_owned()
                }
                ("max" | "maxLimitRequestRatio", _, None) => ".  No limit is specified".to_owned(),
                ("min", Some(request), _) if *request < bound => {
                    format!(", but request is {request}")
                }
                ("min", _, Some(limit)) if *limit < bound => format!(", but limit is {limit}"),
                ("max", _, Some(limit)) if *limit > bound => format!(", but limit is {limit}"),
                ("max", Some(request), _) if *request > bound => {
                    format!(", but request is {request}")
                }
                ("maxLimitRequestRatio", ..) if ratio > Some(bound.as_float()) => {
                    format!(", but provided ratio is {:.6}", ratio.unwrap_or(0.0))
                }
                _ => continue,
            };
            faults.push(match bound_name {
                "min" | "max" => {
                    format!("{bound_name}imum {name} usage per {per} is {bound}{detail}")
                }
                _ => format!("{name} max limit to request ratio per {per} is {bound}{detail}"),
            });
        }
    }
}
