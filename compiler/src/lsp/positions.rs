//! Byte offsets to and from the protocol's positions, which count UTF-16 units, and paths to and
//! from its URIs.

use std::ops;
use std::path::{Path, PathBuf};

use gen_lsp_types::{Position, Range, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::diagnostic::{LineIndex, Sources, Span};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// A position past the end of its line, or of the text, means that end.
pub(super) fn offset(text: &str, position: Position) -> usize {
    let mut lines = text.split_inclusive('\n');
    let earlier_lines = lines.by_ref().take(position.line as usize);
    let mut offset = earlier_lines.map(str::len).sum();
    let line = lines.flat_map(str::lines).next().unwrap_or_default();
    let mut units = 0;
    for c in line.chars() {
        units += c.len_utf16();
        if units > position.character as usize {
            break;
        }
        offset += c.len_utf8();
    }
    offset
}

pub(super) fn offsets(text: &str, range: Range) -> ops::Range<usize> {
    let start = offset(text, range.start);
    start..offset(text, range.end).max(start)
}

fn position(text: &str, lines: &LineIndex, offset: usize) -> Position {
    Position {
        line: lines.line(offset) as u32,
        character: lines.column(text, offset).utf16_units as u32,
    }
}

pub(super) fn range(text: &str, lines: &LineIndex, bytes: ops::Range<usize>) -> Range {
    Range {
        start: position(text, lines, bytes.start),
        end: position(text, lines, bytes.end),
    }
}

pub(super) fn range_of(sources: &Sources, span: Span) -> Range {
    let Span { file, start, end } = span;
    range(sources.text(file), sources.lines(file), start..end)
}

/// A text that was never saved gets its URI as its path, under which it is found again.
pub(super) fn path(Uri(uri): &Uri) -> PathBuf {
    let path = percent_decode_str(uri.strip_prefix("file://").unwrap_or(uri)).decode_utf8_lossy();
    match path.strip_prefix('/') {
        // As in `/C:/rules`.
        Some(with_drive) if cfg!(windows) => with_drive.into(),
        _ => path.as_ref().into(),
    }
}

/// `path` is canonical, which on Windows starts with `\\?\`.
pub(super) fn uri(path: &Path) -> Uri {
    let path = path.to_string_lossy().replace('\\', "/");
    let encoded = utf8_percent_encode(path.trim_start_matches(['/', '?']), IN_URI);
    Uri(format!("file:///{encoded}"))
}
