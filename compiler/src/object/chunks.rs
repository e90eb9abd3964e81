//! Cuts a stream of objects into pieces that can be parsed apart, so that memory does not grow with the input.

use std::io::Read;

use super::{Document, ReadError, Value, decode_text, locate, read_documents};

/// Small, so that a chunk's values are still in the processor's cache when they are evaluated.
const CHUNK_BYTES: usize = 6 << 10;
/// The server takes requests up to 3 MB, and a `List` past this size is read item by item.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;
const MAX_WHOLE_LIST_BYTES: usize = 1 << 20;

pub(crate) struct Chunk {
    pub(crate) text: String,
    /// What to add to a line number in the text. Negative if more lines were put in front than came before.
    shift: isize,
}

impl Chunk {
    pub(crate) fn documents(&self) -> impl Iterator<Item = Result<Document, ReadError>> {
        read_documents(&self.text).into_iter().map(|found| {
            found.map_err(|error| ReadError {
                line: error.line.saturating_add_signed(self.shift),
                ..error
            })
        })
    }

    pub(crate) fn line_of(&self, document: &Document) -> usize {
        let start = locate(&self.text, document, &[]).start;
        (lines(self.text.as_bytes().get(..start).unwrap_or_default()) + 1)
            .saturating_add_signed(self.shift)
    }
}

/// A `List` whose items are being read.
struct Items {
    /// Its text up to the first item.
    opening: Vec<u8>,
    /// An opening of one line, which says that it is a list even where the real one leaves that for the end.
    short_opening: String,
    is_json: bool,
}

pub(crate) struct Chunks<R> {
    reader: Option<R>,
    buffer: Vec<u8>,
    /// The lines before the buffer.
    shift: isize,
    items: Option<Items>,
    has_started: bool,
}

fn lines(text: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', text).count()
}

fn line_starts(text: &[u8]) -> impl DoubleEndedIterator<Item = (usize, &[u8])> {
    memchr::memchr_iter(b'\n', text).map(|at| (at + 1, text.split_at(at + 1).1))
}

/// Where the last document starts that follows a `---` or a whole JSON object.
fn last_document(text: &[u8]) -> Option<usize> {
    let is_separator =
        |rest: &[u8]| rest.starts_with(b"---") && rest.get(3).is_some_and(u8::is_ascii_whitespace);
    let is_json = text
        .strip_prefix(b"---")
        .unwrap_or(text)
        .trim_ascii_start()
        .starts_with(b"{");
    let follows_object = |at: usize, rest: &[u8]| {
        is_json && rest.starts_with(b"{") && text.split_at(at).0.trim_ascii_end().ends_with(b"}")
    };
    line_starts(text)
        .rev()
        .find(|(at, rest)| is_separator(rest) || follows_object(*at, rest))
        .map(|(at, _)| at)
}

/// JSON's brackets and commas, each with its position and the depth after it.
fn punctuation(text: &[u8]) -> impl Iterator<Item = (usize, u8, isize)> {
    let (mut at, mut depth) = (0, 0);
    std::iter::from_fn(move || {
        loop {
            let byte = *text.get(at)?;
            at += 1;
            match byte {
                b'"' => loop {
                    at += memchr::memchr2(b'"', b'\\', text.get(at..)?)? + 1;
                    if text.get(at - 1) == Some(&b'"') {
                        break;
                    }
                    at += 1;
                },
                b'{' | b'[' | b'}' | b']' | b',' => {
                    depth += isize::from(matches!(byte, b'{' | b'['))
                        - isize::from(matches!(byte, b'}' | b']'));
                    return Some((at - 1, byte, depth));
                }
                _ => {}
            }
        }
    })
}

