//! CEL's run-time values. Parts of Kubernetes objects stay in their own form and are never copied.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;

use ecow::{EcoString, EcoVec};

use super::library::{Amount, Check, Cidr, GoRegex, Timestamp, Url, format_double};
use super::reflected::Reflected;
use crate::diagnostic::InternalError;
use crate::object::{List, Map, Str, Value};

#[derive(Clone, Debug)]
pub(crate) enum Val {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(Str),
    Bytes(EcoVec<u8>),
    /// Nanoseconds.
    Duration(i64),
    Timestamp(Timestamp),
    JsonList(List),
    JsonMap(Map),
    Reflected(Arc<Reflected>),
    List(EcoVec<Val>, Origin),
    Map(Arc<BTreeMap<Key, Val>>, Origin),
    Optional(Option<Arc<Val>>),
    Opaque(Arc<Opaque>),
}

/// How a list or map came to be. Its Go type on the server decides whether it can go into a patch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    Built,
    Joined,
    Split,
    /// Read back from a field of an `Object{…}`.
    Unwrapped,
}

#[derive(Debug)]
pub(crate) enum Opaque {
    Type(Str),
    Struct(Str, Vec<(Str, Val)>),
    Quantity(Amount),
    /// The result of `add` or `sub`. The server cannot take one on the right of `==`.
    Sum(Amount),
    Semver(semver::Version),
    Url(Url),
    Ip(IpAddr),
    Cidr(Cidr),
    Format(&'static str),
    Check(Check),
    /// A constant pattern, compiled once.
    Regex(GoRegex),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Key {
    Bool(bool),
    Int(i64),
    Uint(u64),
    /// The bits of a double.
    Double(u64),
    String(Str),
}

/// An evaluation error, in the server's words.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub(crate) kind: FaultKind,
    /// Behind one pointer, so that an [`Outcome`] is no larger than a [`Val`].
    message: Arc<EcoString>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FaultKind {
    CostLimit,
    Other,
}

impl Fault {
    pub(super) fn new(kind: FaultKind, message: &str) -> Self {
        Self {
            kind,
            message: Arc::new(message.into()),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

pub(super) type Outcome = Result<Val, Fault>;

pub(super) fn fail<T>(message: impl AsRef<str>) -> Result<T, Fault> {
    Err(Fault::new(FaultKind::Other, message.as_ref()))
}

pub(super) fn no_overload<T>() -> Result<T, Fault> {
    fail("no such overload")
}

/// For what the checker or a parser should have ruled out.
#[cold]
pub(super) fn internal_error<T>(what: &str) -> Result<T, Fault> {
    fail(InternalError::new(what).to_string())
}

impl From<&Value> for Val {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Int(value) => Self::Int(*value),
            Value::Float(value) => Self::Double(*value),
            Value::String(text) => Self::String(text.clone()),
            Value::List(items) => Self::JsonList(items.clone()),
            Value::Map(map) => Self::JsonMap(map.clone()),
        }
    }
}

impl From<Opaque> for Val {
    fn from(value: Opaque) -> Self {
        Self::Opaque(Arc::new(value))
    }
}

impl From<Option<Val>> for Val {
    fn from(value: Option<Val>) -> Self {
        Self::Optional(value.map(Arc::new))
    }
}

impl FromIterator<Val> for Val {
    fn from_iter<I: IntoIterator<Item = Val>>(items: I) -> Self {
        Self::List(items.into_iter().collect(), Origin::Built)
    }
}

impl Key {
    pub(super) fn new(value: &Val) -> Result<Self, Fault> {
        Ok(match value {
            Val::Bool(value) => Self::Bool(*value),
            Val::Int(value) => Self::Int(*value),
            Val::Uint(value) => Self::Uint(*value),
            Val::Double(value) => Self::Double((value + 0.0).to_bits()),
            Val::String(text) => Self::String(text.clone()),
            other => {
                return fail(format!(
                    "admitc does not support a {} as a map key",
                    other.type_name()
                ));
            }
        })
    }

    pub(super) fn to_val(&self) -> Val {
        match self {
            Self::Bool(value) => Val::Bool(*value),
            Self::Int(value) => Val::Int(*value),
            Self::Uint(value) => Val::Uint(*value),
            Self::Double(bits) => Val::Double(f64::from_bits(*bits)),
            Self::String(text) => Val::String(text.clone()),
        }
    }
}

impl Val {
    pub(crate) fn text(text: impl Into<Str>) -> Self {
        Self::String(text.into())
    }

    pub(crate) fn opaque(&self) -> Option<&Opaque> {
        match self {
            Self::Opaque(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn is_list(&self) -> bool {
        match self {
            Self::Reflected(part) => part.is_list(),
            other => matches!(other, Self::JsonList(_) | Self::List(..)),
        }
    }

    pub(super) fn is_map(&self) -> bool {
        match self {
            Self::Reflected(part) => !part.is_list(),
            other => matches!(other, Self::JsonMap(_) | Self::Map(..)),
        }
    }

    /// What `size()` gives.
    pub(super) fn size(&self) -> Option<usize> {
        Some(match self {
            Self::String(text) => text.chars().count(),
            Self::Bytes(bytes) => bytes.len(),
            Self::JsonList(items) => items.len(),
            Self::JsonMap(map) => map.len(),
            Self::List(items, _) => items.len(),
            Self::Map(map, _) => map.len(),
            Self::Reflected(part) => part.size(),
            _ => return None,
        })
    }

    pub(super) fn item(&self, index: usize) -> Option<Val> {
        match self {
            Self::JsonList(items) => items.get(index).map(Val::from),
            Self::List(items, _) => items.get(index).cloned(),
            Self::Reflected(part) => part.item(index),
            _ => None,
        }
    }

    /// A list's items, and none for anything else.
    pub(crate) fn items(&self) -> impl Iterator<Item = Val> {
        (0..).map_while(|index| self.item(index))
    }

    /// A map's entries in key order, and none for anything else.
    pub(crate) fn entries(&self) -> Vec<(Val, Val)> {
        match self {
            Self::JsonMap(map) => map
                .entries()
                .iter()
                .map(|(key, value)| (Val::text(key.clone()), value.into()))
                .collect(),
            Self::Map(map, _) => map
                .iter()
                .map(|(key, value)| (key.to_val(), value.clone()))
                .collect(),
            Self::Reflected(part) => part.entries(),
            _ => Vec::new(),
        }
    }

    /// A map's value for a key. Numbers that are equal find the same integer key.
    pub(super) fn find(&self, key: &Val) -> Option<Val> {
        match (self, key) {
            (Self::JsonMap(map), Self::String(key)) => map.get(key).map(Val::from),
            (Self::Reflected(part), Self::String(key)) => part.member(key),
            (Self::Map(map, _), _) => {
                let whole = key.as_whole_number();
                let signed = whole
                    .and_then(|number| number.try_into().ok())
                    .map(Key::Int);
                let unsigned = whole
                    .and_then(|number| number.try_into().ok())
                    .map(Key::Uint);
                [Key::new(key).ok(), signed, unsigned]
                    .iter()
                    .flatten()
                    .find_map(|key| map.get(key))
                    .cloned()
            }
            _ => None,
        }
    }

    pub(super) fn as_whole_number(&self) -> Option<i128> {
        match self {
            Self::Int(value) => Some((*value).into()),
            Self::Uint(value) => Some((*value).into()),
            Self::Double(value) if value.fract() == 0.0 => Some(*value as i128),
            _ => None,
        }
    }

    pub(crate) fn type_name(&self) -> &str {
        match self {
            Self::Null => "null_type",
            Self::Bool(_) => "bool",
            Self::Int(_) => "int",
            Self::Uint(_) => "uint",
            Self::Double(_) => "double",
            Self::String(_) => "string",
            Self::Bytes(_) => "bytes",
            Self::Duration(_) => "google.protobuf.Duration",
            Self::Timestamp(_) => "google.protobuf.Timestamp",
            Self::JsonList(_) | Self::List(..) => "list",
            Self::JsonMap(_) | Self::Map(..) => "map",
            Self::Reflected(part) if part.is_list() => "list",
            Self::Reflected(_) => "map",
            Self::Optional(_) => "optional_type",
            Self::Opaque(value) => match &**value {
                Opaque::Type(_) => "type",
                Opaque::Struct(name, _) => name,
                Opaque::Quantity(_) | Opaque::Sum(_) => "kubernetes.Quantity",
                Opaque::Semver(_) => "kubernetes.Semver",
                Opaque::Url(_) => "kubernetes.URL",
                Opaque::Ip(_) => "net.IP",
                Opaque::Cidr(_) => "net.CIDR",
                Opaque::Format(_) => "kubernetes.NamedFormat",
                Opaque::Check(_) => "kubernetes.authorization.Check",
                Opaque::Regex(_) => "string",
            },
        }
    }

    /// None where the server has no answer: one of its own types against something else.
    pub(crate) fn equals(&self, other: &Val) -> Option<bool> {
        Some(match (self, other) {
            (Self::String(a), Self::String(b)) => a == b,
            (Self::Null, Self::Null) => true,
            (Self::Null, _) | (_, Self::Null) => false,
            (Self::Optional(Some(a)), Self::Optional(Some(b))) => return a.equals_member(b),
            (Self::Optional(a), Self::Optional(b)) => a.is_none() && b.is_none(),
            (Self::Opaque(a), _) => return a.equals(other),
            (Self::Reflected(a), _) => return a.equals(other),
            (Self::List(_, Origin::Joined), _) if other.is_list() => {
                return self.joined_equals(other);
            }
            _ if self.is_list() && other.is_list() => {
                self.size() == other.size()
                    && self
                        .items()
                        .zip(other.items())
                        .all(|(a, b)| a.may_equal(&b))
            }
            _ if self.is_map() && other.is_map() => {
                self.size() == other.size()
                    && self
                        .entries()
                        .iter()
                        .all(|(key, a)| other.find(key).is_some_and(|b| a.may_equal(&b)))
            }
            _ => self.compare(other) == Ok(Ordering::Equal),
        })
    }

    /// As an optional or a wrapper compares what it holds, which is without a look for null.
    pub(super) fn equals_member(&self, other: &Val) -> Option<bool> {
        match self {
            Self::Reflected(part) => part.equals(other),
            _ => self.equals(other),
        }
    }

    /// Unlike other lists, it has no answer if its items have none and do not differ.
    fn joined_equals(&self, list: &Val) -> Option<bool> {
        if self.size() != list.size() {
            return Some(false);
        }
        let mut answer = Some(true);
        for (own, other) in self.items().zip(list.items()) {
            match own.equals(&other) {
                Some(true) => {}
                Some(false) => return Some(false),
                None => answer = None,
            }
        }
        answer
    }

    /// Inside a list or map, the server takes a pair for which it has no answer as equal.
    fn may_equal(&self, other: &Val) -> bool {
        self.equals(other) != Some(false)
    }

    pub(super) fn contains(&self, item: &Val) -> bool {
        // Equality is not symmetric, and a wrapper asks the other way round.
        let is_reflected = matches!(self, Self::Reflected(_));
        self.items().any(|candidate| {
            let answer = if is_reflected {
                candidate.equals(item)
            } else {
                item.equals(&candidate)
            };
            answer == Some(true)
        })
    }

    pub(super) fn compare(&self, other: &Val) -> Result<Ordering, Fault> {
        match (self, other) {
            (Self::Bool(a), Self::Bool(b)) => Ok(a.cmp(b)),
            (Self::Int(a), Self::Int(b)) | (Self::Duration(a), Self::Duration(b)) => Ok(a.cmp(b)),
            (Self::Int(_) | Self::Uint(_), Self::Int(_) | Self::Uint(_)) => {
                Ok(self.as_whole_number().cmp(&other.as_whole_number()))
            }
            (Self::Double(a), Self::Double(b)) => compare_doubles(*a, *b),
            (Self::Double(a), Self::Int(b)) => compare_doubles(*a, *b as f64),
            (Self::Double(a), Self::Uint(b)) => compare_doubles(*a, *b as f64),
            (Self::Int(_) | Self::Uint(_), Self::Double(_)) => {
                other.compare(self).map(Ordering::reverse)
            }
            (Self::String(a), Self::String(b)) => Ok(a.cmp(b)),
            (Self::Bytes(a), Self::Bytes(b)) => Ok(a.cmp(b)),
            (Self::Timestamp(a), Self::Timestamp(b)) => Ok(a.nanoseconds().cmp(&b.nanoseconds())),
            _ => no_overload(),
        }
    }
}

fn compare_doubles(a: f64, b: f64) -> Result<Ordering, Fault> {
    match a.partial_cmp(&b) {
        Some(order) => Ok(order),
        None => fail("NaN values cannot be ordered"),
    }
}

fn has_field(fields: &[(Str, Val)], name: &Str, value: &Val) -> bool {
    fields
        .iter()
        .any(|(own_name, own)| name == own_name && value.equals(own) == Some(true))
}

impl Opaque {
    fn equals(&self, other: &Val) -> Option<bool> {
        Some(match (self, other.opaque()) {
            (Self::Type(a), Some(Self::Type(b))) => a == b,
            (Self::Struct(a, fields), Some(Self::Struct(b, others))) => {
                a == b
                    && fields.len() == others.len()
                    && fields
                        .iter()
                        .all(|(name, value)| has_field(others, name, value))
            }
            (Self::Type(_) | Self::Struct(..), _) => false,
            (Self::Quantity(a) | Self::Sum(a), Some(Self::Quantity(b))) => a.get() == b.get(),
            (Self::Semver(a), Some(Self::Semver(b))) => a.cmp_precedence(b).is_eq(),
            (Self::Url(a), Some(Self::Url(b))) => a == b,
            (Self::Ip(a), Some(Self::Ip(b))) => a == b,
            (Self::Cidr(a), Some(Self::Cidr(b))) => a == b,
            (Self::Format(a), Some(Self::Format(b))) => a == b,
            _ => return None,
        })
    }
}

/// As Go's `%v` prints a key in an error message.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Int(value) => value.fmt(f),
            Self::Uint(value) => value.fmt(f),
            Self::Double(value) => f.write_str(&format_double(*value)),
            Self::String(text) => f.write_str(text),
            other => f.write_str(other.type_name()),
        }
    }
}
