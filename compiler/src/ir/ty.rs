//! The types of the rules language.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use super::shapes::common_struct;
use crate::cel::Type;
use crate::kubernetes::{EnumValues, Schema, Shape, StructRef};
use crate::object::Str;

#[derive(Clone, Debug)]
pub(crate) enum Ty {
    /// Of what has no value, such as the items of `[]`, and of a mistake. It fits everywhere.
    Never,
    /// The schema does not say.
    Any,
    Bool,
    Int,
    Double,
    String,
    Enum(EnumValues),
    /// Text that compares as an amount. `valid` if it is known to be a well-formed string.
    Quantity {
        valid: bool,
    },
    IntOrString,
    List(Arc<Ty>),
    Map(Arc<Ty>),
    Struct(StructRef),
    /// A literal that is not yet written anywhere.
    Record(Arc<[(Str, Ty)]>),
    /// What `image()` gives. The value is the reference's text.
    Image,
    /// One of CEL's other types, such as a timestamp or a parsed quantity.
    Cel(Type),
}

impl Ty {
    pub(crate) fn list(item: Ty) -> Self {
        Self::List(Arc::new(item))
    }

    pub(crate) fn map(value: Ty) -> Self {
        Self::Map(Arc::new(value))
    }

    /// The type that holds the values of all, which is `Any` if they have nothing in common.
    pub(crate) fn common<'t>(types: impl IntoIterator<Item = &'t Ty>) -> Self {
        let joined = types
            .into_iter()
            .try_fold(Self::Never, |all, ty| all.join(ty));
        joined.unwrap_or(Self::Any)
    }

    pub(crate) fn parsed_quantity() -> Self {
        Self::Cel(Type::named("Quantity"))
    }

    /// Only in a `builtin` kind has the server parsed the quantities.
    pub(crate) fn of(schema: &Schema, builtin: bool) -> Self {
        match &schema.shape {
            Shape::String if !schema.allowed.is_empty() => Self::Enum(schema.allowed.clone()),
            Shape::String | Shape::Bytes | Shape::Time | Shape::MicroTime => Self::String,
            Shape::Int32 | Shape::Int64 => Self::Int,
            Shape::Number => Self::Double,
            Shape::Bool => Self::Bool,
            Shape::Quantity => Self::Quantity { valid: builtin },
            Shape::IntOrString => Self::IntOrString,
            Shape::Any => Self::Any,
            Shape::List(item, _) => Self::list(Self::of(item, builtin)),
            Shape::Map(value) => Self::map(Self::of(value, builtin)),
            Shape::Struct(definition) => Self::Struct(definition.clone()),
        }
    }

    pub(crate) fn from_cel(found: &Type) -> Self {
        match found {
            Type::Bool => Self::Bool,
            Type::Int => Self::Int,
            Type::Double => Self::Double,
            Type::String => Self::String,
            Type::Dyn => Self::Any,
            Type::List(item) => Self::list(Self::from_cel(item)),
            Type::Map(_, value) => Self::map(Self::from_cel(value)),
            other => Self::Cel(other.clone()),
        }
    }

    pub(crate) fn to_cel(&self) -> Type {
        match self {
            Self::Never | Self::Any | Self::IntOrString => Type::Dyn,
            Self::Bool => Type::Bool,
            Self::Int => Type::Int,
            Self::Double => Type::Double,
            Self::String | Self::Enum(_) | Self::Quantity { .. } => Type::String,
            Self::List(item) => Type::list(item.to_cel()),
            Self::Map(value) => Type::map(Type::String, value.to_cel()),
            Self::Struct(_) | Self::Record(_) => Type::map(Type::String, Type::Dyn),
            Self::Image => Type::named("image"),
            Self::Cel(other) => other.clone(),
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        matches!(self, Self::String | Self::Enum(_) | Self::Quantity { .. })
    }

    pub(crate) fn is_number(&self) -> bool {
        matches!(self, Self::Int | Self::Double | Self::Cel(Type::Uint))
    }

    pub(crate) fn is_quantity(&self) -> bool {
        matches!(self, Self::Quantity { .. }) || self.is_parsed_quantity()
    }

    pub(crate) fn is_parsed_quantity(&self) -> bool {
        matches!(self, Self::Cel(Type::Named(name)) if name == "Quantity")
    }

    /// Whether it is a quantity, or has one at any depth.
    pub(crate) fn holds_quantity(&self) -> bool {
        self.leads_to_quantity(&mut HashSet::new())
    }

    /// `seen` has the ids of the built-in structs so far, since some contain themselves.
    fn leads_to_quantity(&self, seen: &mut HashSet<Str>) -> bool {
        match self {
            Self::List(element) | Self::Map(element) => element.leads_to_quantity(seen),
            Self::Struct(known) if known.builtin && !seen.insert(known.id.clone()) => false,
            Self::Struct(_) | Self::Record(_) => {
                let members = self.members();
                members.iter().any(|(_, ty)| ty.leads_to_quantity(seen))
            }
            _ => self.is_quantity(),
        }
    }

    /// The fields of a struct, or the members of a literal.
    pub(crate) fn members(&self) -> Vec<(Str, Ty)> {
        match self {
            Self::Struct(owner) => owner
                .fields()
                .iter()
                .map(|field| (field.name.clone(), Self::of(&field.schema, owner.builtin)))
                .collect(),
            Self::Record(members) => members.to_vec(),
            _ => Vec::new(),
        }
    }

    /// Whether it is, or has items or entries, of which CEL's type varies from object to object.
    pub(crate) fn varies_in_cel(&self) -> bool {
        match self {
            Self::List(element) | Self::Map(element) => element.varies_in_cel(),
            _ => matches!(
                self,
                Self::IntOrString | Self::Double | Self::Quantity { valid: false }
            ),
        }
    }

    pub(crate) fn is_list(&self) -> bool {
        matches!(self, Self::List(_))
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self, Self::Map(_) | Self::Record(_))
    }

    /// The type of a list's items or a map's values.
    pub(crate) fn element(&self) -> Option<Ty> {
        match self {
            Self::List(element) | Self::Map(element) => Some((**element).clone()),
            Self::Record(members) => Some(Self::common(members.iter().map(|(_, ty)| ty))),
            Self::Never | Self::Any => Some(self.clone()),
            _ => None,
        }
    }

    /// The type that holds the values of both, if they have anything in common.
    pub(crate) fn join(&self, other: &Ty) -> Option<Ty> {
        let joined = self.join_ordered(other);
        joined
            .or_else(|| other.join_ordered(self))
            .or_else(|| match (self, other) {
                (Self::Struct(a), Self::Struct(b)) => common_struct(a, b).map(Self::Struct),
                _ => None,
            })
    }

    fn join_ordered(&self, other: &Ty) -> Option<Ty> {
        Some(match (self, other) {
            (Self::Never, known) => known.clone(),
            (known, Self::Never) => known.clone(),
            (Self::Any, _) => Self::Any,
            (Self::Bool, Self::Bool)
            | (Self::Int, Self::Int)
            | (Self::Double, Self::Double)
            | (Self::Image, Self::Image) => self.clone(),
            (Self::Enum(a), Self::Enum(b)) if a == b => self.clone(),
            (Self::String | Self::Enum(_), Self::String | Self::Enum(_)) => Self::String,
            (Self::Quantity { valid }, Self::Quantity { valid: also }) => Self::Quantity {
                valid: *valid && *also,
            },
            (
                Self::Quantity { .. },
                Self::String | Self::Int | Self::Double | Self::IntOrString,
            ) => Self::Quantity { valid: false },
            (Self::IntOrString, Self::IntOrString | Self::Int | Self::String) => Self::IntOrString,
            (Self::List(a), Self::List(b)) => Self::list(a.join(b)?),
            (Self::Map(a), Self::Map(_) | Self::Record(_)) => Self::map(a.join(&other.element()?)?),
            (Self::Struct(a), Self::Struct(b)) if a.id == b.id => self.clone(),
            // Containers of all three lists can be read alike.
            (Self::Struct(a), Self::Struct(b))
                if a.id == "core.v1.Container" && b.id == "core.v1.EphemeralContainer" =>
            {
                self.clone()
            }
            (Self::Record(a), Self::Record(b)) => {
                let mut members = a.to_vec();
                for (name, theirs) in b.iter() {
                    match members.iter_mut().find(|(known, _)| known == name) {
                        Some((_, mine)) => *mine = mine.join(theirs)?,
                        None => members.push((name.clone(), theirs.clone())),
                    }
                }
                Self::Record(members.into())
            }
            (Self::Cel(a), Self::Cel(b)) if a == b => self.clone(),
            _ => return None,
        })
    }
}

/// With its article, for messages.
impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Never | Self::Any => f.write_str("a value of any type"),
            Self::Bool => f.write_str("a bool"),
            Self::Int => f.write_str("an int"),
            Self::Double => f.write_str("a double"),
            Self::String | Self::Enum(_) => f.write_str("a string"),
            Self::Quantity { .. } => f.write_str("a quantity"),
            Self::IntOrString => f.write_str("an int or string"),
            Self::List(item) if matches!(**item, Self::Never) => f.write_str("a list"),
            Self::List(item) => write!(f, "a list (each item {item})"),
            Self::Map(value) => write!(f, "a map (each value {value})"),
            Self::Struct(definition) => write!(f, "a `{}`", definition.name()),
            Self::Record(_) => f.write_str("an object"),
            Self::Image => f.write_str("an image reference"),
            Self::Cel(_) if self.is_quantity() => f.write_str("a quantity"),
            Self::Cel(other) => write!(f, "a CEL `{other}`"),
        }
    }
}
