//! Fields, entries and items, and the optionals that stand for those that may be missing.

use super::types::{FREE, is_open, settled, unify};
use super::{Access, Cel, Node};
use crate::cel::{Type, field_type};
use crate::ir::{Literal, Notation, Ty};
use crate::object::Str;

fn is_field_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !matches!(name, "in" | "true" | "false" | "null")
}

impl Cel {
    pub(crate) fn is_optional(&self) -> bool {
        matches!(self.ty, Type::Optional(_))
    }

    /// What an optional holds, and for anything else its own type.
    pub(crate) fn content_type(&self) -> &Type {
        match &self.ty {
            Type::Optional(content) => content,
            other => other,
        }
    }

    pub(crate) fn none() -> Self {
        Self::typed_call(None, "optional.none", Vec::new(), Type::optional(FREE))
    }

    /// The value, as an optional that is empty unless `test` holds.
    pub(crate) fn only_if(self, test: Cel, meaning: &Ty) -> Self {
        let ty = Type::optional(self.ty.clone());
        // On the server, `?:` cannot give an optional that holds a quantity, a URL or the like.
        if matches!(meaning, Ty::Cel(Type::Named(_))) {
            let at_most_one = Self::choose(test, Self::values([self]), Self::list(Vec::new()));
            return Self::typed_call(Some(at_most_one), "first", Vec::new(), ty);
        }
        Self::choose(
            test,
            Self::typed_call(None, "optional.of", vec![self], ty),
            Self::none(),
        )
    }

    pub(crate) fn has_value(self) -> Self {
        Self::typed_call(Some(self), "hasValue", Vec::new(), Type::Bool)
    }

    pub(crate) fn or_value(self, fallback: Cel) -> Self {
        match unify(self.content_type(), &fallback.ty).filter(|ty| !is_open(ty)) {
            Some(ty) => Self::typed_call(Some(self), "orValue", vec![fallback], ty),
            None => Self::typed_call(Some(self), "orValue", vec![fallback.dynamic()], Type::Dyn),
        }
    }

    /// What an optional holds, or else null. Any other value stays as it is.
    pub(crate) fn or_null(self) -> Self {
        if self.is_optional() {
            self.or_value(Self::null())
        } else {
            self
        }
    }

    /// The name, if it is a constant that the author wrote as a field.
    fn as_field(&self, notation: Notation) -> Option<&Str> {
        match &*self.node {
            Node::Literal(Literal::String(name)) if notation == Notation::Field => Some(name),
            _ => None,
        }
    }

    /// None where the checker does not know the member, as with a Namespace's `uid`.
    pub(crate) fn member_type(&self, key: &Cel, notation: Notation) -> Option<Type> {
        match self.content_type() {
            Type::Dyn | Type::Unknown(_) => Some(Type::Dyn),
            open if is_open(open) => None,
            Type::Map(_, value) if matches!(key.ty, Type::String | Type::Dyn) => {
                Some(settled(value))
            }
            Type::List(item) if matches!(key.ty, Type::Int | Type::Dyn) => Some(settled(item)),
            // The server declares timestamps where it passes strings.
            Type::Named(owner) => {
                field_type(owner, key.as_field(notation)?).filter(|ty| *ty != Type::Timestamp)
            }
            _ => None,
        }
    }

    pub(crate) fn member(self, key: Cel, notation: Notation, access: Access) -> Self {
        let Some(ty) = self.member_type(&key, notation) else {
            return self.dynamic().member(key, notation, access);
        };
        // After an entry of open type the checker may take the whole for `dyn`, until the next `?`.
        let access = if self.ty == Type::optional(FREE) {
            Access::Optional
        } else {
            access
        };
        let is_optional = access == Access::Optional || self.is_optional();
        let wrapped = if is_optional { Type::optional(ty) } else { ty };
        if let Some(field) = key.as_field(notation).filter(|name| is_field_name(name)) {
            return Self::new(
                Node::Select {
                    owner: self,
                    field: field.clone(),
                    access,
                },
                wrapped,
            );
        }
        // The checker leaves the type of such an entry open, and takes it from the first use.
        let stays_open = is_optional && settled(self.content_type()) == Type::Dyn;
        Self::new(
            Node::Index {
                owner: self,
                key,
                access,
            },
            if stays_open {
                Type::optional(FREE)
            } else {
                wrapped
            },
        )
    }

    pub(crate) fn field(self, name: &str) -> Self {
        self.member(Self::text(name), Notation::Field, Access::Required)
    }

    pub(crate) fn optional_field(self, name: &str) -> Self {
        self.member(Self::text(name), Notation::Field, Access::Optional)
    }

    pub(crate) fn has(owner: Cel, field: &Str) -> Self {
        Self::new(
            Node::Has {
                owner,
                field: field.clone(),
            },
            Type::Bool,
        )
    }
}
