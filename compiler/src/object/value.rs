//! A JSON value whose clones share storage until one of them is changed.

use std::fmt;

use ecow::EcoVec;

use super::{Map, split_at_byte, split_at_last};

pub(crate) type Str = smol_str::SmolStr;
pub(crate) type List = EcoVec<Value>;

#[derive(Clone, Debug, Default)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    Float(f64),
    String(Str),
    List(List),
    Map(Map),
}

static NULL: Value = Value::Null;

/// Builds a [`Value::Map`] from keys and anything that converts to a value.
macro_rules! object {
    ($($key:expr => $value:expr),* $(,)?) => {
        $crate::object::Value::Map($crate::object::Map::from_entries(vec![
            $(($crate::object::Str::from($key), $crate::object::Value::from($value))),*
        ]))
    };
}
pub(crate) use object;

impl Value {
    /// A number as it is after a trip through JSON text, where `2.0` is written `2`.
    pub(crate) fn number(number: f64) -> Self {
        const INT_RANGE: f64 = 9_223_372_036_854_775_808.0;
        if number.fract() == 0.0 && number.abs() < INT_RANGE {
            // Go prints the shortest digits that identify the float, and those are what is read
            // back.
            number
                .to_string()
                .parse()
                .map_or(Self::Float(number), Self::Int)
        } else {
            Self::Float(number)
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        match self {
            Self::Map(map) => map.get_mut(key),
            _ => None,
        }
    }

    /// The member called `key`, or null.
    #[inline]
    pub(crate) fn field(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&NULL)
    }

    /// The value at a dotted path of field names, or null.
    pub(crate) fn at(&self, path: &str) -> &Value {
        split_at_byte(path, b'.').fold(self, Value::field)
    }

    /// Whether the member is there and not null.
    #[inline]
    pub(crate) fn has(&self, key: &str) -> bool {
        !self.field(key).is_null()
    }

    /// The place at a dotted path of field names, created as null with its parents if need be.
    pub(crate) fn place(&mut self, path: &str) -> &mut Value {
        split_at_byte(path, b'.').fold(self, Value::entry)
    }

    /// The member called `key`, created as null if need be. Anything but a map becomes one.
    pub(crate) fn entry(&mut self, key: &str) -> &mut Value {
        match self {
            Self::Map(map) => map.entry(key),
            other => {
                *other = Self::Map(Map::default());
                other.entry(key)
            }
        }
    }

    pub(crate) fn set(&mut self, path: &str, value: impl Into<Value>) {
        *self.place(path) = value.into();
    }

    /// Sets a dotted path unless it has a value.
    pub(crate) fn fill(&mut self, path: &str, value: impl Into<Value>) {
        if self.at(path).is_null() {
            self.set(path, value);
        }
    }

    /// Sets a dotted path to what `source` has there, or removes it if `source` has nothing.
    pub(crate) fn copy_from(&mut self, source: &Value, path: &str) {
        match source.at(path) {
            Value::Null => self.unset(path),
            value => self.set(path, value.clone()),
        }
    }

    /// Removes the member at a dotted path, if it is there.
    pub(crate) fn unset(&mut self, path: &str) {
        match split_at_last(path, b'.') {
            // Looking first keeps a parent from being created, or copied, for nothing.
            Some((parent, key)) if self.at(parent).get(key).is_some() => {
                self.place(parent).remove(key);
            }
            Some(_) => {}
            None => {
                self.remove(path);
            }
        }
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Value> {
        match self {
            Self::Map(map) => map.remove(key),
            _ => None,
        }
    }

    /// Appends to a list. Anything but a list becomes one.
    pub(crate) fn push(&mut self, item: Value) {
        match self {
            Self::List(items) => items.push(item),
            other => *other = Self::List(List::from([item])),
        }
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub(crate) fn is_true(&self) -> bool {
        matches!(self, Self::Bool(true))
    }

    /// Whether Go's `omitempty` would leave this value out.
    pub(crate) fn is_zero(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Bool(value) => !value,
            Self::Int(value) => *value == 0,
            Self::Float(value) => *value == 0.0,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
        }
    }

    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value) => Some(*value),
            _ => None,
        }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            _ => None,
        }
    }

    pub(crate) fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The text of a string, and empty for anything else.
    pub(crate) fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The items of a list, and none for anything else.
    pub(crate) fn items(&self) -> &[Value] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub(crate) fn items_mut(&mut self) -> &mut [Value] {
        match self {
            Self::List(items) => items.make_mut(),
            _ => &mut [],
        }
    }

    /// The items of the member called `key`, to change in place. No member is created.
    pub(crate) fn each_mut(&mut self, key: &str) -> &mut [Value] {
        match self.get_mut(key) {
            Some(list) => list.items_mut(),
            None => &mut [],
        }
    }

    /// The strings in a list.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().filter_map(Value::as_str)
    }

    /// The entries of a map, and none for anything else.
    pub(crate) fn entries(&self) -> &[(Str, Value)] {
        self.as_map().map_or(&[], Map::entries)
    }

    /// Whether both have the same under each of these keys.
    pub(crate) fn agrees_on(&self, keys: &[&str], other: &Value) -> bool {
        keys.iter().all(|key| self.field(key) == other.field(key))
    }

    /// Whether both are the very same list or map, which proves them equal without a walk.
    #[inline]
    pub(crate) fn shares_storage(&self, other: &Value) -> bool {
        match (self, other) {
            (Self::List(a), Self::List(b)) => {
                !a.is_empty() && std::ptr::eq(a.as_slice(), b.as_slice())
            }
            (Self::Map(a), Self::Map(b)) => !a.is_empty() && std::ptr::eq(a.entries(), b.entries()),
            _ => false,
        }
    }

    /// The JSON Schema name of this value's type.
    pub(crate) fn type_name(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "boolean",
            Self::Int(_) => "integer",
            Self::Float(_) => "number",
            Self::String(_) => "string",
            Self::List(_) => "array",
            Self::Map(_) => "object",
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::String(a), Self::String(b)) => a == b,
            (Self::List(a), Self::List(b)) => self.shares_storage(other) || a == b,
            (Self::Map(a), Self::Map(b)) => self.shares_storage(other) || a == b,
            _ => false,
        }
    }
}

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

macro_rules! convert {
    ($($from:ty => $variant:ident),*) => {$(
        impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
convert!(bool => Bool, i64 => Int, i32 => Int, &str => String, String => String, Str => String);
convert!(Map => Map, Vec<Value> => List);

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Self::Int(count.try_into().unwrap_or(i64::MAX))
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
