//! From an empty server to objects that were admitted under the policies.

use std::collections::BTreeSet;

use super::Run;
use super::cluster::settle;
use super::kubectl::Answer;
use super::report::Requires;
use super::specimen::{Age, Apply, Specimen};
use super::subject::Subject;
use crate::object::{Change, Value, object};
use crate::server::path_of;

impl Run<'_> {
    pub(super) fn prepare_namespaces(&mut self) {
        let client = &self.cluster.server.client;
        let mut names = BTreeSet::new();
        for subject in self.subjects {
            let created = client.post("/api/v1/namespaces", &subject.namespace());
            created.unwrap();
            names.insert(subject.name.as_str());
        }
        for subject in self.subjects {
            for object in &subject.context {
                let namespace = object.at("metadata.namespace").text();
                if !namespace.is_empty() && names.insert(namespace) {
                    let other = object! { "metadata" => object! { "name" => namespace } };
                    client.post("/api/v1/namespaces", &other).unwrap();
                }
                let collection = path_in(subject, object, "");
                client.post(&collection, object).unwrap();
            }
        }
        let pod_specs = self.specimens.iter().map(|it| it.pod_spec(&it.manifest));
        let classes = pod_specs.filter_map(|spec| spec.field("priorityClassName").as_str());
        for name in BTreeSet::from_iter(classes.filter(|name| !name.starts_with("system-"))) {
            let class = object! { "metadata" => object! { "name" => name } };
            let collection = "/apis/scheduling.k8s.io/v1/priorityclasses";
            client.post(collection, &class).unwrap();
        }
        // No Pod is admitted before its account exists.
        let without_account = settle(|| {
            self.cluster.assert_controllers_run();
            let accounts = self.cluster.list("/api/v1/serviceaccounts", "");
            let mut missing = names.clone();
            for account in &accounts {
                missing.remove(account.at("metadata.namespace").text());
            }
            Vec::from_iter(missing)
        });
        assert!(without_account.is_empty(), "{without_account:?}");
    }

    pub(super) fn create_older(&mut self) {
        for (specimen, answer) in self.apply(|it| it.age != Age::New) {
            let name = specimen.name();
            answer.unwrap_or_else(|words| panic!("{name} is refused without a policy: {words}"));
        }
    }

    pub(super) fn install(&mut self) {
        let mut objects = Vec::new();
        for subject in self.subjects {
            let own = self.those(|it| it.subject.name == subject.name && !it.resource.namespaced);
            let names: Vec<&str> = own.iter().map(|specimen| specimen.name()).collect();
            objects.extend(subject.isolated(&names));
        }
        self.cluster.server.install(&objects).unwrap();
    }

    pub(super) fn create(&mut self) {
        let answers = self.apply(|it| it.age == Age::New);
        let mut refused = BTreeSet::new();
        for (specimen, answer) in &answers {
            let requires = Requires::MayRefuse;
            self.report.judge(specimen, "create", answer, requires);
            if answer.is_err() {
                refused.insert(specimen.path());
            }
        }
        self.check_policies_act(&answers);
        self.specimens.retain(|it| !refused.contains(&it.path()));
    }

    /// A policy that its narrowed binding had switched off would pass every other check.
    fn check_policies_act(&self, answers: &[(&Specimen<'_>, Answer)]) {
        let stored = self.cluster.snapshot(&self.those(|it| it.age == Age::New));
        for subject in self.subjects.iter().filter(|it| !it.is_random()) {
            let mut own = answers.iter();
            let has_acted = own.any(|(specimen, answer)| {
                specimen.subject.name == subject.name
                    && (answer.is_err() || shows_a_write(specimen, stored.of(specimen)))
            });
            if !has_acted {
                let detail = "it changed and refused none of its objects".to_owned();
                self.report.fail(subject, "create", detail);
            }
        }
    }
}

impl<'a> Run<'a> {
    /// Applies the manifest of each, in its own way.
    pub(super) fn apply(
        &self,
        is_wanted: impl Fn(&Specimen<'a>) -> bool,
    ) -> Vec<(&Specimen<'a>, Answer)> {
        let mut answers = Vec::new();
        for apply in Apply::BOTH {
            let batch = self.those(|it| it.apply == apply && is_wanted(it));
            let own = self.cluster.kubectl(apply.arguments(), &batch);
            answers.extend(batch.into_iter().zip(own));
        }
        answers
    }
}

/// The path of an object of the subject's context, or without a name that of its collection.
pub(super) fn path_in(subject: &Subject, object: &Value, name: &str) -> String {
    let resource = subject.resource_of(object);
    path_of(resource, object.at("metadata.namespace").text(), name)
}

fn shows_a_write(specimen: &Specimen<'_>, stored: &Value) -> bool {
    let outcome = specimen.subject.predict(&specimen.manifest);
    let patch = outcome.patch();
    let mut paths = patch.iter().map(Change::path);
    paths.any(|path| stored.lookup(path) == outcome.object.lookup(path))
}