impl Items {
    fn open(text: &[u8]) -> Option<Self> {
        let is_json = text
            .strip_prefix(b"---")
            .unwrap_or(text)
            .trim_ascii_start()
            .starts_with(b"{");
        let start = if is_json {
            let names_items = |at: usize| {
                text.split_at(at)
                    .0
                    .trim_ascii_end()
                    .strip_suffix(b":")
                    .is_some_and(|key| key.trim_ascii_end().ends_with(b"\"items\""))
            };
            punctuation(text)
                .find(|(at, byte, depth)| *byte == b'[' && *depth == 2 && names_items(*at))?
                .0
                + 1
        } else {
            let (at, rest) =
                [(0, text)]
                    .into_iter()
                    .chain(line_starts(text))
                    .find(|(_, rest)| {
                        rest.starts_with(b"items:\n") || rest.starts_with(b"items:\r\n")
                    })?;
            at + memchr::memchr(b'\n', rest)? + 1
        };
        let opening = text.split_at(start).0;
        let closed = format!(
            "{}{}",
            str::from_utf8(opening).ok()?,
            if is_json { "]}" } else { "" }
        )
        .replace("items", "none");
        let head = read_documents(&closed).pop()?.ok()?.value;
        let (kind, version) = (
            head.get("kind").cloned().unwrap_or(Value::from("List")),
            head.field("apiVersion"),
        );
        let short_opening = match is_json {
            true => format!("{{\"kind\":{kind},\"apiVersion\":{version},\"items\":["),
            false => format!("kind: {kind}\napiVersion: {version}\nitems:\n"),
        };
        kind.text().ends_with("List").then(|| Self {
            opening: opening.to_vec(),
            short_opening,
            is_json,
        })
    }

    /// Where the first items end, and whether the list ends there too.
    fn cut(&self, text: &[u8]) -> Option<(usize, bool)> {
        let mut boundaries: Box<dyn Iterator<Item = (usize, bool)>> = if self.is_json {
            Box::new(
                punctuation(text)
                    .filter(|(_, byte, depth)| *depth < 0 || (*depth == 0 && *byte == b','))
                    .map(|(at, _, depth)| (at, depth < 0)),
            )
        } else {
            let first = text
                .split(|byte| *byte == b'\n')
                .find(|line| line.trim_ascii_start().starts_with(b"-"))?;
            let dash = first
                .split_at(first.len() - first.trim_ascii_start().len() + 1)
                .0;
            let is_item = move |rest: &[u8]| {
                rest.starts_with(dash) && rest.get(dash.len()).is_some_and(u8::is_ascii_whitespace)
            };
            let is_past = move |rest: &[u8]| {
                rest.len() > dash.len()
                    && rest
                        .first()
                        .is_some_and(|byte| !byte.is_ascii_whitespace() && *byte != b'#')
            };
            Box::new(
                line_starts(text)
                    .filter(move |(_, rest)| is_item(rest) || is_past(rest))
                    .map(move |(at, rest)| (at, !is_item(rest))),
            )
        };
        boundaries.find(|(at, is_end)| *is_end || *at >= CHUNK_BYTES)
    }
}

