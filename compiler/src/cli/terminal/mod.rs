//! Standard output and standard error. Colour is dropped where it is not wanted.
//!
//! All text for people passes through [`ci_log`] here, whoever put it together.

mod ci_log;

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
pub(super) use ci_log::harmless_argument;

use super::{Status, Stop};
use crate::object::one_line;

pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(super) const BOLD: Style = Style::new().bold();

const MAX_LINE_CHARS: usize = 2000;

fn write(mut stream: impl Write, bytes: &[u8]) -> Result<(), Stop> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Ok(()) => Ok(()),
        // The reader has gone, as `head` does. That needs no message, but the rest of the run is
        // not done, so it is no success.
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => {
            Err(Stop::Reported(Status::Unusable))
        }
        Err(cause) => {
            error(&format!("cannot write to standard output: {cause}"));
            Err(Stop::Reported(Status::Unusable))
        }
    }
}

/// For data, which is written as it is.
pub(super) fn print(text: &str) -> Result<(), Stop> {
    print_bytes(text.as_bytes())
}

pub(super) fn print_bytes(bytes: &[u8]) -> Result<(), Stop> {
    write(std::io::stdout().lock(), bytes)
}

pub(super) fn print_json(json: impl AsRef<[u8]>) -> Result<(), Stop> {
    print_bytes(&ci_log::harmless_json(json.as_ref()))
}

/// For people.
pub(super) fn print_styled(text: impl AsRef<str>) -> Result<(), Stop> {
    let text = ci_log::harmless(text.as_ref());
    write(anstream::stdout().lock(), text.as_bytes())
}

pub(super) fn tell(text: &str) {
    // If standard error is closed, there is nowhere to say so.
    let _ = anstream::stderr().write_all(ci_log::harmless(text).as_bytes());
}

pub(super) fn error(message: &str) {
    tell(&format!("{BAD}error{BAD:#}: {}\n", plain_lines(message)));
}

pub(super) fn warn(message: &str) {
    tell(&format!(
        "{NOTABLE}warning{NOTABLE:#}: {}\n",
        plain(message)
    ));
}

/// Text from the input on one line, which cannot steer the terminal, at a length that can be read.
pub(super) fn plain(text: &str) -> String {
    match text.char_indices().nth(MAX_LINE_CHARS) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

/// For a message that may quote another program. Its later lines are indented, so that none passes
/// for a message of its own.
fn plain_lines(text: &str) -> String {
    text.lines().map(plain).collect::<Vec<_>>().join("\n  ")
}

pub(super) fn unified_diff(before: &str, after: &str, [old_name, new_name]: [&str; 2]) -> String {
    similar::TextDiff::from_lines(before, after)
        .unified_diff()
        .header(old_name, new_name)
        .to_string()
}

pub(super) fn coloured_diff(diff: &str, indent: &str) -> String {
    let mut coloured = String::new();
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => GOOD,
            Some('-') => BAD,
            _ => Style::new(),
        };
        coloured += &format!("{indent}{style}{}{style:#}\n", plain(line));
    }
    coloured
}

/// `1 test`, `2 tests`.
pub(super) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
