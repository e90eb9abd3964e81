//! The output of `compile --format static`, read by upstream's loader.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::compare::Ruling;
use super::written::{build, judge_tests};
use super::{Judge, Tally};
use crate::admission::{BuiltinPlugins, Cluster, Context, Policies, Request, RequestOptions};
use crate::internal_tests::bench::{Referee, yaml};
use crate::internal_tests::files::{Files, ROOT, admitc, documents};
use crate::kubernetes::{Catalog, Gate, Operation, Release};
use crate::object::Value;
use crate::project::{Build, SourceProvider};

const GUARD: &str = r#"policy guard {
  match ValidatingAdmissionPolicyBinding on update, delete
  require !has(old.metadata.labels["protected"]) else "this binding is protected"
}
"#;
const PROTECTED: &str = "
    apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingAdmissionPolicyBinding
    metadata: {name: other, labels: {protected: 'yes'}}
    spec: {policyName: other, validationActions: [Deny]}";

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

fn delete_protected_binding(judge: &mut Judge, policies: &Policies) -> Ruling {
    let cluster = Cluster {
        catalog: &Catalog::new(judge.release()),
        policies,
        context: &Context::default(),
        builtin_plugins: BuiltinPlugins::Off,
    };
    let options = RequestOptions {
        operation: Some(Operation::Delete),
        ..RequestOptions::default()
    };
    let request = Request::new(cluster.catalog, yaml(PROTECTED), &options).unwrap();
    let denial = cluster.admit(&request).denial.unwrap();
    assert_eq!(denial.policy_message(), Some("this binding is protected"));
    judge.compare(&cluster, &request)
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
        tally.add(delete_protected_binding(judge, &policies), String::new);
        tally.assert_agreement();

        let stray = written(folder, "out/mutating/stray.yaml", "resources: []\n");
        assert!(judge.configure(&configuration).is_some());
        std::fs::remove_file(stray).unwrap();
    });
}
