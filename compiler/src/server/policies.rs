//! Installs CRDs and policies, and waits until the server acts on them.

use std::time::{Duration, Instant};

use super::{Server, wait};
use crate::admission::{PolicyKind, is_policy_object};
use crate::kubernetes::Catalog;
use crate::object::{Value, object};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const MARKER: &str = "admitc-marker";
/// The server reloads its policies every second, and the schemas of CRDs every five.
const POLICY_DELAY: Duration = Duration::from_secs(3);
const CRD_DELAY_SECONDS: u64 = 12;

/// A mutating and a validating policy that act only on one ConfigMap, and leave `name` as their
/// trace. With params, they act on nothing.
pub(super) fn markers(name: &str, param_kind: &Value) -> [Value; 4] {
    let target = if param_kind.is_null() {
        MARKER
    } else {
        "admitc-unused"
    };
    let rule = object! {
        "apiGroups" => Value::from_iter([""]),
        "apiVersions" => Value::from_iter(["v1"]),
        "resources" => Value::from_iter(["configmaps"]),
        "operations" => Value::from_iter(["CREATE"]),
        "resourceNames" => Value::from_iter([target]),
    };
    let shared = object! {
        "matchConstraints" => object! { "resourceRules" => vec![rule] },
        "failurePolicy" => "Ignore",
        "paramKind" => param_kind.clone(),
    };

    let patch = format!("[JSONPatch{{op: 'add', path: '/data/{name}', value: ''}}]");
    let mut mutation = object! { "patchType" => "JSONPatch" };
    mutation.set("jsonPatch.expression", patch);
    let mut mutating = shared.clone();
    mutating.set("reinvocationPolicy", "Never");
    mutating.set("mutations", vec![mutation]);

    let mut validating = shared;
    validating.set("validations", vec![object! { "expression" => "false" }]);

    let binding = object! { "policyName" => name };
    let mut warning = binding.clone();
    warning.set("validationActions", Value::from_iter(["Warn"]));
    [
        policy_object(PolicyKind::Mutating, name, mutating),
        policy_object(PolicyKind::MutatingBinding, name, binding),
        policy_object(PolicyKind::Validating, name, validating),
        policy_object(PolicyKind::ValidatingBinding, name, warning),
    ]
}

fn policy_object(kind: PolicyKind, name: &str, spec: Value) -> Value {
    object! { "kind" => kind.name(), "metadata" => object! { "name" => name }, "spec" => spec }
}

fn is_established(crd: &Value) -> bool {
    crd.at("status.conditions").items().iter().any(|condition| {
        condition.field("type").text() == "Established"
            && condition.field("status").text() == "True"
    })
}

impl Server {
    pub(crate) fn define(&mut self, catalog: &Catalog) -> Result<(), String> {
        for crd in &catalog.definitions {
            if !self.crds.contains(crd) {
                self.define_one(crd)?;
            }
        }
        Ok(())
    }

    fn define_one(&mut self, crd: &Value) -> Result<(), String> {
        let name = crd.at("metadata.name").text();
        let path = format!("{CRDS}/{name}");
        // A group under `k8s.io` is refused without it.
        let approval = object! { "api-approved.kubernetes.io" => "unapproved, for tests" };
        let metadata = object! { "name" => name, "annotations" => approval };
        let mut own = object! { "metadata" => metadata, "spec" => crd.field("spec").clone() };
        // The server must not call out to a conversion webhook.
        own.unset("spec.conversion");
        let created = match self.client.get(&path) {
            Ok(existing) => {
                own.copy_from(&existing, "metadata.resourceVersion");
                self.client.send("PUT", &path, &own, None).body
            }
            Err(_) => self.client.post(CRDS, &own),
        };
        created.map_err(|reason| format!("the server refuses the CRD `{name}`: {reason}"))?;
        // One that never gets so far shows as a difference in each request for its kind.
        wait(30, || {
            self.client.get(&path).is_ok_and(|crd| is_established(&crd))
        });
        self.crds
            .retain(|known| known.at("metadata.name").text() != name);
        self.crds.push(crd.clone());
        self.unsettle(CRD_DELAY_SECONDS);
        Ok(())
    }

    /// Creates a policy or binding in the version that this server has, and gives its path.
    pub(crate) fn create_policy(&self, object: &Value, query: &str) -> Result<String, String> {
        let kind = PolicyKind::of(object).ok_or("it is neither a policy nor a binding")?;
        let api_version = if kind.is_mutating() {
            self.release.mutating_policy_api()
        } else {
            "admissionregistration.k8s.io/v1"
        };
        let collection = format!("/apis/{api_version}/{}", kind.plural());
        let name = object.at("metadata.name").text();
        let mut own = policy_object(kind, name, object.field("spec").clone());
        own.set("apiVersion", api_version);
        self.client.post(&format!("{collection}{query}"), &own)?;
        Ok(format!("{collection}/{name}"))
    }

    /// Replaces the installed policies.
    pub(crate) fn install(&mut self, objects: &[Value]) -> Result<(), String> {
        // They may guard policy objects, and so refuse what follows.
        self.install_static(&[])?;
        for object in objects {
            self.keep_watching(object.at("spec.paramKind"))?;
        }
        for path in std::mem::take(&mut self.installed) {
            self.client.send("DELETE", &path, &Value::Null, None).body?;
        }
        let marker = self.next_marker();
        let mut policies = objects.to_vec();
        policies.retain(|object| is_policy_object(object) && !self.is_static(object));
        // The markers go last, so the others are live once they are.
        for object in policies.iter().chain(&markers(&marker, &Value::Null)) {
            let path = self
                .create_policy(object, "")
                .map_err(|reason| format!("the server refuses a policy: {reason}"))?;
            self.installed.push(path);
        }
        let started = Instant::now();
        if !wait(120, || self.is_live(&marker, started)) {
            return Err("the server does not act on the policies".to_owned());
        }
        self.install_static(objects)?;
        self.unsettle(2);
        Ok(())
    }

    pub(super) fn next_marker(&mut self) -> String {
        self.generation += 1;
        format!("{MARKER}-{}", self.generation)
    }

    /// Once the last policy with some kind of params is gone, the server never again sees that kind
    /// change. So one stays for good.
    fn keep_watching(&mut self, param_kind: &Value) -> Result<(), String> {
        if !param_kind.is_null() && self.param_kinds.insert(param_kind.to_string()) {
            let name = format!("admitc-keeps-params-{}", self.param_kinds.len());
            for object in markers(&name, param_kind) {
                self.create_policy(&object, "")?;
            }
        }
        Ok(())
    }

    pub(super) fn is_live(&self, marker: &str, installed_at: Instant) -> bool {
        let probe = object! {
            "metadata" => object! { "name" => MARKER },
            "data" => object! { "a" => "" },
        };
        let path = "/api/v1/namespaces/default/configmaps?dryRun=All";
        let response = self.client.send("POST", path, &probe, None);
        match response.body {
            Ok(stored) => {
                // A warning has no part but its text to say which policy it is from.
                let mut warnings = response.warnings.iter();
                stored.field("data").has(marker) && warnings.any(|text| text.contains(marker))
            }
            // A policy under test may refuse the probe before the markers see it.
            Err(_) => installed_at.elapsed() > POLICY_DELAY,
        }
    }
}
