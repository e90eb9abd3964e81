//! Reads of a Secret's `data` and a ConfigMap's `binaryData` in the request's object.
//!
//! An entry that is sent without a value is null until the server stores it, and empty from then
//! on. It reads as empty here too.

use super::Generated;
use super::expressions::Generator;
use super::tree::{Access, Cel};
use crate::cel::Type;
use crate::ir::{Expr, ExprKind, Facts, Root};

fn is_map_of_bytes(expr: &Expr) -> bool {
    let is_in_object = expr.parent().is_some_and(|(owner, _)| {
        matches!(
            owner.bare().kind,
            ExprKind::Root {
                root: Root::Object,
                ..
            }
        )
    });
    is_in_object
        && expr
            .field()
            .is_some_and(|(_, field)| field.schema.is_map_of_bytes())
}

/// Whether it reads such a map, or one of its entries.
pub(super) fn is_sent_bytes(expr: &Expr) -> bool {
    matches!(&expr.bare().kind, ExprKind::Member { owner, .. }
        if is_map_of_bytes(expr) || is_map_of_bytes(owner))
}

fn or_empty(entry: Cel) -> Cel {
    Cel::choose(entry.clone().equals(Cel::null()), Cel::text(""), entry)
}

impl Generator<'_> {
    /// For what [`is_sent_bytes`] holds of, where it is known to be there.
    pub(super) fn sent_bytes(&mut self, expr: &Expr, facts: &Facts) -> Generated {
        let sent = self.as_sent(expr, facts)?;
        if !is_map_of_bytes(expr) {
            return Ok(or_empty(sent));
        }
        let [key, entry] = ["key", "entry"].map(|name| Cel::word(name, Type::Dyn));
        Ok(Cel::comprehension(
            sent,
            "transformMap",
            vec![key, entry.clone()],
            vec![or_empty(entry)],
            Type::map(Type::Dyn, Type::Dyn),
        ))
    }

    fn as_sent(&mut self, expr: &Expr, facts: &Facts) -> Generated {
        match &expr.bare().kind {
            ExprKind::Member {
                owner,
                key,
                notation,
                ..
            } => {
                let owner = self.as_sent(owner, facts)?;
                Ok(owner.member(self.value(key, facts)?, *notation, Access::Required))
            }
            _ => self.value(expr, facts),
        }
    }
}
