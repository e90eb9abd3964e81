//! Objects of every built-in kind, offline and on the server: the same defaults, and no refusal
//! that the server lacks.

mod by_release;
mod sides;

use std::collections::BTreeSet;
use std::sync::Arc;

use fastrand::Rng;
use sides::{Contents, Offline, Sides};

use super::bench::{catalog, yaml};
use super::grammar::Grammar;
use super::{assert_none, scaled};
use crate::admission::{BuiltinPlugins, Request, RequestOptions, Stage};
use crate::kubernetes::{
    Catalog, Field, Gate, OBJECT_META, Operation, Release, Resource, Schema, Shape,
};
use crate::object::{Map, Value, object, text_diff};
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
/// Those that later releases turn on and 1.34 has already, and then those that only later releases
/// have and leave off. A server that lacks one runs without it.
const LATER_GATES: [Gate; 21] = [
    Gate::ContainerRestartRules,
    Gate::DRAConsumableCapacity,
    Gate::DRADeviceBindingConditions,
    Gate::DRADeviceTaints,
    Gate::DRAExtendedResource,
    Gate::DRAPartitionableDevices,
    Gate::DeploymentReplicaSetTerminatingReplicas,
    Gate::EnvFiles,
    Gate::HPAConfigurableTolerance,
    Gate::HPAScaleToZero,
    Gate::HostnameOverride,
    Gate::ImageVolume,
    Gate::MaxUnavailableStatefulSet,
    Gate::MutableCSINodeAllocatableCount,
    Gate::PodTopologyLabelsAdmission,
    Gate::RelaxedServiceNameValidation,
    Gate::StrictIPCIDRValidation,
    Gate::H2CContainerProbe,
    Gate::InPlacePodVerticalScalingMemoryBackedVolumes,
    Gate::StatefulSetRecreateStrategy,
    Gate::TaintTolerationComparisonOperators,
];
/// The observer sees an object before these are set, so a validating policy reports them.
const SET_AFTER_MUTATION: &str = "
    'generation ' + string(object.metadata.?generation.orValue(0)) + (object.kind != 'Pod' ? '' :
      ', ' + string(object.status.qosClass) + ', ' + ['cpu', 'memory', 'hugepages-2Mi'].map(name,
        string(object.spec.?resources.?requests[?name].orValue('-')) + ' to ' +
        string(object.spec.?resources.?limits[?name].orValue('-'))).join(', '))";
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
fn is_ours(catalog: &Catalog, owner: &str, field: &Field, depth: usize) -> bool {
    let is_head = depth == 0 || owner == OBJECT_META;
    field.exists_in(catalog.release) && !(is_head && SERVER_OWNED.contains(&field.name.as_str()))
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
fn empty_structs(catalog: &Catalog, schema: &Schema, open: &mut Vec<String>) -> Vec<Value> {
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
        if is_ours(catalog, &definition.id, field, depth) {
            for inner in empty_structs(catalog, &field.schema, open) {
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

fn random(catalog: &Catalog, rng: &mut Rng, schema: &Schema, depth: usize) -> Value {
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
            .map(|_| random(catalog, rng, item, depth))
            .collect(),
        Shape::Map(value) => Value::Map(
            ["cpu", "memory"]
                .into_iter()
                .take(rng.usize(0..3))
                .map(|key| (key.into(), random(catalog, rng, value, depth)))
                .collect(),
        ),
        Shape::Struct(definition) => {
            let mut members = Vec::new();
            for field in definition.fields() {
                if depth >= 9 || !is_ours(catalog, &definition.id, field, depth) {
                    continue;
                }
                let is_picked = rng.usize(..definition.fields().len() + 1) < 2
                    || (MAIN_FIELDS.contains(&field.name.as_str()) && rng.u8(..5) > 0);
                if is_picked {
                    let member = random(catalog, rng, &field.schema, depth + 1);
                    members.push((field.name.clone(), member));
                }
            }
            Value::Map(members.into_iter().collect())
        }
    }
}

fn can_be_created(resource: &Resource) -> bool {
    resource.operations.contains(&Operation::Create)
        && !resource.holds_policies()
        && !resource.is_review()
}

fn kinds(catalog: &Catalog) -> Vec<Arc<Resource>> {
    let kinds = catalog.kinds();
    kinds
        .filter(|resource| resource.is_builtin() && can_be_created(resource))
        // The server shows these to no webhook, so the observer would not see them.
        .filter(|resource| !resource.kind.ends_with("WebhookConfiguration"))
        .cloned()
        .collect()
}

fn samples(catalog: &Catalog, rng: &mut Rng, resource: &Resource) -> Vec<Value> {
    let is_pod = resource.holds("core.v1.Pod");
    let mut objects = empty_structs(catalog, &resource.schema, &mut Vec::new());
    for _ in 0..scaled(if is_pod { 200 } else { 20 }) {
        let fields = random(catalog, rng, &resource.schema, 0);
        objects.push(if rng.bool() {
            smallest(resource, &fields)
        } else {
            fields
        });
    }
    if is_pod {
        let mut grammar = Grammar::new(include_str!("grammars/pod-resources.txt"), rng.u64(..));
        for _ in 0..scaled(100) {
            let fields = object! { "spec" => yaml(&grammar.expand("spec", 0)) };
            objects.push(smallest(resource, &fields));
        }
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

/// Only the presence of a time that the server adds can be compared.
fn without_clock(taint: &mut Value, sent: &Value) {
    if !sent.has("timeAdded") && taint.has("timeAdded") {
        taint.set("timeAdded", "now");
    }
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
                    without_clock(taint, sent);
                }
            }
        }
        "resource.v1.DeviceTaintRule" => {
            without_clock(result.place("spec.taint"), sent.at("spec.taint"))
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

fn request(catalog: &Catalog, object: &Value) -> Request {
    let options = RequestOptions {
        dry_run: true,
        ..RequestOptions::default()
    };
    Request::new(catalog, object.clone(), &options).unwrap()
}

fn difference(sides: &Sides, sent: &Value) -> Option<String> {
    let request = request(&sides.offline.catalog, sent);
    let ours = sides.offline.admit(&request);
    let theirs = sides.server.ask(&request);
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
        (None, None)
            if ours
                .warnings
                .iter()
                .any(|own| !theirs.warnings.contains(own)) =>
        {
            Some(format!(
                "validating policies see\n- {:?}\n+ {:?}\nfor {sent}",
                ours.warnings, theirs.warnings
            ))
        }
        _ => {
            let resource = &request.resource;
            let ours = without_known_differences(resource, sent, &ours.object);
            let theirs = without_known_differences(resource, sent, &theirs.object);
            (ours != theirs)
                .then(|| format!("{}\n{}for {sent}", resource.kind, text_diff(&ours, &theirs)))
        }
    }
}

/// A policy and its binding, for the objects that have its name.
fn validating_policy(name: &str, action: &str, validations: Vec<Value>) -> [Value; 2] {
    let mut policy = yaml(&format!(
        "
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {{name: {name}}}
        spec:
          matchConstraints:
            resourceRules:
              - apiGroups: ['*']
                apiVersions: ['*']
                resources: ['*/*']
                operations: [CREATE, UPDATE]
                resourceNames: [{name}]"
    ));
    policy.set("spec.validations", validations);
    let binding = yaml(&format!(
        "
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {{name: {name}}}
        spec: {{policyName: {name}, validationActions: [{action}]}}"
    ));
    [policy, binding]
}

/// For each sample of each kind, how the server's answer differs.
fn compare(gates: &str, builtin_plugins: BuiltinPlugins) -> (Sides, Vec<Option<String>>) {
    let report = object! { "expression" => "false", "messageExpression" => SET_AFTER_MUTATION };
    let contents = Contents {
        policies: &validating_policy("example", "Warn", vec![report]),
        context: CONTEXT,
        builtin_plugins,
    };
    let mut sides = Sides::start(gates, &contents);
    let catalog = sides.offline.catalog.clone();
    let mut rng = Rng::with_seed(builtin_plugins as u64);
    let mut results = Vec::new();
    for resource in kinds(&catalog) {
        let smallest = request(&catalog, &smallest(&resource, &Value::Null));
        let text = sides.difference(&smallest);
        results.push(text.map(|text| format!("the smallest {}: {text}", resource.kind)));
        for object in samples(&catalog, &mut rng, &resource) {
            results.push(difference(&sides, &object));
        }
    }
    (sides, results)
}

fn assert_all_agree(results: Vec<Option<String>>) {
    let total = results.len();
    let distinct: BTreeSet<String> = results.into_iter().flatten().collect();
    let mut differences = Vec::from_iter(distinct);
    differences.sort_by_key(String::len);
    assert_none(&differences, total);
}

fn compare_with_plugins(gates: &str) {
    let (mut sides, mut results) = compare(gates, BuiltinPlugins::On);
    results.extend(by_release::compare(&mut sides));
    assert_all_agree(results);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_servers_defaults() {
    let (_, results) = compare("", BuiltinPlugins::Off);
    assert_all_agree(results);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_same_from_the_built_in_plugins() {
    compare_with_plugins("");
}

#[test]
#[ignore = "needs kube-apiserver"]
fn every_kind_gets_the_same_with_the_gates_of_later_releases() {
    let gates = LATER_GATES.map(|gate| format!("{}=true", gate.name()));
    compare_with_plugins(&gates.join(","));
}

#[test]
fn the_smallest_object_of_every_kind_is_valid() {
    let contents = Contents {
        policies: &[],
        context: "",
        builtin_plugins: BuiltinPlugins::On,
    };
    for catalog in [catalog(), Catalog::new(Release::NEWEST)] {
        let offline = Offline::new(catalog.clone(), &contents);
        for resource in catalog.kinds().filter(|resource| can_be_created(resource)) {
            let request = request(&catalog, &smallest(resource, &Value::Null));
            assert_eq!(offline.admit(&request).denial, None);
        }
    }
}
