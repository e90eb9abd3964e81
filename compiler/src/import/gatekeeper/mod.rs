//! Gatekeeper's mutators: what they match, and what each kind writes.

mod kinds;
mod location;
mod writes;

use writes::MutatorChange;

use super::Refusal;
use super::draft::{Draft, object_name};
use super::selector::SourceSelector;
use super::typed::Typed;
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::syntax::{Block, ClauseKind, Expr, Statement, StatementKind};

const SPEC_FIELDS: [&str; 4] = ["applyTo", "match", "location", "parameters"];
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

pub(super) fn mutator(object: &Value, catalog: &Catalog) -> Result<Draft, Refusal> {
    let spec = object.field("spec");
    let filter = spec.field("match");
    let parameters = spec.field("parameters");
    known_fields(spec, &SPEC_FIELDS, "spec")?;
    known_fields(filter, &MATCH_FIELDS, "match")?;
    known_fields(parameters, &PARAMETERS, "parameters")?;
    for target in spec.field("applyTo").items() {
        known_fields(target, &["groups", "versions", "kinds"], "applyTo")?;
    }
    if filter.field("source").text() == "Generated" {
        return Err("it acts only on objects that Gatekeeper generates".to_owned());
    }
    let change = change(object.field("kind").text(), parameters)?;
    let matched = kinds::matched(spec, catalog)?;
    let root = Typed::variable("object", matched.schema(catalog));

    let description = object.at("metadata.annotations.description");
    let mut draft = Draft::default();
    draft.name = object_name(object.at("metadata.name").text());
    draft.description = description.text().to_owned();
    draft.kinds = matched.kinds(catalog);
    draft.select_objects(&SourceSelector::read(filter.field("labelSelector"))?);
    draft.select_namespaces(&SourceSelector::read(filter.field("namespaceSelector"))?);
    draft.only_namespaces(filter.field("namespaces").texts());
    draft.skip_namespaces(filter.field("excludedNamespaces").texts());
    // Gatekeeper leaves a request alone when its webhook fails.
    draft.clause(ClauseKind::OnError { ignore: true });
    let metadata = root.member("metadata");
    if let Some(pattern) = filter.field("name").as_str() {
        draft.when(&has_name(&metadata, pattern));
    }
    // Listed kinds have been narrowed to the scope already.
    if let kinds::MatchedResources::Every = matched {
        match filter.field("scope").text() {
            "Namespaced" => draft.when(&metadata.member("namespace").has()),
            "Cluster" => draft.unless(&metadata.member("namespace").has()),
            _ => {}
        }
    }
    let location = spec.field("location").text();
    draft.body = writes::statements(&root, location, parameters.field("pathTests"), &change)?;
    // Gatekeeper's webhook runs once, so a container that it puts in keeps the token that the
    // server then adds.
    if puts_container(&draft.body) {
        draft.clause(ClauseKind::ReinvokeNever);
    }
    Ok(draft)
}

fn known_fields(owner: &Value, known: &[&str], owner_name: &str) -> Result<(), Refusal> {
    for (key, _) in owner.entries() {
        if !known.contains(&key.as_str()) {
            return Err(format!("`{owner_name}.{key}` has no equivalent"));
        }
    }
    Ok(())
}

fn change(kind: &str, parameters: &Value) -> Result<MutatorChange, Refusal> {
    let items = parameters.at("values.fromList").clone();
    Ok(match (kind, parameters.field("operation").text()) {
        ("Assign", _) => MutatorChange::Set(assigned(parameters.field("assign"))?),
        ("AssignMetadata", _) => MutatorChange::Default(assigned(parameters.field("assign"))?),
        ("ModifySet", "" | "merge") => MutatorChange::Merge(items),
        ("ModifySet", "prune") => MutatorChange::Prune(items),
        ("AssignImage", _) => MutatorChange::Image {
            domain: parameters.field("assignDomain").text().to_owned(),
            path: parameters.field("assignPath").text().to_owned(),
            tag: parameters.field("assignTag").text().to_owned(),
        },
        _ => return Err(format!("this `{kind}` is not a mutator that admitc knows")),
    })
}

fn assigned(assign: &Value) -> Result<Typed, Refusal> {
    match assign.at("fromMetadata.field").text() {
        _ if assign.has("externalData") => {
            Err("it asks an external data provider, which a native policy cannot do".to_owned())
        }
        "name" => Ok(Typed::text_at("metadata.name")),
        "namespace" => Ok(Typed::text_at("metadata.namespace")),
        _ if assign.has("value") => Ok(Typed::of(assign.field("value"))),
        _ => Err("`parameters.assign` has no value".to_owned()),
    }
}

fn has_name(metadata: &Typed, pattern: &str) -> Typed {
    let by_name = metadata.member("name").matches_glob(pattern);
    // A prefix can also match an object whose name is yet to be generated.
    if pattern.ends_with('*') {
        Typed::any([
            by_name,
            metadata.member("generateName").matches_glob(pattern),
        ])
    } else {
        by_name
    }
}

fn puts_container(body: &Block) -> bool {
    let lists = ["spec.containers", "spec.initContainers"].map(Expr::path);
    let mut statements = body.statements().iter().flat_map(Statement::descendants);
    statements.any(|statement| match &statement.kind {
        StatementKind::Insert { list, replaces, .. } => {
            *replaces && lists.iter().any(|each| each.is_same(list))
        }
        _ => false,
    })
}
