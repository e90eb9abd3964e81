//! Reads of a Secret's `stringData`, which no policy ever sees.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, ExprKind, Policy, ResourcePolicy, Statement, StatementKind};

const SECRET: &str = "core.v1.Secret";

impl Linter<'_> {
    pub(super) fn string_data(&mut self, policy: &Policy, body: &ResourcePolicy) {
        let has_secret_params = policy
            .params()
            .is_some_and(|params| params.resource.holds(SECRET));
        if !body.resource.holds(SECRET) && !has_secret_params {
            return;
        }
        let read = Statement::all_in(&body.body)
            .into_iter()
            .flat_map(|statement| match &statement.kind {
                // Writing to it is an error of its own.
                StatementKind::Write { place, action, .. } => {
                    place.keys().into_iter().chain(action.value()).collect()
                }
                _ => statement.expressions(),
            });
        for expr in body.conditions.iter().chain(read) {
            expr.walk(&mut |inner| self.string_data_member(inner));
        }
    }

    fn string_data_member(&mut self, expr: &Expr) {
        if let ExprKind::Member { key, .. } = &expr.kind
            && expr
                .field()
                .is_some_and(|(owner, field)| owner.id == SECRET && field.name == "stringData")
        {
            let mut found = Diagnostic::new(
                Code::AlwaysAbsent,
                key.span(),
                "`stringData` is always absent",
            )
            .help("the server has already moved it into `data`, as base64 text");
            if let Some(used) = key.provenance.uses.spans().next() {
                found = found.related(used, "used here");
            }
            self.reporter.report(found);
        }
    }
}
