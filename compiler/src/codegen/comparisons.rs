//! `==` and `in`, with one answer whether or not the values are reflected.
//!
//! A reflected value on the left of `==` fails on a value of another sort. Two reflected structs
//! are compared as Go values: `1Gi` equals `1073741824`, and structs of two types always differ.
//! A plain value on the left has none of this, and neither has the text that `format` gives.

use super::Generated;
use super::expressions::{Generator, has_spelt_amounts};
use super::reflected::is_scalar;
use super::tree::Cel;
use crate::cel::Type;
use crate::ir::{CallStyle, Expr, Facts, Function, LogicOp, LoopVariables, Ty};

/// Whether it matters that amounts are compared as they are written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spellings {
    Matter,
    /// Another test takes equal amounts as the same anyway.
    AreIgnored,
}

/// How an equality is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Comparison {
    AsItIs,
    /// With the plain side first.
    Swapped,
    /// Equal, and equal as text too. A failure of the first test is overruled by the second.
    AlsoAsText,
    OnlyAsText,
}

impl Comparison {
    /// Both sides are optionals, or neither is.
    pub(super) fn of(self, left: Cel, right: Cel) -> Cel {
        let as_text = || text_of(left.clone()).equals(text_of(right.clone()));
        match self {
            Self::AsItIs => left.equals(right),
            Self::Swapped => right.equals(left),
            Self::OnlyAsText => as_text(),
            Self::AlsoAsText => {
                let as_text = as_text();
                Cel::logic(LogicOp::And, [left.equals(right), as_text])
            }
        }
    }
}

/// The server sorts the keys and quotes the strings.
fn text_of(value: Cel) -> Cel {
    let value = if value.is_optional() {
        value.or_value(Cel::null())
    } else {
        value
    };
    // The checker refuses to format its own struct types, such as the user's.
    let value = match value.ty {
        Type::List(_) | Type::Map(..) => value,
        _ => value.dynamic(),
    };
    let arguments = vec![Cel::text("%s"), Cel::values([value])];
    Cel::call(Function::FORMAT, CallStyle::Method, arguments)
}

/// Whether it leaves open what sort of value is in some position.
fn is_loose(ty: &Ty) -> bool {
    match ty {
        Ty::Any => true,
        Ty::List(element) | Ty::Map(element) => is_loose(element),
        Ty::Record(members) => members.iter().any(|(_, ty)| is_loose(ty)),
        _ => false,
    }
}

/// Whether `plain` has lists and maps wherever `reflected` has, and no null in their place.
fn is_of_same_sort(reflected: &Expr, plain: &Expr) -> bool {
    let is_flat = |ty: &Ty| ty.element().is_some_and(|element| is_scalar(&element));
    !is_loose(&reflected.ty)
        && !is_loose(&plain.ty)
        && (is_flat(&reflected.ty) || plain.constant().is_some())
}

impl Generator<'_> {
    pub(super) fn comparison(&self, left: &Expr, right: &Expr, spellings: Spellings) -> Comparison {
        let types = [&left.ty, &right.ty];
        match (self.reflected(left), self.reflected(right)) {
            (None, _) => Comparison::AsItIs,
            (Some(_), None) if is_of_same_sort(left, right) => Comparison::AsItIs,
            (Some(_), None) => Comparison::Swapped,
            (Some(one), Some(other)) if one.is_cast || other.is_cast => Comparison::OnlyAsText,
            _ if types.into_iter().any(is_loose) => Comparison::AlsoAsText,
            _ if spellings == Spellings::Matter && types.into_iter().any(has_spelt_amounts) => {
                Comparison::AlsoAsText
            }
            _ => Comparison::AsItIs,
        }
    }

    /// `in` passes over a failed comparison, so only structs on both sides can mislead it.
    pub(super) fn is_in(&mut self, item: &Expr, collection: &Expr, facts: &Facts) -> Generated {
        let may_hide_spelling = |side: &Expr| is_loose(&side.ty) || has_spelt_amounts(&side.ty);
        let is_misled = match self.reflected(item).zip(self.reflected(collection)) {
            Some((one, other)) => {
                one.is_cast
                    || other.is_cast
                    || (may_hide_spelling(item) && may_hide_spelling(collection))
            }
            None => false,
        };
        if is_misled {
            let each = LoopVariables::of_values(collection, "i", "other");
            return self.value(&each.exists(item.equals(&each.item.expr())), facts);
        }
        Ok(self
            .value(item, facts)?
            .member_of(self.value(collection, facts)?))
    }
}
