//! Checks the list functions that Kubernetes has from 1.35.
//!
//! The server's own know nothing of amounts, may swap items with equal keys, and fail on a bad
//! index. So they are called only for plain values, and otherwise written out as loops.

use super::lists::{all_items, is_written_with_units, to_double, without_nulls};
use crate::cel::Type;
use crate::check::Checker;
use crate::check::coercions::amounts::{if_amount, value_of};
use crate::check::coercions::spellings::may_list_amounts;
use crate::check::loops::LoopNames;
use crate::diagnostic::{Code, Diagnostic, ReleaseSentence, Span};
use crate::ir::{Expr, ExprKind, Function, LoopVariables, Operator, Ty};
use crate::kubernetes::Feature;
use crate::syntax::{self, Name};

pub(crate) const LATER_LIST_FUNCTIONS: [&str; 6] =
    ["sort", "sortBy", "distinct", "flatten", "reverse", "slice"];

fn is_plain(item: &Ty) -> bool {
    matches!(item, Ty::String | Ty::Enum(_) | Ty::Int | Ty::Bool)
}

fn usage(name: &str) -> String {
    let arguments = match name {
        "sortBy" => "item, key",
        "slice" => "start, end",
        _ => "",
    };
    format!("write `list.{name}({arguments})`")
}

