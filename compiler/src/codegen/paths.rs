//! Reads that may find nothing: optional chains, tests for presence, fallbacks and equality.

use super::Generated;
use super::comparisons::{Spellings, member_by_member};
use super::expressions::Generator;
use super::sent_bytes::is_sent_bytes;
use super::tree::{Access, Cel, Node};
use crate::ir::{
    CallStyle, Expr, ExprKind, Facts, Function, Literal, LogicOp, Notation, Presence, Ty,
};

/// How it can be absent by itself, whatever its owner is.
fn own_presence(expr: &Expr) -> Presence {
    match &expr.bare().kind {
        ExprKind::Member { presence, .. } => *presence,
        ExprKind::Root { nullable, .. } => Presence {
            optional: false,
            nullable: *nullable,
        },
        ExprKind::Variable(variable) => Presence {
            optional: false,
            nullable: variable.nullable,
        },
        _ => Presence::ALWAYS,
    }
}

/// A value that no comparison with `constant` can mistake for it.
fn other_than(constant: &Literal) -> Option<Literal> {
    match constant {
        Literal::String(text) if text.is_empty() => Some(Literal::String("absent".into())),
        Literal::String(_) => Some(Literal::String("".into())),
        Literal::Bool(value) => Some(Literal::Bool(!value)),
        Literal::Int(number) => Some(Literal::Int(i64::from(*number == 0))),
        Literal::Uint(_) | Literal::Double(_) | Literal::Bytes(_) => None,
    }
}

/// The owner and key of a member. A pod template has none, since a variable holds it.
fn member_parts(expr: &Expr) -> Option<(&Expr, &Expr, Notation)> {
    match &expr.kind {
        ExprKind::Named(named) => member_parts(&named.value),
        ExprKind::Member {
            owner,
            key,
            notation,
            ..
        } => Some((owner, key, *notation)),
        _ => None,
    }
}

struct Link {
    key: Cel,
    notation: Notation,
    access: Access,
}

/// None if the server's checker does not know some member.
fn followed(base: Cel, links: &[Link]) -> Option<Cel> {
    links.iter().try_rfold(base, |owner, link| {
        owner.member_type(&link.key, link.notation)?;
        Some(owner.member(link.key.clone(), link.notation, link.access))
    })
}

