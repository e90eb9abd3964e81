//! Checks literals, paths and conditionals.

use super::{Checker, CursorContext, Form, Presence, Root, Term, Ty};
use crate::cel::Val;
use crate::diagnostic::{Code, Diagnostic, Span, did_you_mean};
use crate::kubernetes::Struct;
use crate::object::Quantity;
use crate::syntax::{Expr, ExprKind};

/// No expression of this many parts fits in the 100,000 characters that the server accepts.
const MAX_SIZE: usize = 30_000;
const MAYBE: Presence = Presence {
    optional: true,
    nullable: false,
};

impl Checker<'_> {
    pub(super) fn expression(&mut self, expression: &Expr) -> Term {
        let span = expression.span;
        if !self.step(span) {
            return Term::error();
        }
        self.depth += 1;
        let term = self.form(expression);
        self.depth -= 1;
        if term.size > MAX_SIZE {
            let message = format!(
                "written out in full, this expression has more than the limit of {MAX_SIZE} parts"
            );
            return self.refuse(
                Code::LimitExceeded,
                span,
                message,
                "each use of a function or `let` is a copy; use fewer",
            );
        }
        term.at(span)
    }

    /// None if any has a mistake.
    pub(super) fn expressions<'e>(
        &mut self,
        expressions: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Vec<Term>> {
        let terms: Vec<Term> = expressions
            .into_iter()
            .map(|expression| self.expression(expression))
            .collect();
        Some(terms).filter(|terms| !terms.iter().any(Term::is_error))
    }

    fn form(&mut self, expression: &Expr) -> Term {
        match &expression.kind {
            ExprKind::Literal(value) => Term::scalar(value.clone()),
            ExprKind::Name(name) => self.name(name, expression.span),
            ExprKind::Format(pieces) => self
                .expressions(pieces)
                .map_or_else(Term::error, |pieces| self.interpolation(pieces)),
            ExprKind::List(items) => self.expressions(items).map_or_else(Term::error, |items| {
                items.iter().for_each(|item| self.needs_order(item));
                Term::list(items)
            }),
            ExprKind::Record(members) => self.record(members),
            ExprKind::Field { owner, name } => {
                let owner = self.expression(owner);
                self.field(&owner, &name.text, name.span)
            }
            ExprKind::Index { owner, key } => match self.expressions([&**owner, key]).as_deref() {
                Some([owner, key]) => self.index(owner, key),
                _ => Term::error(),
            },
            ExprKind::Call {
                target,
                name,
                arguments,
            } => self.call(target.as_deref(), name, arguments),
            ExprKind::Not(operand) => self.condition(operand).not(),
            ExprKind::Negate(operand) => self
                .expressions([&**operand])
                .map_or_else(Term::error, |operand| {
                    self.library_call("-_", false, operand, expression.span)
                }),
            ExprKind::Binary {
                op,
                op_span,
                left,
                right,
            } => self.binary(
                &crate::syntax::Name {
                    text: op.symbol().into(),
                    span: *op_span,
                },
                left,
                right,
            ),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                let test = self.condition(test);
                match self.expressions([&**then, otherwise]).as_deref() {
                    Some([then, otherwise]) => {
                        self.alternatives(then, otherwise, |then, otherwise| {
                            Term::choose(test, then, otherwise)
                        })
                    }
                    _ => Term::error(),
                }
            }
        }
    }

    /// A bool that is never absent. After a mistake it is no constant, so that both branches are still checked.
    pub(super) fn condition(&mut self, expression: &Expr) -> Term {
        let term = self.expression(expression);
        let term = self.expect(term, &Ty::Bool);
        if term.is_error() {
            Term::variable("unknown", Ty::Bool, false, None)
        } else {
            term.holds().at(expression.span)
        }
    }

    /// A value whose type only the object can tell counts as absent where it has another one.
    pub(super) fn expect(&mut self, term: Term, wanted: &Ty) -> Term {
        let span = term.span;
        match (&term.ty, wanted) {
            (Ty::Never, _)
            | (Ty::Bool, Ty::Bool)
            | (Ty::Int, Ty::Int)
            | (Ty::List(_), Ty::List(_)) => term,
            (Ty::Quantity { valid: false }, Ty::String) => {
                Term::call("string", vec![term], Ty::String).at(span)
            }
            (found, Ty::String) if found.is_text() => term,
            (Ty::Any, _) | (Ty::IntOrString, Ty::Int | Ty::String) => {
                let sample = match wanted {
                    Ty::Bool => Term::truth(true),
                    Ty::Int => Term::int(0),
                    Ty::Double => Term::scalar(Val::Double(0.0)),
                    Ty::List(_) => Term::list(Vec::new()),
                    Ty::Map(_) => Term::record(Vec::new()),
                    _ => Term::text(""),
                };
                let [found, expected] =
                    [&term, &sample].map(|value| Term::call("type", vec![value.clone()], Ty::Any));
                term.guarded(found.equals(&expected))
                    .typed(wanted.clone())
                    .at(span)
            }
            (found, _) => {
                let help = match (found, wanted) {
                    (_, Ty::Bool) if found.is_text() => {
                        "compare it, as in `x == \"true\"`, or ask whether it is there with `has(x)`"
                    }
                    (_, Ty::Bool) => "compare it, or ask whether it is there with `has(…)`",
                    (Ty::Int | Ty::Bool | Ty::Double, Ty::String) => {
                        "put it in quotes, or convert it with `string(…)`"
                    }
                    (Ty::String, Ty::Int) => "drop the quotes, or convert it with `int(…)`",
                    _ => "the language reference lists the conversions",
                };
                self.refuse(
                    Code::WrongType,
                    span,
                    format!("expected {wanted}, found {found}"),
                    help,
                )
            }
        }
    }

    pub(super) fn needs_order(&mut self, list: &Term) {
        if list.unordered {
            let help = "the server walks a map in random order; use `all`, `exists`, `in`, `size` or `min`, or loop over a list of the keys";
            self.refuse(
                Code::MapOrder,
                list.span,
                "the result depends on the order of a map's keys",
                help,
            );
        }
    }

    /// Two values of which one is taken. A literal is checked against the type of the other.
    pub(super) fn alternatives(
        &mut self,
        a: &Term,
        b: &Term,
        combine: impl FnOnce(Term, Term) -> Term,
    ) -> Term {
        let (a, b) = (self.like(a, b), self.like(b, a));
        let as_text = |ty: &Ty, other: &Ty| matches!((ty, other), (Ty::Int, Ty::String));
        match a.ty.join(&b.ty) {
            _ if a.is_error() || b.is_error() => Term::error(),
            Some(ty) => combine(a, b).typed(ty),
            None => {
                let help = if as_text(&a.ty, &b.ty) || as_text(&b.ty, &a.ty) {
                    "convert one with `string(…)` or `int(…)`"
                } else {
                    "both must be of one type"
                };
                self.refuse(
                    Code::WrongType,
                    b.span,
                    format!("expected {}, found {}", a.ty, b.ty),
                    help,
                )
            }
        }
    }

    /// `term`, taken as a value of the type of `other` where it is a literal.
    pub(super) fn like(&mut self, term: &Term, other: &Term) -> Term {
        let is_literal = |ty: &Ty| {
            matches!(ty, Ty::Record(_))
                || matches!(ty, Ty::List(item) if matches!(**item, Ty::Record(_)))
        };
        match (&other.ty, term.as_text()) {
            (Ty::Quantity { .. }, Some(text)) if Quantity::parse(text).is_ok() => {
                term.clone().typed(Ty::Quantity { valid: true })
            }
            (Ty::Struct(_) | Ty::List(_), _) if is_literal(&term.ty) => {
                match super::conform::slot_for(&other.ty) {
                    Some(slot) => self.conform(term, &slot, false),
                    None => term.clone(),
                }
            }
            _ => term.clone(),
        }
    }

    fn interpolation(&mut self, pieces: Vec<Term>) -> Term {
        let text = |piece: Term| match piece.ty {
            Ty::Int | Ty::Bool | Ty::IntOrString => Term::call("string", vec![piece], Ty::String),
            Ty::Any => {
                let scalars = [Ty::String, Ty::Int, Ty::Bool]
                    .map(|ty| self.expect(piece.clone(), &ty).presence());
                Term::call("string", vec![piece], Ty::String).guarded(Term::some(scalars))
            }
            _ => self.expect(piece, &Ty::String),
        };
        let pieces: Vec<Term> = pieces.into_iter().map(text).collect();
        if pieces.iter().any(Term::is_error) {
            Term::error()
        } else {
            Term::concat(pieces, Ty::String)
        }
    }

    fn record(&mut self, written: &[(Expr, Expr)]) -> Term {
        let mut members: Vec<(Term, Term)> = Vec::new();
        for (key, value) in written {
            let (key, value) = (self.expression(key), self.expression(value));
            let key = self.expect(key, &Ty::String);
            self.needs_order(&value);
            if members.iter().any(|(earlier, _)| *earlier == key) && !key.is_error() {
                self.refuse(
                    Code::DuplicateName,
                    key.span,
                    "this key is given twice",
                    "remove one of them",
                );
            }
            members.push((key, value));
        }
        if members.iter().any(|(key, _)| key.is_error()) {
            Term::error()
        } else {
            Term::record(members)
        }
    }

    pub(super) fn unknown_field(&mut self, owner: &Struct, name: &str, span: Span) -> Term {
        let version = self.catalog.release;
        if let Some(field) = owner.field(name) {
            let when = match version.availability(field.lifetime) {
                crate::kubernetes::Availability::ArrivesIn(first) => {
                    format!("it arrives in {first}")
                }
                crate::kubernetes::Availability::GoneAfter(last) => {
                    format!("it is gone after {last}")
                }
                _ => String::new(),
            };
            let message = format!(
                "`{}` has no field `{name}` in Kubernetes {version}",
                owner.name()
            );
            return self.refuse(
                Code::FieldNotInVersion,
                span,
                message,
                format!("{when}; see `--kubernetes`"),
            );
        }
        let names = || {
            owner
                .fields()
                .iter()
                .filter(|field| field.exists_in(version))
                .map(|field| field.name.as_str())
        };
        if owner.id == "request" && matches!(name, "object" | "oldObject") {
            return self.refuse(
                Code::UnknownField,
                span,
                format!("`request` has no field `{name}`"),
                "the object's fields are in scope: write `metadata.name`, or `old.metadata.name`",
            );
        }
        let nested = owner
            .fields()
            .iter()
            .find(|field| field.schema.field(name).is_some());
        let help = did_you_mean(name, names())
            .or(nested.map(|field| format!("did you mean `{}.{name}`?", field.name)));
        let help = help.unwrap_or_else(|| {
            format!("its fields are {}", names().collect::<Vec<_>>().join(", "))
        });
        self.refuse(
            Code::UnknownField,
            span,
            format!("`{}` has no field `{name}`", owner.name()),
            help,
        )
    }

    pub(super) fn field(&mut self, owner: &Term, name: &str, span: Span) -> Term {
        self.notice(span, |_| CursorContext::Member(owner.ty.clone()));
        let key = Term::text(name).at(span);
        match &owner.ty {
            Ty::Never => Term::error(),
            Ty::Struct(definition) => {
                match definition
                    .field(name)
                    .filter(|field| field.exists_in(self.catalog.release))
                {
                    Some(_)
                        if matches!(name, "ownerReferences" | "managedFields")
                            && owner.lineage().iter().any(|base| {
                                matches!(base.form, Form::Root(Root::Namespace, _))
                            }) =>
                    {
                        self.refuse(
                            Code::Unsupported,
                            span,
                            format!("the server does not show a namespace's `{name}` to policies"),
                            "use a label",
                        )
                    }
                    Some(field) => {
                        if name == "stringData" && definition.id == "core.v1.Secret" {
                            let found = Diagnostic::new(
                                Code::AlwaysAbsent,
                                span,
                                "`stringData` is always absent",
                            );
                            self.report(found.help(
                                "the server has already moved it into `data`, as base64 text",
                            ));
                        }
                        owner.read(definition, field)
                    }
                    None if definition.keeps_unknown_fields => owner.member(
                        key,
                        Presence {
                            optional: true,
                            nullable: true,
                        },
                        true,
                        Ty::Any,
                    ),
                    None => self.unknown_field(definition, name, span),
                }
            }
            Ty::Record(members) => {
                let Some((_, ty)) = members.iter().find(|(known, _)| known == name) else {
                    let help = did_you_mean(name, members.iter().map(|(known, _)| known.as_str()));
                    return self.refuse(
                        Code::UnknownField,
                        span,
                        format!("this object has no member `{name}`"),
                        help.unwrap_or("add it to the literal".into()),
                    );
                };
                let is_literal = matches!(owner.bare().form, Form::Record { .. });
                let written = owner
                    .members()
                    .find(|(known, _)| is_literal && **known == key);
                written.map_or_else(
                    || owner.member(key.clone(), MAYBE, true, ty.clone()),
                    |(_, value)| value.clone(),
                )
            }
            Ty::Image => self.image_part(owner, name, span),
            Ty::Map(_) | Ty::Any => self.entry(owner, &key, true),
            other => {
                let help = if matches!(other, Ty::List(_)) {
                    "loop over the list with `for`, or pick an item with `[0]`"
                } else {
                    "only objects and maps have fields"
                };
                self.refuse(
                    Code::UnknownField,
                    span,
                    format!("{other} has no field `{name}`"),
                    help,
                )
            }
        }
    }

    fn entry(&mut self, owner: &Term, key: &Term, by_name: bool) -> Term {
        let ty = owner.ty.element().unwrap_or(Ty::Any);
        if let (Some(literal), Some(key)) = (owner.constant(), key.constant()) {
            let found = key.as_int().map_or(literal.get(key.text()), |index| {
                literal.items().get(usize::try_from(index).ok()?)
            });
            return found.map_or(Term::absent(ty.clone()), |found| Term::of(found).typed(ty));
        }
        let slot = owner.slot();
        if let Some(slot) = &slot {
            self.text_rule(key, slot.keys);
        }
        let nullable = slot.map_or(matches!(ty, Ty::Any), |slot| slot.element().is_nullable());
        owner.member(
            key.clone(),
            Presence {
                optional: true,
                nullable,
            },
            by_name,
            ty,
        )
    }

    pub(super) fn index(&mut self, owner: &Term, key: &Term) -> Term {
        self.needs_order(owner);
        let (owner, key) = match (&owner.ty, key.as_text(), &key.ty) {
            (Ty::Struct(_) | Ty::Image, Some(name), _) => return self.field(owner, name, key.span),
            (Ty::Struct(definition), None, _) if !definition.keeps_unknown_fields => {
                let message = format!(
                    "a field of `{}` cannot be chosen while the policy runs",
                    definition.name()
                );
                return self.refuse(
                    Code::NotConstant,
                    key.span,
                    message,
                    "name the field, and choose with `if`",
                );
            }
            (Ty::Struct(_), None, _) => (
                owner.clone().typed(Ty::Any),
                self.expect(key.clone(), &Ty::String),
            ),
            (Ty::List(_), ..) | (Ty::Any, _, Ty::Int) => (
                self.expect(owner.clone(), &Ty::list(Ty::Any)),
                self.expect(key.clone(), &Ty::Int),
            ),
            (Ty::Any | Ty::Map(_) | Ty::Record(_), ..) => {
                (owner.clone(), self.expect(key.clone(), &Ty::String))
            }
            (other, ..) => {
                return self.refuse(
                    Code::WrongType,
                    owner.span,
                    format!("{other} cannot be indexed"),
                    "only lists and maps have items",
                );
            }
        };
        if matches!(key.as_scalar(), Some(Val::Int(..0))) {
            return self.refuse(
                Code::BadValue,
                key.span,
                "an index cannot be negative",
                "the last item is `list[size(list) - 1]`",
            );
        }
        if key.is_error() {
            key
        } else {
            self.entry(&owner, &key, false)
        }
    }
}
