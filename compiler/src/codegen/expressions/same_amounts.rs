//! Equality of lists, maps and objects in which quantities count by their amounts.

use super::amounts::parsed;
use crate::ir::{Expr, Function, LoopVariables, Ty, Variable};
use crate::object::Str;

/// A pod's spec has about 40 places that lead to a quantity, on 10 levels. With more than these,
/// the expression would come near the server's limits, so the deepest are compared as written.
const MAX_PLACES: usize = 80;
const MAX_LEVELS: usize = 24;

/// Where the quantities in a value are.
#[derive(PartialEq)]
enum Amounts {
    Here {
        valid: bool,
    },
    InItems(Box<Amounts>),
    InEntries(Box<Amounts>),
    /// Fields that are alike share their code, as a pod's three lists of containers do.
    InFields(Vec<(Vec<Str>, Amounts)>),
}

/// Whether both sides are sure to be of the type.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Typed,
    Untyped,
}

/// For two values of this type, or of none.
pub(super) fn same(a: &Expr, b: &Expr, ty: &Ty) -> Expr {
    let fitting = (0..=MAX_LEVELS)
        .rev()
        .map_while(|levels| Amounts::of(ty, levels))
        .find(|amounts| amounts.places() <= MAX_PLACES);
    match fitting {
        Some(amounts) if matches!(a.ty, Ty::Any) || matches!(b.ty, Ty::Any) => {
            amounts.same_if_alike(a, b, Source::Untyped)
        }
        Some(amounts) => amounts.same(a, b, Source::Typed),
        None => Expr::truth(false),
    }
}

impl Amounts {
    /// None if there is none within so many levels.
    fn of(ty: &Ty, levels: usize) -> Option<Self> {
        if !ty.holds_quantity() {
            return None;
        }
        let inside = |member: &Ty| Self::of(member, levels.checked_sub(1)?);
        match ty {
            Ty::Quantity { valid } => Some(Self::Here { valid: *valid }),
            Ty::List(item) => Some(Self::InItems(inside(item)?.into())),
            Ty::Map(value) => Some(Self::InEntries(inside(value)?.into())),
            _ => {
                let mut groups: Vec<(Vec<Str>, Self)> = Vec::new();
                for (name, member) in ty.members() {
                    let Some(own) = inside(&member) else {
                        continue;
                    };
                    match groups.iter_mut().find(|(_, known)| *known == own) {
                        Some((names, _)) => names.push(name),
                        None => groups.push((vec![name], own)),
                    }
                }
                (!groups.is_empty()).then_some(Self::InFields(groups))
            }
        }
    }

    fn places(&self) -> usize {
        1 + match self {
            Self::Here { .. } => 0,
            Self::InItems(inner) | Self::InEntries(inner) => inner.places(),
            Self::InFields(groups) => groups.iter().map(|(_, inner)| inner.places()).sum(),
        }
    }

    fn same(&self, a: &Expr, b: &Expr, source: Source) -> Expr {
        match self {
            Self::Here { valid } => {
                let valid = *valid && source == Source::Typed;
                let [a, b] = [a, b].map(|side| amount(side, Ty::Quantity { valid }));
                a.method(Function::COMPARE_TO, vec![b], Ty::Int)
                    .equals(&Expr::int(0))
            }
            Self::InItems(inner) => same_members(a, b, &Ty::list(Ty::Any), |_, a, b| {
                inner.same_if_alike(a, b, source)
            }),
            Self::InEntries(inner) => same_members(a, b, &Ty::map(Ty::Any), |_, a, b| {
                inner.same_if_alike(a, b, source)
            }),
            Self::InFields(groups) => same_members(a, b, &Ty::map(Ty::Any), |key, a, b| {
                Expr::some(groups.iter().map(|(names, inner)| {
                    let is_named = names.iter().map(|name| key.equals(&Expr::text(name)));
                    Expr::all([Expr::some(is_named), inner.same_if_alike(a, b, source)])
                }))
            }),
        }
    }

    /// For two values that differ as written. One may be null, or of another type than the other.
    fn same_if_alike(&self, a: &Expr, b: &Expr, source: Source) -> Expr {
        let both_are = |types: &[Ty]| Expr::all([a, b].map(|side| side.has_any_type(types)));
        let are_alike = match (self, source) {
            (Self::Here { valid: true }, Source::Typed) => Expr::truth(true),
            (Self::Here { .. }, _) => both_are(&[Ty::String, Ty::Int, Ty::Double]),
            (_, Source::Typed) => a.has_type_of(b.clone()),
            (Self::InItems(_), Source::Untyped) => both_are(&[Ty::list(Ty::Any)]),
            (_, Source::Untyped) => both_are(&[Ty::map(Ty::Any)]),
        };
        Expr::all([are_alike, self.same(a, b, source)])
    }
}

fn amount(value: &Expr, ty: Ty) -> Expr {
    let is_quantity = match ty {
        Ty::Quantity { valid: true } => Expr::truth(true),
        _ => Expr::call(Function::IS_QUANTITY, vec![value.stringified()], Ty::Bool).holds(),
    };
    parsed(&value.clone().typed(ty)).guarded(is_quantity)
}

/// Whether both have the same keys, and under each either equal values or `agreeing` ones.
fn same_members(
    a: &Expr,
    b: &Expr,
    ty: &Ty,
    agreeing: impl FnOnce(&Expr, &Expr, &Expr) -> Expr,
) -> Expr {
    let each = LoopVariables {
        // A null is compared like any other value.
        item: Variable::new("v", Ty::Any),
        ..LoopVariables::new(&a.clone().typed(ty.clone()), Some("k"), "v")
    };
    let key = each.key.expr();
    let has_key = if each.is_over_list() {
        Expr::truth(true)
    } else {
        key.is_in(b.clone())
    };
    let own = each.item.expr();
    let theirs = b.known(key.clone(), Ty::Any);
    let agree = Expr::some([own.equals(&theirs), agreeing(&key, &own, &theirs)]);
    Expr::all([
        a.length().equals(&b.length()),
        each.all(Expr::all([has_key, agree])),
    ])
}
