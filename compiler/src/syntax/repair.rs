//! Makes a half-typed item parse, so that the checker can say what fits at the cursor.

use std::ops::Range;

use super::errors::{expected_after, fails_only_at_end, last_line, position};
use super::scan::{scan, skip_blank};
use super::words::{
    CLAUSE_WORDS, EXCEPTION_WORDS, EXPECT_WORDS, ITEM_WORDS, STATEMENT_WORDS, TEST_WORDS,
};
use super::{Rule, parse_item};
use crate::diagnostic::FileId;

/// Stands for the word that is being typed.
pub(crate) const CURSOR: &str = "admitc_cursor";
/// What may be missing from an item that was cut short.
const ENDINGS: [&str; 14] = [
    "}",
    ")",
    "]",
    " = 0",
    ": 0",
    " into x",
    " to x",
    " at x",
    " else \"\"",
    " {}",
    " in x",
    " 0",
    " x",
    "()",
];
const MAX_ENDINGS: usize = 40;
const MAX_REPAIRS: usize = 2;

fn parses(item: &str) -> bool {
    parse_item(item).is_ok()
}

/// From the start of the item around the offset to that of the next. None if the text is refused
/// as a whole.
fn item_around(text: &str, offset: usize) -> Option<Range<usize>> {
    let scanned = scan(FileId::default(), text).ok()?;
    let mut start = 0;
    loop {
        let next = scanned.next_item(text, start);
        if next >= offset || next <= start {
            break;
        }
        start = next;
    }
    Some(skip_blank(text, start).min(offset)..scanned.next_item(text, offset))
}

/// The item with the endings that make it parse.
fn closed(mut item: String) -> Option<String> {
    for _ in 0..MAX_ENDINGS {
        if parses(&item) {
            return Some(item);
        }
        // The parser gets past a right ending, and fails only for lack of more.
        item = ENDINGS
            .iter()
            // The grammar takes both words after either verb, and only one of them builds.
            .filter(|ending| **ending != " into x" || !last_line(&item).contains("add "))
            .map(|ending| format!("{item}{ending}"))
            .find(|longer| parses(longer) || fails_only_at_end(longer))?;
    }
    None
}

/// Versions of the file in which `word` replaces the range and the item around it parses, the most
/// faithful first.
pub(crate) fn repairs(text: &str, range: Range<usize>, word: &str) -> Vec<String> {
    let Some(Range { start, end }) = item_around(text, range.start) else {
        return Vec::new();
    };
    let head = format!("{}{word}", &text[start..range.start]);
    let tail = &text[range.end.min(end)..end];
    let with_tail = ["", ": 0", ": 0,", " = 0"]
        .into_iter()
        .map(|ending| format!("{head}{ending}{tail}"))
        .find(|item| parses(item));
    let rest_of_line = tail.lines().next().unwrap_or_default();
    let shorter_tails = [
        format!("{rest_of_line}\n"),
        format!(": 0{rest_of_line}\n"),
        String::new(),
        "\"".to_owned(),
    ];
    let cut_short = shorter_tails
        .into_iter()
        .filter_map(|tail| closed(format!("{head}{tail}")));
    with_tail
        .into_iter()
        .chain(cut_short)
        .take(MAX_REPAIRS)
        .map(|item| format!("{}{item}\n{}", &text[..start], &text[end..]))
        .collect()
}

/// The keywords that can stand at the offset.
pub(crate) fn keywords_at(text: &str, offset: usize) -> Vec<&'static str> {
    let Some(item) = item_around(text, offset) else {
        return Vec::new();
    };
    let before = &text[item.start..offset];
    // No token starts with `§`, so the error lists all that could have stood there.
    let error = match parse_item(&format!("{before}§")) {
        Err(error) if !before.trim().is_empty() => error,
        _ => return ITEM_WORDS.into(),
    };
    if position(&error) < before.trim_end().len() {
        return Vec::new();
    }
    let expected = expected_after(before, &error).into_iter();
    let keywords = expected.flat_map(|rule| spellings(rule, before));
    keywords.copied().collect()
}

fn spellings(rule: Rule, before: &str) -> &'static [&'static str] {
    match rule {
        Rule::clause => &CLAUSE_WORDS,
        Rule::statement => &STATEMENT_WORDS,
        Rule::test_line => &TEST_WORDS,
        Rule::exception_line => &EXCEPTION_WORDS,
        Rule::no_violation | Rule::no => &["no"],
        Rule::verdict => &["allowed", "violation"],
        Rule::allowed => &["allowed"],
        Rule::violation => &["violation"],
        Rule::at => &["at"],
        Rule::keep => &["keep"],
        Rule::extra => &["extra"],
        Rule::word => choices_after(before),
        Rule::error_or_violation => &["error", "violation"],
        Rule::expect_word => &EXPECT_WORDS,
        Rule::to_or_into => &["to", "into"],
        Rule::by => &["by"],
        Rule::first => &["first"],
        Rule::groups => &["groups"],
        Rule::optional => &["optional"],
        Rule::in_word => &["in"],
        Rule::where_word => &["where"],
        Rule::else_word => &["else"],
        _ => &[],
    }
}

/// The grammar takes any word in these places, so the nearest keyword says which make sense.
fn choices_after(before: &str) -> &'static [&'static str] {
    for word in before.rsplit(|c: char| c.is_whitespace() || c == ',') {
        match word {
            "on" | "operation" => return &["create", "update", "delete", "connect"],
            "error" => return &["fail", "ignore"],
            "violation" => return &["deny", "warn", "audit"],
            "select" => return &["objects", "namespaces"],
            "skip" => return &["namespaces"],
            "reinvoke" => return &["never"],
            "allow" => return &["existing"],
            "report" => return &["all"],
            _ => {}
        }
    }
    &[]
}
