//! Checks the conversions and methods that take a quantity as an amount.

use super::Callee;
use crate::check::Checker;
use crate::check::coercions::amounts::{constant_amount, printed, value_of};
use crate::check::coercions::spellings::Spelling;
use crate::diagnostic::Span;
use crate::ir::{CallStyle, Expr, Function, Ty};

/// A parsed quantity as an int.
fn ceiling(parsed: &Expr) -> Expr {
    match constant_amount(parsed).and_then(|amount| amount.as_integer()) {
        Some(whole) => Expr::int(whole),
        None => Expr::call(Function::AMOUNT_CEILING, vec![parsed.clone()], Ty::Int),
    }
}

fn is_whole(parsed: &Expr) -> Expr {
    Expr::call(Function::AMOUNT_IS_WHOLE, vec![parsed.clone()], Ty::Bool)
}

impl Checker<'_> {
    /// None if it is another call.
    pub(super) fn call_on_amount(
        &mut self,
        callee: Callee,
        arguments: &[Expr],
        span: Span,
    ) -> Option<Expr> {
        let [amount] = arguments else {
            return None;
        };
        if !amount.ty.is_quantity() && Spelling::of(amount) != Some(Spelling::WithUnit) {
            return None;
        }
        let Callee::Function(function, style) = callee else {
            let zero = Expr::text("0").parsed_as_quantity();
            return Some(zero.minus_amount(self.quantity(amount)));
        };
        Some(match (function.name(), style) {
            ("int", CallStyle::Function) => ceiling(&self.quantity(amount)),
            ("uint", CallStyle::Function) => {
                let whole = ceiling(&self.quantity(amount));
                self.plain_call(callee, &[whole], span)
            }
            ("double", CallStyle::Function) => value_of(&self.quantity(amount)),
            ("string", CallStyle::Function) if amount.ty.is_parsed_quantity() => {
                printed(amount).typed(Ty::String)
            }
            ("isInteger", CallStyle::Method) => is_whole(&self.quantity(amount)),
            ("asInteger", CallStyle::Method) => {
                let parsed = self.quantity(amount);
                ceiling(&parsed).guarded(is_whole(&parsed).holds())
            }
            _ => return None,
        })
    }
}
