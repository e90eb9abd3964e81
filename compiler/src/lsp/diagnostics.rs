//! Diagnostics, and the quick fixes that their suggestions give.

use serde_json::{Value as Json, json};

use super::{View, positions};
use crate::diagnostic::{Diagnostic, Span};
use crate::project::Depth;
use crate::syntax::Item;

const SUGGESTION: &str = "did you mean `";

fn convert(view: &View, found: &Diagnostic) -> Option<Json> {
    let sources = &view.project.sources;
    let mut related: Vec<(Span, &str)> = found
        .related
        .iter()
        .map(|(span, label)| (*span, label.as_str()))
        .collect();
    // A mistake in another file is shown where this one uses that file.
    let span = if found.span.file == view.file {
        found.span
    } else {
        let items = view.project.units.last()?.module.items.iter();
        let names: Vec<_> = items
            .filter_map(|item| {
                if let Item::Import(name) | Item::Schema(name) | Item::Use(name) = item {
                    Some(name)
                } else {
                    None
                }
            })
            .collect();
        let naming = names
            .iter()
            .find(|name| {
                sources
                    .name(found.span.file)
                    .contains(name.text.trim_start_matches("./"))
            })
            .or(names.first())
            .map(|name| name.span);
        let here = related
            .iter()
            .map(|(span, _)| *span)
            .find(|span| span.file == view.file)
            .or(naming);
        related.push((found.span, "the mistake is here"));
        here.unwrap_or(Span::new(view.file, 0..0))
    };
    let lines = [found.message.clone()]
        .into_iter()
        .chain(found.details.clone())
        .chain(found.help.iter().map(|help| format!("help: {help}")));
    let related: Vec<Json> = related
        .into_iter()
        .map(|(span, label)| json!({"location": positions::location(sources, span), "message": label}))
        .collect();
    Some(json!({
        "range": positions::range(view.text(), span.start..span.end), "severity": if found.is_error() { 1 } else { 2 }, "source": "admitc",
        "code": found.code.name(), "message": lines.collect::<Vec<_>>().join("\n"), "relatedInformation": related,
    }))
}

pub(super) fn of(view: Result<View, String>, depth: Depth<'_>) -> Vec<Json> {
    let view = match view {
        Ok(view) => view,
        Err(message) => {
            return vec![
                json!({"range": positions::range("", 0..0), "severity": 1, "source": "admitc", "message": message}),
            ];
        }
    };
    let build = view.project.build(depth);
    build
        .diagnostics
        .iter()
        .chain(build.tests.iter().flat_map(|test| &test.failures))
        .filter_map(|found| convert(&view, found))
        .collect()
}

pub(super) fn quick_fixes(uri: &str, text: &str, params: &Json) -> Json {
    let fix = |diagnostic: &Json| {
        let is_elsewhere = diagnostic
            .get("relatedInformation")
            .is_some_and(|related| related.to_string().contains("the mistake is here"));
        let (_, help) = diagnostic
            .get("message")?
            .as_str()?
            .rsplit_once("\nhelp: ")
            .filter(|_| !is_elsewhere)?;
        let suggestion = help.strip_prefix(SUGGESTION)?.split('`').next()?;
        let mut range = positions::offsets(text, diagnostic.get("range")?);
        // The quotes of a string stay, and so does the kind before a subresource.
        let written = text.get(range.clone())?;
        if written.len() > 1 && written.starts_with(['"', '\'']) {
            range = range.start + 1..range.end - 1;
        } else if let Some(slash) = written
            .find('/')
            .filter(|_| suggestion.starts_with(char::is_lowercase))
        {
            range.start += slash + 1;
        }
        let edit = json!({"changes": {uri: [{"range": positions::range(text, range), "newText": suggestion}]}});
        Some(
            json!({"title": format!("Change to `{suggestion}`"), "kind": "quickfix", "isPreferred": true, "diagnostics": [diagnostic], "edit": edit}),
        )
    };
    params
        .pointer("/context/diagnostics")
        .and_then(Json::as_array)
        .into_iter()
        .flatten()
        .filter_map(fix)
        .collect()
}
