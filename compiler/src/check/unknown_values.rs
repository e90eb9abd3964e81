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
use crate::ir::{
    Action, CallStyle, Expr, ExprKind, Insert, LoopVariables, Statement, StatementKind, Ty,
};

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

/// Whether it has no type because it never has a value.
pub(super) fn is_known_nothing(value: &Expr) -> bool {
    matches!(value.ty, Ty::Never) && !member_of_nothing(value).is_invalid()
}

/// The body of a loop that has no rounds, with something valid in place of each invalid part.
///
/// Its statements stay, so that the policy matches and reports as it would with rounds.
pub(super) fn made_valid(block: Vec<Statement>, empty: &LoopVariables) -> Vec<Statement> {
    let valid = block.into_iter().filter_map(|statement| {
        Some(Statement {
            kind: valid_kind(statement.kind, empty)?,
            ..statement
        })
    });
    valid.collect()
}

fn valid_kind(kind: StatementKind, empty: &LoopVariables) -> Option<StatementKind> {
    Some(match kind {
        StatementKind::Invalid | StatementKind::Let(_) => return None,
        StatementKind::Write { place, .. } if place.contains_invalid() => return None,
        StatementKind::Write {
            place,
            path,
            mut action,
        } => {
            if let Action::Set { value, .. } | Action::Insert(Insert { item: value, .. }) =
                &mut action
            {
                *value = valid_value(value);
            }
            StatementKind::Write {
                place,
                path,
                action,
            }
        }
        StatementKind::If {
            test,
            then,
            otherwise,
        } => StatementKind::If {
            test: valid_test(test, empty),
            then: made_valid(then, empty),
            otherwise: made_valid(otherwise, empty),
        },
        StatementKind::For { variables, body } => StatementKind::For {
            variables: LoopVariables {
                range: valid_value(&variables.range),
                ..variables
            },
            body: made_valid(body, empty),
        },
        StatementKind::Audit { key, value } => StatementKind::Audit {
            key,
            value: valid_value(&value),
        },
        StatementKind::Require {
            rule,
            test,
            message,
            fallback,
            excuses: _,
        } => StatementKind::Require {
            rule,
            excuses: Vec::new(),
            test: valid_test(test, empty),
            message: valid_value(&message),
            fallback,
        },
    })
}

fn valid_value(value: &Expr) -> Expr {
    if value.contains_invalid() {
        value.with_kind(ExprKind::Absent)
    } else {
        value.clone()
    }
}

/// A constant would switch a branch off, so the test asks whether the loop has a round.
fn valid_test(test: Expr, empty: &LoopVariables) -> Expr {
    if test.contains_invalid() {
        empty
            .exists(Expr::truth(true))
            .written_at(test.provenance.clone())
    } else {
        test
    }
}

/// The type of an argument, as far as no conversion could change it.
fn loose_type(argument: &Expr, first: &Expr) -> Type {
    let may_be_amount =
        argument.ty.is_text() && (matches!(first.ty, Ty::Never) || first.ty.is_quantity());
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

    /// A call of a library function, of which some argument is invalid or has no type.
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
