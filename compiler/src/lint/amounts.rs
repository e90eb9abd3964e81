//! `asInteger()` of a number of CPUs, which often has a fraction and is then absent.

use crate::diagnostic::{Code, Reporter, Span};
use crate::ir::{Expr, ExprKind, Function, ResourcePolicy, Statement};

pub(super) fn fractions_as_integers(body: &ResourcePolicy, reporter: &mut Reporter<'_>) {
    for span in cpus_as_integers(body) {
        let message = "`asInteger()` is absent for a fraction of a CPU, such as 500m";
        let help = "compare and add the quantities themselves, or write `int(…)`, which rounds up";
        reporter.say(Code::AmountMisread, span, message, help);
    }
}

pub(super) fn cpus_as_integers(body: &ResourcePolicy) -> Vec<Span> {
    let statements = Statement::all_in(&body.body);
    let expressions = statements.into_iter().flat_map(Statement::expressions);
    let mut conversions = Vec::new();
    let mut asks_first = false;
    for expr in body.conditions.iter().chain(expressions) {
        expr.walk(&mut |inner| match &inner.kind {
            ExprKind::Guarded { test, value }
                if calls(value, Function::AMOUNT_CEILING)
                    && test.any(&mut |part| calls(part, Function::AMOUNT_IS_WHOLE))
                    && counts_cpus(value) =>
            {
                conversions.extend(Some(inner.span()).filter(|span| !span.is_unset()));
            }
            // The test that `asInteger()` makes by itself stands nowhere in the source.
            _ => asks_first |= calls(inner, Function::AMOUNT_IS_WHOLE) && !inner.span().is_unset(),
        });
    }
    if asks_first { Vec::new() } else { conversions }
}

fn calls(expr: &Expr, wanted: Function) -> bool {
    matches!(expr.kind, ExprKind::Call { function, .. } if function == wanted)
}

fn counts_cpus(amount: &Expr) -> bool {
    amount.any(&mut |inner| {
        let key = inner.parent().and_then(|(_, key)| key.as_text());
        key.is_some_and(|key| key.rsplit('.').next() == Some("cpu"))
    })
}
