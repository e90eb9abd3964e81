//! Validates a custom resource against its CRD's OpenAPI schema and CEL rules.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::{Faults, formats};
use crate::cel::GoRegex;
use crate::diagnostic::Note;
use crate::kubernetes::Release;
use crate::object::{FieldPath, Str, Value};

pub(super) struct Validator<'a> {
    pub(super) faults: &'a mut Faults,
    pub(super) notes: &'a mut Vec<Note>,
    pub(super) release: Release,
}

/// What a schema's `min…` and `max…` count.
#[derive(Clone, Copy)]
struct Size {
    min_key: &'static str,
    max_key: &'static str,
    noun: &'static str,
    excess: &'static str,
}

impl Size {
    const LENGTH: Self = Self {
        min_key: "minLength",
        max_key: "maxLength",
        noun: "chars",
        excess: "Too long",
    };
    const ITEMS: Self = Self {
        min_key: "minItems",
        max_key: "maxItems",
        noun: "items",
        excess: "Too many",
    };
    const PROPERTIES: Self = Self {
        min_key: "minProperties",
        max_key: "maxProperties",
        noun: "properties",
        excess: "Too many",
    };
}

/// What tells an item from the others: its `keys`, or with none all of it.
fn identity(item: &Value, keys: &Value) -> Value {
    if keys.is_zero() {
        return item.clone();
    }
    let entries = keys
        .texts()
        .map(|key| (Str::from(key), item.field(key).clone()));
    Value::Map(entries.collect())
}

fn has_type(value: &Value, schema: &Value) -> bool {
    match (schema.field("type").text(), value) {
        (_, Value::Null) if schema.field("nullable").is_true() => true,
        ("", _) if schema.field("x-kubernetes-int-or-string").is_true() => {
            matches!(value, Value::Int(_) | Value::String(_))
        }
        ("", _) | ("number", Value::Int(_)) => true,
        (wanted, _) => wanted == value.type_name(),
    }
}

