//! The two forms of a quantity: text, as objects hold it, and parsed, as arithmetic gives it.
//!
//! A parsed one is printed when it goes into a map, an object or text. Only lists hold them.

use super::spellings::{Spelling, is_free_form};
use crate::check::Checker;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Expr, ExprKind, Function, LoopVariables, Ty};
use crate::object::Quantity;

/// Narrower than `isQuantity`, which takes `m` and `-` for zero, and exponents of any size.
const AMOUNT_FORM: &str =
    "^[+-]?[0-9]{0,40}[.]?[0-9]{1,40}([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$";

/// The argument of a call of `function`, which takes one.
fn argument_of(value: &Expr, wanted: Function) -> Option<&Expr> {
    match &value.bare().kind {
        ExprKind::Call {
            function,
            arguments,
            ..
        } if *function == wanted => arguments.first(),
        _ => None,
    }
}

pub(in crate::check) fn constant_amount(parsed: &Expr) -> Option<Quantity> {
    Quantity::parse(argument_of(parsed, Function::QUANTITY)?.as_text()?).ok()
}

/// A parsed quantity as a double.
pub(in crate::check) fn value_of(parsed: &Expr) -> Expr {
    match constant_amount(parsed).map(|amount| amount.value()) {
        Some(value) if value.abs() < 1e99 => Expr::double(value),
        _ => Expr::call(Function::AMOUNT_VALUE, vec![parsed.clone()], Ty::Double),
    }
}

/// A string, number or untyped value as text. Absent if it is anything else.
pub(in crate::check) fn scalar_text(value: &Expr) -> Expr {
    match value.ty {
        Ty::Any => {
            let is_scalar = value.has_any_type(&[Ty::String, Ty::Int, Ty::Double]);
            value.stringified().guarded(is_scalar)
        }
        Ty::String | Ty::Enum(_) | Ty::Quantity { valid: true } => value.clone(),
        _ => value.stringified(),
    }
}

/// As a parsed quantity, for a value that may well be other text. It is absent then.
pub(in crate::check) fn if_amount(value: &Expr) -> Expr {
    let text = scalar_text(value);
    let is_amount = match value.ty {
        Ty::Int => Expr::truth(true),
        _ => text.matches(AMOUNT_FORM),
    };
    text.parsed_as_quantity()
        .guarded(is_amount)
        .at(value.span())
}

fn holds_parsed(ty: &Ty) -> bool {
    match ty {
        Ty::List(item) => holds_parsed(item),
        _ => ty.is_parsed_quantity(),
    }
}

fn printed_type(ty: &Ty) -> Ty {
    match ty {
        Ty::List(item) => Ty::list(printed_type(item)),
        _ => Ty::Quantity { valid: true },
    }
}

/// With text for each parsed quantity in it. One that was parsed from text keeps that.
pub(in crate::check) fn printed(value: &Expr) -> Expr {
    if !holds_parsed(&value.ty) {
        return value.clone();
    }
    let ty = printed_type(&value.ty);
    let text = match (&value.kind, argument_of(value, Function::QUANTITY)) {
        (_, Some(text)) => text.clone(),
        (ExprKind::Guarded { test, value }, _) => printed(value).guarded(test.clone()),
        (ExprKind::Coalesce { .. } | ExprKind::List { .. }, _) => {
            value.with_kind(value.kind.map_children(printed))
        }
        (
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            },
            _,
        ) => Expr::choose(test.clone(), printed(then), printed(otherwise)),
        _ if value.ty.is_list() => {
            let each = LoopVariables::new(value, None, "amount");
            each.map(printed(&each.item.expr())).absent_with(value)
        }
        _ => Expr::call(Function::AMOUNT_TEXT, vec![value.clone()], ty.clone()),
    };
    text.typed(ty).written_at(value.provenance.clone())
}

/// The parsed quantity that this text is printed from.
fn unprinted(text: &Expr) -> Option<Expr> {
    match &text.bare().kind {
        // A sum, or else two texts that are joined.
        ExprKind::Coalesce { value, fallback }
            if matches!(fallback.kind, ExprKind::Concat { .. }) && is_sum_or_text(text) =>
        {
            unprinted(value)
        }
        ExprKind::Guarded { test, value } => Some(unprinted(value)?.guarded(test.clone())),
        _ => argument_of(text, Function::AMOUNT_TEXT).cloned(),
    }
}

/// Whether it joins a quantity with more text, which no one means as an amount.
fn is_sum_or_text(text: &Expr) -> bool {
    matches!(&text.bare().kind, ExprKind::Coalesce { fallback, .. }
        if fallback.kind.children().any(|piece| piece.ty.is_quantity()))
}

/// Gives a literal the type of a quantity wherever `ty` has one and the literal has an amount.
pub(in crate::check) fn as_amounts_in(value: &Expr, ty: &Ty) -> Expr {
    if ty.is_quantity() {
        let valid = match (Spelling::of(value), &value.ty) {
            (Some(spelling), _) if spelling.is_amount() => true,
            (_, Ty::Int | Ty::Double) => false,
            _ => return value.clone(),
        };
        return value.clone().typed(Ty::Quantity { valid });
    }
    let inner = match ty {
        Ty::List(inner) | Ty::Map(inner) if inner.holds_quantity() => inner,
        _ => return value.clone(),
    };
    let literal = match &value.kind {
        ExprKind::Named(named) if value.as_list().is_some() || value.as_record().is_some() => {
            named.with_value(as_amounts_in(&named.value, ty)).expr()
        }
        ExprKind::List { items, .. } if matches!(&value.ty, Ty::List(item) if !matches!(**item, Ty::Struct(_))) => {
            Expr::list(
                items
                    .iter()
                    .map(|item| as_amounts_in(item, inner))
                    .collect(),
            )
        }
        ExprKind::Record { members } if value.ty.is_map() => Expr::record(
            members
                .iter()
                .map(|member| (member.key.clone(), as_amounts_in(&member.value, inner)))
                .collect(),
        ),
        _ => return value.clone(),
    };
    literal.written_at(value.provenance.clone())
}

