//! Writes whose result depends on the order in which the server walks a map, which is random.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Frame, LoopVariables, Write};

const IN_RANDOM_ORDER: &str = "the server walks this in random order";

impl Linter<'_> {
    /// One statement whose rounds bring different values to one place.
    pub(super) fn depends_on_map_order(&mut self, write: &Write) {
        let Some(value) = write.value() else {
            return;
        };
        let (message, help) = if write.is_insert() {
            (
                "the order of the added items depends on the order of a map's keys",
                "loop over a list of the keys instead",
            )
        } else {
            (
                "which value is written last depends on the order of a map's keys",
                "write each key to a place of its own, or pick one with `min`",
            )
        };
        for outer in write
            .loops()
            .filter(|each| each.is_unordered() && !write.is_pinned_by(each))
        {
            // An inner loop's items vary with this loop if its range does.
            let inner = write
                .loops()
                .filter(|inner| outer.are_used_by(&inner.range));
            if inner.chain([outer]).any(|each| each.are_used_by(value)) {
                let found = Diagnostic::new(Code::MapOrder, write.provenance.span, message);
                self.reporter.report(
                    found
                        .related(outer.range.span(), IN_RANDOM_ORDER)
                        .help(help),
                );
            }
        }
    }

    /// Two statements in a loop over a map that can reach one place in different rounds.
    pub(super) fn race(&mut self, earlier: &Write, later: &Write) {
        let compete = earlier.path.may_equal(&later.path)
            && earlier.value() != later.value()
            && !earlier.removes_item()
            && !later.removes_item();
        if !compete {
            return;
        }
        let unordered = earlier
            .frames_shared_with(later)
            .filter_map(Frame::as_loop)
            .find(|each| {
                each.is_unordered()
                    && !earlier.meets_only_within_round(later, each)
                    && (varies_with(earlier, each) || varies_with(later, each))
            });
        if let Some(variables) = unordered {
            let message = "which of two writes comes first depends on the order of a map's keys";
            let found = Diagnostic::new(Code::MapOrder, later.provenance.span, message)
                .related(earlier.provenance.span, "the other write")
                .related(variables.range.span(), IN_RANDOM_ORDER)
                .help("give each statement a loop of its own");
            self.reporter.report(found);
        }
    }
}

/// Whether the round decides if and where it writes.
fn varies_with(write: &Write, variables: &LoopVariables) -> bool {
    let deciding = write.frames.iter().map(|frame| match frame {
        Frame::If { test, .. } => test,
        Frame::Loop {
            variables: inner, ..
        } => &inner.range,
    });
    deciding
        .chain([&write.place])
        .any(|expr| variables.are_used_by(expr))
}
