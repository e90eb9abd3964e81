//! The tests of the shipped policies, the examples and the language's cases, beside other people's
//! policies.

use std::path::Path;

use super::{Judge, Tally, neighbours};
use crate::admission::{BuiltinPlugins, Policies};
use crate::internal_tests::bench::Referee;
use crate::internal_tests::files::{Files, ROOT, load_rules};
use crate::kubernetes::Release;
use crate::project::{Build, Depth, SourceProvider};
use crate::verify::TestResult;

const FOLDERS: [&str; 4] = [
    "policies",
    "examples",
    "compiler/tests/language",
    "compiler/tests/internal/life_cycle/cases",
];

/// With its tests run.
pub(super) fn build(path: &Path, release: Release) -> Build {
    let build = load_rules(path, release).build(Depth::Test {
        filter: "",
        coverage: false,
    });
    let errors = build.diagnostics.iter().filter(|found| found.is_error());
    let failures = build.tests.iter().flat_map(|test| &test.failures);
    let mistakes: Vec<&str> = errors.chain(failures).map(|it| &*it.message).collect();
    assert!(mistakes.is_empty(), "{}: {mistakes:?}", path.display());
    build
}

/// Sends each test's request, with what the built-in plugins add to it, since the judge lacks them.
pub(super) fn judge_tests(
    judge: &mut Judge,
    tests: &[TestResult],
    policies: &Policies,
    tally: &mut Tally,
) {
    for test in tests {
        let scenario = test.scenario.as_ref().unwrap();
        let mut cluster = scenario.cluster(policies);
        let mut request = scenario.request.clone();
        let object = cluster.admit(&request).before_policies;
        if !object.is_null() {
            request.old = cluster.stored(&request);
            request.object = object;
        }
        cluster.builtin_plugins = BuiltinPlugins::Off;
        let case = || format!("test {:?}", test.name.text);
        tally.add(judge.compare(&cluster, &request), case);
    }
}

#[test]
#[ignore = "needs the judges"]
fn every_written_test_has_the_same_result() {
    let folders = FOLDERS.map(|folder| Path::new(ROOT).join(folder));
    let paths = folders.map(|folder| Files.find(&folder, &["admit"]).unwrap());
    super::for_each(|judge, _| {
        let mut tally = Tally::default();
        for path in paths.iter().flatten() {
            let build = build(path, judge.release());
            if let Some(suite) = build.suites.first() {
                judge.install(&[suite.objects.clone(), neighbours()].concat());
                judge_tests(judge, &build.tests, &suite.policies, &mut tally);
            }
        }
        tally.assert_agreement();
    });
}
