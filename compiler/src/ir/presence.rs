//! When an expression is absent.

use super::{AbsentItems, Expr, ExprKind, Ty};

impl ExprKind {
    /// Whether one of its guards is the constant `false`.
    pub(super) fn is_never_there(&self) -> bool {
        match self {
            Self::Absent => true,
            Self::OrZero { member, .. } => member
                .parent()
                .is_some_and(|(owner, _)| owner.is_never_there),
            Self::Guarded { test, value } => test.is_false() || value.is_never_there,
            Self::Coalesce {
                value: one,
                fallback: other,
            }
            | Self::Conditional {
                then: one,
                otherwise: other,
                ..
            } => one.is_never_there && other.is_never_there,
            Self::Record { members } => members
                .iter()
                .any(|member| member.required && member.value.is_never_there),
            Self::Member { .. }
            | Self::Named(_)
            | Self::PodTemplate { .. }
            | Self::Call { .. }
            | Self::Binary { .. }
            | Self::Negate { .. }
            | Self::Concat { .. }
            | Self::List {
                absent_items: AbsentItems::MakeListAbsent,
                ..
            } => self.children().any(Expr::never_has_value),
            _ => false,
        }
    }
}

impl Expr {
    /// The test for whether it has a value.
    pub(crate) fn presence(&self) -> Expr {
        Expr::all(self.guards())
    }

    /// The last guard of a member, root or variable.
    pub(crate) fn present(&self) -> Expr {
        Expr::new(ExprKind::Present { path: self.clone() }, Ty::Bool)
    }

    /// Tests that all hold just when it has a value. Each is safe once those before it hold.
    pub(crate) fn guards(&self) -> Vec<Expr> {
        match &self.kind {
            ExprKind::Absent => vec![Expr::truth(false)],
            // Folding must not make a mistake vanish.
            ExprKind::Invalid => vec![self.clone().typed(Ty::Bool)],
            ExprKind::Root { nullable: true, .. } => vec![self.present()],
            ExprKind::Variable(variable) if variable.nullable => vec![self.present()],
            ExprKind::Member {
                owner,
                key,
                presence,
                ..
            } => {
                let mut guards = [owner.guards(), key.guards()].concat();
                if presence.optional || presence.nullable {
                    // One optional chain tests the owners too.
                    guards.retain(|guard| !self.implies_guard(guard));
                    guards.push(self.present());
                }
                guards
            }
            ExprKind::OrZero { member, .. } => match member.parent() {
                Some((owner, _)) => owner.guards(),
                None => Vec::new(),
            },
            ExprKind::Named(_)
            | ExprKind::PodTemplate { .. }
            | ExprKind::Call { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Negate { .. }
            | ExprKind::Concat { .. }
            | ExprKind::List {
                absent_items: AbsentItems::MakeListAbsent,
                ..
            } => self.kind.children().flat_map(Expr::guards).collect(),
            ExprKind::Guarded { test, value } => [vec![test.clone()], value.guards()].concat(),
            ExprKind::Coalesce { value, fallback } => match fallback.presence() {
                always if always.is_true() => Vec::new(),
                sometimes => vec![Expr::some([value.presence(), sometimes])],
            },
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => match Expr::choose(test.clone(), then.presence(), otherwise.presence()) {
                always if always.is_true() => Vec::new(),
                sometimes => vec![sometimes],
            },
            ExprKind::Record { members } => members
                .iter()
                .filter(|member| member.required)
                .flat_map(|member| member.value.guards())
                .collect(),
            ExprKind::Literal(_)
            | ExprKind::Root {
                nullable: false, ..
            }
            | ExprKind::Variable(_)
            | ExprKind::Let { .. }
            | ExprKind::Present { .. }
            | ExprKind::Not { .. }
            | ExprKind::Logic { .. }
            | ExprKind::Equal { .. }
            | ExprKind::List {
                absent_items: AbsentItems::AreLeftOut,
                ..
            }
            | ExprKind::Loop(_)
            | ExprKind::Flatten { .. } => Vec::new(),
        }
    }

    pub(crate) fn always_has_value(&self) -> bool {
        self.guards().is_empty()
    }

    pub(crate) fn never_has_value(&self) -> bool {
        self.is_never_there
    }

    /// Whether `guard` asks for this member or one of its owners.
    pub(crate) fn implies_guard(&self, guard: &Expr) -> bool {
        matches!(&guard.kind, ExprKind::Present { path } if self.goes_through(path))
    }

    /// Whether `path` is this member or one of its owners, as written.
    pub(super) fn goes_through(&self, path: &Expr) -> bool {
        self == path
            || match &self.bare().kind {
                ExprKind::Member { owner, .. } => owner.goes_through(path),
                _ => false,
            }
    }

    /// As `has` and `default` see it: a dropped zero value is absent.
    pub(crate) fn strict(&self) -> Expr {
        self.with_dropped_zeros(|member, _| member.clone())
    }

    /// As `??` sees it, which is the same but for a Scale. That always states a count, so one that
    /// it leaves out is a zero that was asked for.
    pub(crate) fn before_fallback(&self) -> Expr {
        self.with_dropped_zeros(|member, zero| match (member.field(), member.parent()) {
            (Some((definition, _)), Some((owner, _)))
                if definition.id == "autoscaling.v1.ScaleSpec" =>
            {
                member.clone().or_else(zero.clone()).absent_with(owner)
            }
            _ => member.clone(),
        })
    }

    /// `read` is given each member whose zero the server drops, and that zero.
    fn with_dropped_zeros(&self, read: fn(&Expr, &Expr) -> Expr) -> Expr {
        self.with_kind(match &self.kind {
            ExprKind::OrZero { member, zero } => {
                return read(member, zero).written_at(self.provenance.clone());
            }
            ExprKind::Named(named) => {
                ExprKind::Named(named.with_value(named.value.with_dropped_zeros(read)))
            }
            ExprKind::Coalesce { value, fallback } => ExprKind::Coalesce {
                value: value.clone(),
                fallback: fallback.with_dropped_zeros(read),
            },
            ExprKind::Guarded { test, value } => ExprKind::Guarded {
                test: test.clone(),
                value: value.with_dropped_zeros(read),
            },
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => ExprKind::Conditional {
                test: test.clone(),
                then: then.with_dropped_zeros(read),
                otherwise: otherwise.with_dropped_zeros(read),
            },
            _ => return self.clone(),
        })
    }
}
