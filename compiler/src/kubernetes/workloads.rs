//! A custom resource with a pod template, as rules see it.
//!
//! The template has the fields of a real one. But the server stores it as it was sent, so it has
//! only the defaults that the CRD states, and anything may be null.

use std::sync::Arc;

use super::{Field, Resource, Schema, Shape, Struct, StructRef, builtin_schema};
use crate::object::Str;

/// Why a path leads to no pod template.
pub(crate) enum NoTemplate {
    UnknownField {
        name: Str,
        known: Vec<Str>,
    },
    NotAnObject {
        name: Str,
    },
    /// It has fields, and `spec` is none of them.
    NoSpec,
}

impl Resource {
    /// `path` is dotted.
    pub(crate) fn with_pod_template(&self, path: &str) -> Result<Resource, NoTemplate> {
        let steps: Vec<&str> = path.split('.').collect();
        Ok(Resource {
            schema: with_template(&self.schema, &self.kind, &steps)?,
            pod_template: Some(path.into()),
            ..self.clone()
        })
    }
}

fn with_template(schema: &Schema, id: &str, steps: &[&str]) -> Result<Schema, NoTemplate> {
    let owner = match &schema.shape {
        Shape::Struct(owner) => Some(&**owner),
        Shape::Any => None,
        _ => {
            let name = id.rsplit('.').next().unwrap_or(id).into();
            return Err(NoTemplate::NotAnObject { name });
        }
    };
    let is_open = owner.is_none_or(|owner| owner.keeps_unknown_fields);
    let Some((name, rest)) = steps.split_first() else {
        if !is_open && schema.field("spec").is_none() {
            return Err(NoTemplate::NoSpec);
        }
        let template = builtin_schema("core.v1.PodTemplateSpec");
        return Ok(as_sent(&template, Some(schema)));
    };
    let mut fields = owner.map(Struct::fields).unwrap_or_default().to_vec();
    let mut field = match fields.iter().position(|field| field.name == *name) {
        Some(position) => fields.remove(position),
        None if is_open => Field::new(name, Shape::Any.into()),
        None => {
            let known = fields.into_iter().map(|field| field.name).collect();
            let name = (*name).into();
            return Err(NoTemplate::UnknownField { name, known });
        }
    };
    field.schema = with_template(&field.schema, &format!("{id}.{name}"), rest)?;
    fields.push(field);
    let mut changed = Struct::new(id, fields);
    changed.keeps_unknown_fields = is_open;
    Ok(Schema {
        shape: Shape::Struct(StructRef::Custom(Arc::new(changed))),
        nullable: schema.nullable || owner.is_none(),
        ..schema.clone()
    })
}

/// `declared` is what the CRD has in its place.
fn as_sent(schema: &Schema, declared: Option<&Schema>) -> Schema {
    let element = |own: &Schema| Arc::new(as_sent(own, declared.and_then(Schema::element)));
    let shape = match &schema.shape {
        Shape::List(item, keys) => Shape::List(element(item), keys.clone()),
        Shape::Map(value) => Shape::Map(element(value)),
        Shape::Struct(owner) => {
            let fields = owner.fields().iter();
            let fields =
                fields.map(|it| field_as_sent(it, declared.and_then(|d| d.field(&it.name))));
            let changed = Struct::new(&owner.id, fields.collect());
            Shape::Struct(StructRef::Custom(Arc::new(changed)))
        }
        scalar => scalar.clone(),
    };
    Schema {
        shape,
        nullable: true,
        ..schema.clone()
    }
}

fn field_as_sent(field: &Field, declared: Option<&Field>) -> Field {
    let schema = as_sent(&field.schema, declared.map(|own| &own.schema));
    if let Some(own) = declared.filter(|own| own.fill.is_some()) {
        let nullable = own.schema.nullable;
        return Field {
            fill: own.fill.clone(),
            refuses: field.refuses,
            lifetime: field.lifetime,
            ..Field::new(&field.name, Schema { nullable, ..schema })
        };
    }
    let is_scalar = field.schema.element().is_none() && field.schema.as_struct().is_none();
    let fill = field.fill.as_ref().filter(|fill| !fill.is_null());
    Field {
        // So that a missing one reads as it would in a Pod.
        omits_zero: field.omits_zero || (is_scalar && fill.is_some_and(|fill| fill.is_zero())),
        required: field.required && fill.is_none_or(|fill| fill.is_zero()),
        refuses: field.refuses,
        lifetime: field.lifetime,
        ..Field::new(&field.name, schema)
    }
}
