//! Checks arithmetic, in which a quantity is an amount.

use crate::check::Checker;
use crate::check::coercions::amounts::{constant_amount, if_amount, printed, value_of};
use crate::check::coercions::as_double_beside;
use crate::check::coercions::spellings::{Spelling, has_unit, is_free_form};
use crate::check::library::Callee;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Expr, Function, Literal, Operator, Ty};
use crate::object::Quantity;

/// Up to this factor, adding again and again is shorter than multiplying.
const MAX_REPEATS: i64 = 4;
const MAX_REPEATED_SIZE: usize = 40;
/// Constants within this are folded. It is below where the emitted CEL stops counting.
const MAX_FOLDED: f64 = 1e18;

fn is_amount(value: &Expr) -> bool {
    value.ty.is_quantity() || has_unit(value)
}

/// Whether no schema says that it is a quantity, but its name does.
fn is_untyped_resource(value: &Expr) -> bool {
    let key = value.parent().and_then(|(_, key)| key.as_text());
    matches!(value.ty, Ty::Any | Ty::IntOrString)
        && matches!(
            key,
            Some("cpu" | "memory" | "storage" | "ephemeral-storage")
        )
}

fn folded(amount: &Quantity) -> Option<Expr> {
    (amount.value().abs() < MAX_FOLDED)
        .then(|| Expr::text(&amount.to_string()).parsed_as_quantity())
}

/// For `+` and `-` of parsed quantities.
fn added(op: Operator, a: &Expr, b: Expr) -> Expr {
    let constant = constant_amount(a).zip(constant_amount(&b));
    let total = constant.map(|(a, b)| a.plus(&if op == Operator::Add { b } else { b.negated() }));
    match total.as_ref().and_then(folded) {
        Some(total) => total,
        None if op == Operator::Add => a.plus_amount(b),
        None => a.minus_amount(b),
    }
}

/// A constant such as 0.7 as 7 and 10, which unlike it are exact in a double.
fn as_fraction(number: &Expr) -> Option<[Expr; 2]> {
    let Literal::Double(number) = *number.as_literal()? else {
        return None;
    };
    let denominator = [1.0, 1e1, 1e2, 1e3, 1e4]
        .into_iter()
        .find(|scale| (number * scale).round() / scale == number)?;
    (denominator > 1.0).then(|| [(number * denominator).round(), denominator].map(Expr::double))
}

/// A parsed quantity times a double, or divided by one that is not zero.
fn scaled(op: Operator, amount: &Expr, number: Expr) -> Expr {
    let value = value_of(amount);
    let result = match as_fraction(&number) {
        Some(mut fraction) => {
            if op == Operator::Divide {
                fraction.reverse();
            }
            let [above, below] = fraction;
            let product = Expr::binary(Operator::Multiply, value, above, Ty::Double);
            Expr::binary(Operator::Divide, product, below, Ty::Double)
        }
        None => Expr::binary(op, value, number, Ty::Double),
    };
    Expr::call(
        Function::NEAREST_AMOUNT,
        vec![result],
        Ty::parsed_quantity(),
    )
}

/// A parsed quantity times a constant int, where that takes no doubles.
fn repeated(amount: &Expr, factor: &Expr) -> Option<Expr> {
    let Literal::Int(factor) = *factor.as_literal()? else {
        return None;
    };
    if let Some(constant) = constant_amount(amount) {
        return folded(&constant.times(factor));
    }
    // Once would keep the amount's own spelling, which no other product does.
    let is_short = (2..=MAX_REPEATS).contains(&factor) && amount.size <= MAX_REPEATED_SIZE;
    is_short.then(|| (1..factor).fold(amount.clone(), |sum, _| sum.plus_amount(amount.clone())))
}

