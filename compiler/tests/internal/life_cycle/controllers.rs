//! What the workload controllers make of the objects.

use std::collections::HashMap;

use super::Run;
use super::cluster::settle;
use super::refusal::Cause;
use super::specimen::{Age, Specimen};
use crate::object::Value;

const REPLICA_SETS: &str = "/apis/apps/v1/replicasets";
const CONTROLLED: [&str; 5] = [
    "Deployment",
    "ReplicaSet",
    "StatefulSet",
    "DaemonSet",
    "Job",
];

/// Objects by the uid of another that they refer to.
struct Index(HashMap<String, Vec<Value>>);

impl Index {
    fn new(objects: Vec<Value>, reference: impl Fn(&Value) -> Option<&Value>) -> Self {
        let mut index: HashMap<String, Vec<Value>> = HashMap::new();
        for object in objects {
            if let Some(other) = reference(&object) {
                let uid = other.field("uid").text().to_owned();
                index.entry(uid).or_default().push(object);
            }
        }
        Self(index)
    }

    fn by_owner(objects: Vec<Value>) -> Self {
        Self::new(objects, |it| {
            it.at("metadata.ownerReferences").items().first()
        })
    }

    fn of(&self, object: &Value) -> &[Value] {
        let uid = object.at("metadata.uid").text();
        self.0.get(uid).map_or(&[], Vec::as_slice)
    }
}

/// What the controllers have done so far.
struct Work {
    replica_sets: Index,
    pods: Index,
    /// The events that say why a controller could not create something.
    complaints: Index,
}

impl Work {
    /// Why the controller is not done with this object. None if it is, or if a `require` stops it.
    fn shortfall(&self, specimen: &Specimen<'_>, stored: &Value) -> Option<String> {
        let replica_sets = self.replica_sets.of(stored);
        // This one does not get better, and is reported by the count of ReplicaSets.
        if replica_sets.len() > 1 {
            return None;
        }
        let makers = || replica_sets.iter().chain([stored]);
        let made: usize = makers().map(|maker| self.pods.of(maker).len()).sum();
        let wanted = pods_wanted(specimen, stored);
        let lacks_replica_set = specimen.kind() == "Deployment" && replica_sets.is_empty();
        if made == wanted && !lacks_replica_set {
            return None;
        }
        let complaints = makers().flat_map(|maker| self.complaints.of(maker));
        let words: Vec<&str> = complaints.map(|it| it.field("message").text()).collect();
        if words.iter().any(|it| Cause::of(it) == Cause::Require) {
            return None;
        }
        let sets = replica_sets.len();
        let last = words.last().unwrap_or(&"it gives no reason");
        Some(format!(
            "its controller made {made} of {wanted} Pods and {sets} ReplicaSets: {last}"
        ))
    }
}

/// No Pod ever gets ready, and there is one node.
fn pods_wanted(specimen: &Specimen<'_>, stored: &Value) -> usize {
    let number = |path: &str| usize::try_from(stored.at(path).as_int().unwrap()).unwrap();
    match specimen.kind() {
        "Job" if stored.at("spec.suspend").is_true() => 0,
        "Job" => number("spec.parallelism"),
        "DaemonSet" => {
            let mut selector = specimen.pod_spec(stored).field("nodeSelector").clone();
            selector.remove("disk");
            usize::from(selector.entries().is_empty())
        }
        "StatefulSet" if stored.at("spec.podManagementPolicy").text() == "OrderedReady" => {
            number("spec.replicas").min(1)
        }
        _ => number("spec.replicas"),
    }
}

impl Run<'_> {
    pub(super) fn await_pods(&mut self) {
        self.check_pods("make Pods");
    }

    /// For the new objects, while their template is still the first.
    pub(super) fn check_pods(&self, step: &'static str) {
        let workloads = self.those(|it| it.age == Age::New && CONTROLLED.contains(&it.kind()));
        let stored = self.cluster.snapshot(&workloads);
        let unfinished = settle(|| {
            let events = self.cluster.list("/api/v1/events", "type=Warning");
            let work = Work {
                replica_sets: Index::by_owner(self.cluster.list(REPLICA_SETS, "")),
                pods: Index::by_owner(self.cluster.list("/api/v1/pods", "")),
                complaints: Index::new(events, |event| event.get("involvedObject")),
            };
            let workloads = workloads.iter();
            workloads
                .filter_map(|it| Some((it, work.shortfall(it, stored.of(it))?)))
                .collect()
        });
        for (specimen, words) in unfinished {
            self.report.fail_on(specimen, step, &words);
        }
        self.check_replica_sets(step, 1);
    }

    /// `templates` is how many a Deployment has been given. An older one has also had the one that
    /// no policy had changed.
    pub(super) fn check_replica_sets(&self, step: &'static str, templates: usize) {
        let deployments = self.those(|it| it.kind() == "Deployment");
        let stored = self.cluster.snapshot(&deployments);
        let replica_sets = Index::by_owner(self.cluster.list(REPLICA_SETS, ""));
        for deployment in deployments {
            let count = replica_sets.of(stored.of(deployment)).len();
            let most = templates + usize::from(deployment.age != Age::New);
            // Each update may rightly give such a one another template.
            let is_steady = !deployment.subject.tells_updates_apart;
            let collisions = stored.of(deployment).at("status.collisionCount");
            if (count > most && is_steady) || !collisions.is_null() {
                let words = format!("it has {count} ReplicaSets, and {collisions} collisions");
                self.report.fail_on(deployment, step, &words);
            }
        }
    }
}
