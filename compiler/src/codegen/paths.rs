//! Reads that may find nothing: optional chains, tests for presence, fallbacks and equality.

use super::terms::Generator;
use super::tree::{Cel, Node};
use crate::cel::{Type, Val};
use crate::check::{Facts, Form, Presence, Term, Ty};

fn own_presence(term: &Term) -> Presence {
    match &term.bare().form {
        Form::Member { presence, .. } | Form::Root(_, presence) => *presence,
        Form::Variable(variable) => Presence {
            optional: false,
            nullable: variable.nullable,
        },
        _ => Presence::default(),
    }
}

/// A value that no comparison with `constant` can mistake for it.
fn other_than(constant: &Val) -> Option<Val> {
    match constant {
        Val::String(text) => Some(Val::text(if text.is_empty() { "absent" } else { "" })),
        Val::Bool(value) => Some(Val::Bool(!value)),
        Val::Int(number) => Some(Val::Int(i64::from(*number == 0))),
        _ => None,
    }
}

/// The owner and key of a member, unless a variable holds it.
fn member_parts(term: &Term) -> Option<(&Term, &Term, bool)> {
    match term.shape() {
        (Form::Named(_), [inner]) => member_parts(inner),
        (Form::Member { by_name, .. }, [owner, key]) => Some((owner, key, *by_name)),
        _ => None,
    }
}

impl Generator<'_> {
    /// The path with `?` at each step that may find nothing. Its type says whether there is such a step.
    fn chain(&mut self, path: &Term, facts: &Facts) -> Cel {
        let mut steps = Vec::new();
        let mut base = path;
        while let Some((owner, key, by_name)) = member_parts(base) {
            let is_unsure = |term: &Term| facts.outcome(&term.present()) != Some(true);
            let optional = (own_presence(base).optional && is_unsure(base))
                || (own_presence(owner).nullable && is_unsure(owner));
            steps.push((self.value(key, facts), by_name, optional));
            base = owner;
        }
        let follow = |base: Cel| {
            steps
                .iter()
                .try_rfold(base, |owner, (key, by_name, optional)| {
                    owner
                        .member_type(key, *by_name)
                        .map(|_| owner.member(key.clone(), *by_name, *optional))
                })
        };
        let base = self.value(base, facts);
        follow(base.clone())
            .or_else(|| follow(base.clone().dynamic()))
            .unwrap_or(base)
    }

    /// The term as an optional, if a chain alone can say whether it is there.
    pub(super) fn as_chain(&mut self, term: &Term, facts: &Facts) -> Option<Cel> {
        let is_own = |doubt: &Term| matches!(doubt.shape(), (Form::Present, [path]) if term.goes_through(path));
        let is_plain = member_parts(term).is_some()
            && !own_presence(term).nullable
            && facts.doubts(term).iter().all(is_own);
        is_plain
            .then(|| self.chain(term, facts))
            .filter(|chain| matches!(chain.ty, Type::Optional(_)))
    }

    pub(super) fn is_present(&mut self, path: &Term, facts: &Facts) -> Cel {
        let chain = self.chain(path, facts);
        let is_optional = matches!(chain.ty, Type::Optional(_));
        if own_presence(path).nullable {
            let value = if is_optional {
                chain.or_value(Cel::null())
            } else {
                chain
            };
            return value.equals(Cel::null()).not();
        }
        match &*chain.node {
            _ if !is_optional => Cel::truth(true),
            Node::Select { owner, field, .. } => Cel::has(owner.clone(), field),
            Node::Index { owner, key, .. }
                if !matches!(owner.ty, Type::Optional(_))
                    && path
                        .parent()
                        .is_some_and(|(map, _)| map.ty.is_map() && !own_presence(map).nullable) =>
            {
                Cel::call("@in", false, vec![key.clone(), owner.clone()])
            }
            _ => Cel::typed_call(Some(chain), "hasValue", Vec::new(), Type::Bool),
        }
    }

    pub(super) fn coalesce(&mut self, value: &Term, fallback: &Term, facts: &Facts) -> Cel {
        let value = match value.bare().shape() {
            (Form::OrZero, [member, zero]) if zero == fallback => member,
            _ => value,
        };
        match self.as_chain(value, facts) {
            Some(_) if facts.outcome(&value.presence()) == Some(false) => {
                self.value(fallback, facts)
            }
            // The fallback must not make the checker sure of a type that the value may not have.
            Some(chain)
                if matches!(
                    value.ty,
                    Ty::Any | Ty::IntOrString | Ty::Double | Ty::Quantity { valid: false }
                ) =>
            {
                chain.or_value(self.value(fallback, facts).dynamic())
            }
            Some(chain) => chain.or_value(self.value(fallback, facts)),
            None => self.choose(&value.presence(), value, fallback, facts),
        }
    }

    pub(super) fn optional(&mut self, term: &Term, facts: &Facts) -> Cel {
        self.as_chain(term, facts).unwrap_or_else(|| {
            let (test, value) = self.guarded(term, facts);
            value.only_if(test)
        })
    }

    /// The test for whether it has a value, and that value.
    pub(super) fn guarded(&mut self, term: &Term, facts: &Facts) -> (Cel, Cel) {
        let presence = term.presence();
        (
            self.value(&presence, facts),
            self.value(term, &facts.given(&presence, true)),
        )
    }

    /// Absent equals only absent.
    pub(super) fn equal(&mut self, a: &Term, b: &Term, facts: &Facts) -> Cel {
        let (doubtful, sure) = match [a, b].map(|side| facts.doubts(side).is_empty()) {
            [true, true] => return self.value(a, facts).equals(self.value(b, facts)),
            _ if a.presence().is(false) => return self.value(&b.presence(), facts).not(),
            _ if b.presence().is(false) => return self.value(&a.presence(), facts).not(),
            [false, false] => {
                let (a, b) = (self.optional(a, facts), self.optional(b, facts));
                return a.equals(b);
            }
            [false, true] => (a, b),
            [true, false] => (b, a),
        };
        let doubtful = match doubtful.bare().shape() {
            (Form::OrZero, [member, zero]) if zero.equals(sure).is(false) => member,
            _ => doubtful,
        };
        if let Some((stand_in, chain)) = sure
            .as_scalar()
            .and_then(other_than)
            .zip(self.as_chain(doubtful, facts))
        {
            return chain
                .or_value(Cel::scalar(&stand_in))
                .equals(self.value(sure, facts));
        }
        let (test, value) = self.guarded(doubtful, facts);
        Cel::logic(false, [test, value.equals(self.value(sure, facts))])
    }
}
