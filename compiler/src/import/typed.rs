//! An expression of the rules language, with what is known about its value.
//!
//! The methods take references and give new expressions, so that one part can be used many times.
//! `logic` adds tests and macros, and `places` adds questions about paths.

use std::fmt;

use crate::cel::Val;
use crate::kubernetes::{ListType, Schema, Shape};
use crate::object::Value;
use crate::syntax::{BinaryOp, Expr, ExprKind, is_variable_name};

/// The variables that hide the object's fields of the same name.
const ROOTS: [&str; 6] = ["object", "old", "params", "request", "namespace", "pod"];

#[derive(Clone, Debug)]
pub(super) struct Typed {
    pub(super) expr: Expr,
    pub(super) schema: Option<Schema>,
    pub(super) constant: Option<Value>,
}

impl From<&Typed> for Expr {
    fn from(typed: &Typed) -> Self {
        typed.expr.clone()
    }
}

impl From<Typed> for Expr {
    fn from(typed: Typed) -> Self {
        typed.expr
    }
}

/// Two are equal if they are written alike.
impl PartialEq for Typed {
    fn eq(&self, other: &Self) -> bool {
        self.expr.is_same(&other.expr)
    }
}

/// For messages and comments.
impl fmt::Display for Typed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.expr.fmt(f)
    }
}

/// A string's own text, and JSON for anything else.
pub(super) fn plain_text(value: &Value) -> String {
    match value.as_str() {
        Some(text) => text.to_owned(),
        None => value.to_string(),
    }
}

pub(super) fn list_of(item: Option<Schema>) -> Shape {
    let item = item.unwrap_or(Shape::Any.into());
    Shape::List(item.into(), ListType::Atomic)
}

fn expressions(arguments: &[&Typed]) -> Vec<Expr> {
    arguments.iter().copied().map(Expr::from).collect()
}

impl Typed {
    pub(super) fn new(expr: Expr, schema: Option<Schema>) -> Self {
        Self {
            expr,
            schema,
            constant: None,
        }
    }

    pub(super) fn shaped(expr: Expr, shape: Shape) -> Self {
        Self::new(expr, Some(shape.into()))
    }

    pub(super) fn variable(name: &str, schema: Option<Schema>) -> Self {
        Self::new(Expr::variable(name), schema)
    }

    /// A path that holds a string, such as `request.namespace`.
    pub(super) fn text_at(path: &'static str) -> Self {
        Self::shaped(Expr::path(path), Shape::String)
    }

    /// The literal for a value. Members that are null are left out.
    pub(super) fn of(value: &Value) -> Self {
        let literal = match value {
            Value::List(items) => Self::list(items.iter().map(Self::of)),
            Value::Map(map) => {
                let members = map.entries().iter().filter(|(_, value)| !value.is_null());
                Self::record(members.map(|(key, value)| (Self::text(key), Self::of(value))))
            }
            Value::String(text) => Self::shaped(Expr::text(text), Shape::String),
            Value::Bool(_) => Self::shaped(Expr::literal(Val::from(value)), Shape::Bool),
            Value::Int(_) | Value::Float(_) | Value::Null => {
                Self::shaped(Expr::literal(Val::from(value)), Shape::Int64)
            }
        };
        Self {
            constant: Some(value.clone()),
            ..literal
        }
    }

    pub(super) fn text(text: &str) -> Self {
        Self::of(&text.into())
    }

    pub(super) fn int(number: i64) -> Self {
        Self::of(&number.into())
    }

    pub(super) fn list(items: impl IntoIterator<Item = Typed>) -> Self {
        let items: Vec<Typed> = items.into_iter().collect();
        let shape = list_of(items.first().and_then(|first| first.schema.clone()));
        let items = items.into_iter().map(Expr::from).collect();
        Self::shaped(ExprKind::List(items).into(), shape)
    }

    /// The members that say which item this is go first, as a person would write them.
    pub(super) fn record(members: impl IntoIterator<Item = (Typed, Typed)>) -> Self {
        let members = members.into_iter();
        let mut members: Vec<_> = members.map(|(key, value)| (key.expr, value.expr)).collect();
        members.sort_by_key(|(key, _)| !matches!(key.as_text(), Some("name" | "key")));
        Self::new(ExprKind::Record(members).into(), None)
    }

