//! Puts comments and blank lines back. They travel through the layout as marks on the token that they stood by.

use pretty::{RcDoc, Render, RenderAnnotated};

use crate::syntax::CstNode;

pub(super) type Doc = RcDoc<'static, Mark>;

#[derive(Clone)]
pub(super) enum Mark {
    /// A comment for a line of its own. Before a closing bracket it is indented once more.
    Above {
        text: String,
        is_inside: bool,
    },
    Blank,
    /// A comment for the end of the line.
    After(String),
    /// The further lines of a string, which must stay as they are.
    Verbatim(String),
}

/// The text before each token, and after the last.
pub(super) fn gaps<'t>(text: &'t str, tokens: &[&CstNode]) -> impl Iterator<Item = &'t str> {
    let ends = [0]
        .into_iter()
        .chain(tokens.iter().map(|token| token.range.end));
    ends.zip(
        tokens
            .iter()
            .map(|token| token.range.start)
            .chain([text.len()]),
    )
    .map(|(start, end)| &text[start..end])
}

#[derive(Default)]
struct Page {
    text: String,
    line: String,
    marks: Vec<Mark>,
}

impl Page {
    fn blank_line(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    fn end_line(&mut self) {
        let (line, mut marks) = (
            std::mem::take(&mut self.line),
            std::mem::take(&mut self.marks),
        );
        let (indent, content) = line
            .trim_end()
            .split_at_checked(line.len() - line.trim_start().len())
            .unwrap_or((&line, ""));
        let after = marks.pop_if(|mark| matches!(mark, Mark::After(_)));
        for mark in marks {
            match mark {
                Mark::Above { text, is_inside } => self.text.extend([
                    indent,
                    if is_inside && content.starts_with([')', ']', '}']) {
                        "  "
                    } else {
                        ""
                    },
                    &text,
                    "\n",
                ]),
                Mark::After(text) => self.text.extend([indent, &text, "\n"]),
                Mark::Blank => self.blank_line(),
                Mark::Verbatim(_) => {}
            }
        }
        match after {
            Some(Mark::After(comment)) => self.text.extend([indent, content, " ", &comment, "\n"]),
            _ if content.is_empty() => {}
            _ => self.text.extend([indent, content, "\n"]),
        }
    }
}

impl Render for Page {
    type Error = ();

    fn write_str(&mut self, text: &str) -> Result<usize, ()> {
        for (index, piece) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.line += piece;
        }
        Ok(text.len())
    }

    fn fail_doc(&self) {}
}

impl RenderAnnotated<'_, Mark> for Page {
    fn push_annotation(&mut self, mark: &Mark) -> Result<(), ()> {
        match mark {
            Mark::Verbatim(lines) => self.line += lines,
            other => self.marks.push(other.clone()),
        }
        Ok(())
    }

    fn pop_annotation(&mut self) -> Result<(), ()> {
        Ok(())
    }
}

pub(super) fn render(doc: &Doc, width: usize) -> String {
    let mut page = Page::default();
    // Only a failing document makes this fail, and the layout has one only where a group need not be flat.
    let _ = doc.render_raw(width, &mut page);
    page.end_line();
    page.text
}
