//! Creates the owners that writes need and the object lacks.

use super::places::Owners;
use super::steps::{Step, are_entered, split_after, under};
use super::{PatchOperation, Pointer};
use crate::ir::{Expr, Frame, Write};

struct Parent<'w> {
    place: &'w Expr,
    /// The loops that lead to it, and the conditions between them.
    frames: &'w [Frame],
    /// For each write below it, whether that happens.
    needed_if: Vec<Expr>,
}

impl Parent<'_> {
    fn is(&self, place: &Expr, frames: &[Frame]) -> bool {
        self.place == place
            && self.frames.len() == frames.len()
            && self
                .frames
                .iter()
                .zip(frames)
                .all(|(own, theirs)| own.is_same(theirs))
    }

    fn step(self) -> Step<PatchOperation> {
        let is_wanted = Expr::all([self.place.presence().not(), Expr::some(self.needed_if)]);
        Step {
            frames: under(self.frames, is_wanted),
            value: PatchOperation::Add {
                path: Pointer::to(self.place),
                value: Expr::empty_like(&self.place.ty),
            },
        }
    }
}

/// Shallowest first. Nothing is in a new parent yet, so creating one twice does no harm.
pub(super) fn create<'w>(writes: impl Iterator<Item = &'w Write>) -> Vec<Step<PatchOperation>> {
    let mut parents: Vec<Parent<'w>> = Vec::new();
    for write in writes {
        let Owners { fixed, creatable } = Owners::of(write);
        let may_be_missing = creatable
            .into_iter()
            .filter(|place| place.presence() != fixed.presence());
        for place in may_be_missing {
            let pointer = Pointer::to(place);
            let (frames, rest) = split_after(&write.frames, |_, each| pointer.uses(each));
            let needed = are_entered(rest);
            match parents.iter_mut().find(|known| known.is(place, frames)) {
                Some(known) => known.needed_if.push(needed),
                None => parents.push(Parent {
                    place,
                    frames,
                    needed_if: vec![needed],
                }),
            }
        }
    }
    parents.sort_by_cached_key(|parent| parent.place.lineage().len());
    parents.into_iter().map(Parent::step).collect()
}
