//! The smallest valid object of a kind, or value of a field.

use std::sync::LazyLock;

use crate::kubernetes::{Field, Resource, Schema, Shape, Struct};
use crate::object::{Map, Value, object, read_documents};

/// By a struct's id, what validation wants of it beyond its schema.
static NEEDS: LazyLock<Value> = LazyLock::new(|| {
    let documents = read_documents(include_str!("../../schemas/smallest.yaml"));
    // The file is part of the binary, and every test with a `given Pod {}` fails without it.
    documents
        .into_iter()
        .flatten()
        .fold(Value::Null, |all, document| merged(&all, &document.value))
});

/// The smallest valid object of the resource, with these fields merged in.
pub(crate) fn smallest(resource: &Resource, fields: &Value) -> Value {
    let kind = object! {
        "apiVersion" => resource.api_version.clone(),
        "kind" => resource.kind.clone(),
    };
    let mut object = completed(&merged(&kind, fields), &resource.schema);
    if !object.field("metadata").has("generateName") && resource.schema.field("metadata").is_some()
    {
        object.fill("metadata.name", "example");
    }
    if resource.pod_path().is_some() {
        match_selector_to_template(&mut object, fields);
    }
    object
}

/// A workload's selector has to match its template, whichever labels were asked for.
fn match_selector_to_template(object: &mut Value, asked: &Value) {
    const SELECTED: &str = "spec.selector.matchLabels";
    const LABELS: &str = "spec.template.metadata.labels";
    if !asked.field("spec").has("selector") {
        for (key, value) in object.at(SELECTED).clone().entries() {
            let label = object.at(LABELS).get(key).unwrap_or(value).clone();
            *object.place(SELECTED).entry(key) = label;
        }
    }
    for (key, value) in asked.at(SELECTED).entries() {
        if !asked.at(LABELS).has(key) {
            *object.place(LABELS).entry(key) = value.clone();
        }
    }
}

/// Maps are merged, and anything else in `over` replaces what is in `base`.
fn merged(base: &Value, over: &Value) -> Value {
    match (base, over) {
        (Value::Map(_), Value::Map(members)) => {
            let mut all = base.clone();
            for (key, value) in members.entries() {
                *all.entry(key) = merged(base.field(key), value);
            }
            all
        }
        (_, Value::Null) => base.clone(),
        _ => over.clone(),
    }
}

/// The value with whatever it lacks to be valid.
pub(super) fn completed(value: &Value, schema: &Schema) -> Value {
    match (&schema.shape, value) {
        (Shape::Struct(definition), Value::Map(_) | Value::Null) => {
            completed_struct(value, definition)
        }
        (Shape::List(item, _), Value::List(items)) => {
            items.iter().map(|each| completed(each, item)).collect()
        }
        (Shape::Map(item), Value::Map(map)) => {
            let entries = map
                .entries()
                .iter()
                .map(|(key, each)| (key.clone(), completed(each, item)));
            Value::Map(entries.collect())
        }
        (_, Value::Null) => example(schema),
        _ => value.clone(),
    }
}

fn completed_struct(value: &Value, definition: &Struct) -> Value {
    let needs = merged(&Value::Map(Map::default()), NEEDS.field(&definition.id));
    let mut all = merged(&needs, value);
    for field in definition.fields() {
        if all.has(&field.name) || must_be_given(definition, field) {
            *all.entry(&field.name) = completed(all.field(&field.name), &field.schema);
        }
    }
    all
}

fn must_be_given(owner: &Struct, field: &Field) -> bool {
    let has_default = field.fill.as_ref().is_some_and(|fill| !fill.is_zero());
    // An empty one would be dropped, so those that are needed are listed with their items.
    let is_builtin_collection = owner.builtin && field.schema.element().is_some();
    (field.required || field.refuses.empty) && !has_default && !is_builtin_collection
}

fn example(schema: &Schema) -> Value {
    if let Some(first) = schema.allowed.first() {
        return first.clone();
    }
    match schema.shape {
        Shape::String => "example".into(),
        Shape::Bytes => "ZXhhbXBsZQ==".into(),
        Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString => 1.into(),
        Shape::Quantity => "1".into(),
        Shape::Time => "2000-01-01T00:00:00Z".into(),
        Shape::MicroTime => "2000-01-01T00:00:00.000000Z".into(),
        Shape::Any => Value::Map(Map::default()),
        Shape::Bool | Shape::List(..) | Shape::Map(_) | Shape::Struct(_) => schema.zero(),
    }
}
