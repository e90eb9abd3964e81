//! Objects of every built-in kind, offline and on the server: the same defaults, and no refusal
//! that the server lacks.

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;

use super::bench::{Bench, catalog, yaml};
use super::{assert_none, scaled};
use crate::admission::{
    BuiltinPlugins, Cluster, Context, Policies, Request, RequestOptions, Stage,
};
use crate::kubernetes::{Field, OBJECT_META, Operation, Resource, Schema, Shape};
use crate::object::{Map, Value, object, read_documents, text_diff};
use crate::server::comparable;
use crate::verify::smallest;

const CONTEXT: &str = "
apiVersion: v1
kind: ServiceAccount
metadata: {name: a}
automountServiceAccountToken: false
imagePullSecrets: [{name: pull}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: a}
value: 5
preemptionPolicy: Never
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: usual}
value: 1
globalDefault: true
---
apiVersion: v1
kind: LimitRange
metadata: {name: a}
spec:
  limits: [{type: Container, default: {memory: 1Gi}, defaultRequest: {cpu: 100m}, max: {cpu: 4}}]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: a, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}
provisioner: example.com/a
";
/// The server sets or checks these before admission.
const SERVER_OWNED: [&str; 10] = [
    "apiVersion",
    "kind",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "namespace",
];
/// Nearly always filled in, since most defaults are under them.
const MAIN_FIELDS: [&str; 5] = ["spec", "template", "jobTemplate", "containers", "resources"];

/// `depth` is that of the struct that has the field.
fn is_ours(bench: &Bench, owner: &str, field: &Field, depth: usize) -> bool {
    let is_head = depth == 0 || owner == OBJECT_META;
    field.exists_in(bench.catalog.release)
        && !(is_head && SERVER_OWNED.contains(&field.name.as_str()))
}

fn wrapped(schema: &Schema, inner: Value) -> Value {
    match &schema.shape {
        Shape::List(item, _) => vec![wrapped(item, inner)].into(),
        Shape::Map(value) => Value::Map(Map::from_iter([("a".into(), wrapped(value, inner))])),
        _ => inner,
    }
}

/// For each struct that can be reached, a value that holds just an empty one. The server fills
/// every default there.
fn empty_structs(bench: &Bench, schema: &Schema, open: &mut Vec<String>) -> Vec<Value> {
    let innermost = std::iter::successors(Some(schema), |schema| schema.element())
        .last()
        .unwrap();
    let Some(definition) = innermost.as_struct() else {
        return Vec::new();
    };
    if open.iter().any(|id| *id == definition.id) {
        return Vec::new();
    }
    let mut found = vec![Value::Map(Map::default())];
    let depth = open.len();
    open.push(definition.id.to_string());
    for field in definition.fields() {
        if is_ours(bench, &definition.id, field, depth) {
            for inner in empty_structs(bench, &field.schema, open) {
                found.push(object! { field.name.clone() => inner });
            }
        }
    }
    open.pop();
    found
        .into_iter()
        .map(|inner| wrapped(schema, inner))
        .collect()
}

fn one_of(rng: &mut Rng, choices: &str) -> Value {
    rng.choice(yaml(choices).items()).unwrap().clone()
}

