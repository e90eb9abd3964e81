//! Equality of lists, maps and objects in which quantities count by their amounts.

use super::amounts::parsed;
use crate::ir::{Expr, ExprKind, Function, LoopVariables, Ty, Variable};
use crate::object::Str;

/// Each takes a few lines of CEL. A list of containers has five: itself, a container, `resources`,
/// `limits` and `requests` as one, and a quantity. A type with more is compared as written.
const MAX_PLACES: usize = 6;
/// Its `divisor` is a unit to count in, and would double the places of every container.
const UNIT_SELECTOR: &str = "resourceFieldRef";

struct TooManyPlaces;

/// Where the quantities in a value are.
#[derive(PartialEq)]
enum Amounts {
    Here {
        valid: bool,
    },
    InItems(Box<Amounts>),
    InEntries(Box<Amounts>),
    /// Fields that are alike share their code, as `limits` and `requests` do.
    InFields(Vec<(Vec<Str>, Amounts)>),
}

/// Whether both sides are sure to be of the type.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Typed,
    Untyped,
}

/// For two values of this type, or of none. False leaves the answer to plain `==`.
pub(super) fn same(a: &Expr, b: &Expr, ty: &Ty) -> Expr {
    match Amounts::of(ty, MAX_PLACES) {
        Ok(Some(amounts)) if matches!(a.ty, Ty::Any) || matches!(b.ty, Ty::Any) => {
            amounts.same_if_alike(a, b, Source::Untyped)
        }
        Ok(Some(amounts)) => amounts.same(a, b, Source::Typed),
        Ok(None) | Err(TooManyPlaces) => Expr::truth(false),
    }
}

/// Whether a struct in it has a quantity, which the server may compare by amount. A `divisor` does
/// not count, since each that is valid has one spelling.
pub(in crate::codegen) fn has_spelt_amounts(ty: &Ty) -> bool {
    match ty {
        Ty::List(element) | Ty::Map(element) => has_spelt_amounts(element),
        Ty::Record(members) => members.iter().any(|(_, ty)| has_spelt_amounts(ty)),
        Ty::Struct(definition) if definition.builtin => {
            !matches!(Amounts::of(ty, MAX_PLACES), Ok(None))
        }
        _ => false,
    }
}

/// Whether `test` takes `a` and `b` as the same wherever their amounts are.
pub(super) fn compares_amounts(test: &Expr, a: &Expr, b: &Expr) -> bool {
    match &test.kind {
        ExprKind::Coalesce { value, .. } => compares_amounts(value, a, b),
        ExprKind::Call {
            function: Function::SAME_AMOUNTS,
            arguments,
            ..
        } => matches!(arguments.as_slice(), [one, other, sample]
            if one == a && other == b && Amounts::of(&sample.ty, MAX_PLACES).is_ok()),
        _ => false,
    }
}

impl Amounts {
    /// None if it holds no quantity.
    fn of(ty: &Ty, max_places: usize) -> Result<Option<Self>, TooManyPlaces> {
        if !ty.holds_quantity() {
            return Ok(None);
        }
        let max_inside = max_places.checked_sub(1).ok_or(TooManyPlaces)?;
        let found = match ty {
            Ty::Quantity { valid } => Some(Self::Here { valid: *valid }),
            Ty::List(item) => Self::of(item, max_inside)?.map(|own| Self::InItems(own.into())),
            Ty::Map(value) => Self::of(value, max_inside)?.map(|own| Self::InEntries(own.into())),
            _ => Self::in_fields(ty, max_inside)?,
        };
        match found {
            Some(amounts) if amounts.places() > max_places => Err(TooManyPlaces),
            _ => Ok(found),
        }
    }

    fn in_fields(ty: &Ty, max_places: usize) -> Result<Option<Self>, TooManyPlaces> {
        let mut groups: Vec<(Vec<Str>, Self)> = Vec::new();
        for (name, member) in ty.members() {
            if name == UNIT_SELECTOR {
                continue;
            }
            let Some(own) = Self::of(&member, max_places)? else {
                continue;
            };
            match groups.iter_mut().find(|(_, known)| *known == own) {
                Some((names, _)) => names.push(name),
                None => groups.push((vec![name], own)),
            }
        }
        Ok((!groups.is_empty()).then_some(Self::InFields(groups)))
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
