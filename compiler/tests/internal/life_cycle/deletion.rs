//! The end of the objects and of their namespaces. The test plays the controller of every finalizer
//! that is not Kubernetes' own.

use std::collections::BTreeSet;

use super::Run;
use super::cluster::settle;
use super::creation::path_in;
use super::kubectl::Answer;
use super::refusal::Cause;
use super::report::Requires;
use super::specimen::{Age, EARLY, Specimen};
use super::subject::Subject;
use crate::admission::PolicyKind;
use crate::object::Value;
use crate::server::path_of;

/// kube-controller-manager removes these.
const BUILT_IN_FINALIZERS: [&str; 4] = [
    "foregroundDeletion",
    "batch.kubernetes.io/job-tracking",
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
];

/// What controllers make, where a policy may have put a finalizer too.
const DEPENDENTS: [(&str, &str); 5] = [
    ("v1", "Pod"),
    ("v1", "PersistentVolumeClaim"),
    ("v1", "ServiceAccount"),
    ("apps/v1", "ReplicaSet"),
    ("apps/v1", "ControllerRevision"),
];

fn is_custom(finalizer: &str) -> bool {
    !BUILT_IN_FINALIZERS.contains(&finalizer)
}

fn finalizers(object: &Value) -> impl Iterator<Item = &str> {
    object.at("metadata.finalizers").texts()
}

fn is_being_deleted(object: &Value) -> bool {
    object.field("metadata").has("deletionTimestamp")
}

