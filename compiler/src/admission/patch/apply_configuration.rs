//! ApplyConfiguration: the merge of `sigs.k8s.io/structured-merge-diff`, and the checks around it.

use std::collections::{HashMap, HashSet};

use crate::admission::Outcome;
use crate::admission::failure::PolicyError;
use crate::cel::{self, PatchValueError, Val};
use crate::kubernetes::{Feature, ListType, Release, Schema, Shape};
use crate::object::{Step, Value};

pub(crate) fn apply_configuration(
    object: &Value,
    result: &Val,
    schema: &Schema,
    release: Release,
    written: &mut Vec<Vec<Step>>,
) -> Result<Value, PolicyError> {
    let mut patch = cel::apply_configuration(result, release).map_err(|error| match error {
        PatchValueError::WrongTypeName(reason) => {
            PolicyError::patch(format!("type mismatch: {reason}"))
        }
        PatchValueError::Unconvertible(reason) => bad_patch(reason),
        PatchValueError::NestedObject => PolicyError::nested_object_crash(),
    })?;
    patch.remove("apiVersion");
    patch.remove("kind");
    let of_patch = Conformance {
        release,
        side: Side::Patch,
    };
    of_patch.check(&patch, schema).map_err(bad_patch)?;
    let mut atomics = Vec::new();
    find_atomics(&patch, schema, "", &mut atomics);
    if !atomics.is_empty() {
        return Err(failed(format!(
            "invalid ApplyConfiguration: may not mutate atomic arrays, maps or structs: {}",
            atomics.join(", ")
        )));
    }
    let of_object = Conformance {
        release,
        side: Side::Live,
    };
    of_object.check(object, schema).map_err(|reason| {
        failed(format!(
            "failed to convert original object to typed object: {reason}"
        ))
    })?;
    leaves(&patch, &mut Vec::new(), written);
    merge(object, &patch, Some(schema)).map_err(failed)
}

impl Outcome {
    /// The update that a server-side apply of `manifest` makes of the admitted object. None if the
    /// manifest repeats a key of a list.
    pub(crate) fn with_applied(&self, manifest: &Value, schema: &Schema) -> Option<Value> {
        let conformance = Conformance {
            release: Release::OLDEST,
            side: Side::Patch,
        };
        conformance.check(manifest, schema).ok()?;
        merge(&self.object, manifest, Some(schema)).ok()
    }
}

fn failed(reason: String) -> PolicyError {
    PolicyError::patch(format!("error applying patch: {reason}"))
}

fn bad_patch(reason: String) -> PolicyError {
    failed(format!(
        "failed to convert patch object to typed object: {reason}"
    ))
}

/// The places that a patch sets, taking each list as one.
fn leaves(patch: &Value, path: &mut Vec<Step>, found: &mut Vec<Vec<Step>>) {
    if patch.entries().is_empty() {
        found.push(path.clone());
    }
    for (key, value) in patch.entries() {
        path.push(Step::Key(key.clone()));
        leaves(value, path, found);
        path.pop();
    }
}

pub(crate) fn is_atomic(schema: &Schema) -> bool {
    match &schema.shape {
        Shape::List(_, list_type) => *list_type == ListType::Atomic,
        Shape::Struct(definition) => schema.atomic || definition.atomic,
        _ => schema.atomic,
    }
}

/// Looks only under declared fields, as the server does.
fn find_atomics(value: &Value, schema: &Schema, path: &str, found: &mut Vec<String>) {
    if is_atomic(schema) && matches!(value, Value::Map(_) | Value::List(_)) {
        found.push(path.to_owned());
    }
    for (key, member) in value.entries() {
        if let Some(field) = schema.field(key) {
            find_atomics(member, &field.schema, &format!("{path}.{key}"), found);
        }
    }
    if let Shape::List(item_schema, _) = &schema.shape {
        for (index, item) in value.items().iter().enumerate() {
            find_atomics(item, item_schema, &format!("{path}[{index}]"), found);
        }
    }
}

/// An item's identity in a set or keyed list, in the server's notation.
fn identity(item: &Value, schema: &Schema, list_type: &ListType) -> Result<String, String> {
    let ListType::Keyed(keys) = list_type else {
        return match item {
            Value::Map(_) | Value::List(_) | Value::Null => {
                Err("associative list without keys has an element that is no scalar".to_owned())
            }
            scalar => Ok(format!("[={scalar}]")),
        };
    };
    let parts: Vec<String> = keys
        .iter()
        .filter_map(|key| key_part(item, schema, key))
        .collect();
    if item.as_map().is_none() || parts.is_empty() {
        return Err(format!(
            "associative list with keys has an element that omits all key fields {keys:?}"
        ));
    }
    Ok(format!("[{}]", parts.join(",")))
}

