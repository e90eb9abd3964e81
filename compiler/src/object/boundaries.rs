//! Takes the start of a stream's text, and finds where it can be cut without parsing it: between
//! documents, or between the items of a large `List`. Every cut is next to an ASCII character.

use super::{Value, read_documents};

#[derive(Clone, Copy, PartialEq)]
enum Syntax {
    Json,
    Yaml,
}

impl Syntax {
    fn of(text: &[u8]) -> Self {
        let content = text.strip_prefix(b"---").unwrap_or(text).trim_ascii_start();
        if content.starts_with(b"{") {
            Self::Json
        } else {
            Self::Yaml
        }
    }

    /// What ends a list's document right after an item.
    fn closing(self) -> &'static str {
        match self {
            Self::Json => "]}",
            Self::Yaml => "",
        }
    }
}

/// The start of each line but the first, with all the text from there on.
fn line_starts(text: &[u8]) -> impl DoubleEndedIterator<Item = (usize, &[u8])> {
    memchr::memchr_iter(b'\n', text).map(|at| (at + 1, text.split_at(at + 1).1))
}

/// Without the blanks at its end.
fn text_before(text: &[u8], at: usize) -> &[u8] {
    text.split_at(at).0.trim_ascii_end()
}

fn starts_with_token(text: &[u8], token: &[u8]) -> bool {
    text.starts_with(token) && text.get(token.len()).is_some_and(u8::is_ascii_whitespace)
}

/// Where the last document starts that follows a `---` or a whole JSON object.
pub(super) fn last_document(text: &str) -> Option<usize> {
    let text = text.as_bytes();
    let is_json = Syntax::of(text) == Syntax::Json;
    for (at, rest) in line_starts(text).rev() {
        if starts_with_token(rest, b"---")
            || (is_json && rest.starts_with(b"{") && text_before(text, at).ends_with(b"}"))
        {
            return Some(at);
        }
    }
    None
}

/// JSON's brackets and commas, each with its position and the depth after it.
fn punctuation(text: &[u8]) -> impl Iterator<Item = (usize, u8, isize)> {
    let mut at = 0;
    let mut depth = 0;
    std::iter::from_fn(move || {
        loop {
            let byte = *text.get(at)?;
            at += 1;
            match byte {
                b'"' => {
                    at = string_end(text, at)?;
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                b',' => {}
                _ => continue,
            }
            return Some((at - 1, byte, depth));
        }
    })
}

/// Just past the quote that ends the string which `at` is in.
fn string_end(text: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
        if text.get(at) == Some(&b'"') {
            return Some(at + 1);
        }
        at += 2;
    }
}

/// A `List` whose items are being read.
pub(super) struct OpenList {
    /// Its text up to the first item.
    pub(super) opening: String,
    /// An opening which says that it is a list, even where the real one leaves that for the end.
    pub(super) short_opening: String,
    syntax: Syntax,
}

/// Where a run of items ends.
#[derive(Clone, Copy)]
pub(super) enum Cut {
    /// More items follow, from `next` on.
    Between {
        end: usize,
        next: usize,
    },
    AfterLast {
        end: usize,
    },
}

impl OpenList {
    /// None if the text does not start with a list, or has not got to its items.
    pub(super) fn at_start_of(text: &str) -> Option<Self> {
        let syntax = Syntax::of(text.as_bytes());
        let items_start = match syntax {
            Syntax::Json => json_items_start(text.as_bytes())?,
            Syntax::Yaml => yaml_items_start(text.as_bytes())?,
        };
        let opening = text.get(..items_start)?;
        // Under another key, so that reading gives the list itself and not its items.
        let closed = format!("{opening}{}", syntax.closing()).replace("items", "none");
        let head = read_documents(&closed).pop()?.ok()?.value;
        // kubectl sorts the keys, which puts the kind after the items.
        let kind = head.get("kind").cloned().unwrap_or(Value::from("List"));
        if !kind.text().ends_with("List") {
            return None;
        }
        let version = head.field("apiVersion");
        let short_opening = match syntax {
            Syntax::Json => format!("{{\"kind\":{kind},\"apiVersion\":{version},\"items\":["),
            Syntax::Yaml => format!("kind: {kind}\napiVersion: {version}\nitems:\n"),
        };
        Some(Self {
            opening: opening.to_owned(),
            short_opening,
            syntax,
        })
    }

    pub(super) fn closing(&self) -> &'static str {
        self.syntax.closing()
    }

    /// After the first items of `text` that make up `least_bytes`, or else after the last one.
    pub(super) fn cut(&self, text: &str, least_bytes: usize) -> Option<Cut> {
        match self.syntax {
            Syntax::Json => cut_json(text.as_bytes(), least_bytes),
            Syntax::Yaml => cut_yaml(text.as_bytes(), least_bytes),
        }
    }
}

fn json_items_start(text: &[u8]) -> Option<usize> {
    for (at, byte, depth) in punctuation(text) {
        if byte == b'['
            && depth == 2
            && let Some(key) = text_before(text, at).strip_suffix(b":")
            && key.trim_ascii_end().ends_with(b"\"items\"")
        {
            return Some(at + 1);
        }
    }
    None
}

fn yaml_items_start(text: &[u8]) -> Option<usize> {
    for (at, rest) in std::iter::once((0, text)).chain(line_starts(text)) {
        for line in ["items:\n", "items:\r\n"] {
            if rest.starts_with(line.as_bytes()) {
                return Some(at + line.len());
            }
        }
    }
    None
}

fn cut_json(text: &[u8], least_bytes: usize) -> Option<Cut> {
    for (end, byte, depth) in punctuation(text) {
        if depth < 0 {
            return Some(Cut::AfterLast { end });
        }
        if depth == 0 && byte == b',' && end >= least_bytes {
            return Some(Cut::Between { end, next: end + 1 });
        }
    }
    None
}

/// A last line as short as an item's dash may be an item that is not read far enough to tell.
fn cut_yaml(text: &[u8], least_bytes: usize) -> Option<Cut> {
    let mut lines = text.split(|byte| *byte == b'\n');
    let first_item = lines.find(|line| line.trim_ascii_start().starts_with(b"-"))?;
    let indent = first_item.len() - first_item.trim_ascii_start().len();
    let indented_dash = first_item.get(..=indent)?;
    for (end, rest) in line_starts(text) {
        if starts_with_token(rest, indented_dash) {
            if end >= least_bytes {
                return Some(Cut::Between { end, next: end });
            }
        } else if rest.len() > indented_dash.len() && is_unindented_content(rest) {
            return Some(Cut::AfterLast { end });
        }
    }
    None
}

fn is_unindented_content(line: &[u8]) -> bool {
    line.first()
        .is_some_and(|byte| !byte.is_ascii_whitespace() && *byte != b'#')
}
