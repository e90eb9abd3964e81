//! Diagnostics as text for a terminal.

use annotate_snippets::{AnnotationKind, Level, Origin, Renderer, Snippet};

use super::{Code, Diagnostic, Sources, Span};
use crate::object::one_line;

/// How much of a line is shown on either side of a span, and how much of the span itself.
const MARGIN: usize = 200;
const MAX_MESSAGE_CHARS: usize = 600;
const MAX_DETAIL_LINES: usize = 80;

/// On one line, too.
fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => one_line(&text[..end]) + "…",
        None => one_line(text),
    }
}

fn shortened_lines(text: &str) -> String {
    text.lines().map(shortened).collect::<Vec<_>>().join("\n")
}

fn snippet<'a>(
    sources: &'a Sources,
    span: Span,
    kind: AnnotationKind,
    label: Option<&str>,
) -> Snippet<'a, annotate_snippets::Annotation<'a>> {
    let text = sources.text(span.file);
    let boundary = |offset: usize| {
        (0..=offset.min(text.len()))
            .rev()
            .find(|at| text.is_char_boundary(*at))
            .unwrap_or(0)
    };
    let start = boundary(span.start);
    let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
    let line_end = start + text[start..].lines().next().unwrap_or_default().len();
    let end = boundary(span.end.clamp(start, line_end).min(start + MARGIN));
    let (from, to) = (
        boundary(line_start.max(start.saturating_sub(MARGIN))),
        boundary(line_end.min(end + MARGIN)),
    );
    let annotation = kind
        .span(start - from..end - from)
        .label(label.map(one_line));
    Snippet::source(&text[from..to])
        .path(one_line(sources.name(span.file)))
        .line_start(sources.line(span))
        .annotation(annotation)
}

impl Diagnostic {
    /// Broken YAML has no structure to go by, so any mention counts.
    fn may_point_at_secret(&self, sources: &Sources) -> bool {
        let text = sources.text(self.span.file);
        matches!(self.code, Code::BadDocument | Code::MisreadBlank)
            && (text.contains("Secret") || text.contains("stringData"))
    }

    /// With colour codes, which the output stream strips where they are not wanted.
    pub(crate) fn render(&self, sources: &Sources) -> String {
        let level = if self.is_error() {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let title = level
            .primary_title(shortened(&self.message))
            .id(self.code.name());
        let mut group = if self.may_point_at_secret(sources) {
            let origin =
                Origin::path(one_line(sources.name(self.span.file))).line(sources.line(self.span));
            let note = "the line is not shown, since the file may hold a Secret";
            title.element(origin).element(Level::NOTE.message(note))
        } else {
            title.element(snippet(sources, self.span, AnnotationKind::Primary, None))
        };
        for (span, label) in &self.related {
            group = group.element(snippet(
                sources,
                *span,
                AnnotationKind::Context,
                Some(label),
            ));
        }
        for detail in &self.details {
            let mut lines: Vec<String> = detail
                .trim_end()
                .lines()
                .take(MAX_DETAIL_LINES + 1)
                .map(shortened)
                .collect();
            if let Some(last) = lines.get_mut(MAX_DETAIL_LINES) {
                "…".clone_into(last);
            }
            group = group.element(Level::NOTE.message(lines.join("\n")));
        }
        let group = group.elements(
            self.help
                .iter()
                .map(|help| Level::HELP.message(shortened_lines(&help.text))),
        );
        Renderer::styled().render(&[group]) + "\n\n"
    }
}
