//! When a term is absent, and what a condition proves about that.

use super::{Form, Term, Ty};

impl Term {
    /// The test for whether it has a value.
    pub(crate) fn presence(&self) -> Term {
        Term::all(self.guards())
    }

    pub(crate) fn present(&self) -> Term {
        Term::new(Form::Present, vec![self.clone()], Ty::Bool)
    }

    /// Tests that all hold just when it has a value. Each is safe to evaluate once those before it hold.
    pub(crate) fn guards(&self) -> Vec<Term> {
        match self.shape() {
            (Form::Absent, _) => vec![Term::truth(false)],
            (Form::Root(_, presence), _) if presence.nullable => vec![self.present()],
            (Form::Variable(variable), _) if variable.nullable => vec![self.present()],
            (Form::Member { presence, .. }, [owner, key]) => {
                let mut guards = [owner.guards(), key.guards()].concat();
                if presence.optional || presence.nullable {
                    guards.retain(|guard| !matches!(guard.shape(), (Form::Present, [path]) if self.goes_through(path)));
                    guards.push(self.present());
                }
                guards
            }
            (Form::OrZero, [member, _]) => member
                .parent()
                .map(|(owner, _)| owner.guards())
                .unwrap_or_default(),
            (
                Form::Named(_) | Form::Pod | Form::Call { .. } | Form::List { whole: true },
                parts,
            ) => parts.iter().flat_map(Term::guards).collect(),
            (Form::Guarded, [test, value]) => [vec![test.clone()], value.guards()].concat(),
            (Form::Coalesce, [value, fallback]) => match fallback.presence() {
                always if always.is(true) => Vec::new(),
                sometimes => vec![Term::some([value.presence(), sometimes])],
            },
            (Form::Conditional, [test, then, otherwise]) => {
                match Term::choose(test.clone(), then.presence(), otherwise.presence()) {
                    always if always.is(true) => Vec::new(),
                    sometimes => vec![sometimes],
                }
            }
            (Form::Record { required }, _) => self
                .members()
                .zip(required)
                .filter(|(_, required)| **required)
                .flat_map(|((_, value), _)| value.guards())
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether `path` is this member or one of its owners, as written.
    pub(crate) fn goes_through(&self, path: &Term) -> bool {
        self == path
            || matches!(self.bare().shape(), (Form::Member { .. }, [owner, _]) if owner.goes_through(path))
    }

    /// As `has`, `??` and `default` see it: a dropped zero value is absent.
    pub(crate) fn strict(&self) -> Term {
        match self.shape() {
            (Form::OrZero, [member, _]) => member.clone().at(self.span),
            (Form::Named(_), [inner]) => self.with_parts(vec![inner.strict()]),
            (Form::Coalesce | Form::Guarded, [first, last]) => {
                self.with_parts(vec![first.clone(), last.strict()])
            }
            (Form::Conditional, [test, then, otherwise]) => {
                self.with_parts(vec![test.clone(), then.strict(), otherwise.strict()])
            }
            _ => self.clone(),
        }
    }
}

/// Tests whose outcome is known at some point of a policy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts(Vec<(Term, bool)>);

impl Facts {
    pub(crate) fn given(&self, test: &Term, outcome: bool) -> Self {
        let mut facts = self.clone();
        facts.learn(test, outcome);
        facts
    }

    /// What else is known in a round of a loop: the range is there, and so is the entry under the key.
    pub(crate) fn in_round(&self, range: &Term, key: &Term) -> Self {
        let range = match range.bare().shape() {
            (Form::Coalesce, [range, empty])
                if matches!(
                    empty.bare().shape(),
                    (Form::List { .. } | Form::Record { .. }, [])
                ) =>
            {
                range
            }
            _ => range,
        };
        let mut facts = self.given(&range.presence(), true);
        if range.ty.is_map()
            && range
                .slot()
                .is_some_and(|slot| !slot.element().is_nullable())
        {
            facts.learn(&range.known(key.clone(), Ty::Any).present(), true);
        }
        facts
    }

    pub(crate) fn learn(&mut self, test: &Term, outcome: bool) {
        let test = test.bare();
        let mut present = |value: &Term| {
            value
                .guards()
                .iter()
                .for_each(|guard| self.learn(guard, true))
        };
        match (test.shape(), outcome) {
            ((Form::Coalesce, [value, fallback]), true) if fallback.is(false) => present(value),
            ((Form::Equal, [a, b]), true) if b.guards().is_empty() => present(a),
            ((Form::Equal, [a, b]), true) if a.guards().is_empty() => present(b),
            ((Form::Not, [inner]), _) => return self.learn(inner, !outcome),
            ((Form::And, terms), true) | ((Form::Or, terms), false) => {
                terms.iter().for_each(|term| self.learn(term, outcome))
            }
            _ => {}
        }
        self.0.push((test.clone(), outcome));
    }

    /// Takes the test as true, and draws nothing from it.
    pub(super) fn learn_only(&mut self, test: &Term) {
        self.0.push((test.bare().clone(), true));
    }

    pub(crate) fn outcome(&self, test: &Term) -> Option<bool> {
        let decides = |(known, outcome): &&(Term, bool)| match (known.shape(), test.bare().shape())
        {
            ((Form::Present, [known]), (Form::Present, [asked])) if *outcome => {
                known.goes_through(asked)
            }
            ((Form::Present, [known]), (Form::Present, [asked])) => asked.goes_through(known),
            _ => known == test,
        };
        match test.bare().shape() {
            (Form::Scalar(_), _) => Some(test.is(true)),
            (Form::Not, [inner]) => self.outcome(inner).map(|outcome| !outcome),
            _ => self.0.iter().find(decides).map(|(_, outcome)| *outcome),
        }
    }

    /// The guards of `value` that are not known to hold.
    pub(crate) fn doubts(&self, value: &Term) -> Vec<Term> {
        value
            .guards()
            .into_iter()
            .filter(|guard| self.outcome(guard) != Some(true))
            .collect()
    }
}
