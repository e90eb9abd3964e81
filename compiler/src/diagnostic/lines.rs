//! Takes a byte offset into a text, and gives its line and column without reading up to it.

use std::ops::Range;

/// So many bytes at most are counted for a column, however long its line is.
const BLOCK_BYTES: usize = 256;

/// Its methods take the text that it was made of.
#[derive(Debug)]
pub(crate) struct LineIndex {
    line_starts: Vec<usize>,
    /// The width of all the text before each block.
    before_block: Vec<Width>,
}

/// The length of some text, in both of the units that columns are counted in.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Width {
    pub(crate) chars: usize,
    pub(crate) utf16_units: usize,
}

impl Width {
    /// A character counts at its first byte, so the bytes may be cut anywhere.
    fn plus(mut self, bytes: &[u8]) -> Self {
        for byte in bytes {
            let starts_char = !matches!(byte, 0x80..0xc0);
            let takes_two_units = *byte >= 0xf0;
            self.chars += usize::from(starts_char);
            self.utf16_units += usize::from(starts_char) + usize::from(takes_two_units);
        }
        self
    }
}

impl LineIndex {
    pub(crate) fn new(text: &str) -> Self {
        let mut line_starts = vec![0];
        line_starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
        let mut width = Width::default();
        let mut before_block = vec![width];
        for block in text.as_bytes().chunks(BLOCK_BYTES) {
            width = width.plus(block);
            before_block.push(width);
        }
        Self {
            line_starts,
            before_block,
        }
    }

    /// Counted from zero.
    pub(crate) fn line(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) - 1
    }

    /// With its line end. A line past the last one is empty, at the end of the text.
    pub(crate) fn bytes_of_line(&self, text: &str, line: usize) -> Range<usize> {
        let start_of = |line| self.line_starts.get(line).copied().unwrap_or(text.len());
        start_of(line)..start_of(line.saturating_add(1))
    }

    /// The width of what stands before the offset in its line.
    pub(crate) fn column(&self, text: &str, offset: usize) -> Width {
        let offset = text.floor_char_boundary(offset);
        let line_start = self.bytes_of_line(text, self.line(offset)).start;
        let [start, end] = [line_start, offset].map(|at| self.width_before(text, at));
        Width {
            chars: end.chars - start.chars,
            utf16_units: end.utf16_units - start.utf16_units,
        }
    }

    #[expect(
        clippy::indexing_slicing,
        reason = "the offset is within the text, and there is a width for each block and the end"
    )]
    fn width_before(&self, text: &str, offset: usize) -> Width {
        let block = offset / BLOCK_BYTES;
        self.before_block[block].plus(&text.as_bytes()[block * BLOCK_BYTES..offset])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_offset_is_where_counting_from_the_start_puts_it() {
        let long = format!("a\n\n{}\r\nb", "é😀x€".repeat(200));
        for text in ["", "\n", &"x".repeat(BLOCK_BYTES), &long] {
            let index = LineIndex::new(text);
            for offset in 0..text.len() + 2 {
                let before = &text[..text.floor_char_boundary(offset)];
                let line = before.rsplit('\n').next().unwrap();
                let expected = Width {
                    chars: line.chars().count(),
                    utf16_units: line.encode_utf16().count(),
                };
                assert_eq!(index.line(offset), before.matches('\n').count());
                assert_eq!(index.column(text, offset), expected);
            }
        }
    }
}