impl Checker<'_> {
    /// `+` with a string on one side, which may stand for an amount.
    pub(super) fn sum_with_text(&mut self, a: &Expr, b: &Expr, span: Span) -> Expr {
        let (text, other) = if matches!(b.ty, Ty::String) {
            (b, a)
        } else {
            (a, b)
        };
        let is_constant_amount = Spelling::of(text).is_some_and(Spelling::is_amount);
        let adds = if other.ty.is_quantity() {
            is_constant_amount || has_unit(text)
        } else {
            has_unit(text) && (has_unit(other) || matches!(other.ty, Ty::Any | Ty::IntOrString))
        };
        if adds {
            return added(Operator::Add, &self.quantity(a), self.quantity(b));
        }
        if !other.ty.is_text() && !other.ty.is_quantity() {
            return self.library_call(
                Callee::Operator(Operator::Add),
                vec![a.clone(), b.clone()],
                span,
            );
        }
        let joined = Expr::concat(
            [a, b].map(|piece| {
                let ty = printed(piece).ty.clone();
                self.expect(piece.clone(), &Ty::String).typed(ty)
            }),
            Ty::String,
        );
        if other.ty.is_quantity() && is_free_form(text) {
            // Only the text itself can tell whether it is an amount to add or words to join.
            let total = self.quantity(other).plus_amount(if_amount(text));
            let either = printed(&total).or_else(joined);
            return either.typed(Ty::Quantity { valid: false });
        }
        if is_free_form(a) && Spelling::of(b) == Some(Spelling::WithUnit) {
            let message = "`+` joins these two texts, and adds no amounts";
            let help = "write `quantity(a) + b` to add them, or `f\"{a}{b}\"` to join them";
            self.report(Diagnostic::new(Code::AmountMisread, span, message).help(help));
        }
        joined
    }

    pub(super) fn arithmetic(&mut self, op: Operator, a: &Expr, b: &Expr, span: Span) -> Expr {
        if !is_amount(a) && !is_amount(b) {
            for side in [a, b].into_iter().filter(|side| is_untyped_resource(side)) {
                self.untyped_as_number(side.span());
            }
            let sides = [(a, b), (b, a)]
                .map(|(side, other)| as_double_beside(side, other).unwrap_or_else(|| side.clone()));
            return self.library_call(Callee::Operator(op), sides.into(), span);
        }
        let is_factor = |side: &Expr| side.ty.is_number() || matches!(side.ty, Ty::Any);
        let help = match op {
            Operator::Add | Operator::Subtract => {
                return added(op, &self.quantity(a), self.quantity(b));
            }
            Operator::Multiply if is_factor(b) => return self.product(a, b),
            Operator::Multiply if is_factor(a) => return self.product(b, a),
            Operator::Multiply => "multiply a quantity by a number; `double(…)` gives one",
            Operator::Divide if b.ty.is_number() => return self.share(a, b),
            Operator::Divide if matches!(b.ty, Ty::Any | Ty::IntOrString) => {
                "no schema says what the divisor is; write `quantity(…)` or `double(…)` around it"
            }
            Operator::Divide if !a.ty.is_number() => return self.ratio(a, b),
            _ => "convert the quantity with `int(…)`, which rounds up, or with `double(…)`",
        };
        let message = format!(
            "`{}` cannot be applied to {} and {}",
            op.symbol(),
            a.ty,
            b.ty
        );
        self.refuse(Code::BadCall, span, message, help)
    }

    fn factor(&mut self, number: &Expr) -> Expr {
        match number.ty {
            Ty::Any => self.expect(number.clone(), &Ty::Double),
            _ => Expr::call(Function::DOUBLE, vec![number.clone()], Ty::Double),
        }
    }

    fn product(&mut self, amount: &Expr, number: &Expr) -> Expr {
        let amount = self.quantity(amount);
        repeated(&amount, number)
            .unwrap_or_else(|| scaled(Operator::Multiply, &amount, self.factor(number)))
    }

    fn share(&mut self, amount: &Expr, number: &Expr) -> Expr {
        let amount = self.quantity(amount);
        let divisor = self.factor(number);
        let is_zero = divisor.equals(&Expr::double(0.0));
        if is_zero.is_true() {
            return self.divides_by_zero(number);
        }
        scaled(Operator::Divide, &amount, divisor).guarded(is_zero.not())
    }

    fn ratio(&mut self, dividend: &Expr, divisor: &Expr) -> Expr {
        let above = self.quantity(dividend);
        let below = self.quantity(divisor);
        let is_zero = match constant_amount(&below) {
            Some(constant) if constant.sign() == 0 => return self.divides_by_zero(divisor),
            Some(_) => Expr::truth(false),
            None => Expr::call(Function::SIGN, vec![below.clone()], Ty::Int).equals(&Expr::int(0)),
        };
        let values = vec![value_of(&above), value_of(&below)];
        Expr::call(Function::AMOUNT_RATIO, values, Ty::Double).guarded(is_zero.not())
    }

    fn divides_by_zero(&mut self, divisor: &Expr) -> Expr {
        let message = "this always fails: division by zero";
        self.refuse(
            Code::BadValue,
            divisor.span(),
            message,
            "check the arguments",
        )
    }
}
