//! Changes to a list's length that one patch cannot express.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Action, Expr, Frame, Write};

impl Linter<'_> {
    /// Lowering resizes a list by visiting it once, and cannot find it again through computed keys.
    pub(super) fn list_under_computed_key(&mut self, earlier: &Write, later: &Write) {
        let Some(((first, first_path), (second, second_path))) =
            earlier.resized_list().zip(later.resized_list())
        else {
            return;
        };
        let mut steps = first.lineage().into_iter().zip(second.lineage());
        if first_path.may_equal(&second_path) && !steps.all(|(a, b)| can_be_visited_together(a, b))
        {
            let message = "items cannot be added to or removed from a list under a computed key";
            let help = "loop over the map itself and write through its value, or write the whole \
                        list with `set`";
            self.reporter
                .say(Code::Unsupported, later.place.span(), message, help);
        }
    }

    pub(super) fn inserts_into_one_list(&mut self, earlier: &Write, later: &Write, all: &[Write]) {
        let (Action::Insert(a), Action::Insert(b)) = (&earlier.action, &later.action) else {
            return;
        };
        if !earlier.path.may_equal(&later.path) {
            return;
        }
        let mut shared = earlier.frames_shared_with(later).filter_map(Frame::as_loop);
        if shared.any(|each| each.leads_to(&earlier.place) != each.leads_to(&later.place)) {
            let message = "one loop reaches the same list both through its item and past it";
            self.unsupported(
                earlier,
                later,
                message,
                "put the two statements in separate loops",
            );
        }
        if a.by == b.by {
            return;
        }
        // With two notions of sameness, whether an item goes in would depend on a chain of others.
        let in_loops = all.iter().any(|write| {
            write.is_insert()
                && write.path.may_equal(&later.path)
                && write.loops().any(|each| !each.leads_to(&write.place))
        });
        let may_be_same = [&a.by, &b.by]
            .iter()
            .any(|by| !a.item.is_same_item(&b.item, by).is_false());
        if in_loops || may_be_same {
            let message = "items of one list are identified in two ways";
            self.unsupported(
                earlier,
                later,
                message,
                "give both statements the same `by`",
            );
        }
    }

    fn unsupported(&mut self, earlier: &Write, later: &Write, message: &str, help: &str) {
        let found = Diagnostic::new(Code::Unsupported, later.provenance.span, message);
        self.reporter.report(
            found
                .related(earlier.provenance.span, "the other way")
                .help(help),
        );
    }
}

/// Whether one loop, or none, can reach both of two steps at the same depth.
fn can_be_visited_together(a: &Expr, b: &Expr) -> bool {
    let Some(((_, a_key), (_, b_key))) = a.parent().zip(b.parent()) else {
        return true;
    };
    a.is_list_item()
        || (a_key == b_key && !a_key.is_open())
        || (a.as_variable().is_some() && b.as_variable().is_some())
}
