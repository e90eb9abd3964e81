//! Diagnostics as text for a terminal.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::{Diagnostic, Sources, Span};

/// How much of a line is shown on either side of a span, and how much of the span itself.
const MARGIN: usize = 200;
const MAX_MESSAGE_CHARS: usize = 600;
const MAX_DETAIL_LINES: usize = 80;

fn shortened(text: &str) -> String {
    match text.char_indices().nth(MAX_MESSAGE_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

fn snippet<'a>(
    sources: &'a Sources,
    span: Span,
    kind: AnnotationKind,
    label: Option<&'a str>,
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
    let annotation = kind.span(start - from..end - from).label(label);
    Snippet::source(&text[from..to])
        .path(sources.name(span.file))
        .line_start(sources.line(span))
        .annotation(annotation)
}

impl Diagnostic {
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
        let mut group = title.element(snippet(sources, self.span, AnnotationKind::Primary, None));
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
                .map(|help| Level::HELP.message(shortened(&help.text))),
        );
        Renderer::styled().render(&[group]) + "\n\n"
    }
}
