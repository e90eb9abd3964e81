//! Objects of every built-in kind, offline and on the server: the same defaults, and no refusal that the server lacks.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::bench::{Bench, yaml};
use super::{assert_none, scaled};
use crate::admission::{Policies, Stage};
use crate::kubernetes::{Operation, Resource, Schema, Shape};
use crate::object::{Map, Value, read_documents, text_diff};
use crate::server::comparable;
use crate::verify::smallest;

const CONTEXT: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: a}, automountServiceAccountToken: false, imagePullSecrets: [{name: pull}]}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}, value: 5, preemptionPolicy: Never}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 1, globalDefault: true}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, default: {memory: 1Gi}, defaultRequest: {cpu: 100m}, max: {cpu: 4}}]}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: a, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}, provisioner: example.com/a}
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
/// Listed in docs/differences.md: a time from the clock, what the server keeps in annotations between HPA versions, and
/// three fields where it tells an empty list or map from none.
const KNOWN_TO_DIFFER: [&str; 5] = [
    "timeAdded",
    "autoscaling.alpha.kubernetes.io/",
    "periodSeconds: 15",
    "conversionReviewVersions",
    "-   allocatable:",
];

fn is_ours(bench: &Bench, owner: &str, field: &crate::kubernetes::Field, is_top: bool) -> bool {
    field.exists_in(bench.catalog.release)
        && !((is_top || owner == "meta.v1.ObjectMeta")
            && SERVER_OWNED.contains(&field.name.as_str()))
}

fn wrapped(schema: &Schema, inner: Value) -> Value {
    match &schema.shape {
        Shape::List(item, _) => vec![wrapped(item, inner)].into(),
        Shape::Map(value) => Value::Map(Map::from_iter([("a".into(), wrapped(value, inner))])),
        _ => inner,
    }
}

/// For each struct that can be reached, a value that holds just an empty one. The server fills every default there.
fn empty_structs(bench: &Bench, schema: &Schema, open: &mut Vec<String>) -> Vec<Value> {
    let innermost = std::iter::successors(Some(schema), |schema| schema.element())
        .last()
        .unwrap();
    let Some(definition) = innermost
        .as_struct()
        .filter(|definition| !open.iter().any(|id| *id == definition.id))
    else {
        return Vec::new();
    };
    let (mut found, is_top) = (vec![Value::Map(Map::default())], open.is_empty());
    open.push(definition.id.to_string());
    for field in definition
        .fields()
        .iter()
        .filter(|field| is_ours(bench, &definition.id, field, is_top))
    {
        found.extend(
            empty_structs(bench, &field.schema, open)
                .into_iter()
                .map(|inner| Value::Map(Map::from_iter([(field.name.clone(), inner)]))),
        );
    }
    open.pop();
    found
        .into_iter()
        .map(|inner| wrapped(schema, inner))
        .collect()
}

fn random(bench: &Bench, rng: &mut Rng, schema: &Schema, depth: usize) -> Value {
    let mut one_of = |choices: &str| rng.choice(yaml(choices).items()).unwrap().clone();
    match &schema.shape {
        _ if !schema.allowed.is_empty() => rng.choice(&*schema.allowed).unwrap().clone(),
        Shape::String => one_of("['', a, a, 'a:latest', None]"),
        Shape::Bytes => one_of("['', YQ==]"),
        Shape::Int32 | Shape::Int64 | Shape::Number => one_of("[0, 1, 80, 1000]"),
        Shape::Bool => one_of("[true, false]"),
        Shape::Quantity => {
            one_of("[0, 1, 1000m, 0.5, 1024Mi, 0.5Gi, 1000000, '1e3', 0.0001, 1100u]")
        }
        Shape::IntOrString => one_of("[0, 1, '', '10%', a]"),
        Shape::Time => one_of("['2024-01-01T00:00:00Z', '2024-01-01T01:00:00.5+01:00']"),
        Shape::MicroTime => one_of("['2024-01-01T00:00:00.000001Z']"),
        Shape::Any => one_of("[{}]"),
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
            let is_container = |name: &str| {
                matches!(
                    name,
                    "spec" | "template" | "jobTemplate" | "containers" | "resources"
                )
            };
            let mut members = Vec::new();
            for field in definition
                .fields()
                .iter()
                .filter(|field| depth < 9 && is_ours(bench, &definition.id, field, depth == 0))
            {
                if rng.usize(..definition.fields().len() + 1) < 2
                    || (is_container(&field.name) && rng.u8(..5) > 0)
                {
                    members.push((
                        field.name.clone(),
                        random(bench, rng, &field.schema, depth + 1),
                    ));
                }
            }
            Value::Map(members.into_iter().collect())
        }
    }
}

