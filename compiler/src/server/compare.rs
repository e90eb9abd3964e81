//! Sends a request as a dry run, and compares the answer with the offline one.

use std::collections::BTreeMap;
use std::time::Instant;

use super::difference::{Answer, Difference};
use super::store::key_of;
use super::{POLL, Server, path_of};
use crate::admission::{Cluster, Outcome, Request};
use crate::kubernetes::Operation;
use crate::object::{Value, object};
use crate::verify::smallest;

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Same,
    Differs(Difference),
    NotSent(&'static str),
}

impl Server {
    /// Stores what the offline evaluator takes the cluster to hold.
    pub(crate) fn create_context(
        &mut self,
        cluster: &Cluster<'_>,
        request: &Request,
        outcome: &Outcome,
    ) -> Result<(), String> {
        let mut wanted = BTreeMap::new();
        let mut add = |group: &str, kind: &str, object: &Value| {
            let of_kind = || {
                cluster
                    .catalog
                    .kinds()
                    .filter(|resource| resource.group == group && resource.kind == kind)
            };
            if let Some(resource) = of_kind()
                .find(|resource| *object.field("apiVersion") == resource.api_version.clone().into())
                .or_else(|| of_kind().next())
            {
                let mut object = object.clone();
                object.fill("apiVersion", resource.api_version.clone());
                object.fill("kind", kind);
                wanted.insert(key_of(resource, &object), object);
            }
        };
        let named = |name: &str| object! { "metadata" => object! { "name" => name, "namespace" => request.namespace.clone() } };
        if request.resource.namespaced {
            add(
                "",
                "Namespace",
                &cluster.context.namespace(&request.namespace),
            );
        }
        if request.resource.holds("core.v1.Pod") && cluster.builtin_plugins {
            let accounts = [&request.object, &outcome.object].map(|pod| {
                pod.at("spec.serviceAccountName")
                    .as_str()
                    .unwrap_or("default")
            });
            accounts
                .iter()
                .for_each(|name| add("", "ServiceAccount", &named(name)));
            for spec in [&request.object, &outcome.object].map(|pod| pod.field("spec")) {
                let Some(name) = spec.field("runtimeClassName").as_str() else {
                    continue;
                };
                let mut class =
                    object! { "metadata" => object! { "name" => name }, "handler" => "any" };
                spec.get("overhead")
                    .into_iter()
                    .for_each(|overhead| class.set("overhead.podFixed", overhead.clone()));
                add("node.k8s.io", "RuntimeClass", &class);
            }
        }
        if let Some(pod) = cluster
            .catalog
            .by_kind("v1", "Pod")
            .filter(|_| matches!(request.resource.kind.as_str(), "Binding" | "Eviction"))
        {
            add("", "Pod", &smallest(pod, &named(&request.name)));
        }
        if self.uses_rbac {
            let (list, group) = (
                |item: &str| Value::from_iter([item]),
                "rbac.authorization.k8s.io",
            );
            let verb = request.operation().to_string();
            let rule = object! { "apiGroups" => list(&request.resource.group), "resources" => list(&request.resource.name()), "verbs" => list(&verb) };
            let (metadata, subject) = (
                object! { "name" => "admitc-request" },
                object! { "kind" => "User", "name" => request.options.user.name.clone() },
            );
            add(
                group,
                "ClusterRole",
                &object! { "metadata" => metadata.clone(), "rules" => vec![rule] },
            );
            add(
                group,
                "ClusterRoleBinding",
                &object! { "metadata" => metadata, "subjects" => vec![subject], "roleRef" => object! { "kind" => "ClusterRole", "name" => "admitc-request" } },
            );
        }
        cluster
            .context
            .stored()
            .for_each(|(group, kind, object)| add(group, kind, object));
        let old = Some(cluster.stored(request))
            .filter(|old| !old.is_null())
            .map(|old| (key_of(&request.resource, &old), old));
        // The server reads these from caches, and the stored object from etcd.
        let has_caches_to_fill = self.store.hold(wanted.clone(), |key| {
            key.starts_with("/registry/namespaces/")
                || key.starts_with("/registry/serviceaccounts/")
                    && !key.contains(&format!("/{}/", request.namespace))
        })?;
        if has_caches_to_fill {
            std::thread::sleep(POLL);
            self.unsettle(2);
        }
        self.store
            .hold(old.into_iter().collect(), |_| true)
            .map(drop)
    }

    pub(crate) fn ask(&self, request: &Request) -> Answer {
        let (resource, mut body) = (&request.resource, request.object.clone());
        let (method, name) = match request.operation() {
            Operation::Update => ("PUT", request.name.as_str()),
            Operation::Delete => ("DELETE", request.name.as_str()),
            _ => (
                "POST",
                if resource.subresource.is_empty() {
                    ""
                } else {
                    request.name.as_str()
                },
            ),
        };
        match method {
            "PUT" => body.set(
                "metadata.resourceVersion",
                self.store
                    .resource_version(&key_of(resource, &request.placed(&body))),
            ),
            "DELETE" => body = Value::Null,
            _ => body.unset("metadata.resourceVersion"),
        }
        self.webhook.take();
        let response = self.client.send(
            method,
            &format!("{}?dryRun=All", path_of(resource, &request.namespace, name)),
            &body,
            Some(&request.options.user),
        );
        Answer {
            object: self.webhook.take(),
            denial: response.body.err(),
            warnings: response.warnings,
        }
    }

    pub(crate) fn compare(
        &mut self,
        cluster: &Cluster<'_>,
        request: &Request,
    ) -> Result<Verdict, String> {
        match (request.operation(), request.resource.subresource.as_str()) {
            (Operation::Connect, _) => {
                return Ok(Verdict::NotSent("a connect request needs a node"));
            }
            (_, "scale" | "token") => {
                return Ok(Verdict::NotSent(
                    "the subresource's parent object is not known",
                ));
            }
            _ if request.resource.schema.as_struct().is_none() => {
                return Ok(Verdict::NotSent("its kind has no CRD"));
            }
            _ => {}
        }
        let mut request = request.clone();
        request.options.dry_run = true;
        // A stored Pod always has an account, and here the ServiceAccount plugin insists on it.
        if request.resource.subresource == "ephemeralcontainers" && cluster.builtin_plugins {
            let pods = [&mut request.object, &mut request.old]
                .into_iter()
                .filter(|pod| !pod.is_null());
            pods.for_each(|pod| pod.fill("spec.serviceAccountName", "default"));
        }
        let outcome = cluster.admit(&request);
        self.create_context(cluster, &request, &outcome)?;
        loop {
            let is_settled = Instant::now() > self.unsettled_until;
            match Difference::between(&outcome, &self.ask(&request)) {
                None => return Ok(Verdict::Same),
                Some(_) if outcome.depends_on_order && is_settled => {
                    return Ok(Verdict::NotSent("the server has no single answer"));
                }
                Some(difference) if is_settled => {
                    return Ok(Verdict::Differs(
                        difference.without_secrets_of(&request.object),
                    ));
                }
                Some(_) => std::thread::sleep(POLL * 2),
            }
        }
    }
}
