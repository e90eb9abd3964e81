//! Places as JSON Pointers, and the question of which statements write to a given place.

use super::steps::{condition, happens, looping, under};
use crate::check::{Form, Frame, LoopVariables, Presence, Term, Ty, Write, may_alias};
use crate::kubernetes::Shape;

/// The pointer to `place`, followed by `rest`.
pub(super) fn pointer(place: &Term, rest: impl IntoIterator<Item = Term>) -> Term {
    fn is_pod(term: &Term) -> bool {
        match term.shape() {
            (Form::Named(_), [inner]) => is_pod(inner),
            (form, _) => *form == Form::Pod,
        }
    }
    let mut pieces = Vec::new();
    for step in place.lineage() {
        if is_pod(step) {
            pieces = vec![Term::new(Form::PodPointer, Vec::new(), Ty::String)];
        } else if let Some((_, key)) = step.parent() {
            pieces.extend(segment(key));
        }
    }
    Term::concat(pieces.into_iter().chain(rest), Ty::String)
}

pub(super) fn segment(key: &Term) -> [Term; 2] {
    let function = if matches!(key.ty, Ty::Int) {
        "string"
    } else {
        "jsonpatch.escapeKey"
    };
    [
        Term::text("/"),
        Term::call(function, vec![key.clone()], Ty::String),
    ]
}

fn is_loop_item(term: &Term) -> bool {
    matches!(term.bare().form, Form::Variable(_))
}

/// Whether a list item or map entry is there, even as a null.
pub(super) fn exists(place: &Term) -> Term {
    if is_loop_item(place) {
        Term::truth(true)
    } else {
        place.presence()
    }
}

/// What must hold a write to `place`: the last list item or loop variable on the way, which is never created, and
/// then the owners that are created if they are missing. For an insert, the list itself is the last of them.
pub(super) fn owners(place: &Term, inserts: bool) -> Vec<&Term> {
    let mut lineage = place.lineage();
    lineage.truncate(lineage.len() - usize::from(!inserts));
    let is_fixed = |step: &&Term| {
        is_loop_item(step)
            || step
                .parent()
                .is_none_or(|(owner, _)| matches!(owner.ty, Ty::List(_)))
    };
    lineage.split_off(lineage.iter().rposition(is_fixed).unwrap_or(0))
}

pub(super) fn empty_like(owner: &Term) -> Term {
    if matches!(owner.ty, Ty::List(_)) {
        Term::list(Vec::new())
    } else {
        Term::record(Vec::new())
    }
}

/// Whether the keys have values and nothing stands in the way.
pub(super) fn is_reachable(place: &Term, inserts: bool) -> Term {
    let owners = owners(place, inserts);
    let keys = place
        .place()
        .unwrap_or_default()
        .into_iter()
        .map(Term::presence);
    let unknown = owners.iter().filter(|owner| {
        owner
            .slot()
            .is_some_and(|slot| matches!(slot.schema.shape, Shape::Any))
    });
    let holds_other_type = unknown.map(|owner| {
        let [found, wanted] = [(*owner).clone(), empty_like(owner)]
            .map(|value| Term::call("type", vec![value], Ty::Any));
        Term::some([owner.presence().not(), found.equals(&wanted)])
    });
    Term::all(
        keys.chain(owners.first().map(|fixed| fixed.presence()))
            .chain(holds_other_type),
    )
}

/// Splits writes into groups, such that two that may have the same `place` are in one. Program order is kept.
pub(super) fn aliasing<'w>(
    writes: &[&'w Write],
    place: impl Fn(&Write) -> &Term,
) -> Vec<Vec<&'w Write>> {
    let mut groups: Vec<Vec<(usize, &Write)>> = Vec::new();
    for (index, write) in writes.iter().copied().enumerate() {
        let touches = |group: &mut Vec<(usize, &Write)>| {
            group
                .iter()
                .any(|(_, other)| may_alias(place(other), place(write)))
        };
        let mut merged: Vec<_> = groups
            .extract_if(.., touches)
            .flatten()
            .chain([(index, write)])
            .collect();
        merged.sort_by_key(|(index, _)| *index);
        groups.push(merged);
    }
    groups.sort_by_key(|group| group.first().map(|(index, _)| *index));
    groups
        .into_iter()
        .map(|group| group.into_iter().map(|(_, write)| write).collect())
        .collect()
}

/// The names that the author gave to the key and item of a loop that leads to one of these steps.
pub(super) fn loop_over<'t>(
    owner: &Term,
    steps: impl IntoIterator<Item = &'t Term>,
) -> LoopVariables {
    let name = |term: &Term| {
        if let Form::Variable(variable) = &term.bare().form {
            Some(variable.name.clone())
        } else {
            None
        }
    };
    let named = steps
        .into_iter()
        .find_map(|step| Some((name(step.parent()?.1)?, name(step)?)));
    match named {
        Some((key, item)) => LoopVariables::new(owner, Some(&key), &item),
        None => LoopVariables::new(owner, None, "item"),
    }
}

