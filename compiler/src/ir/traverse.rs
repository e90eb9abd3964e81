//! Walking and rewriting expressions. Only this file lists every node's children.

use super::{Expr, ExprKind, Loop, LoopVariables, RecordMember, Root, Variable, VariableId};

impl ExprKind {
    /// In the order in which they are written. A use of a name has the named value as its child.
    pub(crate) fn children(&self) -> impl Iterator<Item = &Expr> {
        let mut items: &[Expr] = &[];
        let mut members: &[RecordMember] = &[];
        let fixed = match self {
            Self::Literal(_)
            | Self::Absent
            | Self::Invalid
            | Self::Root { .. }
            | Self::Variable(_) => [None; 3],
            Self::Named(named) => [Some(&named.value), None, None],
            Self::PodTemplate { path: only }
            | Self::Present { path: only }
            | Self::Negate { operand: only }
            | Self::Not { operand: only }
            | Self::Flatten { rows: only } => [Some(only), None, None],
            Self::Let {
                value: first,
                body: second,
                ..
            }
            | Self::Member {
                owner: first,
                key: second,
                ..
            }
            | Self::OrZero {
                member: first,
                zero: second,
            }
            | Self::Binary {
                left: first,
                right: second,
                ..
            }
            | Self::Guarded {
                test: first,
                value: second,
            }
            | Self::Coalesce {
                value: first,
                fallback: second,
            }
            | Self::Equal {
                left: first,
                right: second,
            } => [Some(first), Some(second), None],
            Self::Conditional {
                test,
                then,
                otherwise,
            } => [test, then, otherwise].map(Some),
            Self::Loop(Loop {
                variables,
                filter,
                body,
                ..
            }) => [&variables.range, filter, body].map(Some),
            Self::Call { arguments: all, .. }
            | Self::Concat { pieces: all }
            | Self::Logic { operands: all, .. }
            | Self::List { items: all, .. } => {
                items = all;
                [None; 3]
            }
            Self::Record { members: all } => {
                members = all;
                [None; 3]
            }
        };
        let members = members
            .iter()
            .flat_map(|member| [&member.key, &member.value]);
        fixed.into_iter().flatten().chain(items).chain(members)
    }

    /// The variables that it binds for its children.
    pub(super) fn bound_variables(&self) -> impl Iterator<Item = &Variable> {
        let bound = match self {
            Self::Loop(Loop { variables, .. }) => [Some(&variables.key), Some(&variables.item)],
            Self::Let { variable, .. } => [Some(variable), None],
            _ => [None, None],
        };
        bound.into_iter().flatten()
    }

    /// The same node over other children. Nothing is folded.
    ///
    /// A use of a name gets a `Let` of its own, and a loop's item goes on pointing at the range
    /// that it was declared with. So paths and reads are worked out before any rewriting.
    pub(crate) fn map_children(&self, mut change: impl FnMut(&Expr) -> Expr) -> Self {
        match self {
            Self::Literal(_)
            | Self::Absent
            | Self::Invalid
            | Self::Root { .. }
            | Self::Variable(_) => self.clone(),
            Self::Named(named) => Self::Named(named.with_value(change(&named.value))),
            Self::Let {
                variable,
                value,
                body,
            } => Self::Let {
                variable: variable.clone(),
                value: change(value),
                body: change(body),
            },
            Self::Member {
                owner,
                key,
                presence,
                notation,
            } => Self::Member {
                owner: change(owner),
                key: change(key),
                presence: *presence,
                notation: *notation,
            },
            Self::OrZero { member, zero } => Self::OrZero {
                member: change(member),
                zero: change(zero),
            },
            Self::PodTemplate { path } => Self::PodTemplate { path: change(path) },
            Self::Call {
                function,
                style,
                arguments,
            } => Self::Call {
                function: *function,
                style: *style,
                arguments: arguments.iter().map(change).collect(),
            },
            Self::Binary { op, left, right } => Self::Binary {
                op: *op,
                left: change(left),
                right: change(right),
            },
            Self::Negate { operand } => Self::Negate {
                operand: change(operand),
            },
            Self::Concat { pieces } => Self::Concat {
                pieces: pieces.iter().map(change).collect(),
            },
            Self::Guarded { test, value } => Self::Guarded {
                test: change(test),
                value: change(value),
            },
            Self::Present { path } => Self::Present { path: change(path) },
            Self::Coalesce { value, fallback } => Self::Coalesce {
                value: change(value),
                fallback: change(fallback),
            },
            Self::Not { operand } => Self::Not {
                operand: change(operand),
            },
            Self::Logic { op, operands } => Self::Logic {
                op: *op,
                operands: operands.iter().map(change).collect(),
            },
            Self::Equal { left, right } => Self::Equal {
                left: change(left),
                right: change(right),
            },
            Self::Conditional {
                test,
                then,
                otherwise,
            } => Self::Conditional {
                test: change(test),
                then: change(then),
                otherwise: change(otherwise),
            },
            Self::List {
                items,
                absent_items,
            } => Self::List {
                items: items.iter().map(change).collect(),
                absent_items: *absent_items,
            },
            Self::Record { members } => {
                let members = members.iter().map(|member| RecordMember {
                    key: change(&member.key),
                    value: change(&member.value),
                    required: member.required,
                });
                Self::Record {
                    members: members.collect(),
                }
            }
            Self::Loop(Loop {
                kind,
                variables,
                filter,
                body,
            }) => Self::Loop(Loop {
                kind: *kind,
                variables: LoopVariables {
                    range: change(&variables.range),
                    ..variables.clone()
                },
                filter: change(filter),
                body: change(body),
            }),
            Self::Flatten { rows } => Self::Flatten { rows: change(rows) },
        }
    }
}

