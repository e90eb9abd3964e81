//! A struct of the API, with its fields indexed for decoding and validation.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Field, Release, builtin};
use crate::object::{Str, Value, is_same_key};

#[derive(Debug)]
pub(crate) struct Struct {
    /// Such as `core.v1.Container`. A custom resource's structs are named by their paths.
    pub(crate) id: Str,
    pub(crate) builtin: bool,
    pub(crate) atomic: bool,
    pub(crate) keeps_unknown_fields: bool,
    fields: Vec<Field>,
    /// For each [`bucket`], the position of the first field in it.
    first_in_bucket: [u8; BUCKETS],
    filled: Vec<usize>,
    /// The positions of the fields that validation insists on.
    needed: Vec<usize>,
    /// The positions of the fields whose values validation looks at.
    checked: Vec<usize>,
    /// Where admission keeps the code for this struct's conditional defaults, once it has looked
    /// that up.
    pub(crate) completion: OnceLock<Completion>,
}

/// The code that completes a struct, whose own fields are already defaulted.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Completion {
    pub(crate) always: Option<fn(&mut Value)>,
    /// Runs second.
    pub(crate) gated: Option<fn(&mut Value, Release)>,
}

impl Completion {
    pub(crate) fn is_empty(self) -> bool {
        self.always.is_none() && self.gated.is_none()
    }

    pub(crate) fn apply(self, value: &mut Value, release: Release) {
        if let Some(always) = self.always {
            always(value);
        }
        if let Some(gated) = self.gated {
            gated(value, release);
        }
    }
}

const BUCKETS: usize = 256;

/// A hash that tells most field names of one struct apart.
#[inline]
fn bucket(name: &str) -> usize {
    let first = byte_at(name, 0);
    let middle = byte_at(name, name.len() / 2);
    let last = byte_at(name, name.len().wrapping_sub(1));
    (first * 31 + middle * 13 + last * 7 + name.len()) % BUCKETS
}

#[inline]
fn byte_at(name: &str, at: usize) -> usize {
    usize::from(name.as_bytes().get(at).copied().unwrap_or(0))
}

/// An empty bucket points past the fields that a `u8` can number, where a search goes on.
fn first_in_each_bucket(fields: &[Field]) -> [u8; BUCKETS] {
    let mut firsts = [u8::MAX; BUCKETS];
    for (position, field) in (0..u8::MAX).zip(fields).rev() {
        if let Some(first) = firsts.get_mut(bucket(&field.name)) {
            *first = position;
        }
    }
    firsts
}

fn positions(fields: &[Field], test: fn(&Field) -> bool) -> Vec<usize> {
    fields
        .iter()
        .enumerate()
        .filter(|(_, field)| test(field))
        .map(|(position, _)| position)
        .collect()
}

impl Struct {
    pub(crate) fn new(id: &str, mut fields: Vec<Field>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            id: id.into(),
            builtin: false,
            atomic: false,
            keeps_unknown_fields: false,
            first_in_bucket: first_in_each_bucket(&fields),
            filled: positions(&fields, |field| field.fill.is_some()),
            needed: positions(&fields, |field| field.refuses.empty),
            checked: positions(&fields, Field::is_checked),
            completion: OnceLock::new(),
            fields,
        }
    }

    pub(super) fn builtin(id: &str, fields: Vec<Field>) -> Self {
        Self {
            builtin: true,
            ..Self::new(id, fields)
        }
    }

    /// The name to show in messages.
    pub(crate) fn name(&self) -> &str {
        if self.builtin || builtin::entry(&self.id).is_some() {
            self.id.rsplit('.').next().unwrap_or(&self.id)
        } else {
            &self.id
        }
    }

    /// What Kubernetes or the CRD says about a field. Empty if nothing.
    pub(crate) fn describe<'a>(&self, field: &'a Field) -> &'a str {
        if self.builtin || field.description.is_empty() {
            builtin::description(&self.id, &field.name)
        } else {
            &field.description
        }
    }

    /// Sorted by name.
    pub(crate) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.positioned(name).map(|(_, field)| field)
    }

    /// The field, and its position among [`Self::fields`].
    #[inline(always)]
    pub(crate) fn positioned(&self, name: &str) -> Option<(usize, &Field)> {
        let first = usize::from(*self.first_in_bucket.get(bucket(name))?);
        let likely = self
            .fields
            .get(first)
            .filter(|field| is_same_key(&field.name, name));
        likely
            .map(|field| (first, field))
            .or_else(|| self.search(name, first))
    }

    #[inline(never)]
    fn search(&self, name: &str, first: usize) -> Option<(usize, &Field)> {
        self.fields
            .iter()
            .enumerate()
            .skip(first)
            .find(|(_, field)| is_same_key(&field.name, name))
    }

    /// The fields whose values validation looks at.
    pub(crate) fn checked(&self) -> impl Iterator<Item = &Field> {
        self.checked.iter().filter_map(|&at| self.fields.get(at))
    }

    pub(crate) fn checked_count(&self) -> usize {
        self.checked.len()
    }

    /// The fields that validation insists on.
    pub(crate) fn needed(&self) -> impl Iterator<Item = &Field> {
        self.needed.iter().filter_map(|&at| self.fields.get(at))
    }

    /// The positions of the fields that have a fill, in order.
    pub(crate) fn filled(&self) -> &[usize] {
        &self.filled
    }

    pub(crate) fn fills(&self) -> impl Iterator<Item = (&Field, &Value)> {
        self.filled
            .iter()
            .filter_map(|&at| self.fields.get(at))
            .filter_map(|field| Some((field, field.fill.as_ref()?)))
    }
}

/// Built-in structs refer to one another in cycles, and each is parsed on first use.
#[derive(Clone)]
pub(crate) enum StructRef {
    Builtin(&'static builtin::Entry),
    Custom(Arc<Struct>),
}

impl StructRef {
    pub(crate) fn builtin(id: &str) -> Option<Self> {
        builtin::entry(id).map(Self::Builtin)
    }
}

impl Deref for StructRef {
    type Target = Struct;

    #[inline]
    fn deref(&self) -> &Struct {
        match self {
            Self::Builtin(entry) => entry.definition(),
            Self::Custom(definition) => definition,
        }
    }
}

impl fmt::Debug for StructRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.id)
    }
}
