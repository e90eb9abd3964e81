//! Turns each `require` into a test of the whole object, and a message for its first failure.

use super::{Message, Validation, ValidationId, Validations};
use crate::ir::{Expr, Frame, Function, Requirement, Ty, happens};

/// `applies` is what the policy's conditions leave for each validation to test.
pub(super) fn of(requirements: &[Requirement], applies: &Expr) -> Validations {
    let mut validations = Validations::new();
    for copies in requirements.chunk_by(|a, b| a.statement == b.statement) {
        for (copy, requirement) in copies.iter().enumerate() {
            let id = ValidationId {
                statement: requirement.statement,
                copy,
            };
            validations.insert(id, validation(requirement, applies));
        }
    }
    validations
}

fn validation(requirement: &Requirement, applies: &Expr) -> Validation {
    let passes = requirement
        .frames
        .iter()
        .rfold(requirement.test.clone(), |inner, frame| {
            match frame.as_loop() {
                Some(variables) => variables.all(inner),
                None => Expr::some(
                    frame
                        .condition()
                        .map(|test| test.not())
                        .into_iter()
                        .chain([inner]),
                ),
            }
        });
    Validation {
        test: Expr::some([applies.not(), passes]),
        message: match requirement.message.as_text() {
            Some(text) => Message::Fixed(text.into()),
            None => Message::Computed(first_message(requirement, &requirement.frames)),
        },
        fallback: requirement.fallback.clone(),
    }
}

/// The message of the first round of `frames` in which the test fails.
fn first_message(requirement: &Requirement, frames: &[Frame]) -> Expr {
    let Some((frame, inner)) = frames.split_first() else {
        return requirement
            .message
            .clone()
            .or_else(Expr::text(&requirement.fallback));
    };
    let message = first_message(requirement, inner);
    let Some(variables) = frame.as_loop().filter(|each| each.are_used_by(&message)) else {
        return message;
    };
    let messages = variables.collect(happens(inner, requirement.test.not()), message);
    // A map has no first key, so the message that sorts first is taken.
    if variables.is_unordered() {
        messages.method(Function::MIN, Vec::new(), Ty::String)
    } else {
        messages.known(Expr::int(0), Ty::String)
    }
}
