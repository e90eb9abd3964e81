//! Code that works on values of which nothing is known: the parameters of a function that is
//! checked on its own, and the items of an empty constant.
//!
//! Such values are invalid nodes, like mistakes, and never reach a policy's output. What can be
//! checked without their types is, and a mistake there is a warning until a policy runs it.

use super::Checker;
use super::checker::Strictness;
use super::library::Callee;
use crate::cel::Type;
use crate::diagnostic::Span;
use crate::ir::{CallStyle, Expr, ExprKind, Statement, StatementKind, Ty};

/// A member of a value that has no type: of a lookup in `{}`, or of an item of `[]`.
pub(super) fn member_of_nothing(owner: &Expr) -> Expr {
    let is_unknown = owner.any(&mut |inner| match &inner.kind {
        ExprKind::Variable(variable) => matches!(variable.ty, Ty::Never),
        _ => inner.is_invalid(),
    });
    if is_unknown {
        Expr::invalid()
    } else {
        Expr::absent(Ty::Never)
    }
}

/// What is left of a loop that has no rounds: its `require`s, which always pass.
pub(super) fn without_rounds(body: &[Statement]) -> Vec<Statement> {
    let requirements = Statement::all_in(body).into_iter().filter_map(|statement| {
        let StatementKind::Require {
            message, fallback, ..
        } = &statement.kind
        else {
            return None;
        };
        let kind = StatementKind::Require {
            test: Expr::truth(true),
            message: Expr::text(message.as_text().unwrap_or(fallback)),
            fallback: fallback.clone(),
        };
        Some(Statement {
            kind,
            provenance: statement.provenance.clone(),
            id: statement.id,
        })
    });
    requirements.collect()
}

/// The type of an argument, as far as no conversion could change it.
fn loose_type(argument: &Expr, first: &Expr) -> Type {
    let may_be_amount = argument.ty.is_text() && (first.is_invalid() || first.ty.is_quantity());
    if argument.is_invalid() || may_be_amount || argument.ty.is_quantity() {
        Type::Dyn
    } else {
        argument.ty.to_cel()
    }
}

impl Checker<'_> {
    /// Runs checks on code that has an invalid value in it.
    pub(super) fn check_unreached(&mut self, checks: impl FnOnce(&mut Self)) -> Expr {
        // After an error the value may stand for that, and in a test a warning has no place.
        if self.reporter.errors() == 0 && !self.is_in_test && !self.may_have_lost_definitions() {
            self.with_strictness(Strictness::Unreached, checks);
        }
        Expr::invalid()
    }

    /// A call of a library function, of which some argument is invalid.
    pub(super) fn call_on_unknown(
        &mut self,
        name: &str,
        style: CallStyle,
        arguments: &[Expr],
        span: Span,
    ) -> Expr {
        self.check_unreached(|this| {
            let Some((function, first)) = this.function(name, span).zip(arguments.first()) else {
                return;
            };
            let types: Vec<Type> = arguments
                .iter()
                .map(|each| loose_type(each, first))
                .collect();
            if function.result_type(style, &types).is_none() {
                this.no_overload(Callee::Function(function, style), arguments, span);
            } else {
                this.bad_pattern(function, arguments);
            }
        })
    }
}
