//! `admitc test`.

mod coverage;
mod replay;

use std::collections::HashSet;

use super::arguments::{Findings, Settings, Test};
use super::load::{Loaded, load};
use super::terminal::{self, BAD, GOOD, counted, plain};
use super::{Status, Stop, files, reports, snapshots};
use crate::diagnostic::Diagnostic;
use crate::project::{Builds, Depth, Inputs, Project, listed, shown};
use crate::verify::TestResult;

pub(super) fn run(arguments: &Test, settings: &Settings) -> Result<Status, Stop> {
    let mut loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let wants_coverage =
        arguments.coverage || arguments.lcov.is_some() || arguments.min_coverage.is_some();
    let mut builds = loaded.project.build_each(Depth::Test {
        filter: arguments.filter.as_deref().unwrap_or_default(),
        coverage: wants_coverage,
    });
    let sources = &loaded.project.sources;
    let has_errors = builds
        .iter()
        .any(|build| build.diagnostics.iter().any(Diagnostic::is_error));

    // What fails the run, though it is in no test and at no line.
    let mut problems = Vec::new();
    if !has_errors {
        problems = settle_snapshots(arguments, &loaded, &mut builds)?;
        if builds.oldest.tests.is_empty() {
            problems.push(no_tests(arguments));
        } else if arguments.server {
            replay::on_server(&loaded.config.gates, &mut builds)?;
        }
    } else if !arguments.update {
        snapshots::compare(&loaded, &mut builds)?;
    }
    let measured = (wants_coverage && !has_errors).then(|| coverage::measure(&builds));
    let build = builds.merged(&loaded.project);

    show(arguments, &verdicts(&loaded.project, &build.tests))?;
    warn_of_notes(&build.tests);
    let mut status = reports::findings(&loaded, &build, arguments.output)?;
    show(arguments, &totals(&build.tests))?;
    if let Some(measured) = measured {
        show(arguments, &coverage::report(sources, &measured))?;
        if let Some(path) = &arguments.lcov {
            files::replace(path, &reports::lcov(sources, &measured.counts))?;
        }
        if let Some(least) = arguments.min_coverage
            && coverage::percent(&measured.counts) < least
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
    builds: &mut Builds,
) -> Result<Vec<String>, Stop> {
    // Only a run of all tests can tell that none uses a snapshot.
    let orphans = match arguments.filter {
        None => snapshots::orphans(loaded, &arguments.paths, builds)?,
        Some(_) => Default::default(),
    };
    if arguments.update {
        snapshots::update(loaded, builds, &orphans)?;
        return Ok(Vec::new());
    }
    snapshots::compare(loaded, builds)?;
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

fn verdicts(project: &Project, tests: &[TestResult]) -> String {
    let mut text = String::new();
    for test in tests {
        let verdict = if test.failures.is_empty() {
            format!("{GOOD}ok  {GOOD:#}")
        } else {
            format!("{BAD}FAIL{BAD:#}")
        };
        let file = plain(project.sources.name(test.name.span.file));
        text += &format!("{verdict} {file}: {}", plain(&test.name.text));
        let failing = reports::releases_of(&test.failures);
        if !failing.is_empty() && failing.len() <= project.later_releases.len() {
            text += &format!(" (on Kubernetes {})", listed(&failing));
        }
        text.push('\n');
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
