//! Checks, emits and verifies every policy of a project.

use std::collections::HashMap;

use rayon::prelude::*;

use super::{Project, handwritten};
use crate::admission::Policies;
use crate::check::{Binding, Checker, ReadWriteSet, Selectors};
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::emit;
use crate::object::{Str, Value, read_documents, to_yaml};
use crate::syntax::{Policy, Test};
use crate::verify::{self, Point, Suite, TestResult};

/// How far to go.
#[derive(Clone, Copy)]
pub(crate) enum Depth<'a> {
    /// Only the static checks.
    Check,
    /// As far as the policy objects.
    Emit,
    /// And run the tests that have this in their name.
    Test { filter: &'a str, coverage: bool },
    /// And run all tests and generated objects.
    Verify,
}

pub(crate) struct Compiled {
    pub(crate) unit: usize,
    /// As emitted, with the project's prefix.
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) objects: Vec<Value>,
    /// Loaded from the emitted YAML.
    pub(crate) policies: Policies,
    pub(crate) footprints: Vec<ReadWriteSet>,
    pub(crate) selectors: Selectors,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) reinvoked: bool,
    pub(crate) points: Vec<Point>,
}

#[derive(Default)]
pub(crate) struct Build {
    /// By name.
    pub(crate) compiled: Vec<Compiled>,
    pub(crate) handwritten: Policies,
    pub(crate) suites: Vec<Suite>,
    pub(crate) tests: Vec<TestResult>,
    /// Without the failures of tests.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

impl Build {
    pub(crate) fn policies(&self) -> Policies {
        Policies::union(
            self.compiled
                .iter()
                .map(|compiled| &compiled.policies)
                .chain([&self.handwritten]),
        )
    }

    pub(crate) fn objects(&self, project: &Project) -> Vec<Value> {
        self.compiled
            .iter()
            .flat_map(|compiled| compiled.objects.clone())
            .chain(handwritten::objects(&project.handwritten))
            .collect()
    }
}

impl Project {
    pub(crate) fn build(&self, depth: Depth<'_>) -> Build {
        let mut build = Build {
            diagnostics: self.diagnostics.clone(),
            ..Build::default()
        };
        for (unit, file) in self.files.iter().enumerate() {
            Checker::new(self.library(), unit, &file.catalog, &mut build.diagnostics).definitions();
        }
        let policies: Vec<(usize, &Policy)> = self
            .inputs()
            .flat_map(|(index, unit, _)| unit.module.policies().map(move |policy| (index, policy)))
            .collect();
        let compile = |(unit, policy): &(usize, &Policy)| {
            let mut found = Vec::new();
            (self.compile(*unit, policy, depth, &mut found), found)
        };
        for (compiled, found) in policies.par_iter().map(compile).collect::<Vec<_>>() {
            build.compiled.extend(compiled);
            build.diagnostics.extend(found);
        }
        build.compiled.sort_by(|a, b| a.name.cmp(&b.name));
        let lints = matches!(depth, Depth::Verify);
        build.handwritten = handwritten::load(
            &self.handwritten,
            &self.sources,
            &self.whole_catalog(),
            lints,
            &mut build.diagnostics,
        )
        .unwrap_or_default();
        self.unique_names(&mut build);
        match depth {
            Depth::Check => self.check_tests(&mut build.diagnostics),
            Depth::Emit => {}
            Depth::Test { filter, .. } => self.test(&mut build, filter),
            Depth::Verify => {
                self.test(&mut build, "");
                build
                    .diagnostics
                    .extend(verify::explore(self, &build.compiled));
            }
        }
        self.tidy(&mut build.diagnostics);
        build
    }

