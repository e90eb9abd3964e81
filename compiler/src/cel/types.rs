//! CEL's static types, and cel-go's rules for when one may stand for another.

use std::fmt;
use std::sync::Arc;

use crate::object::Str;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Type {
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    /// The type of a type.
    Kind,
    List(Arc<Type>),
    Map(Arc<Type>, Arc<Type>),
    Optional(Arc<Type>),
    /// A struct or a library's own type, by name.
    Named(Str),
    /// Not known yet.
    Unknown(usize),
}

/// What stands between `opening`, such as `list<`, and the last `>`.
fn argument<'a>(text: &'a str, opening: &str) -> Option<&'a str> {
    text.strip_prefix(opening)?.strip_suffix('>')
}

impl Type {
    pub(crate) fn list(item: Type) -> Self {
        Self::List(item.into())
    }

    pub(crate) fn map(key: Type, value: Type) -> Self {
        Self::Map(key.into(), value.into())
    }

    pub(crate) fn optional(inner: Type) -> Self {
        Self::Optional(inner.into())
    }

    pub(crate) fn named(name: &str) -> Self {
        Self::Named(name.into())
    }

    /// Reads the notation of the library's signatures, in which `A` and `B` stand for any type.
    pub(super) fn parse(text: &str) -> Self {
        if let Some((key, value)) = argument(text, "map<").and_then(|both| both.split_once(':')) {
            return Self::map(Self::parse(key), Self::parse(value));
        }
        if let Some(item) = argument(text, "list<") {
            return Self::list(Self::parse(item));
        }
        if let Some(inner) = argument(text, "optional<") {
            return Self::optional(Self::parse(inner));
        }
        match text {
            "dyn" => Self::Dyn,
            "bool" => Self::Bool,
            "int" => Self::Int,
            "uint" => Self::Uint,
            "double" => Self::Double,
            "string" => Self::String,
            "bytes" => Self::Bytes,
            "duration" => Self::Duration,
            "timestamp" => Self::Timestamp,
            "type" => Self::Kind,
            "A" => Self::Unknown(0),
            "B" => Self::Unknown(1),
            _ => Self::named(text),
        }
    }

    /// Rebuilds the type with `replace` applied to each unknown in it.
    fn with_unknowns(&self, replace: &impl Fn(usize) -> Type) -> Type {
        match self {
            Self::Unknown(id) => replace(*id),
            Self::List(item) => Self::list(item.with_unknowns(replace)),
            Self::Map(key, value) => {
                Self::map(key.with_unknowns(replace), value.with_unknowns(replace))
            }
            Self::Optional(inner) => Self::optional(inner.with_unknowns(replace)),
            other => other.clone(),
        }
    }

    fn renumbered(&self, first: usize) -> Type {
        self.with_unknowns(&|id| Type::Unknown(first + id))
    }

    fn is_at_least_as_general_as(&self, other: &Type) -> bool {
        match (self, other) {
            (Self::Dyn | Self::Unknown(_), _) => true,
            (Self::List(a), Self::List(b)) | (Self::Optional(a), Self::Optional(b)) => {
                a.is_at_least_as_general_as(b)
            }
            (Self::Map(a, x), Self::Map(b, y)) => {
                a.is_at_least_as_general_as(b) && x.is_at_least_as_general_as(y)
            }
            _ => self == other,
        }
    }

    pub(super) fn more_general<'a>(&'a self, other: &'a Type) -> &'a Type {
        if self.is_at_least_as_general_as(other) {
            self
        } else {
            other
        }
    }

    fn accepts_null(&self) -> bool {
        matches!(
            self,
            Self::Null | Self::Named(_) | Self::Optional(_) | Self::Duration | Self::Timestamp
        )
    }

    /// The type that `variables.NAME` has when its expression has this one.
    pub(crate) fn as_variable(&self) -> Type {
        match self {
            Self::List(item) => Self::list(item.as_variable()),
            Self::Map(key, value) => Self::map(key.as_variable(), value.as_variable()),
            Self::Optional(_) | Self::Named(_) | Self::Kind | Self::Unknown(_) => Self::Dyn,
            other => other.clone(),
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Dyn | Self::Unknown(_) => "dyn",
            Self::Null => "null",
            Self::Bool => "bool",
            Self::Int => "int",
            Self::Uint => "uint",
            Self::Double => "double",
            Self::String => "string",
            Self::Bytes => "bytes",
            Self::Duration => "duration",
            Self::Timestamp => "timestamp",
            Self::Kind => "type",
            Self::Named(name) => name,
            Self::List(item) => return write!(f, "list({item})"),
            Self::Map(key, value) => return write!(f, "map({key}, {value})"),
            Self::Optional(inner) => return write!(f, "optional({inner})"),
        })
    }
}

