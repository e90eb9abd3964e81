//! A fast reader for plain block YAML, as kubectl and Helm print it. At anything else it gives up,
//! and the full parser reads the document, so it never has to report an error.

use super::{List, MAX_DEPTH, Map, Str, Value, yaml_scalar};

/// The longest key that YAML allows without `?`.
const MAX_KEY_BYTES: usize = 1000;

struct PlainYamlReader<'a> {
    rest: &'a str,
    /// The current line's indentation and content, without the dashes that have been read.
    /// None at the end.
    line: Option<(usize, &'a str)>,
}

pub(super) fn read(text: &str) -> Option<Value> {
    // Without an early exit, the compiler checks many bytes at once.
    let has_unusual_byte = text
        .bytes()
        .fold(false, |found, byte| found | is_unusual(byte));
    if has_unusual_byte && text.contains(is_special) {
        return None;
    }
    let mut reader = PlainYamlReader {
        rest: text,
        line: None,
    };
    reader.advance();
    let value = reader.block(0)?;
    reader.line.is_none().then_some(value)
}

#[inline]
fn is_unusual(byte: u8) -> bool {
    (byte < b' ' && byte != b'\n') || byte > b'~'
}

/// What the full parser refuses, or takes as a blank or a line end.
fn is_special(c: char) -> bool {
    (c.is_control() && c != '\n')
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn without_indent(text: &str) -> (usize, &str) {
    let indent = text.bytes().take_while(|byte| *byte == b' ').count();
    (indent, &text[indent..])
}

fn is_item(content: &str) -> bool {
    matches!(content.as_bytes(), [b'-'] | [b'-', b' ', ..])
}

/// A quoted scalar on one line, and what follows it.
fn quoted(text: &str) -> Option<(Str, &str)> {
    let quote = *text.as_bytes().first()?;
    let inner = text.get(1..)?;
    let end = memchr::memchr2(quote, b'\\', inner.as_bytes())?;
    let after = &inner[end + 1..];
    // A backslash or a doubled quote is an escape.
    let is_closed =
        inner.as_bytes().get(end) == Some(&quote) && after.as_bytes().first() != Some(&quote);
    is_closed.then(|| (inner[..end].into(), after))
}

/// The length of the plain scalar that the text starts with, which ends at `: `, a comment or the
/// end.
fn plain_length(text: &str) -> Option<usize> {
    let bytes = text.as_bytes();
    match bytes {
        [b'-' | b'?' | b':']
        | [b'-' | b'?' | b':', b' ', ..]
        | [b'.', b'.', b'.', ..]
        | [b'-', b'-', b'-', ..]
        | [b'<', b'<', ..] => return None,
        [
            b'[' | b']' | b'{' | b'}' | b',' | b'#' | b'&' | b'*' | b'!' | b'|' | b'>' | b'%'
            | b'@' | b'`',
            ..,
        ]
        | [] => {
            return None;
        }
        _ => {}
    }
    for (at, byte) in bytes.iter().enumerate() {
        let ends = match byte {
            b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
            b'#' => bytes.get(at - 1) == Some(&b' '),
            _ => false,
        };
        if ends {
            return Some(at);
        }
    }
    Some(bytes.len())
}

/// The scalar that the text starts with, and what follows it.
fn scalar(text: &str) -> Option<(Value, &str)> {
    match text.as_bytes() {
        [b'"' | b'\'', ..] => quoted(text).map(|(content, after)| (Value::String(content), after)),
        [b'{', b'}', ..] => Some((Value::Map(Map::default()), &text[2..])),
        [b'[', b']', ..] => Some((Value::List(List::new()), &text[2..])),
        _ => {
            let content = text[..plain_length(text)?].trim_ascii_end();
            Some((yaml_scalar::plain(content), &text[content.len()..]))
        }
    }
}

fn is_line_end(after: &str) -> bool {
    let (spaces, rest) = without_indent(after);
    rest.is_empty() || (spaces > 0 && rest.starts_with('#'))
}

impl<'a> PlainYamlReader<'a> {
    fn next_line(&mut self) -> Option<&'a str> {
        if self.rest.is_empty() {
            return None;
        }
        let Some(end) = memchr::memchr(b'\n', self.rest.as_bytes()) else {
            return Some(std::mem::take(&mut self.rest));
        };
        let line = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Some(line)
    }

    fn advance(&mut self) {
        self.line = std::iter::from_fn(|| self.next_line())
            .map(without_indent)
            .find(|(_, content)| !matches!(content.as_bytes(), [] | [b'#', ..]));
    }

    /// The list or map that starts at the current line.
    fn block(&mut self, depth: usize) -> Option<Value> {
        let (indent, content) = self.line.filter(|_| depth + 1 < MAX_DEPTH)?;
        if is_item(content) {
            self.list(indent, depth)
        } else {
            self.map(indent, depth, scalar(content)?)
        }
    }

    fn list(&mut self, indent: usize, depth: usize) -> Option<Value> {
        let mut items = List::new();
        while let Some((_, content)) = self
            .line
            .filter(|(own, content)| *own == indent && is_item(content))
        {
            let (spaces, content) = without_indent(&content[1..]);
            items.push(match scalar(content)? {
                (value, after) if is_line_end(after) => {
                    self.advance();
                    yaml_scalar::finish(value).ok()?
                }
                first => self.map(indent + 1 + spaces, depth + 1, first)?,
            });
        }
        self.line
            .is_none_or(|(own, _)| own <= indent)
            .then_some(Value::List(items))
    }

    fn map(&mut self, indent: usize, depth: usize, first: (Value, &'a str)) -> Option<Value> {
        let mut entries = Vec::with_capacity(8);
        let mut next = first;
        loop {
            let (Value::String(key), after) = next else {
                return None;
            };
            if key.len() >= MAX_KEY_BYTES || depth + 1 >= MAX_DEPTH {
                return None;
            }
            let (spaces, content) = without_indent(after.strip_prefix(':')?);
            let value = match content.as_bytes() {
                [_, ..] if spaces == 0 => return None,
                [] | [b'#', ..] => {
                    self.advance();
                    let is_nested = self.line.is_some_and(|(own, content)| {
                        own > indent || (own == indent && is_item(content))
                    });
                    if is_nested {
                        self.block(depth + 1)?
                    } else {
                        Value::Null
                    }
                }
                [b'|'] => self.literal(indent)?.into(),
                [b'|', b'-'] => self.literal(indent)?.strip_suffix('\n')?.into(),
                _ => {
                    let (value, _) = scalar(content).filter(|(_, after)| is_line_end(after))?;
                    self.advance();
                    yaml_scalar::finish(value).ok()?
                }
            };
            entries.push((key, value));
            next = match self.line {
                Some((own, content)) if own == indent => scalar(content)?,
                Some((own, _)) if own > indent => return None,
                _ => return Some(Value::Map(Map::from_entries(entries))),
            };
        }
    }

    /// A `|` block without blank lines, with its last line end.
    fn literal(&mut self, outer: usize) -> Option<String> {
        let (indent, _) = without_indent(self.rest);
        let mut text = String::new();
        while indent > outer && without_indent(self.rest).0 >= indent {
            let line = self.next_line()?;
            if line.trim_ascii_start().is_empty() {
                return None;
            }
            text.extend([line.get(indent..)?, "\n"]);
        }
        if text.is_empty()
            || without_indent(self.rest).1.starts_with(['\n', '#'])
            || self.rest.bytes().all(|byte| byte == b' ')
        {
            return None;
        }
        self.advance();
        Some(text)
    }
}

/// Whether this reader takes the text. Fails if it gives a value that the full parser does not.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn readers_agree(text: &str) -> Result<bool, String> {
    let Some(fast) = read(text) else {
        return Ok(false);
    };
    let full = super::yaml_read::read_fully(text);
    if full.as_ref() != Ok(&fast) {
        return Err(format!(
            "{text:?} is {fast}, but for the full parser {full:?}"
        ));
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_it_reads_the_full_parser_reads_alike() {
        let starts = [
            "a: ", "a: ", "b: ", "c:", "c:", "- ", "- ", "- a: ", "-  b:", "", "'a': ", "\"b\":",
            "1: ", "a : ", "# ", "-", "? ", "<<: ",
        ];
        let values = [
            "", "", "x", "x", "1", "1.0", "yes", "~", "x y", "x: y", "x:y", "x #y", "x#y", "'x'",
            "'x''y'", "\"x\"", "\"\\n\"", "\"x\" #", "'x'#", "{}", "[]", "[x]", "|", "|-", "- x",
            "-x", "&a", "x:", "é ", "...", ".nan",
        ];
        let mut rng = fastrand::Rng::with_seed(1);
        let mut read = 0;
        for _ in 0..2000 {
            // Only lines that leave the document readable are kept, so that it grows deep enough
            // to matter.
            let mut text = String::new();
            for _ in 0..30 {
                let indent = rng.choice(["", "", "", "  ", "  ", " ", "    "]).unwrap();
                let longer = format!(
                    "{text}{indent}{}{}\n",
                    rng.choice(starts).unwrap(),
                    rng.choice(values).unwrap()
                );
                if readers_agree(&longer).unwrap() {
                    text = longer;
                    read += 1;
                }
            }
        }
        assert!(read > 5000, "{read}");
    }
}
