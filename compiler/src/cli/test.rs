//! `admitc test`.

use super::arguments::{Findings, Settings, Test};
use super::load::{Inputs, Loaded, load};
use super::terminal::{self, BAD, GOOD, counted, plain};
use super::{Status, Stop, files, reports, snapshots};
use crate::diagnostic::{Code, Diagnostic};
use crate::project::{Build, Depth};
use crate::server::{Difference, Server, Verdict};
use crate::verify::{self, Mark};

pub(super) fn run(arguments: &Test, settings: &Settings) -> Result<Status, Stop> {
    let loaded = load(&arguments.paths, Inputs::Rules, settings)?;
    let sources = &loaded.project.sources;
    let coverage =
        arguments.coverage || arguments.lcov.is_some() || arguments.min_coverage.is_some();
    let mut build = loaded.project.build(Depth::Test {
        filter: arguments.filter.as_deref().unwrap_or_default(),
        coverage,
    });
    let has_errors = build.diagnostics.iter().any(Diagnostic::is_error);
    // Only a run of all tests can tell that none uses a snapshot.
    let mut orphans = if has_errors || arguments.filter.is_some() {
        Vec::new()
    } else {
        snapshots::orphans(&loaded, &arguments.paths, &build.tests)
    };
    if !arguments.update {
        snapshots::compare(&loaded, &mut build.tests);
    } else if !has_errors {
        snapshots::update(&loaded, &mut build.tests, &std::mem::take(&mut orphans))?;
    }
    if arguments.server && !has_errors && !build.tests.is_empty() {
        replay(&loaded, &mut build)?;
    }
    // Standard output holds one format only.
    let show = |text: String| {
        if arguments.output == Findings::Text {
            return terminal::print_styled(text);
        }
        terminal::tell(&text);
        Ok(())
    };
    for test in &build.tests {
        let (style, word) = if test.failures.is_empty() {
            (GOOD, "ok  ")
        } else {
            (BAD, "FAIL")
        };
        show(format!(
            "{style}{word}{style:#} {}: {}\n",
            sources.name(test.name.span.file),
            plain(&test.name.text)
        ))?;
    }
    let mut noted = std::collections::HashSet::new();
    for (test, case) in build
        .tests
        .iter()
        .filter_map(|test| Some((test, test.case.as_ref()?)))
    {
        for note in case.outcome.notes.iter().filter(|note| noted.insert(*note)) {
            terminal::warn(&format!("test {:?}: {note}", test.name.text));
        }
    }
    let mut status = reports::findings(&loaded, &build, arguments.output)?;
    let mut problems: Vec<String> = orphans
        .iter()
        .map(|path| {
            format!(
                "no test uses the snapshot `{}`; `admitc test --update` removes it",
                files::shown(path)
            )
        })
        .collect();
    if build.tests.is_empty() && !has_errors {
        problems.push(arguments.filter.as_ref().map_or(
            "there are no tests; add a `test` block".to_owned(),
            |text| format!("no test has {text:?} in its name"),
        ));
    }
    let failed = build
        .tests
        .iter()
        .filter(|test| !test.failures.is_empty())
        .count();
    show(format!(
        "{}: {} passed, {failed} failed\n",
        counted(build.tests.len(), "test"),
        build.tests.len() - failed
    ))?;
    if coverage && !has_errors {
        let counts = verify::coverage(&build);
        let missed: Vec<_> = counts
            .iter()
            .filter(|(_, count)| **count == 0)
            .map(|(point, _)| point)
            .collect();
        for (span, mark) in &missed {
            let what = if let Mark::Branch(outcome) = mark {
                format!("never {outcome}")
            } else {
                "never reached".to_owned()
            };
            show(format!(
                "{}:{}: {what}: {:.100}\n",
                sources.name(span.file),
                sources.line(*span),
                plain(sources.excerpt(*span).lines().next().unwrap_or_default())
            ))?;
        }
        let reached = counts.len() - missed.len();
        let share = if counts.is_empty() {
            100.0
        } else {
            (1000 * reached / counts.len()) as f64 / 10.0
        };
        show(format!(
            "coverage: {share}% ({reached} of {} statements and branches)\n",
            counts.len()
        ))?;
        arguments
            .lcov
            .iter()
            .try_for_each(|path| files::replace(path, &reports::lcov(sources, &counts)))?;
        problems.extend(
            arguments
                .min_coverage
                .filter(|least| share < *least)
                .map(|least| format!("coverage is below the minimum of {least}%")),
        );
    }
    arguments
        .junit
        .iter()
        .try_for_each(|path| files::replace(path, &reports::junit(sources, &build)?))?;
    for problem in problems {
        terminal::error(&problem);
        status = status.max(Status::Finding);
    }
    Ok(status)
}

/// Sends each test's request to a real server, and fails the test if the answer is not the offline one.
fn replay(loaded: &Loaded, build: &mut Build) -> Result<(), String> {
    let mut server = Server::start(true, build.suites.iter().flat_map(|suite| &suite.objects))?;
    if server.release() != loaded.project.catalog.release {
        terminal::tell(&format!(
            "the server is Kubernetes {}, and the policies are for {}\n",
            server.release(),
            loaded.project.catalog.release
        ));
    }
    for suite in &build.suites {
        let mut tests: Vec<_> = build
            .tests
            .iter_mut()
            .filter(|test| test.unit == suite.unit)
            .collect();
        tests
            .iter()
            .filter_map(|test| test.case.as_ref())
            .try_for_each(|case| server.define(&case.catalog))?;
        let installed = if tests.is_empty() {
            continue;
        } else {
            server.install(&suite.objects)
        };
        for test in &mut tests {
            let Some(case) = &test.case else { continue };
            let verdict = match &installed {
                Ok(()) => server.compare(&case.cluster(&suite.policies), &case.request)?,
                Err(refusal) => Verdict::Differs(Difference::in_setup(refusal.clone())),
            };
            match verdict {
                Verdict::Same => {}
                Verdict::NotSent(reason) => terminal::warn(&format!(
                    "test {:?} was not run on the server: {reason}",
                    test.name.text
                )),
                Verdict::Differs(difference) => {
                    let found = Diagnostic::new(
                        Code::ServerDiffers,
                        test.name.span,
                        format!("test {:?} has another result on the server", test.name.text),
                    );
                    test.failures.push(found.detail(difference.to_string()).help(
                        "the server is right, so fix the rule or the sample; if it is more than a validation error, please report it",
                    ));
                }
            }
        }
    }
    Ok(())
}
