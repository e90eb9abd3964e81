//! Constants and literals that a mutation writes, against the schemas of where they go.

use super::Linter;
use super::fields::elements;
use crate::admission::patch::is_atomic;
use crate::cel::{Node, Val};
use crate::diagnostic::Code;
use crate::kubernetes::{Schema, Shape};

/// What a value does to what is already in its place.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Replaces,
    Merges,
}

/// `found` is the name of a CEL type.
fn fits(found: &str, schema: &Schema) -> bool {
    match schema.shape {
        _ if found == "null_type" => true,
        Shape::String | Shape::Bytes | Shape::Time | Shape::MicroTime => {
            !matches!(found, "int" | "uint" | "double" | "bool" | "list" | "map")
        }
        Shape::Int32 | Shape::Int64 | Shape::Number => matches!(found, "int" | "uint" | "double"),
        Shape::Quantity | Shape::IntOrString => !matches!(found, "bool" | "list" | "map"),
        Shape::Bool => found == "bool",
        Shape::List(..) => found == "list",
        Shape::Map(_) | Shape::Struct(_) => found == "map",
        Shape::Any => true,
    }
}

impl Linter<'_> {
    /// Checks the type of a constant, and the members of a literal.
    pub(super) fn value(&mut self, node: &Node, schemas: &[Schema], offset: usize, effect: Effect) {
        match node {
            Node::Const(constant) => self.constant(constant, schemas, offset),
            _ => self.literal(node, schemas, effect),
        }
    }

    fn constant(&mut self, constant: &Val, schemas: &[Schema], offset: usize) {
        let found = constant.type_name();
        if let Some(first) = schemas.first()
            && !schemas.iter().any(|schema| fits(found, schema))
        {
            let wanted = first.zero().type_name();
            let message = format!("the field holds {wanted}, but this value is of type {found}");
            let help = "the server refuses every request that this is applied to";
            return self.report(Code::WrongType, Some(offset), message, help);
        }
        for item in constant.items() {
            self.constant(&item, &elements(schemas), offset);
        }
        for (key, value) in constant.entries() {
            let inner = self.member(schemas, &key.to_string(), offset);
            self.constant(&value, &inner, offset);
        }
    }

    pub(super) fn literal(&mut self, node: &Node, schemas: &[Schema], effect: Effect) {
        match node {
            Node::Struct { fields, .. } => {
                for field in fields {
                    self.entry(schemas, &field.key, &field.value, field.offset, effect);
                }
            }
            Node::Map(entries) => {
                for entry in entries {
                    if let Some(key) = entry.key.as_text() {
                        self.entry(schemas, key, &entry.value, entry.offset, effect);
                    }
                }
            }
            Node::List(items) => {
                for item in items {
                    self.value(&item.value, &elements(schemas), item.offset, effect);
                }
            }
            Node::Loop(each) if each.builds_collection() => {
                self.literal(&each.body, &elements(schemas), effect);
            }
            Node::Conditional(nodes) => {
                for branch in nodes.iter().skip(1) {
                    self.literal(branch, schemas, effect);
                }
            }
            Node::Call {
                function,
                arguments,
                ..
            } if matches!(function.name, "dyn" | "_+_") => {
                for argument in arguments {
                    self.literal(argument, schemas, effect);
                }
            }
            _ => {}
        }
    }

    fn entry(&mut self, owners: &[Schema], key: &str, value: &Node, offset: usize, effect: Effect) {
        let schemas = self.member(owners, key, offset);
        if schemas.is_empty() {
            return;
        }
        let is_declared = owners.iter().any(|owner| owner.field(key).is_some());
        if effect == Effect::Merges && is_declared && schemas.iter().all(is_atomic) {
            let message = format!("`{key}` is atomic, so an ApplyConfiguration cannot set it");
            let help = "the server fails every request that this runs on; use a JSONPatch mutation";
            return self.report(Code::AtomicField, Some(offset), message, help);
        }
        self.value(value, &schemas, offset, effect);
    }
}
