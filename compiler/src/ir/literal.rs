//! Constants that are not lists or maps.

use std::hash::{Hash, Hasher};
use std::mem::discriminant;

use ecow::EcoVec;

use super::Ty;
use crate::cel::{Type, Val};
use crate::object::{Str, Value};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    Bool(bool),
    Int(i64),
    Uint(u64),
    /// Always finite.
    Double(f64),
    String(Str),
    Bytes(EcoVec<u8>),
}

impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        discriminant(self).hash(hasher);
        match self {
            Self::Bool(value) => value.hash(hasher),
            Self::Int(number) => number.hash(hasher),
            Self::Uint(number) => number.hash(hasher),
            // Adding zero turns -0.0 into the 0.0 that it equals.
            Self::Double(number) => (number + 0.0).to_bits().hash(hasher),
            Self::String(text) => text.hash(hasher),
            Self::Bytes(bytes) => bytes.hash(hasher),
        }
    }
}

impl Literal {
    /// None for a value that CEL has no literal for.
    pub(crate) fn from_val(value: &Val) -> Option<Self> {
        Some(match value {
            Val::Bool(value) => Self::Bool(*value),
            Val::Int(number) => Self::Int(*number),
            Val::Uint(number) => Self::Uint(*number),
            Val::Double(number) if number.is_finite() => Self::Double(*number),
            Val::String(text) => Self::String(text.clone()),
            Val::Bytes(bytes) => Self::Bytes(bytes.clone()),
            _ => return None,
        })
    }

    pub(crate) fn to_val(&self) -> Val {
        match self {
            Self::Bool(value) => Val::Bool(*value),
            Self::Int(number) => Val::Int(*number),
            Self::Uint(number) => Val::Uint(*number),
            Self::Double(number) => Val::Double(*number),
            Self::String(text) => Val::String(text.clone()),
            Self::Bytes(bytes) => Val::Bytes(bytes.clone()),
        }
    }

    /// None for what an object cannot hold.
    pub(crate) fn to_value(&self) -> Option<Value> {
        match self {
            Self::Bool(value) => Some(Value::Bool(*value)),
            Self::Int(number) => Some(Value::Int(*number)),
            Self::Double(number) => Some(Value::Float(*number)),
            Self::String(text) => Some(text.clone().into()),
            Self::Uint(_) | Self::Bytes(_) => None,
        }
    }

    pub(crate) fn ty(&self) -> Ty {
        match self {
            Self::Bool(_) => Ty::Bool,
            Self::Int(_) => Ty::Int,
            Self::Uint(_) => Ty::Cel(Type::Uint),
            Self::Double(_) => Ty::Double,
            Self::String(_) => Ty::String,
            Self::Bytes(_) => Ty::Cel(Type::Bytes),
        }
    }

    pub(super) fn length_in_bytes(&self) -> usize {
        match self {
            Self::String(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            _ => 0,
        }
    }
}
