//! The protocol's positions, which count UTF-16 units, and its file URIs.

use std::ops::Range;
use std::path::PathBuf;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::diagnostic::{Sources, Span};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_')
    .remove(b'~');

/// A position past the end of its line means that end.
pub(super) fn offset(text: &str, position: &Json) -> usize {
    let number = |key: &str| position.get(key).and_then(Json::as_u64).unwrap_or(0) as usize;
    let start: usize = text
        .split_inclusive('\n')
        .take(number("line"))
        .map(str::len)
        .sum();
    let mut units = 0;
    let is_before = |c: &char| {
        units += c.len_utf16();
        units <= number("character")
    };
    start
        + text[start..]
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take_while(is_before)
            .map(char::len_utf8)
            .sum::<usize>()
}

pub(super) fn offsets(text: &str, range: &Json) -> Range<usize> {
    let [start, end] =
        ["start", "end"].map(|key| offset(text, range.get(key).unwrap_or(&Json::Null)));
    start..end.max(start)
}

pub(super) fn range(text: &str, range: Range<usize>) -> Json {
    let [start, end] = [range.start, range.end].map(|offset| {
        let before = text.get(..offset).unwrap_or(text);
        json!({"line": before.matches('\n').count(), "character": before.rsplit('\n').next().unwrap_or_default().encode_utf16().count()})
    });
    json!({"start": start, "end": end})
}

pub(super) fn apply(text: &mut String, change: &Json) {
    let replaced = change
        .get("range")
        .filter(|range| !range.is_null())
        .map_or(0..text.len(), |range| offsets(text, range));
    text.replace_range(
        replaced,
        change
            .get("text")
            .and_then(Json::as_str)
            .unwrap_or_default(),
    );
}

/// A text that was never saved gets its URI as its path, under which it is found again.
pub(super) fn path(uri: &str) -> PathBuf {
    let path = percent_decode_str(uri.strip_prefix("file://").unwrap_or(uri)).decode_utf8_lossy();
    path.strip_prefix('/')
        .filter(|_| cfg!(windows))
        .unwrap_or(&path)
        .into()
}

pub(super) fn location(sources: &Sources, span: Span) -> Json {
    let name = sources.name(span.file);
    let path = std::fs::canonicalize(name).map_or_else(
        |_| name.to_owned(),
        |path| path.to_string_lossy().replace('\\', "/"),
    );
    let uri = format!(
        "file:///{}",
        utf8_percent_encode(path.trim_start_matches(['/', '?']), IN_URI)
    );
    json!({"uri": uri, "range": range(sources.text(span.file), span.start..span.end)})
}
