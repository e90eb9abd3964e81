//! Whether text stands for an amount, where no type says so.

use std::cell::Cell;

use crate::ir::{Expr, ExprKind, Function, Loop, Ty};
use crate::object::Quantity;

const MAX_STEPS: usize = 1000;
/// Well within what a duration can hold.
const MAX_MINUTES: f64 = 1e7;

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
    /// `30s`, `1h30m` or `16GB`: a number, and then letters that no quantity has.
    UnknownUnit,
    /// `1.9.0` or `v1.9`
    Version,
    Other,
}

impl Spelling {
    pub(in crate::check) fn of(value: &Expr) -> Option<Self> {
        value.as_text().map(Self::of_text)
    }

    fn of_text(text: &str) -> Self {
        if is_version(text) {
            return Self::Version;
        }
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
            _ if unit
                .chars()
                .all(|c| c.is_ascii_digit() || ".hms".contains(c)) =>
            {
                Self::UnknownUnit
            }
            _ => Self::Other,
        }
    }

    pub(in crate::check) fn is_amount(self) -> bool {
        matches!(self, Self::WithUnit | Self::Whole | Self::Decimal)
    }
}

/// A date such as `2026.01.31` is none, and is in order as text.
fn is_version(text: &str) -> bool {
    let (fewest_parts, rest) = match text.strip_prefix('v') {
        Some(rest) => (2, rest),
        None => (3, text),
    };
    let release = rest.split(['-', '+']).next().unwrap_or(rest);
    let parts: Vec<&str> = release.split('.').collect();
    (fewest_parts..=3).contains(&parts.len())
        && parts.iter().all(|part| part.parse::<u32>().is_ok())
        && parts
            .first()
            .is_some_and(|major| major.len() < "2026".len())
}

/// Whether it may be text such as `"30m"`, which is thousandths or else minutes.
pub(in crate::check) fn may_be_minutes(value: &Expr) -> bool {
    Search::new().any_source(value, &|source| match &source.kind {
        ExprKind::Concat { pieces } => pieces.last().and_then(Expr::as_text) == Some("m"),
        _ => source.as_text().is_some_and(|text| {
            let count = text.strip_suffix('m').map(str::parse::<f64>);
            count.is_some_and(|count| count.is_ok_and(|count| count.abs() < MAX_MINUTES))
        }),
    })
}

/// Whether it is text such as `"16Gi"` or `f"{size}Gi"`, or falls back on that.
pub(in crate::check) fn has_unit(value: &Expr) -> bool {
    ends_like(value, Spelling::WithUnit)
}

pub(in crate::check) fn is_percentage(value: &Expr) -> bool {
    ends_like(value, Spelling::Percentage)
}

fn ends_like(value: &Expr, spelling: Spelling) -> bool {
    Search::new().any_source(value, &|source| match &source.kind {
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
        || (matches!(value.ty, Ty::String) && Search::new().any_source(value, &is_free_form_place))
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
        Some(Ty::String) => {
            Search::new().any_item(list, &|item| is_free_form_place(item) || has_unit(item))
        }
        _ => false,
    }
}

/// Follows a value back through choices, literals and loops.
struct Search {
    /// A chain of loops that each use their item twice has exponentially many ways back.
    steps_left: Cell<usize>,
}

type Test<'t> = &'t dyn Fn(&Expr) -> bool;

impl Search {
    fn new() -> Self {
        Self {
            steps_left: Cell::new(MAX_STEPS),
        }
    }

    /// Whether `test` holds for one of the values that it chooses from.
    fn any_source(&self, value: &Expr, test: Test<'_>) -> bool {
        let Some(steps_left) = self.steps_left.get().checked_sub(1) else {
            return false;
        };
        self.steps_left.set(steps_left);
        let value = value.bare();
        match &value.kind {
            ExprKind::Guarded { value: inner, .. } | ExprKind::OrZero { member: inner, .. } => {
                self.any_source(inner, test)
            }
            ExprKind::Coalesce {
                value: one,
                fallback: other,
            }
            | ExprKind::Conditional {
                then: one,
                otherwise: other,
                ..
            } => self.any_source(one, test) || self.any_source(other, test),
            ExprKind::Call {
                function,
                arguments,
                ..
            } if function.name() == "trim" => {
                arguments.iter().any(|text| self.any_source(text, test))
            }
            _ => match value.parent() {
                Some((owner, _)) if owner.field_schema().is_none() && value.field().is_none() => {
                    self.any_item(owner, test)
                }
                _ => test(value),
            },
        }
    }

    /// Likewise for the items of a list, or the values of a map.
    fn any_item(&self, list: &Expr, test: Test<'_>) -> bool {
        self.any_source(list, &|source| match &source.kind {
            ExprKind::List { items, .. } => items.iter().any(|item| self.any_source(item, test)),
            ExprKind::Record { members } => members
                .iter()
                .any(|member| self.any_source(&member.value, test)),
            ExprKind::Concat { pieces } => pieces.iter().any(|piece| self.any_item(piece, test)),
            ExprKind::Call {
                function: Function::SPLIT,
                arguments,
                ..
            } => arguments
                .first()
                .is_some_and(|text| self.any_source(text, test)),
            ExprKind::Loop(Loop { body, .. }) => self.any_source(body, test),
            _ => test(&source.known(Expr::int(0), Ty::String)),
        })
    }
}
