//! Takes every policy and test of a project through the stages.

use std::collections::HashSet;

use rayon::prelude::*;

use super::compile::{Job, Levels};
use super::handwritten::{self, Scrutiny};
use super::{Project, RuleFile};
use crate::admission::Policies;
use crate::check::Checker;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::{Feature, Release};
use crate::object::Value;
use crate::syntax::Policy;
use crate::verify::{self, Compiled, Origins, Suite, TestResult};

/// How far to go.
#[derive(Clone, Copy)]
pub(crate) enum Depth<'a> {
    /// Only the static checks.
    Check,
    /// As far as the policy objects.
    Emit,
    /// And run the tests that have this in their name.
    Test { filter: &'a str, coverage: bool },
    /// And run all tests and generated objects, and see that policy YAML can be installed.
    Verify,
}

#[derive(Default)]
pub(crate) struct Build {
    /// The one that the policies were checked and run on.
    pub(crate) release: Release,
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
        let compiled = self.compiled.iter().map(|compiled| &compiled.policies);
        Policies::union(compiled.chain([&self.handwritten]))
    }

    pub(crate) fn origins(&self, project: &Project) -> Origins {
        Origins::new(&self.compiled, handwritten::documents(&project.handwritten))
    }

    pub(crate) fn objects(&self, project: &Project) -> Vec<Value> {
        let compiled = self
            .compiled
            .iter()
            .flat_map(|compiled| compiled.objects.clone());
        compiled
            .chain(handwritten::objects(&project.handwritten))
            .collect()
    }
}

impl Project {
    /// For the oldest release alone.
    pub(crate) fn build(&self, depth: Depth<'_>) -> Build {
        self.build_emitted_for(self.catalog.release, depth)
    }

    /// Checks the rules for the catalogs' release, and runs there what is emitted for `target`.
    pub(super) fn build_emitted_for(&self, target: Release, depth: Depth<'_>) -> Build {
        let mut build = Build {
            release: self.catalog.release,
            diagnostics: self.diagnostics.clone(),
            ..Build::default()
        };
        for (unit, file) in self.files.iter().enumerate() {
            Checker::new(self.scope(unit, file), &mut build.diagnostics).declarations();
        }
        build.diagnostics.extend(self.stray_exceptions());
        build.diagnostics.extend(self.levels_without_policy());
        self.compile_all(target, depth, &mut build);
        let catalog = self.whole_catalog();
        let scrutiny = match depth {
            Depth::Verify => Scrutiny::WithLints,
            _ if catalog.release.has(Feature::ReflectedValues) => Scrutiny::WithUpgrades,
            _ => Scrutiny::AsServer,
        };
        if let Some(policies) = handwritten::load(
            &self.handwritten,
            &self.sources,
            &catalog,
            scrutiny,
            &mut build.diagnostics,
        ) {
            build.handwritten = policies;
        }
        build
            .diagnostics
            .extend(self.duplicate_names(&build.compiled));
        match depth {
            Depth::Check => {
                self.expired_exceptions(&mut build.diagnostics);
                self.check_tests(&mut build.diagnostics);
            }
            Depth::Emit => {}
            Depth::Test { filter, .. } => self.run_tests(&mut build, target, depth, filter),
            Depth::Verify => {
                build.diagnostics.extend(self.obstacles_to_yaml(target));
                self.expired_exceptions(&mut build.diagnostics);
                self.run_tests(&mut build, target, depth, "");
                build
                    .diagnostics
                    .extend(verify::explore(&build.compiled, &catalog));
            }
        }
        self.blame_overrides(&mut build.diagnostics);
        self.tidy(&mut build.diagnostics);
        build
    }

    fn compile_all(&self, target: Release, depth: Depth<'_>, build: &mut Build) {
        let mut policies: Vec<(usize, &RuleFile, &Policy)> = Vec::new();
        for (index, unit, file) in self.inputs() {
            policies.extend(unit.module.policies().map(|policy| (index, file, policy)));
        }
        let results: Vec<(Option<Compiled>, Vec<Diagnostic>)> = policies
            .into_par_iter()
            .map(|(unit, file, policy)| {
                let mut diagnostics = Vec::new();
                let job = Job {
                    scope: self.scope(unit, file),
                    written: policy,
                    levels: Levels::AsSet,
                    depth,
                };
                (self.compile_for(target, job, &mut diagnostics), diagnostics)
            })
            .collect();
        for (compiled, diagnostics) in results {
            build.compiled.extend(compiled);
            build.diagnostics.extend(diagnostics);
        }
        build.compiled.sort_by(|a, b| a.name.cmp(&b.name));
    }

    fn check_tests(&self, diagnostics: &mut Vec<Diagnostic>) {
        for (index, unit, file) in self.inputs() {
            for test in unit.module.tests() {
                Checker::new(self.scope(index, file), diagnostics).test(test, None);
            }
        }
    }

    /// Sorts by file and position, and drops repeats and what `// allow` silences.
    fn tidy(&self, diagnostics: &mut Vec<Diagnostic>) {
        let errors: HashSet<Span> = diagnostics
            .iter()
            .filter(|found| found.is_error())
            .map(|found| found.span)
            .collect();
        diagnostics.retain(|found| {
            // Where a policy does run the function, its mistake is an error already.
            let is_outranked = found.code == Code::UnreachedMistake && errors.contains(&found.span);
            found.is_error() || !(is_outranked || self.is_allowed(found))
        });
        diagnostics.sort_by_key(|found| {
            (
                self.sources.name(found.span.file),
                found.span.start,
                found.code,
            )
        });
        diagnostics.dedup_by(|a, b| {
            a.code == b.code
                && a.span == b.span
                && (a.code == Code::DuplicateName || a.message == b.message)
        });
    }

    pub(crate) fn is_allowed(&self, found: &Diagnostic) -> bool {
        let mut allowances = self.units.iter().flat_map(|unit| &unit.module.allowances);
        allowances.any(|(code, scope)| {
            let related = found.related.iter().map(|(span, _)| *span);
            *code == found.code && related.chain([found.span]).any(|span| scope.contains(span))
        })
    }
}
