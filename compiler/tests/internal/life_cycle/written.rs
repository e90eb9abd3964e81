//! The shipped policies and those in `cases/`. A file's own tests say which objects it acts on, and
//! what it needs in the cluster.

use std::collections::BTreeSet;
use std::path::Path;

use rayon::prelude::*;

use super::subject::{Origin, Subject, says_on_update};
use crate::admission::Request;
use crate::internal_tests::bench::{release, yaml};
use crate::internal_tests::files::{Files, ROOT, load_rules};
use crate::kubernetes::Operation;
use crate::object::{Value, object};
use crate::project::{Depth, SourceProvider};
use crate::verify::smallest;

const FOLDERS: [&str; 3] = [
    "policies",
    "examples",
    "compiler/tests/internal/life_cycle/cases",
];

/// A second apply sends a list or map again only if the manifest has it, and may then undo what a
/// policy added to it.
const BUSY_POD_SPEC: &str = "
    nodeSelector: {disk: ssd}
    tolerations: [{key: dedicated, operator: Exists}]
    imagePullSecrets: [{name: own}]
    dnsConfig: {options: [{name: timeout, value: '1'}]}
    volumes: [{name: scratch, emptyDir: {}}]
    initContainers: [{name: setup, image: 'quay.io/team/setup:1'}]
    containers:
      - name: app
        image: 'nginx:1.27'
        env: [{name: MODE, value: plain}]
        volumeMounts: [{name: scratch, mountPath: /scratch}]
        resources: {limits: {memory: 1Gi}}
        securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}
      - {name: helper, image: 'registry.example.com/helper:1'}";

pub(super) fn subjects() -> Vec<Subject> {
    let mut subjects = Vec::new();
    for folder in FOLDERS {
        let paths = Files.find(&Path::new(ROOT).join(folder), &["admit"]);
        let paths = paths.unwrap().into_par_iter();
        let found: Vec<Subject> = paths.filter_map(|path| load(&path)).collect();
        assert!(!found.is_empty(), "{folder} has no policy");
        subjects.extend(found);
    }
    subjects
}

/// None for a file that only has definitions.
fn load(path: &Path) -> Option<Subject> {
    let shown = path.strip_prefix(ROOT).unwrap().display().to_string();
    let project = load_rules(path, release());
    let build = project.build(Depth::Test {
        filter: "",
        coverage: false,
    });
    let failures = build.tests.iter().flat_map(|test| &test.failures);
    let errors = build.diagnostics.iter().filter(|found| found.is_error());
    let mistakes: Vec<&str> = errors.chain(failures).map(|it| &*it.message).collect();
    assert!(mistakes.is_empty(), "{shown}: {mistakes:?}");
    let Some(suite) = build.suites.first() else {
        assert!(build.compiled.is_empty(), "{shown} has no test");
        return None;
    };

    let mut subject = Subject {
        name: path.file_stem().unwrap().to_str().unwrap().to_owned(),
        origin: Origin::File(shown),
        catalog: project.whole_catalog(),
        emitted: suite.objects.clone(),
        namespace_labels: Value::Null,
        context: Vec::new(),
        manifests: Vec::new(),
        tells_updates_apart: false,
        sees_finalizer_updates: says_on_update(&project),
    };
    for scenario in build.tests.iter().flat_map(|test| &test.scenario) {
        for (group, kind, stored) in scenario.cluster(&suite.policies).context.stored() {
            add_context(&mut subject, group, kind, stored);
        }
        add_manifest(&mut subject, &scenario.request);
    }
    drop_dull_manifests(&mut subject);
    add_busy_workloads(&mut subject);
    Some(subject)
}

/// Where tests disagree, the first has its way.
fn add_context(subject: &mut Subject, group: &str, kind: &str, stored: &Value) {
    if kind == "Namespace" {
        for (key, value) in stored.at("metadata.labels").entries() {
            if key != "kubernetes.io/metadata.name" && !subject.namespace_labels.has(key) {
                *subject.namespace_labels.entry(key) = value.clone();
            }
        }
        return;
    }
    let mut kinds = subject.catalog.kinds();
    let resource = kinds.find(|it| it.group == group && it.kind == kind);
    let mut object = stored.clone();
    object.set("apiVersion", resource.unwrap().api_version.clone());
    object.set("kind", kind);
    object.unset("metadata.resourceVersion");
    if object.at("metadata.namespace").text() == "default" {
        object.set("metadata.namespace", subject.name.as_str());
    }
    let is_same = |other: &Value| {
        let paths = ["kind", "metadata.namespace", "metadata.name"];
        paths.iter().all(|path| other.at(path) == object.at(path))
    };
    if !subject.context.iter().any(is_same) {
        subject.context.push(object);
    }
}

fn add_manifest(subject: &mut Subject, request: &Request) {
    let is_stored = request.resource.operations.contains(&Operation::Delete);
    if !is_stored || !request.resource.subresource.is_empty() {
        return;
    }
    let mut manifest = request.object.clone();
    // The garbage collector would delete an object whose owner does not exist.
    manifest.unset("metadata.ownerReferences");
    manifest.unset("metadata.generateName");
    manifest.unset("metadata.namespace");
    manifest.fill("metadata.name", "example");
    if !subject.manifests.contains(&manifest) {
        subject.manifests.push(manifest);
    }
}

/// Keeps all that the policies change. Of the others, one of a kind that they admit and one that
/// they refuse are enough, and one that they change shows all that the first would.
fn drop_dull_manifests(subject: &mut Subject) {
    let (mut kept, unchanged): (Vec<Value>, Vec<Value>) = std::mem::take(&mut subject.manifests)
        .into_iter()
        .partition(|manifest| subject.predict(manifest).changed());
    let class_of = |manifest: &Value| {
        let is_refused = subject.predict(manifest).denial.is_some();
        (manifest.field("kind").text().to_owned(), is_refused)
    };
    let mut classes: BTreeSet<(String, bool)> = kept.iter().map(class_of).collect();
    let others = unchanged.into_iter();
    kept.extend(others.filter(|manifest| classes.insert(class_of(manifest))));
    subject.manifests = kept;
}

/// One for each kind of workload that is matched. A policy on Pods also meets those of controllers.
fn add_busy_workloads(subject: &mut Subject) {
    // What `select objects` asks for.
    let labels = subject.manifests[0].at("metadata.labels").clone();
    let kinds = [
        ("v1", "Pod"),
        ("apps/v1", "Deployment"),
        ("apps/v1", "StatefulSet"),
        ("apps/v1", "DaemonSet"),
        ("batch/v1", "Job"),
        ("batch/v1", "CronJob"),
    ];
    for (api_version, kind) in kinds {
        let resource = subject.catalog.by_kind(api_version, kind).unwrap();
        let makes_matched_pods = subject.matches("pods") && matches!(kind, "Deployment" | "Job");
        if !subject.matches(&resource.plural) && !makes_matched_pods {
            continue;
        }
        let mut pod = object! { "spec" => yaml(BUSY_POD_SPEC) };
        if !labels.is_null() {
            pod.set("metadata.labels", labels.clone());
        }
        let mut fields = Value::Null;
        match resource.pod_path().unwrap() {
            "" => fields = pod,
            path => fields.set(path, pod),
        }
        subject.manifests.push(smallest(resource, &fields));
    }
}
