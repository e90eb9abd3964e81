//! The copies of a manifest that live on the server, each with a history of its own.

use std::sync::Arc;

use super::subject::{OWNER_LABEL, Origin, Subject};
use crate::kubernetes::Resource;
use crate::object::Value;
use crate::server::path_of;

/// Its controller removes it when the object is being deleted.
const CLEANUP: &str = "life-cycle.example.com/cleanup";
/// Its controller removes it from an object that lives on.
pub(super) const EARLY: &str = "life-cycle.example.com/early";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Age {
    /// Created under the policy, updated, and deleted.
    New,
    /// Created before the policy and updated under it. It goes with its namespace.
    Older,
    /// Created before the policy, which first meets it when a finalizer is removed.
    Untouched,
}

/// One object keeps to one way: a change of field manager has conflicts of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Apply {
    ClientSide,
    ServerSide,
}

impl Apply {
    pub(super) const BOTH: [Self; 2] = [Self::ClientSide, Self::ServerSide];

    pub(super) fn arguments(self) -> &'static [&'static str] {
        match self {
            // kubectl would parse the OpenAPI document again for each object. It has the same
            // merge keys built in.
            Self::ClientSide => &["apply", "--validate=false", "--openapi-patch=false"],
            Self::ServerSide => &["apply", "--validate=false", "--server-side"],
        }
    }
}

pub(super) struct Specimen<'a> {
    pub(super) subject: &'a Subject,
    pub(super) resource: Arc<Resource>,
    pub(super) manifest: Value,
    pub(super) age: Age,
    pub(super) apply: Apply,
}

impl<'a> Specimen<'a> {
    pub(super) fn all_of(subject: &'a Subject) -> Vec<Self> {
        let mut specimens = Vec::new();
        for (index, manifest) in subject.manifests.iter().enumerate() {
            for (age, apply) in histories(subject, manifest, index) {
                let name = format!("{}-{}", subject.name, specimens.len());
                specimens.push(Self::new(subject, manifest, &name, age, apply));
            }
            // A policy that goes by the name needs one copy that keeps it.
            let renamed = &specimens[specimens.len() - 1].manifest;
            if !subject.predict(renamed).changed() && subject.predict(manifest).changed() {
                let name = manifest.at("metadata.name").text();
                if specimens.iter().all(|specimen| specimen.name() != name) {
                    let apply = Apply::ServerSide;
                    specimens.push(Self::new(subject, manifest, name, Age::New, apply));
                }
            }
        }
        specimens
    }

    fn new(subject: &'a Subject, manifest: &Value, name: &str, age: Age, apply: Apply) -> Self {
        let resource = subject.resource_of(manifest).clone();
        let mut manifest = manifest.clone();
        manifest.set("metadata.name", name);
        if resource.namespaced {
            manifest.set("metadata.namespace", subject.name.as_str());
        }
        if resource.kind == "Namespace" {
            *manifest.place("metadata.labels").entry(OWNER_LABEL) = subject.name.as_str().into();
        }
        // Or one controller would adopt what another has made.
        if resource.pod_path().is_some() && manifest.field("spec").has("selector") {
            manifest.set("spec.selector.matchLabels.instance", name);
            manifest.set("spec.template.metadata.labels.instance", name);
        }
        let finalizers: &[&str] = match (age, apply) {
            (Age::Untouched, _) => &[EARLY, CLEANUP],
            (Age::Older, Apply::ClientSide) => &[CLEANUP],
            _ => &[],
        };
        for finalizer in finalizers {
            let all = manifest.place("metadata.finalizers");
            all.push((*finalizer).into());
        }
        Self {
            subject,
            resource,
            manifest,
            age,
            apply,
        }
    }

    pub(super) fn name(&self) -> &str {
        self.manifest.at("metadata.name").text()
    }

    pub(super) fn kind(&self) -> &str {
        &self.resource.kind
    }

    pub(super) fn is_matched(&self) -> bool {
        self.subject.matches(&self.resource.plural)
    }

    pub(super) fn path(&self) -> String {
        path_of(&self.resource, &self.subject.name, self.name())
    }

    /// The pod spec in this or another state of the object. Null if the kind has none.
    pub(super) fn pod_spec<'v>(&self, object: &'v Value) -> &'v Value {
        match self.resource.pod_path() {
            Some("") => object.field("spec"),
            Some(path) => object.at(path).field("spec"),
            None => &Value::Null,
        }
    }
}

/// For the manifest at `index`.
fn histories(subject: &Subject, manifest: &Value, index: usize) -> Vec<(Age, Apply)> {
    let mut histories = vec![
        (Age::Untouched, Apply::ClientSide),
        (Age::New, Apply::ClientSide),
    ];
    // The policy meets only the Pods of such a workload.
    if !subject.matches(&subject.resource_of(manifest).plural) {
        return histories;
    }
    histories.push((Age::New, Apply::ServerSide));
    match subject.origin {
        Origin::File(_) => histories.extend(Apply::BOTH.map(|apply| (Age::Older, apply))),
        Origin::Random { seed, .. } => {
            histories.push((Age::Older, Apply::BOTH[(seed + index) % 2]))
        }
    }
    histories
}
