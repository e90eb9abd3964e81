//! Puts a request to the judge, and compares its answer with the offline one. The judge has only
//! the policy plugins, so it is handed the object as admitc has it before each of them.

use std::path::Path;

use super::process::Process;
use crate::admission::{
    BuiltinPlugins, Cluster, Context, FailureCause, History, Outcome, Policies, PolicyKind,
    Request, RequestOptions, Stage,
};
use crate::internal_tests::bench::{Referee, catalog_of, observer, yaml};
use crate::kubernetes::{Catalog, Release, Resource};
use crate::object::{Value, object, text_diff};
use crate::server::{Answer, Difference, comparable};

/// The plugin draws the order of policies at random, so one neighbour would often come too late.
const NEIGHBOURS: usize = 8;

/// Other people's policies, which change nothing but have a match condition for every request.
pub(crate) fn neighbours() -> Vec<Value> {
    let neighbour = |number| {
        let policy = format!(
            "
            kind: MutatingAdmissionPolicy
            metadata: {{name: neighbour-{number}}}
            spec:
              reinvocationPolicy: Never
              matchConstraints:
                resourceRules:
                  - {{apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}}
              matchConditions: [{{name: never, expression: 'false'}}]
              mutations:
                - patchType: ApplyConfiguration
                  applyConfiguration: {{expression: 'Object{{}}'}}"
        );
        let binding = format!(
            "
            kind: MutatingAdmissionPolicyBinding
            metadata: {{name: neighbour-{number}}}
            spec: {{policyName: neighbour-{number}}}"
        );
        [yaml(&policy), yaml(&binding)]
    };
    (0..NEIGHBOURS).flat_map(neighbour).collect()
}

pub(crate) enum Ruling {
    Same,
    Differs(String),
    /// The judge cannot be asked, or the release has no single answer.
    Open,
    DependsOnPatchRelease,
}

/// The rulings of one test.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) differences: Vec<String>,
    pub(crate) judged: usize,
    pub(crate) open: usize,
}

impl Tally {
    pub(crate) fn add(&mut self, ruling: Ruling, case: impl FnOnce() -> String) {
        match ruling {
            Ruling::Open | Ruling::DependsOnPatchRelease => return self.open += 1,
            Ruling::Same => {}
            Ruling::Differs(how) => self.differences.push(format!("{how:.900}\n{}", case())),
        }
        self.judged += 1;
    }

    pub(crate) fn assert_agreement(&self) {
        println!("{} cases are left open", self.open);
        crate::internal_tests::assert_none(&self.differences, self.judged);
        assert!(self.judged > 10 * self.open, "too few cases were judged");
    }
}

pub(crate) struct Judge {
    process: Process,
    catalog: Catalog,
    observer: Policies,
    /// The policies and bindings for the next requests.
    policies: Vec<Value>,
    admission_configuration: String,
    /// The CRDs and the objects that the process holds. None if it lacks the policies.
    held: Option<(Vec<Value>, Vec<Value>)>,
}

impl Judge {
    pub(crate) fn start(release: Release) -> Self {
        Self {
            process: Process::start(release),
            catalog: catalog_of(release),
            observer: observer(release),
            policies: Vec::new(),
            admission_configuration: String::new(),
            held: None,
        }
    }

    /// Takes the value of `--admission-control-config-file`, and gives the reason if the server
    /// would not start with it.
    pub(crate) fn configure(&mut self, file: &Path) -> Option<String> {
        self.admission_configuration = file.to_str().unwrap().to_owned();
        self.held = None;
        let contents = object! { "admissionConfiguration" => &*self.admission_configuration };
        self.process.ask("install", contents).denial
    }

    /// In the version that this release has.
    fn as_served(&self, policy: &Value) -> Value {
        let api_version = if PolicyKind::of(policy).unwrap().is_mutating() {
            self.catalog.release.mutating_policy_api()
        } else {
            "admissionregistration.k8s.io/v1"
        };
        let mut served = policy.clone();
        served.set("apiVersion", api_version);
        served
    }

    fn hold(&mut self, cluster: &Cluster<'_>) {
        let catalog = cluster.catalog;
        // A request brings its namespace along, which spares a restart of the plugins.
        let stored = cluster.context.stored();
        let stored = stored.filter(|(_, kind, _)| *kind != "Namespace");
        let objects =
            stored.filter_map(|(group, kind, object)| typed(catalog, group, kind, object));
        let wanted = (catalog.definitions.clone(), objects.collect::<Vec<_>>());
        if self.held.as_ref() == Some(&wanted) {
            return;
        }
        let contents = object! {
            "endpoints" => catalog.resources().map(|each| endpoint(each)).collect::<Value>(),
            "crds" => wanted.0.clone(),
            "objects" => [&self.policies[..], &wanted.1].concat(),
            "admissionConfiguration" => &*self.admission_configuration,
        };
        assert_eq!(self.process.ask("install", contents).denial, None);
        self.held = Some(wanted);
    }

    fn send(
        &mut self,
        verb: &str,
        cluster: &Cluster<'_>,
        request: &Request,
        object: &Value,
    ) -> Answer {
        self.hold(cluster);
        let user = &request.options.user;
        let groups: Value = user.groups.iter().cloned().collect();
        let is_namespace = request.resource.holds("core.v1.Namespace");
        let mut sent = object! {
            "endpoint" => endpoint(&request.resource),
            "operation" => request.operation().name(),
            "namespace" => if is_namespace { &request.name } else { &request.namespace }.clone(),
            "name" => request.name.clone(),
            "user" => object! { "name" => user.name.clone(), "groups" => groups },
            "dryRun" => request.options.dry_run,
        };
        if verb == "validate" && request.name.is_empty() {
            // By now the server has generated one.
            sent.set("name", object.at("metadata.name").text());
        }
        for (key, object) in [("object", object), ("oldObject", &cluster.stored(request))] {
            if !object.is_null() {
                sent.set(key, object.clone());
            }
        }
        if request.resource.namespaced {
            let namespace = cluster.context.namespace(&request.namespace);
            let namespace = typed(cluster.catalog, "", "Namespace", &namespace);
            sent.set("namespaceObject", namespace.unwrap());
        }
        self.process.ask(verb, sent)
    }

