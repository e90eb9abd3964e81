//! What is left of a value that the server takes out of CEL into Go and then reads again. That
//! happens to a field read from an `Object{…}`, and to the items of a joined list in a patch.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::value::{Key, Origin, Outcome, fail};
use super::{Fault, Opaque, Val};
use crate::kubernetes::{Feature, Release};
use crate::object::{MAX_DEPTH, Str};

/// Far more than fits in a request. Shared parts make a much larger value cheap to build.
pub(super) const MAX_VALUES: usize = 3_000_000;

/// How far a field of an `Object{…}` converts a list or map that CEL did not build.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FieldDepth {
    /// It takes the Go value as it is.
    Shallow,
    /// It converts each member as if that stood directly under the field.
    Deep,
}

impl FieldDepth {
    pub(super) fn of(release: Release) -> Self {
        if release.has(Feature::DeepObjectFields) {
            Self::Deep
        } else {
            Self::Shallow
        }
    }

    pub(super) fn enters(self, value: &Val) -> bool {
        self == Self::Deep && is_foreign_collection(value)
    }
}

/// A list or map that is not, in Go, a slice or map of CEL values.
pub(super) fn is_foreign_collection(value: &Val) -> bool {
    match value {
        Val::List(_, origin) | Val::Map(_, origin) => *origin != Origin::Built,
        other => other.is_list() || other.is_map(),
    }
}

pub(super) fn too_large() -> String {
    format!("the value is past admitc's limit of {MAX_DEPTH} levels or {MAX_VALUES} parts")
}

pub(super) struct Unwrapper {
    fields: FieldDepth,
    /// Go values that nobody reads again need not make sense to cel-go.
    is_read_again: bool,
    /// How many have been looked at.
    pub(super) values: usize,
}

type Step = fn(&mut Unwrapper, &Val, usize) -> Outcome;

impl Unwrapper {
    pub(super) fn new(fields: FieldDepth) -> Self {
        Self {
            fields,
            is_read_again: true,
            values: 0,
        }
    }

    /// One field of an `Object{…}`. All of them are taken out of CEL, and only this one comes back.
    pub(super) fn read(&mut self, object: &Val, key: &Val) -> Result<Option<Val>, Fault> {
        let fields = match object.opaque() {
            Some(Opaque::Struct(name, fields)) if name != "JSONPatch" => fields,
            _ => return Ok(self.value(object, 0)?.find(key)),
        };
        let mut found = None;
        for (name, field) in fields {
            self.is_read_again = matches!(key, Val::String(key) if key == name);
            let value = self.member(field, 0, Self::field)?;
            if self.is_read_again {
                found = Some(value);
            }
        }
        self.is_read_again = true;
        Ok(found)
    }

    /// After cel-go's `Value()`. An `Object{…}` comes back as a map.
    pub(super) fn value(&mut self, value: &Val, depth: usize) -> Outcome {
        match (value, value.opaque()) {
            (_, Some(Opaque::Struct(name, fields))) if name != "JSONPatch" => {
                let mut entries = Vec::with_capacity(fields.len());
                for (name, field) in fields {
                    entries.push((name.clone(), self.member(field, depth, Self::field)?));
                }
                Ok(map_of(entries))
            }
            (Val::Optional(Some(inner)), _) => self.value(inner, depth),
            (Val::Optional(None), _) => Ok(Val::Null),
            (Val::List(_, Origin::Joined), _) => self.members(value, depth, Self::value),
            (Val::Reflected(_), _) if !self.is_read_again => Ok(value.clone()),
            (Val::Reflected(part), _) if part.holds_only_go_primitives() => {
                Ok((&part.value).into())
            }
            (Val::Reflected(part), _) => fail(format!(
                "unsupported conversion to ref.Val: ({})",
                part.go_type()
            )),
            _ => Ok(value.clone()),
        }
    }

    /// After `convertField` in `k8s.io/apiserver/pkg/cel/mutation/dynamic`.
    pub(super) fn field(&mut self, value: &Val, depth: usize) -> Outcome {
        match value {
            Val::List(_, Origin::Built) | Val::Map(_, Origin::Built) => {
                self.members(value, depth, Self::value)
            }
            Val::JsonList(_) | Val::JsonMap(_) => Ok(value.clone()),
            Val::Reflected(part) if self.fields.enters(value) => Ok((&part.value).into()),
            _ if self.fields.enters(value) => self.members(value, depth, Self::field),
            Val::Optional(Some(inner)) if !is_foreign_collection(inner) => self.field(inner, depth),
            _ => self.value(value, depth),
        }
    }

    fn member(&mut self, member: &Val, depth: usize, step: Step) -> Outcome {
        self.values += 1;
        if depth > MAX_DEPTH || self.values > MAX_VALUES {
            return fail(too_large());
        }
        step(self, member, depth + 1)
    }

    fn members(&mut self, collection: &Val, depth: usize, step: Step) -> Outcome {
        if collection.is_list() {
            let items = collection
                .items()
                .map(|item| self.member(&item, depth, step));
            return Ok(Val::List(
                items.collect::<Result<_, _>>()?,
                Origin::Unwrapped,
            ));
        }
        let mut entries = Vec::new();
        for (key, member) in collection.entries() {
            let Val::String(key) = key else {
                return fail(format!("map key {key} is not a string"));
            };
            entries.push((key, self.member(&member, depth, step)?));
        }
        Ok(map_of(entries))
    }
}

fn map_of(entries: Vec<(Str, Val)>) -> Val {
    let keyed = entries
        .into_iter()
        .map(|(key, value)| (Key::String(key), value));
    Val::Map(Arc::new(BTreeMap::from_iter(keyed)), Origin::Unwrapped)
}