/// What has been learnt about the unknown types of one expression.
#[derive(Default)]
pub(crate) struct Substitution {
    known: Vec<Option<Type>>,
    /// Earlier contents of `known`, to take back a failed attempt.
    undo: Vec<(usize, Option<Type>)>,
}

impl Substitution {
    pub(super) fn fresh(&mut self) -> Type {
        self.known.push(None);
        Type::Unknown(self.known.len() - 1)
    }

    fn lookup(&self, id: usize) -> Option<&Type> {
        self.known.get(id)?.as_ref()
    }

    fn record(&mut self, id: usize, found: Option<Type>) -> Option<Type> {
        self.known
            .get_mut(id)
            .and_then(|slot| std::mem::replace(slot, found))
    }

    pub(super) fn resolve(&self, unresolved: &Type) -> Type {
        unresolved.with_unknowns(&|id| {
            self.lookup(id)
                .map_or(Type::Unknown(id), |known| self.resolve(known))
        })
    }

    /// Resolves, and takes what is still unknown as `dyn`.
    pub(crate) fn finish(&self, unresolved: &Type) -> Type {
        self.resolve(unresolved).with_unknowns(&|_| Type::Dyn)
    }

    /// The result of a signature if the arguments fit it. A failed attempt teaches nothing.
    pub(crate) fn apply(
        &mut self,
        arguments: &[Type],
        parameters: &[Type],
        result: &Type,
    ) -> Option<Type> {
        // Each attempt has its own `A` and `B`.
        let base = self.known.len();
        self.known.extend([None, None]);
        self.undo.clear();
        if arguments
            .iter()
            .zip(parameters)
            .all(|(argument, parameter)| self.unify(argument, &parameter.renumbered(base)))
        {
            return Some(self.resolve(&result.renumbered(base)));
        }
        self.take_back();
        self.known.truncate(base);
        None
    }

    pub(super) fn assignable(&mut self, a: &Type, b: &Type) -> bool {
        self.undo.clear();
        let fits = self.unify(a, b);
        if !fits {
            self.take_back();
        }
        fits
    }

    fn take_back(&mut self) {
        while let Some((id, earlier)) = self.undo.pop() {
            self.record(id, earlier);
        }
    }

    fn unify(&mut self, a: &Type, b: &Type) -> bool {
        if let Type::Unknown(id) = b {
            let was_known = self.lookup(*id).is_some();
            let bound = self.bind(*id, a);
            if bound || was_known {
                return bound;
            }
        }
        match (a, b) {
            (Type::Unknown(id), _) => self.bind(*id, b),
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::Null, other) | (other, Type::Null) => other.accepts_null(),
            (Type::List(a), Type::List(b)) | (Type::Optional(a), Type::Optional(b)) => {
                self.unify(a, b)
            }
            (Type::Map(a, x), Type::Map(b, y)) => self.unify(a, b) && self.unify(x, y),
            _ => a == b,
        }
    }

    fn bind(&mut self, id: usize, found: &Type) -> bool {
        let widened = match self.lookup(id).cloned() {
            _ if *found == Type::Unknown(id) => return true,
            Some(known) if known == *found => return true,
            Some(known) if self.unify(found, &known) => found.more_general(&known).clone(),
            Some(_) => return false,
            None if self.occurs(id, found) => return false,
            None => found.clone(),
        };
        if !self.occurs(id, &widened) {
            let earlier = self.record(id, Some(widened));
            self.undo.push((id, earlier));
        }
        true
    }

    fn occurs(&self, id: usize, within: &Type) -> bool {
        match within {
            Type::Unknown(other) => {
                *other == id
                    || self
                        .lookup(*other)
                        .is_some_and(|known| self.occurs(id, known))
            }
            Type::List(inner) | Type::Optional(inner) => self.occurs(id, inner),
            Type::Map(key, value) => self.occurs(id, key) || self.occurs(id, value),
            _ => false,
        }
    }
}
