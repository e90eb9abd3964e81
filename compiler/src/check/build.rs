//! Constructors of terms. They fold what is constant, and never fail.

use std::rc::Rc;

use super::{Form, LoopKind, Presence, Scalar, Term, Ty};
use crate::cel::{Function, Type, Val};
use crate::object::Value;

impl Term {
    pub(super) fn error() -> Self {
        Self::absent(Ty::Never)
    }

    pub(crate) fn absent(ty: Ty) -> Self {
        Self::new(Form::Absent, Vec::new(), ty)
    }

    pub(super) fn scalar(value: Val) -> Self {
        let ty = match &value {
            Val::Bool(_) => Ty::Bool,
            Val::Int(_) => Ty::Int,
            Val::Double(_) => Ty::Double,
            Val::Uint(_) => Ty::Cel(Type::Uint),
            Val::Bytes(_) => Ty::Cel(Type::Bytes),
            _ => Ty::String,
        };
        Self::new(Form::Scalar(Scalar(value)), Vec::new(), ty)
    }

    pub(crate) fn truth(value: bool) -> Self {
        Self::scalar(Val::Bool(value))
    }

    pub(crate) fn int(value: i64) -> Self {
        Self::scalar(Val::Int(value))
    }

    pub(crate) fn text(value: &str) -> Self {
        Self::scalar(Val::text(value))
    }

    pub(crate) fn of(value: &Value) -> Self {
        match value {
            Value::Null => Self::absent(Ty::Any),
            Value::List(items) => Self::list(items.iter().map(Self::of).collect()),
            Value::Map(map) => {
                let members = map.entries().iter().filter(|(_, value)| !value.is_null());
                Self::record(
                    members
                        .map(|(key, value)| (Self::text(key), Self::of(value)))
                        .collect(),
                )
            }
            scalar => Self::scalar(scalar.into()),
        }
    }

    pub(crate) fn list(items: Vec<Term>) -> Self {
        let item = items
            .iter()
            .try_fold(Ty::Never, |all, item| all.join(&item.ty))
            .unwrap_or(Ty::Any);
        Self::new(Form::List { whole: false }, items, Ty::list(item))
    }

    pub(crate) fn record(members: Vec<(Term, Term)>) -> Self {
        let named = |(key, value): &(Term, Term)| Some((key.as_text()?.into(), value.ty.clone()));
        let ty = members
            .iter()
            .map(named)
            .collect::<Option<_>>()
            .map_or_else(
                || {
                    Ty::Map(Rc::new(
                        members
                            .iter()
                            .try_fold(Ty::Never, |all, (_, value)| all.join(&value.ty))
                            .unwrap_or(Ty::Any),
                    ))
                },
                Ty::Record,
            );
        Self::new(
            Form::Record {
                required: vec![false; members.len()],
            },
            members.into_iter().flat_map(<[Term; 2]>::from).collect(),
            ty,
        )
    }

    pub(crate) fn is_empty_list(&self) -> bool {
        matches!(self.bare().shape(), (Form::List { .. }, []))
    }

    pub(crate) fn named(self, name: &str) -> Self {
        if self.is_error() {
            self
        } else {
            Self::new(
                Form::Named(name.into()),
                vec![self.clone()],
                self.ty.clone(),
            )
        }
    }

    pub(crate) fn member(&self, key: Term, presence: Presence, by_name: bool, ty: Ty) -> Self {
        Self::new(
            Form::Member { presence, by_name },
            vec![self.clone(), key],
            ty,
        )
        .in_map_order(false)
    }

    /// A member that is known to be there.
    pub(crate) fn known(&self, key: Term, ty: Ty) -> Self {
        let by_name = key.as_text().is_some();
        self.member(key, Presence::default(), by_name, ty)
    }

    /// The value of a constant argument, for folding.
    pub(super) fn to_val(&self) -> Option<Val> {
        self.as_scalar()
            .cloned()
            .or_else(|| self.constant().as_ref().map(Val::from))
    }

    fn from_val(value: Val) -> Option<Self> {
        match value {
            Val::Double(number) if !number.is_finite() => None,
            Val::Bool(_)
            | Val::Int(_)
            | Val::Uint(_)
            | Val::Double(_)
            | Val::String(_)
            | Val::Bytes(_) => Some(Self::scalar(value)),
            Val::List(..) | Val::JsonList(_) => value
                .items()
                .map(Self::from_val)
                .collect::<Option<_>>()
                .map(Self::list),
            _ => None,
        }
    }

