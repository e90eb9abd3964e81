//! Standard output and standard error. Colour is dropped where it is not wanted.

use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};

use super::{Status, Stop};

pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const NOTABLE: Style = AnsiColor::Yellow.on_default();
pub(super) const BOLD: Style = Style::new().bold();

static IS_CLOSED: AtomicBool = AtomicBool::new(false);

/// Whether the reader of standard output has gone, as `head` does. What is printed from then on is dropped.
pub(super) fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

fn write(mut stream: impl Write, bytes: &[u8]) -> Result<(), Stop> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            self::error(&format!("cannot write to standard output: {error}"));
            Err(Stop::Reported(Status::Unusable))
        }
        result => {
            IS_CLOSED.fetch_or(result.is_err(), Ordering::Relaxed);
            Ok(())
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
    const MAX_LINE_CHARS: usize = 2000;
    let line = |line: &str| {
        let ellipsis = line.chars().nth(MAX_LINE_CHARS).map(|_| '…');
        line.chars()
            .take(MAX_LINE_CHARS)
            .map(|c| {
                if c.is_control() && c != '\t' {
                    '\u{fffd}'
                } else {
                    c
                }
            })
            .chain(ellipsis)
            .collect::<String>()
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

pub(super) fn coloured_diff(diff: &str, indent: &str) -> String {
    let line = |line: &str| {
        let style = if line.starts_with('+') {
            GOOD
        } else if line.starts_with('-') {
            BAD
        } else {
            Style::new()
        };
        format!("{indent}{style}{}{style:#}\n", plain(line))
    };
    diff.lines().map(line).collect()
}

/// `1 test`, `2 tests`.
pub(super) fn counted(count: usize, thing: &str) -> String {
    format!("{count} {thing}{}", if count == 1 { "" } else { "s" })
}