impl Run<'_> {
    /// Sends the object back without those finalizers, as a controller does.
    fn release(&self, path: &str, object: &Value, is_done: impl Fn(&str) -> bool) -> Answer {
        let client = &self.cluster.server.client;
        let mut released = object.clone();
        let kept = finalizers(object).filter(|finalizer| !is_done(finalizer));
        released.set("metadata.finalizers", Value::from_iter(kept));
        client.send("PUT", path, &released, None).body.map(drop)
    }

    /// From objects that live on.
    pub(super) fn release_early(&mut self) {
        let step = "remove a finalizer";
        let mut pending = self.those(|it| it.age == Age::Untouched);
        let overtaken = settle(|| {
            let stored = self.cluster.snapshot(&pending);
            pending.retain(|specimen| {
                let answer = self.release(&specimen.path(), stored.of(specimen), |it| it == EARLY);
                if matches!(&answer, Err(words) if Cause::of(words) == Cause::Overtaken) {
                    return true;
                }
                let requires = if specimen.subject.sees_finalizer_updates {
                    Requires::MayRefuse
                } else {
                    Requires::MustAdmit
                };
                self.report.judge(specimen, step, &answer, requires);
                false
            });
            pending.clone()
        });
        for specimen in overtaken {
            self.report.fail_on(specimen, step, "it keeps changing");
        }
    }

    pub(super) fn delete(&mut self) {
        // In the foreground, the garbage collector has a finalizer of its own to remove.
        let cascades = [
            (Age::New, "--cascade=background"),
            (Age::Untouched, "--cascade=foreground"),
            (Age::Older, "--cascade=background"),
        ];
        let mut deleted = Vec::new();
        for (age, cascade) in cascades {
            let goes_with_namespace =
                |it: &Specimen<'_>| age == Age::Older && it.resource.namespaced;
            let batch = self.those(|it| it.age == age && !goes_with_namespace(it));
            let arguments = ["delete", "--wait=false", cascade];
            for (specimen, answer) in batch.iter().zip(self.cluster.kubectl(&arguments, &batch)) {
                let subject = specimen.subject;
                let requires = if subject.is_random() && subject.guards_deletion() {
                    Requires::MayRefuse
                } else {
                    Requires::MustAdmit
                };
                self.report.judge(specimen, "delete", &answer, requires);
                deleted.extend(answer.is_ok().then_some(*specimen));
            }
        }
        // It may mean to keep the Pods of a deleted workload, and with them the namespace.
        for subject in self.subjects {
            if subject.is_random() && subject.guards_deletion() {
                self.unbind(subject);
            }
        }

        let staying = settle(|| {
            self.release_deleted("delete");
            let stored = self.cluster.snapshot(&deleted);
            // A controller may have made another of the same name.
            deleted.retain(|it| is_being_deleted(stored.of(it)) && !self.is_stuck(it.subject));
            let left = deleted.iter();
            left.map(|it| (*it, stored.of(it).at("metadata.finalizers").clone()))
                .collect()
        });
        for (specimen, finalizers) in staying {
            let words = format!("it stays, with the finalizers {finalizers}");
            self.report.fail_on(specimen, "delete", &words);
            self.report.give_up(specimen.subject);
        }
    }

    fn is_stuck(&self, subject: &Subject) -> bool {
        self.report.has_given_up(subject)
    }

    fn unbind(&self, subject: &Subject) {
        let kind = PolicyKind::ValidatingBinding;
        let emitted = subject.emitted.iter();
        for binding in emitted.filter(|object| PolicyKind::of(object) == Some(kind)) {
            let name = binding.at("metadata.name").text();
            let group = "/apis/admissionregistration.k8s.io/v1";
            self.remove(&format!("{group}/{}/{name}", kind.plural()))
                .unwrap();
        }
    }

    fn remove(&self, path: &str) -> Answer {
        let client = &self.cluster.server.client;
        let response = client.send("DELETE", path, &Value::Null, None);
        response.body.map(drop)
    }

    /// Removes the custom finalizers of everything that is being deleted.
    fn release_deleted(&self, step: &'static str) {
        let catalog = &self.subjects[0].catalog;
        let dependents = DEPENDENTS.map(|(version, kind)| catalog.by_kind(version, kind).unwrap());
        let own = self.specimens.iter().map(|specimen| &specimen.resource);
        let mut listed = BTreeSet::new();
        for resource in own.chain(dependents) {
            if !listed.insert(&resource.kind) {
                continue;
            }
            for object in self.cluster.list_all(resource) {
                if !is_being_deleted(&object) || !finalizers(&object).any(is_custom) {
                    continue;
                }
                let name = object.at("metadata.name").text();
                let path = path_of(resource, object.at("metadata.namespace").text(), name);
                let subject = self.owner_of(&path, &object);
                if self.is_stuck(subject) {
                    continue;
                }
                if let Err(words) = self.release_for_good(&path, &object) {
                    let detail = format!("the finalizers of {} {name}: {words}", resource.kind);
                    self.report.fail(subject, step, detail);
                    self.report.give_up(subject);
                }
            }
        }
    }

    fn release_for_good(&self, path: &str, object: &Value) -> Answer {
        let answer = self.release(path, object, is_custom);
        let Ok(stored) = self.cluster.server.client.get(path) else {
            return Ok(());
        };
        match answer {
            // The next round sees it again.
            Err(words) if Cause::of(&words) == Cause::Overtaken => Ok(()),
            Ok(()) if is_being_deleted(&stored) && finalizers(&stored).any(is_custom) => {
                let back = stored.at("metadata.finalizers");
                Err(format!("they were removed, and are {back} again"))
            }
            answer => answer,
        }
    }

    fn owner_of(&self, path: &str, object: &Value) -> &Subject {
        let namespace = object.at("metadata.namespace").text();
        let by_namespace = self.subjects.iter().find(|it| it.name == namespace);
        let by_path = || self.specimens.iter().find(|it| it.path() == path);
        by_namespace.unwrap_or_else(|| by_path().unwrap().subject)
    }

    pub(super) fn delete_namespaces(&mut self) {
        let step = "delete the namespace";
        let mut pending = Vec::new();
        for subject in self.subjects.iter().filter(|it| !self.is_stuck(it)) {
            // The namespace controller takes kinds in any order. Params first is the worst.
            let context = subject.context.iter();
            let mut paths: Vec<String> = context
                .filter(|object| object.at("metadata.namespace").text() == subject.name)
                .map(|object| path_in(subject, object, object.at("metadata.name").text()))
                .collect();
            paths.push(format!("/api/v1/namespaces/{}", subject.name));
            match paths.iter().try_for_each(|path| self.remove(path)) {
                Ok(()) => pending.push(subject),
                Err(words) => self.report.fail(subject, step, words),
            }
        }
        let staying = settle(|| {
            self.release_deleted(step);
            let namespaces = self.cluster.list("/api/v1/namespaces", "");
            let mut staying = Vec::new();
            for subject in pending.iter().filter(|it| !self.is_stuck(it)) {
                let mut all = namespaces.iter();
                let own = all.find(|it| it.at("metadata.name").text() == subject.name);
                staying.extend(own.map(|namespace| (*subject, obstacles(namespace))));
            }
            staying
        });
        for (subject, words) in staying {
            self.report
                .fail(subject, step, format!("it stays: {words}"));
        }
    }
}

fn obstacles(namespace: &Value) -> String {
    let conditions = namespace.at("status.conditions").items().iter();
    let holding = conditions.filter(|it| it.field("status").text() == "True");
    let messages: Vec<&str> = holding.map(|it| it.field("message").text()).collect();
    messages.join("; ")
}
