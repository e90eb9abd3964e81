//! The parts of the server's type checking that decide where a `dyn()` is needed.

use crate::cel::{Substitution, Type};

/// The element type of an empty literal, which fits any other.
pub(super) const FREE: Type = Type::Unknown(0);

/// The type of a choice between the two, if the checker allows one.
pub(super) fn unify(a: &Type, b: &Type) -> Option<Type> {
    Some(match (a, b) {
        (Type::Unknown(_), other) | (other, Type::Unknown(_)) => other.clone(),
        (Type::Dyn, _) | (_, Type::Dyn) => Type::Dyn,
        (Type::List(a), Type::List(b)) => Type::list(unify(a, b)?),
        (Type::Optional(a), Type::Optional(b)) => Type::optional(unify(a, b)?),
        (Type::Map(a_key, a), Type::Map(b_key, b)) => Type::map(unify(a_key, b_key)?, unify(a, b)?),
        _ => return (a == b).then(|| a.clone()),
    })
}

/// The checker fixes an open type by its first use, which need not be the right one.
pub(crate) fn is_open(ty: &Type) -> bool {
    settled(ty) != *ty
}

/// With `dyn` for whatever is open.
pub(crate) fn settled(ty: &Type) -> Type {
    Substitution::default().finish(ty)
}
