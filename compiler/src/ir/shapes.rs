//! Structs that are declared apart and have the same fields, as a CRD's often do.

use std::sync::Arc;

use crate::kubernetes::{Field, Schema, Shape, Struct, StructRef};

/// Built-in structs can contain themselves.
const MAX_DEPTH: usize = 32;

/// A struct that promises only what both do. None unless they have the same fields.
pub(super) fn common_struct(one: &StructRef, other: &StructRef) -> Option<StructRef> {
    of_structs(one, other, MAX_DEPTH)
}

fn of_structs(one: &StructRef, other: &StructRef, depth: usize) -> Option<StructRef> {
    if one.builtin && other.builtin && one.id == other.id {
        return Some(one.clone());
    }
    // The server holds the two sorts differently, from zero values to quantities.
    let is_alike = one.builtin == other.builtin
        && one.keeps_unknown_fields == other.keeps_unknown_fields
        && one.fields().len() == other.fields().len();
    let depth = depth.checked_sub(1).filter(|_| is_alike)?;
    let pairs = one.fields().iter().zip(other.fields());
    let fields = pairs.map(|(own, theirs)| of_fields(own, theirs, depth));
    let id = format!("{} or {}", one.id, other.id);
    let mut common = Struct::new(&id, fields.collect::<Option<_>>()?);
    common.builtin = one.builtin;
    common.keeps_unknown_fields = one.keeps_unknown_fields;
    Some(StructRef::Custom(Arc::new(common)))
}

fn of_fields(one: &Field, other: &Field, depth: usize) -> Option<Field> {
    if one.name != other.name || one.omits_zero != other.omits_zero {
        return None;
    }
    let mut schema = of_schemas(&one.schema, &other.schema, depth)?;
    let mut fills = one.fill.iter().chain(&other.fill);
    schema.nullable |= fills.any(|fill| fill.is_null());
    Some(Field {
        required: one.required && other.required,
        omits_zero: one.omits_zero,
        fill: one.fill.clone().filter(|_| one.fill == other.fill),
        lifetime: one.lifetime,
        ..Field::new(&one.name, schema)
    })
}

fn of_schemas(one: &Schema, other: &Schema, depth: usize) -> Option<Schema> {
    let shape = match (&one.shape, &other.shape) {
        (Shape::Struct(own), Shape::Struct(theirs)) => {
            Shape::Struct(of_structs(own, theirs, depth)?)
        }
        (Shape::List(own, keys), Shape::List(theirs, _)) => {
            Shape::List(Arc::new(of_schemas(own, theirs, depth)?), keys.clone())
        }
        (Shape::Map(own), Shape::Map(theirs)) => {
            Shape::Map(Arc::new(of_schemas(own, theirs, depth)?))
        }
        (Shape::Int32, Shape::Int64) | (Shape::Int64, Shape::Int32) => Shape::Int64,
        (own, theirs) if std::mem::discriminant(own) == std::mem::discriminant(theirs) => {
            own.clone()
        }
        _ => return None,
    };
    let mut common = Schema::from(shape);
    common.nullable = one.nullable || other.nullable;
    if one.allowed == other.allowed {
        common.allowed = one.allowed.clone();
    }
    Some(common)
}
