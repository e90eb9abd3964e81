//! Equality of lists, maps and objects in which quantities count by their amounts.

use super::amounts::parsed;
use crate::ir::{Expr, Function, LoopVariables, Ty};
use crate::object::Str;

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

impl Amounts {
    fn of(ty: &Ty, source: Source) -> Option<Self> {
        if !ty.holds_quantity() {
            return None;
        }
        Some(match ty {
            Ty::Quantity { valid } => Self::Here {
                valid: *valid && source == Source::Typed,
            },
            Ty::List(item) => Self::InItems(Self::of(item, source)?.into()),
            Ty::Map(value) => Self::InEntries(Self::of(value, source)?.into()),
            _ => {
                let mut groups: Vec<(Vec<Str>, Self)> = Vec::new();
                for (name, member) in ty.members() {
                    let Some(own) = Self::of(&member, source) else {
                        continue;
                    };
                    match groups.iter_mut().find(|(_, known)| *known == own) {
                        Some((names, _)) => names.push(name),
                        None => groups.push((vec![name], own)),
                    }
                }
                Self::InFields(groups)
            }
        })
    }

    fn same(&self, a: &Expr, b: &Expr) -> Expr {
        match self {
            Self::Here { valid } => {
                let [a, b] = [a, b].map(|side| amount(side, Ty::Quantity { valid: *valid }));
                a.method(Function::COMPARE_TO, vec![b], Ty::Int)
                    .equals(&Expr::int(0))
            }
            Self::InItems(inner) => same_members(a, b, &Ty::list(Ty::Any), |_, a, b| {
                inner.same_if_there(a, b)
            }),
            Self::InEntries(inner) => {
                same_members(a, b, &Ty::map(Ty::Any), |_, a, b| inner.same_if_there(a, b))
            }
            Self::InFields(groups) => same_members(a, b, &Ty::map(Ty::Any), |key, a, b| {
                Expr::some(groups.iter().map(|(names, inner)| {
                    let is_named = names.iter().map(|name| key.equals(&Expr::text(name)));
                    Expr::all([Expr::some(is_named), inner.same_if_there(a, b)])
                }))
            }),
        }
    }

    /// For values that may be null, or of which no schema knows.
    fn same_if_there(&self, a: &Expr, b: &Expr) -> Expr {
        let types = match self {
            Self::Here { valid: true } => return self.same(a, b),
            Self::Here { valid: false } => vec![Ty::String, Ty::Int, Ty::Double],
            Self::InItems(_) => vec![Ty::list(Ty::Any)],
            Self::InEntries(_) | Self::InFields(_) => vec![Ty::map(Ty::Any)],
        };
        Expr::all([
            a.has_any_type(&types),
            b.has_any_type(&types),
            self.same(a, b),
        ])
    }
}

/// For two values of this type, or of none. None if it holds no quantity.
pub(super) fn same(a: &Expr, b: &Expr, ty: &Ty) -> Option<Expr> {
    if matches!(a.ty, Ty::Any) || matches!(b.ty, Ty::Any) {
        Some(Amounts::of(ty, Source::Untyped)?.same_if_there(a, b))
    } else {
        Some(Amounts::of(ty, Source::Typed)?.same(a, b))
    }
}

fn amount(value: &Expr, ty: Ty) -> Expr {
    let is_quantity = match ty {
        Ty::Quantity { valid: true } => Expr::truth(true),
        _ => Expr::call(Function::IS_QUANTITY, vec![value.stringified()], Ty::Bool).holds(),
    };
    parsed(&value.clone().typed(ty)).guarded(is_quantity)
}

/// Whether both have the same keys, and under each either equal values or `alike` ones.
fn same_members(
    a: &Expr,
    b: &Expr,
    ty: &Ty,
    alike: impl FnOnce(&Expr, &Expr, &Expr) -> Expr,
) -> Expr {
    let each = LoopVariables::new(&a.clone().typed(ty.clone()), None, "own");
    let key = each.key.expr();
    let has_key = if each.is_over_list() {
        Expr::truth(true)
    } else {
        key.is_in(b.clone())
    };
    let [own, theirs] = [a, b].map(|side| side.known(key.clone(), Ty::Any));
    let agree = Expr::some([own.equals(&theirs), alike(&key, &own, &theirs)]);
    Expr::all([
        a.length().equals(&b.length()),
        each.all(Expr::all([has_key, agree])),
    ])
}
