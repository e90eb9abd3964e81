//! The operation, paths and value of each `JSONPatch{…}`.

use super::fields::elements;
use super::{Candidates, Effect, Linter};
use crate::admission::failure::NESTED_OBJECT_FIXES;
use crate::admission::patch::{Verb, unescape};
use crate::cel::Node;
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Feature, Schema, Shape};
use crate::object::Str;

/// Stands for a part of a patch path that is computed.
const COMPUTED: char = '\0';

fn path_template(node: &Node) -> String {
    match node {
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "_+_" => arguments.iter().map(path_template).collect(),
        other => other.as_text().map_or(COMPUTED.to_string(), Str::to_string),
    }
}

fn builds_object(node: &Node) -> Option<usize> {
    match node {
        Node::Struct { offset, .. } => Some(*offset),
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "dyn" => arguments.iter().find_map(builds_object),
        Node::Conditional(nodes) => nodes.iter().skip(1).find_map(builds_object),
        _ => None,
    }
}

/// The offset of an `Object…{}` that stands directly in a list or map.
fn nested_object(node: &Node) -> Option<usize> {
    match node {
        Node::List(items) => items.iter().find_map(|item| object_in_member(&item.value)),
        Node::Map(entries) => entries
            .iter()
            .find_map(|entry| object_in_member(&entry.value)),
        Node::Loop(each) if each.builds_collection() => object_in_member(&each.body),
        Node::Conditional(nodes) => nodes.iter().skip(1).find_map(nested_object),
        Node::Call {
            function,
            arguments,
            ..
        } if function.name == "dyn" => arguments.iter().find_map(nested_object),
        _ => None,
    }
}

fn object_in_member(member: &Node) -> Option<usize> {
    builds_object(member).or_else(|| nested_object(member))
}

fn all_are(schemas: &[Schema], test: fn(&Shape) -> bool) -> bool {
    !schemas.is_empty() && schemas.iter().all(|schema| test(&schema.shape))
}

impl Linter<'_> {
    pub(super) fn patch(&mut self, node: &Node, objects: &[Schema]) {
        let fields = match node {
            Node::Struct { name, fields, .. } if name == "JSONPatch" => fields,
            _ => return,
        };
        let [op, from, path, value] =
            ["op", "from", "path", "value"].map(|key| fields.iter().find(|field| field.key == key));
        if let Some(op) = op
            && let Some(name) = op.value.as_text()
            && Verb::from_name(name).is_none()
        {
            let message = format!("`{name}` is not a JSONPatch operation");
            let help = Help::closest(name, Verb::NAMES)
                .unwrap_or_else(|| format!("the operations are {}", Verb::NAMES.join(", ")).into());
            self.report(Code::BadPatch, Some(op.offset), message, help);
        }
        if let Some(from) = from {
            self.pointer(&path_template(&from.value), objects, from.offset);
        }
        let target = match path {
            Some(path) => self.pointer(&path_template(&path.value), objects, path.offset),
            None => Vec::new(),
        };
        let Some(value) = value else { return };
        if !self.catalog.release.has(Feature::NestedObjectsInPatch)
            && let Some(offset) = nested_object(&value.value)
        {
            let message =
                "`Object…{}` inside a list or map crashes the API server's request handler";
            let help = format!(
                "write a plain map, with `dyn(…)` around each value; the crash is fixed only in \
                 {NESTED_OBJECT_FIXES}"
            );
            self.report(Code::CrashesServer, Some(offset), message, help);
        }
        self.value(&value.value, &target, value.offset, Effect::Replaces);
    }

    /// The schemas of what a patch path leads to, as far as it is constant.
    fn pointer(&mut self, template: &str, objects: &[Schema], offset: usize) -> Candidates {
        let Some(rest) = template.strip_prefix('/') else {
            if !template.is_empty() && !template.starts_with(COMPUTED) {
                let message = "a patch path must start with `/`";
                let help = "the server ignores everything before the first slash";
                self.report(Code::BadPatch, Some(offset), message, help);
            }
            return Vec::new();
        };
        let mut schemas = objects.to_vec();
        let mut under_map = false;
        for segment in rest.split('/') {
            if under_map
                && all_are(&schemas, |shape| {
                    matches!(shape, Shape::String | Shape::Quantity)
                })
            {
                let message = format!("`{segment}` goes on past a map entry, which is a string");
                let help = "write a `/` inside a key as `~1`, or use `jsonpatch.escapeKey`";
                self.report(Code::BadPatch, Some(offset), message, help);
                return Vec::new();
            }
            let in_list = all_are(&schemas, |shape| matches!(shape, Shape::List(..)));
            let in_map = all_are(&schemas, |shape| matches!(shape, Shape::Map(_)));
            let is_computed = segment.contains(COMPUTED);
            let is_index = segment == "-" || segment.parse::<i64>().is_ok();
            if is_computed && !in_list && !in_map {
                return Vec::new();
            }
            schemas = if is_computed || (is_index && !in_map) {
                elements(&schemas)
            } else {
                self.member(&schemas, &unescape(segment), offset)
            };
            under_map = in_map;
        }
        schemas
    }
}
