//! Checks binary operators.

mod arithmetic;
mod ordering;

use super::Checker;
use super::coercions::amounts::{as_amounts_in, printed};
use crate::diagnostic::{Code, Span};
use crate::ir::{Expr, FieldSchema, Function, LoopKind, LoopVariables, Operator, RecordMember, Ty};
use crate::syntax::{self, BinaryOp};

impl Checker<'_> {
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        span: Span,
        left: &syntax::Expr,
        right: &syntax::Expr,
    ) -> Expr {
        let operator = match op {
            BinaryOp::And => return Expr::all([self.condition(left), self.condition(right)]),
            BinaryOp::Or => return Expr::some([self.condition(left), self.condition(right)]),
            BinaryOp::Coalesce => return self.on_valid(left, right, Self::coalesce),
            BinaryOp::Equal => return self.on_valid(left, right, Self::equality),
            BinaryOp::NotEqual => {
                return self.on_valid(left, right, |this, a, b| this.equality(a, b).not());
            }
            BinaryOp::In => Operator::In,
            BinaryOp::Less => Operator::Less,
            BinaryOp::LessOrEqual => Operator::LessOrEqual,
            BinaryOp::Greater => Operator::Greater,
            BinaryOp::GreaterOrEqual => Operator::GreaterOrEqual,
            BinaryOp::Add => Operator::Add,
            BinaryOp::Subtract => Operator::Subtract,
            BinaryOp::Multiply => Operator::Multiply,
            BinaryOp::Divide => Operator::Divide,
            BinaryOp::Remainder => Operator::Remainder,
        };
        self.on_valid(left, right, |this, a, b| match operator {
            Operator::In => this.membership(a, b),
            Operator::Less
            | Operator::LessOrEqual
            | Operator::Greater
            | Operator::GreaterOrEqual => this.ordering(operator, a, b, span),
            Operator::Add => this.sum(a, b, span),
            Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder => {
                this.arithmetic(operator, a, b, span)
            }
        })
    }

    fn on_valid(
        &mut self,
        left: &syntax::Expr,
        right: &syntax::Expr,
        check: impl FnOnce(&mut Self, &Expr, &Expr) -> Expr,
    ) -> Expr {
        match self.valid([left, right]) {
            Some([a, b]) => check(self, &a, &b),
            None => Expr::invalid(),
        }
    }

    fn coalesce(&mut self, a: &Expr, b: &Expr) -> Expr {
        self.alternatives(a, b, |a, b| a.before_fallback().or_else(b))
    }

    fn sum(&mut self, a: &Expr, b: &Expr, span: Span) -> Expr {
        match (&a.ty, &b.ty) {
            (Ty::List(_), Ty::List(_) | Ty::Any) | (Ty::Any, Ty::List(_)) => {
                let [a, b] = [a, b].map(|list| self.expect(list.clone(), &Ty::list(Ty::Any)));
                self.alternatives(&a, &b, |a, b| {
                    Expr::concat([a.or_empty(), b.or_empty()], a.ty.clone())
                })
            }
            // What has no type has no value, and an absent list or map counts as empty.
            (Ty::Never, Ty::List(_) | Ty::Map(_) | Ty::Record(_)) => b.or_empty(),
            (Ty::List(_) | Ty::Map(_) | Ty::Record(_), Ty::Never) => a.or_empty(),
            _ if a.ty.is_map() && b.ty.is_map() => self.alternatives(a, b, merged),
            (Ty::String, _) | (_, Ty::String) => self.sum_with_text(a, b, span),
            _ => self.arithmetic(Operator::Add, a, b, span),
        }
    }

    /// Refuses a constant that the enum on the other side can never equal. Unset, it reads as "".
    fn can_equal(&mut self, constant: &Expr, other: &Expr) {
        if let Ty::Enum(allowed) = &other.ty
            && constant.as_text().is_some_and(|text| !text.is_empty())
        {
            self.one_of(constant, allowed);
        }
    }

    fn comparable(&mut self, a: &Expr, b: &Expr) -> bool {
        let has_common_type = a.ty.join(&b.ty).is_some_and(|ty| !matches!(ty, Ty::Image));
        if has_common_type || (a.ty.is_number() && b.ty.is_number()) {
            return true;
        }
        let help = match (&a.ty, &b.ty) {
            (Ty::Image, _) => "compare one of its parts, such as `.registry`",
            (text, Ty::Bool | Ty::Int) if text.is_text() => "put the value in quotes",
            _ => "values of different types are never equal",
        };
        self.refuse(
            Code::WrongType,
            b.span(),
            format!("cannot compare {} with {}", a.ty, b.ty),
            help,
        );
        false
    }

    pub(super) fn equality(&mut self, left: &Expr, right: &Expr) -> Expr {
        if left.ty.is_quantity() || right.ty.is_quantity() {
            // The server's `==` fails on a sum of quantities.
            let a = self.quantity(left);
            let b = self.quantity(right);
            let both_absent = Expr::all([a.presence().not(), b.presence().not()]);
            let order = a.method(Function::COMPARE_TO, vec![b], Ty::Int);
            return Expr::some([both_absent, order.equals(&Expr::int(0))]);
        }
        for (one, other) in [(left, right), (right, left)] {
            self.needs_order(one);
            self.can_equal(one, other);
        }
        let [left, right] = [left, right].map(printed);
        let a = self.stored_like(&left, &right);
        let b = self.stored_like(&right, &left);
        if !self.comparable(&a, &b) {
            return Expr::invalid();
        }
        as_compared_with(&a, &b).equals_by_amount(&as_compared_with(&b, &a))
    }

    /// A literal that is compared with a part of an object, in the form that the server stores.
    pub(super) fn stored_like(&mut self, value: &Expr, other: &Expr) -> Expr {
        let conformed = self.like(value, other);
        let is_literal = conformed.as_record().is_some() || conformed.as_list().is_some();
        match FieldSchema::of_type(&other.ty) {
            Some(schema) if is_literal => self.stored(&conformed, &schema),
            _ => conformed,
        }
    }

    fn membership(&mut self, item: &Expr, collection: &Expr) -> Expr {
        match &collection.ty {
            Ty::Never => Expr::truth(false),
            Ty::Any => {
                let list = self.expect(collection.clone(), &Ty::list(Ty::Any));
                self.is_in_list(item, &list)
            }
            Ty::List(_) => self.is_in_list(item, collection),
            Ty::Map(_) | Ty::Record(_) => {
                let key = self.expect(item.clone(), &Ty::String);
                self.index(collection, &key).presence()
            }
            other => {
                let help = if other.is_text() {
                    "for a part of a string, write `text.contains(part)`"
                } else {
                    "for a field, write `has(…)`"
                };
                let message = format!("`in` needs a list or a map, and this is {other}");
                self.refuse(Code::WrongType, collection.span(), message, help)
            }
        }
    }

    /// A loop over the list, and whether its item equals `item`.
    pub(super) fn compared_with_items(
        &mut self,
        item: &Expr,
        list: &Expr,
    ) -> (LoopVariables, Expr) {
        let items = Expr::list(vec![item.clone()]);
        let list = if item.ty.is_quantity() {
            self.only_amounts_in(list);
            as_amounts_in(list, &items.ty)
        } else {
            self.stored_like(list, &items)
        };
        let variables = LoopVariables::new(&list, None, "other");
        let is_same = self.equality(item, &variables.item.expr().at(list.span()));
        (variables, is_same)
    }

    pub(super) fn is_in_list(&mut self, item: &Expr, list: &Expr) -> Expr {
        let variables = LoopVariables::new(list, None, "other");
        let other = variables.item.expr();
        if item.ty.holds_quantity() || other.ty.holds_quantity() {
            let (variables, is_same) = self.compared_with_items(item, list);
            return Expr::all([item.presence(), variables.exists(is_same)]);
        }
        for candidate in list.as_list().into_iter().flatten() {
            self.can_equal(candidate, item);
        }
        let other = other.at(list.span());
        self.can_equal(item, &other);
        let list = self.stored_like(list, &Expr::list(vec![item.clone()]));
        let item = self.stored_like(item, &other);
        let other = other.typed(list.ty.element().unwrap_or(Ty::Never));
        if !self.comparable(&item, &other) {
            return Expr::invalid();
        }
        item.is_in(list.or_empty())
    }
}

