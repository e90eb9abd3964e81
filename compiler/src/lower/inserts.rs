//! What `add` and `put` bring to one list.
//!
//! Among items that are the same, the first decides the position. The last `put`, or else the
//! first `add`, decides the value.

use super::lists::Existing;
use super::narrow::{Narrowed, OtherLoops};
use super::sequence::SharedLoops;
use super::steps::{Step, collapsed, looping, under};
use super::{PatchOperation, Pointer, PointerStep, Sequence};
use crate::ir::{
    Action, Expr, Frame, FrameId, Function, Insert, LoopVariables, Operator, Ty, Write, happens,
};
use crate::object::Str;

/// Each statement, in the terms of the list that is being visited.
pub(super) struct Inserts(Vec<Step<Insert>>);

/// The last `put` whose item is the same as some other item.
pub(super) struct Replacement {
    /// Whether there is one.
    pub(super) applies: Expr,
    pub(super) item: Expr,
}

impl Replacement {
    pub(super) fn or(&self, original: Expr) -> Expr {
        Expr::choose(self.applies.clone(), self.item.clone(), original)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum End {
    Front,
    Back,
}

impl End {
    fn of(insert: &Insert) -> Self {
        if insert.first {
            Self::Front
        } else {
            Self::Back
        }
    }
}

fn is_around_several(id: FrameId, inserts: &[&Write]) -> bool {
    let inside = inserts
        .iter()
        .filter(|write| write.is_insert() && write.frames.iter().any(|frame| frame.id() == id));
    inside.count() > 1
}

impl Inserts {
    /// Writes that are no inserts are passed over.
    pub(super) fn new(writes: &[&Write], list: &Expr) -> Self {
        let mut statements = Vec::new();
        for write in writes {
            let Action::Insert(insert) = &write.action else {
                continue;
            };
            let narrowed = Narrowed::new(write, list, OtherLoops::KeepVariables);
            let item = insert.item.substituted(&narrowed.substitutions);
            // A loop that the item does not use still decides how statements take turns.
            let frames = collapsed(&narrowed.frames, |id, each| {
                each.are_used_by(&item) || (is_around_several(id, writes) && !each.is_unordered())
            });
            statements.push(Step {
                frames,
                value: Insert {
                    item,
                    ..insert.clone()
                },
            });
        }
        Self(statements)
    }

    fn has_loops(&self) -> bool {
        self.0
            .iter()
            .flat_map(|step| &step.frames)
            .any(|frame| frame.as_loop().is_some())
    }

    /// Where there are loops, a lint has made sure that all statements have the same.
    fn by(&self) -> &[Str] {
        self.0.first().map_or(&[], |step| &step.value.by)
    }

    /// The values of the statements for which `value` gives one, in the order in which they run.
    fn listed(&self, name: &str, value: impl Fn(&Insert) -> Option<Expr>) -> Expr {
        let steps: Vec<Step<Expr>> = self
            .0
            .iter()
            .filter_map(|step| {
                Some(Step {
                    frames: step.frames.clone(),
                    value: value(&step.value)?,
                })
            })
            .collect();
        Sequence::of(&steps, SharedLoops::TakeTurns)
            .to_list()
            .typed(Ty::list(Ty::Any))
            .named(name)
    }

    pub(super) fn replacement(&self, item: &Expr) -> Replacement {
        if self.has_loops() && self.0.iter().any(|step| step.value.replaces) {
            self.replacement_in_loops(item)
        } else {
            self.replacement_from(0, item)
        }
    }

    fn replacement_in_loops(&self, item: &Expr) -> Replacement {
        let puts = self.listed("puts", |insert| {
            insert.replaces.then(|| insert.item.clone())
        });
        let put = LoopVariables::of_values(&puts, "n", "put");
        let is_same = put.item.expr().is_same_item(item, self.by());
        let last = put.collect(is_same.clone(), put.item.expr()).method(
            Function::LAST,
            Vec::new(),
            Ty::Any,
        );
        Replacement {
            applies: put.exists(is_same),
            item: last.method(Function::VALUE, Vec::new(), Ty::Any),
        }
    }

    /// Among the statements from `start` on, none of which is in a loop.
    fn replacement_from(&self, start: usize, item: &Expr) -> Replacement {
        let mut last = Replacement {
            applies: Expr::truth(false),
            item: item.clone(),
        };
        for Step { frames, value: put } in
            self.0.iter().skip(start).filter(|step| step.value.replaces)
        {
            let applies = happens(frames, item.is_same_item(&put.item, &put.by));
            last.item = if last.applies.is_false() {
                put.item.clone()
            } else {
                Expr::choose(applies.clone(), put.item.clone(), last.item)
            };
            last.applies = Expr::some([last.applies, applies]);
        }
        last
    }

    pub(super) fn steps(
        &self,
        visiting: &[Frame],
        existing: &Existing<'_>,
    ) -> Vec<Step<PatchOperation>> {
        if !self.has_loops() {
            return self.one_by_one(visiting, existing);
        }
        [End::Front, End::Back]
            .into_iter()
            .filter(|end| self.0.iter().any(|step| End::of(&step.value) == *end))
            .map(|end| self.all_at(end, visiting, existing))
            .collect()
    }

    /// An operation for each statement.
    fn one_by_one(&self, visiting: &[Frame], existing: &Existing<'_>) -> Vec<Step<PatchOperation>> {
        let mut prepended = Vec::new();
        let mut appended = Vec::new();
        for (
            index,
            Step {
                frames,
                value: insert,
            },
        ) in self.0.iter().enumerate()
        {
            let Insert { item, by, .. } = insert;
            let earlier = self.0.iter().take(index);
            let is_repeat =
                earlier.map(|step| happens(&step.frames, step.value.item.is_same_item(item, by)));
            let is_new = Expr::some(is_repeat.chain([existing.has(item, by)])).not();
            let position = match End::of(insert) {
                End::Front => PointerStep::Key(Expr::int(0)),
                End::Back => PointerStep::EndOfList,
            };
            let step = Step {
                frames: under(visiting, happens(frames, is_new)),
                value: PatchOperation::Add {
                    path: Pointer::to(&existing.list).then(position),
                    value: self.replacement_from(index + 1, item).or(item.clone()),
                },
            };
            // Each goes in at the very front, so the last statement's has to go first.
            match End::of(insert) {
                End::Front => prepended.insert(0, step),
                End::Back => appended.push(step),
            }
        }
        prepended.extend(appended);
        prepended
    }

    /// One loop over all the new items for one end of the list.
    fn all_at(
        &self,
        end: End,
        visiting: &[Frame],
        existing: &Existing<'_>,
    ) -> Step<PatchOperation> {
        // An item may repeat one for the other end, so then each carries its end along.
        let tag = self
            .0
            .iter()
            .any(|step| End::of(&step.value) != end)
            .then_some(end);
        let entries = self.listed("items", |insert| {
            Some(if tag.is_some() {
                tagged(insert)
            } else {
                insert.item.clone()
            })
        });
        // The entries are gone over twice. A policy's variable can hold them only outside loops.
        let new_items = if entries.is_open() {
            entries.bind("items", |entries| self.new_items(entries, tag, existing))
        } else {
            self.new_items(&entries, tag, existing)
        };
        let new = LoopVariables::of_values(&new_items, "n", "item");
        let position = match end {
            End::Front => PointerStep::Key(new.key.expr()),
            End::Back => PointerStep::EndOfList,
        };
        let value = PatchOperation::Add {
            path: Pointer::to(&existing.list).then(position),
            value: new.item.expr(),
        };
        Step {
            frames: looping(visiting, new),
            value,
        }
    }

    /// The items that go in. With a `tag`, the entries are tagged, and only that end is wanted.
    fn new_items(&self, entries: &Expr, tag: Option<End>, existing: &Existing<'_>) -> Expr {
        let entry = LoopVariables::of_values(entries, "n", "item");
        let other = LoopVariables::of_values(entries, "m", "other");
        let [item, other_item] = [&entry, &other].map(|variables| match tag {
            Some(_) => variables.item.expr().known(Expr::text("item"), Ty::Any),
            None => variables.item.expr(),
        });
        let is_for_this_end = tag.map(|end| {
            entry
                .item
                .expr()
                .optional_field("first")
                .typed(Ty::Bool)
                .equals(&Expr::truth(end == End::Front))
        });
        let is_repeat = other.exists(Expr::all([
            other.key.expr().compare(Operator::Less, entry.key.expr()),
            other_item.is_same_item(&item, self.by()),
        ]));
        let is_new = [existing.has(&item, self.by()).not(), is_repeat.not()];
        entry.collect(
            Expr::all(is_for_this_end.into_iter().chain(is_new)),
            self.replacement(&item).or(item),
        )
    }
}

fn tagged(insert: &Insert) -> Expr {
    Expr::record(vec![
        (Expr::text("first"), Expr::truth(insert.first)),
        (Expr::text("item"), insert.item.clone()),
    ])
}
