//! Takes a build's diagnostics and test results, and gives them to people and to CI.

mod diagnostics;
mod junit;
mod lcov;

use std::collections::BTreeSet;

pub(super) use junit::junit;
pub(super) use lcov::lcov;

use super::arguments::Findings;
use super::load::Loaded;
use super::terminal::{self, counted};
use super::{Status, Stop};
use crate::diagnostic::{Code, Diagnostic};
use crate::project::{Build, Project};

/// A terminal full of errors helps nobody. The other formats give all.
const MAX_SHOWN: usize = 100;

/// Prints the diagnostics and the failures of tests, and gives the status that they call for.
pub(super) fn findings(loaded: &Loaded, build: &Build, format: Findings) -> Result<Status, Stop> {
    let sources = &loaded.project.sources;
    let failures = build.tests.iter().flat_map(|test| &test.failures);
    let all: Vec<&Diagnostic> = build.diagnostics.iter().chain(failures).collect();
    match format {
        Findings::Text => {
            for found in all.iter().take(MAX_SHOWN) {
                terminal::tell(&found.render(sources));
            }
        }
        Findings::Json => terminal::print_json(diagnostics::json_lines(sources, &all))?,
        Findings::Github => terminal::print(&diagnostics::annotations(sources, &all))?,
        Findings::Sarif => terminal::print_json(diagnostics::sarif(sources, &all))?,
    }
    let Some(first) = all.first() else {
        return Ok(Status::Fine);
    };
    let errors = all.iter().filter(|found| found.is_error()).count();
    terminal::tell(&format!(
        "{}, {}; `admitc explain {}` tells more\n",
        counted(errors, "error"),
        counted(all.len() - errors, "warning"),
        first.code.name()
    ));
    if all
        .iter()
        .any(|found| is_unreadable_input(&loaded.project, found))
    {
        Ok(Status::Unusable)
    } else if errors > 0 || loaded.config.deny_warnings {
        Ok(Status::Finding)
    } else {
        Ok(Status::Fine)
    }
}

/// The releases that have any of these findings, oldest first. None unless several were checked.
pub(super) fn releases_of(findings: &[Diagnostic]) -> Vec<&str> {
    let names = findings.iter().flat_map(|found| &found.releases);
    let names: BTreeSet<&str> = names.map(String::as_str).collect();
    names.into_iter().collect()
}

fn is_unreadable_input(project: &Project, found: &Diagnostic) -> bool {
    let mut inputs = project.handwritten.iter();
    found.code == Code::BadDocument && inputs.any(|input| input.file == found.span.file)
}
