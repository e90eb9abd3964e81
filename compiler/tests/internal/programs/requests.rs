//! Takes a program, and gives random requests: most of them ones that it matches, and some that it
//! must leave alone.

use std::fmt;
use std::sync::{Arc, LazyLock};

use super::compare::Program;
use super::generate;
use crate::admission::{Request, RequestOptions};
use crate::internal_tests::bench::yaml;
use crate::internal_tests::grammar::Grammar;
use crate::internal_tests::model::{Endpoint, matches};
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Value, object};

/// By API version.
const ENDPOINTS: [(&str, &[&str]); 7] = [
    (
        "v1",
        &[
            "ConfigMap",
            "Pod",
            "Pod/attach",
            "Pod/ephemeralcontainers",
            "Pod/exec",
            "Pod/resize",
            "Pod/status",
        ],
    ),
    (
        "apps/v1",
        &[
            "DaemonSet",
            "Deployment",
            "Deployment/scale",
            "Deployment/status",
            "ReplicaSet",
            "ReplicaSet/scale",
            "StatefulSet",
            "StatefulSet/scale",
            "StatefulSet/status",
        ],
    ),
    ("batch/v1", &["CronJob", "CronJob/status", "Job"]),
    ("autoscaling/v1", &["HorizontalPodAutoscaler"]),
    ("autoscaling/v2", &["HorizontalPodAutoscaler"]),
    ("rbac.authorization.k8s.io/v1", &["ClusterRole"]),
    ("example.com/v1", &["Widget"]),
];

/// One request in so many is one that the policy does not match.
const UNMATCHED_EVERY: usize = 6;

/// Enough for every alternative of `objects.txt`.
const DEPTH: usize = 12;

static OBJECTS: LazyLock<Grammar> =
    LazyLock::new(|| Grammar::new(include_str!("../grammars/objects.txt"), 0));

#[derive(Clone)]
pub(super) struct Sample {
    pub(super) endpoint: Endpoint,
    pub(super) request: Request,
}

impl fmt::Display for Sample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { endpoint, request } = self;
        let operation = request.operation();
        write!(f, "{operation} {}: {}", endpoint.name, request.object)?;
        if !request.old.is_null() {
            write!(f, "\nold: {}", request.old)?;
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Route {
    endpoint: Endpoint,
    resource: Arc<Resource>,
    operation: Operation,
}

fn resource(catalog: &Catalog, endpoint: Endpoint) -> Arc<Resource> {
    match endpoint.name.split_once('/') {
        Some((name, subresource)) => {
            let parent = resource(catalog, Endpoint { name, ..endpoint });
            catalog.subresource(&parent, subresource).unwrap()
        }
        None => catalog
            .by_kind(endpoint.api_version, endpoint.name)
            .unwrap()
            .clone(),
    }
}

fn routes(catalog: &Catalog) -> Vec<Route> {
    let mut routes = Vec::new();
    for (api_version, names) in ENDPOINTS {
        for name in names {
            let endpoint = Endpoint { api_version, name };
            let resource = resource(catalog, endpoint);
            routes.extend(resource.operations.iter().map(|operation| Route {
                endpoint,
                resource: resource.clone(),
                operation: *operation,
            }));
        }
    }
    routes
}

/// Whether a route is of the same kind as another, whatever the subresource and operation.
fn is_near(route: &Route, other: &Route) -> bool {
    route.resource.plural == other.resource.plural
}

pub(super) fn samples(program: &Program, seed: usize, count: usize) -> Vec<Sample> {
    let matches = matches(program.policy());
    let (matched, unmatched): (Vec<Route>, Vec<Route>) = routes(&program.project.catalog)
        .into_iter()
        .partition(|route| {
            let Route {
                endpoint,
                operation,
                ..
            } = *route;
            let phase = program.last_phase();
            matches
                .iter()
                .any(|each| each.covers(endpoint, operation, phase))
        });
    // A rule that is too wide is most likely to take in another request for the same kind.
    let near_misses: Vec<&Route> = unmatched
        .iter()
        .filter(|route| matched.iter().any(|other| is_near(route, other)))
        .collect();
    let mut generator = Generator {
        grammar: OBJECTS.seeded(seed as u64),
        program,
        namespace: generate::namespace(seed),
    };
    let mut samples = Vec::new();
    for number in 1..=count {
        let rng = &mut generator.grammar.rng;
        let route = match number % UNMATCHED_EVERY {
            0 if rng.bool() && !near_misses.is_empty() => rng.choice(near_misses.iter().copied()),
            0 => rng.choice(&unmatched),
            _ => rng.choice(&matched),
        };
        samples.push(generator.sample(route.unwrap()));
    }
    samples
}

struct Generator<'a> {
    grammar: Grammar,
    program: &'a Program,
    namespace: String,
}

