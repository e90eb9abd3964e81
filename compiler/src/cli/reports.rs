//! Diagnostics and test results, for people and for CI.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;

use super::arguments::Findings;
use super::load::Loaded;
use super::terminal::{self, counted};
use super::{Status, Stop};
use crate::diagnostic::{Code, Diagnostic, Sources, Span};
use crate::emit::Templates;
use crate::object::{Value, object};
use crate::project::Build;
use crate::verify::{Mark, TestResult};

/// A terminal full of errors helps nobody. The other formats give all.
const MAX_SHOWN: usize = 100;
const IN_URI: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'/')
    .remove(b'.')
    .remove(b'-')
    .remove(b'_');

fn severity(found: &Diagnostic) -> &'static str {
    if found.is_error() { "error" } else { "warning" }
}

/// The message with its details and help.
fn full_text(found: &Diagnostic) -> String {
    [found.message.clone()]
        .into_iter()
        .chain(found.details.clone())
        .chain(found.help.iter().map(|help| format!("help: {help}")))
        .collect::<Vec<_>>()
        .join("\n")
}

fn bounds(sources: &Sources, span: Span) -> [(usize, usize); 2] {
    [span.start, span.end].map(|offset| sources.position(span.file, offset))
}

fn json_line(sources: &Sources, found: &Diagnostic) -> String {
    let place = |span: Span, mut fields: serde_json::Value| {
        let [(line, column), (end_line, end_column)] = bounds(sources, span);
        let own = json!({"file": sources.name(span.file), "line": line, "column": column, "endLine": end_line, "endColumn": end_column});
        fields
            .as_object_mut()
            .into_iter()
            .for_each(|fields| fields.extend(own.as_object().cloned().unwrap_or_default()));
        fields
    };
    let related: Vec<_> = found
        .related
        .iter()
        .map(|(span, label)| place(*span, json!({"message": label})))
        .collect();
    let fields = json!({"code": found.code.name(), "severity": severity(found), "message": found.message, "help": found.help.as_ref().map(|help| &help.text), "details": found.details, "related": related});
    format!("{}\n", place(found.span, fields))
}

fn annotation(sources: &Sources, found: &Diagnostic) -> String {
    let data = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = data(sources.name(found.span.file))
        .replace(':', "%3A")
        .replace(',', "%2C");
    let [(line, column), (end_line, end_column)] = bounds(sources, found.span);
    let end = if line == end_line {
        format!("col={column},endColumn={end_column}")
    } else {
        format!("endLine={end_line}")
    };
    format!(
        "::{} file={file},line={line},{end},title={}::{}\n",
        severity(found),
        found.code.name(),
        data(&full_text(found))
    )
}

