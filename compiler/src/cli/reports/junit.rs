//! Test results as JUnit XML, with a suite for each file.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Sources, Span};
use crate::emit::Templates;
use crate::object::{Value, object};
use crate::project::Build;

struct JunitCase<'a> {
    name: &'a str,
    span: Span,
    failures: &'a [Diagnostic],
}

pub(crate) fn junit(sources: &Sources, build: &Build) -> Result<String, String> {
    let tests = build.tests.iter().map(|test| JunitCase {
        name: &test.name.text,
        span: test.name.span,
        failures: &test.failures,
    });
    // An error outside any test is a failed case too, or CI would show a run that did not compile
    // as green.
    let errors = build.diagnostics.iter().filter(|found| found.is_error());
    let errors = errors.map(|error| JunitCase {
        name: error.code.name(),
        span: error.span,
        failures: std::slice::from_ref(error),
    });
    let mut by_file: BTreeMap<&str, Vec<JunitCase<'_>>> = BTreeMap::new();
    for case in tests.chain(errors) {
        by_file
            .entry(sources.name(case.span.file))
            .or_default()
            .push(case);
    }

    let mut suites = Vec::new();
    for (file, cases) in &by_file {
        suites.push(object! {
            "file" => *file,
            "failures" => failed(cases),
            "cases" => cases.iter().map(|case| case.context(sources)).collect::<Value>(),
        });
    }
    let context = object! {
        "tests" => by_file.values().map(Vec::len).sum::<usize>(),
        "failures" => by_file.values().map(|cases| failed(cases)).sum::<usize>(),
        "suites" => suites,
    };
    Templates::default().render("reports/junit.xml", &context)
}

fn failed(cases: &[JunitCase<'_>]) -> usize {
    cases
        .iter()
        .filter(|case| !case.failures.is_empty())
        .count()
}

impl JunitCase<'_> {
    fn context(&self, sources: &Sources) -> Value {
        let mut report = String::new();
        for failure in self.failures {
            report.extend(anstream::adapter::strip_str(&failure.render(sources)));
        }
        object! {
            "name" => self.name,
            "line" => sources.line(self.span),
            "message" => self.failures.first().map_or("", |failure| &failure.message),
            "report" => report,
            "releases" => super::releases_of(self.failures).join(","),
        }
    }
}
