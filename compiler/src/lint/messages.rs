//! Messages that the server would refuse.

use super::Linter;
use crate::diagnostic::Code;
use crate::ir::Requirement;

impl Linter<'_> {
    pub(super) fn message(&mut self, Requirement { message, .. }: &Requirement) {
        let breaks_line = message.any(&mut |piece| {
            piece
                .as_text()
                .is_some_and(|text| text.trim().contains(['\n', '\r']))
        });
        let is_blank = message.as_text().is_some_and(|text| text.trim().is_empty());
        if breaks_line || is_blank {
            let help = "the server refuses a blank message or a line break";
            self.reporter.say(
                Code::BadValue,
                message.span(),
                "a message must be one line of text",
                help,
            );
        }
    }
}
