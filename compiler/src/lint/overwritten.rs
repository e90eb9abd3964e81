//! Statements that read as if they ran one after the other, although all see the incoming object.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{Action, Expr, ExprKind, Frame, Write};

/// Whether `outer` runs whenever `inner` does.
fn encloses(outer: &Write, inner: &Write) -> bool {
    outer.frames_shared_with(inner).count() == outer.frames.len()
}

impl Linter<'_> {
    pub(super) fn superseded(&mut self, earlier: &Write, later: &Write) {
        if earlier.place == later.place
            && earlier.statement != later.statement
            && encloses(later, earlier)
            && always_wins(later, earlier)
        {
            let found = Diagnostic::new(
                Code::DeadWrite,
                earlier.provenance.span,
                "this write never matters",
            )
            .related(later.provenance.span, "this later one always wins")
            .help("remove it, or put the later one under a condition");
            self.reporter.report(found);
        }
    }

    pub(super) fn stale_read(&mut self, earlier: &Write, later: &Write) {
        if earlier.is_insert()
            || earlier.statement >= later.statement
            || !encloses(earlier, later)
            || !has_fixed_place(earlier)
        {
            return;
        }
        let written = earlier.provenance.span;
        let conditions = later
            .frames
            .iter()
            .skip(earlier.frames.len())
            .filter_map(Frame::condition);
        for expr in conditions.chain(later.value().cloned()) {
            if let Some(span) = reading(&expr, &earlier.place, expr.span())
                && span.file == written.file
                && span.start >= written.end
            {
                let message =
                    "this reads the value from before the policy, not the one written above";
                let found = Diagnostic::new(Code::StaleRead, span, message)
                    .related(written, "written here")
                    .help("name the new value with `let`, and use that in both places");
                self.reporter.report(found);
            }
        }
    }
}

fn always_wins(later: &Write, earlier: &Write) -> bool {
    match &later.action {
        Action::Set {
            value,
            only_if_absent: false,
        } => value.always_has_value(),
        Action::Set {
            value,
            only_if_absent: true,
        } => {
            value.always_has_value()
                && matches!(
                    earlier.action,
                    Action::Set {
                        only_if_absent: true,
                        ..
                    }
                )
        }
        Action::Remove => !later.removes_item(),
        Action::Insert(_) => false,
    }
}

/// Whether every key is a constant, or the index of a loop over a list.
fn has_fixed_place(write: &Write) -> bool {
    write.place.keys().into_iter().all(|key| {
        key.as_literal().is_some()
            || write
                .loops()
                .any(|each| key.is_variable(&each.key) && !each.range.ty.is_map())
    })
}

/// The span around a read of `place`. A read inside a `let` was meant as the old value.
fn reading(expr: &Expr, place: &Expr, around: Span) -> Option<Span> {
    let span = if expr.span().is_unset() {
        around
    } else {
        expr.span()
    };
    match &expr.kind {
        ExprKind::Named(_) => None,
        _ if expr == place => Some(span),
        kind => kind
            .children()
            .find_map(|child| reading(child, place, span)),
    }
}
