//! Sends a request as a dry run, and compares the answer with the offline one.

use std::time::Instant;

use super::difference::{Answer, Difference};
use super::store::key_of;
use super::{POLL, Server, path_of};
use crate::admission::{Cluster, Request};
use crate::kubernetes::Operation;
use crate::object::{Secrets, Value};

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Same,
    Differs(Difference),
    NotSent(&'static str),
}

impl Server {
    pub(crate) fn ask(&self, request: &Request) -> Answer {
        let resource = &request.resource;
        let mut body = request.object.clone();
        let mut name = request.name.as_str();
        let method = match request.operation() {
            Operation::Update => {
                let key = key_of(resource, &request.placed(&body));
                body.set(
                    "metadata.resourceVersion",
                    self.store.resource_version(&key),
                );
                "PUT"
            }
            Operation::Delete => {
                body = Value::Null;
                "DELETE"
            }
            Operation::Create | Operation::Connect => {
                body.unset("metadata.resourceVersion");
                if resource.subresource.is_empty() {
                    name = "";
                }
                "POST"
            }
        };
        let path = format!("{}?dryRun=All", path_of(resource, &request.namespace, name));
        // Forget the object of the request before.
        self.webhook.take();
        let response = self
            .client
            .send(method, &path, &body, Some(&request.options.user));
        // No webhook sees a policy object, so the response has to show what policies made of it.
        let object = match &response.body {
            Ok(stored) if resource.holds_policies() && !body.is_null() => stored.clone(),
            _ => self.webhook.take(),
        };
        Answer {
            object,
            denial: response.body.err(),
            warnings: response.warnings,
        }
    }

    pub(crate) fn compare(
        &mut self,
        cluster: &Cluster<'_>,
        request: &Request,
    ) -> Result<Verdict, String> {
        if let Some(reason) = obstacle(request) {
            return Ok(Verdict::NotSent(reason));
        }
        let request = as_sent(cluster, request);
        let outcome = cluster.admit(&request);
        self.create_context(cluster, &request, &outcome)?;
        let difference = loop {
            // Read before asking, since only an answer that was asked for after that time is final.
            let is_settled = Instant::now() > self.unsettled_until;
            match Difference::between(&outcome, &self.ask(&request)) {
                None => return Ok(Verdict::Same),
                Some(difference) if is_settled => break difference,
                Some(_) => std::thread::sleep(POLL * 2),
            }
        };
        Ok(if outcome.depends_on_order {
            Verdict::NotSent("the server has no single answer")
        } else {
            let objects = [&request.object, &request.old, &outcome.object];
            let secrets = Secrets::new(objects, cluster.context.secret_values());
            Verdict::Differs(difference.without(&secrets))
        })
    }
}

/// Why the request cannot be sent, if it cannot.
fn obstacle(request: &Request) -> Option<&'static str> {
    if request.operation() == Operation::Connect {
        Some("a connect request needs a node")
    } else if matches!(request.resource.subresource.as_str(), "scale" | "token") {
        Some("the subresource's parent object is not known")
    } else if request.resource.schema.as_struct().is_none() {
        Some("its kind has no CRD")
    } else {
        None
    }
}

fn as_sent(cluster: &Cluster<'_>, request: &Request) -> Request {
    let mut request = request.clone();
    request.options.dry_run = true;
    request.options.time = Some(jiff::Timestamp::now().into());
    // A stored Pod always has an account, and here the ServiceAccount plugin insists on it.
    if request.resource.subresource == "ephemeralcontainers" && cluster.builtin_plugins.are_on() {
        for pod in [&mut request.object, &mut request.old] {
            if !pod.is_null() {
                pod.fill("spec.serviceAccountName", "default");
            }
        }
    }
    request
}
