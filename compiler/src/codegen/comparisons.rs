//! `==` and searches of lists, with one answer whether or not the values are reflected.
//!
//! A reflected value on the left of `==` fails on a value of another sort. Two reflected structs
//! are compared as Go values: `1Gi` equals `1073741824`, and structs of two types always differ.
//! A plain value on the left has none of this, and neither has the text that `format` gives.
//!
//! Text decides only where it is sure to answer as `==` does on plain values. Elsewhere `==` stays.

use super::expressions::{Generator, has_spelt_amounts};
use super::reflected::{Reflected, differ_in_struct, is_scalar};
use super::tree::{Cel, Entry};
use crate::ir::{CallStyle, Expr, ExprKind, Facts, Function, LoopVariables, Operator, Ty};
use crate::kubernetes::{Field, Shape};
use crate::object::Value;

/// What `format` makes of a double in a list or map. It is short, since its length is a cost.
const DOUBLE_IN_TEXT: &str = r"\.\d{6}";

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
    /// By way of `!=`, which does not fail on values of two sorts.
    NotDifferent,
    AsText,
    /// As text, unless that turns out to have a double.
    AsTextWithoutDoubles,
}

impl Comparison {
    /// Both sides are optionals, or neither is.
    pub(super) fn of(self, left: Cel, right: Cel) -> Cel {
        match self {
            Self::AsItIs => left.equals(right),
            Self::Swapped => right.equals(left),
            // A negation of `!=` would be folded into `==`.
            Self::NotDifferent => left.equals(right).not().equals(Cel::truth(false)),
            Self::AsText => text_of([left.or_null()]).equals(text_of([right.or_null()])),
            Self::AsTextWithoutDoubles => {
                let [one, other] = [&left, &right].map(in_list);
                let both = text_of([one.clone(), other.clone()]);
                let arguments = vec![both, Cel::text(DOUBLE_IN_TEXT)];
                Cel::choose(
                    Cel::call(Function::MATCHES, CallStyle::Method, arguments),
                    Self::NotDifferent.of(left, right),
                    text_of([one]).equals(text_of([other])),
                )
            }
        }
    }

    /// Whether it is no more than `==`.
    pub(super) fn is_plain(self) -> bool {
        matches!(self, Self::AsItIs | Self::Swapped)
    }
}

/// The server sorts the keys, and quotes the strings inside a list or map.
fn text_of<const N: usize>(values: [Cel; N]) -> Cel {
    // The checker refuses to format its own struct types, such as the user's.
    let values = Cel::values(values.map(Cel::dynamic));
    let arguments = vec![Cel::text(&"%s".repeat(N)), values];
    Cel::call(Function::FORMAT, CallStyle::Method, arguments)
}

/// There a scalar's text tells its type. The list is empty for an empty optional.
fn in_list(value: &Cel) -> Cel {
    Cel::list(vec![Entry {
        key: None,
        value: value.clone(),
        optional: value.is_optional(),
    }])
}

/// Whether `plain` has lists and maps wherever `reflected` has, and no null in their place.
fn is_of_same_sort(reflected: &Expr, plain: &Expr) -> bool {
    let is_flat = |ty: &Ty| ty.element().is_some_and(|element| is_scalar(&element));
    !reflected.ty.is_loose()
        && !plain.ty.is_loose()
        && (is_flat(&reflected.ty) || plain.constant().is_some())
}

/// Whether a struct in it has a time, of which Go keeps the fraction of a second that JSON drops.
fn has_times(ty: &Ty) -> bool {
    ty.has_builtin_field(|field| matches!(field.schema.shape, Shape::Time))
}

/// Whether a struct in it has a list or map that may be null, which Go takes for an empty one.
pub(super) fn has_nulls(ty: &Ty) -> bool {
    ty.has_builtin_field(|field: &Field| {
        field.schema.element().is_some() && field.fill.as_ref().is_some_and(Value::is_null)
    })
}

/// Two literals of one form are equal if their members are, each by the comparison that suits it.
pub(super) fn member_by_member(left: &Expr, right: &Expr, facts: &Facts) -> Option<Expr> {
    let is_there = |value: &Expr| facts.doubts(value).is_empty();
    let pairs: Vec<(&Expr, &Expr)> = match (&left.bare().kind, &right.bare().kind) {
        (ExprKind::List { items: own, .. }, ExprKind::List { items: theirs, .. })
            if own.len() == theirs.len() && own.iter().chain(theirs).all(is_there) =>
        {
            own.iter().zip(theirs).collect()
        }
        (ExprKind::Record { members: own }, ExprKind::Record { members: theirs })
            if own.len() == theirs.len() && is_there(left) && is_there(right) =>
        {
            let pairs = own.iter().map(|member| {
                let key = member.key.as_text()?;
                let other = theirs
                    .iter()
                    .find(|other| other.key.as_text() == Some(key))?;
                Some((&member.value, &other.value))
            });
            pairs.collect::<Option<_>>()?
        }
        _ => return None,
    };
    let tests = pairs.into_iter().map(|(a, b)| {
        let are_comparable = a.ty.join(&b.ty).is_some() || (a.ty.is_number() && b.ty.is_number());
        are_comparable.then(|| a.equals(b))
    });
    tests.collect::<Option<Vec<_>>>().map(Expr::all)
}

/// One side of a comparison.
struct Side {
    /// Of what is compared, which for a list that is searched is its items.
    ty: Ty,
    reflected: Option<Reflected>,
}

