//! Takes text that is about to be printed, and gives it such that a CI system reads no command in
//! it. Names, keys and messages come from pull requests and clusters, and may hold anything.

use std::borrow::Cow;

use crate::object::{one_line, steers_display};

const ESCAPE: char = '\u{1b}';
/// GitHub Actions obeys `##[` anywhere in a line, and Azure Pipelines and TeamCity these others.
const BRACKET_COMMANDS: [&str; 3] = ["##", "##vso", "##teamcity"];

/// For text that people read. Line feeds and admitc's own colours stay.
pub(super) fn harmless(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let content = line.strip_suffix('\n').unwrap_or(line);
        safe += &harmless_line(content);
        safe += &line[content.len()..];
    }
    safe
}

fn harmless_line(line: &str) -> String {
    let mut coloured = String::with_capacity(line.len());
    // What a log holds once the colours are dropped, which may join the parts of a command.
    let mut visible = String::with_capacity(line.len());
    let mut rest = line;
    while let Some(c) = rest.chars().next() {
        if let Some(length) = colour_length(rest) {
            coloured += &rest[..length];
            rest = &rest[length..];
            continue;
        }
        if steers_display(c) {
            let spelt_out = one_line(&rest[..c.len_utf8()]);
            coloured += &spelt_out;
            visible += &spelt_out;
        } else {
            coloured.push(c);
            visible.push(c);
        }
        rest = &rest[c.len_utf8()..];
    }
    without_commands(&visible).unwrap_or(coloured)
}

/// The length of the sequence at the start, if it is a reset, bold or a text colour.
fn colour_length(text: &str) -> Option<usize> {
    let digits = text.strip_prefix(ESCAPE)?.strip_prefix('[')?;
    match digits.as_bytes() {
        [b'0' | b'1', b'm', ..] => Some(4),
        [b'3' | b'9', b'1'..=b'7', b'm', ..] => Some(5),
        _ => None,
    }
}

/// None if the line has no command. Each is broken by a backslash and not by an invisible
/// character, which .NET's comparison of strings would pass over.
fn without_commands(line: &str) -> Option<String> {
    let broken = break_bracket_commands(line, "\\[");
    let content = broken.trim_start();
    let name = content.strip_prefix("::");
    if name.is_some_and(|name| name.starts_with(char::is_alphabetic)) {
        let indent = &broken[..broken.len() - content.len()];
        return Some(format!("{indent}\\{content}"));
    }
    (broken != line).then(|| broken.into_owned())
}

/// For JSON, which means the same afterwards: only a string can hold a `#`.
pub(super) fn harmless_json(json: &[u8]) -> Cow<'_, [u8]> {
    // Results stream through here, and hardly any has a `#`.
    if memchr::memchr(b'#', json).is_none() {
        return Cow::Borrowed(json);
    }
    let text = String::from_utf8_lossy(json);
    Cow::Owned(
        break_bracket_commands(&text, "\\u005b")
            .into_owned()
            .into_bytes(),
    )
}

/// For one line that is itself a command, or a part of one.
pub(in crate::cli) fn harmless_argument(text: &str) -> String {
    break_bracket_commands(&one_line(text), "\\[").into_owned()
}

fn break_bracket_commands<'a>(text: &'a str, bracket: &str) -> Cow<'a, str> {
    if !text.contains("##") {
        return Cow::Borrowed(text);
    }
    let mut broken = text.to_owned();
    for command in BRACKET_COMMANDS {
        broken = broken.replace(&format!("{command}["), &format!("{command}{bracket}"));
    }
    Cow::Owned(broken)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_broken_and_other_text_stays() {
        for (text, expected) in [
            ("a\n \u{a0}::error::b\n", "a\n \u{a0}\\::error::b\n"),
            ("a\r::error::b", "a\\r::error::b"),
            ("a ###[group]b ##vso[task]", "a ###\\[group]b ##vso\\[task]"),
            ("#\u{1b}[0m#[error]", "##\\[error]"),
            ("\u{1b}[1m:\u{1b}[0m:error::", "\\::error::"),
            ("\u{1b}[2K\u{1b}[8m\u{9b}", "\\u{1b}[2K\\u{1b}[8m\\u{9b}"),
        ] {
            assert_eq!(harmless(text), expected);
        }
        let ordinary = " ::: a.admit:1\n::1\n\ta::b ## [c] é \u{1b}[91mred\u{1b}[0m\n";
        assert_eq!(harmless(ordinary), ordinary);
    }
}
