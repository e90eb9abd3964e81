//! What conditions prove, so that it is not tested again.

use super::{Expr, ExprKind, LoopVariables, Ty};

/// Tests whose outcome is known at some point of a policy.
#[derive(Clone, Debug, Default)]
pub(crate) struct Facts(Vec<Fact>);

#[derive(Clone, Debug)]
struct Fact {
    test: Expr,
    holds: bool,
}

impl Fact {
    fn decides(&self, test: &Expr) -> bool {
        match (&self.test.kind, &test.bare().kind) {
            // What is there has owners, and what is missing has no members.
            (ExprKind::Present { path: known }, ExprKind::Present { path: asked }) => {
                if self.holds {
                    known.goes_through(asked)
                } else {
                    asked.goes_through(known)
                }
            }
            _ => self.test == *test,
        }
    }
}

impl Facts {
    /// What is known where `test` holds.
    pub(crate) fn given(&self, test: &Expr) -> Self {
        self.with(test, true)
    }

    /// What is known where `test` does not hold.
    pub(crate) fn given_not(&self, test: &Expr) -> Self {
        self.with(test, false)
    }

    fn with(&self, test: &Expr, outcome: bool) -> Self {
        let mut facts = self.clone();
        facts.learn(test, outcome);
        facts
    }

    /// What is known in a round of a loop: the range is there, and so is the entry under the key.
    pub(crate) fn in_round(&self, variables: &LoopVariables) -> Self {
        let range = match &variables.range.bare().kind {
            ExprKind::Coalesce { value, fallback } if fallback.is_empty_literal() => value,
            _ => &variables.range,
        };
        let mut facts = self.given(&range.presence());
        let holds_no_null = range
            .field_schema()
            .is_some_and(|schema| !schema.element().is_nullable());
        if range.ty.is_map() && holds_no_null {
            facts.learn(&range.known(variables.key.expr(), Ty::Any).present(), true);
        }
        facts
    }

    /// Takes note that `test` came out as `outcome`, and of what follows from that.
    pub(crate) fn learn(&mut self, test: &Expr, outcome: bool) {
        let test = test.bare();
        match &test.kind {
            ExprKind::Not { operand } => return self.learn(operand, !outcome),
            ExprKind::Coalesce { value, fallback } if outcome && fallback.is_false() => {
                self.learn_present(value);
            }
            ExprKind::Equal { left, right } if outcome && right.always_has_value() => {
                self.learn_present(left);
            }
            ExprKind::Equal { left, right } if outcome && left.always_has_value() => {
                self.learn_present(right);
            }
            ExprKind::Logic { op, operands } if outcome != op.decisive() => {
                for operand in operands {
                    self.learn(operand, outcome);
                }
            }
            _ => {}
        }
        self.0.push(Fact {
            test: test.clone(),
            holds: outcome,
        });
    }

    fn learn_present(&mut self, value: &Expr) {
        for guard in value.guards() {
            self.learn(&guard, true);
        }
    }

    pub(crate) fn outcome(&self, test: &Expr) -> Option<bool> {
        match &test.bare().kind {
            ExprKind::Literal(_) => test.as_bool(),
            ExprKind::Not { operand } => self.outcome(operand).map(|outcome| !outcome),
            _ => self
                .0
                .iter()
                .find(|fact| fact.decides(test))
                .map(|fact| fact.holds),
        }
    }

    pub(crate) fn proves(&self, test: &Expr) -> bool {
        self.outcome(test) == Some(true)
    }

    /// The guards of `value` that are not known to hold.
    pub(crate) fn doubts(&self, value: &Expr) -> Vec<Expr> {
        let mut guards = value.guards();
        guards.retain(|guard| !self.proves(guard));
        guards
    }
}