/// Puts the quantities among values that stand side by side into one form.
pub(in crate::check) fn harmonised(values: &mut [Expr]) {
    let like = values
        .iter()
        .map(|value| &value.ty)
        .find(|ty| ty.is_quantity())
        .cloned();
    if let Some(ty) = like {
        let are_all_amounts = values
            .iter()
            .all(|value| as_amounts_in(value, &ty).ty.is_quantity());
        for value in values.iter_mut().filter(|_| are_all_amounts) {
            *value = as_amounts_in(value, &ty);
        }
    }
    let Some(parsed) = values.iter().find(|value| holds_parsed(&value.ty)) else {
        return;
    };
    let agree = values.iter().all(|value| {
        let joined = parsed.ty.join(&value.ty);
        joined.is_some_and(|ty| holds_parsed(&ty))
    });
    if agree {
        return;
    }
    let can_be_parsed = values.iter().all(|value| {
        value.ty.is_quantity()
            && (!matches!(value.ty, Ty::Quantity { valid: false }) || value.constant().is_some())
    });
    for value in values {
        *value = match value.ty {
            Ty::Quantity { .. } if can_be_parsed => {
                scalar_text(value).parsed_as_quantity().at(value.span())
            }
            _ if can_be_parsed => continue,
            _ => printed(value),
        };
    }
}

/// An untyped value that this arithmetic takes for a number.
fn untyped_operand(number: &Expr) -> Option<&Expr> {
    match &number.bare().kind {
        ExprKind::Binary { left, right, .. } => {
            [left, right].into_iter().find_map(|side| match &side.kind {
                ExprKind::Guarded { value, .. }
                    if matches!(value.ty, Ty::Any | Ty::IntOrString) =>
                {
                    Some(value)
                }
                _ => untyped_operand(side),
            })
        }
        ExprKind::Guarded { value, .. } => untyped_operand(value),
        _ => None,
    }
}

impl Checker<'_> {
    /// As a parsed quantity, which is absent for text that is none.
    pub(in crate::check) fn quantity(&mut self, value: &Expr) -> Expr {
        self.joined_as_amount(value);
        self.written_quantity(value)
    }

    /// `quantity(…)`, with which the author says that the whole text is one amount.
    pub(in crate::check) fn written_quantity(&mut self, value: &Expr) -> Expr {
        if let Some(parsed) = unprinted(value) {
            return parsed.at(value.span());
        }
        if let Some(operand) = untyped_operand(value) {
            self.untyped_as_number(operand.span());
        }
        let text = match &value.ty {
            Ty::Cel(_) if value.ty.is_quantity() => return value.clone(),
            Ty::Int | Ty::Double | Ty::IntOrString | Ty::Any => scalar_text(value),
            _ => self.expect(value.clone(), &Ty::String),
        };
        if text.is_invalid() {
            return text;
        }
        if let Some(written) = text.as_text()
            && Quantity::parse(written).is_err()
        {
            return self.bad_quantity(written, value.span());
        }
        let is_quantity = match value.ty {
            Ty::Quantity { valid: true } | Ty::Int => Expr::truth(true),
            _ => Expr::call(Function::IS_QUANTITY, vec![text.clone()], Ty::Bool).holds(),
        };
        text.parsed_as_quantity()
            .guarded(is_quantity)
            .at(value.span())
    }

    /// Warns where two texts that may each be an amount are joined, and then taken for one.
    pub(in crate::check) fn joined_as_amount(&mut self, value: &Expr) {
        let ExprKind::Concat { pieces } = &value.bare().kind else {
            return;
        };
        let mut neighbours = pieces.windows(2);
        if neighbours.any(|pair| pair.iter().all(is_free_form)) {
            let message = "this joins two texts, and adds no amounts";
            let help = "write `quantity(a) + b` to add them, or `quantity(a + b)` for a number and \
                        its unit";
            self.report(Diagnostic::new(Code::AmountMisread, value.span(), message).help(help));
        }
    }

    pub(in crate::check) fn untyped_as_number(&mut self, span: Span) {
        let message =
            "this is taken for a number, so it is absent where it is text such as \"1Gi\"";
        let help = "say that it is an amount, as in `quantity(x) * 2`, or a number, with `int(x)`";
        self.report(Diagnostic::new(Code::AmountMisread, span, message).help(help));
    }

    /// Warns of a constant that no quantity can equal, in a list that is searched for one.
    pub(in crate::check) fn only_amounts_in(&mut self, list: &Expr) {
        for item in list.as_list().into_iter().flatten() {
            if let Some(text) = item.as_text()
                && Quantity::parse(text).is_err()
            {
                let message = format!("{text:?} is not a quantity, so none can equal it");
                let help = "write a number with a suffix such as `m`, `M`, `G`, `Mi` or `Gi`";
                self.report(Diagnostic::new(Code::AmountMisread, item.span(), message).help(help));
            }
        }
    }
}
