//! Gatekeeper's mutators: what they match, and what each kind writes.

mod location;

use location::Change;

use super::Refusal;
use super::code::{Expression, quoted};
use super::draft::{Draft, object_name, selector, text_of};
use crate::kubernetes::{Catalog, Resource, Shape};
use crate::object::Value;

const MATCH_FIELDS: [&str; 8] = [
    "scope",
    "kinds",
    "namespaces",
    "excludedNamespaces",
    "labelSelector",
    "namespaceSelector",
    "name",
    "source",
];
const PARAMETERS: [&str; 7] = [
    "assign",
    "pathTests",
    "operation",
    "values",
    "assignDomain",
    "assignPath",
    "assignTag",
];

fn known_fields(owner: &Value, known: &[&str], what: &str) -> Result<(), Refusal> {
    owner
        .entries()
        .iter()
        .find(|(key, _)| !known.contains(&key.as_str()))
        .map_or(Ok(()), |(key, _)| {
            Err(format!("`{what}.{key}` has no equivalent"))
        })
}

/// Empty for every kind.
fn resources<'c>(spec: &Value, catalog: &'c Catalog) -> Result<Vec<&'c Resource>, Refusal> {
    let lists = |list: &Value, wanted: &str| {
        list.is_zero() || list.texts().any(|each| each == wanted || each == "*")
    };
    let (targets, filters) = (
        spec.field("applyTo").items(),
        spec.at("match.kinds").items(),
    );
    let named: Vec<&str> = if targets.is_empty() { filters } else { targets }
        .iter()
        .flat_map(|each| each.field("kinds").texts())
        .collect();
    if targets.is_empty()
        && filters.iter().all(|filter| {
            lists(filter.field("kinds"), "*") && lists(filter.field("apiGroups"), "*")
        })
    {
        return Ok(Vec::new());
    }
    if let Some(unknown) = named
        .iter()
        .find(|kind| **kind != "*" && catalog.kinds().all(|resource| resource.kind != **kind))
    {
        return Err(format!(
            "there is no kind `{unknown}`; for a custom resource, pass its CRD with --schema"
        ));
    }
    let is_matched = |resource: &&Resource| {
        let by_filter = |filter: &Value| {
            lists(filter.field("apiGroups"), &resource.group)
                && lists(filter.field("kinds"), &resource.kind)
        };
        let by_target = |target: &Value| {
            lists(target.field("groups"), &resource.group)
                && lists(target.field("versions"), &resource.version)
                && lists(target.field("kinds"), &resource.kind)
        };
        let is_in_scope = spec.at("match.scope").text()
            != if resource.namespaced {
                "Cluster"
            } else {
                "Namespaced"
            };
        is_in_scope
            && (filters.is_empty() || filters.iter().any(by_filter))
            && (targets.is_empty() || targets.iter().any(by_target))
    };
    Some(
        catalog
            .kinds()
            .map(|resource| &**resource)
            .filter(is_matched)
            .collect::<Vec<_>>(),
    )
    .filter(|found| !found.is_empty())
    .ok_or("`match` and `applyTo` have no kind in common".to_owned())
}

fn value(assign: &Value) -> Result<Expression, Refusal> {
    match assign.at("fromMetadata.field").text() {
        _ if assign.has("externalData") => {
            Err("it asks an external data provider, which a native policy cannot do".to_owned())
        }
        field @ ("name" | "namespace") => Ok(Expression::root(
            &format!("metadata.{field}"),
            Some(Shape::String.into()),
        )),
        _ if assign.has("value") => Ok(Expression::of(assign.field("value"))),
        _ => Err("`parameters.assign` has no value".to_owned()),
    }
}

pub(super) fn mutator(object: &Value, catalog: &Catalog) -> Result<Draft, Refusal> {
    let (spec, kind) = (object.field("spec"), object.field("kind").text());
    let (filter, parameters) = (spec.field("match"), spec.field("parameters"));
    known_fields(
        spec,
        &["applyTo", "match", "location", "parameters"],
        "spec",
    )?;
    known_fields(filter, &MATCH_FIELDS, "match")?;
    known_fields(parameters, &PARAMETERS, "parameters")?;
    spec.field("applyTo")
        .items()
        .iter()
        .try_for_each(|target| known_fields(target, &["groups", "versions", "kinds"], "applyTo"))?;
    if filter.field("source").text() == "Generated" {
        return Err("it acts only on objects that Gatekeeper generates".to_owned());
    }
    let change = match (kind, parameters.field("operation").text()) {
        ("Assign", _) => Change::Set(value(parameters.field("assign"))?),
        ("AssignMetadata", _) => Change::Default(value(parameters.field("assign"))?),
        ("ModifySet", "" | "merge") => Change::Merge(parameters.at("values.fromList").clone()),
        ("ModifySet", "prune") => Change::Prune(parameters.at("values.fromList").clone()),
        ("AssignImage", _) => Change::Image(
            ["assignDomain", "assignPath", "assignTag"]
                .map(|key| parameters.field(key).text().to_owned()),
        ),
        _ => return Err(format!("this `{kind}` is not a mutator that admitc knows")),
    };
    let resources = resources(spec, catalog)?;
    let has_twin = |resource: &Resource| {
        catalog
            .kinds()
            .filter(|other| other.kind == resource.kind)
            .count()
            > 1
    };
    let name = |resource: &&Resource| {
        if has_twin(resource) {
            format!("{} {}", quoted(&resource.api_version), resource.kind)
        } else {
            resource.kind.to_string()
        }
    };
    let mut draft = Draft {
        name: object_name(object.at("metadata.name").text()),
        description: object
            .at("metadata.annotations.description")
            .text()
            .to_owned(),
        kinds: if resources.is_empty() {
            vec!["*".to_owned()]
        } else {
            resources.iter().map(name).collect()
        },
        ..Draft::default()
    };
    draft.select("objects", &selector(filter.field("labelSelector"))?);
    draft.select("namespaces", &selector(filter.field("namespaceSelector"))?);
    draft.namespaces(filter.field("namespaces"), false);
    draft.namespaces(filter.field("excludedNamespaces"), true);
    // Gatekeeper leaves a request alone when its webhook fails.
    draft.clause("on error ignore".to_owned());
    let schema = resources
        .first()
        .copied()
        .or(catalog.by_kind("v1", "ConfigMap").map(|any| &**any))
        .map(|resource| resource.schema.clone());
    let root = Expression::root("object", schema);
    if let Some(pattern) = filter.field("name").as_str() {
        let names = ["name", "generateName"]
            .into_iter()
            .take(1 + usize::from(pattern.ends_with('*')));
        draft.when(&Expression::any(names.map(|field| {
            root.member("metadata").member(field).matches_glob(pattern)
        })));
    }
    match filter.field("scope").text() {
        "Namespaced" if resources.is_empty() => {
            draft.when(&root.member("metadata").member("namespace").has())
        }
        "Cluster" if resources.is_empty() => {
            draft.unless(&root.member("metadata").member("namespace").has())
        }
        _ => {}
    }
    draft.body = location::statements(
        &root,
        spec.field("location").text(),
        parameters.field("pathTests"),
        &change,
    )?;
    // Gatekeeper's webhook runs once, so a container that it puts in keeps the token that the server then adds.
    if ["into spec.containers", "into spec.initContainers"]
        .iter()
        .any(|words| text_of(&draft.body).contains(words))
    {
        draft.clause("reinvoke never".to_owned());
    }
    draft.note_create_only();
    Ok(draft)
}
