//! Paths into a value, and their two spellings: JSON Pointer and Kubernetes' field paths.

use std::borrow::Cow;
use std::fmt;

use super::{Str, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Key(Str),
    Index(usize),
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.into())
    }
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

pub(crate) fn escape_key(key: &str) -> Cow<'_, str> {
    if key.bytes().any(|byte| matches!(byte, b'~' | b'/')) {
        key.replace('~', "~0").replace('/', "~1").into()
    } else {
        key.into()
    }
}

pub(crate) fn pointer(steps: &[Step]) -> String {
    let mut text = String::with_capacity(64);
    for step in steps {
        text.push('/');
        match step {
            Step::Key(key) => text += &escape_key(key),
            Step::Index(index) => text += &index.to_string(),
        }
    }
    text
}

impl Value {
    pub(crate) fn step(&self, step: &Step) -> Option<&Value> {
        match step {
            Step::Key(key) => self.get(key),
            Step::Index(index) => self.items().get(*index),
        }
    }

    pub(crate) fn lookup(&self, path: &[Step]) -> Option<&Value> {
        path.iter().try_fold(self, Value::step)
    }

    pub(crate) fn lookup_mut(&mut self, path: &[Step]) -> Option<&mut Value> {
        path.iter().try_fold(self, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.items_mut().get_mut(*index),
        })
    }

    /// Takes out the member or item at `path`.
    pub(crate) fn take_at(&mut self, path: &[Step]) -> Option<Value> {
        let (last, parent) = path.split_last()?;
        match (self.lookup_mut(parent)?, last) {
            (Value::Map(map), Step::Key(key)) => map.remove(key),
            (Value::List(items), Step::Index(index)) if *index < items.len() => {
                Some(items.remove(*index))
            }
            _ => None,
        }
    }
}

/// A path kept on the stack of a walk, which costs nothing until it is printed.
#[derive(Clone, Copy)]
pub(crate) enum FieldPath<'a> {
    Root,
    Field(&'a FieldPath<'a>, &'a str),
    Key(&'a FieldPath<'a>, &'a str),
    Index(&'a FieldPath<'a>, usize),
}

impl<'a> FieldPath<'a> {
    pub(crate) fn field(&'a self, name: &'a str) -> Self {
        Self::Field(self, name)
    }

    pub(crate) fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub(crate) fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        // A field may be a dotted path, and a key may have dots of its own.
        let (parent, own) = match *self {
            Self::Root => return Vec::new(),
            Self::Field(parent, name) => (parent, name.split('.').map(Step::from).collect()),
            Self::Key(parent, key) => (parent, vec![key.into()]),
            Self::Index(parent, index) => (parent, vec![index.into()]),
        };
        [parent.steps(), own].concat()
    }
}

impl fmt::Display for FieldPath<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Root => Ok(()),
            Self::Field(Self::Root, name) => f.write_str(name),
            Self::Field(parent, name) => write!(f, "{parent}.{name}"),
            Self::Key(parent, key) => write!(f, "{parent}[{key}]"),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_tildes_before_slashes() {
        assert_eq!(
            pointer(&["labels".into(), "a/b~c~1".into(), 2.into()]),
            "/labels/a~1b~0c~01/2"
        );
    }
}
