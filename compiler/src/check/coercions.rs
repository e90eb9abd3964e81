//! Takes a value as one of the type that its use needs.

pub(super) mod amounts;
pub(super) mod spellings;

use super::Checker;
use super::conform::RequiredFields;
use crate::diagnostic::Code;
use crate::ir::{Expr, FieldSchema, Function, Literal, Ty};
use amounts::{as_amounts_in, harmonised, printed};

/// A whole number that is written beside a double, as in `ratio * 100`, as a double too.
pub(super) fn as_double_beside(value: &Expr, other: &Expr) -> Option<Expr> {
    match (value.as_literal()?, &other.ty) {
        (Literal::Int(whole), Ty::Double) => {
            let exact = i32::try_from(*whole).ok()?;
            Some(Expr::double(exact.into()).written_at(value.provenance.clone()))
        }
        _ => None,
    }
}

fn conversion_help(found: &Ty, wanted: &Ty) -> &'static str {
    match (found, wanted) {
        (_, Ty::Bool) if found.is_text() => {
            "compare it, as in `x == \"true\"`, or ask whether it is there with `has(x)`"
        }
        (_, Ty::Bool) => "compare it, or ask whether it is there with `has(…)`",
        (Ty::Int | Ty::Bool | Ty::Double, Ty::String) => {
            "put it in quotes, or convert it with `string(…)`"
        }
        (Ty::String, Ty::Int) => "drop the quotes, or convert it with `int(…)`",
        (_, Ty::Int) if found.is_quantity() => "convert it with `int(…)`, which rounds up",
        _ => "the language reference lists the conversions",
    }
}

/// Whether it is an object literal that no place has given a schema yet, or a list of those.
fn is_untyped_literal(ty: &Ty) -> bool {
    match ty {
        Ty::List(item) => matches!(**item, Ty::Record(_)),
        _ => matches!(ty, Ty::Record(_)),
    }
}

impl Checker<'_> {
    /// A value whose type only the object can tell counts as absent where it has another one.
    pub(super) fn expect(&mut self, value: Expr, wanted: &Ty) -> Expr {
        let span = value.span();
        match (&value.ty, wanted) {
            _ if value.is_invalid() => value,
            (Ty::Never, _)
            | (Ty::Bool, Ty::Bool)
            | (Ty::Int, Ty::Int)
            | (Ty::List(_), Ty::List(_)) => value,
            // In a custom resource, a quantity may be a number.
            (Ty::Quantity { valid: false }, Ty::String) => value.stringified().at(span),
            (found, Ty::String) if found.is_text() => value,
            (found, Ty::String) if found.is_quantity() => printed(&value),
            // A number in a custom resource is an int when it has no fraction.
            (Ty::Any, Ty::Double) => Expr::call(Function::DOUBLE, vec![value.clone()], Ty::Double)
                .guarded(value.has_any_type(&[Ty::Double, Ty::Int]))
                .at(span),
            (Ty::Any, _) | (Ty::IntOrString, Ty::Int | Ty::String) => {
                let has_type = value.has_any_type(std::slice::from_ref(wanted));
                value.guarded(has_type).typed(wanted.clone()).at(span)
            }
            (found, _) => {
                let message = format!("expected {wanted}, found {found}");
                self.refuse(
                    Code::WrongType,
                    span,
                    message,
                    conversion_help(found, wanted),
                )
            }
        }
    }

    /// Two values of which one is taken. A literal is checked against the type of the other.
    pub(super) fn alternatives(
        &mut self,
        first: &Expr,
        second: &Expr,
        combine: impl FnOnce(Expr, Expr) -> Expr,
    ) -> Expr {
        let mut both = [self.like(first, second), self.like(second, first)];
        harmonised(&mut both);
        let [a, b] = both;
        if a.is_invalid() || b.is_invalid() {
            return Expr::invalid();
        }
        if let Some(ty) = a.ty.join(&b.ty) {
            return combine(a, b).typed(ty);
        }
        let help = match (&a.ty, &b.ty) {
            (Ty::Int, Ty::String) | (Ty::String, Ty::Int) => {
                "convert one with `string(…)` or `int(…)`"
            }
            (Ty::Int, Ty::Double) | (Ty::Double, Ty::Int) => "convert the int with `double(…)`",
            _ => "both must be of one type",
        };
        self.refuse(
            Code::WrongType,
            b.span(),
            format!("expected {}, found {}", a.ty, b.ty),
            help,
        )
    }

    /// `value`, taken as one of the type of `other` where it is a literal.
    pub(super) fn like(&mut self, value: &Expr, other: &Expr) -> Expr {
        if let Some(number) = as_double_beside(value, other) {
            return number;
        }
        match FieldSchema::of_type(&other.ty) {
            Some(schema) if is_untyped_literal(&value.ty) => {
                self.conform(value, &schema, RequiredFields::MayBeMissing)
            }
            _ => as_amounts_in(value, &other.ty),
        }
    }
}