    pub(crate) fn apply(name: &str, is_method: bool, arguments: Vec<Term>, ty: Ty) -> Self {
        let values: Option<Vec<Val>> = arguments.iter().map(Term::to_val).collect();
        match values.and_then(|values| Self::from_val(Function::named(name)?.call(&values).ok()?)) {
            Some(folded) => folded.typed(ty),
            None => Self::new(
                Form::Call {
                    name: name.into(),
                    is_method,
                },
                arguments,
                ty,
            ),
        }
    }

    pub(crate) fn call(name: &str, arguments: Vec<Term>, ty: Ty) -> Self {
        Self::apply(name, false, arguments, ty)
    }

    pub(crate) fn method(&self, name: &str, arguments: Vec<Term>, ty: Ty) -> Self {
        Self::apply(name, true, [vec![self.clone()], arguments].concat(), ty)
    }

    pub(crate) fn length(&self) -> Self {
        Self::call("size", vec![self.clone()], Ty::Int)
    }

    /// A comparison, which is false if either side is absent.
    pub(crate) fn compare(&self, operator: &str, other: Term) -> Self {
        Self::call(
            &format!("_{operator}_"),
            vec![self.clone(), other],
            Ty::Bool,
        )
        .holds()
    }

    pub(crate) fn is_in(&self, collection: Term) -> Self {
        Self::call("@in", vec![self.clone(), collection], Ty::Bool).holds()
    }

    pub(super) fn matches(&self, pattern: &str) -> Self {
        self.method("matches", vec![Self::text(pattern)], Ty::Bool)
            .holds()
    }

    /// Joins strings or lists.
    pub(crate) fn concat(pieces: impl IntoIterator<Item = Term>, ty: Ty) -> Self {
        let mut flat: Vec<Term> = Vec::new();
        for piece in pieces {
            let inner = if matches!(&piece.form, Form::Call { name, .. } if name == "_+_") {
                piece.parts.clone()
            } else {
                vec![piece]
            };
            for piece in inner
                .into_iter()
                .filter(|piece| piece.as_text() != Some("") && !piece.is_empty_list())
            {
                let is_open_list = |term: &Term| term.form == Form::List { whole: false };
                let merged = flat
                    .last()
                    .and_then(|last| match (last.as_text(), piece.as_text()) {
                        (Some(a), Some(b)) => Some(Self::text(&[a, b].concat())),
                        _ => (is_open_list(last) && is_open_list(&piece))
                            .then(|| Self::list([&last.parts[..], &piece.parts].concat())),
                    });
                flat.pop_if(|_| merged.is_some());
                flat.push(merged.unwrap_or(piece));
            }
        }
        match flat.as_slice() {
            [] if ty.is_text() => Self::text(""),
            [] => Self::list(Vec::new()).typed(ty),
            // Through a call, a member stops being a place and stops counting as absent when zero.
            [only]
                if !matches!(
                    only.bare().form,
                    Form::OrZero | Form::Member { .. } | Form::Variable(_)
                ) =>
            {
                only.clone().typed(ty)
            }
            _ => Self::new(
                Form::Call {
                    name: "_+_".into(),
                    is_method: false,
                },
                flat,
                ty,
            ),
        }
    }

    pub(super) fn guarded(self, test: Term) -> Self {
        match test.as_scalar() {
            Some(_) if test.is(true) => self,
            Some(_) => Self::absent(self.ty.clone()),
            None => Self::new(Form::Guarded, vec![test, self.clone()], self.ty.clone()),
        }
    }

    pub(crate) fn or_else(self, fallback: Term) -> Self {
        match self.presence() {
            known if known.is(true) => self,
            known if known.is(false) => fallback,
            _ => Self::new(
                Form::Coalesce,
                vec![self.clone(), fallback],
                self.ty.clone(),
            ),
        }
    }

    /// As a condition: absent counts as false.
    pub(crate) fn holds(self) -> Self {
        self.or_else(Self::truth(false))
    }

    /// An absent list or map counts as empty.
    pub(crate) fn or_empty(&self) -> Self {
        let empty = if matches!(self.ty, Ty::List(_)) {
            Self::list(Vec::new())
        } else {
            Self::record(Vec::new())
        };
        self.clone().or_else(empty.typed(self.ty.clone()))
    }

    pub(crate) fn not(&self) -> Self {
        match self.shape() {
            (Form::Not, [inner]) => inner.clone(),
            _ if self.as_scalar().is_some() => Self::truth(self.is(false)),
            _ => Self::new(Form::Not, vec![self.clone()], Ty::Bool),
        }
    }