impl Generator<'_> {
    fn value(&mut self, rule: &str) -> Value {
        yaml(&self.grammar.expand(rule, DEPTH))
    }

    fn sample(&mut self, route: &Route) -> Sample {
        let resource = &route.resource;
        let mut object = self.value(&resource.kind);
        object.set("apiVersion", resource.api_version.clone());
        object.set("kind", resource.kind.clone());
        object.set("metadata.name", "example");
        object.set("metadata.namespace", self.namespace.as_str());
        if resource.kind == "DaemonSet" {
            // The server adds this on creation, and a client sends it back with each update.
            let annotations = object.place("metadata.annotations");
            *annotations.entry("deprecated.daemonset.template.generation") = "1".into();
        }
        if self.program.module().workloads().next().is_some() {
            object.set("spec.template", self.value("widget-template"));
        }
        let old = match route.operation {
            Operation::Update => self.stored(route, &object),
            _ => Value::Null,
        };
        // The model cannot tell whether a `require` tests only what a debug container cannot have.
        let text = &self.program.text;
        let may_pass_over = text.contains("require ")
            && [".ports", ".resources"]
                .iter()
                .any(|each| text.contains(each));
        if resource.subresource == "ephemeralcontainers" && !may_pass_over {
            object.set("spec.ephemeralContainers", self.value("debug-containers"));
        }
        let options = RequestOptions {
            operation: Some(route.operation),
            subresource: (!resource.subresource.is_empty()).then(|| resource.name().into()),
            dry_run: true,
            explain: true,
            ..RequestOptions::default()
        };
        let request = Request::new(&self.program.project.catalog, object, &options).unwrap();
        Sample {
            endpoint: route.endpoint,
            request: Request { old, ..request },
        }
    }

    /// What an update starts from: the same object, with other labels or other finalizers. Under
    /// `allow existing` it has the same labels, and may have other content.
    fn stored(&mut self, route: &Route, object: &Value) -> Value {
        let mut old = object.clone();
        if self.program.text.contains("allow existing") && route.resource.subresource.is_empty() {
            let part = ["spec", "metadata.annotations.b", "metadata.generateName"];
            let other = self.value(&route.resource.kind);
            old.copy_from(&other, self.grammar.rng.choice(part).unwrap());
            return old;
        }
        // The model cannot tell whether a policy reads the finalizers, which matters only when
        // nothing else changes.
        let may_read_finalizers = self.program.text.contains("finalizers");
        let is_whole = route.resource.subresource.is_empty();
        if is_whole && !may_read_finalizers && self.grammar.rng.u8(..6) == 0 {
            old.set("metadata.finalizers", Value::from_iter(["x/old"]));
        } else {
            let other = yaml(&format!("{{{}}}", self.grammar.expand("labels", DEPTH)));
            old.set("metadata.labels", object! { "stored" => "yes" });
            for (key, value) in other.field("labels").entries() {
                *old.place("metadata.labels").entry(key) = value.clone();
            }
        }
        old
    }
}
