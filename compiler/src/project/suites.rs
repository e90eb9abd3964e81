//! Puts together what each file's tests run against, and runs them.
//!
//! A test sees the policies and exceptions of its own file and of those that it uses, at the levels
//! in the source. So neither a setting nor the choice of inputs changes its result.

use std::collections::{BTreeSet, HashMap};

use rayon::prelude::*;

use super::compile::{Job, Levels};
use super::exceptions::targets;
use super::handwritten::{self, Scrutiny};
use super::{Build, Depth, Project, RuleFile};
use crate::admission::Policies;
use crate::check::{FileScope, Unit};
use crate::diagnostic::{Diagnostic, Span};
use crate::kubernetes::Release;
use crate::lower::PolicyLevels;
use crate::syntax::{Policy, Test};
use crate::verify::{self, Compiled, Origins, Suite, TestSource};

/// A policy, and the files whose exceptions to it count.
#[derive(Clone)]
struct Variant<'a> {
    unit: usize,
    file: &'a RuleFile,
    policy: &'a Policy,
    excepting: Vec<usize>,
}

impl Variant<'_> {
    fn key(&self) -> (Span, Vec<usize>) {
        (self.policy.name.span, self.excepting.clone())
    }
}

/// None for one that does not compile.
type Variants = HashMap<(Span, Vec<usize>), Option<Compiled>>;

impl Project {
    pub(super) fn run_tests(
        &self,
        build: &mut Build,
        target: Release,
        depth: Depth<'_>,
        filter: &str,
    ) {
        let tested = self.inputs();
        let tested = tested.filter(|(_, unit, _)| unit.module.tests().next().is_some());
        let tested: Vec<(usize, &Unit, &RuleFile)> = tested.collect();
        let wanted = tested
            .iter()
            .flat_map(|(index, _, file)| self.variants(*index, file));
        let compiled = self.compile_variants(wanted.collect(), target, depth, build);

        let mut suites: Vec<(Suite, &Unit, &RuleFile)> = Vec::new();
        for (index, unit, file) in tested {
            let suite = self.suite(index, file, &compiled, &mut build.diagnostics);
            suites.extend(suite.map(|suite| (suite, unit, file)));
        }
        let mut tests: Vec<(TestSource<'_>, &Suite, &Test)> = Vec::new();
        for (suite, unit, file) in &suites {
            let source = TestSource {
                scope: self.scope(suite.unit, file),
                samples: &file.samples,
            };
            let wanted = unit
                .module
                .tests()
                .filter(|test| test.name.text.contains(filter));
            tests.extend(wanted.map(|test| (source, suite, test)));
        }
        build.tests = tests
            .into_par_iter()
            .map(|(source, suite, test)| verify::run_test(source, suite, test))
            .collect();
        build.suites = suites.into_iter().map(|(suite, ..)| suite).collect();
    }

    /// The file itself, and the rule files that it uses.
    fn members(&self, index: usize, file: &RuleFile) -> Vec<(usize, &Unit, &RuleFile)> {
        let all: BTreeSet<usize> = file.used_units.iter().copied().chain([index]).collect();
        let members = all.into_iter();
        let members = members.filter_map(|it| Some((it, self.units.get(it)?, self.files.get(it)?)));
        members.collect()
    }

    /// Those of the candidates that have an exception to the policy, in order.
    fn excepting(&self, policy: &Policy, candidates: impl Iterator<Item = usize>) -> Vec<usize> {
        let names_policy =
            |unit: &Unit| targets(&unit.module).any(|it| it.policy.text == policy.name.text);
        let excepting = candidates.filter(|index| self.units.get(*index).is_some_and(names_policy));
        BTreeSet::from_iter(excepting).into_iter().collect()
    }

    fn variants(&self, index: usize, file: &RuleFile) -> Vec<Variant<'_>> {
        let members = self.members(index, file);
        let mut all = Vec::new();
        for &(unit, own, file) in &members {
            all.extend(own.module.policies().map(|policy| Variant {
                unit,
                file,
                policy,
                excepting: self.excepting(policy, members.iter().map(|(index, ..)| *index)),
            }));
        }
        all
    }

    /// What ships is used again where it is the same.
    fn compile_variants(
        &self,
        wanted: Vec<Variant<'_>>,
        target: Release,
        depth: Depth<'_>,
        build: &mut Build,
    ) -> Variants {
        let shipped = build.compiled.iter().map(|each| (each.span, each));
        let shipped: HashMap<Span, &Compiled> = shipped.collect();
        let mut all = Variants::new();
        let mut missing = Vec::new();
        for variant in wanted {
            if all.contains_key(&variant.key()) {
                continue;
            }
            let policy = variant.policy;
            let excepting = self.excepting(policy, self.input_units.iter().copied());
            let own = shipped.get(&policy.name.span).copied();
            let is_same = |own: &&Compiled| {
                excepting == variant.excepting
                    && self.levels_of(&own.source.policy) == PolicyLevels::default()
            };
            let reused = own.filter(is_same).cloned();
            // An input that did not compile has been reported.
            if reused.is_none() && (own.is_some() || !variant.file.is_input) {
                missing.push(variant.clone());
            }
            all.insert(variant.key(), reused);
        }
        let results = missing.into_par_iter().map(|variant| {
            let job = Job {
                scope: FileScope {
                    excepting: &variant.excepting,
                    ..self.scope(variant.unit, variant.file)
                },
                written: variant.policy,
                levels: Levels::AsWritten,
                depth,
            };
            let mut diagnostics = Vec::new();
            let compiled = self.compile_for(target, job, &mut diagnostics);
            (variant.key(), compiled, diagnostics)
        });
        for (key, compiled, diagnostics) in results.collect::<Vec<_>>() {
            all.insert(key, compiled);
            // A warning is for the run that has the policy among its inputs.
            let errors = diagnostics.into_iter().filter(Diagnostic::is_error);
            build.diagnostics.extend(errors);
        }
        all
    }

    /// None if a policy is missing. The tests' failures would only distract from the reason.
    fn suite(
        &self,
        index: usize,
        file: &RuleFile,
        compiled: &Variants,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Suite> {
        let used = handwritten::load(
            &file.uses,
            &self.sources,
            &file.catalog,
            Scrutiny::WithLints,
            diagnostics,
        )?;
        let members = self.members(index, file);
        if members.iter().any(|(_, unit, _)| !unit.module.is_whole) {
            return None;
        }
        let variants = self.variants(index, file);
        let own = variants.iter().map(|it| compiled.get(&it.key())?.as_ref());
        let mut own: Vec<&Compiled> = own.collect::<Option<_>>()?;
        own.sort_by_key(|compiled| &compiled.name);
        let own_objects = own.iter().flat_map(|compiled| compiled.objects.clone());
        Some(Suite {
            unit: index,
            policies: Policies::union(own.iter().map(|compiled| &compiled.policies).chain([&used])),
            objects: own_objects
                .chain(handwritten::objects(&file.uses))
                .collect(),
            origins: Origins::new(own, handwritten::documents(&file.uses)),
        })
    }
}
