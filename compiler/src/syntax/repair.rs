//! Makes a half-typed item parse, so that the checker can say what fits at the cursor.

use pest::Parser;
use pest::error::Error;

use super::errors::{CLAUSE_WORDS, STATEMENT_WORDS, TEST_WORDS, expected_after, position};
use super::{Grammar, ITEM_WORDS, Rule, scan};

/// Stands for the word that is being typed.
pub(crate) const CURSOR: &str = "admitc_cursor";
const ENDINGS: [&str; 11] = [
    "}",
    ")",
    "]",
    " = 0",
    ": 0",
    " to x",
    " else \"\"",
    " {}",
    " in x",
    " 0",
    " x",
];
const MAX_ENDINGS: usize = 40;

fn failure(item: &str) -> Option<Error<Rule>> {
    Grammar::parse(Rule::item, item).err()
}

/// Where the item around the offset starts, and where the next one does.
fn item_around(text: &str, offset: usize) -> Option<(usize, usize)> {
    let starts = scan::scan(Default::default(), text).ok()?.line_starts;
    let items = std::iter::successors(Some(0), |start| {
        Some(super::next_item(text, *start, &starts)).filter(|next| *next < offset && next > start)
    });
    Some((
        scan::skip_blank(text, items.last()?).min(offset),
        super::next_item(text, offset, &starts),
    ))
}

fn closed(mut item: String) -> Option<String> {
    for _ in 0..MAX_ENDINGS {
        if failure(&item).is_none() {
            return Some(item);
        }
        // The parser gets past a right ending, and fails only for lack of more.
        item = ENDINGS
            .iter()
            .map(|ending| format!("{item}{ending}"))
            .find(|longer| failure(longer).is_none_or(|error| position(&error) == longer.len()))?;
    }
    None
}

/// Versions of the file in which `word` replaces the range and the item around it parses, the most faithful first.
pub(crate) fn repairs(text: &str, range: std::ops::Range<usize>, word: &str) -> Vec<String> {
    let Some((start, end)) = item_around(text, range.start) else {
        return Vec::new();
    };
    let (head, tail) = (
        format!("{}{word}", &text[start..range.start]),
        &text[range.end.min(end)..end],
    );
    let rest_of_line = tail.lines().next().unwrap_or_default();
    let whole = ["", ": 0", ": 0,", " = 0"]
        .into_iter()
        .map(|ending| format!("{head}{ending}{tail}"))
        .find(|item| failure(item).is_none());
    let cut = [
        format!("{rest_of_line}\n"),
        format!(": 0{rest_of_line}\n"),
        String::new(),
        "\"".to_owned(),
    ]
    .into_iter()
    .filter_map(|ending| closed(format!("{head}{ending}")));
    whole
        .into_iter()
        .chain(cut)
        .take(2)
        .map(|item| format!("{}{item}\n{}", &text[..start], &text[end..]))
        .collect()
}

/// The keywords that can stand at the offset.
pub(crate) fn keywords_at(text: &str, offset: usize) -> Vec<&'static str> {
    let Some((start, _)) = item_around(text, offset) else {
        return Vec::new();
    };
    let before = &text[start..offset];
    let (at, expected) = match failure(&format!("{before}§")) {
        Some(error) if !before.trim().is_empty() => {
            (position(&error), expected_after(before, &error))
        }
        _ => return ITEM_WORDS.into(),
    };
    let mut words = before
        .split(|c: char| c.is_whitespace() || c == ',')
        .filter(|word| !word.is_empty())
        .rev();
    let choices: &[&str] = match words.find(|word| {
        matches!(
            *word,
            "on" | "error" | "violation" | "select" | "skip" | "reinvoke" | "operation"
        )
    }) {
        Some("on" | "operation") => &["create", "update", "delete", "connect"],
        Some("error") => &["fail", "ignore"],
        Some("violation") => &["deny", "warn", "audit"],
        Some("select") => &["objects", "namespaces"],
        Some("skip") => &["namespaces"],
        _ => &["never"],
    };
    let spellings = |rule: &Rule| -> &[&'static str] {
        match rule {
            Rule::clause => &CLAUSE_WORDS,
            Rule::statement => &STATEMENT_WORDS,
            Rule::test_line => &TEST_WORDS,
            Rule::word => choices,
            Rule::error_or_violation => &["error", "violation"],
            Rule::expect_word => &["unchanged", "denied", "warning", "result", "snapshot"],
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
    };
    expected
        .iter()
        .filter(|_| at >= before.trim_end().len())
        .flat_map(spellings)
        .copied()
        .collect()
}
