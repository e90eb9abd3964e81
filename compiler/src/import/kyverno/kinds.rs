//! The kinds that a rule names, and the controllers for which Kyverno generates a copy of it.

use super::filters::ResourceFilters;
use crate::import::Refusal;
use crate::import::draft::MatchedKind;
use crate::kubernetes::{Catalog, Resource, Schema};
use crate::object::Value;

/// Those that `workloads` stands for, beside Pod.
const CONTROLLERS: [&str; 5] = ["Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob"];

pub(super) fn is_kind(part: &str) -> bool {
    part.starts_with(char::is_uppercase)
}

/// Looks up `apps/v1/Deployment`, `Pod/status` or `*`.
pub(super) fn resolve(
    written: &str,
    catalog: &Catalog,
) -> Result<(MatchedKind, Option<Schema>), Refusal> {
    let parts: Vec<&str> = written.split('/').collect();
    let position = parts.iter().position(|part| is_kind(part));
    let Some((version, named @ [kind, subresource @ ..])) = position.map(|at| parts.split_at(at))
    else {
        if parts.iter().any(|part| *part != "*") {
            return Err(format!("the kinds `{written}` have to be listed"));
        }
        // Any kind will do for the metadata, which is all that they have in common.
        let any = catalog.by_kind("v1", "ConfigMap");
        return Ok((MatchedKind::named("*"), any.map(|any| any.schema.clone())));
    };
    let version = (!version.is_empty() && !version.contains(&"*")).then(|| version.join("/"));
    let candidates: Vec<_> = catalog.kinds().filter(|each| each.kind == *kind).collect();
    let found = candidates
        .iter()
        .find(|each| has_version(each, version.as_deref()))
        .ok_or_else(|| {
            format!(
                "there is no kind `{written}`; for a custom resource, pass its CRD with --schema"
            )
        })?;
    // A subresource that does not exist is refused when the policy is compiled.
    let endpoint = subresource.first();
    let endpoint = endpoint.and_then(|name| catalog.subresource(found, name));
    let schema = endpoint.as_ref().unwrap_or(found).schema.clone();
    let needs_version = candidates.len() > 1 && version.is_some();
    let matched = MatchedKind {
        api_version: needs_version.then(|| found.api_version.to_string()),
        name: named.join("/"),
    };
    Ok((matched, Some(schema)))
}

/// Kyverno lets the group be left out.
fn has_version(resource: &Resource, version: Option<&str>) -> bool {
    version.is_none_or(|version| resource.api_version.ends_with(version))
}

/// The kinds for which Kyverno generates a copy of each of the policy's rules about Pods.
pub(super) fn controllers(policy: &Value) -> Vec<&str> {
    if policy.at("spec.rules").items().iter().any(stops_generation) {
        return Vec::new();
    }
    let annotations = policy.at("metadata.annotations");
    let listed = annotations.field("pod-policies.kyverno.io/autogen-controllers");
    match listed.text() {
        "none" => Vec::new(),
        "" | "all" => CONTROLLERS.into(),
        listed => listed.split(',').map(str::trim).collect(),
    }
}

pub(super) fn are_all_workloads(controllers: &[&str]) -> bool {
    CONTROLLERS.iter().all(|kind| controllers.contains(kind))
}

/// Whether Kyverno could not rewrite this rule for a controller. It then generates no rule at all.
fn stops_generation(rule: &Value) -> bool {
    let mut filters = ["match", "exclude"]
        .into_iter()
        .flat_map(|block| ResourceFilters::of(rule.field(block)).filters);
    has_json_patch(rule.field("mutate"))
        || filters.any(|filter| is_about_single_pods(filter.field("resources")))
}

fn has_json_patch(mutation: &Value) -> bool {
    mutation.field("patchesJson6902").as_str().is_some()
        || mutation.field("foreach").items().iter().any(has_json_patch)
}

/// Whether it names what a controller does not share with its Pods, or Pods among other kinds.
fn is_about_single_pods(resources: &Value) -> bool {
    let kinds = resources.field("kinds");
    let mixes_kinds = kinds.items().len() > 1 && kinds.texts().any(|kind| kind == "Pod");
    let narrowing = ["name", "names", "selector", "annotations"];
    mixes_kinds || narrowing.iter().any(|key| !resources.field(key).is_zero())
}
