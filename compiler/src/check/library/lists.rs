//! Checks the list functions where CEL's own would go wrong: on amounts, on the numbers of a custom
//! resource, which are ints or doubles, and on null items.

use super::Callee;
use crate::check::Checker;
use crate::check::coercions::amounts::{if_amount, printed};
use crate::check::coercions::spellings::{Spelling, may_list_amounts};
use crate::diagnostic::Span;
use crate::ir::{CallStyle, Expr, Function, LoopVariables, Notation, Operator, Presence, Ty};

fn holds_quantities(list: &Expr) -> bool {
    matches!(&list.ty, Ty::List(item) if item.holds_quantity())
}

/// Each item through `change`. A null is left out, as in any loop, and an absent list stays absent.
fn mapped(list: &Expr, change: impl FnOnce(&Expr) -> Expr) -> Expr {
    let each = LoopVariables::new(list, None, "item");
    each.map(change(&each.item.expr()))
        .absent_with(list)
        .at(list.span())
}

pub(super) fn without_nulls(list: &Expr) -> Expr {
    if list.may_hold_null() {
        mapped(list, Expr::clone)
    } else {
        list.clone()
    }
}

/// For a list without nulls.
pub(super) fn all_items(list: &Expr, test: impl FnOnce(&Expr) -> Expr) -> Expr {
    let each = LoopVariables::of_values(list, "i", "item");
    each.all(test(&each.item.expr()))
}

/// Whether it is a literal of amounts, such as `["1Gi", "512"]`.
pub(super) fn is_written_with_units(list: &Expr) -> bool {
    list.as_list().is_some_and(|items| {
        let spellings: Option<Vec<Spelling>> = items.iter().map(Spelling::of).collect();
        spellings.is_some_and(|all| {
            all.contains(&Spelling::WithUnit) && all.iter().all(|each| each.is_amount())
        })
    })
}

pub(super) fn to_double(number: &Expr) -> Expr {
    Expr::call(Function::DOUBLE, vec![number.clone()], Ty::Double)
}

/// The server's sum fails on an int beside a double.
fn sum_of_doubles(list: &Expr) -> Expr {
    mapped(list, to_double).sum_of_doubles()
}

fn is_not_empty(list: &Expr) -> Expr {
    list.length().compare(Operator::Greater, Expr::int(0))
}

/// `sum`, `min`, `max` or `isSorted`, for a list whose items are all amounts.
fn over_amounts(function: Function, list: &Expr, item: Ty) -> Expr {
    let arguments = vec![list.clone()];
    match function {
        Function::SUM => Expr::call(Function::AMOUNTS_SUM, arguments, Ty::parsed_quantity()),
        Function::MIN => {
            Expr::call(Function::AMOUNTS_MIN, arguments, item).guarded(is_not_empty(list))
        }
        Function::MAX => {
            Expr::call(Function::AMOUNTS_MAX, arguments, item).guarded(is_not_empty(list))
        }
        _ => Expr::call(Function::AMOUNTS_ARE_SORTED, arguments, Ty::Bool),
    }
}

/// `first()` or `last()`. A null there is absent, as it is under an index.
fn end_of(list: &Expr, function: Function, item: Ty) -> Expr {
    let presence = Presence {
        optional: true,
        nullable: true,
    };
    let index = match function {
        Function::LAST => Expr::binary(Operator::Subtract, list.length(), Expr::int(1), Ty::Int),
        _ => Expr::int(0),
    };
    list.member(index, presence, Notation::Index, item)
        .guarded(is_not_empty(list))
}

