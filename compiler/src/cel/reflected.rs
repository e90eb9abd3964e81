//! Parts of built-in objects as a server with [`Feature::ReflectedValues`] hands them to CEL:
//! wrappers round its Go values, after `k8s.io/apiserver/pkg/cel/common/valuesschemalesstyped.go`.
//!
//! They hold the same data as JSON does. They differ in how they compare, in the keys that they
//! take, and in that they do not convert to a patch's value.
//!
//! [`Feature::ReflectedValues`]: crate::kubernetes::Feature::ReflectedValues

use std::sync::Arc;

use super::value::fail;
use super::{Fault, Val};
use crate::kubernetes::{Schema, Shape};
use crate::object::{Quantity, Value};

/// A list, map or struct.
#[derive(Debug)]
pub(crate) struct Reflected {
    pub(super) value: Value,
    schema: Schema,
}

impl Val {
    /// Scalars need no wrapper, and a part without a schema is raw JSON in Go too.
    pub(crate) fn reflected(value: &Value, schema: Option<&Schema>) -> Self {
        match (value, schema) {
            (Value::List(_) | Value::Map(_), Some(schema)) if is_reflected(schema) => {
                Self::Reflected(Arc::new(Reflected {
                    value: value.clone(),
                    schema: schema.clone(),
                }))
            }
            _ => value.into(),
        }
    }

    /// Only a wrapper minds being asked for a key that is no string.
    pub(super) fn check_key(&self, key: &Val) -> Result<(), Fault> {
        if matches!(self, Self::Reflected(_)) && !matches!(key, Self::String(_)) {
            return fail(format!("unsupported map key type: {}", key.type_name()));
        }
        Ok(())
    }

    /// Only a wrapper minds an index such as `1u` or `1.0`.
    pub(super) fn check_index(&self, index: &Val) -> Result<(), Fault> {
        if matches!(self, Self::Reflected(_)) && !matches!(index, Self::Int(_)) {
            return fail(format!("unsupported index type: {}", index.type_name()));
        }
        Ok(())
    }
}

/// Whether a part of a built-in object that has this schema gets a wrapper.
pub(crate) fn is_reflected(schema: &Schema) -> bool {
    matches!(
        schema.shape,
        Shape::List(..) | Shape::Map(_) | Shape::Struct(_)
    )
}

impl Reflected {
    pub(super) fn is_list(&self) -> bool {
        matches!(self.value, Value::List(_))
    }

    pub(super) fn size(&self) -> usize {
        match &self.value {
            Value::List(items) => items.len(),
            map => map.entries().len(),
        }
    }

    pub(super) fn item(&self, index: usize) -> Option<Val> {
        let item = self.value.items().get(index)?;
        Some(Val::reflected(item, self.schema.element()))
    }

    pub(super) fn member(&self, key: &str) -> Option<Val> {
        let member = self.value.get(key)?;
        Some(Val::reflected(member, self.schema.member(key)))
    }

    pub(super) fn entries(&self) -> Vec<(Val, Val)> {
        let entries = self.value.entries().iter();
        entries
            .map(|(key, member)| {
                let member = Val::reflected(member, self.schema.member(key));
                (Val::text(key.clone()), member)
            })
            .collect()
    }

    /// None against a value of another sort, null included.
    pub(super) fn equals(&self, other: &Val) -> Option<bool> {
        if self.is_list() {
            return other.is_list().then(|| self.has_items_of(other));
        }
        if !other.is_map() {
            return None;
        }
        if let Val::Reflected(other) = other
            && let Some(own_type) = self.schema.as_struct()
            && let Some(other_type) = other.schema.as_struct()
        {
            let is_same_type = own_type.id == other_type.id;
            return Some(is_same_type && mean_the_same(&self.value, &other.value, &self.schema));
        }
        self.has_entries_of(other)
    }

    fn has_items_of(&self, list: &Val) -> bool {
        let own_items = (0..).map_while(|index| self.item(index));
        list.size() == Some(self.size())
            && own_items
                .zip(list.items())
                .all(|(own, other)| own.equals(&other) == Some(true))
    }

    fn has_entries_of(&self, map: &Val) -> Option<bool> {
        if map.size() != Some(self.size()) {
            return Some(false);
        }
        for (key, own) in self.entries() {
            let Some(other) = map.find(&key) else {
                return Some(false);
            };
            match own.equals_member(&other) {
                Some(true) => {}
                // A struct passes the error on, and a map does not.
                None if self.schema.as_struct().is_some() => return None,
                _ => return Some(false),
            }
        }
        Some(true)
    }

    /// Whether cel-go can make sense of the Go value once it is out of its wrapper.
    pub(super) fn holds_only_go_primitives(&self) -> bool {
        holds_only_go_primitives(&self.value, &self.schema)
    }

    /// A struct's name in Go, such as `v1.Container`, or else `list` or `map`.
    pub(super) fn go_type(&self) -> &str {
        match self.schema.as_struct() {
            Some(definition) => definition.id.split_once('.').map_or("", |(_, name)| name),
            None if self.is_list() => "list",
            None => "map",
        }
    }

    /// What the server says when it is asked to make JSON of it.
    pub(super) fn conversion_error(&self) -> String {
        let name = self.go_type();
        if self.schema.as_struct().is_some() {
            format!("type conversion error from struct type {name} to *structpb.Value")
        } else {
            format!("type conversion error from '{name}' to '*structpb.Value'")
        }
    }
}

fn holds_only_go_primitives(value: &Value, schema: &Schema) -> bool {
    match &schema.shape {
        Shape::List(element, _) | Shape::Map(element) => {
            let entries = value.entries().iter().map(|(_, member)| member);
            entries
                .chain(value.items())
                .all(|member| holds_only_go_primitives(member, element))
        }
        Shape::String
        | Shape::Bytes
        | Shape::Int32
        | Shape::Int64
        | Shape::Number
        | Shape::Bool => true,
        Shape::Quantity
        | Shape::IntOrString
        | Shape::Time
        | Shape::MicroTime
        | Shape::Any
        | Shape::Struct(_) => false,
    }
}

/// Kubernetes' `Semantic.DeepEqual`: amounts count and not their spelling, and an empty list or map
/// is as good as none.
fn mean_the_same(a: &Value, b: &Value, schema: &Schema) -> bool {
    if a == b {
        return true;
    }
    match (&schema.shape, a, b) {
        (Shape::Quantity, Value::String(a), Value::String(b)) => {
            Quantity::parse(a).is_ok_and(|a| Quantity::parse(b).is_ok_and(|b| a == b))
        }
        (Shape::Bytes, ..) => a.text() == b.text(),
        (Shape::List(element, _), ..) => {
            let mut pairs = a.items().iter().zip(b.items());
            a.items().len() == b.items().len() && pairs.all(|(a, b)| mean_the_same(a, b, element))
        }
        (Shape::Map(element), ..) => {
            let mut pairs = a.entries().iter().zip(b.entries());
            a.entries().len() == b.entries().len()
                && pairs.all(|(a, b)| a.0 == b.0 && mean_the_same(&a.1, &b.1, element))
        }
        (Shape::Struct(_), Value::Map(_), Value::Map(_)) => {
            let mut entries = a.entries().iter().chain(b.entries());
            entries.all(|(key, _)| match schema.member(key) {
                Some(field) => mean_the_same(a.field(key), b.field(key), field),
                None => a.field(key) == b.field(key),
            })
        }
        _ => false,
    }
}
