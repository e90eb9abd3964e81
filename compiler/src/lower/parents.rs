//! Creates the owners that writes need and the object lacks.

use super::places::{empty_like, owners, pointer};
use super::steps::{Step, happens, split_after, under};
use crate::check::{Action, Frame, Term, Write};

struct Parent<'w> {
    place: &'w Term,
    depth: usize,
    /// The loops that lead to it, and the conditions between them.
    frames: &'w [Frame],
    needed: Vec<Term>,
}

/// Shallowest first. Nothing is in a new parent yet, so creating one twice does no harm.
pub(super) fn create<'w>(writes: impl Iterator<Item = &'w Write>) -> Vec<Step> {
    let mut parents: Vec<Parent<'w>> = Vec::new();
    for write in writes {
        let owners = owners(&write.place, matches!(write.action, Action::Insert(_)));
        let Some((fixed, created)) = owners.split_first() else {
            continue;
        };
        for place in created
            .iter()
            .copied()
            .filter(|place| place.presence() != fixed.presence())
        {
            let path = pointer(place, []);
            let (frames, rest) = split_after(&write.frames, |_, each| each.is_used_by(&path));
            let needed = happens(rest, Term::truth(true));
            let is_known = |known: &&mut Parent<'_>| {
                known.place == place
                    && known.frames.len() == frames.len()
                    && known.frames.iter().zip(frames).all(|(a, b)| a.is_same(b))
            };
            match parents.iter_mut().find(is_known) {
                Some(known) => known.needed.push(needed),
                None => parents.push(Parent {
                    place,
                    depth: place.lineage().len(),
                    frames,
                    needed: vec![needed],
                }),
            }
        }
    }
    parents.sort_by_key(|parent| parent.depth);
    let step = |Parent {
                    place,
                    frames,
                    needed,
                    ..
                }: Parent<'_>| {
        let frames = under(
            frames,
            Term::all([place.presence().not(), Term::some(needed)]),
        );
        Step::one(
            frames,
            Term::patch("add", pointer(place, []), Some(empty_like(place))),
        )
    };
    parents.into_iter().map(step).collect()
}