    /// `cluster` has the policies that were installed, but need not have their neighbours.
    pub(crate) fn compare(&mut self, cluster: &Cluster<'_>, request: &Request) -> Ruling {
        assert!(!cluster.builtin_plugins.are_on());
        let observed = Cluster {
            policies: &Policies::union([cluster.policies, &self.observer]),
            ..*cluster
        };
        let outcome = observed.admit_keeping(request, History::Visits);
        let stage = outcome.denial.as_ref().map(|denial| denial.stage);
        if stage == Some(Stage::Decoding) || request.resource.schema.as_struct().is_none() {
            return Ruling::Open;
        }
        match self.disagreement(cluster, request, &outcome) {
            None => Ruling::Same,
            Some(_) if depends_on_patch_release(&outcome) => Ruling::DependsOnPatchRelease,
            Some(_) if outcome.depends_on_order => Ruling::Open,
            Some(difference) => Ruling::Differs(difference),
        }
    }

    fn disagreement(
        &mut self,
        cluster: &Cluster<'_>,
        request: &Request,
        outcome: &Outcome,
    ) -> Option<String> {
        let mut answer = self.send("mutate", cluster, request, &outcome.before_policies);
        let stage = outcome.denial.as_ref().map(|denial| denial.stage);
        if answer.denial.is_none() && stage != Some(Stage::Mutation) {
            let [ours, theirs] = [&outcome.object, &answer.object].map(comparable);
            if ours != theirs {
                return Some(format!(
                    "- offline, + by the judge:\n{}",
                    text_diff(&ours, &theirs)
                ));
            }
            if matches!(stage, Some(Stage::Validation | Stage::Plugin)) {
                return None;
            }
            // No policy visits a kind that is exempt from them.
            let visit = outcome.visits.iter().find(|visit| !visit.mutates);
            let prepared = visit.map_or(&outcome.object, |visit| &visit.object);
            let verdict = self.send("validate", cluster, request, prepared);
            answer.denial = verdict.denial;
            answer.warnings = verdict.warnings;
        }
        Difference::between(outcome, &answer).map(|difference| difference.to_string())
    }

    fn on_empty_cluster<T>(
        &mut self,
        policies: &Policies,
        object: Value,
        work: impl FnOnce(&mut Self, &Cluster<'_>, &Request) -> T,
    ) -> T {
        let cluster = Cluster {
            catalog: &self.catalog.clone(),
            policies,
            context: &Context::default(),
            builtin_plugins: BuiltinPlugins::Off,
        };
        let request = Request::new(cluster.catalog, object, &RequestOptions::default());
        work(self, &cluster, &request.unwrap())
    }
}

impl Referee for Judge {
    fn release(&self) -> Release {
        self.catalog.release
    }

    fn refusal_of(&mut self, policy: &Value) -> Option<String> {
        self.process.ask("create", self.as_served(policy)).denial
    }

    fn install(&mut self, objects: &[Value]) {
        for object in objects {
            assert_eq!(self.refusal_of(object), None, "{object}");
        }
        self.policies = objects.iter().map(|each| self.as_served(each)).collect();
        self.held = None;
    }

    fn answers(&mut self, policies: &Policies, object: Value) -> (Outcome, Answer) {
        self.on_empty_cluster(policies, object, |judge, cluster, request| {
            let outcome = cluster.admit(request);
            let answer = judge.send("mutate", cluster, request, &outcome.before_policies);
            (outcome, answer)
        })
    }

    fn difference(&mut self, policies: &Policies, object: Value) -> Option<String> {
        match self.on_empty_cluster(policies, object, Self::compare) {
            Ruling::Differs(difference) => Some(difference),
            Ruling::Same | Ruling::DependsOnPatchRelease => None,
            Ruling::Open => Some("it cannot be judged".to_owned()),
        }
    }
}

/// Later patch releases have the fix for this crash, and admitc answers for the earlier ones.
fn depends_on_patch_release(outcome: &Outcome) -> bool {
    let mut causes = outcome.failures.iter().map(|failure| failure.cause);
    causes.any(|cause| cause == FailureCause::NestedObjectCrash)
}

fn endpoint(resource: &Resource) -> Value {
    let api_version = resource.api_version.as_str();
    let (group, version) = api_version.rsplit_once('/').unwrap_or(("", api_version));
    object! {
        "resource" => object! {
            "group" => resource.group.clone(),
            "version" => resource.version.clone(),
            "resource" => resource.plural.clone(),
        },
        "subresource" => resource.subresource.clone(),
        "kind" => object! { "group" => group, "version" => version, "kind" => resource.kind.clone() },
        "namespaced" => resource.namespaced,
    }
}

/// A stored object with its type. None for a kind without a CRD, which no server could hold.
fn typed(catalog: &Catalog, group: &str, kind: &str, stored: &Value) -> Option<Value> {
    let mut kinds = catalog.kinds();
    let resource = kinds.find(|each| each.group == group && each.kind == kind)?;
    let mut object = stored.clone();
    object.fill("apiVersion", resource.api_version.clone());
    object.fill("kind", kind);
    Some(object)
}
