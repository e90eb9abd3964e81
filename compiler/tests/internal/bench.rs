//! What the differential tests share: a custom resource, and policies that each match one name.

use crate::admission::{Cluster, Context, Policies, Request, RequestOptions};
use crate::kubernetes::{Catalog, Release};
use crate::object::{Value, object, read_documents};
use crate::server::Server;

pub(super) const VERSION: Release = Release::OLDEST;

pub(super) fn yaml(text: &str) -> Value {
    read_documents(text)
        .pop()
        .unwrap()
        .unwrap_or_else(|error| panic!("{error:?} in {text}"))
        .value
}

pub(super) fn catalog() -> Catalog {
    let mut catalog = Catalog::new(VERSION);
    catalog
        .add_crd(&yaml(include_str!("grammars/widget.yaml")))
        .unwrap();
    catalog
}

pub(super) fn widget(name: &str, free: Value) -> Value {
    object! { "apiVersion" => "example.com/v1", "kind" => "Widget", "metadata" => object! { "name" => name }, "spec" => object! { "free" => free } }
}

pub(super) fn json_patch(expression: String) -> Value {
    object! { "patchType" => "JSONPatch", "jsonPatch" => object! { "expression" => expression } }
}

/// A policy and its binding, for the objects that have its name.
pub(super) fn policy(name: &str, failure_policy: &str, mutations: Vec<Value>) -> [Value; 2] {
    let head = |kind| {
        format!(
            "apiVersion: admissionregistration.k8s.io/v1beta1\nkind: {kind}\nmetadata: {{name: {name}}}\n"
        )
    };
    let rule = format!(
        "{{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: [CREATE], resourceNames: [{name}]}}"
    );
    let spec = format!(
        "spec: {{reinvocationPolicy: Never, failurePolicy: {failure_policy}, matchConstraints: {{resourceRules: [{rule}]}}}}"
    );
    let mut policy = yaml(&(head("MutatingAdmissionPolicy") + &spec));
    policy.set("spec.mutations", mutations);
    [
        policy,
        yaml(&(head("MutatingAdmissionPolicyBinding") + &format!("spec: {{policyName: {name}}}"))),
    ]
}

pub(super) struct Bench {
    pub(super) server: Server,
    pub(super) catalog: Catalog,
    pub(super) context: Context,
    builtin_plugins: bool,
}

impl Bench {
    pub(super) fn start(builtin_plugins: bool) -> Self {
        let (mut server, catalog) = (Server::start(builtin_plugins, []).unwrap(), catalog());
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
                &Policies::load(&objects, VERSION).unwrap(),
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
            crate::server::Verdict::Same => None,
            crate::server::Verdict::Differs(difference) => Some(difference.to_string()),
            crate::server::Verdict::NotSent(reason) => Some(reason.to_owned()),
        }
    }
}