fn random(bench: &Bench, rng: &mut Rng, schema: &Schema, depth: usize) -> Value {
    match &schema.shape {
        _ if !schema.allowed.is_empty() => rng.choice(&*schema.allowed).unwrap().clone(),
        Shape::String => one_of(rng, "['', a, a, 'a:latest', None]"),
        Shape::Bytes => one_of(rng, "['', YQ==]"),
        Shape::Int32 | Shape::Int64 | Shape::Number => one_of(rng, "[0, 1, 80, 1000]"),
        Shape::Bool => one_of(rng, "[true, false]"),
        Shape::Quantity => one_of(
            rng,
            "[0, 1, 1000m, 0.5, 1024Mi, 0.5Gi, 1000000, '1e3', 0.0001, 1100u]",
        ),
        Shape::IntOrString => one_of(rng, "[0, 1, '', '10%', a]"),
        Shape::Time => one_of(
            rng,
            "['2024-01-01T00:00:00Z', '2024-01-01T01:00:00.5+01:00']",
        ),
        Shape::MicroTime => one_of(rng, "['2024-01-01T00:00:00.000001Z']"),
        Shape::Any => one_of(rng, "[{}]"),
        Shape::List(item, _) => (0..rng.usize(0..3))
            .map(|_| random(bench, rng, item, depth))
            .collect(),
        Shape::Map(value) => Value::Map(
            ["cpu", "memory"]
                .into_iter()
                .take(rng.usize(0..3))
                .map(|key| (key.into(), random(bench, rng, value, depth)))
                .collect(),
        ),
        Shape::Struct(definition) => {
            let mut members = Vec::new();
            for field in definition.fields() {
                if depth >= 9 || !is_ours(bench, &definition.id, field, depth) {
                    continue;
                }
                let is_picked = rng.usize(..definition.fields().len() + 1) < 2
                    || (MAIN_FIELDS.contains(&field.name.as_str()) && rng.u8(..5) > 0);
                if is_picked {
                    let member = random(bench, rng, &field.schema, depth + 1);
                    members.push((field.name.clone(), member));
                }
            }
            Value::Map(members.into_iter().collect())
        }
    }
}

fn can_be_created(resource: &Resource) -> bool {
    resource.operations.contains(&Operation::Create) && !resource.is_exempt_from_policies()
}

fn kinds(bench: &Bench) -> Vec<Arc<Resource>> {
    let kinds = bench.catalog.kinds();
    kinds
        .filter(|resource| resource.is_builtin() && can_be_created(resource))
        // The server shows these to no webhook, so the observer would not see them.
        .filter(|resource| !resource.kind.ends_with("WebhookConfiguration"))
        .cloned()
        .collect()
}

fn samples(bench: &Bench, rng: &mut Rng, resource: &Resource) -> Vec<Value> {
    let is_pod = resource.holds("core.v1.Pod");
    let mut objects = empty_structs(bench, &resource.schema, &mut Vec::new());
    for _ in 0..scaled(if is_pod { 200 } else { 20 }) {
        let fields = random(bench, rng, &resource.schema, 0);
        objects.push(if rng.bool() {
            smallest(resource, &fields)
        } else {
            fields
        });
    }
    for object in &mut objects {
        object.set("apiVersion", resource.api_version.clone());
        object.set("kind", resource.kind.clone());
        object.fill("metadata.name", "example");
        // In docs/differences.md: a Pod's total of amounts that are finer than the server keeps.
        let text = object.to_string();
        if is_pod && (text.contains("0.0001") || text.contains("1100u")) {
            object.unset("spec.resources");
        }
    }
    objects
}

/// Takes out of a result the places that docs/differences.md lists, and only where what was `sent`
/// calls for the difference.
fn without_known_differences(resource: &Resource, sent: &Value, result: &Value) -> Value {
    let mut result = comparable(result);
    let mut empty_is_not_missing: &[&str] = &[];
    match resource.struct_id() {
        "resource.v1.ResourceSlice" => {
            let devices = result.entry("spec").each_mut("devices").iter_mut();
            for (device, sent) in devices.zip(sent.at("spec.devices").items()) {
                let taints = device.each_mut("taints").iter_mut();
                for (taint, sent) in taints.zip(sent.field("taints").items()) {
                    // It comes from the clock, so only its presence can be compared.
                    if !sent.has("timeAdded") && taint.has("timeAdded") {
                        taint.set("timeAdded", "now");
                    }
                }
            }
        }
        "autoscaling.v1.HorizontalPodAutoscaler"
            if sent.field("status").has("currentCPUUtilizationPercentage") =>
        {
            let annotations = result.place("metadata.annotations");
            annotations.remove("autoscaling.alpha.kubernetes.io/current-metrics");
            if annotations.is_zero() {
                result.unset("metadata.annotations");
            }
        }
        "autoscaling.v2.HorizontalPodAutoscaler" => {
            empty_is_not_missing = &[
                "spec.behavior.scaleUp.policies",
                "spec.behavior.scaleDown.policies",
            ]
        }
        "apiextensions.v1.CustomResourceDefinition" => {
            empty_is_not_missing = &["spec.conversion.webhook.conversionReviewVersions"]
        }
        "core.v1.Node" => empty_is_not_missing = &["status.allocatable"],
        _ => {}
    }
    for path in empty_is_not_missing {
        if !sent.at(path).is_null() && sent.at(path).is_zero() {
            result.unset(path);
        }
    }
    result
}

