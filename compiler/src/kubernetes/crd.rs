//! A CustomResourceDefinition to the resources that it serves.

use std::sync::Arc;

use super::{
    Field, ListType, OBJECT_META, Operation, Resource, Schema, Shape, Struct, StructRef,
    builtin_schema,
};
use crate::object::{Str, Value};

pub(super) fn resources(crd: &Value) -> Result<Vec<Resource>, String> {
    if crd.field("apiVersion").text() != "apiextensions.k8s.io/v1" {
        return Err("only `apiextensions.k8s.io/v1` CRDs are supported".to_owned());
    }
    let required = |path: &str| {
        crd.at(path)
            .as_str()
            .ok_or_else(|| format!("the CRD has no `{path}`"))
    };
    let (group, kind, plural) = (
        required("spec.group")?,
        required("spec.names.kind")?,
        required("spec.names.plural")?,
    );
    let namespaced = required("spec.scope")? == "Namespaced";
    let mut resources = Vec::new();
    for version in crd
        .at("spec.versions")
        .items()
        .iter()
        .filter(|version| version.field("served").is_true())
    {
        let name = version.field("name").text();
        let openapi = version.at("schema.openAPIV3Schema");
        if openapi.as_map().is_none() {
            return Err(format!(
                "version `{name}` of the CRD has no `schema.openAPIV3Schema`"
            ));
        }
        let main = Resource {
            plural: plural.into(),
            schema: object_schema(openapi, kind, true),
            openapi: Some(openapi.clone()),
            ..Resource::unknown(&format!("{group}/{name}"), kind, namespaced)
        };
        let subresource = |name: &str| Resource {
            subresource: name.into(),
            operations: vec![Operation::Update],
            ..main.clone()
        };
        if version.field("subresources").has("status") {
            resources.push(subresource("status"));
        }
        if version.field("subresources").has("scale") {
            let (api_version, kind) = ("autoscaling/v1".into(), "Scale".into());
            let schema = builtin_schema("autoscaling.v1.Scale");
            resources.push(Resource {
                api_version,
                kind,
                schema,
                openapi: None,
                ..subresource("scale")
            });
        }
        resources.push(main);
    }
    if resources.is_empty() {
        return Err("the CRD serves no version".to_owned());
    }
    Ok(resources)
}

fn schema(openapi: &Value, name: &str) -> Schema {
    let flag = |key: &str| openapi.field(key).is_true();
    let shape = match openapi.field("type").text() {
        _ if flag("x-kubernetes-int-or-string") => {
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
            _ => object_schema(openapi, name, flag("x-kubernetes-embedded-resource")).shape,
        },
        _ => Shape::Any,
    };
    let atomic = openapi.field("x-kubernetes-map-type").text() == "atomic";
    Schema {
        shape,
        allowed: openapi.field("enum").items().into(),
        atomic,
        nullable: flag("nullable"),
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

fn object_schema(openapi: &Value, name: &str, is_resource: bool) -> Schema {
    let mut fields = Vec::new();
    if is_resource {
        fields.extend(["apiVersion", "kind"].map(|name| Field::new(name, Shape::String.into())));
        fields.push(Field::new("metadata", builtin_schema(OBJECT_META)));
    }
    for (key, property) in openapi.field("properties").entries() {
        if !(is_resource && matches!(key.as_str(), "apiVersion" | "kind" | "metadata")) {
            fields.push(Field {
                required: openapi
                    .field("required")
                    .texts()
                    .any(|required| required == key),
                description: property.field("description").text().into(),
                fill: property
                    .get("default")
                    .filter(|default| !default.is_null())
                    .cloned(),
                ..Field::new(key, schema(property, &format!("{name}.{key}")))
            });
        }
    }
    let keeps_unknown_fields = openapi
        .field("x-kubernetes-preserve-unknown-fields")
        .is_true();
    Shape::Struct(StructRef::Custom(Arc::new(Struct {
        keeps_unknown_fields,
        ..Struct::new(name, fields)
    })))
    .into()
}