impl Checker<'_> {
    /// None if CEL's own function will do.
    pub(super) fn call_on_list(
        &mut self,
        callee: Callee,
        arguments: &[Expr],
        span: Span,
    ) -> Option<Expr> {
        let Callee::Function(function, style) = callee else {
            return None;
        };
        let (first, others) = arguments.split_first()?;
        let is_for_lists_only = matches!(
            function.name(),
            "sum" | "min" | "max" | "isSorted" | "first" | "last"
        );
        let list = &match first.ty {
            Ty::List(_) => first.clone(),
            Ty::Any if is_for_lists_only => self.expect(first.clone(), &Ty::list(Ty::Any)),
            _ => return None,
        };
        let item = list.ty.element()?;
        match (function.name(), style, others) {
            ("sum" | "min" | "max" | "isSorted", CallStyle::Method, []) => {
                if function.name() == "isSorted" {
                    self.needs_order(list);
                }
                Some(self.summary(callee, &without_nulls(list), item, span))
            }
            ("first" | "last", CallStyle::Method, []) if list.may_hold_null() => {
                self.needs_order(list);
                Some(end_of(list, function, item))
            }
            ("join", CallStyle::Method, _) if list.may_hold_null() => {
                let arguments = [&[without_nulls(list)], others].concat();
                Some(self.plain_call(callee, &arguments, span))
            }
            ("indexOf" | "lastIndexOf", CallStyle::Method, [wanted])
                if holds_quantities(list) || wanted.ty.holds_quantity() =>
            {
                let (each, is_same) = self.compared_with_items(wanted, list);
                let hits = each.map(is_same).absent_with(list).at(list.span());
                let position = self.plain_call(callee, &[hits, Expr::truth(true)], span);
                Some(position.absent_with(wanted))
            }
            (name @ ("sets.contains" | "sets.equivalent" | "sets.intersects"), _, [other])
                if other.ty.is_list() && (holds_quantities(list) || holds_quantities(other)) =>
            {
                let holds = match name {
                    "sets.contains" => self.covers(list, other),
                    "sets.equivalent" => {
                        Expr::all([self.covers(list, other), self.covers(other, list)])
                    }
                    _ => {
                        let (each, is_in_list) = self.searched_for(list, other);
                        each.exists(is_in_list)
                    }
                };
                Some(holds.absent_with(other).absent_with(list))
            }
            _ => None,
        }
    }

    /// A loop over `wanted`, and whether its item is in `list`.
    fn searched_for(&mut self, list: &Expr, wanted: &Expr) -> (LoopVariables, Expr) {
        let wanted = self.stored_like(wanted, list);
        let each = LoopVariables::new(&wanted, None, "item");
        let is_in_list = self.is_in_list(&each.item.expr().at(wanted.span()), list);
        (each, is_in_list)
    }

    fn covers(&mut self, list: &Expr, part: &Expr) -> Expr {
        let (each, is_in_list) = self.searched_for(list, &without_nulls(part));
        each.all(is_in_list)
    }

    /// `sum`, `min`, `max` or `isSorted` of a list without nulls.
    fn summary(&mut self, callee: Callee, list: &Expr, item: Ty, span: Span) -> Expr {
        let function = callee.function();

        match item {
            _ if is_written_with_units(list) => {
                over_amounts(function, list, Ty::Quantity { valid: true })
            }
            Ty::Quantity { valid: false } => {
                // Left out, text that is no quantity would slip past a limit on the result.
                let are_amounts = all_items(list, |item| self.quantity(item).presence());
                over_amounts(function, list, item).guarded(are_amounts)
            }
            _ if item.is_quantity() => over_amounts(function, list, item),
            Ty::Double if function == Function::SUM => sum_of_doubles(list),
            _ if may_list_amounts(list) => self.summary_by_content(callee, list, item, span),
            _ => self.plain_call(callee, std::slice::from_ref(list), span),
        }
    }

    /// For items of which only the object can tell whether they are numbers, amounts or other text.
    fn summary_by_content(&mut self, callee: Callee, list: &Expr, item: Ty, span: Span) -> Expr {
        let function = callee.function();
        let are_amounts = all_items(list, |item| if_amount(item).presence());
        let as_amounts = over_amounts(function, list, item.clone()).guarded(are_amounts);
        let is_text = matches!(item, Ty::String);
        if is_text && function == Function::SUM {
            return as_amounts;
        }
        let as_in_cel = self.plain_call(callee, std::slice::from_ref(list), span);
        if is_text {
            return as_amounts.or_else(as_in_cel);
        }
        let all_of = |types: &[Ty]| all_items(list, |item| item.has_any_type(types));
        let are_numbers = all_of(&[Ty::Int, Ty::Double]);
        let ty = if function == Function::SUM {
            Ty::Any
        } else {
            as_amounts.ty.clone()
        };
        let (as_numbers, as_others) = match function {
            Function::SUM => (
                Expr::choose(all_of(&[Ty::Int]), as_in_cel, sum_of_doubles(list)),
                printed(&as_amounts),
            ),
            _ => (
                as_in_cel.clone(),
                as_amounts.or_else(as_in_cel.guarded(all_of(&[Ty::String]))),
            ),
        };
        Expr::choose(are_numbers, as_numbers, as_others).typed(ty)
    }
}
