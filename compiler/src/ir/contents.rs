//! What the values of a type may hold, at any depth.

use std::collections::HashSet;

use super::Ty;
use crate::kubernetes::Field;
use crate::object::Str;

/// Built-in fields that have no type, and yet hold no number: the keys that a manager owns, and the
/// empty structs that select a way of scheduling.
const WITHOUT_NUMBERS: [&str; 4] = ["fieldsV1", "all", "basic", "single"];

impl Ty {
    /// Whether it leaves open what sort of value is in some position outside a struct.
    pub(crate) fn is_loose(&self) -> bool {
        self.has_part(&|part| matches!(part, Self::Any))
    }

    /// Whether it has one of CEL's other types, such as a version or a URL.
    pub(crate) fn has_cel_type(&self) -> bool {
        self.has_part(&|part| matches!(part, Self::Cel(_)))
    }

    /// Whether two such lists, maps or structs are equal just when `format` gives both one text. A
    /// double spoils that: its text has six decimals, and differs from that of an equal int. Only a
    /// built-in struct is sure to hold an int where it declares one.
    pub(crate) fn is_told_by_text(&self) -> bool {
        let may_be_double = |field: &Field| {
            let ty = Self::of(&field.schema, true);
            !WITHOUT_NUMBERS.contains(&field.name.as_str())
                && ty.has_part(&|part| matches!(part, Self::Double | Self::Any))
        };
        !self.has_part(&|part| match part {
            Self::Struct(definition) => {
                !definition.builtin || part.has_builtin_field(may_be_double)
            }
            Self::Quantity { valid } => !valid,
            Self::Any | Self::Int | Self::Double | Self::IntOrString | Self::Cel(_) => true,
            _ => false,
        })
    }

    /// Whether a built-in struct in it has such a field. Other structs are not entered.
    pub(crate) fn has_builtin_field(&self, test: fn(&Field) -> bool) -> bool {
        self.leads_to_field(test, &mut HashSet::new())
    }

    /// `seen` has the ids of the structs so far, since some contain themselves.
    fn leads_to_field(&self, test: fn(&Field) -> bool, seen: &mut HashSet<Str>) -> bool {
        match self {
            Self::List(element) | Self::Map(element) => element.leads_to_field(test, seen),
            Self::Record(members) => members.iter().any(|(_, ty)| ty.leads_to_field(test, seen)),
            Self::Struct(owner) if owner.builtin && seen.insert(owner.id.clone()) => {
                let mut fields = owner.fields().iter();
                fields.any(|field| {
                    test(field) || Self::of(&field.schema, true).leads_to_field(test, seen)
                })
            }
            _ => false,
        }
    }

    /// Looks through lists, maps and literals.
    fn has_part(&self, test: &dyn Fn(&Ty) -> bool) -> bool {
        match self {
            Self::List(element) | Self::Map(element) => element.has_part(test),
            Self::Record(members) => members.iter().any(|(_, ty)| ty.has_part(test)),
            _ => test(self),
        }
    }
}