/// None if the item lacks the key, and the key has no default.
fn key_part(item: &Value, schema: &Schema, key: &str) -> Option<String> {
    let default = schema
        .field(key)
        .and_then(|field| field.fill.as_ref())
        .filter(|fill| !fill.is_null());
    Some(match item.get(key).or(default)? {
        Value::Float(number) => format!("{key}={}", Value::number(*number)),
        value => format!("{key}={value}"),
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Live,
    Patch,
}

/// The check that a value fits its schema, which both sides must pass before a merge.
struct Conformance {
    release: Release,
    side: Side,
}

impl Conformance {
    /// An error starts with the path to the fault.
    fn check(&self, value: &Value, schema: &Schema) -> Result<(), String> {
        let wanted = match (&schema.shape, value) {
            (_, Value::Null) | (Shape::Any, _) => return Ok(()),
            (Shape::List(item, list_type), Value::List(items)) => {
                return self.items(items, item, list_type);
            }
            (Shape::Map(_) | Shape::Struct(_), Value::Map(_)) => {
                return self.members(value, schema);
            }
            (Shape::String | Shape::Bytes, Value::String(_))
            | (Shape::Bool, Value::Bool(_))
            | (Shape::Int32 | Shape::Int64 | Shape::Number, Value::Int(_) | Value::Float(_))
            | (
                Shape::Quantity | Shape::IntOrString | Shape::Time | Shape::MicroTime,
                Value::String(_) | Value::Int(_) | Value::Float(_),
            ) => return Ok(()),
            (Shape::List(..), _) => "list",
            (Shape::Map(_) | Shape::Struct(_), _) => "map",
            (Shape::Bool, _) => "boolean",
            (Shape::Int32 | Shape::Int64 | Shape::Number, _) => "numeric (int or float)",
            _ => "string",
        };
        Err(format!(": expected {wanted}, got {value}"))
    }

    fn members(&self, map: &Value, schema: &Schema) -> Result<(), String> {
        let definition = schema.as_struct();
        // An unknown field of a built-in object is one that was kept on arrival.
        let open = definition.is_some_and(|owner| {
            owner.keeps_unknown_fields
                || owner.fields().is_empty()
                || (owner.builtin && self.side == Side::Live)
        });
        for (key, value) in map.entries() {
            let is_served = schema
                .field(key)
                .is_none_or(|field| field.exists_in(self.release));
            let result = match schema.member(key).filter(|_| is_served) {
                Some(member) => self.check(value, member),
                None if open => Ok(()),
                None => Err(": field not declared in schema".to_owned()),
            };
            result.map_err(|reason| format!(".{key}{reason}"))?;
        }
        Ok(())
    }

    fn items(&self, items: &[Value], schema: &Schema, list_type: &ListType) -> Result<(), String> {
        let repeats_allowed =
            self.side == Side::Live && self.release.has(Feature::RepeatedKeysInApply);
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let name = match list_type {
                ListType::Atomic => format!("[{index}]"),
                _ => identity(item, schema, list_type)
                    .map_err(|reason| format!(": element {index}: {reason}"))?,
            };
            self.check(item, schema)
                .map_err(|reason| format!("{name}{reason}"))?;
            if !seen.insert(name.clone()) && !repeats_allowed {
                return Err(format!(": duplicate entries for key {name}"));
            }
        }
        Ok(())
    }
}

/// Both sides have passed [`Conformance`], so each item of a merged list has an identity.
fn merge(live: &Value, patch: &Value, schema: Option<&Schema>) -> Result<Value, String> {
    Ok(match (live, patch, schema.map(|schema| &schema.shape)) {
        _ if schema.is_some_and(is_atomic) => patch.clone(),
        (Value::Map(_), Value::Map(_) | Value::Null, _) => {
            let mut merged = live.clone();
            for (key, value) in patch.entries() {
                let member = schema.and_then(|schema| schema.member(key));
                // An empty list is a nil slice in Go, which only a schema can tell from null.
                let is_nil = matches!(value, Value::List(items) if items.is_empty())
                    && member.is_none_or(|member| matches!(member.shape, Shape::Any));
                *merged.entry(key) = if is_nil {
                    Value::Null
                } else {
                    merge(live.field(key), value, member)?
                };
            }
            merged
        }
        (Value::List(live), Value::List(_) | Value::Null, Some(Shape::List(item, list_type))) => {
            merge_items(live, patch.items(), item, list_type)?
        }
        (_, Value::Float(number), _) => Value::number(*number),
        _ => patch.clone(),
    })
}

fn identities(
    items: &[Value],
    schema: &Schema,
    list_type: &ListType,
) -> Result<Vec<String>, String> {
    items
        .iter()
        .map(|item| identity(item, schema, list_type))
        .collect()
}

/// Items that both lists have come in the patch's order. The others keep their place as far as that
/// allows.
fn merge_items(
    live: &[Value],
    patch: &[Value],
    schema: &Schema,
    list_type: &ListType,
) -> Result<Value, String> {
    let live_names = identities(live, schema, list_type)?;
    let patch_names = identities(patch, schema, list_type)?;
    let nothing = Value::Null;
    let mut live_by_name: HashMap<&String, &Value> = HashMap::new();
    for (name, item) in live_names.iter().zip(live) {
        // A repeated item that the patch names is replaced, not merged.
        live_by_name
            .entry(name)
            .and_modify(|known| *known = &nothing)
            .or_insert(item);
    }
    let patched: HashSet<&String> = patch_names.iter().collect();
    let mut remaining = live_names.iter().zip(live).peekable();
    let mut merged = Vec::new();
    for (position, (name, item)) in patch_names.iter().zip(patch).enumerate() {
        let next_shared = patch_names
            .iter()
            .skip(position)
            .find(|name| live_by_name.contains_key(name));
        while let Some((passed, value)) =
            remaining.next_if(|(live_name, _)| Some(*live_name) != next_shared)
        {
            if !patched.contains(passed) {
                merged.push(value.clone());
            }
        }
        remaining.next_if(|(live_name, _)| *live_name == name);
        let live_item = live_by_name.get(name).copied().unwrap_or(&nothing);
        merged.push(merge(live_item, item, Some(schema))?);
    }
    merged.extend(
        remaining
            .filter(|(name, _)| !patched.contains(name))
            .map(|(_, value)| value.clone()),
    );
    Ok(merged.into())
}
