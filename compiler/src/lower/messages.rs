//! The texts that a validating policy gives: messages, and audit annotations.

use std::collections::BTreeMap;

use crate::cel::Type;
use crate::ir::{
    Audit, Expr, ExprKind, Frame, Function, LoopVariables, Operator, Requirement, Ty, happens,
};
use crate::object::Str;

/// The server drops a message of more than 5 kB, or with a line break, for the fixed one.
const MAX_LISTING_BYTES: i64 = 4800;
const MAX_BYTES_OF_CHAR: i64 = 4;
const AUDIT_SEPARATOR: &str = ", ";

fn message_of(requirement: &Requirement) -> Expr {
    let fallback = Expr::text(&requirement.fallback);
    requirement.message.clone().or_else(fallback)
}

fn may_be_empty(text: &Expr) -> bool {
    match &text.bare().kind {
        ExprKind::Concat { pieces } => pieces.iter().all(may_be_empty),
        ExprKind::Guarded { value, .. } => may_be_empty(value),
        _ => text.as_text().is_none_or(str::is_empty),
    }
}

fn prefixed(prefix: &str, text: Expr) -> Expr {
    if prefix.is_empty() {
        return text;
    }
    Expr::concat([Expr::text(prefix), text], Ty::String)
}

/// The message of the first round in which the test fails.
pub(super) fn first_message(requirement: &Requirement, prefix: &str) -> Expr {
    prefixed(prefix, first_within(requirement, &requirement.frames))
}

fn first_within(requirement: &Requirement, frames: &[Frame]) -> Expr {
    let Some((frame, inner)) = frames.split_first() else {
        return message_of(requirement);
    };
    let message = first_within(requirement, inner);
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

/// Those of all rounds in which the test fails. Empty if there is none.
pub(super) fn all_messages(requirement: &Requirement, prefix: &str, separator: &str) -> Expr {
    let mut message = message_of(requirement);
    // An empty text stands for a round that passes.
    if may_be_empty(&requirement.message) {
        message = message.bind("message", |own| {
            let fallback = Expr::text(&requirement.fallback);
            Expr::choose(own.equals(&Expr::text("")), fallback, own.clone())
        });
    }
    let message = prefixed(prefix, message);
    let fails = requirement.test.not();
    gathered(&requirement.frames, &fails, &message, separator)
}

/// The texts that are not empty as one message, cut short if it is too long.
pub(super) fn listing(texts: Vec<Expr>) -> Expr {
    let line_break = vec![Expr::text("\n"), Expr::text(" ")];
    let whole = joined(texts, "; ").method(Function::REPLACE, line_break, Ty::String);
    let whole = whole.named("violations");
    let bytes = Expr::call(Function::BYTES, vec![whole.clone()], Ty::Cel(Type::Bytes)).length();
    let is_too_long = bytes.compare(Operator::Greater, Expr::int(MAX_LISTING_BYTES));
    let end = Expr::choose(
        bytes.equals(&whole.length()),
        Expr::int(MAX_LISTING_BYTES),
        Expr::int(MAX_LISTING_BYTES / MAX_BYTES_OF_CHAR),
    );
    let start = whole.method(Function::SUBSTRING, vec![Expr::int(0), end], Ty::String);
    let cut = Expr::concat([start, Expr::text("...")], Ty::String);
    Expr::choose(is_too_long, cut, whole)
}

/// For each key, the values that its statements give.
pub(super) fn audit_values(audits: &[Audit], applies: &Expr) -> BTreeMap<Str, Expr> {
    let mut by_key: BTreeMap<Str, Vec<Expr>> = BTreeMap::new();
    for audit in audits {
        let value = audit.value.clone().or_else(Expr::text(""));
        let all = gathered(&audit.frames, &Expr::truth(true), &value, AUDIT_SEPARATOR);
        by_key.entry(audit.key.clone()).or_default().push(all);
    }
    let values = by_key.into_iter().map(|(key, texts)| {
        let text = joined(texts, AUDIT_SEPARATOR);
        (key, Expr::choose(applies.clone(), text, Expr::text("")))
    });
    values.collect()
}

/// `text` for each round in which `test` holds. One that no round changes is there once.
fn gathered(frames: &[Frame], test: &Expr, text: &Expr, separator: &str) -> Expr {
    let mut loops = frames.iter().filter_map(Frame::as_loop);
    let varies = loops.any(|each| each.are_used_by(text));
    let Some((frame, inner)) = frames.split_first().filter(|_| varies) else {
        return Expr::choose(happens(frames, test.clone()), text.clone(), Expr::text(""));
    };
    let inside = gathered(inner, test, text, separator);
    let Some(variables) = frame.as_loop() else {
        return Expr::choose(Expr::all(frame.condition()), inside, Expr::text(""));
    };
    let texts = without_empty(&variables.map(inside));
    if !variables.is_unordered() {
        return join(&texts, separator);
    }
    texts.bind("texts", |texts| {
        let each = LoopVariables::of_values(texts, "i", "text");
        join(&texts.sorted_by(&each, each.item.expr()), separator)
    })
}

fn joined(texts: Vec<Expr>, separator: &str) -> Expr {
    match <[Expr; 1]>::try_from(texts) {
        Ok([only]) => only,
        Err(texts) => join(&without_empty(&Expr::list(texts)), separator),
    }
}

fn without_empty(texts: &Expr) -> Expr {
    let each = LoopVariables::of_values(texts, "i", "text");
    let text = each.item.expr();
    each.collect(text.equals(&Expr::text("")).not(), text)
}

fn join(texts: &Expr, separator: &str) -> Expr {
    texts.method(Function::JOIN, vec![Expr::text(separator)], Ty::String)
}
