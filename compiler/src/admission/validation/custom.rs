//! Validates a custom resource against its CRD's OpenAPI schema and CEL rules.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::{Faults, formats};
use crate::cel::{
    self, Environment, Evaluation, Global, GoRegex, Inputs, MapOrder, Place, Program, Val,
};
use crate::kubernetes::Release;
use crate::object::{FieldPath, Str, Value};

pub(super) struct Validator<'a> {
    pub(super) faults: &'a mut Faults,
    pub(super) notes: &'a mut Vec<String>,
    pub(super) version: Release,
}

struct RuleInputs<'a> {
    value: &'a Value,
    old: Val,
}

impl Inputs for RuleInputs<'_> {
    fn global(&self, name: Global) -> Val {
        if name == Global::Object {
            self.value.into()
        } else {
            self.old.clone()
        }
    }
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
            let (wanted, found) = (
                schema.field("type").as_str().unwrap_or("integer,string"),
                value.type_name(),
            );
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

    fn size(&mut self, size: usize, schema: &Value, unit: &str, path: &FieldPath<'_>) {
        let bound = |side: &str| schema.field(&format!("{side}{unit}")).as_int();
        let noun = if unit == "Length" {
            "chars".to_owned()
        } else {
            unit.to_lowercase()
        };
        if let Some(most) = bound("max").filter(|most| size as i64 > *most) {
            self.faults.add(
                path,
                if unit == "Length" {
                    "Too long"
                } else {
                    "Too many"
                },
                &format!("must have at most {most} {noun}"),
            );
        }
        if let Some(least) = bound("min").filter(|least| (size as i64) < *least) {
            self.invalid(
                path,
                &Value::Int(size as i64),
                &format!("should have at least {least} {noun}"),
            );
        }
    }

    fn text(&mut self, text: &str, schema: &Value, path: &FieldPath<'_>) {
        self.size(text.chars().count(), schema, "Length", path);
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
        for (key, exclusive, sign, relation) in [
            ("minimum", "exclusiveMinimum", 1.0, "greater"),
            ("maximum", "exclusiveMaximum", -1.0, "less"),
        ] {
            let exclusive = schema.field(exclusive).is_true();
            if schema
                .field(key)
                .as_float()
                .is_some_and(|bound| sign * number < sign * bound || (exclusive && number == bound))
            {
                let or_equal = if exclusive { "" } else { " or equal to" };
                self.invalid(
                    path,
                    value,
                    &format!("should be {relation} than{or_equal} {}", schema.field(key)),
                );
            }
        }
        if let (Some(step @ 1..), Some(whole)) =
            (schema.field("multipleOf").as_int(), value.as_int())
            && whole % step != 0
        {
            self.invalid(path, value, &format!("should be a multiple of {step}"));
        }
    }

    fn list(&mut self, items: &[Value], old: Option<&Value>, schema: &Value, path: &FieldPath<'_>) {
        self.size(items.len(), schema, "Items", path);
        let keys = schema.field("x-kubernetes-list-map-keys");
        let identity = |item: &Value| match keys.is_zero() {
            true => item.clone(),
            false => Value::Map(
                keys.texts()
                    .map(|key| (Str::from(key), item.field(key).clone()))
                    .collect(),
            ),
        };
        let (is_atomic, mut seen) = (
            matches!(schema.field("x-kubernetes-list-type").text(), "" | "atomic"),
            HashSet::new(),
        );
        for (index, item) in items.iter().enumerate() {
            let stored = old.filter(|_| !keys.is_zero()).and_then(|old| {
                old.items()
                    .iter()
                    .find(|stored| identity(stored) == identity(item))
            });
            self.value(item, stored, schema.field("items"), &path.index(index));
            if !is_atomic && !seen.insert(identity(item).to_string()) {
                self.faults.add(
                    &path.index(index),
                    format!("Duplicate value: {}", identity(item)),
                    "",
                );
            }
        }
    }

    fn map(&mut self, map: &Value, old: Option<&Value>, schema: &Value, path: &FieldPath<'_>) {
        self.size(map.entries().len(), schema, "Properties", path);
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

    fn alternatives(&mut self, value: &Value, schema: &Value, path: &FieldPath<'_>) {
        let version = self.version;
        let fits = |schema: &&Value| {
            let mut faults = Faults::default();
            Validator {
                faults: &mut faults,
                notes: &mut Vec::new(),
                version,
            }
            .value(value, None, schema, path);
            faults.0.is_empty()
        };
        let count = |key: &str| {
            schema
                .get(key)
                .map(|choices| choices.items().iter().filter(fits).count())
        };
        let broken = [
            (
                count("allOf").is_some_and(|fitting| fitting < schema.field("allOf").items().len()),
                "must validate all the schemas (allOf)",
            ),
            (
                count("anyOf") == Some(0),
                "must validate at least one schema (anyOf)",
            ),
            (
                count("oneOf").is_some_and(|fitting| fitting != 1),
                "must validate one and only one schema (oneOf)",
            ),
            (
                schema.get("not").is_some_and(|excluded| fits(&excluded)),
                "must not validate the schema (not)",
            ),
        ];
        for (_, rule) in broken.into_iter().filter(|(is_broken, _)| *is_broken) {
            self.faults
                .invalid(&FieldPath::Root, &"".into(), &format!("\"{path}\" {rule}"));
        }
    }

    fn program(&self, source: &str) -> Option<Rc<Program>> {
        thread_local! {
            static COMPILED: RefCell<HashMap<Str, Option<Rc<Program>>>> = RefCell::default();
        }
        let environment = Environment {
            version: self.version,
            place: Place::CrdRule,
            has_params: false,
            variables: None,
        };
        // The server gives a rule typed values and escaped field names, and such a rule would be misread here.
        let compile = || {
            cel::compile(source, &environment)
                .ok()
                .filter(|_| !source.contains("__"))
                .map(Rc::new)
        };
        COMPILED.with_borrow_mut(|compiled| {
            compiled
                .entry(source.into())
                .or_insert_with(compile)
                .clone()
        })
    }

    fn rule(&mut self, value: &Value, old: Option<&Value>, rule: &Value, path: &FieldPath<'_>) {
        let source = rule.field("rule").text();
        let old = match (old.map(Val::from), rule.field("optionalOldSelf").is_true()) {
            (old, true) => old.into(),
            (None, false) if source.contains("oldSelf") => return,
            (old, false) => old.unwrap_or(Val::Null),
        };
        let inputs = RuleInputs { value, old };
        let run = |source: &str| {
            Evaluation::new(&inputs, &[], MapOrder::default())
                .run(&*self.program(source)?)
                .ok()
        };
        match run(source) {
            Some(Val::Bool(true)) => {}
            Some(Val::Bool(false)) => {
                let computed = rule
                    .field("messageExpression")
                    .as_str()
                    .and_then(run)
                    .map(|message| message.to_string());
                let message = computed.or(rule.field("message").as_str().map(str::to_owned));
                let shown = if matches!(value, Value::Map(_) | Value::List(_)) {
                    value.type_name().into()
                } else {
                    value.clone()
                };
                self.faults.invalid(
                    path,
                    &shown,
                    &message.unwrap_or_else(|| format!("failed rule: {}", source.trim())),
                );
            }
            _ => self.notes.push(format!(
                "the CRD rule `{:.80}` could not be evaluated, and is taken to pass",
                source.trim()
            )),
        }
    }
}
