//! Errors and warnings as data, and the source text that they point into.

mod code;
mod help;
mod internal;
mod lines;
mod render;
mod reporter;
mod sentence;

use std::fmt::Display;
use std::ops::Range;
use std::sync::OnceLock;

pub(crate) use code::Code;
pub(crate) use help::Help;
pub(crate) use internal::InternalError;
pub(crate) use lines::LineIndex;
pub(crate) use reporter::Reporter;
pub(crate) use sentence::{Note, ReleaseSentence};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct FileId(usize);

/// Bytes of a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Span {
    pub(crate) file: FileId,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl Span {
    pub(crate) fn new(file: FileId, range: Range<usize>) -> Self {
        Self {
            file,
            start: range.start,
            end: range.end,
        }
    }

    pub(crate) fn to(self, last: Span) -> Self {
        Self {
            end: last.end,
            ..self
        }
    }

    /// Whether it points at nothing, as for what the compiler made up.
    pub(crate) fn is_unset(self) -> bool {
        self == Self::default()
    }

    pub(crate) fn contains(self, other: Span) -> bool {
        self.file == other.file && self.start <= other.start && other.end <= self.end
    }
}

#[derive(Debug)]
struct Source {
    name: String,
    text: String,
    /// Most files never have a diagnostic.
    lines: OnceLock<LineIndex>,
}

#[derive(Debug, Default)]
pub(crate) struct Sources(Vec<Source>);

impl Sources {
    pub(crate) fn add(&mut self, name: String, text: String) -> FileId {
        let lines = OnceLock::new();
        self.0.push(Source { name, text, lines });
        FileId(self.0.len() - 1)
    }

    pub(crate) fn name(&self, file: FileId) -> &str {
        self.0.get(file.0).map_or("", |source| &source.name)
    }

    pub(crate) fn text(&self, file: FileId) -> &str {
        self.0.get(file.0).map_or("", |source| &source.text)
    }

    pub(crate) fn excerpt(&self, span: Span) -> &str {
        self.text(span.file)
            .get(span.start..span.end)
            .unwrap_or_default()
    }

    /// The span's text on one line, short enough for a message.
    pub(crate) fn quote(&self, span: Span) -> String {
        let words: Vec<&str> = self.excerpt(span).split_whitespace().collect();
        format!("{:.120}", words.join(" "))
    }

    /// The index of [`Self::text`].
    pub(crate) fn lines(&self, file: FileId) -> &LineIndex {
        static OF_NO_TEXT: OnceLock<LineIndex> = OnceLock::new();
        let lines = self
            .0
            .get(file.0)
            .map_or(&OF_NO_TEXT, |source| &source.lines);
        lines.get_or_init(|| LineIndex::new(self.text(file)))
    }

    /// The line of the span's start, counted from one.
    pub(crate) fn line(&self, span: Span) -> usize {
        self.lines(span.file).line(span.start) + 1
    }

    /// The line and column of an offset, counted from one and in characters.
    pub(crate) fn position(&self, file: FileId, offset: usize) -> (usize, usize) {
        let lines = self.lines(file);
        let column = lines.column(self.text(file), offset);
        (lines.line(offset) + 1, column.chars + 1)
    }

    pub(crate) fn line_span(&self, file: FileId, line: usize) -> Span {
        let bytes = self
            .lines(file)
            .bytes_of_line(self.text(file), line.saturating_sub(1));
        let whole = Span::new(file, bytes);
        Span {
            end: whole.start + self.excerpt(whole).trim_ascii_end().len(),
            ..whole
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Diagnostic {
    pub(crate) code: Code,
    pub(crate) span: Span,
    pub(crate) message: String,
    /// What the message was made from, if it names the release that was checked.
    pub(crate) sentence: Option<ReleaseSentence>,
    /// Other places that bear on it.
    pub(crate) related: Vec<(Span, String)>,
    /// Longer evidence, such as a diff or an object.
    pub(crate) details: Vec<String>,
    pub(crate) help: Option<Help>,
    /// The Kubernetes releases that have it. Empty unless several were checked.
    pub(crate) releases: Vec<String>,
}

impl Diagnostic {
    pub(crate) fn new(code: Code, span: Span, message: impl Into<String>) -> Self {
        Self {
            code,
            span,
            message: message.into(),
            sentence: None,
            related: Vec::new(),
            details: Vec::new(),
            help: None,
            releases: Vec::new(),
        }
    }

    pub(crate) fn about(
        release: impl Display,
        code: Code,
        span: Span,
        sentence: ReleaseSentence,
    ) -> Self {
        let message = sentence.about(release);
        Self {
            sentence: Some(sentence),
            ..Self::new(code, span, message)
        }
    }

    pub(crate) fn help(self, help: impl Into<Help>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub(crate) fn related(mut self, span: Span, label: impl Into<String>) -> Self {
        self.related.push((span, label.into()));
        self
    }

    pub(crate) fn detail(mut self, detail: impl Into<String>) -> Self {
        self.details.push(detail.into());
        self
    }

    pub(crate) fn is_error(&self) -> bool {
        self.code.is_error()
    }
}
