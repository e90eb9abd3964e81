//! A CustomResourceDefinition to the resources that it serves.

use std::sync::Arc;

use super::{
    EnumValues, Field, ListType, OBJECT_META, Operation, Resource, Schema, Shape, Struct,
    StructRef, builtin_schema,
};
use crate::object::{Str, Value};

/// Every resource has these, whatever its schema says of them.
const STANDARD_FIELDS: [&str; 3] = ["apiVersion", "kind", "metadata"];

pub(super) fn resources(crd: &Value) -> Result<Vec<Resource>, String> {
    if crd.field("apiVersion").text() != "apiextensions.k8s.io/v1" {
        return Err("only `apiextensions.k8s.io/v1` CRDs are supported".to_owned());
    }
    let group = required(crd, "spec.group")?;
    let kind = required(crd, "spec.names.kind")?;
    let plural = required(crd, "spec.names.plural")?;
    let namespaced = required(crd, "spec.scope")? == "Namespaced";
    let mut resources = Vec::new();
    for version in crd.at("spec.versions").items() {
        if !version.field("served").is_true() {
            continue;
        }
        let name = version.field("name").text();
        let openapi = version.at("schema.openAPIV3Schema");
        if openapi.as_map().is_none() {
            return Err(format!(
                "version `{name}` of the CRD has no `schema.openAPIV3Schema`"
            ));
        }
        let main = Resource {
            plural: plural.into(),
            schema: struct_shape(openapi, kind, resource_fields(openapi, kind)).into(),
            openapi: Some(openapi.clone()),
            ..Resource::unknown(&format!("{group}/{name}"), kind, namespaced)
        };
        if version.field("subresources").has("status") {
            resources.push(subresource(&main, "status"));
        }
        if version.field("subresources").has("scale") {
            let scaled_field = version.at("subresources.scale.specReplicasPath").text();
            resources.push(Resource {
                scaled_field: scaled_field.trim_start_matches('.').into(),
                api_version: "autoscaling/v1".into(),
                kind: "Scale".into(),
                schema: builtin_schema("autoscaling.v1.Scale"),
                openapi: None,
                ..subresource(&main, "scale")
            });
        }
        resources.push(main);
    }
    if resources.is_empty() {
        return Err("the CRD serves no version".to_owned());
    }
    Ok(resources)
}

fn required<'a>(crd: &'a Value, path: &str) -> Result<&'a str, String> {
    crd.at(path)
        .as_str()
        .ok_or_else(|| format!("the CRD has no `{path}`"))
}

fn subresource(parent: &Resource, name: &str) -> Resource {
    Resource {
        subresource: name.into(),
        operations: vec![Operation::Update],
        ..parent.clone()
    }
}

fn schema(openapi: &Value, name: &str) -> Schema {
    let shape = match openapi.field("type").text() {
        _ if openapi.field("x-kubernetes-int-or-string").is_true() => {
            // controller-gen marks a quantity only by this pattern.
            if openapi.field("pattern").text().contains("[KMGTPE]i") {
                Shape::Quantity
            } else {
                Shape::IntOrString
            }
        }
        "string" => Shape::String,
        "integer" if openapi.field("format").text() == "int32" => Shape::Int32,
        "integer" => Shape::Int64,
        "number" => Shape::Number,
        "boolean" => Shape::Bool,
        "array" => Shape::List(
            Arc::new(schema(openapi.field("items"), name)),
            list_type(openapi),
        ),
        "object" => match openapi.field("additionalProperties") {
            values @ (Value::Map(_) | Value::Bool(true)) => {
                Shape::Map(Arc::new(schema(values, name)))
            }
            _ if openapi.field("x-kubernetes-embedded-resource").is_true() => {
                struct_shape(openapi, name, resource_fields(openapi, name))
            }
            _ => struct_shape(openapi, name, declared_fields(openapi, name).collect()),
        },
        _ => Shape::Any,
    };
    let atomic = openapi.field("x-kubernetes-map-type").text() == "atomic";
    Schema {
        shape,
        allowed: EnumValues::new(openapi.field("enum").items()),
        atomic,
        nullable: openapi.field("nullable").is_true(),
    }
}

fn list_type(openapi: &Value) -> ListType {
    match openapi.field("x-kubernetes-list-type").text() {
        "set" => ListType::Set,
        "map" => ListType::Keyed(
            openapi
                .field("x-kubernetes-list-map-keys")
                .texts()
                .map(Str::from)
                .collect(),
        ),
        _ => ListType::Atomic,
    }
}

fn declared_fields(openapi: &Value, owner: &str) -> impl Iterator<Item = Field> {
    let required = openapi.field("required");
    openapi
        .field("properties")
        .entries()
        .iter()
        .map(move |(key, property)| Field {
            required: required.texts().any(|name| name == key),
            description: property.field("description").text().into(),
            fill: property
                .get("default")
                .filter(|default| !default.is_null())
                .cloned(),
            ..Field::new(key, schema(property, &format!("{owner}.{key}")))
        })
}

fn resource_fields(openapi: &Value, owner: &str) -> Vec<Field> {
    let mut fields = vec![
        Field::new("apiVersion", Shape::String.into()),
        Field::new("kind", Shape::String.into()),
        Field::new("metadata", builtin_schema(OBJECT_META)),
    ];
    fields.extend(
        declared_fields(openapi, owner)
            .filter(|field| !STANDARD_FIELDS.contains(&field.name.as_str())),
    );
    fields
}

fn struct_shape(openapi: &Value, name: &str, fields: Vec<Field>) -> Shape {
    let mut definition = Struct::new(name, fields);
    definition.keeps_unknown_fields = openapi
        .field("x-kubernetes-preserve-unknown-fields")
        .is_true();
    Shape::Struct(StructRef::Custom(Arc::new(definition)))
}
