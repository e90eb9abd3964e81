//! Stores on the server what the offline evaluator takes the cluster to hold.

use std::collections::BTreeMap;

use super::store::key_of;
use super::{POLL, Server};
use crate::admission::{Cluster, Outcome, Request};
use crate::kubernetes::Catalog;
use crate::object::{Value, object};
use crate::verify::smallest;

const RBAC: &str = "rbac.authorization.k8s.io";

impl Server {
    pub(crate) fn create_context(
        &mut self,
        cluster: &Cluster<'_>,
        request: &Request,
        outcome: &Outcome,
    ) -> Result<(), String> {
        let mut wanted = Wanted {
            catalog: cluster.catalog,
            request,
            by_key: BTreeMap::new(),
        };
        if request.resource.namespaced {
            wanted.add(
                "",
                "Namespace",
                cluster.context.namespace(&request.namespace),
            );
        }
        if request.resource.holds("core.v1.Pod") && cluster.builtin_plugins.are_on() {
            wanted.add_assumed_by(&request.object);
            wanted.add_assumed_by(&outcome.object);
        }
        if matches!(request.resource.kind.as_str(), "Binding" | "Eviction") {
            wanted.add_target_pod();
        }
        if self.uses_rbac {
            wanted.add_permission();
        }
        // What was given comes last, and so replaces what is assumed.
        for (group, kind, object) in cluster.context.stored() {
            wanted.add(group, kind, object.clone());
        }

        // The server reads these from caches, and the stored object from etcd.
        let has_caches_to_fill = self
            .store
            .hold(wanted.by_key, |key| is_harmless(key, &request.namespace))?;
        if has_caches_to_fill {
            std::thread::sleep(POLL);
            self.unsettle(2);
        }
        let old = cluster.stored(request);
        if !old.is_null() {
            self.store.put(key_of(&request.resource, &old), old)?;
        }
        Ok(())
    }
}

/// Whether an object of an earlier request can stay, which spares the wait for the caches.
fn is_harmless(key: &str, namespace: &str) -> bool {
    let is_account_elsewhere =
        key.starts_with("/registry/serviceaccounts/") && !key.contains(&format!("/{namespace}/"));
    key.starts_with("/registry/namespaces/") || is_account_elsewhere
}

/// The objects that one request needs.
struct Wanted<'a> {
    catalog: &'a Catalog,
    request: &'a Request,
    by_key: BTreeMap<String, Value>,
}

impl Wanted<'_> {
    fn add(&mut self, group: &str, kind: &str, mut object: Value) {
        let versions: Vec<_> = self
            .catalog
            .kinds()
            .filter(|resource| resource.group == group && resource.kind == kind)
            .collect();
        let api_version = object.field("apiVersion").text();
        let own = versions.iter().find(|each| each.api_version == api_version);
        // The server has no place for a kind without a CRD.
        let Some(resource) = own.or(versions.first()) else {
            return;
        };
        object.fill("apiVersion", resource.api_version.clone());
        object.fill("kind", kind);
        self.by_key.insert(key_of(resource, &object), object);
    }

    fn named(&self, name: &str) -> Value {
        let metadata = object! { "name" => name, "namespace" => self.request.namespace.clone() };
        object! { "metadata" => metadata }
    }

    /// The ServiceAccount and RuntimeClass that the offline plugins take to exist.
    fn add_assumed_by(&mut self, pod: &Value) {
        let spec = pod.field("spec");
        let account = spec
            .field("serviceAccountName")
            .as_str()
            .unwrap_or("default");
        self.add("", "ServiceAccount", self.named(account));
        if let Some(name) = spec.field("runtimeClassName").as_str() {
            let mut class = object! { "handler" => "any" };
            class.set("metadata.name", name);
            if let Some(overhead) = spec.get("overhead") {
                class.set("overhead.podFixed", overhead.clone());
            }
            self.add("node.k8s.io", "RuntimeClass", class);
        }
    }

    fn add_target_pod(&mut self) {
        if let Some(pod) = self.catalog.by_kind("v1", "Pod") {
            self.add("", "Pod", smallest(pod, &self.named(&self.request.name)));
        }
    }

    /// Lets the user send this request, and no other.
    fn add_permission(&mut self) {
        const NAME: &str = "admitc-request";
        let request = self.request;
        let metadata = object! { "name" => NAME };
        let rule = object! {
            "apiGroups" => Value::from_iter([request.resource.group.clone()]),
            "resources" => Value::from_iter([request.resource.name()]),
            "verbs" => Value::from_iter([request.operation().to_string()]),
        };
        let role = object! { "metadata" => metadata.clone(), "rules" => vec![rule] };
        let subject = object! { "kind" => "User", "name" => request.options.user.name.clone() };
        let binding = object! {
            "metadata" => metadata,
            "subjects" => vec![subject],
            "roleRef" => object! { "kind" => "ClusterRole", "name" => NAME },
        };
        self.add(RBAC, "ClusterRole", role);
        self.add(RBAC, "ClusterRoleBinding", binding);
    }
}