    fn compile(
        &self,
        unit: usize,
        policy: &Policy,
        depth: Depth<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Compiled> {
        let catalog = &self.files.get(unit)?.catalog;
        let checked = Checker::new(self.library(), unit, catalog, diagnostics)
            .policy(policy)
            .filter(|_| !matches!(depth, Depth::Check))?;
        let objects = emit::objects(&checked, &self.conventions, catalog.release);
        let shipped: Vec<Value> = objects
            .iter()
            .flat_map(|object| read_documents(&to_yaml(object)))
            .flatten()
            .map(|document| document.value)
            .collect();
        let policies = Policies::load(&shipped, catalog.release).map_err(|findings| {
            let reason = findings.first().map_or("", |finding| &finding.message);
            let help = match ["exceed", "Too long", "no more than"].iter().any(|word| reason.contains(word)) {
                true => "each use of a function or `let` inside a loop is written out in full; split the policy",
                false => "this is a fault in admitc; please report it with this policy",
            };
            diagnostics.push(
                Diagnostic::new(
                    Code::OutputTooLarge,
                    checked.span,
                    format!("the server would refuse the emitted policy: {reason}"),
                )
                .help(help),
            );
        });
        Some(Compiled {
            unit,
            name: shipped.first()?.at("metadata.name").text().into(),
            span: checked.span,
            objects,
            policies: policies.ok()?,
            footprints: checked
                .mutating
                .iter()
                .chain(&checked.validating)
                .map(ReadWriteSet::of)
                .collect(),
            points: if matches!(depth, Depth::Test { coverage: true, .. }) {
                verify::points(&checked)
            } else {
                Vec::new()
            },
            selectors: checked.selectors,
            bindings: checked.bindings,
            reinvoked: checked.reinvoked,
        })
    }

    /// In a cluster, an object replaces an earlier one of its name.
    fn unique_names(&self, build: &mut Build) {
        let mut seen: HashMap<(bool, String), Span> = HashMap::new();
        let mut found = Vec::new();
        let mut claim = |is_binding: bool, name: String, span: Span| {
            if let Some(first) = seen
                .insert((is_binding, name.clone()), span)
                .filter(|first| *first != span)
            {
                let message = format!(
                    "two {} are called `{name}`",
                    if is_binding { "bindings" } else { "policies" }
                );
                found.push(
                    Diagnostic::new(Code::DuplicateName, span, message)
                        .related(first, "the other one")
                        .help("rename one of them"),
                );
            }
        };
        for compiled in &build.compiled {
            claim(false, compiled.name.to_string(), compiled.span);
            compiled.bindings.iter().for_each(|binding| {
                claim(
                    true,
                    format!("{}{}", self.conventions.name_prefix, binding.name),
                    binding.span,
                )
            });
        }
        for (file, document) in self
            .handwritten
            .iter()
            .flat_map(|file| file.documents.iter().map(|document| (file.file, document)))
        {
            let name = document.value.at("metadata.name").text();
            if document
                .value
                .field("kind")
                .text()
                .ends_with("AdmissionPolicy")
                && build.compiled.iter().any(|compiled| compiled.name == name)
            {
                claim(
                    false,
                    name.to_owned(),
                    Span::new(
                        file,
                        crate::object::locate(
                            self.sources.text(file),
                            document,
                            &["metadata".into(), "name".into()],
                        ),
                    ),
                );
            }
        }
        build.diagnostics.extend(found);
    }

    fn check_tests(&self, diagnostics: &mut Vec<Diagnostic>) {
        for (index, unit, file) in self.inputs() {
            unit.module.tests().for_each(|test| {
                Checker::new(self.library(), index, &file.catalog, diagnostics).test(test)
            });
        }
    }

    fn test(&self, build: &mut Build, filter: &str) {
        let mut tests: Vec<(usize, &Test)> = Vec::new();
        for (index, unit, file) in self
            .inputs()
            .filter(|(_, unit, _)| unit.module.tests().next().is_some())
        {
            let own: Vec<&Compiled> = build
                .compiled
                .iter()
                .filter(|compiled| compiled.unit == index)
                .collect();
            let used = handwritten::load(
                &file.uses,
                &self.sources,
                &file.catalog,
                true,
                &mut build.diagnostics,
            );
            // With a policy missing, the tests' failures would only distract from the reason.
            let Some(used) = used
                .filter(|_| unit.module.is_whole && own.len() == unit.module.policies().count())
            else {
                continue;
            };
            tests.extend(
                unit.module
                    .tests()
                    .filter(|test| test.name.text.contains(filter))
                    .map(|test| (build.suites.len(), test)),
            );
            build.suites.push(Suite {
                unit: index,
                policies: Policies::union(
                    own.iter().map(|compiled| &compiled.policies).chain([&used]),
                ),
                objects: own
                    .iter()
                    .flat_map(|compiled| compiled.objects.clone())
                    .chain(handwritten::objects(&file.uses))
                    .collect(),
            });
        }
        build.tests = tests
            .par_iter()
            .filter_map(|(suite, test)| verify::run_test(self, build.suites.get(*suite)?, test))
            .collect();
    }

    /// Sorts by file and position, and drops repeats and what `// allow` silences.
    fn tidy(&self, diagnostics: &mut Vec<Diagnostic>) {
        let allowances: Vec<&(Code, Span)> = self
            .units
            .iter()
            .flat_map(|unit| &unit.module.allowances)
            .collect();
        let is_allowed = |found: &Diagnostic| {
            let spans = || {
                [found.span]
                    .into_iter()
                    .chain(found.related.iter().map(|(span, _)| *span))
            };
            allowances.iter().any(|(code, scope)| {
                *code == found.code && spans().any(|span| scope.contains(span))
            })
        };
        diagnostics.retain(|found| found.is_error() || !is_allowed(found));
        diagnostics.sort_by_key(|found| {
            (
                self.sources.name(found.span.file),
                found.span.start,
                found.code,
            )
        });
        diagnostics.dedup_by(|a, b| {
            (a.code, a.span) == (b.code, b.span)
                && (a.code == Code::DuplicateName || a.message == b.message)
        });
    }
}
