//! Builds a project for each release of a fleet, and tells the results as one.
//!
//! The rules are checked for every release. What runs on each is the YAML that is emitted for the
//! oldest, since that is what ships.

use std::collections::HashMap;
use std::fmt::Display;
use std::hash::Hash;
use std::{iter, mem};

use super::compile::Job;
use super::{Build, Depth, Project};
use crate::admission::Policies;
use crate::check::FileScope;
use crate::diagnostic::{Code, Diagnostic, InternalError, Note, ReleaseSentence, Span};
use crate::kubernetes::Release;
use crate::verify::{Compiled, TestResult};

/// One for each release.
pub(crate) struct Builds {
    pub(crate) oldest: Build,
    pub(crate) later: Vec<Build>,
}

impl Project {
    pub(crate) fn build_each(&mut self, depth: Depth<'_>) -> Builds {
        let target = self.catalog.release;
        let mut builds = Builds {
            oldest: self.build(depth),
            later: Vec::new(),
        };
        for release in self.later_releases.clone() {
            self.move_to(release);
            builds.later.push(self.build_emitted_for(target, depth));
        }
        self.move_to(target);
        builds
    }

    fn move_to(&mut self, release: Release) {
        self.catalog.release = release;
        for file in &mut self.files {
            file.catalog.release = release;
        }
    }

    /// The policy as it is emitted for `target`, loaded as a server of the scope's release does.
    pub(super) fn compile_for(
        &self,
        target: Release,
        job: Job<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Compiled> {
        let scope = job.scope;
        let compiled = self.compile(job, diagnostics);
        if target == scope.catalog.release {
            return compiled;
        }
        let mut catalog = scope.catalog.clone();
        catalog.release = target;
        let in_target = FileScope {
            catalog: &catalog,
            ..scope
        };
        // The target's own build reports what there is to find.
        let shipped = self.compile(
            Job {
                scope: in_target,
                ..job
            },
            &mut Vec::new(),
        )?;
        match Policies::load(&shipped.objects, scope.catalog.release) {
            Ok(policies) => Some(Compiled {
                catalog: scope.catalog.clone(),
                policies,
                ..shipped
            }),
            // Checking the rules for this release has given the reason.
            Err(_) if diagnostics.iter().any(Diagnostic::is_error) => None,
            Err(findings) => {
                let reasons: Vec<_> = findings.into_iter().map(|found| found.message).collect();
                let fault = InternalError::new(format!(
                    "a later server would refuse the policy that is emitted for {target}: {}",
                    reasons.join("; ")
                ));
                diagnostics.push(fault.report(&shipped.name, shipped.span));
                None
            }
        }
    }
}

impl Builds {
    /// Oldest first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Build> {
        iter::once(&self.oldest).chain(&self.later)
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Build> {
        iter::once(&mut self.oldest).chain(&mut self.later)
    }

