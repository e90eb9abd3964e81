//! A write inside a place that another write replaces or removes.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Action, Overlap, Write};

impl Linter<'_> {
    pub(super) fn write_inside_write(&mut self, outer: &Write, inner: &Write) {
        if conflict(outer, inner) {
            let message = "this writes inside a place that the policy also replaces or removes";
            let help = "all writes apply together to the object as it arrived; put the value into \
                        the outer write, or use `if … else`";
            let found = Diagnostic::new(Code::ConflictingWrites, inner.place.span(), message);
            self.reporter.report(
                found
                    .related(outer.provenance.span, "replaced or removed here")
                    .help(help),
            );
        }
    }
}

fn conflict(outer: &Write, inner: &Write) -> bool {
    match (&outer.action, inner.path.overlap(&outer.path)) {
        (_, Overlap::Disjoint | Overlap::Around) | (Action::Insert(_), Overlap::Same) => false,
        // A `put` may replace any item, but one that is removed does not count as present.
        (Action::Insert(insert), Overlap::Inside { depth }) => {
            insert.replaces && !(depth == 1 && inner.removes_item())
        }
        // Removing an item wins over writes to it, which is surprising only for a later `set`.
        (Action::Remove, overlap) if outer.removes_item() => {
            overlap == Overlap::Same
                && inner.statement > outer.statement
                && matches!(inner.action, Action::Set { .. })
        }
        (Action::Set { .. } | Action::Remove, Overlap::Same) => inner.is_insert(),
        (Action::Set { .. } | Action::Remove, Overlap::Inside { .. }) => true,
    }
}