/// Loops that visit each place that any of `places` can be, once, and the place in their terms.
pub(super) fn visit(places: &[&Term]) -> Option<(Vec<Frame>, Term)> {
    let lineages: Vec<Vec<&Term>> = places.iter().map(|place| place.lineage()).collect();
    let (root, steps) = lineages.first()?.split_first()?;
    let (mut frames, mut current) = (Vec::new(), (*root).clone());
    for (depth, step) in (1..).zip(steps) {
        let level = || {
            lineages
                .iter()
                .filter_map(|lineage| lineage.get(depth).copied())
        };
        let key = step.parent()?.1;
        current = if key.is_open()
            || level().any(|other| other.parent().is_none_or(|(_, other)| other != key))
        {
            let owner = if matches!(key.ty, Ty::Int) || current.ty.is_map() {
                current
            } else {
                as_map(current)
            };
            let each = loop_over(&owner, level());
            frames.push(looping(each.clone()));
            each.item.typed(step.ty.clone())
        } else if frames.is_empty() {
            (*step).clone()
        } else {
            step.bare()
                .with_parts(vec![current, key.clone()])
                .typed(step.ty.clone())
        };
    }
    Some((frames, current))
}

fn as_map(open_struct: Term) -> Term {
    open_struct.typed(Ty::Map(Ty::Any.into()))
}

/// A statement's frames, narrowed to the rounds in which its place is some other place.
pub(super) struct Narrowed {
    pub(super) frames: Vec<Frame>,
    /// What has become of the statement's loop variables.
    pub(super) pairs: Vec<(Term, Term)>,
}

/// A loop that leads to the place is not run: its variables are known. With `rename` the others get new variables.
pub(super) fn narrow(frames: &[Frame], place: &Term, target: &Term, rename: bool) -> Narrowed {
    let steps: Vec<(&Term, &Term)> = place.lineage().into_iter().zip(target.lineage()).collect();
    let (mut narrowed, mut pairs) = (Vec::new(), Vec::new());
    for frame in frames {
        narrowed.push(match frame {
            Frame::If { id, test, holds } => Frame::If {
                id: *id,
                test: test.substituted(&pairs),
                holds: *holds,
            },
            Frame::Loop { id, each } => {
                let leads_here = |(step, _): &&(&Term, &Term)| {
                    step.parent()
                        .is_some_and(|(owner, key)| *key == each.key && *owner == each.range)
                };
                let uses_key = |(step, _): &&(&Term, &Term)| {
                    each.range.ty.is_map() && step.parent().is_some_and(|(_, key)| *key == each.key)
                };
                if let Some((goal, (_, key))) = steps
                    .iter()
                    .find(leads_here)
                    .and_then(|(_, goal)| Some((*goal, goal.parent()?)))
                {
                    pairs.extend([
                        (each.key.clone(), key.clone()),
                        (each.item.clone(), goal.clone()),
                    ]);
                    Frame::If {
                        id: *id,
                        test: exists(goal),
                        holds: true,
                    }
                } else if let Some((_, key)) = steps
                    .iter()
                    .find(uses_key)
                    .and_then(|(_, goal)| goal.parent())
                {
                    let (range, nullable) = (
                        each.range.substituted(&pairs),
                        !each.item.guards().is_empty(),
                    );
                    let entry = range.member(
                        key.clone(),
                        Presence {
                            optional: false,
                            nullable,
                        },
                        false,
                        each.item.ty.clone(),
                    );
                    pairs.extend([(each.key.clone(), key.clone()), (each.item.clone(), entry)]);
                    Frame::If {
                        id: *id,
                        test: key.is_in(range.or_empty()),
                        holds: true,
                    }
                } else {
                    let range = each.range.substituted(&pairs);
                    let [key, item] = [&each.key, &each.item].map(|variable| {
                        if rename {
                            variable.twin()
                        } else {
                            variable.clone()
                        }
                    });
                    pairs.extend([
                        (each.key.clone(), key.clone()),
                        (each.item.clone(), item.clone()),
                    ]);
                    Frame::Loop {
                        id: *id,
                        each: LoopVariables { range, key, item },
                    }
                }
            }
        });
    }
    let keys = steps
        .iter()
        .filter_map(|(step, goal)| Some((step.parent()?.1.substituted(&pairs), goal.parent()?.1)));
    let same_place = Term::all(
        keys.filter(|(key, goal)| key != *goal)
            .map(|(key, goal)| key.equals(goal)),
    );
    let frames = if same_place.is(false) {
        vec![condition(same_place)]
    } else {
        under(&narrowed, same_place)
    };
    Narrowed { frames, pairs }
}

/// Whether any of the writes is to `target`.
pub(super) fn is_hit(target: &Term, writes: &[&Write]) -> Term {
    Term::some(writes.iter().map(|write| {
        happens(
            &narrow(&write.frames, &write.place, target, true).frames,
            Term::truth(true),
        )
    }))
}

/// A member of a value that lowering built, which may lack it.
pub(super) fn maybe(owner: &Term, key: Term) -> Term {
    owner.member(
        key,
        Presence {
            optional: true,
            nullable: false,
        },
        true,
        Ty::Any,
    )
}