/// Also listed there: offline, a RuntimeClass that is not in the context is taken to exist.
fn lacks_runtime_class(sent: &Value, refusal: &str) -> bool {
    match sent.at("spec.runtimeClassName").as_str() {
        None => false,
        Some("") => refusal == "resource name may not be empty",
        Some(name) => refusal.ends_with(&format!("RuntimeClass {name:?} not found")),
    }
}

fn difference(bench: &Bench, sent: &Value) -> Option<String> {
    let request = bench.request(sent.clone());
    let ours = bench.cluster(&Policies::default()).admit(&request);
    let theirs = bench.server.ask(&request);
    let server_stopped_early = theirs.object.is_null();
    match (&ours.denial, &theirs.denial) {
        (Some(denial), None) => Some(format!(
            "only we refuse it: {:.400}\nfor {sent}",
            denial.message
        )),
        (None, Some(refusal)) if server_stopped_early && !lacks_runtime_class(sent, refusal) => {
            Some(format!(
                "only the server refuses it before validation: {refusal:.400}\nfor {sent}"
            ))
        }
        (Some(denial), _) if denial.stage != Stage::Validation => None,
        _ if server_stopped_early => None,
        _ => {
            let resource = &request.resource;
            let ours = without_known_differences(resource, sent, &ours.object);
            let theirs = without_known_differences(resource, sent, &theirs.object);
            (ours != theirs)
                .then(|| format!("{}\n{}for {sent}", resource.kind, text_diff(&ours, &theirs)))
        }
    }
}

fn compare(plugins: BuiltinPlugins) {
    let mut bench = Bench::start(plugins);
    let mut rng = Rng::with_seed(plugins as u64);
    for document in read_documents(CONTEXT) {
        let object = document.unwrap().value;
        bench.context.add(&bench.catalog, object, None).unwrap();
    }
    let mut differences = BTreeSet::new();
    let mut total = 0;
    for resource in kinds(&bench) {
        // This also puts the context on the server.
        let smallest = smallest(&resource, &Value::Null);
        if let Some(text) = bench.difference(&Policies::default(), smallest) {
            differences.insert(format!("the smallest {}: {text}", resource.kind));
        }
        for object in samples(&bench, &mut rng, &resource) {
            total += 1;
            differences.extend(difference(&bench, &object));
        }
    }
    let mut differences = Vec::from_iter(differences);
    differences.sort_by_key(String::len);
    assert_none(&differences, total);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_servers_defaults() {
    compare(BuiltinPlugins::Off);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_same_from_the_built_in_plugins() {
    compare(BuiltinPlugins::On);
}

#[test]
fn the_smallest_object_of_every_kind_is_valid() {
    let catalog = catalog();
    let cluster = Cluster {
        catalog: &catalog,
        policies: &Policies::default(),
        context: &Context::default(),
        builtin_plugins: BuiltinPlugins::On,
    };
    for resource in catalog.kinds().filter(|resource| can_be_created(resource)) {
        let object = smallest(resource, &Value::Null);
        let request = Request::new(&catalog, object, &RequestOptions::default()).unwrap();
        assert_eq!(cluster.admit(&request).denial, None);
    }
}
