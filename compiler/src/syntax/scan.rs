//! A pass before parsing that finds the comments, and refuses what the parser would misread or overflow its stack on.

use std::ops::Range;

use crate::diagnostic::{Code, Diagnostic, FileId, Span};

pub(super) const MAX_NESTING: usize = 100;

pub(super) struct Scanned {
    pub(super) comments: Vec<Range<usize>>,
    /// Of the lines that do not start inside a string.
    pub(super) line_starts: Vec<usize>,
}

pub(super) fn too_deep(span: Span) -> Diagnostic {
    let message = format!("this nests deeper than the limit of {MAX_NESTING} levels");
    Diagnostic::new(Code::LimitExceeded, span, message).help("name a part of it with `let`")
}

pub(super) fn skip_blank(text: &str, offset: usize) -> usize {
    let mut rest = text[offset..].trim_start_matches([' ', '\t', '\r', '\n']);
    while rest.starts_with("//") {
        rest = rest.split_once('\n').map_or("", |(_, after)| {
            after.trim_start_matches([' ', '\t', '\r', '\n'])
        });
    }
    text.len() - rest.len()
}

/// What is open at some point of the text.
#[derive(Clone, Copy)]
enum Open {
    /// A bracket, with the number of `?` and `else` since, each of which nests too.
    Bracket(usize),
    /// An f-string, with its quote.
    Format(u8),
}

pub(super) fn scan(file: FileId, text: &str) -> Result<Scanned, Box<Diagnostic>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let mut scanned = Scanned {
        comments: Vec::new(),
        line_starts: Vec::new(),
    };
    let mut open = vec![Open::Bracket(0)];
    while let Some(rest @ [byte, ..]) = bytes.get(at..) {
        let prefix = |letter: u8| {
            at.checked_sub(1)
                .and_then(|before| bytes.get(before))
                .is_some_and(|before| before.eq_ignore_ascii_case(&letter))
        };
        let mut length = 1;
        match (open.last().copied(), rest) {
            (Some(Open::Format(_)), [b'\\', ..] | [b'{', b'{', ..]) => length = 2,
            (Some(Open::Format(quote)), _) if *byte == quote || *byte == b'\n' => drop(open.pop()),
            (_, [b'{', ..]) | (Some(Open::Bracket(_)), [b'(' | b'[', ..]) => {
                open.push(Open::Bracket(0))
            }
            (Some(Open::Format(_)), _) => {}
            (_, [b')' | b']' | b'}', ..]) if open.len() > 1 => drop(open.pop()),
            (_, [b'/', b'/', ..]) => {
                length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
                if let Some(offset) =
                    memchr::memchr(b'\r', rest.split_at(length).0.trim_ascii_end())
                {
                    return Err(Box::new(hidden_by_comment(Span::new(
                        file,
                        at..at + offset,
                    ))));
                }
                scanned.comments.push(at..at + length);
            }
            (_, [b'"' | b'\'', ..]) if prefix(b'f') => open.push(Open::Format(*byte)),
            (_, [b'"' | b'\'', ..]) => length = string_length(rest, prefix(b'r')),
            (_, [b'\n', ..]) => scanned.line_starts.push(at + 1),
            (_, [b'?', b'?', ..]) => length = 2,
            (
                Some(Open::Bracket(chained)),
                [b'?', ..]
                | [
                    b'e',
                    b'l',
                    b's',
                    b'e',
                    b' ' | b'\t' | b'\r' | b'\n' | b'/',
                    ..,
                ],
            ) => {
                open.pop();
                open.push(Open::Bracket(chained + 1));
            }
            _ => {}
        }
        // The count of `?` is not reset between statements, so it gets a much wider limit.
        if open.len() > MAX_NESTING
            || matches!(open.last(), Some(Open::Bracket(chained)) if *chained > 20 * MAX_NESTING)
        {
            return Err(Box::new(too_deep(Span::new(file, at..at + 1))));
        }
        at += length;
    }
    Ok(scanned)
}

/// Editors break the line at a carriage return, so what follows it looks like rules and would be ignored.
fn hidden_by_comment(span: Span) -> Diagnostic {
    Diagnostic::new(
        Code::Syntax,
        span,
        "a carriage return does not end this comment",
    )
    .help("save the file with LF or CRLF line endings")
}

fn string_length(text: &[u8], is_raw: bool) -> usize {
    let quote = match text {
        [a, b, c, ..] if a == b && b == c => text.get(..3),
        _ => text.get(..1),
    };
    let (quote, mut at) = (quote.unwrap_or_default(), quote.map_or(1, <[u8]>::len));
    while let Some(rest @ [byte, ..]) = text.get(at..) {
        match byte {
            _ if rest.starts_with(quote) => return at + quote.len(),
            b'\n' if quote.len() == 1 => break,
            b'\\' if !is_raw => at += 2,
            _ => at += 1,
        }
    }
    at
}
