//! The LimitRanger plugin: default requests and limits for a new Pod, and their bounds.

use crate::admission::Outcome;
use crate::admission::defaults::totals;
use crate::admission::failure::aggregate;
use crate::admission::request::Call;
use crate::kubernetes::LASTING_CONTAINER_LISTS;
use crate::object::{Map, Quantity, Value};

/// The items of each LimitRange in the request's namespace.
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
    for range in ranges(call) {
        fill_from(range, &mut outcome.object);
    }
    Ok(())
}

fn container_defaults(range: &[Value], key: &str) -> Map {
    range
        .iter()
        .filter(|item| item.field("type").text() == "Container")
        .flat_map(|item| item.field(key).entries())
        .cloned()
        .collect()
}

fn fill_from(range: &[Value], pod: &mut Value) {
    let sides = [
        (
            "requests",
            "request",
            container_defaults(range, "defaultRequest"),
        ),
        ("limits", "limit", container_defaults(range, "default")),
    ];
    let mut report = Vec::new();
    for (list, what) in [
        ("containers", "container"),
        ("initContainers", "init container"),
    ] {
        for container in pod.entry("spec").each_mut(list) {
            for (side, noun, defaults) in &sides {
                let filled = fill_side(container, side, defaults);
                if !filled.is_empty() {
                    let name = container.field("name").text();
                    report.push(format!("{} {noun} for {what} {name}", filled.join(", ")));
                }
            }
        }
    }
    if !report.is_empty() {
        let report = format!("LimitRanger plugin set: {}", report.join("; "));
        *pod.place("metadata.annotations")
            .entry("kubernetes.io/limit-ranger") = report.into();
    }
}

/// Gives the resources that it filled in.
fn fill_side<'d>(container: &mut Value, side: &str, defaults: &'d Map) -> Vec<&'d str> {
    let mut filled = Vec::new();
    for (name, amount) in defaults.entries() {
        if !container.field("resources").field(side).has(name) {
            *container.entry("resources").entry(side).entry(name) = amount.clone();
            filled.push(name.as_str());
        }
    }
    filled
}

pub(super) fn check(call: &Call<'_>, pod: &Value) -> Result<(), String> {
    let spec = pod.field("spec");
    let mut faults = Vec::new();
    for item in ranges(call).flatten() {
        match item.field("type").text() {
            "Container" => {
                for list in LASTING_CONTAINER_LISTS {
                    for container in spec.field(list).items() {
                        check_bounds(item, container.field("resources"), &mut faults);
                    }
                }
            }
            "Pod" => check_bounds(item, &pod_resources(spec), &mut faults),
            _ => {}
        }
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(aggregate(faults.iter().map(String::as_str)))
    }
}

/// What the Pod states for itself, and else the totals of its containers.
fn pod_resources(spec: &Value) -> Value {
    let mut resources = spec.field("resources").clone();
    for side in ["requests", "limits"] {
        for (name, total) in totals(spec, side) {
            if !resources.field(side).has(&name) {
                *resources.entry(side).entry(&name) = total.to_string().into();
            }
        }
    }
    resources
}

fn check_bounds(item: &Value, resources: &Value, faults: &mut Vec<String>) {
    let per = item.field("type").text();
    for kind in [Bound::Min, Bound::Max, Bound::Ratio] {
        for (name, bound) in item.field(kind.key()).entries() {
            // The context holds decoded objects, whose amounts can all be read.
            let Ok(bound) = Quantity::parse(bound.text()) else {
                continue;
            };
            let request = Quantity::parse(resources.field("requests").field(name).text()).ok();
            let limit = Quantity::parse(resources.field("limits").field(name).text()).ok();
            if let Some(detail) = kind.breach(&bound, request, limit) {
                faults.push(format!("{} per {per} is {bound}{detail}", kind.of(name)));
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Bound {
    Min,
    Max,
    Ratio,
}

impl Bound {
    fn key(self) -> &'static str {
        match self {
            Self::Min => "min",
            Self::Max => "max",
            Self::Ratio => "maxLimitRequestRatio",
        }
    }

    fn of(self, resource: &str) -> String {
        match self {
            Self::Min => format!("minimum {resource} usage"),
            Self::Max => format!("maximum {resource} usage"),
            Self::Ratio => format!("{resource} max limit to request ratio"),
        }
    }

    /// The end of the server's complaint, if it has one.
    fn breach(
        self,
        bound: &Quantity,
        request: Option<Quantity>,
        limit: Option<Quantity>,
    ) -> Option<String> {
        match (self, request, limit) {
            (Self::Min | Self::Ratio, None, _) => Some(".  No request is specified".to_owned()),
            (Self::Max | Self::Ratio, _, None) => Some(".  No limit is specified".to_owned()),
            (Self::Min, Some(request), _) if request < *bound => {
                Some(format!(", but request is {request}"))
            }
            (Self::Min, _, Some(limit)) if limit < *bound => {
                Some(format!(", but limit is {limit}"))
            }
            (Self::Max, _, Some(limit)) if limit > *bound => {
                Some(format!(", but limit is {limit}"))
            }
            (Self::Max, Some(request), _) if request > *bound => {
                Some(format!(", but request is {request}"))
            }
            (Self::Ratio, Some(request), Some(limit)) => {
                let ratio = limit.as_float() / request.as_float();
                (ratio > bound.as_float()).then(|| format!(", but provided ratio is {ratio:.6}"))
            }
            (Self::Min | Self::Max, ..) => None,
        }
    }
}
