//! A fast reader for plain block YAML, as kubectl and Helm print it. At anything else it gives up, and the full parser
//! reads the document, so it never has to report an error.

use super::{List, MAX_DEPTH, Map, Str, Value, yaml_scalar};

/// The longest key that YAML allows without `?`.
const MAX_KEY_BYTES: usize = 1000;

struct PlainYamlReader<'a> {
    rest: &'a str,
    /// The current line's indentation and content, without the dashes that have been read. None at the end.
    line: Option<(usize, &'a str)>,
}

pub(super) fn read(text: &str) -> Option<Value> {
    let is_unusual = |byte: u8| (byte < b' ' && byte != b'\n') || byte > b'~';
    // Without an early exit, the compiler checks many bytes at once.
    if text
        .bytes()
        .fold(false, |found, byte| found | is_unusual(byte))
        && text.contains(is_special)
    {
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
    let (quote, inner) = (*text.as_bytes().first()?, text.get(1..)?);
    let end = memchr::memchr2(quote, b'\\', inner.as_bytes())?;
    let (content, after) = (&inner[..end], &inner[end + 1..]);
    (inner.as_bytes().get(end) == Some(&quote) && after.as_bytes().first() != Some(&quote))
        .then(|| (content.into(), after))
}

/// The length of the plain scalar that the text starts with, which ends at `: `, a comment or the end.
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
    let ends = |(at, byte): &(usize, &u8)| match byte {
        b':' => matches!(bytes.get(at + 1), None | Some(b' ')),
        b'#' => bytes.get(at - 1) == Some(&b' '),
        _ => false,
    };
    Some(
        bytes
            .iter()
            .enumerate()
            .find(ends)
            .map_or(bytes.len(), |(at, _)| at),
    )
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
        let end = memchr::memchr(b'\n', self.rest.as_bytes()).unwrap_or(self.rest.len());
        let (line, rest) = Some(self.rest)
            .filter(|rest| !rest.is_empty())?
            .split_at(end);
        self.rest = rest.get(1..).unwrap_or_default();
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
        let (mut entries, mut next) = (Vec::with_capacity(8), first);
        loop {
            let (Value::String(key), after) = next else {
                return None;
            };
            let (spaces, content) = without_indent(
                after
                    .strip_prefix(':')
                    .filter(|_| key.len() < MAX_KEY_BYTES && depth + 1 < MAX_DEPTH)?,
            );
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
                [b'|'] | [b'|', b'-'] => self.literal(indent, content == "|")?,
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

    /// A `|` block without blank lines.
    fn literal(&mut self, outer: usize, keeps_line_end: bool) -> Option<Value> {
        let (indent, mut text) = (without_indent(self.rest).0, String::new());
        while indent > outer && without_indent(self.rest).0 >= indent {
            text.extend([
                self.next_line()
                    .filter(|line| !line.trim_ascii_start().is_empty())?
                    .get(indent..)?,
                "\n",
            ]);
        }
        if text.is_empty()
            || without_indent(self.rest).1.starts_with(['\n', '#'])
            || self.rest.bytes().all(|byte| byte == b' ')
        {
            return None;
        }
        self.advance();
        Some(text[..text.len() - usize::from(!keeps_line_end)].into())
    }
}

/// Fails if this reader gives a value that the full parser does not.
#[cfg(any(test, feature = "internals"))]
pub(crate) fn readers_agree(text: &str) -> Result<bool, String> {
    match read(text).map(|fast| (fast, super::yaml_read::read_fully(text))) {
        Some((fast, full)) if full.as_ref() != Ok(&fast) => Err(format!(
            "{text:?} is {fast}, but for the full parser {full:?}"
        )),
        other => Ok(other.is_some()),
    }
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
        let (mut rng, mut read) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..2000 {
            // Only lines that leave the document readable are kept, so that it grows deep enough to matter.
            let mut text = String::new();
            for _ in 0..30 {
                let indent = rng.choice(["", "", "", "  ", "  ", " ", "    "]).unwrap();
                let longer = format!(
                    "{text}{indent}{}{}\n",
                    rng.choice(starts).unwrap(),
                    rng.choice(values).unwrap()
                );
                if readers_agree(&longer).unwrap() {
                    (text, read) = (longer, read + 1);
                }
            }
        }
        assert!(read > 5000, "{read}");
    }
}
