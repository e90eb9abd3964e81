//! What `add` and `put` bring to one list.
//!
//! Among items that are the same, the first decides the position, and the last `put`, or else the first, the value.

use super::lists::Existing;
use super::places::{maybe, narrow, pointer, segment};
use super::steps::{Step, bind, collapsed, happens, interleaved, looping, under};
use crate::check::{Action, Frame, Insert, LoopVariables, Term, Ty, Write};
use crate::object::Str;

/// Each statement, in the terms of the list that is being visited.
pub(super) struct Inserts(Vec<(Vec<Frame>, Insert)>);

impl Inserts {
    pub(super) fn new(writes: &[&Write], list: &Term) -> Self {
        let narrowed = |write: &&Write| {
            let Action::Insert(insert) = &write.action else {
                return None;
            };
            let narrowed = narrow(&write.frames, &write.place, list, false);
            let item = insert.item.substituted(&narrowed.pairs);
            let is_shared = |id: usize| {
                writes
                    .iter()
                    .filter(|other| other.frames.iter().any(|frame| frame.id() == id))
                    .count()
                    > 1
            };
            let frames = collapsed(&narrowed.frames, |id, each| {
                each.is_used_by(&item) || (is_shared(id) && !each.is_unordered())
            });
            Some((
                frames,
                Insert {
                    item,
                    ..insert.clone()
                },
            ))
        };
        Self(writes.iter().filter_map(narrowed).collect())
    }

    fn has_loops(&self) -> bool {
        self.0
            .iter()
            .flat_map(|(frames, _)| frames)
            .any(|frame| frame.each().is_some())
    }

    /// Where there are loops, the checker has made sure that all statements have the same.
    fn by(&self) -> &[Str] {
        self.0.first().map_or(&[], |(_, insert)| &insert.by)
    }

    fn same(&self, a: &Term, b: &Term) -> Term {
        a.is_same_item(b, self.by())
    }

    /// The values of the statements for which `value` gives one, in the order in which they run.
    fn listed(&self, name: &str, value: impl Fn(&Insert) -> Option<Term>) -> Term {
        let steps: Vec<Step> = self
            .0
            .iter()
            .filter_map(|(frames, insert)| Some(Step::one(frames.clone(), value(insert)?)))
            .collect();
        interleaved(&steps).named(name)
    }

    /// Whether a `put` has an item that is the same as this one, and if so the last such item.
    pub(super) fn replacement(&self, item: &Term) -> (Term, Term) {
        self.replacement_from(0, item)
    }

    fn replacement_from(&self, start: usize, item: &Term) -> (Term, Term) {
        let puts = self
            .0
            .iter()
            .skip(start)
            .filter(|(_, insert)| insert.replaces);
        if self.has_loops() && puts.clone().next().is_some() {
            let put = LoopVariables::of_values(
                &self.listed("puts", |insert| {
                    insert.replaces.then(|| insert.item.clone())
                }),
                "n",
                "put",
            );
            let same = self.same(&put.item, item);
            let last =
                put.collect(same.clone(), put.item.clone())
                    .method("last", Vec::new(), Ty::Any);
            return (put.exists(same), last.method("value", Vec::new(), Ty::Any));
        }
        puts.fold(
            (Term::truth(false), item.clone()),
            |(earlier, value), (frames, put)| {
                let applies = happens(frames, item.is_same_item(&put.item, &put.by));
                let value = if earlier.is(false) {
                    put.item.clone()
                } else {
                    Term::choose(applies.clone(), put.item.clone(), value)
                };
                (Term::some([earlier, applies]), value)
            },
        )
    }

    fn winner(&self, start: usize, item: &Term) -> Term {
        let (replaced, replacement) = self.replacement_from(start, item);
        Term::choose(replaced, replacement, item.clone())
    }

    pub(super) fn steps(&self, visiting: &[Frame], existing: &Existing<'_>) -> Vec<Step> {
        if self.has_loops() {
            return [true, false]
                .into_iter()
                .filter_map(|first| self.looped(visiting, existing, first))
                .collect();
        }
        let (mut prepended, mut appended) = (Vec::new(), Vec::new());
        for (
            index,
            (
                frames,
                Insert {
                    item, by, first, ..
                },
            ),
        ) in self.0.iter().enumerate()
        {
            let earlier = self
                .0
                .iter()
                .take(index)
                .map(|(frames, other)| happens(frames, other.item.is_same_item(item, by)));
            let is_new = Term::some(earlier.chain([existing.has(item, by)])).not();
            let path = pointer(
                &existing.list,
                [Term::text(if *first { "/0" } else { "/-" })],
            );
            let frames = under(visiting, happens(frames, is_new));
            let step = Step::one(
                frames,
                Term::patch("add", path, Some(self.winner(index + 1, item))),
            );
            if *first {
                prepended.insert(0, step)
            } else {
                appended.push(step)
            }
        }
        [prepended, appended].concat()
    }

    /// Inserts the items for one end of the list. Where both ends get some, each item carries its end along.
    fn looped(&self, visiting: &[Frame], existing: &Existing<'_>, first: bool) -> Option<Step> {
        self.0.iter().find(|(_, insert)| insert.first == first)?;
        let is_tagged = self.0.iter().any(|(_, insert)| insert.first != first);
        let tagged = |insert: &Insert| {
            Term::record(vec![
                (Term::text("first"), Term::truth(insert.first)),
                (Term::text("item"), insert.item.clone()),
            ])
        };
        let item_of = |entry: &Term| {
            if is_tagged {
                entry.known(Term::text("item"), Ty::Any)
            } else {
                entry.clone()
            }
        };
        let entries = self.listed("items", |insert| {
            Some(if is_tagged {
                tagged(insert)
            } else {
                insert.item.clone()
            })
        });
        let new_items = |entries: &Term| {
            let (entry, other) = (
                LoopVariables::of_values(entries, "n", "item"),
                LoopVariables::of_values(entries, "m", "other"),
            );
            let item = item_of(&entry.item);
            let at_this_end = is_tagged
                .then(|| maybe(&entry.item, Term::text("first")).equals(&Term::truth(first)));
            let is_repeat = other.exists(Term::all([
                other.key.compare("<", entry.key.clone()),
                self.same(&item_of(&other.item), &item),
            ]));
            let is_new = Term::all(
                at_this_end
                    .into_iter()
                    .chain([existing.has(&item, self.by()).not(), is_repeat.not()]),
            );
            entry.collect(is_new, self.winner(0, &item))
        };
        let new = LoopVariables::of_values(
            &if entries.is_open() {
                bind("items", entries, new_items)
            } else {
                new_items(&entries)
            },
            "n",
            "item",
        );
        let position = if first {
            segment(&new.key).to_vec()
        } else {
            vec![Term::text("/-")]
        };
        let operation = Term::patch(
            "add",
            pointer(&existing.list, position),
            Some(new.item.clone()),
        );
        Some(Step::one([visiting, &[looping(new)]].concat(), operation))
    }
}