impl Validator<'_> {
    pub(super) fn root(&mut self, object: &Value, old: &Value, schema: &Value) {
        self.value(
            object,
            Some(old).filter(|old| !old.is_null()),
            schema,
            &FieldPath::Root,
        );
    }

    fn invalid(&mut self, path: &FieldPath<'_>, value: &Value, rule: &str) {
        self.faults
            .invalid(path, value, &format!("{path} in body {rule}"));
    }

    fn value(&mut self, value: &Value, old: Option<&Value>, schema: &Value, path: &FieldPath<'_>) {
        // The server lets an update keep what is already stored, valid or not.
        if old == Some(value) {
            return;
        }
        if !has_type(value, schema) {
            let wanted = schema.field("type").as_str().unwrap_or("integer,string");
            let found = value.type_name();
            return self.invalid(
                path,
                &found.into(),
                &format!("must be of type {wanted}: \"{found}\""),
            );
        }
        if value.is_null() {
            return;
        }
        let allowed = schema.field("enum").items();
        if !allowed.is_empty() && !allowed.contains(value) {
            self.faults.unsupported(path, value, allowed);
        }
        match value {
            Value::String(text) => self.text(text, schema, path),
            Value::List(items) => self.list(items, old, schema, path),
            Value::Map(_) => self.map(value, old, schema, path),
            _ => self.number(value, schema, path),
        }
        self.alternatives(value, schema, path);
        for rule in schema.field("x-kubernetes-validations").items() {
            self.rule(value, old, rule, path);
        }
    }

    fn size(&mut self, count: usize, schema: &Value, size: Size, path: &FieldPath<'_>) {
        let count = count as i64;
        let noun = size.noun;
        if let Some(most) = schema.field(size.max_key).as_int()
            && count > most
        {
            let detail = format!("must have at most {most} {noun}");
            self.faults.add(path, size.excess, &detail);
        }
        if let Some(least) = schema.field(size.min_key).as_int()
            && count < least
        {
            let rule = format!("should have at least {least} {noun}");
            self.invalid(path, &count.into(), &rule);
        }
    }

    fn text(&mut self, text: &str, schema: &Value, path: &FieldPath<'_>) {
        self.size(text.chars().count(), schema, Size::LENGTH, path);
        if let Some(Ok(regex)) = schema.field("pattern").as_str().map(GoRegex::cached)
            && regex.compiled().is_some_and(|regex| !regex.is_match(text))
        {
            self.invalid(
                path,
                &text.into(),
                &format!("should match '{}'", regex.pattern()),
            );
        }
        let format = schema.field("format").text();
        if !formats::fits(format, text) {
            self.invalid(
                path,
                &text.into(),
                &format!("must be of type {format}: {text:?}"),
            );
        }
    }

    fn number(&mut self, value: &Value, schema: &Value, path: &FieldPath<'_>) {
        let Some(number) = value.as_float() else {
            return;
        };
        for (key, exclusive_key, wrong_side, relation) in [
            ("minimum", "exclusiveMinimum", Ordering::Less, "greater"),
            ("maximum", "exclusiveMaximum", Ordering::Greater, "less"),
        ] {
            let bound = schema.field(key);
            let is_exclusive = schema.field(exclusive_key).is_true();
            let side = bound
                .as_float()
                .and_then(|bound| number.partial_cmp(&bound));
            if side == Some(wrong_side) || (is_exclusive && side == Some(Ordering::Equal)) {
                let or_equal = if is_exclusive { "" } else { " or equal to" };
                let rule = format!("should be {relation} than{or_equal} {bound}");
                self.invalid(path, value, &rule);
            }
        }
        if let Some(step @ 1..) = schema.field("multipleOf").as_int()
            && let Some(whole) = value.as_int()
            && whole % step != 0
        {
            self.invalid(path, value, &format!("should be a multiple of {step}"));
        }
    }

    fn list(&mut self, items: &[Value], old: Option<&Value>, schema: &Value, path: &FieldPath<'_>) {
        self.size(items.len(), schema, Size::ITEMS, path);
        let keys = schema.field("x-kubernetes-list-map-keys");
        let is_atomic = matches!(schema.field("x-kubernetes-list-type").text(), "" | "atomic");
        // Only keys tell which stored item an item was.
        let stored_items = match old {
            Some(old) if !keys.is_zero() => old.items(),
            _ => &[],
        };
        let mut seen = HashSet::new();
        for (index, item) in items.iter().enumerate() {
            let own = identity(item, keys);
            let stored = stored_items
                .iter()
                .find(|stored| identity(stored, keys) == own);
            self.value(item, stored, schema.field("items"), &path.index(index));
            if !is_atomic && !seen.insert(own.to_string()) {
                self.faults.duplicate(&path.index(index), own);
            }
        }
    }

    fn map(&mut self, map: &Value, old: Option<&Value>, schema: &Value, path: &FieldPath<'_>) {
        self.size(map.entries().len(), schema, Size::PROPERTIES, path);
        for key in schema
            .field("required")
            .texts()
            .filter(|key| map.get(key).is_none())
        {
            self.faults.required(&path.field(key), "");
        }
        for (key, value) in map.entries() {
            let member = schema
                .field("properties")
                .get(key)
                .unwrap_or(schema.field("additionalProperties"));
            if member.as_map().is_some() {
                self.value(
                    value,
                    old.and_then(|old| old.get(key)),
                    member,
                    &path.field(key),
                );
            }
        }
    }

    fn fits(&self, value: &Value, schema: &Value) -> bool {
        let mut trial = Validator {
            faults: &mut Faults::default(),
            notes: &mut Vec::new(),
            release: self.release,
        };
        trial.value(value, None, schema, &FieldPath::Root);
        trial.faults.is_empty()
    }

    /// None if the schema has no list under `key`.
    fn count_fitting(&self, value: &Value, schema: &Value, key: &str) -> Option<usize> {
        let choices = schema.get(key)?.items().iter();
        Some(choices.filter(|choice| self.fits(value, choice)).count())
    }

    fn alternatives(&mut self, value: &Value, schema: &Value, path: &FieldPath<'_>) {
        let mut broken = Vec::new();
        if let Some(fitting) = self.count_fitting(value, schema, "allOf")
            && fitting < schema.field("allOf").items().len()
        {
            broken.push("must validate all the schemas (allOf)");
        }
        if self.count_fitting(value, schema, "anyOf") == Some(0) {
            broken.push("must validate at least one schema (anyOf)");
        }
        if let Some(0 | 2..) = self.count_fitting(value, schema, "oneOf") {
            broken.push("must validate one and only one schema (oneOf)");
        }
        if let Some(excluded) = schema.get("not")
            && self.fits(value, excluded)
        {
            broken.push("must not validate the schema (not)");
        }
        // The server gives these no path of their own.
        for rule in broken {
            self.faults
                .invalid(&FieldPath::Root, &"".into(), &format!("\"{path}\" {rule}"));
        }
    }
}
