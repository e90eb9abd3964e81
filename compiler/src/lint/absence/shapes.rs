//! Finds in the IR what the author wrote, among the tests that the checker added for absence.

use crate::ir::{Expr, ExprKind, Function, LogicOp, Loop, LoopKind, Operator};

/// The tests that must all hold for this one to.
pub(super) fn conjuncts(test: &Expr) -> Vec<&Expr> {
    match &test.kind {
        ExprKind::Logic {
            op: LogicOp::And,
            operands,
        } => operands.iter().flat_map(conjuncts).collect(),
        _ if test.is_true() => Vec::new(),
        _ => vec![test],
    }
}

/// The author's own filter, without the test that leaves out a round whose result is absent.
pub(super) fn written_filter(looped: &Loop) -> Expr {
    let presence = looped.body.presence();
    let added = conjuncts(&presence);
    let mut written = conjuncts(&looped.filter);
    written.retain(|test| !test.span().is_unset() || !added.contains(test));
    Expr::all(written.into_iter().cloned())
}

/// Whether it gives some of its range's items or keys, as `filter` does.
pub(super) fn is_selection(looped: &Loop) -> bool {
    let Loop {
        variables, body, ..
    } = looped;
    looped.kind == LoopKind::List
        && (body.is_variable(&variables.item) || body.is_variable(&variables.key))
}

/// The list or map, without its name and the empty one that stands in for it.
pub(super) fn collection(range: &Expr) -> &Expr {
    match &range.bare().kind {
        ExprKind::Coalesce { value, fallback } if fallback.is_empty_literal() => collection(value),
        _ => range.bare(),
    }
}

pub(super) fn is_collection(value: &Expr) -> bool {
    value.ty.is_list() || value.ty.is_map()
}

/// What it computes where it has a value.
pub(super) fn unguarded(value: &Expr) -> &Expr {
    match &value.bare().kind {
        ExprKind::Guarded { value, .. } => unguarded(value),
        _ => value.bare(),
    }
}

/// The name and arguments of the library function that it calls.
pub(super) fn as_call(value: &Expr) -> Option<(&'static str, &[Expr])> {
    match &unguarded(value).kind {
        ExprKind::Call {
            function,
            arguments,
            ..
        } => Some((written_name(*function), arguments)),
        _ => None,
    }
}

fn written_name(function: Function) -> &'static str {
    match function {
        Function::AMOUNTS_SUM => "sum",
        Function::AMOUNTS_MIN => "min",
        Function::AMOUNTS_MAX => "max",
        Function::AMOUNTS_ARE_SORTED => "isSorted",
        // As `int(…)` it has no guard, and so no way to fail.
        Function::AMOUNT_CEILING => "asInteger",
        _ => function.name(),
    }
}

/// The keys that lead to a place, with `*` for an index or a computed key.
pub(super) fn key_names(place: &Expr) -> Vec<&str> {
    let keys = place.keys().into_iter();
    keys.map(|key| key.as_text().unwrap_or("*")).collect()
}

/// The sides of a comparison, by which of them is the smaller.
#[derive(Clone, Copy)]
pub(super) struct Ordering<'e> {
    pub(super) smaller: &'e Expr,
    pub(super) larger: &'e Expr,
}

impl<'e> Ordering<'e> {
    /// The order that the sides are in when `test` has this outcome.
    pub(super) fn of(test: &'e Expr, outcome: bool) -> Option<Self> {
        let ordering = match &unguarded(test).kind {
            ExprKind::Not { operand } => return Self::of(operand, !outcome),
            ExprKind::Coalesce { value, fallback } if fallback.is_false() => {
                return Self::of(value, outcome);
            }
            ExprKind::Binary { op, left, right } => {
                let sides = match as_call(left) {
                    Some(("compareTo", [smaller, larger])) => Self { smaller, larger },
                    _ => Self {
                        smaller: left,
                        larger: right,
                    },
                };
                match op {
                    Operator::Less | Operator::LessOrEqual => sides,
                    Operator::Greater | Operator::GreaterOrEqual => sides.reversed(),
                    _ => return None,
                }
            }
            ExprKind::Call {
                function,
                arguments,
                ..
            } => match (*function, arguments.as_slice()) {
                (Function::IS_LESS_THAN, [smaller, larger])
                | (Function::IS_GREATER_THAN, [larger, smaller]) => Self { smaller, larger },
                _ => return None,
            },
            _ => return None,
        };
        Some(if outcome {
            ordering
        } else {
            ordering.reversed()
        })
    }

    fn reversed(self) -> Self {
        Self {
            smaller: self.larger,
            larger: self.smaller,
        }
    }
}
