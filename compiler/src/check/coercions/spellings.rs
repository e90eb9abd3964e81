//! Whether text stands for an amount, where no type says so.

use crate::ir::{Expr, ExprKind, Function, Loop, Ty};
use crate::object::Quantity;

/// What constant text looks like.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::check) enum Spelling {
    /// `16Gi`
    WithUnit,
    /// `50%`
    Percentage,
    /// `10`
    Whole,
    /// `1.5`, which may also be a version.
    Decimal,
    /// `30s` or `16GB`: a number, and then letters that no quantity has.
    UnknownUnit,
    Other,
}

impl Spelling {
    pub(in crate::check) fn of(value: &Expr) -> Option<Self> {
        value.as_text().map(Self::of_text)
    }

    fn of_text(text: &str) -> Self {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let unit = unsigned.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let number = unsigned.strip_suffix(unit).unwrap_or_default();
        if number.parse::<f64>().is_err() {
            return Self::Other;
        }
        match unit {
            "" if number.contains('.') => Self::Decimal,
            "" => Self::Whole,
            "%" => Self::Percentage,
            _ if Quantity::parse(text).is_ok() => Self::WithUnit,
            _ if unit.chars().all(|c| c.is_ascii_alphabetic()) => Self::UnknownUnit,
            _ => Self::Other,
        }
    }

    pub(in crate::check) fn is_amount(self) -> bool {
        matches!(self, Self::WithUnit | Self::Whole | Self::Decimal)
    }
}

/// Whether it is text such as `"16Gi"` or `f"{size}Gi"`, or falls back on that.
pub(in crate::check) fn has_unit(value: &Expr) -> bool {
    ends_like(value, Spelling::WithUnit)
}

pub(in crate::check) fn is_percentage(value: &Expr) -> bool {
    ends_like(value, Spelling::Percentage)
}

fn ends_like(value: &Expr, spelling: Spelling) -> bool {
    any_source(value, &|source| match &source.kind {
        ExprKind::Concat { pieces } => matches!(pieces.as_slice(), [_, unit]
        if unit.as_text().is_some_and(|unit| {
            !unit.starts_with('.') && Spelling::of_text(&format!("1{unit}")) == spelling
        })),
        _ => Spelling::of(source) == Some(spelling),
    })
}

/// Whether it may come from a place where people write amounts although no schema says so: a map's
/// value, a variable of a container, or a string or untyped field of a custom resource.
pub(in crate::check) fn is_free_form(value: &Expr) -> bool {
    matches!(value.ty, Ty::Any | Ty::IntOrString)
        || (matches!(value.ty, Ty::String) && any_source(value, &is_free_form_place))
}

fn is_free_form_place(source: &Expr) -> bool {
    match (source.field(), source.parent()) {
        (Some((owner, field)), _) if owner.builtin => field.name == "value",
        (Some((_, field)), _) => field.name != "name",
        (None, Some((owner, _))) if owner.field_schema().is_some() => {
            owner.ty.is_map() || owner.field_schema().is_some_and(|list| !list.builtin)
        }
        _ => false,
    }
}

/// Whether it is a list that may have such an item, or one with a unit.
pub(in crate::check) fn may_list_amounts(list: &Expr) -> bool {
    match list.ty.element() {
        Some(Ty::Any | Ty::IntOrString) => true,
        Some(Ty::String) => any_item(list, &|item| is_free_form_place(item) || has_unit(item)),
        _ => false,
    }
}

/// Whether `test` holds for one of the values that it chooses from.
fn any_source(value: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    let value = value.bare();
    match &value.kind {
        ExprKind::Guarded { value: inner, .. } | ExprKind::OrZero { member: inner, .. } => {
            any_source(inner, test)
        }
        ExprKind::Coalesce {
            value: one,
            fallback: other,
        }
        | ExprKind::Conditional {
            then: one,
            otherwise: other,
            ..
        } => any_source(one, test) || any_source(other, test),
        ExprKind::Call {
            function,
            arguments,
            ..
        } if function.name() == "trim" => arguments.iter().any(|text| any_source(text, test)),
        _ => match value.parent() {
            Some((owner, _)) if owner.field_schema().is_none() && value.field().is_none() => {
                any_item(owner, test)
            }
            _ => test(value),
        },
    }
}

/// Likewise for the items of a list, or the values of a map.
fn any_item(list: &Expr, test: &dyn Fn(&Expr) -> bool) -> bool {
    any_source(list, &|source| match &source.kind {
        ExprKind::List { items, .. } => items.iter().any(|item| any_source(item, test)),
        ExprKind::Record { members } => members.iter().any(|each| any_source(&each.value, test)),
        ExprKind::Concat { pieces } => pieces.iter().any(|piece| any_item(piece, test)),
        ExprKind::Call {
            function: Function::SPLIT,
            arguments,
            ..
        } => arguments.first().is_some_and(|text| any_source(text, test)),
        ExprKind::Loop(Loop { body, .. }) => any_source(body, test),
        _ => test(&source.known(Expr::int(0), Ty::String)),
    })
}
