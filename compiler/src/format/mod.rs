//! The formatter: source text to the same text in the one style. It changes only the space between
//! tokens, and trailing commas.
//!
//! `layout` and `expressions` say where lines may break, `comments` attaches each comment to a
//! token, `page` writes the lines, and `meaning` checks the result against the input.

mod comments;
mod expressions;
mod layout;
mod meaning;
mod page;

use meaning::Meaning;

use crate::diagnostic::{Code, Diagnostic, FileId, Span};
use crate::syntax;

const WIDTH: usize = 120;
/// A comment that moves to the end of its line can change where that line breaks, so the layout is
/// repeated until it settles.
const MAX_PASSES: usize = 6;

/// The formatted text, or the syntax errors that stand in the way.
pub(crate) fn format(file: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    syntax::parse(file, text, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let start = Span::new(file, 0..0);
    let original = text.replace("\r\n", "\n");
    let mut current = original.clone();
    for _ in 0..MAX_PASSES {
        let doc = layout::file(&current, &syntax::concrete(&current));
        let next = page::render(&doc, WIDTH).map_err(|error| vec![error.report("fmt", start)])?;
        if next != current {
            current = next;
        } else if Meaning::of(&next) != Meaning::of(&original) {
            break;
        } else if uses_crlf(text) {
            return Ok(next.replace('\n', "\r\n"));
        } else {
            return Ok(next);
        }
    }
    let message = "formatting would change what this file means, so it is left as it is";
    let refusal = Diagnostic::new(Code::Unsupported, start, message)
        .help("put each `///` and `// allow` comment on its own line, above what it is about");
    Err(vec![refusal])
}

/// The first line decides for the whole file.
fn uses_crlf(text: &str) -> bool {
    let first_line = text.split_once('\n');
    first_line.is_some_and(|(line, _)| line.ends_with('\r'))
}
