//! Random programs that pass `check`, each with random objects of the kinds that it matches.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use rayon::prelude::*;

use super::subject::{Origin, Subject, says_on_update};
use crate::admission::{Outcome, Stage};
use crate::diagnostic::Code;
use crate::internal_tests::bench::{catalog, yaml};
use crate::internal_tests::grammar::Grammar;
use crate::internal_tests::programs::program;
use crate::kubernetes::Catalog;
use crate::object::{Map, Value};
use crate::project::{Depth, Project};

/// Warnings that tell the author of the very faults that this test looks for.
const ANNOUNCEMENTS: [Code; 3] = [
    Code::InvalidResult,
    Code::ReplicaSetTemplate,
    Code::SecondApplyRefused,
];
/// A compiler that objected to every program would pass with the rest.
const MIN_KEPT_PERCENT: usize = 40;

const KINDS: [(&str, &str); 11] = [
    ("v1", "Pod"),
    ("batch/v1", "Job"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "ReplicaSet"),
    ("batch/v1", "CronJob"),
    ("v1", "ConfigMap"),
    ("example.com/v1", "Widget"),
    ("autoscaling/v2", "HorizontalPodAutoscaler"),
    ("rbac.authorization.k8s.io/v1", "ClusterRole"),
];
const KINDS_PER_PROGRAM: usize = 3;
/// How many objects of a kind are tried, to find one that the program changes.
const CANDIDATES: usize = 6;
/// Enough for every alternative of `objects.txt`.
const DEPTH: usize = 12;

pub(super) fn subjects(seeds: Range<usize>) -> Vec<Subject> {
    let catalog = catalog();
    let total = seeds.len();
    let seeds = seeds.into_par_iter();
    let results: Vec<_> = seeds.map(|seed| subject(seed, &catalog)).collect();
    let mut subjects = Vec::new();
    let mut left_out: BTreeMap<&str, usize> = BTreeMap::new();
    for result in results {
        match result {
            Ok(subject) => subjects.push(subject),
            Err(code) => *left_out.entry(code.name()).or_default() += 1,
        }
    }
    let kept = subjects.len();
    let summary = format!("{kept} of {total} random programs are kept; left out: {left_out:?}");
    println!("{summary}");
    assert!(100 * kept >= MIN_KEPT_PERCENT * total, "{summary}");
    subjects
}

/// Or the finding for which it is left out.
fn subject(seed: usize, catalog: &Catalog) -> Result<Subject, Code> {
    // With that clause, `check` lets a program change its own result.
    let text = program(seed).replace(" reinvoke never", "");
    let project = Project::of_text("random.admit", &text, catalog);
    let build = project.build(Depth::Verify);
    for found in &build.diagnostics {
        assert_ne!(found.code, Code::Internal, "{}\n{text}", found.message);
        if found.is_error() || ANNOUNCEMENTS.contains(&found.code) {
            return Err(found.code);
        }
    }
    let marks = ["old.", "request.operation", " on create", " on update"];
    let mut subject = Subject {
        name: format!("n{seed}"),
        catalog: catalog.clone(),
        emitted: build.objects(&project),
        namespace_labels: Value::Null,
        context: Vec::new(),
        manifests: Vec::new(),
        tells_updates_apart: marks.iter().any(|mark| text.contains(mark)),
        sees_finalizer_updates: says_on_update(&project) || text.contains("finalizers"),
        origin: Origin::Random { seed, text },
    };
    subject.manifests = manifests(&subject, seed);
    Ok(subject)
}

fn manifests(subject: &Subject, seed: usize) -> Vec<Value> {
    let mut grammar = Grammar::new(include_str!("../grammars/objects.txt"), seed as u64);
    let mut kinds = KINDS.to_vec();
    kinds.retain(|(api_version, kind)| {
        subject.matches(&subject.catalog.by_kind(api_version, kind).unwrap().plural)
    });
    grammar.rng.shuffle(&mut kinds);
    // An update can change least in these.
    kinds.sort_by_key(|(_, kind)| !matches!(*kind, "Pod" | "Job"));
    kinds.truncate(KINDS_PER_PROGRAM);
    let deployment = ("apps/v1", "Deployment");
    let meets_controllers = subject.matches("pods") || subject.matches("replicasets");
    if meets_controllers && !kinds.contains(&deployment) {
        kinds.push(deployment);
    }
    let mut manifests = Vec::new();
    for (api_version, kind) in kinds {
        let candidates = (0..CANDIDATES).map(|_| {
            let mut manifest = appliable(&yaml(&grammar.expand(kind, DEPTH)));
            manifest.set("apiVersion", api_version);
            manifest.set("kind", kind);
            manifest.set("metadata.name", "example");
            (subject.predict(&manifest), manifest)
        });
        let valid = candidates.filter(|(outcome, _)| !is_made_invalid(subject, outcome));
        let best = valid.min_by_key(|(outcome, _)| dullness(outcome));
        manifests.extend(best.map(|(_, manifest)| manifest));
    }
    manifests
}

/// Such an object, or its Pod, never has a life. `check` does not find every one of them.
fn is_made_invalid(subject: &Subject, outcome: &Outcome) -> bool {
    let is_invalid = |outcome: &Outcome| {
        let denial = outcome.denial.as_ref();
        denial.is_some_and(|denial| denial.stage == Stage::Validation)
    };
    let mut pod = outcome.object.at("spec.template").clone();
    let has_pod = pod.has("spec");
    pod.set("apiVersion", "v1");
    pod.set("kind", "Pod");
    pod.set("metadata.name", "example");
    is_invalid(outcome) || (has_pod && is_invalid(&subject.predict(&pod)))
}

/// An object that the program changes shows most. One that a `require` refuses is never stored.
fn dullness(outcome: &Outcome) -> u8 {
    match &outcome.denial {
        Some(denial) if denial.stage == Stage::Policy => 2,
        _ if outcome.changed() => 0,
        _ => 1,
    }
}

/// Without what makes `kubectl apply` fail or drift with no policy at all: nulls, and two items of
/// one name.
fn appliable(value: &Value) -> Value {
    match value {
        Value::Map(_) => {
            let mut kept = Value::Map(Map::default());
            for (key, member) in value.entries() {
                if !member.is_null() {
                    *kept.entry(key) = appliable(member);
                }
            }
            kept
        }
        Value::List(_) => {
            let mut names = HashSet::new();
            let items = value.items().iter();
            items
                .filter(|item| !item.has("name") || names.insert(item.field("name").text()))
                .map(appliable)
                .collect()
        }
        _ => value.clone(),
    }
}