impl Side {
    /// Whether it may be a list or map that CEL has built around something reflected. That counts
    /// a failed comparison of a member as a match.
    fn is_built(&self) -> bool {
        self.reflected.is_some_and(|reflected| reflected.depth > 0)
    }

    /// Whether `==` may take it as equal to a value that reads otherwise.
    fn may_hide_difference(&self, spellings: Spellings) -> bool {
        has_nulls(&self.ty) || (spellings == Spellings::Matter && has_spelt_amounts(&self.ty))
    }

    fn may_be_unprintable(&self) -> bool {
        self.reflected
            .is_some_and(|reflected| reflected.is_unprintable)
    }
}

/// Whether both are reflected, and `==` may answer otherwise than for plain values.
fn misleads_equality(one: &Side, other: &Side, spellings: Spellings) -> bool {
    one.reflected.zip(other.reflected).is_some_and(|(a, b)| {
        let may_differ_unseen =
            a.is_cast || b.is_cast || differ_in_struct(&one.ty, &other.ty) || has_times(&one.ty);
        let is_unsure = |side: &Side| side.ty.is_loose() || side.may_hide_difference(spellings);
        may_differ_unseen || is_unsure(one) || is_unsure(other)
    })
}

/// Whether a search of a list may go wrong. It passes over a comparison that fails.
fn misleads_search(one: &Side, other: &Side) -> bool {
    match (one.reflected, other.reflected) {
        (Some(_), Some(_)) => misleads_equality(one, other, Spellings::Matter),
        _ => one.is_built() || other.is_built(),
    }
}

fn are_told_by_text(one: &Side, other: &Side) -> bool {
    one.ty.is_told_by_text() && other.ty.is_told_by_text()
}

/// Like [`text_of`], before it is CEL.
fn text(value: &Expr) -> Expr {
    value.dynamic().as_formatted()
}

/// The text of each item.
fn texts(list: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    each.map(text(&each.item.expr()))
}

fn is_among(item: &Expr, list: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "other");
    each.exists(item.equals(&each.item.expr()))
}

fn contains_all(list: &Expr, wanted: &Expr) -> Expr {
    let each = LoopVariables::of_values(wanted, "i", "item");
    each.all(is_among(&each.item.expr(), list))
}

fn intersects(list: &Expr, wanted: &Expr) -> Expr {
    let each = LoopVariables::of_values(wanted, "i", "item");
    each.exists(is_among(&each.item.expr(), list))
}

/// Where the item is in the list, followed by the -1 that says it is nowhere.
fn positions(list: &Expr, item: &Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "other");
    let found = each.collect(item.equals(&each.item.expr()), each.key.expr());
    Expr::concat([found, Expr::list(vec![Expr::int(-1)])], Ty::list(Ty::Int))
}

/// A function that searches a list, as loops that compare one pair at a time.
fn as_loops(function: Function, list: &Expr, wanted: &Expr) -> Option<Expr> {
    Some(match function.name() {
        "indexOf" => positions(list, wanted).known(Expr::int(0), Ty::Int),
        "lastIndexOf" => positions(list, wanted).method(Function::MAX, Vec::new(), Ty::Int),
        "sets.contains" => contains_all(list, wanted),
        "sets.equivalent" => Expr::all([contains_all(list, wanted), contains_all(wanted, list)]),
        "sets.intersects" => intersects(list, wanted),
        _ => return None,
    })
}

impl Generator<'_> {
    fn side(&self, expr: &Expr) -> Side {
        Side {
            ty: expr.ty.clone(),
            reflected: self.reflected(expr),
        }
    }

    fn items(&self, list: &Expr) -> Side {
        let ty = list.ty.element().unwrap_or(Ty::Any);
        Side {
            reflected: self.reflected(list).and_then(|list| list.member(&ty)),
            ty,
        }
    }

    pub(super) fn comparison(&self, left: &Expr, right: &Expr, spellings: Spellings) -> Comparison {
        let [one, other] = &[left, right].map(|side| self.side(side));
        match (one.reflected, other.reflected) {
            (None, _) => Comparison::AsItIs,
            (Some(_), None) if is_of_same_sort(left, right) => Comparison::AsItIs,
            (Some(_), None) => Comparison::Swapped,
            _ if !misleads_equality(one, other, spellings) => Comparison::AsItIs,
            _ if are_told_by_text(one, other) => Comparison::AsText,
            _ if one.may_be_unprintable() || other.may_be_unprintable() => Comparison::NotDifferent,
            _ => Comparison::AsTextWithoutDoubles,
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
                Some(is_among(left, right))
            }
            ExprKind::Call {
                function,
                style,
                arguments,
            } => self.safer_call(*function, *style, arguments, &expr.ty),
            _ => None,
        }
    }

    fn safer_call(
        &self,
        function: Function,
        style: CallStyle,
        arguments: &[Expr],
        ty: &Ty,
    ) -> Option<Expr> {
        let [list, wanted] = arguments else {
            return None;
        };
        let (sought, as_text): (Side, fn(&Expr) -> Expr) = match function.name() {
            "indexOf" | "lastIndexOf" if list.ty.is_list() => (self.side(wanted), text),
            "sets.contains" | "sets.equivalent" | "sets.intersects" => (self.items(wanted), texts),
            _ => return None,
        };
        let items = self.items(list);
        if !misleads_search(&items, &sought) {
            None
        } else if are_told_by_text(&items, &sought) {
            // This formats each item once, and loops would do so for each pair.
            let arguments = vec![texts(list), as_text(wanted)];
            Some(Expr::apply(function, style, arguments, ty.clone()))
        } else {
            as_loops(function, list, wanted)
        }
    }
}
