//! A `require` that passes only because a value is absent.

use super::Linter;
use crate::diagnostic::Code;
use crate::ir::{Expr, ExprKind, Facts, Loop, Requirement, ResourcePolicy, Ty};

impl Linter<'_> {
    pub(super) fn passes_by_absence(&mut self, body: &ResourcePolicy, requirement: &Requirement) {
        // `has` leaves exactly an operand's guards behind, as tests of their own.
        let mut asked = Facts::default();
        for test in body
            .conditions
            .iter()
            .chain(requirement.conditions())
            .chain([&requirement.test])
        {
            assume_all_tests(test, &mut asked);
        }
        let operands = decided_by_absence(&requirement.test, true);
        let doubtful = operands.into_iter().find(|operand| {
            !matches!(operand.ty, Ty::Bool)
                && !asked.doubts(operand).is_empty()
                && !operand.contains_invalid()
        });
        let Some(operand) = doubtful else {
            return;
        };
        let is_written_here = requirement.provenance.span.contains(operand.span());
        let span = if is_written_here {
            operand.span()
        } else {
            requirement.test.span()
        };
        let message = format!(
            "this `require` passes whenever `{}` is absent",
            self.sources.quote(span)
        );
        let help = "say what should happen then: `has(x) && …` refuses it, `!has(x) || …` lets it \
                    pass, and `x ?? value` stands in for it";
        self.reporter
            .say(Code::PassesByAbsence, span, message, help);
    }
}

/// The operands whose absence alone can give `test` this outcome.
fn decided_by_absence(test: &Expr, outcome: bool) -> Vec<&Expr> {
    match &test.bare().kind {
        ExprKind::Not { operand } => decided_by_absence(operand, !outcome),
        ExprKind::Logic { operands, .. } => operands
            .iter()
            .flat_map(|each| decided_by_absence(each, outcome))
            .collect(),
        ExprKind::Conditional {
            then, otherwise, ..
        } => [
            decided_by_absence(then, outcome),
            decided_by_absence(otherwise, outcome),
        ]
        .concat(),
        ExprKind::Loop(Loop { body, .. }) => decided_by_absence(body, outcome),
        ExprKind::Equal { left, right } if !outcome => vec![left, right],
        ExprKind::Coalesce { value, fallback } if !outcome && fallback.is_false() => match &value
            .bare()
            .kind
        {
            call @ (ExprKind::Call { .. } | ExprKind::Binary { .. }) => call.children().collect(),
            _ => Vec::new(),
        },
        _ => Vec::new(),
    }
}

/// Takes as true every test inside `test`, whichever way it is used there.
fn assume_all_tests(test: &Expr, facts: &mut Facts) {
    let kind = &test.bare().kind;
    if !matches!(kind, ExprKind::Equal { .. } | ExprKind::Not { .. }) {
        facts.assume(test);
    }
    match kind {
        ExprKind::Not { .. } | ExprKind::Logic { .. } | ExprKind::Conditional { .. } => {
            for child in kind.children() {
                assume_all_tests(child, facts);
            }
        }
        ExprKind::Loop(Loop { filter, body, .. }) => {
            assume_all_tests(filter, facts);
            assume_all_tests(body, facts);
        }
        _ => {}
    }
}
