//! A label selector as a test.

use super::{Expr, Notation, Presence, Ty};
use crate::object::Value;

impl Expr {
    /// Whether a `LabelSelector` takes this object, which must have metadata.
    pub(crate) fn is_selected_by(&self, selector: &Value) -> Expr {
        let metadata = self.known(Expr::text("metadata"), Ty::map(Ty::Any));
        let labels = metadata.optional_field("labels").typed(Ty::map(Ty::String));
        let label = |key: &str| {
            let key = Expr::text(key);
            labels.member(key, Presence::OPTIONAL, Notation::Index, Ty::String)
        };
        let mut tests = Vec::new();
        for (key, value) in selector.field("matchLabels").entries() {
            tests.push(label(key).equals(&Expr::of(value)));
        }
        for requirement in selector.field("matchExpressions").items() {
            let found = label(requirement.field("key").text());
            let holds = match requirement.get("values") {
                Some(values) => found.is_in(Expr::of(values)),
                None => found.presence(),
            };
            tests.push(match requirement.field("operator").text() {
                "NotIn" | "DoesNotExist" => holds.not(),
                _ => holds,
            });
        }
        Expr::all(tests)
    }
}
