//! The values of an enum. Some are taken only under a feature gate.

use std::ops::Deref;
use std::sync::Arc;

use super::{Gate, Release};
use crate::object::Value;

/// A struct's id, its field, the values, and their gate.
const GATED: &[(&str, &str, &[&str], Gate)] = &[
    (
        "apps.v1.StatefulSetUpdateStrategy",
        "type",
        &["Recreate"],
        Gate::StatefulSetRecreateStrategy,
    ),
    (
        "core.v1.Toleration",
        "operator",
        &["Gt", "Lt"],
        Gate::TaintTolerationComparisonOperators,
    ),
];

/// As a slice, it is the values that need no gate.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EnumValues {
    plain: Arc<[Value]>,
    gated: Arc<[(Value, Gate)]>,
}

impl EnumValues {
    pub(crate) fn new(values: &[Value]) -> Self {
        Self {
            plain: values.into(),
            gated: Arc::default(),
        }
    }

    pub(super) fn of_builtin(struct_id: &str, field: &str, all: &[Value]) -> Self {
        let row = GATED
            .iter()
            .find(|(id, name, ..)| *id == struct_id && *name == field);
        let mut plain = Vec::new();
        let mut gated = Vec::new();
        for value in all {
            match row.filter(|(_, _, texts, _)| texts.contains(&value.text())) {
                Some((.., gate)) => gated.push((value.clone(), *gate)),
                None => plain.push(value.clone()),
            }
        }
        Self {
            plain: plain.into(),
            gated: gated.into(),
        }
    }

    pub(crate) fn in_release(&self, release: Release) -> impl Iterator<Item = &Value> {
        let gated = self.gated.iter();
        let enabled = gated.filter(move |(_, gate)| release.enables(*gate));
        self.iter().chain(enabled.map(|(value, _)| value))
    }

    pub(crate) fn gate_of(&self, value: &Value) -> Option<Gate> {
        let (_, gate) = self.gated.iter().find(|(gated, _)| gated == value)?;
        Some(*gate)
    }
}

impl Deref for EnumValues {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.plain
    }
}

#[cfg(test)]
mod tests {
    use super::GATED;
    use crate::kubernetes::builtin_schema;

    #[test]
    fn every_gated_value_is_in_the_tables() {
        for (id, field, values, gate) in GATED {
            let allowed = builtin_schema(id).member(field).unwrap().allowed.clone();
            for value in *values {
                assert_eq!(allowed.gate_of(&(*value).into()), Some(*gate), "{id}");
            }
        }
    }
}
