//! What Kubernetes knows about each kind: fields, types, list keys, defaults.
//!
//! Built-in kinds come from the generated tables in `compiler/schemas`, custom ones from CRDs.

mod action;
mod builtin;
mod catalog;
mod complaint;
mod crd;
pub(crate) mod immutable;
pub(crate) mod names;
mod release;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

pub(crate) use action::ValidationAction;
pub(crate) use catalog::{Catalog, Operation, Resource};
pub(crate) use complaint::Complaint;
pub(crate) use release::{Availability, Feature, Lifetime, Release};

use crate::object::{Str, Value, is_same_key};

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    String,
    /// Base64 text.
    Bytes,
    Int32,
    Int64,
    Number,
    Bool,
    Quantity,
    IntOrString,
    Time,
    MicroTime,
    Any,
    List(Arc<Schema>, ListType),
    Map(Arc<Schema>),
    Struct(StructRef),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ListType {
    Atomic,
    Set,
    Keyed(Arc<[Str]>),
}

#[derive(Clone, Debug)]
pub(crate) struct Schema {
    pub(crate) shape: Shape,
    /// The values of an enum, and empty for anything else.
    pub(crate) allowed: Arc<[Value]>,
    /// Whether a map or struct is replaced whole and never merged.
    pub(crate) atomic: bool,
    pub(crate) nullable: bool,
}

impl From<Shape> for Schema {
    fn from(shape: Shape) -> Self {
        Self {
            shape,
            allowed: Arc::default(),
            atomic: false,
            nullable: false,
        }
    }
}

impl Schema {
    pub(crate) fn as_struct(&self) -> Option<&Struct> {
        match &self.shape {
            Shape::Struct(definition) => Some(definition),
            _ => None,
        }
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        self.as_struct()?.field(name)
    }

    /// The schema of a list's items or of a map's values.
    pub(crate) fn element(&self) -> Option<&Schema> {
        match &self.shape {
            Shape::List(element, _) | Shape::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The schema of the member called `key`, in a struct or a map.
    pub(crate) fn member(&self, key: &str) -> Option<&Schema> {
        match &self.shape {
            Shape::Map(element) => Some(element),
            _ => self.field(key).map(|field| &field.schema),
        }
    }

    /// Go's zero value.
    pub(crate) fn zero(&self) -> Value {
        match &self.shape {
            Shape::String | Shape::Bytes => "".into(),
            Shape::Int32 | Shape::Int64 | Shape::Number | Shape::IntOrString => 0.into(),
            Shape::Bool => false.into(),
            Shape::Quantity => "0".into(),
            Shape::Time | Shape::MicroTime | Shape::Any => Value::Null,
            Shape::List(..) => Value::List(Default::default()),
            Shape::Map(_) | Shape::Struct(_) => Value::Map(Default::default()),
        }
    }
}

#[derive(Debug)]
pub(crate) struct Field {
    pub(crate) name: Str,
    pub(crate) schema: Schema,
    pub(crate) required: bool,
    /// Whether the server takes the zero value as no value.
    pub(crate) omits_zero: bool,
    /// What the server puts here whenever there is no value: a default, a zero value or null.
    pub(crate) fill: Option<Value>,
    /// Whether the quantities in this map are rounded up to thousandths.
    pub(crate) rounds_to_milli: bool,
    /// What validation refuses here whatever the other fields hold.
    pub(crate) refuses: Refusals,
    /// From a CRD. See [`Struct::describe`].
    pub(crate) description: Str,
    pub(crate) lifetime: Lifetime,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Refusals {
    pub(crate) empty: bool,
    pub(crate) outside_enum: bool,
    pub(crate) negative: bool,
    pub(crate) syntax: Option<names::Syntax>,
}

impl Field {
    pub(crate) fn new(name: &str, schema: Schema) -> Self {
        Self {
            name: name.into(),
            schema,
            required: false,
            omits_zero: false,
            fill: None,
            rounds_to_milli: false,
            refuses: Refusals::default(),
            description: Str::default(),
            lifetime: Lifetime::ALWAYS,
        }
    }

    pub(crate) fn exists_in(&self, release: Release) -> bool {
        release.is_within(self.lifetime)
    }
}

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
    /// Where admission keeps the code for this struct's conditional defaults, once it has looked that up.
    pub(crate) completion: OnceLock<Option<fn(&mut Value)>>,
}

const BUCKETS: usize = 256;

/// A hash that tells most field names of one struct apart.
#[inline]
fn bucket(name: &str) -> usize {
    let byte = |at: usize| usize::from(name.as_bytes().get(at).copied().unwrap_or(0));
    (byte(0) * 31 + byte(name.len() / 2) * 13 + byte(name.len().wrapping_sub(1)) * 7 + name.len())
        % BUCKETS
}

impl Struct {
    pub(crate) fn new(id: &str, mut fields: Vec<Field>) -> Self {
        fields.sort_by(|a, b| a.name.cmp(&b.name));
        let positions = |test: fn(&Field) -> bool| {
            (0..)
                .zip(&fields)
                .filter(|(_, field)| test(field))
                .map(|(at, _)| at)
                .collect()
        };
        let (filled, needed) = (
            positions(|field| field.fill.is_some()),
            positions(|field| field.refuses.empty),
        );
        let checked = positions(
            |Field {
                 refuses, schema, ..
             }| {
                let inner = schema.element().unwrap_or(schema);
                refuses.outside_enum
                    || refuses.negative
                    || refuses.syntax.is_some()
                    || matches!(
                        inner.shape,
                        Shape::Int64 | Shape::List(..) | Shape::Struct(_)
                    )
            },
        );
        let (completion, mut first_in_bucket) = (OnceLock::new(), [u8::MAX; BUCKETS]);
        for (position, field) in (0..u8::MAX).zip(&fields).rev() {
            first_in_bucket
                .get_mut(bucket(&field.name))
                .into_iter()
                .for_each(|first| *first = position);
        }
        Self {
            id: id.into(),
            builtin: false,
            atomic: false,
            keeps_unknown_fields: false,
            fields,
            first_in_bucket,
            filled,
            needed,
            checked,
            completion,
        }
    }

    /// The name to show in messages.
    pub(crate) fn name(&self) -> &str {
        if self.builtin {
            self.id.rsplit('.').next().unwrap_or(&self.id)
        } else {
            &self.id
        }
    }

    /// What Kubernetes or the CRD says about a field. Empty if nothing.
    pub(crate) fn describe<'a>(&self, field: &'a Field) -> &'a str {
        if self.builtin {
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

    pub(crate) fn checked(&self) -> impl ExactSizeIterator<Item = Option<&Field>> {
        self.checked.iter().map(|&at| self.fields.get(at))
    }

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

impl std::fmt::Debug for StructRef {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.id)
    }
}

/// The schema of a built-in struct such as `meta.v1.ObjectMeta`.
pub(crate) fn builtin_schema(id: &str) -> Schema {
    StructRef::builtin(id)
        .map_or(Shape::Any, Shape::Struct)
        .into()
}

pub(crate) const OBJECT_META: &str = "meta.v1.ObjectMeta";
