//! Renders a laid-out document to text, with each marked comment above or after its line.

use pretty::{Render, RenderAnnotated};

use super::comments::{Doc, Mark};
use crate::diagnostic::InternalError;

pub(super) fn render(doc: &Doc, width: usize) -> Result<String, InternalError> {
    let mut page = Page::default();
    doc.render_raw(width, &mut page)?;
    page.end_line();
    Ok(page.text)
}

#[derive(Default)]
struct Page {
    text: String,
    /// Held back until it ends, since comments may yet go above it.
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
        let line = std::mem::take(&mut self.line);
        let mut marks = std::mem::take(&mut self.marks);
        let (indent, content) = line.split_at(line.len() - line.trim_start().len());
        let content = content.trim_end();
        // A line has room for one comment at its end. Earlier ones go above it.
        let last = marks.pop_if(|mark| matches!(mark, Mark::After(_)));
        for mark in marks {
            match mark {
                Mark::Inside(comment) if content.starts_with([')', ']', '}']) => {
                    self.text.extend([indent, "  ", &comment, "\n"]);
                }
                Mark::Above(comment) | Mark::Inside(comment) | Mark::After(comment) => {
                    self.text.extend([indent, &comment, "\n"]);
                }
                Mark::Blank => self.blank_line(),
                Mark::Verbatim(_) => {}
            }
        }
        match last {
            Some(Mark::After(comment)) => self.text.extend([indent, content, " ", &comment, "\n"]),
            _ if content.is_empty() => {}
            _ => self.text.extend([indent, content, "\n"]),
        }
    }
}

impl Render for Page {
    type Error = InternalError;

    fn write_str(&mut self, text: &str) -> Result<usize, InternalError> {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.end_line();
            }
            self.line += line;
        }
        Ok(text.len())
    }

    /// The layout has a failing document only where a group need not be flat.
    fn fail_doc(&self) -> InternalError {
        InternalError::new("no layout fits the comments")
    }
}

impl RenderAnnotated<'_, Mark> for Page {
    fn push_annotation(&mut self, mark: &Mark) -> Result<(), InternalError> {
        match mark {
            Mark::Verbatim(lines) => self.line += lines,
            other => self.marks.push(other.clone()),
        }
        Ok(())
    }

    fn pop_annotation(&mut self) -> Result<(), InternalError> {
        Ok(())
    }
}