/// Variables, and what is to stand in their place.
#[derive(Clone, Debug, Default)]
pub(crate) struct Substitutions(Vec<(VariableId, Expr)>);

impl Substitutions {
    pub(crate) fn insert(&mut self, variable: &Variable, replacement: Expr) {
        self.0.push((variable.id, replacement));
    }

    fn apply_to(&self, expr: &Expr) -> bool {
        expr.any(&mut |inner| matches!(&inner.kind, ExprKind::Variable(used) if self.get(used).is_some()))
    }

    fn get(&self, variable: &Variable) -> Option<&Expr> {
        let found = self.0.iter().find(|(id, _)| *id == variable.id);
        found.map(|(_, replacement)| replacement)
    }
}

impl Expr {
    /// Whether `test` holds for this expression or one inside it.
    pub(crate) fn any(&self, test: &mut impl FnMut(&Expr) -> bool) -> bool {
        test(self) || self.kind.children().any(|child| child.any(test))
    }

    /// Calls `visit` with this expression and every one inside it.
    pub(crate) fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Expr)) {
        visit(self);
        for child in self.kind.children() {
            child.walk(visit);
        }
    }

    pub(crate) fn mentions_root(&self, wanted: Root) -> bool {
        self.any(&mut |inner| matches!(inner.kind, ExprKind::Root { root, .. } if root == wanted))
    }

    pub(crate) fn asks_authorizer(&self) -> bool {
        self.any(&mut |inner| {
            matches!(inner.kind, ExprKind::Call { function, .. } if function.is_authorizer())
        })
    }

    pub(crate) fn contains_invalid(&self) -> bool {
        self.any(&mut Expr::is_invalid)
    }

    pub(crate) fn mentions(&self, variable: &Variable) -> bool {
        self.any(&mut |inner| matches!(&inner.kind, ExprKind::Variable(used) if used == variable))
    }

    /// Whether it uses a variable that it does not bind itself.
    pub(crate) fn is_open(&self) -> bool {
        self.uses_other_than(&mut Vec::new())
    }

    fn uses_other_than(&self, bound: &mut Vec<VariableId>) -> bool {
        if let ExprKind::Variable(variable) = &self.kind {
            return !bound.contains(&variable.id);
        }
        let outer = bound.len();
        bound.extend(self.kind.bound_variables().map(|variable| variable.id));
        let found = self
            .kind
            .children()
            .any(|child| child.uses_other_than(bound));
        bound.truncate(outer);
        found
    }

    /// The variables must be free in it. Ids are unique, so no replacement can be captured.
    pub(crate) fn substituted(&self, substitutions: &Substitutions) -> Expr {
        match &self.kind {
            ExprKind::Variable(variable) => substitutions.get(variable).unwrap_or(self).clone(),
            // What it leaves alone stays shared.
            _ if !substitutions.apply_to(self) => self.clone(),
            kind => self.with_kind(kind.map_children(|child| child.substituted(substitutions))),
        }
    }
}
