//! The tests of the shipped policies, the examples and the language's cases, beside other people's
//! policies.

use std::path::Path;

use super::{Judge, Tally, neighbours};
use crate::admission::{BuiltinPlugins, Cluster, Request};
use crate::internal_tests::bench::Referee;
use crate::internal_tests::files::{Files, ROOT};
use crate::project::{Depth, Project, ProjectSettings, SourceProvider};

const FOLDERS: [&str; 4] = [
    "policies",
    "examples",
    "compiler/tests/language",
    "compiler/tests/internal/life_cycle/cases",
];

/// The request with what the built-in plugins add to it, since the judge lacks them.
fn after_plugins(cluster: &Cluster<'_>, request: &Request) -> Request {
    let mut request = request.clone();
    let object = cluster.admit(&request).before_policies;
    if !object.is_null() {
        request.old = cluster.stored(&request);
        request.object = object;
    }
    request
}

fn judge_file(judge: &mut Judge, path: &Path, tally: &mut Tally) {
    let settings = ProjectSettings {
        release: judge.release(),
        ..ProjectSettings::default()
    };
    let project = Project::load_file(&Files, &settings, path).unwrap();
    let build = project.build(Depth::Test {
        filter: "",
        coverage: false,
    });
    let errors = build.diagnostics.iter().filter(|found| found.is_error());
    let errors: Vec<&str> = errors.map(|error| &*error.message).collect();
    assert!(errors.is_empty(), "{}: {errors:?}", path.display());
    let Some(suite) = build.suites.first() else {
        return;
    };
    judge.install(&[suite.objects.clone(), neighbours()].concat());
    for test in &build.tests {
        let name = format!("{}: {}", path.display(), test.name.text);
        let failures = test.failures.iter();
        let failures = failures.map(|failure| format!("{name}: {}", failure.message));
        tally.differences.extend(failures);
        let Some(scenario) = &test.scenario else {
            continue;
        };
        let with_plugins = scenario.cluster(&suite.policies);
        let cluster = Cluster {
            builtin_plugins: BuiltinPlugins::Off,
            ..with_plugins
        };
        let request = after_plugins(&with_plugins, &scenario.request);
        tally.add(judge.compare(&cluster, &request), || name);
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
            judge_file(judge, path, &mut tally);
        }
        tally.assert_agreement();
    });
}