fn kinds(bench: &Bench) -> Vec<std::sync::Arc<Resource>> {
    let is_sent = |resource: &&std::sync::Arc<Resource>| {
        resource.is_builtin()
            && resource.operations.contains(&Operation::Create)
            && !resource.is_exempt_from_policies()
            && !resource.kind.ends_with("WebhookConfiguration")
    };
    bench.catalog.kinds().filter(is_sent).cloned().collect()
}

fn compare(builtin_plugins: bool) {
    let (mut bench, mut rng, nothing) = (
        Bench::start(builtin_plugins),
        Rng::with_seed(builtin_plugins.into()),
        Policies::default(),
    );
    for document in read_documents(CONTEXT) {
        bench
            .context
            .add(&bench.catalog, document.unwrap().value, None)
            .unwrap();
    }
    let (mut differences, mut total) = (BTreeSet::new(), 0);
    for resource in kinds(&bench) {
        differences.extend(
            bench
                .difference(&nothing, smallest(&resource, &Value::Null))
                .map(|text| format!("the smallest {}: {text}", resource.kind)),
        );
        let mut objects = empty_structs(&bench, &resource.schema, &mut Vec::new());
        for _ in 0..scaled(if resource.holds("core.v1.Pod") {
            200
        } else {
            20
        }) {
            let fields = random(&bench, &mut rng, &resource.schema, 0);
            objects.push(if rng.bool() {
                smallest(&resource, &fields)
            } else {
                fields
            });
        }
        for mut object in objects {
            object.set("apiVersion", resource.api_version.clone());
            object.set("kind", resource.kind.clone());
            object.fill("metadata.name", "example");
            // Also listed there: a Pod's total of amounts that are finer than the server keeps.
            if resource.holds("core.v1.Pod")
                && ["0.0001", "1100u"]
                    .iter()
                    .any(|amount| object.to_string().contains(amount))
            {
                object.unset("spec.resources");
            }
            let request = bench.request(object);
            let (ours, theirs) = (
                bench.cluster(&nothing).admit(&request),
                bench.server.ask(&request),
            );
            let [our_object, their_object] = [&ours.object, &theirs.object].map(comparable);
            total += 1;
            differences.extend(match (&ours.denial, &theirs.denial) {
                (Some(denial), None) => Some(format!("only we refuse it: {:.400}", denial.message)),
                (None, Some(message))
                    if theirs.object.is_null() && !message.contains("RuntimeClass") =>
                {
                    Some(format!(
                        "only the server refuses it before validation: {message:.400}"
                    ))
                }
                (Some(denial), _) if denial.stage != Stage::Validation => None,
                _ => (!theirs.object.is_null() && our_object != their_object).then(|| {
                    format!(
                        "{}\n{}",
                        resource.kind,
                        text_diff(&our_object, &their_object)
                    )
                }),
            });
        }
    }
    let mut differences: Vec<String> = differences
        .into_iter()
        .filter(|text| !KNOWN_TO_DIFFER.iter().any(|known| text.contains(known)))
        .collect();
    differences.sort_by_key(String::len);
    assert_none(&differences, total);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_servers_defaults() {
    compare(false);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_same_from_the_built_in_plugins() {
    compare(true);
}

#[test]
fn the_smallest_object_of_every_kind_is_valid() {
    let (catalog, policies, context) = (
        super::bench::catalog(),
        Policies::default(),
        Default::default(),
    );
    for resource in catalog.kinds().filter(|resource| {
        resource.operations.contains(&Operation::Create) && !resource.is_exempt_from_policies()
    }) {
        let request = crate::admission::Request::new(
            &catalog,
            smallest(resource, &Value::Null),
            &Default::default(),
        )
        .unwrap();
        let outcome = crate::admission::Cluster {
            catalog: &catalog,
            policies: &policies,
            context: &context,
            builtin_plugins: true,
        }
        .admit(&request);
        assert_eq!(outcome.denial, None);
    }
}
