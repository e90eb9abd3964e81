//! Evaluates a run of selections and indexes.

use std::sync::Arc;

use super::Evaluation;
use crate::cel::environment::is_object_type;
use crate::cel::node::Qualifier;
use crate::cel::unwrap::{FieldDepth, Unwrapper};
use crate::cel::value::{Key, fail};
use crate::cel::{Fault, Node, Opaque, Val};
use crate::object::Value;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Goal {
    Value,
    /// For `has`, in which the last step may find nothing.
    Presence,
}

/// Where a path leads.
pub(super) struct Found {
    pub(super) value: Option<Val>,
    /// Whether it went through an optional, so that its result is one.
    pub(super) is_optional: bool,
}

impl Evaluation<'_> {
    pub(super) fn path(
        &mut self,
        base: &Node,
        steps: &[Qualifier],
        goal: Goal,
    ) -> Result<Found, Fault> {
        let (mut current, mut is_optional) = match self.uncharged(base)? {
            Val::Optional(None) => {
                return Ok(Found {
                    value: None,
                    is_optional: true,
                });
            }
            Val::Optional(Some(inner)) => (Arc::unwrap_or_clone(inner), true),
            other => (other, false),
        };
        let mut rest = steps;
        while let Some((step, after)) = rest.split_first() {
            if let Some((found, taken)) = walk_fields(&current, rest) {
                let (walked, after) = rest.split_at(taken);
                is_optional |= walked.iter().any(|step| step.optional);
                self.cost += taken as u64;
                current = found.into();
                rest = after;
                continue;
            }
            is_optional |= step.optional;
            let key = self.uncharged(&step.key)?;
            let tested = goal == Goal::Presence && after.is_empty();
            let found = match step.of_object {
                // A field that is not there reads as null.
                Some(depth) if !is_optional && !tested => self
                    .object_field(&current, &key, depth)?
                    .or(Some(Val::Null)),
                Some(depth) => self.object_field(&current, &key, depth)?,
                None => qualify(&current, &key)?,
            };
            self.cost += u64::from(found.is_some() || tested);
            current = match found {
                Some(found) => found,
                None if is_optional || tested => {
                    return Ok(Found {
                        value: None,
                        is_optional,
                    });
                }
                None if current.is_list() => return fail(format!("index out of bounds: {key}")),
                None => return fail(format!("no such key: {key}")),
            };
            rest = after;
        }
        Ok(Found {
            value: Some(current),
            is_optional,
        })
    }

    /// The server makes a Go map of the whole object, and looks in that.
    fn object_field(
        &mut self,
        object: &Val,
        key: &Val,
        depth: FieldDepth,
    ) -> Result<Option<Val>, Fault> {
        let mut unwrapper = Unwrapper::new(depth);
        let field = unwrapper.read(object, key);
        self.bytes_built += unwrapper.values * size_of::<Val>();
        field
    }
}

/// Follows as many constant field names as are present, without touching a reference count on the
/// way.
fn walk_fields<'v>(start: &'v Val, steps: &[Qualifier]) -> Option<(&'v Value, usize)> {
    let Val::JsonMap(map) = start else {
        return None;
    };
    let (first, rest) = steps.split_first()?;
    let mut found = (map.get(first.key.as_text()?)?, 1);
    for step in rest {
        match step.key.as_text().and_then(|key| found.0.get(key)) {
            Some(next) => found = (next, found.1 + 1),
            None => break,
        }
    }
    Some(found)
}

fn qualify(owner: &Val, key: &Val) -> Result<Option<Val>, Fault> {
    if Key::new(key).is_err() {
        return fail(format!("invalid qualifier type: {}", key.type_name()));
    }
    if owner.is_list() {
        return match key.as_whole_number() {
            Some(index) => {
                let item = index.try_into().ok().and_then(|index| owner.item(index));
                if item.is_some() {
                    owner.check_index(key)?;
                }
                Ok(item)
            }
            None => fail(format!(
                "unsupported index type '{}' in list",
                key.type_name()
            )),
        };
    }
    owner.check_key(key)?;
    Ok(match (owner.opaque(), key) {
        // Only its type knows how to look into an `Object{…}`.
        (Some(Opaque::Struct(name, _)), _) if is_object_type(name) => None,
        (Some(Opaque::Struct(_, fields)), Val::String(key)) => fields
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.clone()),
        _ => owner.find(key),
    })
}
