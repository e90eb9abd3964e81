//! Takes a stream of objects, and gives pieces of text that can be parsed apart, so that memory
//! does not grow with the input.

use std::io::Read;
use std::sync::OnceLock;

use super::boundaries::{Cut, OpenList, last_document};
use super::text::StreamDecoder;
use super::{Document, ReadError, locate, read_documents};

/// Small, so that a chunk's values are still in the processor's cache when they are evaluated.
const CHUNK_BYTES: usize = 6 << 10;
/// The server takes requests up to 3 MB.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;
/// A `List` past this size is read item by item.
const MAX_WHOLE_LIST_BYTES: usize = 1 << 20;

pub(crate) struct Chunk {
    pub(crate) text: String,
    /// What to add to a line number in the text. It is negative if more lines were put in front
    /// than came before.
    shift: isize,
    /// Their offsets, once a line is asked for.
    line_ends: OnceLock<Vec<usize>>,
}

impl Chunk {
    pub(crate) fn documents(&self) -> impl Iterator<Item = Result<Document, ReadError>> {
        let documents = read_documents(&self.text).into_iter();
        documents.map(|found| found.map_err(|error| self.in_stream(error)))
    }

    pub(crate) fn line_of(&self, document: &Document) -> usize {
        if !document.path.is_empty() {
            return self.line_at(locate(&self.text, document, &[]).start);
        }
        // Parsing the document again would take longer than admitting it.
        let lines = self.text[document.range.clone()].split_inclusive('\n');
        let blank =
            lines.take_while(|line| matches!(line.trim_start().chars().next(), None | Some('#')));
        self.line_at(document.range.start + blank.map(str::len).sum::<usize>())
    }

    /// A warning about a blank in the document that was read as text. `name` is the stream's.
    pub(crate) fn blank_warning(&self, name: &str, document: &Document) -> Option<String> {
        let blank = document.misread_blank(&self.text)?;
        let line = self.line_at(blank.bytes().start);
        Some(format!(
            "{name}:{line}: {}; {}",
            blank.effect(),
            blank.help()
        ))
    }

    fn line_at(&self, offset: usize) -> usize {
        let find = || memchr::memchr_iter(b'\n', self.text.as_bytes()).collect();
        let ends = self.line_ends.get_or_init(find);
        (ends.partition_point(|end| *end < offset) + 1).saturating_add_signed(self.shift)
    }

    fn in_stream(&self, error: ReadError) -> ReadError {
        ReadError {
            line: error.line.saturating_add_signed(self.shift),
            ..error
        }
    }
}

pub(crate) struct Chunks<R> {
    /// None once it has ended.
    reader: Option<R>,
    decoder: StreamDecoder,
    /// What has been read, and is in no chunk yet.
    buffer: String,
    /// The lines before the buffer.
    shift: isize,
    /// The list that the buffer starts in.
    list: Option<OpenList>,
}

fn line_ends(text: &str) -> isize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as isize
}

impl<R: Read> Iterator for Chunks<R> {
    type Item = Result<Chunk, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        let chunk = self.next_chunk().transpose()?;
        Some(
            chunk.and_then(|chunk| match self.decoder.check(&chunk.text) {
                Ok(()) => Ok(chunk),
                Err(error) => Err(chunk.in_stream(error)),
            }),
        )
    }
}