impl Generator<'_> {
    /// The path with `?` at each step that may find nothing. Its type says if there is such a step.
    fn chain(&mut self, path: &Expr, facts: &Facts) -> Generated {
        let mut links = Vec::new();
        let mut base = path;
        while let Some((owner, key, notation)) = member_parts(base) {
            let may_find_nothing = (own_presence(base).optional && !facts.proves(&base.present()))
                || (own_presence(owner).nullable && !facts.proves(&owner.present()));
            let access = if may_find_nothing {
                Access::Optional
            } else {
                Access::Required
            };
            links.push(Link {
                key: self.value(key, facts)?,
                notation,
                access,
            });
            base = owner;
        }
        let base = self.value(base, facts)?;
        Ok(followed(base.clone(), &links).unwrap_or_else(|| {
            links.into_iter().rfold(base.dynamic(), |owner, link| {
                owner.member(link.key, link.notation, link.access)
            })
        }))
    }

    /// The expression as an optional, if a chain alone can say whether it is there.
    pub(super) fn as_chain(&mut self, expr: &Expr, facts: &Facts) -> Generated<Option<Cel>> {
        let is_plain = member_parts(expr).is_some()
            && !own_presence(expr).nullable
            && !is_sent_bytes(expr)
            && facts
                .doubts(expr)
                .iter()
                .all(|doubt| expr.implies_guard(doubt));
        if !is_plain {
            return Ok(None);
        }
        Ok(Some(self.chain(expr, facts)?).filter(Cel::is_optional))
    }

    /// Tests that no untyped value on the path is a list where a key is looked up, outermost first.
    /// `?` finds nothing in a scalar, but fails on a list.
    fn meets_no_list(&mut self, path: &Expr, facts: &Facts) -> Generated<Vec<Cel>> {
        let type_of = |value| Cel::call(Function::TYPE, CallStyle::Function, vec![value]);
        let mut tests = Vec::new();
        let mut step = path;
        while let Some((owner, key, _)) = member_parts(step)
            && !facts.proves(&step.present())
        {
            if matches!(owner.ty, Ty::Any) && key.ty.is_text() {
                let found = type_of(self.chain(owner, facts)?.or_null());
                tests.push(found.equals(type_of(Cel::list(Vec::new()))).not());
            }
            step = owner;
        }
        tests.reverse();
        Ok(tests)
    }

    pub(super) fn is_present(&mut self, path: &Expr, facts: &Facts) -> Generated {
        let chain = self.chain(path, facts)?;
        // Whatever is read from an untyped value may be null.
        if own_presence(path).nullable {
            let mut tests = self.meets_no_list(path, facts)?;
            tests.push(chain.or_null().equals(Cel::null()).not());
            return Ok(Cel::logic(LogicOp::And, tests));
        }
        let is_in_map = path
            .parent()
            .is_some_and(|(map, _)| map.ty.is_map() && !own_presence(map).nullable);
        Ok(match &*chain.node {
            _ if !chain.is_optional() => Cel::truth(true),
            Node::Select { owner, field, .. } => Cel::has(owner.clone(), field),
            Node::Index { owner, key, .. } if is_in_map && !owner.is_optional() => {
                key.clone().member_of(owner.clone())
            }
            _ => chain.has_value(),
        })
    }

    pub(super) fn coalesce(&mut self, value: &Expr, fallback: &Expr, facts: &Facts) -> Generated {
        let value = match &value.bare().kind {
            ExprKind::OrZero { member, zero } if zero == fallback => member,
            _ => value,
        };
        let chain = if fallback.never_has_value() {
            None
        } else {
            self.as_chain(value, facts)?
        };
        let Some(chain) = chain else {
            return self.conditional(&value.presence(), value, fallback, facts);
        };
        let is_empty = fallback.is_empty_literal();
        let fallback = self.value(fallback, facts)?;
        Ok(match value.ty {
            _ if facts.outcome(&value.presence()) == Some(false) => fallback,
            // The fallback must not make the checker sure of a type that the value may not have.
            Ty::Any => chain.or_value(fallback.dynamic()),
            _ if value.ty.varies_in_cel() && !is_empty => chain.or_value(fallback.dynamic()),
            _ => chain.or_value(fallback),
        })
    }

    /// The expression as an optional, which is empty where it is absent.
    pub(super) fn optional(&mut self, expr: &Expr, facts: &Facts) -> Generated {
        if let Some(chain) = self.as_chain(expr, facts)? {
            return Ok(chain);
        }
        Ok(match self.guarded(expr, facts)? {
            Some((test, value)) => value.only_if(test, &expr.ty),
            None => Cel::none(),
        })
    }

    /// The test for whether it has a value, and that value. None if it is known to have none.
    fn guarded(&mut self, expr: &Expr, facts: &Facts) -> Generated<Option<(Cel, Cel)>> {
        let presence = expr.presence();
        let test = self.value(&presence, facts)?;
        if test.is_false() {
            return Ok(None);
        }
        Ok(Some((test, self.value(expr, &facts.given(&presence))?)))
    }

    /// Absent equals only absent.
    pub(super) fn equal(
        &mut self,
        left: &Expr,
        right: &Expr,
        spellings: Spellings,
        facts: &Facts,
    ) -> Generated {
        let comparison = self.comparison(left, right, spellings);
        if !comparison.is_plain()
            && let Some(test) = member_by_member(left, right, facts)
        {
            return self.value(&test, facts);
        }
        match [left, right].map(|side| facts.doubts(side).is_empty()) {
            [true, true] => Ok(comparison.of(self.value(left, facts)?, self.value(right, facts)?)),
            _ if left.never_has_value() => Ok(self.value(&right.presence(), facts)?.not()),
            _ if right.never_has_value() => Ok(self.value(&left.presence(), facts)?.not()),
            [false, false] => {
                Ok(comparison.of(self.optional(left, facts)?, self.optional(right, facts)?))
            }
            [false, true] => self.equals_present(left, right, spellings, facts),
            [true, false] => self.equals_present(right, left, spellings, facts),
        }
    }

    /// Whether `doubtful` is there and equals `sure`, which is there.
    fn equals_present(
        &mut self,
        doubtful: &Expr,
        sure: &Expr,
        spellings: Spellings,
        facts: &Facts,
    ) -> Generated {
        let comparison = self.comparison(doubtful, sure, spellings);
        let doubtful = match &doubtful.bare().kind {
            ExprKind::OrZero { member, zero } if zero.equals(sure).is_false() => member,
            _ => doubtful,
        };
        let stand_in = sure.as_literal().and_then(other_than);
        if let Some((stand_in, chain)) = stand_in.zip(self.as_chain(doubtful, facts)?) {
            return Ok(comparison.of(
                chain.or_value(Cel::literal(stand_in)),
                self.value(sure, facts)?,
            ));
        }
        Ok(match self.guarded(doubtful, facts)? {
            Some((test, value)) => Cel::logic(
                LogicOp::And,
                [test, comparison.of(value, self.value(sure, facts)?)],
            ),
            None => Cel::truth(false),
        })
    }
}
