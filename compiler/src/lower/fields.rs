//! Sets values, and removes fields and map entries. Of two writes to one place the later wins.

use std::cmp::Ordering;

use super::narrow::{Narrowed, OtherLoops, is_hit};
use super::places::{Located, Visit, aliasing};
use super::steps::{Step, collapsed, under};
use super::{PatchOperation, Pointer};
use crate::diagnostic::InternalError;
use crate::ir::{Action, Expr, Frame, Operator, Write, happens};

/// The writes that do not change a list's length, in the order of the program.
pub(super) struct FieldWrites<'w>(Vec<FieldWrite<'w>>);

enum FieldWrite<'w> {
    /// Limited to where it wins, or to where a later operation overwrites it anyway.
    Set {
        write: Box<Write>,
        value: &'w Expr,
    },
    /// One that nothing else can touch, under the frames in which it happens once.
    LoneRemoval {
        write: &'w Write,
        frames: Vec<Frame>,
    },
    ContestedRemoval(&'w Write),
}

impl<'w> FieldWrites<'w> {
    pub(super) fn new(writes: &[&'w Write]) -> Self {
        let classified = writes
            .iter()
            .enumerate()
            .map(|(position, write)| match &write.action {
                Action::Set { value, .. } => {
                    let frames = under(&write.frames, loses(write, position, writes).not());
                    FieldWrite::Set {
                        write: Box::new(Write {
                            frames,
                            ..Write::clone(write)
                        }),
                        value,
                    }
                }
                Action::Remove | Action::Insert(_) => removal(write, writes),
            });
        Self(classified.collect())
    }

    pub(super) fn sets(&self) -> impl Iterator<Item = &Write> {
        self.0.iter().filter_map(|each| match each {
            FieldWrite::Set { write, .. } => Some(&**write),
            FieldWrite::LoneRemoval { .. } | FieldWrite::ContestedRemoval(_) => None,
        })
    }

    pub(super) fn steps(&self) -> Result<Vec<Step<PatchOperation>>, InternalError> {
        let mut in_order = Vec::new();
        let mut contested = Vec::new();
        for each in &self.0 {
            match each {
                FieldWrite::Set { write, value } => in_order.push(set(write, value)),
                FieldWrite::LoneRemoval { write, frames } => {
                    in_order.push(remove(frames, &write.place))
                }
                FieldWrite::ContestedRemoval(write) => {
                    contested.push(Located {
                        write,
                        place: &write.place,
                        path: write.path.clone(),
                    });
                }
            }
        }
        // Removing twice fails, so each place is visited once. A `set` that stands is later.
        let mut steps = Vec::new();
        for group in aliasing(contested) {
            let Visit { frames, place } = Visit::of(&group)?;
            let removals: Vec<&Write> = group.iter().map(|each| each.write).collect();
            steps.push(remove(&under(&frames, is_hit(&place, &removals)), &place));
        }
        steps.extend(in_order);
        Ok(steps)
    }
}

fn compete(a: &Write, b: &Write) -> bool {
    !std::ptr::eq(a, b) && a.path.may_equal(&b.path) && !a.excludes(b)
}

/// Whether a write that the patch makes earlier comes later in the program, and so has to win.
fn loses(write: &Write, position: usize, all: &[&Write]) -> Expr {
    let rivals = all.iter().enumerate().filter(|(other, rival)| {
        (matches!(rival.action, Action::Remove) || *other < position) && compete(write, rival)
    });
    Expr::some(rivals.map(|(other, rival)| is_overtaken(write, rival, other.cmp(&position))))
}

/// Whether `rival` writes to the same place after `write` does. In one round, `in_source` decides.
fn is_overtaken(write: &Write, rival: &Write, in_source: Ordering) -> Expr {
    let narrowed = Narrowed::new(rival, &write.place, OtherLoops::GetNewVariables);
    let shared = write.frames_shared_with(rival).filter_map(Frame::as_loop);
    // The rounds of a loop over a map have no order, so there the source's order decides alone.
    let ordered: Vec<_> = shared.filter(|each| !each.is_unordered()).collect();
    let mut is_later = Expr::truth(in_source.is_gt());
    for variables in ordered.into_iter().rev() {
        let own_round = variables.key.expr();
        let their_round = own_round.substituted(&narrowed.substitutions);
        if their_round != own_round {
            let on_tie = Expr::all([their_round.equals(&own_round), is_later]);
            is_later = Expr::some([their_round.compare(Operator::Greater, own_round), on_tie]);
        }
    }
    happens(&narrowed.frames, is_later)
}

fn removal<'w>(write: &'w Write, all: &[&Write]) -> FieldWrite<'w> {
    let pointer = Pointer::to(&write.place);
    let frames = collapsed(&write.frames, |_, each| pointer.uses(each));
    let happens_once = frames
        .iter()
        .filter_map(Frame::as_loop)
        .all(|each| write.is_pinned_by(each));
    if happens_once && !all.iter().any(|other| compete(write, other)) {
        FieldWrite::LoneRemoval { write, frames }
    } else {
        FieldWrite::ContestedRemoval(write)
    }
}

fn set(write: &Write, value: &Expr) -> Step<PatchOperation> {
    let path = Pointer::to(&write.place);
    let value = value.clone();
    // Into a list, `add` would insert.
    let operation = if write.place.is_list_item() {
        PatchOperation::Replace { path, value }
    } else {
        PatchOperation::Add { path, value }
    };
    Step {
        frames: collapsed(&write.frames, |_, each| operation.uses(each)),
        value: operation,
    }
}

fn remove(frames: &[Frame], place: &Expr) -> Step<PatchOperation> {
    Step {
        frames: under(frames, place.presence()),
        value: PatchOperation::Remove {
            path: Pointer::to(place),
        },
    }
}
