//! Replaces, removes and inserts list items. Each list is visited once, whatever leads to it.

use std::cmp::Reverse;

use super::inserts::Inserts;
use super::narrow::is_hit;
use super::places::{Located, Visit, aliasing, loop_over};
use super::steps::{Step, looping, under};
use super::{PatchOperation, Pointer, PointerStep};
use crate::diagnostic::InternalError;
use crate::ir::{Expr, Frame, LoopVariables, Operator, Overlap, Ty, Write};
use crate::kubernetes::{Schema, Shape};
use crate::object::Str;

/// Below so many levels of structs, a list is not taken to survive a copy.
const MAX_COPY_DEPTH: usize = 8;

/// Deepest first, while the indexes that lead to a list still hold.
pub(super) fn resize(
    resizes: &[&Write],
    all: &[Write],
) -> Result<Vec<Step<PatchOperation>>, InternalError> {
    let located = resizes.iter().map(|write| {
        let (place, path) = write.resized_list()?;
        Some(Located { write, place, path })
    });
    let located = located
        .collect::<Option<_>>()
        .ok_or_else(|| InternalError::new("a resized list is no place"))?;
    let mut groups = aliasing(located);
    groups.sort_by_key(|group| Reverse(group.first().map(|first| first.path.steps.len())));
    let mut steps = Vec::new();
    for group in &groups {
        steps.extend(resize_one(group, all)?);
    }
    Ok(steps)
}

fn resize_one(
    group: &[Located<'_>],
    all: &[Write],
) -> Result<Vec<Step<PatchOperation>>, InternalError> {
    let Visit {
        frames,
        place: list,
    } = Visit::of(group)?;
    let writes: Vec<&Write> = group.iter().map(|each| each.write).collect();
    // Inside a loop, one operation for each list is far shorter than flattening one for each item.
    let is_rewritten = !frames.is_empty() && can_be_rewritten(&list, &writes, all);
    let inserts = Inserts::new(&writes, &list);
    let removals = writes
        .into_iter()
        .filter(|write| write.removes_item())
        .collect();
    let existing = Existing { list, removals };
    let mut steps = if is_rewritten {
        vec![existing.rewrite(&frames, &inserts)]
    } else {
        existing.change_in_place(&frames, &inserts)
    };
    steps.extend(inserts.steps(&frames, &existing));
    Ok(steps)
}

/// Whether a copy of the list's items loses nothing: no digit, and no other write.
fn can_be_rewritten(list: &Expr, own: &[&Write], all: &[Write]) -> bool {
    let Some((path, place)) = list.path().zip(list.field_schema()) else {
        return false;
    };
    let mut others = all
        .iter()
        .filter(|other| !own.iter().any(|write| std::ptr::eq(*write, *other)));
    !others.any(|other| matches!(other.path.overlap(&path), Overlap::Inside { .. }))
        && survives_copy(&place.schema, MAX_COPY_DEPTH)
}

/// A patch's numbers pass through doubles, which would turn a very large integer into a string.
fn survives_copy(schema: &Schema, depth: usize) -> bool {
    match &schema.shape {
        Shape::Int64 | Shape::Number | Shape::Any => false,
        Shape::List(inner, _) | Shape::Map(inner) => survives_copy(inner, depth),
        Shape::Struct(definition) => {
            depth > 0
                && !definition.keeps_unknown_fields
                && definition
                    .fields()
                    .iter()
                    .all(|field| survives_copy(&field.schema, depth - 1))
        }
        _ => true,
    }
}

/// The items that a list has when the policy starts.
pub(super) struct Existing<'w> {
    pub(super) list: Expr,
    removals: Vec<&'w Write>,
}

impl Existing<'_> {
    fn new_loop(&self) -> LoopVariables {
        match self.removals.as_slice() {
            [] => LoopVariables::new(&self.list, None, "existing"),
            removals => loop_over(&self.list, removals.iter().map(|write| &write.place)),
        }
    }

    /// Whether an item that stays is the same as this one.
    pub(super) fn has(&self, item: &Expr, by: &[Str]) -> Expr {
        if by.is_empty() && self.removals.is_empty() && !self.list.ty.holds_quantity() {
            return item.is_in(self.list.or_empty());
        }
        let variables = self.new_loop();
        let existing = variables.item.expr();
        variables.exists(Expr::all([
            existing.is_same_item(item, by),
            is_hit(&existing, &self.removals).not(),
        ]))
    }

    /// Writes the whole list anew, if an item goes or is replaced.
    fn rewrite(&self, frames: &[Frame], inserts: &Inserts) -> Step<PatchOperation> {
        let variables = self.new_loop();
        let existing = variables.item.expr();
        let is_removed = is_hit(&existing, &self.removals);
        let put = inserts.replacement(&existing);
        let items = variables.collect(is_removed.not(), put.or(existing));
        Step {
            frames: under(
                frames,
                variables.exists(Expr::some([is_removed, put.applies])),
            ),
            value: PatchOperation::Add {
                path: Pointer::to(&self.list),
                value: items,
            },
        }
    }

    /// Replaces and then removes single items.
    fn change_in_place(&self, frames: &[Frame], inserts: &Inserts) -> Vec<Step<PatchOperation>> {
        let variables = self.new_loop();
        let existing = variables.item.expr();
        let put = inserts.replacement(&existing);
        let mut steps = vec![Step {
            frames: under(&looping(frames, variables.clone()), put.applies),
            value: PatchOperation::Replace {
                path: Pointer::to(&existing),
                value: put.item,
            },
        }];
        if !self.removals.is_empty() {
            let indexes =
                variables.collect(is_hit(&existing, &self.removals), variables.key.expr());
            let removed = LoopVariables::of_values(&indexes, "gone", "index");
            // Each removal moves the later items up by one.
            let index = Expr::binary(
                Operator::Subtract,
                removed.item.expr(),
                removed.key.expr(),
                Ty::Int,
            );
            let path = Pointer::to(&self.list).then(PointerStep::Key(index));
            steps.push(Step {
                frames: looping(frames, removed),
                value: PatchOperation::Remove { path },
            });
        }
        steps
    }
}