    fn logic(form: Form, decisive: bool, terms: impl IntoIterator<Item = Term>) -> Self {
        let mut kept: Vec<Term> = Vec::new();
        for term in terms.into_iter().flat_map(|term| {
            if term.form == form {
                term.parts.clone()
            } else {
                vec![term]
            }
        }) {
            if term.is(decisive) {
                return term;
            }
            if !term.is(!decisive) && !kept.contains(&term) {
                kept.push(term);
            }
        }
        if kept.len() > 1 {
            Self::new(form, kept, Ty::Bool)
        } else {
            kept.pop().unwrap_or(Self::truth(!decisive))
        }
    }

    pub(crate) fn all(terms: impl IntoIterator<Item = Term>) -> Self {
        Self::logic(Form::And, false, terms)
    }

    pub(crate) fn some(terms: impl IntoIterator<Item = Term>) -> Self {
        Self::logic(Form::Or, true, terms)
    }

    pub(crate) fn equals(&self, other: &Term) -> Self {
        match self.to_val().zip(other.to_val()) {
            Some((a, b)) => Self::truth(a.equals(&b) == Some(true)),
            None => Self::new(Form::Equal, vec![self.clone(), other.clone()], Ty::Bool),
        }
    }

    pub(crate) fn choose(test: Term, then: Term, otherwise: Term) -> Self {
        match test.as_scalar() {
            Some(_) if test.is(true) => then,
            Some(_) => otherwise,
            None if then == otherwise => then,
            None => {
                let ty = then.ty.join(&otherwise.ty).unwrap_or(Ty::Any);
                Self::new(Form::Conditional, vec![test, then, otherwise], ty)
            }
        }
    }

    pub(crate) fn patch(op: &'static str, path: Term, value: Option<Term>) -> Self {
        Self::new(
            Form::Patch(op),
            [path].into_iter().chain(value).collect(),
            Ty::Any,
        )
    }
}

/// The variables of one loop over a list or map.
#[derive(Clone, Debug)]
pub(crate) struct LoopVariables {
    /// May be absent.
    pub(crate) range: Term,
    pub(crate) key: Term,
    pub(crate) item: Term,
}

impl LoopVariables {
    pub(crate) fn new(range: &Term, key_name: Option<&str>, item_name: &str) -> Self {
        let is_list = matches!(range.ty, Ty::List(_));
        let key = Term::variable(
            key_name.unwrap_or(if is_list { "i" } else { "key" }),
            if is_list { Ty::Int } else { Ty::String },
            false,
            None,
        );
        let ty = range.ty.element().unwrap_or(Ty::Never);
        let nullable = range.slot().map_or(
            matches!(ty, Ty::Any) && range.constant().is_none(),
            |slot| slot.element().is_nullable(),
        );
        Self {
            item: Term::variable(item_name, ty, nullable, Some((range.clone(), key.clone()))),
            range: range.clone(),
            key,
        }
    }

    /// Over a list that the compiler built, which holds no null.
    pub(crate) fn of_values(range: &Term, key_name: &str, item_name: &str) -> Self {
        let item = Term::variable(
            item_name,
            range.ty.element().unwrap_or(Ty::Any),
            false,
            None,
        );
        Self {
            range: range.clone(),
            key: Term::variable(key_name, Ty::Int, false, None),
            item,
        }
    }

    pub(crate) fn is_used_by(&self, term: &Term) -> bool {
        term.mentions(&self.key) || term.mentions(&self.item)
    }

    /// An item for which the body is absent is left out.
    pub(crate) fn build(&self, kind: LoopKind, filter: Term, body: Term) -> Term {
        let ty = match kind {
            LoopKind::Exists if body.is(false) => return body,
            LoopKind::All if body.is(true) => return body,
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Ty::Bool,
            LoopKind::List => Ty::list(body.ty.clone()),
            LoopKind::Map => Ty::Map(Rc::new(body.ty.clone())),
            LoopKind::MapEntry => body.ty.clone(),
        };
        let parts = vec![
            self.range.or_empty(),
            self.key.clone(),
            self.item.clone(),
            Term::all([filter, body.presence()]),
            body,
        ];
        Term::new(Form::Loop(kind), parts, ty)
            .in_map_order(kind == LoopKind::List && self.is_unordered())
    }

    pub(crate) fn is_unordered(&self) -> bool {
        self.range.unordered || self.range.ty.is_map()
    }

    pub(crate) fn exists(&self, test: Term) -> Term {
        self.build(LoopKind::Exists, Term::truth(true), test)
    }

    pub(crate) fn collect(&self, filter: Term, body: Term) -> Term {
        self.build(LoopKind::List, filter, body)
    }
}
