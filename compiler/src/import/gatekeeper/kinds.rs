//! The kinds that both a mutator's `applyTo` and its `match` allow.

use crate::import::Refusal;
use crate::import::draft::MatchedKind;
use crate::kubernetes::{Catalog, Resource, Schema};
use crate::object::Value;

pub(super) enum MatchedResources<'c> {
    Every,
    /// At least one.
    Listed(Vec<&'c Resource>),
}

impl MatchedResources<'_> {
    pub(super) fn kinds(&self, catalog: &Catalog) -> Vec<MatchedKind> {
        match self {
            Self::Every => vec![MatchedKind::named("*")],
            Self::Listed(resources) => resources.iter().map(|each| kind(each, catalog)).collect(),
        }
    }

    /// The schema that the location is read by.
    pub(super) fn schema(&self, catalog: &Catalog) -> Option<Schema> {
        let resource: &Resource = match self {
            // Any kind will do for the metadata, which is all that they have in common.
            Self::Every => catalog.by_kind("v1", "ConfigMap")?,
            Self::Listed(resources) => resources.first()?,
        };
        Some(resource.schema.clone())
    }
}

fn kind(resource: &Resource, catalog: &Catalog) -> MatchedKind {
    let namesakes = catalog.kinds().filter(|other| other.kind == resource.kind);
    MatchedKind {
        api_version: (namesakes.count() > 1).then(|| resource.api_version.to_string()),
        name: resource.kind.to_string(),
    }
}

pub(super) fn matched<'c>(
    spec: &Value,
    catalog: &'c Catalog,
) -> Result<MatchedResources<'c>, Refusal> {
    let targets = spec.field("applyTo").items();
    let filters = spec.at("match.kinds").items();
    if targets.is_empty() && filters.iter().all(|filter| filter_allows(filter, "*", "*")) {
        return Ok(MatchedResources::Every);
    }
    let naming = if targets.is_empty() { filters } else { targets };
    for kind in naming.iter().flat_map(|each| each.field("kinds").texts()) {
        if kind != "*" && catalog.kinds().all(|resource| resource.kind != kind) {
            return Err(format!(
                "there is no kind `{kind}`; for a custom resource, pass its CRD with --schema"
            ));
        }
    }
    let resources = catalog.kinds().map(|resource| &**resource);
    let resources: Vec<_> = resources.filter(|each| is_matched(spec, each)).collect();
    if resources.is_empty() {
        return Err("`match` and `applyTo` have no kind in common".to_owned());
    }
    Ok(MatchedResources::Listed(resources))
}

fn is_matched(spec: &Value, resource: &Resource) -> bool {
    let is_in_scope = match spec.at("match.scope").text() {
        "Namespaced" => resource.namespaced,
        "Cluster" => !resource.namespaced,
        _ => true,
    };
    is_in_scope
        && is_empty_or_any(spec.at("match.kinds"), |filter| {
            filter_allows(filter, &resource.group, &resource.kind)
        })
        && is_empty_or_any(spec.field("applyTo"), |target| {
            allows(target.field("groups"), &resource.group)
                && allows(target.field("versions"), &resource.version)
                && allows(target.field("kinds"), &resource.kind)
        })
}

fn is_empty_or_any(list: &Value, test: impl Fn(&Value) -> bool) -> bool {
    list.items().is_empty() || list.items().iter().any(test)
}

fn filter_allows(filter: &Value, group: &str, kind: &str) -> bool {
    allows(filter.field("apiGroups"), group) && allows(filter.field("kinds"), kind)
}

fn allows(list: &Value, wanted: &str) -> bool {
    list.is_zero() || list.texts().any(|each| each == wanted || each == "*")
}
