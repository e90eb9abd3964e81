//! Takes a file's bytes, and gives its text: UTF-8, or UTF-16 if a byte order mark says so.
//!
//! `encoding_rs` does all of that, and says whether any bytes were malformed. Its `Read` adapter,
//! `encoding_rs_io`, does not say so, and would let U+FFFD stand for them unnoticed.

use encoding_rs::{Decoder, Encoding, UTF_8};

use super::ReadError;

pub(crate) fn decode_text(bytes: &[u8]) -> Result<String, ReadError> {
    let (text, encoding, is_malformed) = UTF_8.decode(bytes);
    if is_malformed {
        refuse_replacements(&text, encoding)?;
    }
    Ok(text.into_owned())
}

/// The same for bytes that come piece by piece.
pub(super) struct StreamDecoder {
    decoder: Decoder,
    is_malformed: bool,
}

impl StreamDecoder {
    pub(super) fn new() -> Self {
        Self {
            decoder: UTF_8.new_decoder(),
            is_malformed: false,
        }
    }

    /// Empty `bytes` end the stream. What this gives must pass [`Self::check`] before it is used.
    pub(super) fn decode(&mut self, bytes: &[u8]) -> String {
        // A byte gives at most three, and so does each of the few that the decoder held back.
        let mut text = String::with_capacity(3 * (bytes.len() + 8));
        let (_, _, is_malformed) =
            self.decoder
                .decode_to_string(bytes, &mut text, bytes.is_empty());
        self.is_malformed |= is_malformed;
        text
    }

    /// Apart from decoding, so that malformed bytes spoil only the part of the text that has them.
    pub(super) fn check(&self, text: &str) -> Result<(), ReadError> {
        if self.is_malformed {
            refuse_replacements(text, self.decoder.encoding())?;
        }
        Ok(())
    }
}

fn refuse_replacements(text: &str, encoding: &'static Encoding) -> Result<(), ReadError> {
    match text.split_once(char::REPLACEMENT_CHARACTER) {
        Some((before, _)) => Err(ReadError {
            line: before.matches('\n').count() + 1,
            message: format!("this line is not {} text", encoding.name()),
        }),
        None => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Chunks;

    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        let marked = format!("\u{feff}{text}");
        marked.encode_utf16().flat_map(order).collect()
    }

    fn streamed(bytes: &[u8]) -> Result<String, ReadError> {
        Chunks::new(bytes).map(|chunk| Ok(chunk?.text)).collect()
    }

    /// Long enough for characters to be cut between two reads.
    fn long_text() -> String {
        "---\na: é😀\r\n".repeat(9000)
    }

    #[test]
    fn every_marked_encoding_gives_the_same_text() {
        // A U+FFFD that the file really holds is text like any other.
        for text in [String::new(), "a".into(), long_text() + "b: \u{fffd}\n"] {
            for bytes in [
                text.clone().into_bytes(),
                format!("\u{feff}{text}").into_bytes(),
                utf16(&text, u16::to_le_bytes),
                utf16(&text, u16::to_be_bytes),
            ] {
                assert!(decode_text(&bytes).unwrap() == text);
                assert!(streamed(&bytes).unwrap() == text);
            }
        }
    }

    #[test]
    fn malformed_bytes_are_refused_at_their_line() {
        let text = long_text();
        let marked = format!("\u{feff}{text}");
        let little = utf16(&text, u16::to_le_bytes);
        let big = utf16(&text, u16::to_be_bytes);
        let cases: [(&[u8], &[u8], &str); 5] = [
            (text.as_bytes(), b"b: caf\xe9\n", "UTF-8"),
            (marked.as_bytes(), b"b: caf\xe9\n", "UTF-8"),
            (text.as_bytes(), b"b: \xf0\x9f", "UTF-8"),
            (&little, b"b", "UTF-16LE"),
            (&big, b"\xd8\x3d\0\n", "UTF-16BE"),
        ];
        for (start, ending, encoding) in cases {
            let bytes = [start, ending].concat();
            let expected = ReadError {
                line: 18_001,
                message: format!("this line is not {encoding} text"),
            };
            assert_eq!(decode_text(&bytes).unwrap_err(), expected);
            assert_eq!(streamed(&bytes).unwrap_err(), expected);
        }
    }

    #[test]
    fn a_stream_goes_on_after_malformed_bytes() {
        let bytes = [b"a: caf\xe9\n", long_text().as_bytes()].concat();
        let is_read: Vec<bool> = Chunks::new(&bytes[..]).map(|chunk| chunk.is_ok()).collect();
        assert_eq!(is_read[..3], [false, true, true]);
    }
}
