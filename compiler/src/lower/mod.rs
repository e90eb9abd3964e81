//! Turns a policy's statements into expressions: one list of patch operations, and one test for each `require`.
//!
//! It cannot fail, since the author's mistakes were reported by `check`. The operations come in an order in which
//! each finds the object as it expects: missing parents, then fields, then lists from the deepest to the shallowest.

mod fields;
mod inserts;
mod lists;
mod parents;
mod places;
mod requires;
mod steps;

pub(crate) use requires::{changes_only_finalizers, validation};
pub(crate) use steps::{flattened, happens};

use crate::check::{Action, Term, Ty, Write};

pub(crate) fn patch(writes: &[Write]) -> Term {
    let writes: Vec<Write> = writes.iter().map(effective).collect();
    let (resizes, fields): (Vec<&Write>, Vec<&Write>) = writes
        .iter()
        .partition(|write| write.resized_list().is_some());
    let sets = fields::winning_sets(&fields);
    let creators = sets.iter().flatten().chain(
        resizes
            .iter()
            .copied()
            .filter(|write| write.value().is_some()),
    );
    let phases = [
        parents::create(creators),
        fields::write(&fields, &sets),
        lists::resize(&resizes, &writes),
    ];
    steps::sequence(&phases.concat())
}

/// The write under one more condition: that it has a value and a place to go to.
pub(crate) fn effective(write: &Write) -> Write {
    let place = &write.place;
    let is_item = place
        .parent()
        .is_some_and(|(owner, _)| matches!(owner.ty, Ty::List(_)));
    let mut tests = vec![places::is_reachable(
        place,
        matches!(write.action, Action::Insert(_)),
    )];
    match &write.action {
        Action::Set {
            value,
            only_if_absent,
        } => {
            tests.extend(is_item.then(|| places::exists(place)));
            tests.extend(only_if_absent.then(|| place.presence().not()));
            tests.push(value.presence());
        }
        Action::Insert(insert) => tests.push(insert.item.presence()),
        Action::Remove => {}
    }
    Write {
        frames: steps::under(&write.frames, Term::all(tests)),
        ..write.clone()
    }
}
