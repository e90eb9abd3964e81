//! Diagnostics for programs: JSON Lines, GitHub's annotations and SARIF.

use std::collections::BTreeSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value as Json, json};

use crate::cli::explain::Explanation;
use crate::cli::terminal::harmless_argument;
use crate::diagnostic::{Code, Diagnostic, Sources, Span};

const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

/// A span in lines and columns, counted from one.
struct Region<'a> {
    file: &'a str,
    line: usize,
    column: usize,
    end_line: usize,
    end_column: usize,
}

impl<'a> Region<'a> {
    fn of(sources: &'a Sources, span: Span) -> Self {
        let (line, column) = sources.position(span.file, span.start);
        let (end_line, end_column) = sources.position(span.file, span.end);
        Self {
            file: sources.name(span.file),
            line,
            column,
            end_line,
            end_column,
        }
    }
}

fn severity(code: Code) -> &'static str {
    if code.is_error() { "error" } else { "warning" }
}

/// The message with its details and help.
fn full_text(found: &Diagnostic) -> String {
    let mut lines = vec![found.message.clone()];
    lines.extend_from_slice(&found.details);
    if let Some(help) = &found.help {
        lines.push(format!("help: {help}"));
    }
    lines.join("\n")
}

pub(super) fn json_lines(sources: &Sources, all: &[&Diagnostic]) -> String {
    let mut text = String::new();
    for found in all {
        let related: Vec<Json> = found
            .related
            .iter()
            .map(|(span, label)| with_region(json!({"message": label}), sources, *span))
            .collect();
        let mut fields = json!({
            "code": found.code.name(),
            "severity": severity(found.code),
            "message": found.message,
            "help": found.help.as_ref().map(|help| &help.text),
            "details": found.details,
            "related": related,
        });
        if let Json::Object(fields) = &mut fields
            && !found.releases.is_empty()
        {
            fields.insert("releases".into(), json!(found.releases));
        }
        text += &format!("{}\n", with_region(fields, sources, found.span));
    }
    text
}

fn with_region(mut object: Json, sources: &Sources, span: Span) -> Json {
    let region = Region::of(sources, span);
    if let Json::Object(fields) = &mut object {
        fields.insert("file".into(), region.file.into());
        fields.insert("line".into(), region.line.into());
        fields.insert("column".into(), region.column.into());
        fields.insert("endLine".into(), region.end_line.into());
        fields.insert("endColumn".into(), region.end_column.into());
    }
    object
}

pub(super) fn annotations(sources: &Sources, all: &[&Diagnostic]) -> String {
    let mut text = String::new();
    for found in all {
        let region = Region::of(sources, found.span);
        // GitHub takes columns only for a single line.
        let end = if region.line == region.end_line {
            format!("col={},endColumn={}", region.column, region.end_column)
        } else {
            format!("endLine={}", region.end_line)
        };
        text += &format!(
            "::{} file={},line={},{end},title={}::{}\n",
            severity(found.code),
            escape_property(region.file),
            region.line,
            found.code.name(),
            escape_data(&full_text(found))
        );
    }
    text
}

fn escape_data(text: &str) -> String {
    let escaped = text
        .replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A");
    harmless_argument(&escaped)
}

fn escape_property(text: &str) -> String {
    escape_data(text).replace(':', "%3A").replace(',', "%2C")
}

pub(super) fn sarif(sources: &Sources, all: &[&Diagnostic]) -> String {
    let codes: BTreeSet<Code> = all.iter().map(|found| found.code).collect();
    let rules: Vec<Json> = codes.into_iter().map(sarif_rule).collect();
    let results: Vec<Json> = all
        .iter()
        .map(|found| sarif_result(sources, found))
        .collect();
    let driver = json!({"name": "admitc", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "columnKind": "unicodeCodePoints",
            "results": results,
        }],
    });
    format!("{log:#}\n")
}

fn sarif_rule(code: Code) -> Json {
    let mut rule = json!({
        "id": code.name(),
        "name": format!("{code:?}"),
        "defaultConfiguration": {"level": severity(code)},
    });
    if let (Some(explanation), Json::Object(fields)) = (Explanation::of(code), &mut rule) {
        let help = json!({"text": explanation.text(), "markdown": explanation.markdown()});
        fields.insert(
            "shortDescription".into(),
            json!({"text": explanation.title}),
        );
        fields.insert(
            "fullDescription".into(),
            json!({"text": explanation.summary()}),
        );
        fields.insert("help".into(), help);
    }
    rule
}

fn sarif_result(sources: &Sources, found: &Diagnostic) -> Json {
    let mut related = Vec::new();
    for (id, (span, label)) in found.related.iter().enumerate() {
        related.push(json!({
            "id": id,
            "physicalLocation": sarif_location(sources, *span),
            "message": {"text": label},
        }));
    }
    let mut result = json!({
        "ruleId": found.code.name(),
        "level": severity(found.code),
        "message": {"text": full_text(found)},
        "locations": [{"physicalLocation": sarif_location(sources, found.span)}],
        "relatedLocations": related,
    });
    if let Json::Object(fields) = &mut result
        && !found.releases.is_empty()
    {
        fields.insert("properties".into(), json!({"releases": found.releases}));
    }
    result
}

fn sarif_location(sources: &Sources, span: Span) -> Json {
    let region = Region::of(sources, span);
    let uri = utf8_percent_encode(&region.file.replace('\\', "/"), IN_URI).to_string();
    json!({
        "artifactLocation": {"uri": uri},
        "region": {
            "startLine": region.line,
            "startColumn": region.column,
            "endLine": region.end_line,
            "endColumn": region.end_column,
        },
    })
}
