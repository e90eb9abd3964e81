//! Checks `<` and its kin. As text, "100Gi" is less than "16Gi", so amounts are looked for first.

use crate::check::Checker;
use crate::check::coercions::amounts::{if_amount, scalar_text};
use crate::check::coercions::spellings::{Spelling, has_unit, is_free_form, is_percentage};
use crate::check::library::Callee;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Expr, Function, Operator, Ty};

const PERCENTAGE_FORM: &str = "^[+-]?[0-9]{0,40}[.]?[0-9]{1,40}%$";
const WITH_UNIT_FORM: &str = "^[0-9.]+([KMGTPE]i|[mkMGTPE%])$";

/// Of two parsed quantities.
fn by_amount(op: Operator, a: &Expr, b: Expr) -> Expr {
    match op {
        Operator::Less => a.satisfies(Function::IS_LESS_THAN, vec![b]),
        Operator::Greater => a.satisfies(Function::IS_GREATER_THAN, vec![b]),
        _ => a
            .method(Function::COMPARE_TO, vec![b], Ty::Int)
            .compare(op, Expr::int(0)),
    }
}

/// The number before the `%`. Absent for anything but a percentage.
fn percentage(value: &Expr) -> Expr {
    let text = scalar_text(value);
    let digits = text.method(Function::FIND, vec![Expr::text("^[^%]*")], Ty::String);
    Expr::call(Function::DOUBLE, vec![digits], Ty::Double)
        .guarded(text.matches(PERCENTAGE_FORM))
        .at(value.span())
}

fn may_be_text(value: &Expr) -> bool {
    matches!(value.ty, Ty::String | Ty::Any | Ty::IntOrString)
}

/// Whether it may hold a number, or an amount as text. A built-in int-or-string holds no amount.
fn is_open_number(value: &Expr) -> bool {
    match value.ty {
        Ty::Any => true,
        Ty::IntOrString => value.field_schema().is_some_and(|place| !place.builtin),
        _ => false,
    }
}

impl Checker<'_> {
    pub(super) fn ordering(&mut self, op: Operator, a: &Expr, b: &Expr, span: Span) -> Expr {
        if a.ty.is_quantity() || b.ty.is_quantity() {
            return by_amount(op, &self.quantity(a), self.quantity(b));
        }
        let either = |test: &dyn Fn(&Expr, &Expr) -> bool| test(a, b) || test(b, a);
        if either(&|one, other| has_unit(one) && (may_be_text(other) || other.ty.is_number())) {
            return by_amount(op, &self.quantity(a), self.quantity(b));
        }
        if either(&|one, other| is_open_number(one) && other.ty.is_number()) {
            return self.by_number_or_amount(op, a, b);
        }
        if !may_be_text(a) || !may_be_text(b) {
            return self.as_in_cel(op, a, b, span);
        }
        if is_percentage(a) || is_percentage(b) {
            return percentage(a).compare(op, percentage(b));
        }
        let may_be_amounts = either(&|one, other| {
            is_free_form(one)
                && match Spelling::of(other) {
                    None | Some(Spelling::Whole) => true,
                    Some(Spelling::Decimal) => !matches!(one.ty, Ty::String),
                    Some(_) => false,
                }
        });
        if may_be_amounts {
            return self.by_content(op, a, b, span);
        }
        for (constant, other) in [(a, b), (b, a)] {
            self.number_as_text(constant, other);
        }
        self.as_in_cel(op, a, b, span)
    }

    fn as_in_cel(&mut self, op: Operator, a: &Expr, b: &Expr, span: Span) -> Expr {
        self.library_call(Callee::Operator(op), vec![a.clone(), b.clone()], span)
            .holds()
    }

    /// For a number and a value that may be an int, a double or text such as "500m".
    fn by_number_or_amount(&mut self, op: Operator, a: &Expr, b: &Expr) -> Expr {
        let [left, right] = [a, b].map(|side| match side.ty {
            _ if side.ty.is_number() => side.clone(),
            _ => side
                .clone()
                .guarded(side.has_any_type(&[Ty::Int, Ty::Double]))
                .at(side.span()),
        });
        let as_numbers = left.compare(op, right);
        let [left, right] = [a, b].map(|side| match side.ty {
            _ if side.ty.is_number() => if_amount(side),
            _ => if_amount(&self.expect(side.clone(), &Ty::String)),
        });
        Expr::some([as_numbers, by_amount(op, &left, right)])
    }

    /// As amounts if both turn out to be that, likewise as percentages, and else as text.
    fn by_content(&mut self, op: Operator, a: &Expr, b: &Expr, span: Span) -> Expr {
        let [amount, other_amount] = [a, b].map(if_amount);
        let are_amounts = Expr::all([amount.presence(), other_amount.presence()]);
        // Against "16Gi", a mistake such as "100GB" is neither more nor less.
        let [one, other] = [a, b].map(|side| scalar_text(side).matches(WITH_UNIT_FORM).not());
        let as_text = Expr::all([one, other, self.as_in_cel(op, a, b, span)]);
        Expr::choose(
            are_amounts,
            by_amount(op, &amount, other_amount),
            Expr::some([percentage(a).compare(op, percentage(b)), as_text]),
        )
    }

    /// Warns where text is ordered against a constant that was most likely meant as a number.
    fn number_as_text(&mut self, constant: &Expr, other: &Expr) {
        let Some(text) = constant.as_text().filter(|_| other.as_text().is_none()) else {
            return;
        };
        let help = match Spelling::of(constant) {
            // A single digit is how to ask about a character.
            Some(Spelling::Whole) if text.len() > 1 => {
                "convert the text with `int(…)`, and drop the quotes"
            }
            Some(Spelling::Decimal) => {
                "put both sides in `quantity(…)` for amounts, or in `semver(…, true)` for versions"
            }
            Some(Spelling::UnknownUnit) => {
                "put both sides in `duration(…)` for lengths of time, or write a quantity's suffix, \
                 such as `M`, `G`, `Mi` or `Gi`"
            }
            _ => return,
        };
        let message =
            format!("this is ordered against {text:?} as text, in which 10 comes before 9");
        self.report(Diagnostic::new(Code::AmountMisread, constant.span(), message).help(help));
    }
}
