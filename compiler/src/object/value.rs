//! A JSON value whose clones share storage until one of them is changed.

use std::fmt;

use ecow::EcoVec;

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

/// Most keys differ in length, which is quicker to get at than the text.
#[inline]
pub(crate) fn is_same_key(a: &Str, b: &str) -> bool {
    a.len() == b.len() && is_same_bytes(a.as_bytes(), b.as_bytes())
}

/// Two overlapping words cover most keys, without the call to `memcmp`.
#[inline]
fn is_same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    match b.len() {
        4..8 => ends::<4>(a) == ends::<4>(b),
        8..=16 => ends::<8>(a) == ends::<8>(b),
        _ => a == b,
    }
}

/// Most keys differ in their first byte, which spares the call that compares the rest.
#[inline]
fn key_order(a: &str, b: &str) -> std::cmp::Ordering {
    a.as_bytes()
        .first()
        .cmp(&b.as_bytes().first())
        .then_with(|| a.cmp(b))
}

/// For paths. On such short texts, `str::split` spends most of its time starting up.
#[inline]
pub(crate) fn split_at_byte(path: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut rest = Some(path);
    std::iter::from_fn(move || {
        let text = rest?;
        let end = text
            .bytes()
            .position(|byte| byte == separator)
            .unwrap_or(text.len());
        rest = text.get(end + 1..);
        text.get(..end)
    })
}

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
            // Go prints the shortest digits that identify the float, and those are what is read back.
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
        match path
            .bytes()
            .rposition(|byte| byte == b'.')
            .map(|dot| (&path[..dot], &path[dot + 1..]))
        {
            Some((parent, key)) if self.at(parent).get(key).is_some() => {
                self.place(parent).unset(key)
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

    /// The strings in a list.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &str> + Clone {
        self.items().iter().filter_map(Value::as_str)
    }

    /// The entries of a map, and none for anything else.
    pub(crate) fn entries(&self) -> &[(Str, Value)] {
        self.as_map().map_or(&[], Map::entries)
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

/// Entries sorted by key, as the API server and kubectl print them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Map(EcoVec<(Str, Value)>);

impl Map {
    /// Of two entries with one key, the later stays.
    pub(crate) fn from_entries(mut entries: Vec<(Str, Value)>) -> Self {
        if !entries.is_sorted_by(|a, b| key_order(&a.0, &b.0).is_lt()) {
            entries.sort_by(|a, b| key_order(&a.0, &b.0));
            entries.dedup_by(|later, earlier| {
                let is_repeat = is_same_key(&later.0, &earlier.0);
                if is_repeat {
                    std::mem::swap(later, earlier);
                }
                is_repeat
            });
        }
        Self(entries.into())
    }

    /// The keys must be in order, and distinct.
    pub(crate) fn from_sorted(entries: Vec<(Str, Value)>) -> Self {
        debug_assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        Self(entries.into())
    }

    pub(crate) fn entries(&self) -> &[(Str, Value)] {
        &self.0
    }

    /// The values, to change in place.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Str, &mut Value)> {
        self.0
            .make_mut()
            .iter_mut()
            .map(|(key, value)| (&*key, value))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(never)]
    fn search(&self, key: &str) -> Result<usize, usize> {
        self.0
            .binary_search_by(|(candidate, _)| key_order(candidate, key))
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.len() <= 24 {
            self.0
                .iter()
                .position(|(candidate, _)| is_same_key(candidate, key))
        } else {
            self.search(key).ok()
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(self.position(key)?).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let index = self.position(key)?;
        self.0.make_mut().get_mut(index).map(|(_, value)| value)
    }

    #[expect(
        clippy::indexing_slicing,
        reason = "the index was just found or inserted"
    )]
    pub(crate) fn entry(&mut self, key: &str) -> &mut Value {
        let index = self
            .position(key)
            .map_or_else(|| self.search(key), Ok)
            .unwrap_or_else(|index| {
                self.0.insert(index, (key.into(), Value::Null));
                index
            });
        &mut self.0.make_mut()[index].1
    }

    pub(crate) fn insert(&mut self, key: &str, value: Value) {
        *self.entry(key) = value;
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Value> {
        self.position(key).map(|index| self.0.remove(index).1)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Str, &mut Value) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }
}

impl FromIterator<(Str, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Str, Value)>>(entries: I) -> Self {
        Self::from_entries(entries.into_iter().collect())
    }
}
