//! When two items of a list are the same item.

use super::{Expr, ExprKind, Notation, Presence, RecordMember, Ty};
use crate::object::Str;

impl Expr {
    /// Whether the two agree on the fields in `by`, or entirely if there are none.
    pub(crate) fn is_same_item(&self, other: &Expr, by: &[Str]) -> Expr {
        if by.is_empty() {
            let differ = match self.named_members().zip(other.named_members()) {
                Some((members, _)) => members
                    .iter()
                    .filter_map(|member| member.key.as_text())
                    .any(|name| self.surely_differs_in(other, name)),
                None => false,
            };
            return if differ {
                Expr::truth(false)
            } else {
                self.is_same_value(other)
            };
        }
        if by.iter().any(|name| self.surely_differs_in(other, name)) {
            return Expr::truth(false);
        }
        Expr::all(
            by.iter()
                .map(|name| self.item_field(name).is_same_value(&other.item_field(name))),
        )
    }

    fn is_same_value(&self, other: &Expr) -> Expr {
        let as_written = self.equals(other);
        match as_written.as_bool() {
            Some(_) => as_written,
            None => self.equals_by_amount(other),
        }
    }

    fn surely_differs_in(&self, other: &Expr, name: &str) -> bool {
        let own = self.item_field(name);
        let theirs = other.item_field(name);
        if matches!(own.kind, ExprKind::Absent) || matches!(theirs.kind, ExprKind::Absent) {
            own.presence().equals(&theirs.presence()).is_false()
        } else {
            own.equals(&theirs).is_false()
        }
    }

    /// The members of a literal whose keys are all constant.
    fn named_members(&self) -> Option<&[RecordMember]> {
        self.as_record()
            .filter(|members| members.iter().all(|member| member.key.as_text().is_some()))
    }

    fn item_field(&self, name: &str) -> Expr {
        if let Some(members) = self.named_members() {
            return match members
                .iter()
                .find(|member| member.key.as_text() == Some(name))
            {
                Some(member) => member.value.clone(),
                None => Expr::absent(Ty::Any),
            };
        }
        // Only what the server has decoded is sure to fit its schema.
        if let Some(field) = self.field_schema().and_then(|_| self.strict_field(name)) {
            return field;
        }
        let presence = Presence {
            optional: true,
            nullable: matches!(self.ty, Ty::Any),
        };
        self.member(Expr::text(name), presence, Notation::Field, Ty::Any)
    }
}
