//! What the differential tests share: a custom resource, and policies that each match one name.

use crate::admission::{
    BuiltinPlugins, Cluster, Context, Outcome, Policies, Request, RequestOptions,
};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, object, read_documents};
use crate::server::{Answer, Server, Verdict};

/// The release of the server in `KUBEBUILDER_ASSETS`, which `ADMITC_KUBERNETES` names.
pub(super) fn release() -> Release {
    std::env::var("ADMITC_KUBERNETES").map_or(Release::OLDEST, |text| text.parse().unwrap())
}

pub(super) fn yaml(text: &str) -> Value {
    read_documents(text)
        .pop()
        .unwrap()
        .unwrap_or_else(|error| panic!("{error:?} in {text}"))
        .value
}

pub(super) fn catalog() -> Catalog {
    catalog_of(release())
}

pub(super) fn catalog_of(release: Release) -> Catalog {
    let mut catalog = Catalog::new(release);
    catalog
        .add_crd(&yaml(include_str!("grammars/widget.yaml")))
        .unwrap();
    catalog
}

pub(super) fn widget(name: &str, free: Value) -> Value {
    object! {
        "apiVersion" => "example.com/v1",
        "kind" => "Widget",
        "metadata" => object! { "name" => name },
        "spec" => object! { "free" => free }
    }
}

pub(super) fn json_patch(expression: String) -> Value {
    object! { "patchType" => "JSONPatch", "jsonPatch" => object! { "expression" => expression } }
}

/// A policy and its binding, for the objects that have its name.
pub(super) fn policy(name: &str, failure_policy: &str, mutations: Vec<Value>) -> [Value; 2] {
    let mut policy = yaml(&format!(
        "
        apiVersion: admissionregistration.k8s.io/v1beta1
        kind: MutatingAdmissionPolicy
        metadata: {{name: {name}}}
        spec:
          reinvocationPolicy: Never
          failurePolicy: {failure_policy}
          matchConstraints:
            resourceRules:
              - apiGroups: ['*']
                apiVersions: ['*']
                resources: ['*']
                operations: [CREATE]
                resourceNames: [{name}]"
    ));
    policy.set("spec.mutations", mutations);
    let binding = yaml(&format!(
        "
        apiVersion: admissionregistration.k8s.io/v1beta1
        kind: MutatingAdmissionPolicyBinding
        metadata: {{name: {name}}}
        spec: {{policyName: {name}}}"
    ));
    [policy, binding]
}

/// A validating policy that admits everything. Its visit shows the object as validation sees it,
/// whether or not another policy runs.
pub(super) fn observer(release: Release) -> Policies {
    let policy = "
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicy
        metadata: {name: observer}
        spec:
          validations: [{expression: 'true'}]
          matchConstraints:
            resourceRules:
              - {apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*']}";
    let binding = "
        apiVersion: admissionregistration.k8s.io/v1
        kind: ValidatingAdmissionPolicyBinding
        metadata: {name: observer}
        spec: {policyName: observer, validationActions: [Deny]}";
    Policies::load(&[yaml(policy), yaml(binding)], release).unwrap()
}

/// A server or a judge: upstream's code, to which the evaluator is held. `policies` are those that
/// were installed, and `object` is created.
pub(super) trait Referee {
    fn release(&self) -> Release;

    /// Why this policy cannot be created.
    fn refusal_of(&mut self, policy: &Value) -> Option<String>;

    /// Replaces the policies and bindings.
    fn install(&mut self, objects: &[Value]);

    /// Ours and the referee's.
    fn answers(&mut self, policies: &Policies, object: Value) -> (Outcome, Answer);

    fn difference(&mut self, policies: &Policies, object: Value) -> Option<String>;
}

pub(super) struct Bench {
    pub(super) server: Server,
    pub(super) catalog: Catalog,
    pub(super) context: Context,
    builtin_plugins: BuiltinPlugins,
}

impl Bench {
    pub(super) fn start(builtin_plugins: BuiltinPlugins) -> Self {
        Self::start_for(builtin_plugins, &[])
    }

    /// With what those policies need of a server, such as RBAC. It does not install them.
    pub(super) fn start_for(builtin_plugins: BuiltinPlugins, policies: &[Value]) -> Self {
        let mut server = Server::start(builtin_plugins, policies).unwrap();
        assert_eq!(server.release(), release(), "set ADMITC_KUBERNETES");
        let catalog = catalog();
        server.define(&catalog).unwrap();
        let mut bench = Self {
            server,
            catalog,
            context: Context::default(),
            builtin_plugins,
        };
        // The server needs some seconds before a policy can patch a new kind.
        let objects = policy(
            "ready",
            "Fail",
            vec![json_patch(
                "[JSONPatch{op: 'add', path: '/spec/size', value: 1}]".into(),
            )],
        );
        bench.server.install(&objects).unwrap();
        assert_eq!(
            bench.difference(
                &Policies::load(&objects, release()).unwrap(),
                widget("ready", Value::Null)
            ),
            None
        );
        bench
    }

    pub(super) fn cluster<'a>(&'a self, policies: &'a Policies) -> Cluster<'a> {
        Cluster {
            catalog: &self.catalog,
            policies,
            context: &self.context,
            builtin_plugins: self.builtin_plugins,
        }
    }

    pub(super) fn request(&self, object: Value) -> Request {
        Request::new(
            &self.catalog,
            object,
            &RequestOptions {
                dry_run: true,
                ..RequestOptions::default()
            },
        )
        .unwrap()
    }

    pub(super) fn difference(&mut self, policies: &Policies, object: Value) -> Option<String> {
        let request = self.request(object);
        let cluster = Cluster {
            catalog: &self.catalog,
            policies,
            context: &self.context,
            builtin_plugins: self.builtin_plugins,
        };
        match self.server.compare(&cluster, &request).unwrap() {
            Verdict::Same => None,
            Verdict::Differs(difference) => Some(difference.to_string()),
            Verdict::NotSent(reason) => Some(reason.to_owned()),
        }
    }
}

impl Referee for Bench {
    fn release(&self) -> Release {
        self.catalog.release
    }

    fn refusal_of(&mut self, policy: &Value) -> Option<String> {
        self.server.create_policy(policy, "?dryRun=All").err()
    }

    fn install(&mut self, objects: &[Value]) {
        self.server.install(objects).unwrap();
    }

    fn answers(&mut self, policies: &Policies, object: Value) -> (Outcome, Answer) {
        let request = self.request(object);
        let outcome = self.cluster(policies).admit(&request);
        (outcome, self.server.ask(&request))
    }

    fn difference(&mut self, policies: &Policies, object: Value) -> Option<String> {
        Bench::difference(self, policies, object)
    }
}
