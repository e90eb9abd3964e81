//! The output of `compile --format static`, read by upstream's loader.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::written::{build, judge_tests};
use super::{Judge, Tally};
use crate::admission::{Policies, Stage};
use crate::internal_tests::bench::Referee;
use crate::internal_tests::files::{Files, ROOT, admitc, documents};
use crate::kubernetes::{Gate, Release};
use crate::object::Value;
use crate::project::{Build, SourceProvider};

const GUARD: &str = r#"policy guard {
  match ValidatingAdmissionPolicyBinding on update, delete
  require !has(old.metadata.labels["protected"]) else "this binding is protected"
}
"#;
/// In a file of its own, since the guard compiles only in the static format.
const GUARD_TESTS: &str = r#"policy unrelated { match Secret require metadata.name != "a" else "no" }

test "deletes a protected binding" {
  given ValidatingAdmissionPolicyBinding { metadata: { labels: { protected: "yes" } } }
  operation delete
  expect unchanged
}
"#;

/// The shipped policies, without those that have params.
fn library() -> Vec<(PathBuf, Build)> {
    let paths = Files.find(&Path::new(ROOT).join("policies"), &["admit"]);
    let builds = paths.unwrap().into_iter().map(|path| {
        let build = build(&path, Release::NEWEST);
        (path, build)
    });
    let has_params = |build: &Build| {
        let mut objects = build.compiled.iter().flat_map(|policy| &policy.objects);
        objects.any(|object| object.field("spec").has("paramKind"))
    };
    builds.filter(|(_, build)| !has_params(build)).collect()
}

/// Gives the file with the printed configuration.
fn compile<'a>(sources: impl Iterator<Item = &'a PathBuf>, folder: &Path) -> PathBuf {
    let output = Command::new(admitc())
        .arg("compile")
        .args(sources)
        .args(["--format", "static", "--kubernetes"])
        .arg(Release::NEWEST.to_string())
        .arg("--out")
        .arg(folder.join("out"))
        .output()
        .unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{errors}");
    let configuration = folder.join("admission.yaml");
    std::fs::write(&configuration, output.stdout).unwrap();
    configuration
}

fn written(folder: &Path, name: &str, text: &str) -> PathBuf {
    let path = folder.join(name);
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
#[ignore = "needs the judges"]
fn the_loader_takes_the_library_and_runs_it_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let library = library();
    let guard = written(folder, "guard.admit", GUARD);
    let sources = library.iter().map(|(path, _)| path);
    let configuration = compile(sources.chain([&guard]), folder);
    let files = Files.find(&folder.join("out"), &["yaml"]).unwrap();
    let emitted: Vec<Value> = files.iter().flat_map(|file| documents(file)).collect();
    let guard_tests = written(folder, "tests.admit", GUARD_TESTS);

    super::for_each(|judge: &mut Judge, _| {
        let release = judge.release();
        if !release.enables(Gate::ManifestBasedAdmissionControlConfig) {
            return;
        }
        assert_eq!(judge.configure(&configuration), None);
        let policies = Policies::load(&emitted, release).unwrap();
        let mut tally = Tally::default();
        for (_, build) in &library {
            judge_tests(judge, &build.tests, &policies, &mut tally);
        }

        let tests = build(&guard_tests, release).tests;
        let scenario = tests[0].scenario.as_ref().unwrap();
        let outcome = scenario.cluster(&policies).admit(&scenario.request);
        assert_eq!(outcome.denial.unwrap().stage, Stage::Policy);
        judge_tests(judge, &tests, &policies, &mut tally);
        tally.assert_agreement();

        let stray = written(folder, "out/mutating/stray.yaml", "resources: []\n");
        assert!(judge.configure(&configuration).is_some());
        std::fs::remove_file(stray).unwrap();
    });
}
