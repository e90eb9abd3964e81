//! Conditions. The constructors fold constants, and keep nested choices flat.

use super::types::unify;
use super::{Access, Cel, Infix, Node};
use crate::cel::Type;
use crate::ir::LogicOp;

impl Cel {
    pub(crate) fn not(self) -> Self {
        if let Some(value) = self.as_bool() {
            return Self::truth(!value);
        }
        let node = match &*self.node {
            Node::Not { operand } => return operand.clone(),
            Node::Infix {
                op: Infix::Equal,
                operands,
            } => Node::Infix {
                op: Infix::NotEqual,
                operands: operands.clone(),
            },
            Node::Infix {
                op: Infix::NotEqual,
                operands,
            } => Node::Infix {
                op: Infix::Equal,
                operands: operands.clone(),
            },
            _ => Node::Not {
                operand: self.as_test(),
            },
        };
        Self::new(node, Type::Bool)
    }

    /// In a form that the checker takes as a condition.
    fn as_test(&self) -> Self {
        if self.ty == Type::Bool {
            self.clone()
        } else {
            self.clone().dynamic()
        }
    }

    pub(crate) fn logic(op: LogicOp, operands: impl IntoIterator<Item = Cel>) -> Self {
        let infix = Infix::Logic(op);
        let mut kept = Vec::new();
        for operand in operands {
            match (operand.as_bool(), &*operand.node) {
                (Some(value), _) if value == op.decisive() => return operand,
                (Some(_), _) => {}
                (
                    None,
                    Node::Infix {
                        op: inner,
                        operands,
                    },
                ) if *inner == infix => {
                    for operand in operands {
                        if !kept.contains(operand) {
                            kept.push(operand.clone());
                        }
                    }
                }
                (None, _) => kept.push(operand.as_test()),
            }
        }
        if kept.len() > 1 {
            return Self::new(
                Node::Infix {
                    op: infix,
                    operands: kept,
                },
                Type::Bool,
            );
        }
        kept.pop().unwrap_or_else(|| Self::truth(!op.decisive()))
    }

    pub(crate) fn choose(test: Cel, then: Cel, otherwise: Cel) -> Self {
        if test.is_true() || then == otherwise {
            return then;
        }
        if test.is_false() {
            return otherwise;
        }
        match otherwise.as_bool() {
            Some(false) => return Self::logic(LogicOp::And, [test, then]),
            Some(true) => return Self::logic(LogicOp::Or, [test.not(), then]),
            None => {}
        }
        // `a ? (b ? x : y) : y` is `a && b ? x : y`.
        if let Some((inner, value)) = then.differs_from(&otherwise) {
            return Self::choose(Self::logic(LogicOp::And, [test, inner]), value, otherwise);
        }
        if let Node::Not { operand } = &*test.node {
            return Self::choose(operand.clone(), otherwise, then);
        }
        let test = test.as_test();
        match unify(&then.ty, &otherwise.ty) {
            Some(ty) => Self::new(
                Node::Conditional {
                    test,
                    then: then.for_branch(),
                    otherwise: otherwise.for_branch(),
                },
                ty,
            ),
            None => Self::new(
                Node::Conditional {
                    test,
                    then: then.dynamic(),
                    otherwise: otherwise.dynamic(),
                },
                Type::Dyn,
            ),
        }
    }

    /// For a choice of which one branch is `usual`: when it takes the other, and that other.
    fn differs_from(&self, usual: &Cel) -> Option<(Cel, Cel)> {
        match &*self.node {
            Node::Conditional {
                test,
                then,
                otherwise,
            } if otherwise == usual => Some((test.clone(), then.clone())),
            Node::Conditional {
                test,
                then,
                otherwise,
            } if then == usual => Some((test.clone().not(), otherwise.clone())),
            _ => None,
        }
    }

    /// As a branch of `?:`, the server gives an optional for `has(a.?b.c)`, and no bool.
    fn for_branch(self) -> Self {
        match &*self.node {
            Node::Has { owner, field } if owner.is_optional() => {
                let member = Node::Select {
                    owner: owner.clone(),
                    field: field.clone(),
                    access: Access::Optional,
                };
                Self::new(member, Type::optional(Type::Dyn)).has_value()
            }
            _ => self,
        }
    }
}
