//! Checks binary operators.

use super::{Checker, Form, LoopKind, LoopVariables, Term, Ty};
use crate::cel::Type;
use crate::diagnostic::Code;
use crate::object::Quantity;
use crate::syntax::{Expr, Name};

impl Checker<'_> {
    pub(super) fn binary(&mut self, operator: &Name, left: &Expr, right: &Expr) -> Term {
        match operator.text.as_str() {
            "&&" => return Term::all([self.condition(left), self.condition(right)]),
            "||" => return Term::some([self.condition(left), self.condition(right)]),
            _ => {}
        }
        let Some([a, b]) = self
            .expressions([left, right])
            .and_then(|both| <[Term; 2]>::try_from(both).ok())
        else {
            return Term::error();
        };
        let amounts = a.ty.is_quantity() || b.ty.is_quantity();
        match (operator.text.as_str(), &a.ty, &b.ty) {
            ("??", ..) => self.alternatives(&a, &b, |a, b| a.strict().or_else(b)),
            ("==", ..) => self.equality(&a, &b),
            ("!=", ..) => self.equality(&a, &b).not(),
            ("in", ..) => self.membership(&a, &b),
            (symbol @ ("<" | "<=" | ">" | ">="), ..) if amounts => {
                let (a, b) = (self.quantity(&a), self.quantity(&b));
                match symbol {
                    "<" => a.method("isLessThan", vec![b], Ty::Bool).holds(),
                    ">" => a.method("isGreaterThan", vec![b], Ty::Bool).holds(),
                    _ => a
                        .method("compareTo", vec![b], Ty::Int)
                        .compare(symbol, Term::int(0)),
                }
            }
            (symbol @ ("<" | "<=" | ">" | ">="), ..) => self
                .library_call(&format!("_{symbol}_"), false, vec![a, b], operator.span)
                .holds(),
            ("+", Ty::List(_), Ty::List(_) | Ty::Any) | ("+", Ty::Any, Ty::List(_)) => {
                let [a, b] = [a, b].map(|list| self.expect(list, &Ty::list(Ty::Any)));
                self.alternatives(&a, &b, |a, b| {
                    Term::concat([a.or_empty(), b.or_empty()], a.ty.clone())
                })
            }
            ("+", ..) if a.ty.is_map() && b.ty.is_map() => self.alternatives(&a, &b, merged),
            ("+", Ty::String, _) | ("+", _, Ty::String) if a.ty.is_text() && b.ty.is_text() => {
                Term::concat(
                    [a, b].map(|text| self.expect(text, &Ty::String)),
                    Ty::String,
                )
            }
            (symbol @ ("+" | "-"), ..) if amounts => {
                let (a, b) = (self.quantity(&a), self.quantity(&b));
                a.method(
                    if symbol == "+" { "add" } else { "sub" },
                    vec![b],
                    Ty::parsed_quantity(),
                )
            }
            (symbol, ..) => {
                self.library_call(&format!("_{symbol}_"), false, vec![a, b], operator.span)
            }
        }
    }

    /// As a parsed quantity, which is absent for text that is none.
    pub(super) fn quantity(&mut self, term: &Term) -> Term {
        let text = match &term.ty {
            Ty::Cel(Type::Named(_)) if term.ty.is_quantity() => return term.clone(),
            Ty::Int | Ty::Double | Ty::IntOrString => {
                Term::call("string", vec![term.clone()], Ty::String)
            }
            _ => self.expect(term.clone(), &Ty::String),
        };
        if text
            .as_text()
            .is_some_and(|text| Quantity::parse(text).is_err())
        {
            return self.bad_quantity(term);
        }
        let valid = matches!(term.ty, Ty::Quantity { valid: true } | Ty::Int);
        let test = if valid {
            Term::truth(true)
        } else {
            Term::call("isQuantity", vec![text.clone()], Ty::Bool).holds()
        };
        Term::call("quantity", vec![text], Ty::parsed_quantity())
            .guarded(test)
            .at(term.span)
    }

    pub(super) fn bad_quantity(&mut self, term: &Term) -> Term {
        let message = format!("{} is not a quantity", term.constant().unwrap_or_default());
        self.refuse(
            Code::BadValue,
            term.span,
            message,
            "write a number with a suffix such as `m`, `k`, `M`, `G`, `Ki`, `Mi` or `Gi`",
        )
    }

    /// Refuses a constant that the enum on the other side can never equal. An unset one reads as empty.
    fn can_equal(&mut self, constant: &Term, other: &Term) {
        if let (Ty::Enum(allowed), Some(_)) = (
            &other.ty,
            constant.as_text().filter(|text| !text.is_empty()),
        ) {
            self.one_of(constant, allowed);
        }
    }

    fn comparable(&mut self, a: &Term, b: &Term) -> bool {
        let fits = a.ty.join(&b.ty).is_some_and(|ty| !matches!(ty, Ty::Image))
            || (a.ty.is_number() && b.ty.is_number());
        if !fits {
            let help = match (&a.ty, &b.ty) {
                (Ty::Image, _) => "compare one of its parts, such as `.registry`",
                (text, Ty::Bool | Ty::Int) if text.is_text() => "put the value in quotes",
                _ => "values of different types are never equal",
            };
            self.refuse(
                Code::WrongType,
                b.span,
                format!("cannot compare {} with {}", a.ty, b.ty),
                help,
            );
        }
        fits
    }

    fn equality(&mut self, a: &Term, b: &Term) -> Term {
        if a.ty.is_quantity() || b.ty.is_quantity() {
            // The server's `==` fails on a sum of quantities.
            let (a, b) = (self.quantity(a), self.quantity(b));
            let both_absent = Term::all([a.presence().not(), b.presence().not()]);
            return Term::some([
                both_absent,
                a.method("compareTo", vec![b], Ty::Int)
                    .equals(&Term::int(0)),
            ]);
        }
        for (one, other) in [(a, b), (b, a)] {
            self.needs_order(one);
            self.can_equal(one, other);
        }
        let (a, b) = (self.stored_like(a, b), self.stored_like(b, a));
        // The server drops an empty list or map, so that is what comparing with one asks about.
        let is_empty = |term: &Term| {
            matches!(
                term.bare().shape(),
                (Form::List { .. } | Form::Record { .. }, [])
            )
        };
        let read = |term: &Term, other| {
            if is_empty(other) && term.field().is_some_and(|(_, field)| field.omits_zero) {
                term.or_empty()
            } else {
                term.clone()
            }
        };
        if self.comparable(&a, &b) {
            read(&a, &b).equals(&read(&b, &a))
        } else {
            Term::error()
        }
    }

    /// A literal that is compared with a part of an object, in the form that the server would store it.
    fn stored_like(&mut self, term: &Term, other: &Term) -> Term {
        let conformed = self.like(term, other);
        match super::conform::slot_for(&other.ty).filter(|_| {
            matches!(
                conformed.bare().form,
                Form::Record { .. } | Form::List { .. }
            )
        }) {
            Some(slot) => self.stored(&conformed, &slot),
            None => conformed,
        }
    }

    fn membership(&mut self, item: &Term, collection: &Term) -> Term {
        let collection = if matches!(collection.ty, Ty::Any) {
            self.expect(collection.clone(), &Ty::list(Ty::Any))
        } else {
            collection.clone()
        };
        match &collection.ty {
            Ty::Map(_) | Ty::Record(_) => {
                let key = self.expect(item.clone(), &Ty::String);
                self.index(&collection, &key).presence()
            }
            Ty::List(element) => {
                let each = LoopVariables::new(&collection, None, "other");
                if item.ty.is_quantity() || element.is_quantity() {
                    return Term::all([
                        item.presence(),
                        each.exists(self.equality(item, &each.item)),
                    ]);
                }
                if matches!(collection.bare().form, Form::List { .. }) {
                    collection
                        .bare()
                        .parts
                        .iter()
                        .for_each(|candidate| self.can_equal(candidate, item));
                }
                let sample = each.item.at(collection.span);
                self.can_equal(item, &sample);
                let (item, collection) = (
                    self.stored_like(item, &sample),
                    self.stored_like(&collection, &Term::list(vec![item.clone()])),
                );
                let sample = sample.typed(collection.ty.element().unwrap_or(Ty::Never));
                if self.comparable(&item, &sample) {
                    item.is_in(collection.or_empty())
                } else {
                    Term::error()
                }
            }
            other => {
                let help = if other.is_text() {
                    "for a part of a string, write `text.contains(part)`"
                } else {
                    "for a field, write `has(…)`"
                };
                self.refuse(
                    Code::WrongType,
                    collection.span,
                    format!("`in` needs a list or a map, and this is {other}"),
                    help,
                )
            }
        }
    }
}

/// Both maps' entries. Where they share a key, the second wins.
fn merged(a: Term, b: Term) -> Term {
    if [&a, &b].iter().all(|map| {
        matches!(
            (&map.bare().form, &map.ty),
            (Form::Record { .. }, Ty::Record(_))
        ) && map.constant().is_some()
    }) {
        let kept = a
            .members()
            .filter(|(key, _)| !b.members().any(|(other, _)| other == *key));
        return Term::record(
            kept.chain(b.members())
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect(),
        );
    }
    let (entry, b) = (LoopVariables::new(&a, None, "value"), b.or_empty());
    let only_in_first = entry.build(
        LoopKind::Map,
        entry.key.is_in(b.clone()).not(),
        entry.item.clone(),
    );
    let part = LoopVariables::new(&Term::list(vec![only_in_first, b]), None, "part");
    part.build(LoopKind::MapEntry, Term::truth(true), part.item.clone())
}
