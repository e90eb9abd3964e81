//! Takes a value as one of the type that its use needs.

use super::Checker;
use super::conform::RequiredFields;
use crate::diagnostic::Code;
use crate::ir::{Expr, FieldSchema, Function, Ty};
use crate::object::Quantity;

/// Some value of the type, for CEL's `type()` to be compared with.
fn sample_of(ty: &Ty) -> Expr {
    match ty {
        Ty::Bool => Expr::truth(true),
        Ty::Int => Expr::int(0),
        Ty::Double => Expr::double(0.0),
        Ty::List(_) | Ty::Map(_) => Expr::empty_like(ty),
        _ => Expr::text(""),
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
            (Ty::Any, _) | (Ty::IntOrString, Ty::Int | Ty::String) => {
                let has_type = value.has_type_of(sample_of(wanted));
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
        let a = self.like(first, second);
        let b = self.like(second, first);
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
        let is_amount = value
            .as_text()
            .is_some_and(|text| Quantity::parse(text).is_ok());
        if is_amount && matches!(other.ty, Ty::Quantity { .. }) {
            return value.clone().typed(Ty::Quantity { valid: true });
        }
        match FieldSchema::of_type(&other.ty) {
            Some(schema) if is_untyped_literal(&value.ty) => {
                self.conform(value, &schema, RequiredFields::MayBeMissing)
            }
            _ => value.clone(),
        }
    }

    /// As a parsed quantity, which is absent for text that is none.
    pub(super) fn quantity(&mut self, value: &Expr) -> Expr {
        let text = match &value.ty {
            Ty::Cel(_) if value.ty.is_quantity() => return value.clone(),
            Ty::Int | Ty::Double | Ty::IntOrString => value.stringified(),
            _ => self.expect(value.clone(), &Ty::String),
        };
        if let Some(written) = text.as_text()
            && Quantity::parse(written).is_err()
        {
            return self.bad_quantity(written, value.span());
        }
        let is_quantity = match value.ty {
            Ty::Quantity { valid: true } | Ty::Int => Expr::truth(true),
            _ => Expr::call(Function::IS_QUANTITY, vec![text.clone()], Ty::Bool).holds(),
        };
        let parsed = Expr::call(Function::QUANTITY, vec![text], Ty::parsed_quantity());
        parsed.guarded(is_quantity).at(value.span())
    }
}
