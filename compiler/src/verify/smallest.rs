//! The smallest valid object of a kind, or value of a field.

use std::sync::LazyLock;

use crate::kubernetes::{Resource, Schema, Shape};
use crate::object::{Map, Value, object, read_documents};

static NEEDS: LazyLock<Value> = LazyLock::new(|| {
    read_documents(include_str!("../../schemas/smallest.yaml"))
        .into_iter()
        .flatten()
        .next()
        .map(|document| document.value)
        .unwrap_or_default()
});

/// Maps are merged, and anything else in `over` replaces what is in `base`.
fn merged(base: &Value, over: &Value) -> Value {
    match (base, over) {
        (Value::Map(_), Value::Map(members)) => {
            members
                .entries()
                .iter()
                .fold(base.clone(), |mut all, (key, value)| {
                    *all.entry(key) = merged(base.field(key), value);
                    all
                })
        }
        (_, Value::Null) => base.clone(),
        _ => over.clone(),
    }
}

/// The value with whatever it lacks to be valid.
pub(crate) fn completed(value: &Value, schema: &Schema) -> Value {
    match (&schema.shape, value) {
        (Shape::Struct(definition), Value::Map(_) | Value::Null) => {
            let mut all = merged(
                &merged(&Value::Map(Map::default()), NEEDS.field(&definition.id)),
                value,
            );
            for field in definition.fields() {
                let has_default = field.fill.as_ref().is_some_and(|fill| !fill.is_zero());
                let is_collection = definition.builtin && field.schema.element().is_some();
                if all.has(&field.name)
                    || ((field.required || field.refuses.empty) && !has_default && !is_collection)
                {
                    *all.entry(&field.name) = completed(all.field(&field.name), &field.schema);
                }
            }
            all
        }
        (Shape::List(item, _), Value::List(items)) => {
            items.iter().map(|each| completed(each, item)).collect()
        }
        (Shape::Map(item), Value::Map(map)) => Value::Map(
            map.entries()
                .iter()
                .map(|(key, each)| (key.clone(), completed(each, item)))
                .collect(),
        ),
        (_, Value::Null) if !schema.allowed.is_empty() => {
            schema.allowed.first().cloned().unwrap_or_default()
        }
        (Shape::String, Value::Null) => "example".into(),
        (Shape::Bytes, Value::Null) => "ZXhhbXBsZQ==".into(),
        (Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString, Value::Null) => 1.into(),
        (Shape::Quantity, Value::Null) => "1".into(),
        (Shape::Time, Value::Null) => "2000-01-01T00:00:00Z".into(),
        (Shape::MicroTime, Value::Null) => "2000-01-01T00:00:00.000000Z".into(),
        (Shape::Any, Value::Null) => Value::Map(Map::default()),
        (_, Value::Null) => schema.zero(),
        _ => value.clone(),
    }
}

/// The smallest valid object of the resource, with these fields merged in.
pub(crate) fn smallest(resource: &Resource, fields: &Value) -> Value {
    let kind =
        object! { "apiVersion" => resource.api_version.clone(), "kind" => resource.kind.clone() };
    let mut object = completed(&merged(&kind, fields), &resource.schema);
    if !object.field("metadata").has("generateName") && resource.schema.field("metadata").is_some()
    {
        object.fill("metadata.name", "example");
    }
    // A workload's selector has to match its template, whichever labels were asked for.
    if let Some(labels) = resource
        .pod_path()
        .map(|_| object.at("spec.selector.matchLabels").clone())
    {
        for (key, value) in labels
            .entries()
            .iter()
            .filter(|_| !fields.field("spec").has("selector"))
        {
            let wanted = object
                .at("spec.template.metadata.labels")
                .get(key)
                .unwrap_or(value)
                .clone();
            *object.place("spec.selector.matchLabels").entry(key) = wanted;
        }
        for (key, value) in fields
            .at("spec.selector.matchLabels")
            .entries()
            .iter()
            .filter(|(key, _)| !fields.at("spec.template.metadata.labels").has(key))
        {
            *object.place("spec.template.metadata.labels").entry(key) = value.clone();
        }
    }
    object
}
