//! The values of patch operations, in which the server refuses anything reflected.
//!
//! `Object{v: x}.v` is a plain copy of a reflected `x`, and otherwise `x` itself. It does not look
//! inside a list or map that CEL has built, and a policy's variables cannot use it. So it goes
//! around each part that is taken from the request, and a variable that has built something from
//! such parts is written out again.

use super::Generated;
use super::expressions::Generator;
use super::tree::{Cel, Node};
use crate::diagnostic::InternalError;
use crate::ir::{Expr, ExprKind, Facts, Function, Loop, RecordMember};

/// Stands for the value of `expr` with nothing reflected in it.
fn unwrapped(expr: &Expr) -> Expr {
    Expr::call(Function::UNWRAPPED, vec![expr.clone()], expr.ty.clone())
}

/// What [`unwrapped`] was given, if this is its result.
pub(super) fn as_unwrapped(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Call {
            function: Function::UNWRAPPED,
            arguments,
            ..
        } => arguments.first(),
        _ => None,
    }
}

impl Generator<'_> {
    /// Like [`Self::value`], with nothing reflected in it. Only for a mutation's own expression.
    pub(super) fn plain_value(&mut self, expr: &Expr, facts: &Facts) -> Generated {
        let depth = self.reflected(expr).map(|reflected| reflected.depth);
        match (depth, &expr.kind) {
            (None, _) => self.value(expr, facts),
            (Some(0), _) => Ok(plain_copy(self.value(expr, facts)?)),
            (Some(_), ExprKind::Named(named)) => self.plain_value(&named.value, facts),
            (Some(_), _) => self.value(&self.with_plain_parts(expr)?, facts),
        }
    }

    fn with_plain_parts(&self, expr: &Expr) -> Result<Expr, InternalError> {
        let plain = |part: &Expr| match self.reflected(part) {
            Some(_) => unwrapped(part),
            None => part.clone(),
        };
        Ok(expr.with_kind(match &expr.kind {
            ExprKind::Variable(variable) => {
                let message = format!("`{}` is over a list that is not plain", variable.name);
                return Err(InternalError::new(message));
            }
            ExprKind::Record { members } => {
                let members = members.iter().map(|member| RecordMember {
                    value: plain(&member.value),
                    ..member.clone()
                });
                ExprKind::Record {
                    members: members.collect(),
                }
            }
            ExprKind::Let {
                variable,
                value,
                body,
            } => ExprKind::Let {
                variable: variable.clone(),
                value: value.clone(),
                body: unwrapped(body),
            },
            ExprKind::Loop(looped) => ExprKind::Loop(Loop {
                body: unwrapped(&looped.body),
                ..looped.clone()
            }),
            // Tests and keys are scalars, and stay as they are.
            other => other.map_children(plain),
        }))
    }
}

/// For a value that is reflected as a whole or not at all. A macro's result never is.
fn plain_copy(value: Cel) -> Cel {
    match *value.node {
        Node::Macro { .. } | Node::List(_) | Node::Map(_) => value,
        _ => Cel::structure("Object", vec![("v", value)]).field("v"),
    }
}
