//! Finds the characters that look like a space and are none to YAML: tabs, and the no-break spaces
//! that come with text from a web page or a chat.

use std::fmt;
use std::ops::Range;

use libyaml_safer::{EventData, ScalarStyle};

use super::read_fully;
use crate::object::ReadError;
use crate::object::locate::span;
use crate::object::yaml_events::Events;

/// One such character in a text.
#[derive(Clone, Copy)]
pub(crate) struct Blank {
    offset: usize,
    character: char,
    place: Place,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Indentation,
    AfterColon,
    AfterDash,
    Elsewhere,
}

/// Whether it has no width, so that nothing and not a space was meant.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{200b}' | '\u{2060}' | '\u{feff}')
}

/// Whether YAML takes it for a letter, though it looks like a space or like nothing.
fn is_false_space(c: char) -> bool {
    is_invisible(c)
        || matches!(
            c,
            '\u{a0}' | '\u{2000}'..='\u{200a}' | '\u{202f}' | '\u{205f}' | '\u{3000}'
        )
}

fn is_suspect(c: char) -> bool {
    c == '\t' || is_false_space(c)
}

fn looks_blank(c: char) -> bool {
    c == ' ' || is_suspect(c)
}

fn name(c: char) -> String {
    let kind = match c {
        '\t' => return "a tab".to_owned(),
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
        _ if is_invisible(c) => "a zero-width space",
        _ => "a typographic space",
    };
    format!("{kind} (U+{:04X})", u32::from(c))
}

impl Blank {
    fn at(text: &str, offset: usize, character: char) -> Self {
        let place = match text[..offset].trim_end_matches(looks_blank).chars().last() {
            None | Some('\n') => Place::Indentation,
            Some(':') => Place::AfterColon,
            Some('-') => Place::AfterDash,
            Some(_) => Place::Elsewhere,
        };
        Self {
            offset,
            character,
            place,
        }
    }

    pub(crate) fn moved_by(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }

    pub(crate) fn bytes(self) -> Range<usize> {
        self.offset..self.offset + self.character.len_utf8()
    }

    fn remedy(self) -> &'static str {
        match self.place {
            _ if is_invisible(self.character) => "delete it",
            Place::Indentation => "indent with ordinary spaces",
            _ => "put an ordinary space in its place",
        }
    }

    /// For one that was read as text.
    pub(crate) fn effect(self) -> String {
        format!("{self} is read as part of a key or value")
    }

    pub(crate) fn help(self) -> String {
        format!("{}, or quote the text if it is meant", self.remedy())
    }
}

impl fmt::Display for Blank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&name(self.character))?;
        f.write_str(match self.place {
            Place::Indentation => " in the indentation",
            Place::AfterColon => " after the colon",
            Place::AfterDash => " after the dash",
            Place::Elsewhere => "",
        })
    }
}

/// The error in terms of the blank that causes it, if one does. It does if mending it changes what
/// the parser says, so a tab in a string is not blamed for a mistake beside it.
pub(super) fn explain(text: &str, error: ReadError) -> ReadError {
    let lines = text.split_inclusive('\n').take(error.line + 1);
    let parsed = &text[..lines.map(str::len).sum()];
    let suspects: Vec<(usize, char)> = parsed
        .char_indices()
        .filter(|(_, c)| is_suspect(*c))
        .collect();
    let stays_when_mended = |(last, _): &(usize, char)| {
        read_fully(&mended(text, *last))
            .is_err_and(|other| other == error || other.line < error.line)
    };
    // One trial settles most errors.
    if suspects.last().is_none_or(stays_when_mended) {
        return error;
    }
    let Some(&(offset, character)) = suspects.get(suspects.partition_point(stays_when_mended))
    else {
        return error;
    };
    let blank = Blank::at(text, offset, character);
    ReadError {
        line: text[..offset].matches('\n').count(),
        message: format!("{blank} is not a space to YAML; {}", blank.remedy()),
    }
}

/// The text without its suspects, up to the one at `last` and those that stand together with it.
fn mended(text: &str, last: usize) -> String {
    let rest = text[last..].trim_start_matches(looks_blank);
    let mut mended = String::with_capacity(text.len());
    let mut is_in_indentation = true;
    for c in text[..text.len() - rest.len()].chars() {
        is_in_indentation = c == '\n' || (is_in_indentation && looks_blank(c));
        // How far a tab was meant to indent is not known.
        if !(is_invisible(c) || (c == '\t' && is_in_indentation)) {
            mended.push(if is_suspect(c) { ' ' } else { c });
        }
    }
    mended + rest
}

/// The name of the blank at which a JSON parser stopped, if it did at one. The line counts from
/// zero, and the column is in bytes from one.
pub(crate) fn in_json(text: &str, line: usize, column: usize) -> Option<String> {
    let line = text.lines().nth(line)?;
    let offset = line.floor_char_boundary(column.checked_sub(1)?);
    line[offset..]
        .chars()
        .next()
        .filter(|c| is_suspect(*c))
        .map(name)
}

/// The first false space in a valid document that stands where a space would be syntax.
pub(crate) fn misread(text: &str) -> Option<Blank> {
    if text.is_ascii() || !text.contains(is_false_space) {
        return None;
    }
    let mut events = Events::new(text);
    loop {
        let event = events.next().ok()?;
        match event.data {
            EventData::StreamEnd => return None,
            EventData::Scalar {
                style: ScalarStyle::Plain,
                ..
            } => {
                if let Some(blank) = misread_in_scalar(text, span(&event, text)) {
                    return Some(blank);
                }
            }
            _ => {}
        }
    }
}

fn misread_in_scalar(text: &str, bytes: Range<usize>) -> Option<Blank> {
    let scalar = &text[bytes.clone()];
    // After `key: `, another colon or a dash could only be text.
    let follows_key = text[..bytes.start].trim_end_matches(' ').ends_with(':');
    let first_line_end = scalar.find('\n').unwrap_or(scalar.len());
    let first_word_end = scalar.find(' ').unwrap_or(scalar.len());
    let mut run_end = 0;
    for (offset, character) in scalar.char_indices() {
        if offset < run_end || !is_false_space(character) {
            continue;
        }
        let before = scalar[..offset].trim_end_matches(looks_blank);
        let after = scalar[offset..].trim_start_matches(looks_blank);
        run_end = scalar.len() - after.len();
        // Prose, such as a CRD's descriptions, is pasted from anywhere and takes no harm.
        if follows_key && before.len() > first_word_end {
            return None;
        }
        let is_at_edge = before.is_empty()
            || before.ends_with('\n')
            || after.is_empty()
            || after.starts_with(['\r', '\n', '#']);
        let may_be_entry = !follows_key || offset > first_line_end;
        if is_at_edge || (may_be_entry && (before == "-" || before.ends_with(':'))) {
            return Some(Blank::at(text, bytes.start + offset, character));
        }
    }
    None
}
