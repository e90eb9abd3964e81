//! Builds the parts of policies and bindings that say which requests they are for.

use k8s_openapi::api::admissionregistration::v1 as api;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Conventions;
use crate::diagnostic::InternalError;
use crate::ir::Selectors;
use crate::kubernetes::{Delivery, Operation, POLICY_GROUP, POLICY_RESOURCES};
use crate::lower::Target;
use crate::object::{Value, object};

/// Between our own values and the API's types.
pub(super) fn convert<T: DeserializeOwned>(value: &impl Serialize) -> Result<T, InternalError> {
    serde_json::to_value(value)
        .and_then(serde_json::from_value)
        .map_err(|error| InternalError::new(format!("a policy object is malformed: {error}")))
}

/// The API leaves an empty list out.
pub(super) fn non_empty<T>(items: impl IntoIterator<Item = T>) -> Option<Vec<T>> {
    Some(Vec::from_iter(items)).filter(|items| !items.is_empty())
}

pub(super) fn policy_resources(
    selectors: &Selectors,
    conventions: &Conventions,
    targets: &[&Target],
) -> Result<api::MatchResources, InternalError> {
    let mut selectors = selectors.clone();
    let skipped_namespaces = &conventions.skipped_namespaces;
    if !skipped_namespaces.is_empty() {
        selectors
            .namespaces
            .entry("matchExpressions")
            .push(object! {
                "key" => "kubernetes.io/metadata.name",
                "operator" => "NotIn",
                "values" => Value::from_iter(skipped_namespaces.iter().map(String::as_str)),
            });
    }
    let converts = targets.iter().any(|target| target.covers_other_versions);
    // `*` matches the same in every format. Only a rule that names policy objects guards them.
    let would_match_policies = conventions.delivery == Delivery::Static
        && targets.iter().any(|target| target.resource.kind == "*");
    Ok(api::MatchResources {
        exclude_resource_rules: would_match_policies.then(|| vec![policy_objects()]),
        match_policy: Some(if converts { "Equivalent" } else { "Exact" }.to_owned()),
        resource_rules: non_empty(rules(targets)),
        ..selected(&selectors)?
    })
}

/// The share of a policy's requests that one binding takes.
#[derive(Clone, Copy)]
pub(super) enum Share<'a> {
    All,
    /// These operations on objects, and none on a subresource.
    Only(&'a [Operation]),
    AllBut(&'a [Operation]),
}

/// None for a binding that takes all that its policy does.
pub(super) fn binding_resources(
    selectors: &Selectors,
    share: Share<'_>,
) -> Result<Option<api::MatchResources>, InternalError> {
    let mut resources = selected(selectors)?;
    match share {
        Share::All if selectors.objects.is_null() && selectors.namespaces.is_null() => {
            return Ok(None);
        }
        Share::All => {}
        Share::Only(operations) => resources.resource_rules = Some(any_object(operations)),
        Share::AllBut(operations) => {
            resources.exclude_resource_rules = Some(any_object(operations));
        }
    }
    Ok(Some(resources))
}

fn policy_objects() -> api::NamedRuleWithOperations {
    api::NamedRuleWithOperations {
        operations: Some(vec!["*".to_owned()]),
        resources: non_empty(POLICY_RESOURCES.map(str::to_owned)),
        ..rule(POLICY_GROUP, "*", "*", &[])
    }
}

fn any_object(operations: &[Operation]) -> Vec<api::NamedRuleWithOperations> {
    vec![rule("*", "*", "*", operations)]
}

fn rule(
    group: &str,
    version: &str,
    resource: &str,
    operations: &[Operation],
) -> api::NamedRuleWithOperations {
    api::NamedRuleWithOperations {
        api_groups: Some(vec![group.to_owned()]),
        api_versions: Some(vec![version.to_owned()]),
        operations: non_empty(operations.iter().map(|each| each.name().to_owned())),
        resources: Some(vec![resource.to_owned()]),
        resource_names: None,
        scope: Some("*".to_owned()),
    }
}

fn selected(selectors: &Selectors) -> Result<api::MatchResources, InternalError> {
    Ok(api::MatchResources {
        exclude_resource_rules: None,
        match_policy: Some("Equivalent".to_owned()),
        namespace_selector: Some(label_selector(&selectors.namespaces)?),
        object_selector: Some(label_selector(&selectors.objects)?),
        resource_rules: None,
    })
}

fn label_selector(selector: &Value) -> Result<LabelSelector, InternalError> {
    if selector.is_null() {
        Ok(LabelSelector::default())
    } else {
        convert(selector)
    }
}

/// Resources of one group and version that have the same operations share a rule.
fn rules(targets: &[&Target]) -> Vec<api::NamedRuleWithOperations> {
    let mut rules: Vec<api::NamedRuleWithOperations> = Vec::new();
    for Target {
        resource,
        operations,
        ..
    } in targets
    {
        let rule = rule(
            &resource.group,
            &resource.version,
            &resource.name(),
            operations,
        );
        let alike = rules.iter_mut().find(|known| {
            known.api_groups == rule.api_groups
                && known.api_versions == rule.api_versions
                && known.operations == rule.operations
        });
        match alike {
            Some(known) => known
                .resources
                .get_or_insert_default()
                .push(resource.name()),
            None => rules.push(rule),
        }
    }
    rules
}