fn sarif(sources: &Sources, all: &[&Diagnostic]) -> String {
    let location = |span: Span| {
        let [(line, column), (end_line, end_column)] = bounds(sources, span);
        let uri =
            utf8_percent_encode(&sources.name(span.file).replace('\\', "/"), IN_URI).to_string();
        json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column, "endLine": end_line, "endColumn": end_column}})
    };
    let result = |found: &&Diagnostic| {
        let related = found.related.iter().enumerate().map(
            |(id, (span, label))| json!({"id": id, "physicalLocation": location(*span), "message": {"text": label}}),
        );
        json!({
            "ruleId": found.code.name(), "level": severity(found), "message": {"text": full_text(found)},
            "locations": [{"physicalLocation": location(found.span)}], "relatedLocations": related.collect::<Vec<_>>(),
        })
    };
    let codes = Code::ALL
        .iter()
        .filter(|code| all.iter().any(|found| found.code == **code));
    let rules: Vec<_> = codes
        .map(|code| json!({"id": code.name(), "name": format!("{code:?}")}))
        .collect();
    let run = json!({
        "tool": {"driver": {"name": "admitc", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "columnKind": "unicodeCodePoints", "results": all.iter().map(result).collect::<Vec<_>>(),
    });
    format!(
        "{:#}\n",
        json!({"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]})
    )
}

/// Prints the diagnostics and the failures of tests, and gives the status that they call for.
pub(super) fn findings(loaded: &Loaded, build: &Build, format: Findings) -> Result<Status, Stop> {
    let sources = &loaded.project.sources;
    let all: Vec<&Diagnostic> = build
        .diagnostics
        .iter()
        .chain(build.tests.iter().flat_map(|test| &test.failures))
        .collect();
    let errors = all.iter().filter(|found| found.is_error()).count();
    match format {
        Findings::Text => all
            .iter()
            .take(MAX_SHOWN)
            .for_each(|found| terminal::tell(&found.render(sources))),
        Findings::Json => terminal::print(
            &all.iter()
                .map(|found| json_line(sources, found))
                .collect::<String>(),
        )?,
        Findings::Github => terminal::print(
            &all.iter()
                .map(|found| annotation(sources, found))
                .collect::<String>(),
        )?,
        Findings::Sarif => terminal::print(&sarif(sources, &all))?,
    }
    if !all.is_empty() {
        let first = all.first().map_or("", |found| found.code.name());
        terminal::tell(&format!(
            "{}, {}; `admitc explain {first}` tells more\n",
            counted(errors, "error"),
            counted(all.len() - errors, "warning")
        ));
    }
    Ok(
        match errors > 0 || (loaded.config.deny_warnings && !all.is_empty()) {
            _ if all.iter().any(|found| {
                found.code == Code::BadDocument
                    && loaded
                        .project
                        .handwritten
                        .iter()
                        .any(|input| input.file == found.span.file)
            }) =>
            {
                Status::Unusable
            }
            true => Status::Finding,
            false => Status::Fine,
        },
    )
}

/// An error outside any test is a failed case too, or CI would show a run that did not compile as green.
pub(super) fn junit(sources: &Sources, build: &Build) -> Result<String, String> {
    let errors = build
        .diagnostics
        .iter()
        .filter(|found| found.is_error())
        .map(|found| (found.code.name(), found.span, std::slice::from_ref(found)));
    let mut suites: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for (name, span, failures) in build
        .tests
        .iter()
        .map(|TestResult { name, failures, .. }| {
            (name.text.as_str(), name.span, failures.as_slice())
        })
        .chain(errors)
    {
        let report: String = failures
            .iter()
            .map(|failure| anstream::adapter::strip_str(&failure.render(sources)).to_string())
            .collect();
        let message = failures.first().map_or("", |failure| &failure.message);
        suites
            .entry(sources.name(span.file))
            .or_default()
            .push(object! { "name" => name, "line" => sources.line(span), "message" => message, "report" => report });
    }
    let failures = |cases: &Vec<Value>| {
        cases
            .iter()
            .filter(|case| !case.field("message").is_zero())
            .count()
    };
    let context = object! {
        "tests" => suites.values().map(Vec::len).sum::<usize>(),
        "failures" => suites.values().map(failures).sum::<usize>(),
        "suites" => suites.iter().map(|(file, cases)| object! { "file" => *file, "failures" => failures(cases), "cases" => cases.clone() }).collect::<Value>(),
    };
    Templates::default().render("reports/junit.xml", &context)
}

pub(super) fn lcov(sources: &Sources, counts: &BTreeMap<(Span, Mark), usize>) -> String {
    let all: Vec<_> = counts.iter().collect();
    let mut text = String::new();
    for points in all.chunk_by(|((a, _), _), ((b, _), _)| a.file == b.file) {
        let (mut lines, mut branches): (BTreeMap<usize, usize>, Vec<_>) = Default::default();
        for ((span, mark), count) in points {
            match mark {
                Mark::Statement => drop(
                    lines
                        .entry(sources.line(*span))
                        .and_modify(|least| *least = (**count).min(*least))
                        .or_insert(**count),
                ),
                Mark::Branch(outcome) => branches.push((
                    sources.position(span.file, span.start),
                    usize::from(!outcome),
                    **count,
                )),
            }
        }
        for ((line, _), ..) in &branches {
            lines.entry(*line).or_insert_with(|| {
                branches
                    .iter()
                    .filter(|((own, _), ..)| own == line)
                    .map(|(.., count)| *count)
                    .max()
                    .unwrap_or(0)
            });
        }
        text.extend(
            points
                .first()
                .map(|((span, _), _)| format!("SF:{}\n", sources.name(span.file))),
        );
        text.extend(branches.iter().map(|((line, column), branch, count)| {
            format!("BRDA:{line},{column},{branch},{count}\n")
        }));
        text += &format!(
            "BRF:{}\nBRH:{}\n",
            branches.len(),
            branches.iter().filter(|(.., count)| *count > 0).count()
        );
        text.extend(
            lines
                .iter()
                .map(|(line, count)| format!("DA:{line},{count}\n")),
        );
        text += &format!(
            "LF:{}\nLH:{}\nend_of_record\n",
            lines.len(),
            lines.values().filter(|count| **count > 0).count()
        );
    }
    text
}
