//! The policies of one file, and what is needed to try them beside all the others.

use std::sync::Arc;

use crate::admission::{
    BuiltinPlugins, Cluster, Context, Outcome, Policies, PolicyKind, Request, RequestOptions,
};
use crate::internal_tests::bench::{release, yaml};
use crate::internal_tests::model::matches;
use crate::kubernetes::{Catalog, Operation, Resource};
use crate::object::{Value, object};
use crate::project::Project;

/// The label of a subject's namespaces. Its value is the subject's name.
pub(super) const OWNER_LABEL: &str = "life-cycle.example.com/subject";

pub(super) enum Origin {
    File(String),
    Random { seed: usize, text: String },
}

pub(super) struct Subject {
    /// Also that of its namespace.
    pub(super) name: String,
    pub(super) origin: Origin,
    pub(super) catalog: Catalog,
    /// Policies and bindings, as they were emitted.
    pub(super) emitted: Vec<Value>,
    pub(super) namespace_labels: Value,
    /// Params and the like, each with its namespace.
    pub(super) context: Vec<Value>,
    pub(super) manifests: Vec<Value>,
    /// Whether the rules ask for one thing on create and another on update.
    pub(super) tells_updates_apart: bool,
    /// Whether they ask to see each change of the finalizers of an object that lives on.
    pub(super) sees_finalizer_updates: bool,
}

impl Subject {
    pub(super) fn is_random(&self) -> bool {
        matches!(self.origin, Origin::Random { .. })
    }

    pub(super) fn namespace(&self) -> Value {
        let mut namespace = object! { "apiVersion" => "v1", "kind" => "Namespace" };
        namespace.set("metadata.name", self.name.as_str());
        let labels = namespace.place("metadata.labels");
        *labels = self.namespace_labels.clone();
        *labels.entry(OWNER_LABEL) = self.name.as_str().into();
        namespace
    }

    pub(super) fn resource_of(&self, object: &Value) -> &Arc<Resource> {
        let api_version = object.field("apiVersion").text();
        let kind = object.field("kind").text();
        self.catalog.by_kind(api_version, kind).unwrap()
    }

    /// The rules of all its policies.
    pub(super) fn rules(&self) -> impl Iterator<Item = &Value> {
        let emitted = self.emitted.iter();
        emitted.flat_map(|object| object.at("spec.matchConstraints.resourceRules").items())
    }

    pub(super) fn matches(&self, plural: &str) -> bool {
        self.rules()
            .flat_map(|rule| rule.field("resources").texts())
            .any(|name| name.split('/').next() == Some(plural) || name == "*")
    }

    pub(super) fn guards_deletion(&self) -> bool {
        self.rules()
            .flat_map(|rule| rule.field("operations").texts())
            .any(|operation| operation == "DELETE")
    }

    /// With each binding narrowed to the subject's namespaces. A namespace selector lets every
    /// cluster-scoped object pass, so those go by name.
    pub(super) fn isolated(&self, cluster_scoped: &[&str]) -> Vec<Value> {
        let own = yaml(&format!(
            "{{key: {OWNER_LABEL}, operator: In, values: [{}]}}",
            self.name
        ));
        let everything =
            yaml("- {apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}");
        let names = Value::from_iter(cluster_scoped.iter().copied().chain([self.name.as_str()]));
        let mut objects = self.emitted.clone();
        for binding in objects.iter_mut().filter(|object| is_binding(object)) {
            let matched = binding.place("spec.matchResources");
            let rules = matched.get("resourceRules").unwrap_or(&everything).items();
            let narrowed = Value::from_iter(rules.iter().flat_map(|rule| by_scope(rule, &names)));
            matched.set("resourceRules", narrowed);
            matched
                .place("namespaceSelector.matchExpressions")
                .push(own.clone());
        }
        objects
    }

    /// What the offline evaluator makes of creating this object.
    pub(super) fn predict(&self, manifest: &Value) -> Outcome {
        self.create_offline(&self.emitted, manifest)
    }

    /// Whether a `require` refuses the object as it is, without the help of any write.
    pub(super) fn is_violated_by(&self, manifest: &Value) -> bool {
        let mut validating = self.emitted.clone();
        validating.retain(|object| !PolicyKind::of(object).unwrap().is_mutating());
        self.create_offline(&validating, manifest).denial.is_some()
    }

    fn create_offline(&self, objects: &[Value], manifest: &Value) -> Outcome {
        let mut context = Context::default();
        for object in self.context.iter().cloned().chain([self.namespace()]) {
            context.add(&self.catalog, object, None).unwrap();
        }
        let options = RequestOptions {
            namespace: Some(self.name.as_str().into()),
            ..RequestOptions::default()
        };
        let cluster = Cluster {
            catalog: &self.catalog,
            policies: &Policies::load(objects, release()).unwrap(),
            context: &context,
            builtin_plugins: BuiltinPlugins::On,
        };
        cluster.admit(&Request::new(&self.catalog, manifest.clone(), &options).unwrap())
    }
}

/// Whether a `match` clause has `update` after its `on`.
pub(super) fn says_on_update(project: &Project) -> bool {
    let policies = project.units.iter().flat_map(|unit| unit.module.policies());
    let mut kinds = policies.flat_map(matches);
    kinds.any(|kind| kind.operations.contains(&Operation::Update))
}

/// The rule for namespaced objects, and for the cluster-scoped ones of these names.
fn by_scope(rule: &Value, names: &Value) -> [Value; 2] {
    let is_wide = matches!(rule.field("scope").text(), "" | "*") && !rule.has("resourceNames");
    assert!(is_wide, "narrowing would widen {rule}");
    let mut namespaced = rule.clone();
    namespaced.set("scope", "Namespaced");
    let mut named = rule.clone();
    named.set("scope", "Cluster");
    named.set("resourceNames", names.clone());
    [namespaced, named]
}

fn is_binding(object: &Value) -> bool {
    matches!(
        PolicyKind::of(object),
        Some(PolicyKind::MutatingBinding | PolicyKind::ValidatingBinding)
    )
}
