//! Checks `<` and its kin. As text, "100Gi" is less than "16Gi", so amounts are looked for first.

use crate::check::Checker;
use crate::check::coercions::amounts::{if_amount, scalar_text};
use crate::check::coercions::spellings::{
    Spelling, has_unit, is_free_form, is_percentage, may_be_minutes,
};
use crate::check::library::Callee;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{CallStyle, Expr, Function, Operator, Ty};

const PERCENTAGE_FORM: &str = "^[+-]?[0-9]{0,40}[.]?[0-9]{1,40}%$";
const WITH_UNIT_FORM: &str = "^[0-9.]+([KMGTPE]i|[mkMGTPE%])$";

/// Of two parsed quantities, or two versions.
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

/// Whether it may be text such as "24h". What is named for CPUs is not.
fn may_be_time(value: &Expr) -> bool {
    let key = value.parent().and_then(|(_, key)| key.as_text());
    may_be_text(value)
        && value.constant().is_none()
        && !key.is_some_and(|key| key.to_lowercase().contains("cpu"))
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
            let as_amounts = by_amount(op, &self.quantity(a), self.quantity(b));
            if either(&|one, other| may_be_minutes(one) && may_be_time(other)) {
                // Where both are amounts too, such as "45m", the two orders agree.
                let as_durations = self.by_conversion(Function::DURATION, op, [a, b], span);
                return Expr::some([as_amounts, as_durations]);
            }
            return as_amounts;
        }
        if either(&|one, other| is_open_number(one) && other.ty.is_number()) {
            return self.by_number_or_amount(op, a, b);
        }
        if !may_be_text(a) || !may_be_text(b) {
            return self.as_in_cel(op, a, b, span);
        }
        for (one, other) in [(a, b), (b, a)] {
            if is_free_form(other) || Spelling::of(other).is_some_and(Spelling::is_amount) {
                self.joined_as_amount(one);
            }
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

    /// Of both sides as durations, or as versions. False unless both are that.
    fn by_conversion(
        &mut self,
        function: Function,
        op: Operator,
        sides: [&Expr; 2],
        span: Span,
    ) -> Expr {
        let [a, b] = sides.map(|side| self.converted(function, side));
        if function == Function::SEMVER {
            by_amount(op, &a, b)
        } else {
            self.as_in_cel(op, &a, &b, span)
        }
    }

    fn converted(&mut self, function: Function, value: &Expr) -> Expr {
        let mut arguments = vec![self.expect(value.clone(), &Ty::String)];
        if function == Function::SEMVER {
            // With `v1.9` as well as `1.9.0`.
            arguments.push(Expr::truth(true));
        }
        let callee = Callee::Function(function, CallStyle::Function);
        self.library_call(callee, arguments, value.span())
            .at(value.span())
    }

    /// As the first of these that both turn out to be: amounts, durations, versions, percentages,
    /// text.
    fn by_content(&mut self, op: Operator, a: &Expr, b: &Expr, span: Span) -> Expr {
        // Against "16Gi", a mistake such as "100GB" is neither more nor less.
        let [one, other] = [a, b].map(|side| scalar_text(side).matches(WITH_UNIT_FORM).not());
        let as_text = Expr::all([one, other, self.as_in_cel(op, a, b, span)]);
        let mut otherwise = Expr::some([percentage(a).compare(op, percentage(b)), as_text]);
        // A constant that comes here is a plain number.
        if a.constant().is_none() && b.constant().is_none() {
            for function in [Function::SEMVER, Function::DURATION] {
                let are_such = [a, b].map(|side| self.converted(function, side).presence());
                let order = self.by_conversion(function, op, [a, b], span);
                otherwise = Expr::choose(Expr::all(are_such), order, otherwise);
            }
        }
        let [amount, other_amount] = [a, b].map(if_amount);
        let are_amounts = Expr::all([amount.presence(), other_amount.presence()]);
        Expr::choose(are_amounts, by_amount(op, &amount, other_amount), otherwise)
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
            Some(Spelling::Version) => "put both sides in `semver(…, true)`",
            _ => return,
        };
        let message =
            format!("this is ordered against {text:?} as text, in which 10 comes before 9");
        self.report(Diagnostic::new(Code::AmountMisread, constant.span(), message).help(help));
    }
}
