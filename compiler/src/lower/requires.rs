//! Turns each `require` into a test of the whole object, and a message for its first failure.

use super::steps::happens;
use crate::check::{Form, Frame, LoopKind, LoopVariables, Presence, Requirement, Root, Term, Ty};

pub(crate) struct Validation {
    pub(crate) test: Term,
    pub(crate) message: Term,
}

pub(crate) fn validation(requirement: &Requirement) -> Validation {
    let test =
        requirement
            .frames
            .iter()
            .rfold(requirement.test.clone(), |inner, frame| {
                match frame.each() {
                    Some(each) => each.build(LoopKind::All, Term::truth(true), inner),
                    None => Term::some(
                        frame
                            .condition()
                            .map(|test| test.not())
                            .into_iter()
                            .chain([inner]),
                    ),
                }
            });
    Validation {
        test,
        message: message(requirement, &requirement.frames),
    }
}

fn message(requirement: &Requirement, frames: &[Frame]) -> Term {
    let Some((frame, inner)) = frames.split_first() else {
        return requirement
            .message
            .clone()
            .or_else(Term::text(&requirement.fallback));
    };
    let message = message(requirement, inner);
    let Some(each) = frame.each().filter(|each| each.is_used_by(&message)) else {
        return message;
    };
    let messages = each.collect(happens(inner, requirement.test.not()), message);
    // A map has no first key, so the message that sorts first is taken.
    if each.is_unordered() {
        messages.method("min", Vec::new(), Ty::String)
    } else {
        messages.known(Term::int(0), Ty::String)
    }
}

/// Whether the request is an update of the finalizers alone. Refusing those would leave an object stuck in deletion.
pub(crate) fn changes_only_finalizers() -> Term {
    let map = Ty::Map(Ty::Any.into());
    let root = |root| {
        Term::new(
            Form::Root(root, Presence::default()),
            Vec::new(),
            map.clone(),
        )
    };
    let metadata = |object: &Term| object.known(Term::text("metadata"), map.clone());
    let without = |owner: &Term, keys: &[&str]| {
        let each = LoopVariables {
            item: Term::variable("value", Ty::Any, false, None),
            ..LoopVariables::new(owner, None, "value")
        };
        let is_left_out = match keys {
            [only] => each.key.equals(&Term::text(only)),
            _ => each
                .key
                .is_in(Term::list(keys.iter().map(|key| Term::text(key)).collect())),
        };
        each.build(LoopKind::Map, is_left_out.not(), each.item.clone())
    };
    let agree =
        |part: &dyn Fn(&Term) -> Term| part(&root(Root::Object)).equals(&part(&root(Root::Old)));
    Term::all([
        root(Root::Request)
            .known(Term::text("operation"), Ty::String)
            .equals(&Term::text("UPDATE")),
        agree(&|object| super::places::maybe(&metadata(object), Term::text("finalizers"))).not(),
        agree(&|object| {
            without(
                &metadata(object),
                &[
                    "finalizers",
                    "managedFields",
                    "resourceVersion",
                    "generation",
                ],
            )
        }),
        agree(&|object| without(object, &["metadata"])),
    ])
}
