//! Takes the editor's stream of bytes, and gives the body of each message.
//!
//! `lsp_server`'s reader ends at the first bad header, and allocates whatever a header asks for.
//! This one goes on at the next `Content-Length`.

use std::fmt;
use std::io::{self, BufRead, Read};

/// As for a file that is read whole.
const MAX_BODY_BYTES: u64 = 64 << 20;
/// Of a longer line only the end is kept, which is where a header would be.
const MAX_LINE_BYTES: usize = 1024;
const CONTENT_LENGTH: &str = "content-length:";

pub(super) enum BadHeader {
    NoLength,
    NotANumber,
    TooLarge,
}

impl fmt::Display for BadHeader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoLength => f.write_str("a message has no `Content-Length` header"),
            Self::NotANumber => f.write_str("`Content-Length` is not a number of bytes"),
            Self::TooLarge => write!(
                f,
                "`Content-Length` is past the limit of {} MB",
                MAX_BODY_BYTES >> 20
            ),
        }
    }
}

/// None at the end of the input, even if that comes within a message.
pub(super) fn next(input: &mut impl BufRead) -> io::Result<Option<Result<Vec<u8>, BadHeader>>> {
    let length = match header(input)? {
        None => return Ok(None),
        Some(Err(fault)) => return Ok(Some(Err(fault))),
        Some(Ok(length)) => length,
    };
    let mut body = Vec::new();
    input.take(length).read_to_end(&mut body)?;
    Ok((body.len() as u64 == length).then_some(Ok(body)))
}

/// Reads up to a blank line, and gives the length of the body.
fn header(input: &mut impl BufRead) -> io::Result<Option<Result<u64, BadHeader>>> {
    let mut length = None;
    while let Some(line) = end_of_line(input)? {
        // The body of a message that was given up may stand before it, since none ends its line.
        if let Some((_, value)) = line.to_ascii_lowercase().rsplit_once(CONTENT_LENGTH) {
            length = Some(parse_length(value.trim()));
        } else if !line.trim().is_empty() {
            length.get_or_insert(Err(BadHeader::NoLength));
        } else if length.is_some() {
            return Ok(length);
        }
    }
    Ok(None)
}

fn parse_length(text: &str) -> Result<u64, BadHeader> {
    if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(BadHeader::NotANumber);
    }
    let length = text.parse().ok().filter(|length| *length <= MAX_BODY_BYTES);
    length.ok_or(BadHeader::TooLarge)
}

fn end_of_line(input: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut line = Vec::new();
    while !line.ends_with(b"\n") {
        line.drain(..line.len().saturating_sub(MAX_LINE_BYTES));
        let mut piece = input.take(MAX_LINE_BYTES as u64);
        if piece.read_until(b'\n', &mut line)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(String::from_utf8_lossy(&line).into_owned()))
}
