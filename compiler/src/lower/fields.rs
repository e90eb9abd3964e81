//! Sets values, and removes fields and map entries. Of two writes to one place the later wins.

use super::places::{aliasing, is_hit, narrow, pointer, visit};
use super::steps::{Step, collapsed, happens, under};
use crate::check::{Action, Frame, Term, Ty, Write, are_exclusive, is_pinned, may_alias};

fn is_removal(write: &Write) -> bool {
    matches!(write.action, Action::Remove)
}

fn compete(a: &Write, b: &Write) -> bool {
    !std::ptr::eq(a, b) && may_alias(&a.place, &b.place) && !are_exclusive(a, b)
}

/// Whether `rival` writes to the same place after `write` does. Within one round, `stands_below` decides.
fn is_overtaken(write: &Write, rival: &Write, stands_below: bool) -> Term {
    let narrowed = narrow(&rival.frames, &rival.place, &write.place, true);
    let shared: Vec<&Frame> = write
        .frames
        .iter()
        .zip(&rival.frames)
        .take_while(|(a, b)| a.is_same(b))
        .map(|(own, _)| own)
        .collect();
    // The rounds of a loop over a map have no order, so there the order of the statements decides alone.
    let rounds = shared
        .into_iter()
        .filter_map(Frame::each)
        .filter(|each| !each.is_unordered());
    let is_later = rounds.rfold(Term::truth(stands_below), |on_tie, each| {
        match each.key.substituted(&narrowed.pairs) {
            same if same == each.key => on_tie,
            theirs => Term::some([
                theirs.compare(">", each.key.clone()),
                Term::all([theirs.equals(&each.key), on_tie]),
            ]),
        }
    });
    happens(&narrowed.frames, is_later)
}

/// For each write that is a `set` or `default`: the write, limited to where the patch's order would not let it lose.
pub(super) fn winning_sets(writes: &[&Write]) -> Vec<Option<Write>> {
    let winning = |(index, write): (usize, &&Write)| {
        let rivals = writes
            .iter()
            .enumerate()
            .filter(|(at, rival)| (is_removal(rival) || *at < index) && compete(write, rival));
        let loses = Term::some(rivals.map(|(at, rival)| is_overtaken(write, rival, at > index)));
        (!is_removal(write)).then(|| Write {
            frames: under(&write.frames, loses.not()),
            ..(*write).clone()
        })
    };
    writes.iter().enumerate().map(winning).collect()
}

fn removal(frames: &[Frame], place: &Term) -> Step {
    Step::one(
        under(frames, place.presence()),
        Term::patch("remove", pointer(place, []), None),
    )
}

/// A removal that nothing else can touch, in its own loops.
fn lone_removal(write: &Write, writes: &[&Write]) -> Option<Step> {
    let path = pointer(&write.place, []);
    let frames = collapsed(&write.frames, |_, each| each.is_used_by(&path));
    let happens_once = frames
        .iter()
        .filter_map(Frame::each)
        .all(|each| is_pinned(&write.place, each));
    (happens_once && !writes.iter().any(|other| compete(write, other)))
        .then(|| removal(&frames, &write.place))
}

pub(super) fn write(writes: &[&Write], sets: &[Option<Write>]) -> Vec<Step> {
    let (mut in_order, mut contested) = (Vec::new(), Vec::new());
    for (write, set) in writes.iter().zip(sets) {
        if let Some(Write {
            frames,
            place,
            action: Action::Set { value, .. },
            ..
        }) = set
        {
            // Into a list, `add` would insert.
            let op = if place
                .parent()
                .is_some_and(|(owner, _)| matches!(owner.ty, Ty::List(_)))
            {
                "replace"
            } else {
                "add"
            };
            let operation = Term::patch(op, pointer(place, []), Some(value.clone()));
            in_order.push(Step::one(
                collapsed(frames, |_, each| each.is_used_by(&operation)),
                operation,
            ));
        } else if let Some(step) = lone_removal(write, writes) {
            in_order.push(step);
        } else {
            contested.push(*write);
        }
    }
    // Removing twice fails, so each place is visited once. A `set` that still stands is later than these.
    let once = |group: Vec<&Write>| {
        let (frames, place) = visit(&group.iter().map(|write| &write.place).collect::<Vec<_>>())?;
        Some(removal(&under(&frames, is_hit(&place, &group)), &place))
    };
    aliasing(&contested, |write| &write.place)
        .into_iter()
        .filter_map(once)
        .chain(in_order)
        .collect()
}
