//! Brings an object into the form that the server holds it in.
//!
//! A built-in kind passes through Go structs, which drop zero values and canonicalise quantities. A
//! custom resource stays as it is, apart from pruning. Both are then defaulted.

mod custom;
mod scalars;
mod structs;

use std::collections::BTreeSet;

use scalars::{is_in_form, mismatch};

use super::defaults;

use crate::diagnostic::Note;
use crate::kubernetes::{OBJECT_META, Release, Resource, Schema, Shape, builtin_schema};
use crate::object::{FieldPath, Str, Value};

/// A struct's id and a field that it does not have.
pub(super) type UnknownField = (Str, Str);

pub(crate) fn stored_form(
    object: &Value,
    resource: &Resource,
    release: Release,
) -> Result<Value, String> {
    let mut object = object.clone();
    Decoder::new(release)
        .arriving(&mut object, resource)
        .map(|()| object)
}

/// As [`stored_form`], for a part of an object. Defaults that depend on the rest of the object are
/// left out.
pub(crate) fn stored_part(
    part: &Value,
    schema: &Schema,
    builtin: bool,
    release: Release,
) -> Result<Value, String> {
    let mut part = part.clone();
    let mut decoder = Decoder::new(release);
    if builtin {
        decoder.typed(&mut part, None, schema, &FieldPath::Root, "")?;
    } else {
        decoder.custom(&mut part, None, schema, &FieldPath::Root)?;
    }
    Ok(part)
}

pub(super) struct Decoder {
    release: Release,
    /// The result of a patch is decoded strictly, and is not pruned yet.
    after_patch: bool,
    /// Unknown fields that came with the request. They may be from a newer Kubernetes, so they
    /// stay.
    pub(super) kept: Vec<UnknownField>,
    /// The same, to look them up in.
    is_kept: BTreeSet<UnknownField>,
    pub(super) notes: Vec<Note>,
    /// Whether a patch set off a default at a place that it does not name.
    pub(super) has_derived: bool,
}

impl Decoder {
    pub(super) fn new(release: Release) -> Self {
        Self {
            release,
            after_patch: false,
            kept: Vec::new(),
            is_kept: BTreeSet::new(),
            notes: Vec::new(),
            has_derived: false,
        }
    }

    pub(super) fn for_patches(release: Release, kept: &[UnknownField]) -> Self {
        Self {
            after_patch: true,
            is_kept: kept.iter().cloned().collect(),
            ..Self::new(release)
        }
    }

    pub(super) fn arriving(
        &mut self,
        object: &mut Value,
        resource: &Resource,
    ) -> Result<(), String> {
        if resource.is_builtin() {
            self.typed(object, None, &resource.schema, &FieldPath::Root, "")?;
            defaults::convert(object, resource);
            return Ok(());
        }
        // Even a kind with no schema has the usual metadata.
        if resource.schema.as_struct().is_none() {
            self.typed(
                object.entry("metadata"),
                None,
                &builtin_schema(OBJECT_META),
                &FieldPath::Root.field("metadata"),
                "",
            )?;
        }
        self.custom(object, None, &resource.schema, &FieldPath::Root)
    }

    /// Visits only the parts that `object` does not share with `before`, which is already in form.
    pub(super) fn patched(
        &mut self,
        object: &mut Value,
        before: &Value,
        resource: &Resource,
    ) -> Result<(), String> {
        if object.shares_storage(before) {
            return Ok(());
        }
        for key in ["apiVersion", "kind"] {
            if object.field(key) != before.field(key) {
                if !resource.is_builtin() || !object.field(key).is_zero() {
                    return Err(format!(
                        "the patch changed the object's {key} to {}: unknown conversion",
                        object.field(key)
                    ));
                }
                object.copy_from(before, key);
            }
        }
        if resource.is_builtin() {
            return self.typed(object, Some(before), &resource.schema, &FieldPath::Root, "");
        }
        self.custom(object, Some(before), &resource.schema, &FieldPath::Root)
    }

    /// `owner` is the id of the struct that holds the value, which Go's error messages name.
    pub(super) fn typed(
        &mut self,
        value: &mut Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
        owner: &str,
    ) -> Result<(), String> {
        if let Some(changed) = self.reformed(value, before, schema, path, owner)? {
            *value = changed;
        }
        Ok(())
    }

    /// None if the value is in form already. Most of an object is, and stays shared with the
    /// request.
    fn reformed(
        &mut self,
        value: &Value,
        before: Option<&Value>,
        schema: &Schema,
        path: &FieldPath<'_>,
        owner: &str,
    ) -> Result<Option<Value>, String> {
        match (&schema.shape, value) {
            _ if is_in_form(value, schema)
                || before.is_some_and(|before| value.shares_storage(before)) =>
            {
                Ok(None)
            }
            // Go decodes null as the zero value, which may have defaults of its own.
            (_, Value::Null) => {
                let zero = schema.zero();
                let completed = self.reformed(&zero, None, schema, path, owner)?;
                Ok(completed.or(Some(zero)))
            }
            (Shape::List(item, _), Value::List(items)) => {
                let mut changed: Option<Value> = None;
                for (index, own) in items.iter().enumerate() {
                    let before = before.and_then(|before| before.items().get(index));
                    let path = path.index(index);
                    let Some(new) = self.reformed(own, before, item, &path, owner)? else {
                        continue;
                    };
                    let list = changed.get_or_insert_with(|| value.clone());
                    if let Some(slot) = list.items_mut().get_mut(index) {
                        *slot = new;
                    }
                }
                Ok(changed)
            }
            (Shape::Map(element), Value::Map(map)) => {
                let mut changed: Option<Value> = None;
                for (key, own) in map.entries() {
                    if is_in_form(own, element) {
                        continue;
                    }
                    let before = before.and_then(|before| before.get(key));
                    if before != Some(own)
                        && let Some(new) =
                            self.reformed(own, before, element, &path.field(key), owner)?
                    {
                        *changed.get_or_insert_with(|| value.clone()).entry(key) = new;
                    }
                }
                Ok(changed)
            }
            (Shape::Struct(definition), Value::Map(map)) => {
                self.record(value, map, before, definition, path)
            }
            _ => match self.scalar(value, schema)? {
                Some(canonical) => Ok(Some(canonical).filter(|canonical| canonical != value)),
                None => Err(mismatch(value, schema, path, owner)),
            },
        }
    }
}
