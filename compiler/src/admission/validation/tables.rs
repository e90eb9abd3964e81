//! The refusals that the schema tables record for built-in kinds, whatever the other fields hold.

use super::Faults;
use crate::admission::Selector;
use crate::kubernetes::{Field, Release, ScalarRule, Schema, Struct};
use crate::object::{FieldPath, Value};

pub(super) fn validate(
    faults: &mut Faults,
    value: &Value,
    schema: &Schema,
    path: &FieldPath<'_>,
    release: Release,
) {
    if let Some(item_schema) = schema.element() {
        for (index, item) in value.items().iter().enumerate() {
            validate(faults, item, item_schema, &path.index(index), release);
        }
    } else if let Some(definition) = schema.as_struct()
        && !value.is_null()
    {
        record(faults, value, definition, path, release);
    }
}

fn record(
    faults: &mut Faults,
    value: &Value,
    definition: &Struct,
    path: &FieldPath<'_>,
    release: Release,
) {
    if definition.id == "meta.v1.LabelSelector" {
        if let Err(complaint) = Selector::new(value) {
            faults.push(path, complaint);
        }
        return;
    }
    for field in definition.needed() {
        let member = value.field(&field.name);
        if member.is_zero() && member.as_map().is_none() {
            faults.required(&path.field(&field.name), "");
        }
    }
    // Both are in the same order, and the shorter is walked.
    if definition.checked_count() <= value.entries().len() {
        for field in definition.checked() {
            if let Some(own) = value.get(&field.name) {
                member(faults, own, field, path, release);
            }
        }
    } else {
        for (key, own) in value.entries() {
            if let Some(field) = definition.field(key) {
                member(faults, own, field, path, release);
            }
        }
    }
}

#[inline]
fn member(
    faults: &mut Faults,
    value: &Value,
    field: &Field,
    owner: &FieldPath<'_>,
    release: Release,
) {
    // A status is not the client's to set, and metadata has rules of its own.
    if matches!(field.name.as_str(), "status" | "metadata") {
        return;
    }
    let path = owner.field(&field.name);
    if !field.scalar_rules.is_empty() {
        scalars(faults, value, field, &path, release);
    }
    if matches!(value, Value::Map(_) | Value::List(_)) {
        validate(faults, value, &field.schema, &path, release);
    }
}

fn scalars(
    faults: &mut Faults,
    value: &Value,
    field: &Field,
    path: &FieldPath<'_>,
    release: Release,
) {
    for (index, item) in value.items().iter().enumerate() {
        scalars(faults, item, field, &path.index(index), release);
    }
    // An empty string is a missing one.
    let text = value.as_str().filter(|text| !text.is_empty());
    for rule in &field.scalar_rules {
        match rule {
            ScalarRule::NotNegative => {
                if value.as_int().is_some_and(i64::is_negative) {
                    return faults.invalid(path, value, "must be greater than or equal to 0");
                }
            }
            ScalarRule::UnixId => {
                if value.as_int().is_some_and(|id| id > i32::MAX.into()) {
                    return faults.invalid(
                        path,
                        value,
                        "must be between 0 and 2147483647, inclusive",
                    );
                }
            }
            ScalarRule::InEnum => {
                let allowed = &field.schema.element().unwrap_or(&field.schema).allowed;
                if text.is_some() && !allowed.in_release(release).any(|each| each == value) {
                    return faults.unsupported(path, value, allowed.in_release(release));
                }
            }
            ScalarRule::Syntax(syntax) => {
                if let Some(text) = text {
                    faults.syntax(path, text, *syntax);
                }
            }
        }
    }
}
