//! What an expression gives in the model: a value or the lack of one, and where it came from.

use crate::kubernetes::Schema;
use crate::object::{Step, Value};

#[derive(Clone, Default)]
pub(super) struct Reading {
    pub(super) value: Option<Value>,
    /// Whether the value is the zero that stands for a dropped field.
    pub(super) is_dropped: bool,
    pub(super) schema: Option<Schema>,
    pub(super) place: Option<Vec<Step>>,
    /// For `containers`, the lists that it joins.
    pub(super) lists: Vec<Reading>,
}

impl Reading {
    pub(super) fn absent() -> Self {
        Self::default()
    }

    pub(super) fn of(value: impl Into<Value>) -> Self {
        Self::maybe(Some(value.into()))
    }

    pub(super) fn maybe(value: Option<Value>) -> Self {
        Self {
            value,
            ..Self::absent()
        }
    }

    /// The same value, which can no longer be written to.
    pub(super) fn copied(self) -> Self {
        Self {
            place: None,
            ..self
        }
    }

    pub(super) fn is_there(&self) -> bool {
        self.value.is_some() && !self.is_dropped
    }

    pub(super) fn is_true(&self) -> bool {
        self.value.as_ref().is_some_and(Value::is_true)
    }

    /// An absent list is empty.
    pub(super) fn items(&self) -> &[Value] {
        self.value.as_ref().map_or(&[], Value::items)
    }

    pub(super) fn member(&self, step: Step) -> Self {
        let field = match (&self.schema, &step) {
            (Some(schema), Step::Key(key)) => schema.field(key),
            _ => None,
        };
        let found = self
            .value
            .as_ref()
            .and_then(|owner| owner.step(&step))
            .filter(|value| !value.is_null())
            .cloned();
        let is_missing = found.is_none() && self.value.is_some();
        let dropped = field
            .filter(|field| is_missing && field.omits_zero && field.schema.element().is_none());
        let schema = match field {
            Some(field) => Some(&field.schema),
            None => self.schema.as_ref().and_then(Schema::element),
        };
        Self {
            value: found.or(dropped.map(|field| field.schema.zero())),
            is_dropped: dropped.is_some(),
            schema: schema.cloned(),
            place: self.place.clone().map(|place| [place, vec![step]].concat()),
            lists: Vec::new(),
        }
    }

    /// Each item with its index, or each entry with its key.
    pub(super) fn members(&self) -> Vec<(Value, Reading)> {
        let lists = match self.lists.as_slice() {
            [] => std::slice::from_ref(self),
            joined => joined,
        };
        let mut members = Vec::new();
        for list in lists {
            for index in 0..list.items().len() {
                members.push((members.len().into(), list.member(Step::Index(index))));
            }
        }
        for (key, _) in self.value.iter().flat_map(Value::entries) {
            members.push((key.clone().into(), self.member(Step::Key(key.clone()))));
        }
        members
    }
}
