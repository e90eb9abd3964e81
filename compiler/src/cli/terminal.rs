//! Standard output and standard error. Colour is dropped where it is not wanted.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};

use super::{Status, Stop};

pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(super) const BOLD: Style = Style::new().bold();

const MAX_LINE_CHARS: usize = 2000;

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader of standard output has gone, as `head` does. What is printed from then on is
/// dropped.
pub(super) fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

fn write(mut stream: impl Write, bytes: &[u8]) -> Result<(), Stop> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Ok(()) => Ok(()),
        Err(cause) if cause.kind() == ErrorKind::BrokenPipe => {
            IS_CLOSED.store(true, Ordering::Relaxed);
            Ok(())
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

pub(super) fn print_styled(text: impl AsRef<[u8]>) -> Result<(), Stop> {
    write(anstream::stdout().lock(), text.as_ref())
}

pub(super) fn tell(text: &str) {
    // If standard error is closed, there is nowhere to say so.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub(super) fn error(message: &str) {
    tell(&format!("{BAD}error{BAD:#}: {}\n", plain(message)));
}

pub(super) fn warn(message: &str) {
    tell(&format!(
        "{NOTABLE}warning{NOTABLE:#}: {}\n",
        plain(message)
    ));
}

/// Text from the input, which must not steer the terminal, at a length that can be read.
pub(super) fn plain(text: &str) -> String {
    text.lines().map(plain_line).collect::<Vec<_>>().join("\n")
}

fn plain_line(line: &str) -> String {
    let mut plain = String::new();
    for (index, c) in line.chars().enumerate() {
        if index == MAX_LINE_CHARS {
            plain.push('…');
            break;
        }
        let is_harmless = !c.is_control() || c == '\t';
        plain.push(if is_harmless {
            c
        } else {
            char::REPLACEMENT_CHARACTER
        });
    }
    plain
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
