//! Conditions that the kind settles, so that what they guard is checked for the right kinds only.

use super::Checker;
use crate::diagnostic::{Code, Help};
use crate::object::{Str, Value};
use crate::syntax::{BinaryOp, Expr, ExprKind};

impl Checker<'_> {
    /// What the test gives for every object of the kind that is being checked, if that is known.
    /// As when it runs, an operand that cannot matter is not looked at.
    pub(super) fn outcome_for_kind(&mut self, test: &Expr) -> Option<bool> {
        let (op, left, right) = match &test.kind {
            ExprKind::Not(operand) => return self.outcome_for_kind(operand).map(|known| !known),
            ExprKind::Binary {
                op, left, right, ..
            } => (*op, &**left, &**right),
            _ => return None,
        };
        match op {
            BinaryOp::And | BinaryOp::Or => {
                let decisive = Some(op == BinaryOp::Or);
                let first = self.outcome_for_kind(left);
                if first == decisive {
                    return first;
                }
                let second = self.outcome_for_kind(right);
                second.filter(|_| second == decisive || first.is_some())
            }
            BinaryOp::Equal | BinaryOp::NotEqual => {
                let (kind, other) = match self.own_kind(left) {
                    Some(kind) => (kind, right),
                    None => (self.own_kind(right)?, left),
                };
                let is_same = self.kinds_in(other)?.as_str()? == kind;
                Some(is_same == (op == BinaryOp::Equal))
            }
            BinaryOp::In => {
                let kind = self.own_kind(left)?;
                match self.kinds_in(right)? {
                    Value::List(kinds) => Some(kinds.contains(&kind.into())),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// The kind that is being checked, if this is a way to read it.
    fn own_kind(&mut self, written: &Expr) -> Option<Str> {
        let kind = self.environment.subject.as_ref()?.resource.kind.clone();
        let may_be_kind = match &written.kind {
            ExprKind::Name(name) => name == "kind" || self.local(name).is_some(),
            ExprKind::Field { name, .. } => name.text == "kind" && is_of_request(written),
            _ => false,
        };
        if kind == "*" || !may_be_kind {
            return None;
        }
        let path = self.expression(written).strict().path()?;
        path.is_own_kind().then_some(kind)
    }

    /// The constant that a kind is compared with.
    fn kinds_in(&mut self, written: &Expr) -> Option<Value> {
        let is_constant =
            |name: &str| self.local(name).is_some() || self.definition(name).is_some();
        let names = written.free_names();
        if !names.iter().all(|name| is_constant(&name.text)) {
            return None;
        }
        let kinds = self.expression(written).worked_out()?;
        match &written.kind {
            ExprKind::List(items) => items.iter().for_each(|item| self.is_matched(item)),
            _ => self.is_matched(written),
        }
        Some(kinds)
    }

    /// A branch for a misspelt kind would be neither run nor checked.
    fn is_matched(&mut self, written: &Expr) {
        let Some(name) = written.as_text() else {
            return;
        };
        let is_in_block = self.environment.uses.spans().next().is_some();
        let exists = || self.catalog.resources().any(|each| each.kind == name);
        let is_matched = self.matched_kinds.iter().any(|kind| kind == name);
        // An exception may be for several policies, as a block may.
        if is_matched || ((is_in_block || self.exceptions.is_being_checked) && exists()) {
            return;
        }
        let kinds = self.matched_kinds.iter().map(Str::as_str);
        let help = Help::closest(name, kinds)
            .unwrap_or_else(|| "add it to `match`, or remove the test".into());
        let message = format!("the policy matches no kind {name:?}");
        self.refuse(Code::KindNeverMatched, written.span, message, help);
    }
}

/// Whether it is `object.kind` or `request.kind.kind`, which every kind has.
fn is_of_request(field: &Expr) -> bool {
    field.receiver().is_some_and(|owner| match &owner.kind {
        ExprKind::Field { owner, name } => name.text == "kind" && owner.is_variable("request"),
        _ => owner.is_variable("object"),
    })
}