impl<R: Read> Chunks<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            reader: Some(reader),
            buffer: Vec::new(),
            shift: 0,
            items: None,
            has_started: false,
        }
    }

    fn error(&mut self, message: String) -> ReadError {
        let line = 1_usize.saturating_add_signed(self.shift);
        (self.reader, self.buffer, self.items) = (None, Vec::new(), None);
        ReadError { line, message }
    }

    fn read(&mut self, wanted: usize) -> Result<(), ReadError> {
        let Some(reader) = &mut self.reader else {
            return Ok(());
        };
        match reader.take(wanted as u64).read_to_end(&mut self.buffer) {
            Ok(count) if count == wanted => {}
            Ok(_) => self.reader = None,
            Err(error) => return Err(self.error(error.to_string())),
        }
        if !std::mem::replace(&mut self.has_started, true)
            && matches!(self.buffer.first(), Some(0xEF | 0xFE | 0xFF))
        {
            // UTF-16 is rare enough to be converted whole.
            if self.buffer.first() == Some(&0xEF) {
                self.buffer.drain(..self.buffer.len().min(3));
            } else {
                self.read(512 << 20)?;
                self.buffer = decode_text(std::mem::take(&mut self.buffer))?.into_bytes();
            }
        }
        Ok(())
    }

    fn take(&mut self, end: usize, before: &str, after: &str) -> Result<Chunk, ReadError> {
        let shift = self.shift - lines(before.as_bytes()) as isize;
        let bytes = [
            before.as_bytes(),
            self.buffer.split_at(end).0,
            after.as_bytes(),
        ]
        .concat();
        self.shift += lines(self.buffer.drain(..end).as_slice()) as isize;
        let text = decode_text(bytes).map_err(|error| ReadError {
            line: error.line.saturating_add_signed(shift),
            ..error
        })?;
        Ok(Chunk { text, shift })
    }

    fn take_items(&mut self, items: Items, end: usize, is_last: bool) -> Result<Chunk, ReadError> {
        let chunk = self.take(
            end,
            &items.short_opening,
            if items.is_json { "]}" } else { "" },
        );
        if is_last {
            // What is left reads as an empty list.
            self.shift -= lines(&items.opening) as isize;
            self.buffer.splice(..0, items.opening);
        } else {
            self.buffer.drain(..usize::from(items.is_json));
            self.items = Some(items);
        }
        chunk
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>, ReadError> {
        self.read((2 * CHUNK_BYTES).saturating_sub(self.buffer.len()))?;
        loop {
            let (length, has_ended) = (self.buffer.len(), self.reader.is_none());
            if let Some(items) = self.items.take() {
                match items.cut(&self.buffer) {
                    Some((end, is_last)) => return self.take_items(items, end, is_last).map(Some),
                    None if has_ended => {
                        return self.take(length, &items.short_opening, "").map(Some);
                    }
                    None => self.items = Some(items),
                }
            } else if let Some(end) = last_document(&self.buffer).filter(|_| !has_ended) {
                return self.take(end, "", "").map(Some);
            } else if has_ended {
                return (length > 0).then(|| self.take(length, "", "")).transpose();
            } else if let Some(items) = (length >= MAX_WHOLE_LIST_BYTES)
                .then(|| Items::open(&self.buffer))
                .flatten()
            {
                self.shift += lines(self.buffer.drain(..items.opening.len()).as_slice()) as isize;
                self.items = Some(items);
                continue;
            }
            if length >= MAX_DOCUMENT_BYTES {
                return Err(self.error(format!(
                    "this document is larger than the limit of {} MB, so the rest was not read",
                    MAX_DOCUMENT_BYTES >> 20
                )));
            }
            self.read(length.min(MAX_DOCUMENT_BYTES - length))?;
        }
    }
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = Result<Chunk, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_chunk().transpose()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{object, to_yaml};

    fn assert_same_as_whole(text: &str) {
        let whole: Vec<_> = read_documents(text)
            .into_iter()
            .map(|found| found.map(|found| found.value))
            .collect();
        let chunks: Vec<Chunk> = Chunks::new(text.as_bytes()).map(Result::unwrap).collect();
        assert!(chunks.len() > 5);
        let pieces: Vec<_> = chunks
            .iter()
            .flat_map(Chunk::documents)
            .map(|found| found.map(|found| found.value))
            .collect();
        assert!(
            pieces == whole,
            "{} against {}: {:?}",
            pieces.len(),
            whole.len(),
            pieces.last()
        );
    }

    #[test]
    fn every_layout_reads_as_it_does_whole() {
        let item = |number: i32| object! { "kind" => "A", "n" => number, "text" => "\"},\\\n- x\n---\n".repeat(60), "items" => vec![Value::from(1)] };
        let items: Value = (0..2500).map(item).collect();
        let list = object! { "apiVersion" => "v1", "items" => items.clone(), "kind" => "List" };
        let each =
            |print: &dyn Fn(&Value) -> String| items.items().iter().map(print).collect::<String>();
        assert_same_as_whole(&each(&|item| format!("{item}\n")));
        assert_same_as_whole(&each(&|item| format!("---\n{}", to_yaml(item))));
        assert_same_as_whole(&format!("{list}\n{{\"broken\n"));
        assert_same_as_whole(&serde_json::to_string_pretty(&list).unwrap());
        let as_kubectl_prints = format!(
            "apiVersion: v1\nitems:\n{}kind: List\n---\na: 1\n b: 2\n",
            to_yaml(&items)
        );
        assert_same_as_whole(&as_kubectl_prints);
        assert_same_as_whole(&as_kubectl_prints.replace('\n', "\r\n"));
    }
}