/// The server drops an empty list or map, so that is what comparing with one asks about.
fn as_compared_with(value: &Expr, other: &Expr) -> Expr {
    if other.is_empty_literal() && value.field().is_some_and(|(_, field)| field.omits_zero) {
        value.or_empty()
    } else {
        value.clone()
    }
}

fn constant_members(map: &Expr) -> Option<&[RecordMember]> {
    map.as_record()
        .filter(|_| matches!(map.ty, Ty::Record(_)) && map.constant().is_some())
}

/// Both maps' entries. Where they share a key, the second wins.
fn merged(first: Expr, second: Expr) -> Expr {
    if let Some((first, second)) = constant_members(&first).zip(constant_members(&second)) {
        let kept = first
            .iter()
            .filter(|own| !second.iter().any(|other| other.key == own.key));
        let members = kept
            .chain(second)
            .map(|member| (member.key.clone(), member.value.clone()));
        return Expr::record(members.collect());
    }
    // CEL fails on a key that comes twice.
    let second = second.or_empty();
    let entry = LoopVariables::new(&first, None, "value");
    let is_only_in_first = entry.key.expr().is_in(second.clone()).not();
    let rest_of_first = entry.build(LoopKind::Map, is_only_in_first, entry.item.expr());
    let part = LoopVariables::new(&Expr::list(vec![rest_of_first, second]), None, "part");
    part.build(LoopKind::MergedMap, Expr::truth(true), part.item.expr())
}
