//! One field of a struct: its type, and what decoding and validation do with it.

use super::{Lifetime, Release, Schema, Shape, names};
use crate::object::{Str, Value};

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: Str,
    pub(crate) schema: Schema,
    pub(crate) required: bool,
    /// Whether the server takes the zero value as no value.
    pub(crate) omits_zero: bool,
    /// What the server puts here whenever there is no value: a default, a zero value or null.
    pub(crate) fill: Option<Value>,
    /// Whether the quantities in this map are rounded up to thousandths.
    pub(crate) rounds_to_milli: bool,
    /// What validation refuses here whatever the other fields hold.
    pub(crate) refuses: Refusals,
    /// What `refuses` and the field's name ask of its value, or of each item of its list.
    pub(crate) scalar_rules: Vec<ScalarRule>,
    /// From a CRD. See [`Struct::describe`](super::Struct::describe).
    pub(crate) description: Str,
    pub(crate) lifetime: Lifetime,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Refusals {
    pub(crate) empty: bool,
    pub(crate) outside_enum: bool,
    pub(crate) negative: bool,
    pub(crate) syntax: Option<names::Syntax>,
}

/// A rule about one scalar. Validation visits the fields that have one, and reports the first
/// that a value breaks.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ScalarRule {
    NotNegative,
    /// A user or group id, which is declared with 64 bits and must fit in 32.
    UnixId,
    InEnum,
    Syntax(names::Syntax),
}

impl ScalarRule {
    pub(super) fn all_for(name: &str, refuses: Refusals) -> Vec<Self> {
        let is_id = matches!(
            name,
            "runAsUser" | "runAsGroup" | "fsGroup" | "supplementalGroups"
        );
        let rules = [
            refuses.negative.then_some(Self::NotNegative),
            is_id.then_some(Self::UnixId),
            refuses.outside_enum.then_some(Self::InEnum),
            refuses.syntax.map(Self::Syntax),
        ];
        rules.into_iter().flatten().collect()
    }
}

impl Field {
    pub(crate) fn new(name: &str, schema: Schema) -> Self {
        Self {
            name: name.into(),
            schema,
            required: false,
            omits_zero: false,
            fill: None,
            rounds_to_milli: false,
            refuses: Refusals::default(),
            scalar_rules: Vec::new(),
            description: Str::default(),
            lifetime: Lifetime::ALWAYS,
        }
    }

    /// Whether it has a rule, or may hold a field that has one.
    pub(super) fn is_checked(&self) -> bool {
        let inner = self.schema.element().unwrap_or(&self.schema);
        !self.scalar_rules.is_empty() || matches!(inner.shape, Shape::List(..) | Shape::Struct(_))
    }

    pub(crate) fn exists_in(&self, release: Release) -> bool {
        release.is_within(self.lifetime)
    }
}
