//! Installs CRDs and policies, and waits until the server acts on them.

use std::time::{Duration, Instant};

use super::{Server, wait};
use crate::admission::is_policy_object;
use crate::kubernetes::Catalog;
use crate::object::{Value, object};

const CRDS: &str = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
const MARKER: &str = "admitc-marker";
/// The server reloads its policies every second, and the schemas of CRDs every five.
const POLICY_DELAY: Duration = Duration::from_secs(3);
const CRD_DELAY_SECONDS: u64 = 12;

/// A mutating and a validating policy that act only on one ConfigMap, and leave `name` as their trace.
fn markers(name: &str, param_kind: &Value) -> Vec<Value> {
    let list = |item: &str| Value::from_iter([item]);
    let target = if param_kind.is_null() {
        MARKER
    } else {
        "admitc-unused"
    };
    let rule = object! { "apiGroups" => list(""), "apiVersions" => list("v1"), "resources" => list("configmaps"), "operations" => list("CREATE"), "resourceNames" => list(target) };
    let patch = format!("[JSONPatch{{op: 'add', path: '/data/{name}', value: ''}}]");
    let mut spec = object! { "matchConstraints" => object! { "resourceRules" => vec![rule] }, "failurePolicy" => "Ignore", "paramKind" => param_kind.clone() };
    let (mut mutating, binding) = (spec.clone(), object! { "policyName" => name });
    mutating.set("reinvocationPolicy", "Never");
    mutating.set(
        "mutations",
        vec![object! { "patchType" => "JSONPatch", "jsonPatch" => object! { "expression" => patch } }],
    );
    spec.set("validations", vec![object! { "expression" => "false" }]);
    let warning = object! { "policyName" => name, "validationActions" => list("Warn") };
    let kinds = [
        "MutatingAdmissionPolicy",
        "MutatingAdmissionPolicyBinding",
        "ValidatingAdmissionPolicy",
        "ValidatingAdmissionPolicyBinding",
    ];
    kinds
        .into_iter()
        .zip([mutating, binding, spec, warning])
        .map(|(kind, spec)| object! { "kind" => kind, "metadata" => object! { "name" => name }, "spec" => spec })
        .collect()
}

impl Server {
    pub(crate) fn define(&mut self, catalog: &Catalog) -> Result<(), String> {
        for crd in &catalog.definitions {
            if self.crds.contains(crd) {
                continue;
            }
            let name = crd.at("metadata.name").text();
            let path = format!("{CRDS}/{name}");
            let approval = object! { "api-approved.kubernetes.io" => "unapproved, for tests" };
            let mut own = object! { "metadata" => object! { "name" => name, "annotations" => approval }, "spec" => crd.field("spec").clone() };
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
            let is_established = |condition: &Value| {
                condition.field("type").text() == "Established"
                    && condition.field("status").text() == "True"
            };
            wait(30, || {
                self.client.get(&path).is_ok_and(|crd| {
                    crd.at("status.conditions")
                        .items()
                        .iter()
                        .any(is_established)
                })
            });
            self.crds
                .retain(|known| known.at("metadata.name").text() != name);
            self.crds.push(crd.clone());
            self.unsettle(CRD_DELAY_SECONDS);
        }
        Ok(())
    }

    /// Creates a policy or binding in the version that this server has, and gives its path.
    pub(crate) fn create_policy(&self, object: &Value, query: &str) -> Result<String, String> {
        let kind = object.field("kind").text();
        let version = if kind.starts_with("Mutating") {
            self.release.mutating_policy_api()
        } else {
            "admissionregistration.k8s.io/v1"
        };
        let collection = format!(
            "/apis/{version}/{}",
            if kind.ends_with('y') {
                kind.replace("Policy", "Policies")
            } else {
                format!("{kind}s")
            }
            .to_lowercase()
        );
        let name = object.at("metadata.name").text();
        let own = object! { "apiVersion" => version, "kind" => kind, "metadata" => object! { "name" => name }, "spec" => object.field("spec").clone() };
        self.client
            .post(&format!("{collection}{query}"), &own)
            .map(|_| format!("{collection}/{name}"))
    }

    /// Replaces the installed policies.
    pub(crate) fn install(&mut self, objects: &[Value]) -> Result<(), String> {
        // Once the last policy with some kind of params is gone, the server never again sees that kind change.
        for kind in objects
            .iter()
            .map(|object| object.at("spec.paramKind"))
            .filter(|kind| !kind.is_null())
        {
            if self.param_kinds.insert(kind.to_string()) {
                markers(
                    &format!("admitc-keeps-params-{}", self.param_kinds.len()),
                    kind,
                )
                .iter()
                .try_for_each(|object| self.create_policy(object, "").map(drop))?;
            }
        }
        std::mem::take(&mut self.installed)
            .iter()
            .try_for_each(|path| {
                self.client
                    .send("DELETE", path, &Value::Null, None)
                    .body
                    .map(drop)
            })?;
        self.generation += 1;
        let name = format!("{MARKER}-{}", self.generation);
        for object in objects
            .iter()
            .filter(|object| is_policy_object(object))
            .chain(&markers(&name, &Value::Null))
        {
            let path = self
                .create_policy(object, "")
                .map_err(|reason| format!("the server refuses a policy: {reason}"))?;
            self.installed.push(path);
        }
        let (probe, started) = (
            object! { "metadata" => object! { "name" => MARKER }, "data" => object! { "a" => "" } },
            Instant::now(),
        );
        let is_live = || {
            let response = self.client.send(
                "POST",
                "/api/v1/namespaces/default/configmaps?dryRun=All",
                &probe,
                None,
            );
            let is_marked = response
                .body
                .as_ref()
                .is_ok_and(|stored| stored.field("data").has(&name))
                && response
                    .warnings
                    .iter()
                    .any(|warning| warning.contains(&name));
            // A policy under test may refuse the probe before the markers see it.
            is_marked || (response.body.is_err() && started.elapsed() > POLICY_DELAY)
        };
        wait(120, is_live)
            .then(|| self.unsettle(2))
            .ok_or("the server does not act on the policies".to_owned())
    }
}
