//! `==` and searches of lists, with one answer whether or not the values are reflected.
//!
//! A reflected value on the left of `==` fails on a value of another sort. Two reflected structs
//! are compared as Go values: `1Gi` equals `1073741824`, and structs of two types always differ.
//! A plain value on the left has none of this, and neither has the text that `format` gives.

use std::collections::HashSet;

use super::expressions::{Generator, has_spelt_amounts};
use super::reflected::{Reflected, differ_in_struct, is_scalar};
use super::tree::Cel;
use crate::ir::{CallStyle, Expr, ExprKind, Function, LogicOp, LoopVariables, Operator, Ty};
use crate::kubernetes::{Field, OBJECT_META, Shape};
use crate::object::{Str, Value};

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
    let arguments = vec![Cel::text("%s"), Cel::values([value.dynamic()])];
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

/// Whether a struct in it has a time, of which Go keeps the fraction of a second that JSON drops.
/// The server alone writes the times in metadata.
fn has_times(ty: &Ty) -> bool {
    let is_time = |field: &Field| matches!(field.schema.shape, Shape::Time);
    // The text of a double has only six decimals.
    let may_be_double = |field: &Field| matches!(field.schema.shape, Shape::Number | Shape::Any);
    has_field(ty, is_time, &mut HashSet::new())
        && !has_field(ty, may_be_double, &mut HashSet::new())
}

/// Whether a struct in it has a list or map that may be null, which Go takes for an empty one.
fn has_nulls(ty: &Ty) -> bool {
    let may_be_null = |field: &Field| {
        field.schema.element().is_some() && field.fill.as_ref().is_some_and(Value::is_null)
    };
    has_field(ty, may_be_null, &mut HashSet::new())
}

/// `seen` has the ids of the structs so far, since some contain themselves.
fn has_field(ty: &Ty, test: fn(&Field) -> bool, seen: &mut HashSet<Str>) -> bool {
    match ty {
        Ty::List(element) | Ty::Map(element) => has_field(element, test, seen),
        Ty::Record(members) => members.iter().any(|(_, ty)| has_field(ty, test, seen)),
        Ty::Struct(owner) if owner.id != OBJECT_META && seen.insert(owner.id.clone()) => {
            owner.fields().iter().any(|field| {
                let ty = Ty::of(&field.schema, owner.builtin);
                test(field) || has_field(&ty, test, seen)
            })
        }
        _ => false,
    }
}

/// One side of a comparison.
struct Side<'e> {
    expr: &'e Expr,
    /// Of what is compared, which for a list that is searched is its items.
    ty: Ty,
    reflected: Option<Reflected>,
}

impl Side<'_> {
    /// Whether it may be a list or map that CEL has built around something reflected. That counts
    /// a failed comparison of a member as a match.
    fn is_built(&self) -> bool {
        self.reflected.is_some_and(|reflected| reflected.depth > 0)
    }

    /// Whether `==` may take it as equal to a value that reads otherwise.
    fn may_hide_spelling(&self) -> bool {
        is_loose(&self.ty) || has_spelt_amounts(&self.ty) || has_nulls(&self.ty)
    }
}

/// Whether both are reflected, and `==` may tell them apart although they read the same.
fn may_differ_unseen(one: &Side<'_>, other: &Side<'_>) -> bool {
    one.reflected.zip(other.reflected).is_some_and(|(a, b)| {
        a.is_cast || b.is_cast || differ_in_struct(&one.ty, &other.ty) || has_times(&one.ty)
    })
}

/// Whether a search of a list may go wrong. It passes over a comparison that fails.
fn misleads_search(one: &Side<'_>, other: &Side<'_>) -> bool {
    match (one.reflected, other.reflected) {
        (None, None) => false,
        (Some(_), None) => one.is_built() && other.expr.constant().is_none(),
        (None, Some(_)) => other.is_built() && one.expr.constant().is_none(),
        (Some(_), Some(_)) => {
            may_differ_unseen(one, other) || (one.may_hide_spelling() && other.may_hide_spelling())
        }
    }
}

/// Like [`text_of`], before it is CEL.
fn text(value: &Expr) -> Expr {
    Expr::call(Function::DYN, vec![value.clone()], Ty::Any).as_formatted()
}

/// The text of each item.
fn texts(list: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    each.map(text(&each.item.expr()))
}

impl Generator<'_> {
    fn side<'e>(&self, expr: &'e Expr) -> Side<'e> {
        Side {
            expr,
            ty: expr.ty.clone(),
            reflected: self.reflected(expr),
        }
    }

    fn items<'e>(&self, list: &'e Expr) -> Side<'e> {
        let ty = list.ty.element().unwrap_or(Ty::Any);
        Side {
            expr: list,
            reflected: self.reflected(list).and_then(|list| list.member(&ty)),
            ty,
        }
    }

    pub(super) fn comparison(&self, left: &Expr, right: &Expr, spellings: Spellings) -> Comparison {
        let sides = [left, right].map(|side| self.side(side));
        let [one, other] = &sides;
        match (one.reflected, other.reflected) {
            (None, _) => Comparison::AsItIs,
            (Some(_), None) if is_of_same_sort(left, right) => Comparison::AsItIs,
            (Some(_), None) => Comparison::Swapped,
            _ if may_differ_unseen(one, other) => Comparison::OnlyAsText,
            _ if sides.iter().any(|side| is_loose(&side.ty)) => Comparison::AlsoAsText,
            _ if spellings == Spellings::Matter && sides.iter().any(Side::may_hide_spelling) => {
                Comparison::AlsoAsText
            }
            _ => Comparison::AsItIs,
        }
    }

    /// A search of a list in another form, if the usual one may go wrong.
    pub(super) fn safer_search(&self, expr: &Expr) -> Option<Expr> {
        match &expr.kind {
            ExprKind::Binary {
                op: Operator::In,
                left,
                right,
            } if right.ty.is_list() && misleads_search(&self.side(left), &self.items(right)) => {
                let each = LoopVariables::of_values(right, "i", "other");
                Some(each.exists(left.equals(&each.item.expr())))
            }
            ExprKind::Call {
                function,
                style,
                arguments,
            } => Some(expr.with_kind(ExprKind::Call {
                function: *function,
                style: *style,
                arguments: self.searched_as_text(*function, arguments)?,
            })),
            _ => None,
        }
    }

    fn searched_as_text(&self, function: Function, arguments: &[Expr]) -> Option<Vec<Expr>> {
        match (function.name(), arguments) {
            ("indexOf" | "lastIndexOf", [list, item]) if list.ty.is_list() => {
                misleads_search(&self.items(list), &self.side(item))
                    .then(|| vec![texts(list), text(item)])
            }
            ("sets.contains" | "sets.equivalent" | "sets.intersects", [one, other]) => {
                misleads_search(&self.items(one), &self.items(other))
                    .then(|| vec![texts(one), texts(other)])
            }
            _ => None,
        }
    }
}
