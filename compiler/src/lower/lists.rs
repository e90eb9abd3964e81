//! Replaces, removes and inserts list items. Each list is visited once, whichever statements lead to it.

use super::inserts::Inserts;
use super::places::{aliasing, is_hit, loop_over, pointer, segment, visit};
use super::steps::{Step, looping, under};
use crate::check::{Action, Frame, LoopVariables, Term, Ty, Write, overlap};
use crate::kubernetes::{Schema, Shape};
use crate::object::Str;

/// Deepest first, while the indexes that lead to a list still hold.
pub(super) fn resize(resizes: &[&Write], all: &[Write]) -> Vec<Step> {
    fn list_of(write: &Write) -> &Term {
        write.resized_list().unwrap_or(&write.place)
    }
    let mut groups = aliasing(resizes, list_of);
    groups.sort_by_key(|group| {
        std::cmp::Reverse(group.first().map(|write| list_of(write).lineage().len()))
    });
    let steps = |group: Vec<&Write>| {
        let (frames, list) = visit(&group.iter().map(|write| list_of(write)).collect::<Vec<_>>())?;
        let writes_inside = |other: &Write| {
            !group.iter().any(|own| std::ptr::eq(*own, other))
                && overlap(&other.place, &list).is_some_and(|depth| depth > 0)
        };
        let rewritable = !all.iter().any(writes_inside)
            && list
                .slot()
                .is_some_and(|slot| survives_copy(&slot.schema, 8));
        let (removals, inserts): (Vec<&Write>, Vec<&Write>) = group
            .iter()
            .partition(|write| matches!(write.action, Action::Remove));
        let existing = Existing { list, removals };
        let inserts = Inserts::new(&inserts, &existing.list);
        let mut steps = existing.change(&frames, &inserts, rewritable);
        steps.extend(inserts.steps(&frames, &existing));
        Some(steps)
    };
    groups.into_iter().filter_map(steps).flatten().collect()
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
    pub(super) list: Term,
    removals: Vec<&'w Write>,
}

impl Existing<'_> {
    fn each(&self) -> LoopVariables {
        match self.removals.as_slice() {
            [] => LoopVariables::new(&self.list, None, "existing"),
            removals => loop_over(&self.list, removals.iter().map(|write| &write.place)),
        }
    }

    /// Whether an item that stays is the same as this one.
    pub(super) fn has(&self, item: &Term, by: &[Str]) -> Term {
        if by.is_empty() && self.removals.is_empty() {
            return item.is_in(self.list.or_empty());
        }
        let each = self.each();
        each.exists(Term::all([
            each.item.is_same_item(item, by),
            is_hit(&each.item, &self.removals).not(),
        ]))
    }

    fn change(&self, frames: &[Frame], inserts: &Inserts, rewritable: bool) -> Vec<Step> {
        let (each, list) = (self.each(), &self.list);
        let removed = is_hit(&each.item, &self.removals);
        let (replaced, replacement) = inserts.replacement(&each.item);
        // Inside a loop, one operation for each list is far shorter than flattening one for each item.
        if rewritable && !frames.is_empty() {
            let items = each.collect(
                removed.not(),
                Term::choose(replaced.clone(), replacement, each.item.clone()),
            );
            let frames = under(frames, each.exists(Term::some([removed, replaced])));
            return vec![Step::one(
                frames,
                Term::patch("add", pointer(list, []), Some(items)),
            )];
        }
        let replacing = under(&[frames, &[looping(each.clone())]].concat(), replaced);
        let mut steps = vec![Step::one(
            replacing,
            Term::patch("replace", pointer(&each.item, []), Some(replacement)),
        )];
        if !self.removals.is_empty() {
            // Each removal moves the later items up by one.
            let index =
                LoopVariables::of_values(&each.collect(removed, each.key.clone()), "gone", "index");
            let moved = Term::call("_-_", vec![index.item.clone(), index.key.clone()], Ty::Int);
            steps.push(Step::one(
                [frames, &[looping(index)]].concat(),
                Term::patch("remove", pointer(list, segment(&moved)), None),
            ));
        }
        steps
    }
}
