//! What has to be there for a write to reach its place, and how to visit several places at once.

use super::steps::looping;
use crate::diagnostic::InternalError;
use crate::ir::{Expr, ExprKind, Frame, LoopVariables, Path, Ty, Write};

/// Whether a list item or map entry is there. A loop's item is, even as a null.
pub(super) fn exists(place: &Expr) -> Expr {
    if place.as_variable().is_some() {
        Expr::truth(true)
    } else {
        place.presence()
    }
}

/// The owners on the way to a write's place. For an insert, the list is the last of them.
pub(super) struct Owners<'w> {
    /// The last root, list item or loop variable, which is never created.
    pub(super) fixed: &'w Expr,
    /// Those below it, which are created if they are missing. The shallowest first.
    pub(super) creatable: Vec<&'w Expr>,
}

impl<'w> Owners<'w> {
    pub(super) fn of(write: &'w Write) -> Self {
        let mut owner = match write.place.parent() {
            Some((owner, _)) if !write.is_insert() => owner,
            _ => &write.place,
        };
        let mut creatable = Vec::new();
        while let Some((next, _)) = owner.parent()
            && owner.as_variable().is_none()
            && !owner.is_list_item()
        {
            creatable.insert(0, owner);
            owner = next;
        }
        Self {
            fixed: owner,
            creatable,
        }
    }
}

/// Whether the keys have values and nothing stands in the way.
pub(super) fn is_reachable(write: &Write) -> Expr {
    let Owners { fixed, creatable } = Owners::of(write);
    let mut tests: Vec<Expr> = write.place.keys().into_iter().map(Expr::presence).collect();
    tests.push(fixed.presence());
    // Where no schema says what an owner is, the object may hold a number or a string there.
    for owner in [fixed].into_iter().chain(creatable) {
        if owner.field_schema().is_some_and(|schema| schema.is_any()) {
            tests.push(Expr::some([
                owner.presence().not(),
                owner.has_type_of(Expr::empty_like(&owner.ty)),
            ]));
        }
    }
    Expr::all(tests)
}

/// A write, and the place that it is grouped by.
pub(super) struct Located<'w> {
    pub(super) write: &'w Write,
    pub(super) place: &'w Expr,
    pub(super) path: Path,
}

/// Groups such that two writes that may have the same place are in one. Program order is kept.
pub(super) fn aliasing(writes: Vec<Located<'_>>) -> Vec<Vec<Located<'_>>> {
    let mut groups: Vec<Vec<(usize, Located<'_>)>> = Vec::new();
    for (index, write) in writes.into_iter().enumerate() {
        let touched = groups.extract_if(.., |group| {
            group
                .iter()
                .any(|(_, other)| other.path.may_equal(&write.path))
        });
        let mut merged: Vec<_> = touched.flatten().collect();
        merged.sort_by_key(|(index, _)| *index);
        merged.push((index, write));
        groups.push(merged);
    }
    groups.sort_by_key(|group| group.first().map(|(index, _)| *index));
    groups
        .into_iter()
        .map(|group| group.into_iter().map(|(_, write)| write).collect())
        .collect()
}

/// A loop over `owner`, with the names that the author gave to a loop that leads to one of `items`.
pub(super) fn loop_over<'e>(
    owner: &Expr,
    items: impl IntoIterator<Item = &'e Expr>,
) -> LoopVariables {
    let named = items.into_iter().find_map(|item| {
        let (_, key) = item.parent()?;
        key.as_variable().zip(item.as_variable())
    });
    match named {
        Some((key, item)) => LoopVariables::new(owner, Some(&key.name), &item.name),
        None => LoopVariables::new(owner, None, "item"),
    }
}

/// Loops that come once to each place that any of a group's places can be.
pub(super) struct Visit {
    pub(super) frames: Vec<Frame>,
    /// In terms of those loops.
    pub(super) place: Expr,
}

impl Visit {
    pub(super) fn of(group: &[Located<'_>]) -> Result<Self, InternalError> {
        let lineages: Vec<Vec<&Expr>> = group.iter().map(|each| each.place.lineage()).collect();
        let Some((root, steps)) = lineages.first().and_then(|first| first.split_first()) else {
            return Err(InternalError::new("a group of writes is empty"));
        };
        let mut visit = Self {
            frames: Vec::new(),
            place: (*root).clone(),
        };
        for (depth, step) in (1..).zip(steps) {
            let level: Vec<&Expr> = lineages
                .iter()
                .filter_map(|lineage| lineage.get(depth).copied())
                .collect();
            visit.descend(step, &level)?;
        }
        Ok(visit)
    }

    /// Goes down to `step`, or to every member if the places in `level` may differ from it.
    fn descend(&mut self, step: &Expr, level: &[&Expr]) -> Result<(), InternalError> {
        let (_, key) = step
            .parent()
            .ok_or_else(|| InternalError::new("a step of a place has no owner"))?;
        let is_same_for_all = level
            .iter()
            .all(|other| other.parent().is_some_and(|(_, own)| own == key));
        let owner = self.place.clone();
        self.place = match &step.bare().kind {
            ExprKind::Member {
                presence, notation, ..
            } if is_same_for_all && !key.is_open() => {
                if self.frames.is_empty() {
                    step.clone()
                } else {
                    owner.member(key.clone(), *presence, *notation, step.ty.clone())
                }
            }
            _ => {
                // A struct that keeps unknown fields can be looped over as a map.
                let is_collection = matches!(key.ty, Ty::Int) || owner.ty.is_map();
                let owner = if is_collection {
                    owner
                } else {
                    owner.typed(Ty::map(Ty::Any))
                };
                let variables = loop_over(&owner, level.iter().copied());
                let item = variables.item.expr().typed(step.ty.clone());
                self.frames = looping(&self.frames, variables);
                item
            }
        };
        Ok(())
    }
}