    /// The pieces as one string.
    pub(super) fn template(pieces: &[Typed]) -> Self {
        let texts = pieces.iter().map(Self::constant_spelling);
        if let Some(text) = texts.collect::<Option<String>>() {
            return Self::text(&text);
        }
        let pieces = pieces.iter().map(|piece| match piece.constant_spelling() {
            Some(text) => Expr::text(&text),
            None => piece.into(),
        });
        Self::shaped(Expr::format(pieces), Shape::String)
    }

    pub(super) fn call(name: &str, arguments: &[&Typed], result: Shape) -> Self {
        Self::shaped(Expr::call(name, expressions(arguments)), result)
    }

    pub(super) fn method(&self, name: &str, arguments: &[&Typed], result: Shape) -> Self {
        let call = Expr::from(self).method(name, expressions(arguments));
        Self::shaped(call, result)
    }

    pub(super) fn with_schema(self, schema: Option<Schema>) -> Self {
        Self { schema, ..self }
    }

    pub(super) fn shape(&self) -> &Shape {
        match &self.schema {
            Some(schema) => &schema.shape,
            None => &Shape::Any,
        }
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self.shape(), Shape::List(..))
    }

    pub(super) fn is_text(&self) -> bool {
        matches!(self.shape(), Shape::String)
    }

    pub(super) fn is_int(&self) -> bool {
        matches!(self.shape(), Shape::Int32 | Shape::Int64)
    }

    pub(super) fn item_schema(&self) -> Option<Schema> {
        self.schema.as_ref()?.element().cloned()
    }

    /// Its value, if that is a known string.
    pub(super) fn constant_text(&self) -> Option<&str> {
        self.constant.as_ref()?.as_str()
    }

    /// Its value as text, if that is known.
    pub(super) fn constant_spelling(&self) -> Option<String> {
        self.constant.as_ref().map(plain_text)
    }

    /// A struct's field or a map's entry.
    pub(super) fn member(&self, key: &str) -> Self {
        let has_short_form = is_variable_name(key) && !ROOTS.contains(&key);
        let expr = if self.expr.is_variable("object") && has_short_form {
            Expr::variable(key)
        } else if matches!(self.shape(), Shape::Map(_)) {
            Expr::from(self).index(Expr::text(key))
        } else {
            Expr::from(self).field(key)
        };
        let schema = self.schema.as_ref().and_then(|schema| schema.member(key));
        Self::new(expr, schema.cloned())
    }

    pub(super) fn index(&self, key: &Typed) -> Self {
        match key.constant_text() {
            Some(key) => self.member(key),
            None => Self::new(Expr::from(self).index(key.into()), self.item_schema()),
        }
    }

    /// An item of a list, where 1 is the last.
    pub(super) fn index_from_end(&self, distance: i64) -> Self {
        let position = self
            .size()
            .arithmetic(BinaryOp::Subtract, &Self::int(distance));
        self.index(&position)
    }

    pub(super) fn size(&self) -> Self {
        Self::call("size", &[self], Shape::Int64)
    }

    pub(super) fn arithmetic(&self, op: BinaryOp, other: &Typed) -> Self {
        Self::shaped(Expr::from(self).binary(op, other.into()), Shape::Int64)
    }

    /// This list, followed by the other.
    pub(super) fn concatenated(&self, other: &Typed) -> Self {
        let expr = Expr::from(self).chain(BinaryOp::Add, other.into());
        Self::new(expr, self.schema.clone())
    }

    /// `self ?? fallback`.
    pub(super) fn or_else(&self, fallback: &Typed) -> Self {
        let expr = Expr::from(self).chain(BinaryOp::Coalesce, fallback.into());
        Self::new(expr, self.schema.clone().or(fallback.schema.clone()))
    }

    /// `self ? then : otherwise`.
    pub(super) fn choose(&self, then: &Typed, otherwise: &Typed) -> Self {
        let expr = Expr::from(self).choose(then.into(), otherwise.into());
        Self::new(expr, then.schema.clone())
    }
}
