//! The type of one value in an object.

use std::sync::Arc;

use super::{EnumValues, Field, Struct, StructRef};
use crate::object::{Str, Value};

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    String,
    /// Base64 text.
    Bytes,
    Int32,
    Int64,
    Number,
    Bool,
    Quantity,
    IntOrString,
    Time,
    MicroTime,
    Any,
    List(Arc<Schema>, ListType),
    Map(Arc<Schema>),
    Struct(StructRef),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ListType {
    Atomic,
    Set,
    Keyed(Arc<[Str]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) shape: Shape,
    /// The values of an enum, and empty for anything else.
    pub(crate) allowed: EnumValues,
    /// Whether a map or struct is replaced whole and never merged.
    pub(crate) atomic: bool,
    pub(crate) nullable: bool,
}

impl From<Shape> for Schema {
    fn from(shape: Shape) -> Self {
        Self {
            shape,
            allowed: EnumValues::default(),
            atomic: false,
            nullable: false,
        }
    }
}

impl Schema {
    pub(crate) fn as_struct(&self) -> Option<&Struct> {
        match &self.shape {
            Shape::Struct(definition) => Some(definition),
            _ => None,
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.as_struct()?.field(name)
    }

    /// The schema of a list's items or of a map's values.
    pub(crate) fn element(&self) -> Option<&Schema> {
        match &self.shape {
            Shape::List(element, _) | Shape::Map(element) => Some(element),
            _ => None,
        }
    }

    /// As a Secret's `data` is.
    pub(crate) fn is_map_of_bytes(&self) -> bool {
        matches!(&self.shape, Shape::Map(entry) if matches!(entry.shape, Shape::Bytes))
    }

    /// The schema of the member called `key`, in a struct or a map.
    pub(crate) fn member(&self, key: &str) -> Option<&Schema> {
        match &self.shape {
            Shape::Map(element) => Some(element),
            _ => self.field(key).map(|field| &field.schema),
        }
    }

    /// Go's zero value.
    pub(crate) fn zero(&self) -> Value {
        match &self.shape {
            Shape::String | Shape::Bytes => "".into(),
            Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString => 0.into(),
            Shape::Bool => false.into(),
            Shape::Quantity => "0".into(),
            Shape::Time | Shape::MicroTime | Shape::Any => Value::Null,
            Shape::List(..) => Value::List(Default::default()),
            Shape::Map(_) | Shape::Struct(_) => Value::Map(Default::default()),
        }
    }
}

/// The schema of a built-in struct such as `meta.v1.ObjectMeta`.
pub(crate) fn builtin_schema(id: &str) -> Schema {
    StructRef::builtin(id)
        .map_or(Shape::Any, Shape::Struct)
        .into()
}
