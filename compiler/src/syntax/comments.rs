//! The comments that a tree keeps: those above a line, and those that end a body.
//!
//! The formatter works on `concrete` instead, where none is lost.

use crate::diagnostic::Code;

/// Leaves room for the marker and some indentation within the formatter's width.
const WIDTH: usize = 110;

/// One line of comment, as it stands after its `//`.
#[derive(Clone, Debug)]
pub(crate) struct Comment(pub(super) String);

#[derive(Clone, Debug, Default)]
pub(crate) struct Comments {
    pub(crate) above: Vec<Comment>,
    /// After the last line of the body. For an `if`, of its first branch.
    pub(crate) closing: Vec<Comment>,
}

impl Comment {
    /// Any text, wrapped into lines.
    pub(crate) fn prose(text: &str) -> Vec<Self> {
        let lines = wrapped(text).into_iter();
        lines.map(|line| Self::line(&line)).collect()
    }

    /// Silences a warning for what stands below.
    pub(crate) fn allow(code: Code, reason: &str) -> Vec<Self> {
        Self::prose(&format!("allow {}: {reason}", code.name()))
    }

    fn line(text: &str) -> Self {
        Self(format!(" {text}").trim_end().to_owned())
    }

    /// Its text, if it is a `///` comment.
    pub(super) fn documentation(&self) -> Option<&str> {
        let line = self.0.strip_prefix('/')?;
        if line.starts_with('/') {
            return None;
        }
        Some(line.strip_prefix(' ').unwrap_or(line))
    }

    /// The words of an `// allow` comment that have the form of a code. A reason may follow them.
    pub(super) fn allowed_codes(&self) -> Vec<&str> {
        let Some(rest) = self.0.trim_start().strip_prefix("allow ") else {
            return Vec::new();
        };
        rest.split([' ', ',', ':'])
            .filter(|word| !word.is_empty())
            .take_while(|word| looks_like_code(word))
            .collect()
    }
}

fn looks_like_code(word: &str) -> bool {
    word.len() > 1 && word.bytes().skip(1).all(|byte| byte.is_ascii_digit())
}

/// The lines of a comment with this text. Control characters other than line feeds become spaces.
pub(super) fn wrapped(text: &str) -> Vec<String> {
    let plain = text.replace(|c: char| c.is_control() && c != '\n', " ");
    let options = textwrap::Options::new(WIDTH).break_words(false);
    let lines = textwrap::wrap(plain.trim(), options);
    lines
        .iter()
        .map(|line| line.trim_end().to_owned())
        .collect()
}