    /// The oldest's policies, with the findings and test results of all. What several releases
    /// share is there once, and what only some have says which.
    pub(crate) fn merged(mut self, project: &Project) -> Build {
        if self.later.is_empty() {
            return self.oldest;
        }
        let fleet: Vec<Release> = self.iter().map(|build| build.release).collect();
        let mut diagnostics = Vec::new();
        let mut tests = Vec::new();
        for build in self.iter_mut() {
            let release = build.release;
            diagnostics.extend(on(release, mem::take(&mut build.diagnostics)));
            tests.extend(on(release, mem::take(&mut build.tests)));
        }
        let mut diagnostics = merge_findings(diagnostics, &fleet);
        diagnostics.sort_by_key(|found| {
            let file = project.sources.name(found.span.file);
            (file, found.span.start, found.code)
        });
        let runs = grouped(tests, |test| test.name.span);
        let mut tests: Vec<_> = runs.into_iter().map(|runs| runs.merge(&fleet)).collect();
        tests.sort_by_key(|test| (test.unit, test.name.span));
        Build {
            diagnostics,
            tests,
            ..self.oldest
        }
    }
}

/// Such as `1.34, 1.35 and 1.37`.
pub(crate) fn listed(releases: &[impl Display]) -> String {
    let names: Vec<String> = releases.iter().map(ToString::to_string).collect();
    match names.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

fn on<T>(release: Release, items: Vec<T>) -> impl Iterator<Item = (Release, T)> {
    items.into_iter().map(move |item| (release, item))
}

/// The same thing, as each of some releases has it.
struct Group<T> {
    releases: Vec<Release>,
    /// As the first of them has it.
    first: (Release, T),
    others: Vec<(Release, T)>,
}

/// In the order in which they first come up.
fn grouped<T, K: Eq + Hash>(items: Vec<(Release, T)>, key: impl Fn(&T) -> K) -> Vec<Group<T>> {
    let mut groups: Vec<Group<T>> = Vec::new();
    let mut positions = HashMap::new();
    for (release, item) in items {
        let position = *positions.entry(key(&item)).or_insert(groups.len());
        match groups.get_mut(position) {
            Some(group) => {
                group.releases.push(release);
                group.releases.dedup();
                group.others.push((release, item));
            }
            None => groups.push(Group {
                releases: vec![release],
                first: (release, item),
                others: Vec::new(),
            }),
        }
    }
    groups
}

/// What a message says, apart from the release that says it.
#[derive(PartialEq, Eq, Hash)]
enum Statement {
    Plain(String),
    AboutRelease(ReleaseSentence),
}

impl Statement {
    fn of(text: &str, sentence: Option<&ReleaseSentence>) -> Self {
        match sentence {
            Some(sentence) => Self::AboutRelease(sentence.clone()),
            None => Self::Plain(text.to_owned()),
        }
    }
}

impl<T> Group<T> {
    /// Where the first's text names its release, this names them all.
    fn naming_all(&self, text: &str, sentence: Option<&ReleaseSentence>) -> String {
        match sentence {
            Some(sentence) if self.releases.len() > 1 => {
                sentence.about_each(listed(&self.releases))
            }
            _ => text.to_owned(),
        }
    }

    /// None if the whole fleet has it.
    fn limit(&self, fleet: &[Release]) -> Option<String> {
        let limit = || format!("found on Kubernetes {} only", listed(&self.releases));
        (self.releases != fleet).then(limit)
    }
}

/// What makes the findings of two releases one.
#[derive(PartialEq, Eq, Hash)]
struct FindingKey {
    code: Code,
    span: Span,
    statement: Statement,
    /// A failed test's are its result. Others' are an example, of which one is enough.
    details: Vec<String>,
}

fn merge_findings(findings: Vec<(Release, Diagnostic)>, fleet: &[Release]) -> Vec<Diagnostic> {
    let groups = grouped(findings, |found| FindingKey {
        code: found.code,
        span: found.span,
        statement: Statement::of(&found.message, found.sentence.as_ref()),
        details: match found.code {
            Code::TestFailed => found.details.clone(),
            _ => Vec::new(),
        },
    });
    let merged = groups.into_iter().map(|group| group.into_finding(fleet));
    let mut merged: Vec<_> = merged.collect();
    merged.sort_by_key(|found| found.span);
    merged
}

impl Group<Diagnostic> {
    fn into_finding(self, fleet: &[Release]) -> Diagnostic {
        let limit = self.limit(fleet);
        let (_, first) = &self.first;
        let message = self.naming_all(&first.message, first.sentence.as_ref());
        let (_, mut found) = self.first;
        found.message = message;
        found.releases = self.releases.iter().map(Release::to_string).collect();
        found.details.splice(..0, limit);
        found
    }
}

impl Group<TestResult> {
    fn merge(mut self, fleet: &[Release]) -> TestResult {
        let mut failures = Vec::new();
        let mut notes = Vec::new();
        for (release, run) in iter::once(&mut self.first).chain(&mut self.others) {
            failures.extend(on(*release, mem::take(&mut run.failures)));
            notes.extend(on(*release, mem::take(&mut run.notes)));
        }
        let (_, mut test) = self.first;
        test.failures = merge_findings(failures, fleet);
        for group in grouped(notes, |note| {
            Statement::of(&note.text, note.sentence.as_ref())
        }) {
            let (_, first) = &group.first;
            let note = group.naming_all(&first.text, first.sentence.as_ref());
            test.notes.push(Note::from(match group.limit(fleet) {
                Some(limit) => format!("{note} ({limit})"),
                None => note,
            }));
        }
        if self.releases != fleet {
            let releases = listed(&self.releases);
            test.notes.push(Note::from(format!(
                "it was run on Kubernetes {releases} only, because of the errors on the others"
            )));
        }
        test
    }
}
