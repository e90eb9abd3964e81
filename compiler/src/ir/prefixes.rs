//! What the conditions around a write say of how its computed keys start.

use super::{Expr, ExprKind, Frame, Function, LogicOp, Path, PathStep};

/// The longest text that `value` is known to start with inside the frames.
pub(super) fn known_prefix(frames: &[Frame], value: &Expr) -> String {
    let conditions: Vec<Expr> = frames.iter().filter_map(Frame::condition).collect();
    let prefixes = conditions.iter().map(|test| prefix_in(test, value));
    prefixes.fold("", longer).to_owned()
}

fn longer<'t>(a: &'t str, b: &'t str) -> &'t str {
    if b.len() > a.len() { b } else { a }
}

fn prefix_in<'e>(test: &'e Expr, value: &Expr) -> &'e str {
    match &test.bare().kind {
        ExprKind::Logic {
            op: LogicOp::And,
            operands,
        } => operands
            .iter()
            .map(|operand| prefix_in(operand, value))
            .fold("", longer),
        ExprKind::Call {
            function: Function::STARTS_WITH,
            arguments,
            ..
        } => match arguments.as_slice() {
            [text, prefix] if text == value => prefix.as_text().unwrap_or(""),
            _ => "",
        },
        _ => "",
    }
}

/// `path` is that of `place`.
pub(super) fn narrowed(path: &Path, place: &Expr, frames: &[Frame]) -> Path {
    let mut path = path.clone();
    for (step, key) in path.steps.iter_mut().zip(place.keys()) {
        if let PathStep::SomeKey { prefix, .. } = step
            && prefix.is_empty()
        {
            *prefix = known_prefix(frames, key).into();
        }
    }
    path
}
