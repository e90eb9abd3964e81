//! A pass before parsing. It finds the comments, and refuses what the parser would misread or
//! overflow its stack on.

use std::ops::Range;

use super::words::ITEM_WORDS;
use crate::diagnostic::{Code, Diagnostic, FileId, Span};

pub(super) const MAX_NESTING: usize = 100;
/// The count of `?` and `else` is not reset between statements, so it gets a much wider limit.
const MAX_BRANCHES: usize = 20 * MAX_NESTING;
const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

#[derive(Default)]
pub(super) struct Scanned {
    pub(super) comments: Vec<Range<usize>>,
    /// Of the lines that do not start inside a string.
    line_starts: Vec<usize>,
}

impl Scanned {
    /// The next line that starts with an item's keyword, or else the end of the text.
    pub(super) fn next_item(&self, text: &str, after: usize) -> usize {
        let earlier = self.line_starts.partition_point(|start| *start <= after);
        let mut later = self.line_starts.iter().skip(earlier).copied();
        let found = later.find(|start| starts_item(&text[*start..]));
        found.unwrap_or(text.len())
    }
}

fn starts_item(line: &str) -> bool {
    let word = line.split([' ', '\t']).next();
    word.is_some_and(|word| ITEM_WORDS.contains(&word))
}

pub(super) fn too_deep(span: Span) -> Diagnostic {
    let message = format!("this nests deeper than the limit of {MAX_NESTING} levels");
    Diagnostic::new(Code::LimitExceeded, span, message).help("name a part of it with `let`")
}

/// The offset of the next token, past blanks and comments.
pub(super) fn skip_blank(text: &str, offset: usize) -> usize {
    let mut rest = text[offset..].trim_start_matches(BLANKS);
    while rest.starts_with("//") {
        rest = match rest.split_once('\n') {
            Some((_, after)) => after.trim_start_matches(BLANKS),
            None => "",
        };
    }
    text.len() - rest.len()
}

/// What is open at some point of the text.
#[derive(Clone, Copy)]
enum Open {
    /// With the number of `?` and `else` since, each of which nests too.
    Bracket {
        branches: usize,
    },
    Format {
        quote: u8,
    },
}

const BRACKET: Open = Open::Bracket { branches: 0 };

struct Scanner<'a> {
    file: FileId,
    bytes: &'a [u8],
    at: usize,
    /// The first stands for the file, and stays.
    open: Vec<Open>,
    found: Scanned,
}

pub(super) fn scan(file: FileId, text: &str) -> Result<Scanned, Box<Diagnostic>> {
    let mut scanner = Scanner {
        file,
        bytes: text.as_bytes(),
        at: 0,
        open: vec![BRACKET],
        found: Scanned::default(),
    };
    while let Some(rest @ [_, ..]) = scanner.bytes.get(scanner.at..) {
        let length = match scanner.open.last() {
            Some(&Open::Format { quote }) => scanner.format_text(rest, quote),
            _ => scanner.code(rest)?,
        };
        if scanner.is_too_deep() {
            let span = Span::new(file, scanner.at..scanner.at + 1);
            return Err(Box::new(too_deep(span)));
        }
        scanner.at += length;
    }
    Ok(scanner.found)
}

impl Scanner<'_> {
    /// Takes one step in the text of an f-string, and gives its length.
    fn format_text(&mut self, rest: &[u8], quote: u8) -> usize {
        match rest {
            [b'\\', ..] | [b'{', b'{', ..] => return 2,
            [b'{', ..] => self.open.push(BRACKET),
            [byte, ..] if *byte == quote || *byte == b'\n' => self.close(),
            _ => {}
        }
        1
    }

    /// Takes one step outside strings, and gives its length.
    fn code(&mut self, rest: &[u8]) -> Result<usize, Box<Diagnostic>> {
        match rest {
            [b'{' | b'(' | b'[', ..] => self.open.push(BRACKET),
            [b'}' | b')' | b']', ..] => self.close(),
            [b'/', b'/', ..] => return self.comment(rest),
            [quote @ (b'"' | b'\''), ..] if self.follows(b'f') => {
                self.open.push(Open::Format { quote: *quote });
            }
            [quote @ (b'"' | b'\''), ..] => return Ok(self.string_length(rest, *quote)),
            [b'\n', ..] => self.found.line_starts.push(self.at + 1),
            [b'?', b'?', ..] => return Ok(2),
            [b'?', ..] => self.count_branch(),
            [b'e', b'l', b's', b'e', next, ..] if b" \t\r\n/".contains(next) => self.count_branch(),
            _ => {}
        }
        Ok(1)
    }

    fn close(&mut self) {
        if self.open.len() > 1 {
            self.open.pop();
        }
    }

    fn count_branch(&mut self) {
        if let Some(Open::Bracket { branches }) = self.open.last_mut() {
            *branches += 1;
        }
    }

    fn is_too_deep(&self) -> bool {
        match self.open.last() {
            Some(Open::Bracket { branches }) if *branches > MAX_BRANCHES => true,
            _ => self.open.len() > MAX_NESTING,
        }
    }

    /// Whether this letter, in either case, stands just before the current byte.
    fn follows(&self, letter: u8) -> bool {
        let before = self.at.checked_sub(1).and_then(|at| self.bytes.get(at));
        before.is_some_and(|before| before.eq_ignore_ascii_case(&letter))
    }

    fn comment(&mut self, rest: &[u8]) -> Result<usize, Box<Diagnostic>> {
        let length = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        let (line, _) = rest.split_at(length);
        // Editors break the line there, so what follows looks like rules and would be ignored.
        if let Some(offset) = memchr::memchr(b'\r', line.trim_ascii_end()) {
            let span = Span::new(self.file, self.at..self.at + offset);
            let message = "a carriage return does not end this comment";
            let refusal = Diagnostic::new(Code::Syntax, span, message)
                .help("save the file with LF or CRLF line endings");
            return Err(Box::new(refusal));
        }
        self.found.comments.push(self.at..self.at + length);
        Ok(length)
    }

    /// Up to the closing quote. A string that is not closed is left for the parser to report.
    fn string_length(&self, text: &[u8], quote: u8) -> usize {
        let is_raw = self.follows(b'r');
        let triple = [quote; 3];
        let is_triple = text.starts_with(&triple);
        let closing: &[u8] = if is_triple { &triple } else { &[quote] };
        let mut at = closing.len();
        while let Some(rest @ [byte, ..]) = text.get(at..) {
            match byte {
                _ if rest.starts_with(closing) => return at + closing.len(),
                b'\n' if !is_triple => break,
                b'\\' if !is_raw => at += 2,
                _ => at += 1,
            }
        }
        at
    }
}
