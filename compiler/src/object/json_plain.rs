//! A fast reader for plain JSON. It hands each unusual scalar to `serde_json`, and at a mistake it
//! gives up, so that `serde_json` reads the document and reports it.

use super::{MAX_DEPTH, Map, Str, Value};

struct PlainJsonReader<'a> {
    text: &'a str,
    at: usize,
}

/// The value that the text starts with, and its length.
pub(super) fn read(text: &str) -> Option<(Value, usize)> {
    let mut reader = PlainJsonReader { text, at: 0 };
    reader.value(0).map(|value| (value, reader.at))
}

/// A one in each of eight bytes.
const ONES: u64 = u64::MAX / 255;

/// Sets the top bit of the first byte that is below `limit`, and of none before it.
#[inline]
fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word
}

#[inline]
fn bytes_equal(word: u64, byte: u8) -> u64 {
    bytes_below(word ^ (ONES * u64::from(byte)), 1)
}

/// The position of the first quote, backslash or control character, found eight bytes at a time.
#[inline]
fn plain_length(bytes: &[u8]) -> Option<usize> {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let marks = bytes_equal(word, b'"') | bytes_equal(word, b'\\') | bytes_below(word, b' ');
        let found = marks & (ONES << 7);
        if found != 0 {
            return Some(index * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter()
        .position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))
        .map(|at| words.len() * 8 + at)
}

impl PlainJsonReader<'_> {
    /// The next byte after any space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                byte @ b'!'.. => return Some(byte),
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                _ => return None,
            }
        }
    }

    #[inline]
    fn takes(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.at += usize::from(is_next);
        is_next
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        match self.peek()? {
            b'"' => self.string().map(Value::String),
            b'{' if depth < MAX_DEPTH => self.map(depth + 1),
            b'[' if depth < MAX_DEPTH => self.list(depth + 1),
            b'{' | b'[' => None,
            _ => self
                .small_number()
                .or_else(|| self.word())
                .or_else(|| self.unusual()),
        }
    }

    #[inline(always)]
    fn string(&mut self) -> Option<Str> {
        let start = self.at + 1;
        let end = start + plain_length(self.text.as_bytes().get(start..)?)?;
        if self.text.as_bytes().get(end) != Some(&b'"') {
            return if let Value::String(text) = self.unusual()? {
                Some(text)
            } else {
                None
            };
        }
        self.at = end + 1;
        Some(Str::new(&self.text[start..end]))
    }

    /// Takes the token if a comma or a closing bracket follows it.
    fn take_token(&mut self, length: usize, value: Value) -> Option<Value> {
        self.text
            .as_bytes()
            .get(self.at + length)
            .filter(|next| matches!(next, b',' | b'}' | b']'))?;
        self.at += length;
        Some(value)
    }

    fn small_number(&mut self) -> Option<Value> {
        let rest = self
            .text
            .get(self.at..)
            .filter(|rest| !rest.starts_with('0'))?;
        let length = rest.bytes().take_while(u8::is_ascii_digit).count();
        self.take_token(length, Value::Int(rest.get(..length)?.parse().ok()?))
    }

    fn word(&mut self) -> Option<Value> {
        match self.text.as_bytes().get(self.at..)? {
            [b't', b'r', b'u', b'e', ..] => self.take_token(4, true.into()),
            [b'f', b'a', b'l', b's', b'e', ..] => self.take_token(5, false.into()),
            _ => None,
        }
    }

    #[inline(never)]
    fn unusual(&mut self) -> Option<Value> {
        let mut stream = serde_json::Deserializer::from_str(self.text.get(self.at..)?).into_iter();
        let value = stream.next()?.ok()?;
        self.at += stream.byte_offset();
        Some(value)
    }

    fn map(&mut self, depth: usize) -> Option<Value> {
        let mut entries = Vec::with_capacity(8);
        self.at += 1;
        while !self.takes(b'}') {
            if (!entries.is_empty() && !self.takes(b',')) || self.peek()? != b'"' {
                return None;
            }
            let key = self.string()?;
            if !self.takes(b':') {
                return None;
            }
            // Most values are strings, which are not worth a call.
            let value = match self.peek()? {
                b'"' => Value::String(self.string()?),
                _ => self.value(depth)?,
            };
            entries.push((key, value));
        }
        Some(Value::Map(Map::from_entries(entries)))
    }

    fn list(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::with_capacity(8);
        self.at += 1;
        while !self.takes(b']') {
            if !items.is_empty() && !self.takes(b',') {
                return None;
            }
            items.push(self.value(depth)?);
        }
        Some(items.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_reads_and_refuses_what_serde_json_does_and_the_writers_agree() {
        let whole = concat!(
            r#"{"b": [1, -2.0, 1e3, true, null, {}, []], "#,
            r#""a long key with é in it": "\u00e9\n\"", "#,
            r#""a": {"x": 1, "x": 18446744073709551615}}"#
        );
        let mut rng = fastrand::Rng::with_seed(1);
        let mut read_count = 0;
        for _ in 0..20_000 {
            let mut text: Vec<char> = whole.chars().collect();
            for _ in 0..rng.u8(1..3) {
                let at = rng.usize(1..text.len());
                let other = rng
                    .choice("{}[],:\"\\ \t\u{1}0-.ex😀".chars().collect::<Vec<_>>())
                    .filter(|_| rng.bool());
                text.splice(at..at + rng.usize(..2), other);
            }
            let text: String = text.into_iter().collect();
            let mut stream = serde_json::Deserializer::from_str(&text).into_iter::<Value>();
            let expected = stream
                .next()
                .unwrap()
                .ok()
                .map(|value| (value, stream.byte_offset()));
            assert_eq!(read(&text), expected, "{text}");
            if let Some((value, _)) = expected {
                let mut written = Vec::new();
                value.write_json(&mut written);
                assert_eq!(written, serde_json::to_vec(&value).unwrap());
                read_count += 1;
            }
        }
        assert!(read_count > 3000, "{read_count}");
    }
}
