//! Random keys, items and scalars, near the constants that policies compare with.

use super::edits::{Aim, Editor, Intent};
use crate::kubernetes::{Schema, Shape};
use crate::object::{Map, Quantity, Value};
use crate::verify::smallest::completed;

/// Few, so that two places often hold the same one.
const NAMES: [&str; 3] = ["a", "b", "c"];
/// Text that is fine in one place, such as an annotation, and not in another, such as a label.
const ODD_TEXTS: [&str; 7] = ["", "two words", "example.com/a", "a,b", "1", "true", "~/"];
const IMAGES: [&str; 5] = [
    "a",
    "a:latest",
    "team/a:1",
    "example.com:5000/team/a:1",
    "a@sha256:0000000000000000000000000000000000000000000000000000000000000000",
];

impl Editor<'_> {
    #[expect(
        clippy::indexing_slicing,
        reason = "the index is drawn below the length"
    )]
    fn pick<T: Clone, const N: usize>(&mut self, choices: [T; N]) -> T {
        const { assert!(N > 0) };
        choices[self.rng.usize(..N)].clone()
    }

    /// A valid item under one of a few names, or now and then a copy of one that the list has.
    pub(super) fn another_item(&mut self, list: &Value, schema: &Schema, aim: Aim<'_>) -> Value {
        if let Some(existing) = self.rng.choice(list.items())
            && !aim.satisfies()
            && self.rng.u8(..3) == 0
        {
            return existing.clone();
        }
        let mut item = completed(&Value::Null, schema);
        let name = self.pick(NAMES);
        for (field, text) in [("name", name.to_owned()), ("mountPath", format!("/{name}"))] {
            if item.field(field).as_str().is_some() {
                item.set(field, text);
            }
        }
        item
    }

    /// A key for a map: one that it has, one that a policy names, or a plain one.
    pub(super) fn key(&mut self, map: &Value, aim: Aim<'_>) -> String {
        let roll = self.rng.u8(..6);
        if roll < 2
            && let Some((key, _)) = self.rng.choice(map.entries())
        {
            return key.to_string();
        }
        match roll {
            2 => self.text(Aim {
                intent: Intent::Disturb,
                ..aim
            }),
            3 => match self.rng.choice(&self.texts) {
                Some(prefix) if prefix.ends_with('/') => format!("{prefix}a"),
                Some(text) => (*text).to_owned(),
                None => "example.com/a".to_owned(),
            },
            _ => self.pick(NAMES).to_owned(),
        }
    }

    fn text(&mut self, aim: Aim<'_>) -> String {
        let own: Vec<&str> = aim.constants.iter().filter_map(Value::as_str).collect();
        let constant = self
            .rng
            .choice(if own.is_empty() { &self.texts } else { &own })
            .map_or("a", |text| text);
        let outcomes = if aim.satisfies() && !own.is_empty() {
            5
        } else {
            12
        };
        match self.rng.u8(..outcomes) {
            0..4 => constant.to_owned(),
            4 => format!("{constant}a"),
            5 => format!("a{constant}b"),
            6 | 7 => self.pick(ODD_TEXTS).to_owned(),
            _ => self.pick(NAMES).to_owned(),
        }
    }

    /// The number, or one beside it, within what any integer field holds.
    fn near(&mut self, number: i64) -> i64 {
        number
            .saturating_add(self.rng.i64(-1..=1))
            .clamp(i32::MIN.into(), i32::MAX.into())
    }

    /// A value for the field `name`.
    pub(super) fn scalar(&mut self, schema: &Schema, name: Option<&str>, aim: Aim<'_>) -> Value {
        let constant = self.rng.choice(aim.constants).unwrap_or(&Value::Null);
        if aim.satisfies() && schema.allowed.contains(constant) {
            return constant.clone();
        }
        if let Some(allowed) = self.rng.choice(&*schema.allowed) {
            return allowed.clone();
        }
        match (&schema.shape, constant) {
            (Shape::Bool, _) => (self.rng.u8(..4) < 2 + u8::from(aim.satisfies())).into(),
            (
                Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString | Shape::Any,
                Value::Int(number),
            ) => self.near(*number).into(),
            (Shape::Int32 | Shape::Int64 | Shape::Number, _) => self.pick([0, 1, 2, 1000]).into(),
            (Shape::IntOrString, _) if self.rng.bool() => 1.into(),
            (Shape::Quantity, Value::String(text))
                if Quantity::parse(text).is_ok() && self.rng.bool() =>
            {
                constant.clone()
            }
            (Shape::Quantity, _) => self.pick(["1m", "1", "1Mi", "1Pi"]).into(),
            (Shape::Bytes | Shape::Time | Shape::MicroTime, _) => completed(&Value::Null, schema),
            (Shape::Any, Value::Bool(_)) => constant.clone(),
            (Shape::Any, _) if !aim.satisfies() && self.rng.bool() => {
                self.pick([Value::Null, 1.into(), true.into(), Map::default().into()])
            }
            _ if name == Some("image") => self.image(aim).into(),
            _ => self.text(aim).into(),
        }
    }

    fn image(&mut self, aim: Aim<'_>) -> String {
        if self.rng.bool() {
            self.pick(IMAGES).to_owned()
        } else if self.rng.bool() {
            // The constant is likely to be a registry.
            format!("{}/a:1", self.text(aim).trim_end_matches('/'))
        } else {
            self.text(aim)
        }
    }
}
