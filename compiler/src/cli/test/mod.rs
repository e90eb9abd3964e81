//! `admitc test`.

mod coverage;
mod replay;

use std::collections::HashSet;

use super::arguments::{Findings, Settings, Test};
use super::load::{Loaded, load};
use super::terminal::{self, BAD, GOOD, counted, plain};
use super::{Status, Stop, files, reports, snapshots};
use crate::diagnostic::{Diagnostic, Sources};
use crate::project::{Depth, Inputs, shown};
use crate::verify::{self, TestResult};

pub(super) fn run(arguments: &Test, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let sources = &loaded.project.sources;
    let wants_coverage =
        arguments.coverage || arguments.lcov.is_some() || arguments.min_coverage.is_some();
    let mut build = loaded.project.build(Depth::Test {
        filter: arguments.filter.as_deref().unwrap_or_default(),
        coverage: wants_coverage,
    });
    let has_errors = build.diagnostics.iter().any(Diagnostic::is_error);

    // What fails the run, though it is in no test and at no line.
    let mut problems = Vec::new();
    if !has_errors {
        problems = settle_snapshots(arguments, &loaded, &mut build.tests)?;
        if build.tests.is_empty() {
            problems.push(no_tests(arguments));
        } else if arguments.server {
            replay::on_server(&loaded.project, &mut build)?;
        }
    } else if !arguments.update {
        snapshots::compare(&loaded, &mut build.tests)?;
    }

    show(arguments, &verdicts(sources, &build.tests))?;
    warn_of_notes(&build.tests);
    let mut status = reports::findings(&loaded, &build, arguments.output)?;
    show(arguments, &totals(&build.tests))?;
    if wants_coverage && !has_errors {
        let counts = verify::coverage(&build.compiled, &build.suites, &build.tests);
        show(arguments, &coverage::report(sources, &counts))?;
        if let Some(path) = &arguments.lcov {
            files::replace(path, &reports::lcov(sources, &counts))?;
        }
        if let Some(least) = arguments.min_coverage
            && coverage::percent(&counts) < least
        {
            problems.push(format!("coverage is below the minimum of {least}%"));
        }
    }
    if let Some(path) = &arguments.junit {
        files::replace(path, &reports::junit(sources, &build)?)?;
    }
    for problem in problems {
        terminal::error(&problem);
        status = status.max(Status::Finding);
    }
    Ok(status)
}

/// Compares or updates the snapshots, and gives a problem for each that is left unused.
fn settle_snapshots(
    arguments: &Test,
    loaded: &Loaded,
    tests: &mut [TestResult],
) -> Result<Vec<String>, Stop> {
    // Only a run of all tests can tell that none uses a snapshot.
    let orphans = match arguments.filter {
        None => snapshots::orphans(loaded, &arguments.paths, tests)?,
        Some(_) => Default::default(),
    };
    if arguments.update {
        snapshots::update(loaded, tests, &orphans)?;
        return Ok(Vec::new());
    }
    snapshots::compare(loaded, tests)?;
    let problems = orphans.iter().map(|path| {
        let path = shown(path);
        format!("no test uses the snapshot `{path}`; `admitc test --update` removes it")
    });
    Ok(problems.collect())
}

fn no_tests(arguments: &Test) -> String {
    match &arguments.filter {
        Some(text) => format!("no test has {text:?} in its name"),
        None => "there are no tests; add a `test` block".to_owned(),
    }
}

/// Standard output holds one format only, so beside any other this goes to standard error.
fn show(arguments: &Test, text: &str) -> Result<(), Stop> {
    if arguments.output == Findings::Text {
        return terminal::print_styled(text);
    }
    terminal::tell(text);
    Ok(())
}

fn verdicts(sources: &Sources, tests: &[TestResult]) -> String {
    let mut text = String::new();
    for test in tests {
        let verdict = if test.failures.is_empty() {
            format!("{GOOD}ok  {GOOD:#}")
        } else {
            format!("{BAD}FAIL{BAD:#}")
        };
        let file = plain(sources.name(test.name.span.file));
        text += &format!("{verdict} {file}: {}\n", plain(&test.name.text));
    }
    text
}

/// Each note once, with the first test that it is about.
fn warn_of_notes(tests: &[TestResult]) {
    let mut noted = HashSet::new();
    for test in tests {
        for note in &test.notes {
            if noted.insert(note) {
                terminal::warn(&format!("test {:?}: {note}", test.name.text));
            }
        }
    }
}

fn totals(tests: &[TestResult]) -> String {
    let passed = tests.iter().filter(|test| test.failures.is_empty()).count();
    let failed = tests.len() - passed;
    format!(
        "{}: {passed} passed, {failed} failed\n",
        counted(tests.len(), "test")
    )
}