impl<R: Read> Chunks<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            reader: Some(reader),
            decoder: StreamDecoder::new(),
            buffer: String::new(),
            shift: 0,
            list: None,
        }
    }

    fn next_chunk(&mut self) -> Result<Option<Chunk>, ReadError> {
        self.read((2 * CHUNK_BYTES).saturating_sub(self.buffer.len()))?;
        loop {
            if let Some(chunk) = self.cut() {
                return Ok(Some(chunk));
            }
            if self.reader.is_none() {
                return Ok(None);
            }
            let length = self.buffer.len();
            if self.list.is_none()
                && length >= MAX_WHOLE_LIST_BYTES
                && let Some(list) = OpenList::at_start_of(&self.buffer)
            {
                self.discard(list.opening.len());
                self.list = Some(list);
            } else if length >= MAX_DOCUMENT_BYTES {
                return Err(self.give_up(format!(
                    "this document is larger than the limit of {} MB, so the rest was not read",
                    MAX_DOCUMENT_BYTES >> 20
                )));
            } else {
                // Doubling keeps the searches for a cut linear in all.
                self.read(length.max(CHUNK_BYTES).min(MAX_DOCUMENT_BYTES - length))?;
            }
        }
    }

    fn read(&mut self, wanted: usize) -> Result<(), ReadError> {
        let Some(reader) = &mut self.reader else {
            return Ok(());
        };
        let mut bytes = Vec::with_capacity(wanted);
        if let Err(error) = reader.take(wanted as u64).read_to_end(&mut bytes) {
            return Err(self.give_up(error.to_string()));
        }
        if !bytes.is_empty() {
            self.buffer += &self.decoder.decode(&bytes);
        }
        if bytes.len() < wanted {
            self.buffer += &self.decoder.decode(&[]);
            self.reader = None;
        }
        Ok(())
    }

    /// Ends the stream, with an error at the line that the buffer starts at.
    fn give_up(&mut self, message: String) -> ReadError {
        self.reader = None;
        self.buffer = String::new();
        self.list = None;
        let line = 1_usize.saturating_add_signed(self.shift);
        ReadError { line, message }
    }

    /// None if more has to be read first, or nothing is left.
    fn cut(&mut self) -> Option<Chunk> {
        if let Some(list) = self.list.take() {
            return self.cut_items(list);
        }
        let end = match self.reader {
            Some(_) => last_document(&self.buffer)?,
            None if self.buffer.is_empty() => return None,
            None => self.buffer.len(),
        };
        Some(self.take_chunk("", end, ""))
    }

    /// A run of items becomes a list of its own.
    fn cut_items(&mut self, list: OpenList) -> Option<Chunk> {
        match list.cut(&self.buffer, CHUNK_BYTES) {
            Some(Cut::Between { end, next }) => {
                let chunk = self.take_chunk(&list.short_opening, end, list.closing());
                self.discard(next - end);
                self.list = Some(list);
                Some(chunk)
            }
            Some(Cut::AfterLast { end }) => {
                let chunk = self.take_chunk(&list.short_opening, end, list.closing());
                // What is left reads as an empty list.
                self.shift -= line_ends(&list.opening);
                self.buffer.insert_str(0, &list.opening);
                Some(chunk)
            }
            None if self.reader.is_none() => {
                Some(self.take_chunk(&list.short_opening, self.buffer.len(), ""))
            }
            None => {
                self.list = Some(list);
                None
            }
        }
    }

    fn take_chunk(&mut self, before: &str, end: usize, after: &str) -> Chunk {
        let chunk = Chunk {
            text: [before, self.buffer.split_at(end).0, after].concat(),
            shift: self.shift - line_ends(before),
            line_ends: OnceLock::new(),
        };
        self.discard(end);
        chunk
    }

    fn discard(&mut self, end: usize) {
        self.shift += line_ends(self.buffer.drain(..end).as_str());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::{Value, object, to_yaml};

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

    /// It has all that looks like a place to cut, and is none.
    fn item(number: i32) -> Value {
        object! {
            "kind" => "A",
            "n" => number,
            "text" => "\"},\\\n- x\n---\n".repeat(60),
            "items" => vec![Value::from(1)],
        }
    }

    #[test]
    fn every_layout_reads_as_it_does_whole() {
        let items: Value = (0..2500).map(item).collect();
        let list = object! { "apiVersion" => "v1", "items" => items.clone(), "kind" => "List" };
        let mut json_lines = String::new();
        let mut documents = String::new();
        for item in items.items() {
            json_lines += &format!("{item}\n");
            documents += &format!("---\n{}", to_yaml(item));
        }
        assert_same_as_whole(&json_lines);
        assert_same_as_whole(&documents);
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