impl Checker<'_> {
    pub(in crate::check) fn reordering(
        &mut self,
        target: &syntax::Expr,
        name: &Name,
        arguments: &[syntax::Expr],
    ) -> Expr {
        let list = self.expression(target);
        let list = self.expect(list, &Ty::list(Ty::Any));
        if !self.has_later_list_functions(name) || list.is_invalid() {
            return Expr::invalid();
        }
        let Some(item) = list.ty.element().filter(|item| !matches!(item, Ty::Never)) else {
            return list;
        };
        let items = without_nulls(&list).or_empty().at(list.span());
        if name.text != "sort" || !is_plain(&item) || may_list_amounts(&list) {
            self.needs_order(&list);
        }
        let result = match (name.text.as_str(), arguments) {
            ("sort", []) => self.sorted(&items, &item),
            ("sortBy", [variable, key]) => self.sorted_by_key(&items, variable, key, name.span),
            ("distinct", []) => self.distinct(&items, &item),
            ("reverse", []) => reversed(&items, item),
            ("flatten", []) => self.flattened(&items, item),
            ("slice", [start, end]) => self.slice(&items, [start, end]),
            (function, _) => {
                let message = format!("`{function}` cannot be called like this");
                self.refuse(Code::BadCall, name.span, message, usage(function))
            }
        };
        if result.contains_invalid() {
            return Expr::invalid();
        }
        result.absent_with(&list)
    }

    fn has_later_list_functions(&mut self, name: &Name) -> bool {
        let feature = Feature::ExtendedListFunctions;
        let release = self.catalog.release;
        if !release.has(feature) {
            let sentence = ReleaseSentence::new(format!("there is no `{}` in ", name.text), "");
            let found = Diagnostic::about(release, Code::UnknownName, name.span, sentence);
            let first = feature.first_release();
            self.report(found.help(format!("it arrives in {first}; see `--kubernetes`")));
        }
        release.has(feature)
    }

    fn sorted(&mut self, items: &Expr, item: &Ty) -> Expr {
        let each = LoopVariables::of_values(items, "i", "item");
        if !is_plain(item) {
            let key = self.sort_key(&each.item.expr().at(items.span()));
            return items.sorted_by(&each, key);
        }
        let as_written = items.method(Function::SORT, Vec::new(), items.ty.clone());
        if !may_list_amounts(items) && !is_written_with_units(items) {
            return as_written;
        }
        let are_amounts = all_items(items, |item| if_amount(item).presence());
        let by_amount = items.sorted_by(&each, value_of(&if_amount(&each.item.expr())));
        Expr::choose(are_amounts, by_amount, as_written)
    }

    fn sorted_by_key(
        &mut self,
        items: &Expr,
        variable: &syntax::Expr,
        key: &syntax::Expr,
        span: Span,
    ) -> Expr {
        let syntax::ExprKind::Name(item) = &variable.kind else {
            let message = "`sortBy` cannot be called like this";
            return self.refuse(Code::BadCall, span, message, usage("sortBy"));
        };
        self.scoped(|this| {
            let each = this.bind_loop(items, LoopNames { key: None, item });
            let key = this.expression(key);
            items.sorted_by(&each, this.sort_key(&key))
        })
    }

    /// In a form that `<` orders.
    fn sort_key(&mut self, key: &Expr) -> Expr {
        match &key.ty {
            ty if ty.is_quantity() => value_of(&self.quantity(key)),
            Ty::Double => to_double(key),
            Ty::Never | Ty::Cel(Type::Timestamp | Type::Duration | Type::Uint) => key.clone(),
            ty if is_plain(ty) => key.clone(),
            other => {
                let message = format!("cannot sort by {other}");
                let help = "give `sortBy` a string, a number, a quantity or a time for each item, \
                            as in `list.sortBy(x, x.name)` or `list.sortBy(x, int(x))`";
                self.refuse(Code::WrongType, key.span(), message, help)
            }
        }
    }

    fn distinct(&mut self, items: &Expr, item: &Ty) -> Expr {
        if is_plain(item) && !is_written_with_units(items) {
            // Of an untyped list, the server's checker would take the result for a list of integers.
            let result = items.method(Function::DISTINCT, Vec::new(), items.ty.clone());
            return result.dynamic().typed(items.ty.clone());
        }
        let each = LoopVariables::new(items, None, "item");
        let other = LoopVariables::new(items, Some("j"), "other");
        let [own, theirs] = [&each, &other].map(|variables| {
            let value = variables.item.expr().at(items.span());
            if is_plain(item) {
                value.typed(Ty::Quantity { valid: true })
            } else {
                value
            }
        });
        let is_repeat = other.exists(Expr::all([
            other.key.expr().compare(Operator::Less, each.key.expr()),
            self.equality(&own, &theirs),
        ]));
        each.collect(is_repeat.not(), each.item.expr())
    }

    fn flattened(&mut self, items: &Expr, item: Ty) -> Expr {
        if !item.is_list() {
            let message = format!("`flatten` needs a list of lists, and an item is {item}");
            let help = "only lists that hold lists by their type can be flattened";
            return self.refuse(Code::WrongType, items.span(), message, help);
        }
        let each = LoopVariables::new(items, None, "row");
        let rows = each.map(without_nulls(&each.item.expr()));
        Expr::new(ExprKind::Flatten { rows }, item)
    }

    /// Absent unless both are within the list, as for `substring`.
    fn slice(&mut self, items: &Expr, bounds: [&syntax::Expr; 2]) -> Expr {
        let [start, end] = bounds.map(|written| {
            let bound = self.expression(written);
            self.expect(bound, &Ty::Int)
        });
        let each = LoopVariables::new(items, None, "item");
        let index = each.key.expr();
        let is_inside = Expr::all([
            index.compare(Operator::GreaterOrEqual, start.clone()),
            index.compare(Operator::Less, end.clone()),
        ]);
        let is_within = Expr::all([
            start.compare(Operator::GreaterOrEqual, Expr::int(0)),
            start.compare(Operator::LessOrEqual, end.clone()),
            end.compare(Operator::LessOrEqual, items.length()),
        ]);
        each.collect(is_inside, each.item.expr()).guarded(is_within)
    }
}

fn reversed(items: &Expr, item: Ty) -> Expr {
    let each = LoopVariables::of_values(items, "i", "item");
    let last = Expr::binary(Operator::Subtract, items.length(), Expr::int(1), Ty::Int);
    let mirrored = Expr::binary(Operator::Subtract, last, each.key.expr(), Ty::Int);
    each.map(items.known(mirrored, item))
}
