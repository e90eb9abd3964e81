//! What people do to an object that exists.

use std::collections::{BTreeMap, BTreeSet};

use super::Run;
use super::cluster::Snapshot;
use super::report::Requires;
use super::specimen::{Age, Apply, Specimen};
use super::subject::Origin;
use crate::object::{Value, changes, pointer};

const NEW_IMAGE: &str = "redis:7.4";
/// A shipped policy takes this from a new Pod, and its guard means to refuse each update that
/// claims it. To apply a manifest that has it again is such an update.
const GRANTED_ON_CREATE: &str = "kubelet.datadoghq.com/exclude-from-max-pods";

/// For an update that changes nothing that the written policies look at.
fn on_harmless_update(specimen: &Specimen<'_>) -> Requires {
    let subject = specimen.subject;
    let was_never_admitted = || specimen.age != Age::New;
    if subject.is_random() || (was_never_admitted() && subject.is_violated_by(&specimen.manifest)) {
        Requires::MayRefuse
    } else {
        Requires::MustAdmit
    }
}

/// What was admitted once is admitted again, unless the rules tell the two requests apart.
fn on_second_apply(specimen: &Specimen<'_>) -> Requires {
    let annotations = specimen.manifest.at("metadata.annotations");
    match &specimen.subject.origin {
        Origin::File(_) if annotations.has(GRANTED_ON_CREATE) => Requires::MayRefuse,
        // Controllers add annotations between the two.
        Origin::Random { text, .. }
            if specimen.age == Age::New
                && !specimen.subject.tells_updates_apart
                && !text.contains("annotations") =>
        {
            Requires::MustAdmit
        }
        _ => on_harmless_update(specimen),
    }
}

/// For the commands to which it makes no difference how the manifest was applied. Each starts a
/// rollout, and those are most of the server's work.
fn is_rolled_out(specimen: &Specimen<'_>) -> bool {
    let is_only_older = specimen.subject.is_random() && specimen.age == Age::Older;
    is_updated(specimen) && (specimen.apply == Apply::ClientSide || is_only_older)
}

fn is_updated(specimen: &Specimen<'_>) -> bool {
    specimen.age != Age::Untouched
}

/// All but the status and the metadata, of which only the generation counts.
fn substance(object: &Value) -> Value {
    let mut substance = object.clone();
    substance.remove("status");
    substance.remove("metadata");
    substance.copy_from(object, "metadata.generation");
    substance
}

/// By the container's name.
fn images(pod_spec: &Value) -> BTreeMap<&str, &str> {
    let lists = ["initContainers", "containers"].map(|list| pod_spec.field(list).items());
    let containers = lists.into_iter().flatten();
    containers
        .map(|it| (it.field("name").text(), it.field("image").text()))
        .collect()
}

fn first_container<'s>(specimen: &'s Specimen<'_>) -> Option<&'s str> {
    let containers = specimen.pod_spec(&specimen.manifest).field("containers");
    containers.items().first()?.field("name").as_str()
}

impl<'a> Run<'a> {
    /// Gives those for which the command succeeded.
    fn update<'s>(
        &self,
        step: &'static str,
        arguments: &[&str],
        specimens: &[&'s Specimen<'a>],
        requires: impl Fn(&Specimen<'a>) -> Requires,
    ) -> Vec<&'s Specimen<'a>> {
        let mut updated = Vec::new();
        let answers = self.cluster.kubectl(arguments, specimens);
        for (specimen, answer) in specimens.iter().zip(answers) {
            let requires = match answer {
                Ok(()) => Requires::MustAdmit,
                Err(_) => requires(specimen),
            };
            self.report.judge(specimen, step, &answer, requires);
            updated.extend(answer.is_ok().then_some(*specimen));
        }
        updated
    }

    pub(super) fn label(&mut self) {
        let specimens = self.those(is_updated);
        let before = self.cluster.snapshot(&specimens);
        let arguments = ["label", "--overwrite", "touched=yes"];
        self.update("label", &arguments, &specimens, on_harmless_update);
        let after = self.cluster.snapshot(&specimens);
        for specimen in specimens {
            // A changed image restarts a container, so not even an older Pod may get one. A random
            // program may copy the label to anywhere.
            if specimen.kind() == "Pod" {
                let [old, new] = [&before, &after].map(|it| images(it.of(specimen).field("spec")));
                if old != new {
                    let words = format!("its images went from {old:?} to {new:?}");
                    self.report.fail_on(specimen, "label", &words);
                }
            } else if specimen.age == Age::New
                && !specimen.subject.is_random()
                && specimen.resource.is_builtin()
            {
                self.check_unchanged("label", specimen, &before, &after);
            }
        }
    }

    pub(super) fn apply_again(&mut self) {
        let step = "apply again";
        let specimens = self.those(is_updated);
        let before = self.cluster.snapshot(&specimens);
        let answers = self.apply(is_updated);
        let after = self.cluster.snapshot(&specimens);
        for (specimen, answer) in answers {
            let requires = on_second_apply(specimen);
            self.report.judge(specimen, step, &answer, requires);
            if !specimen.subject.tells_updates_apart {
                self.check_unchanged(step, specimen, &before, &after);
            }
        }
    }

    fn check_unchanged(
        &self,
        step: &'static str,
        specimen: &Specimen<'_>,
        before: &Snapshot,
        after: &Snapshot,
    ) {
        let [old, new] = [before, after].map(|it| substance(it.of(specimen)));
        let mut lines = Vec::new();
        for change in changes(&old, &new) {
            let path = change.path();
            let [from, to] = [&old, &new].map(|it| it.lookup(path).unwrap_or(&Value::Null));
            lines.push(format!("{} went from {from} to {to}", pointer(path)));
        }
        if !lines.is_empty() {
            self.report.fail_on(specimen, step, &lines.join("\n"));
        }
    }

    pub(super) fn scale(&mut self) {
        let kinds = ["Deployment", "ReplicaSet", "StatefulSet"];
        let specimens = self.those(|it| is_rolled_out(it) && kinds.contains(&it.kind()));
        let arguments = ["scale", "--replicas=2"];
        self.update("scale", &arguments, &specimens, on_harmless_update);
        self.check_pods("scale");
    }

    pub(super) fn change_images(&mut self) {
        let step = "change an image";
        // A Job's template cannot change.
        let specimens = self.those(|it| is_rolled_out(it) && it.is_matched() && it.kind() != "Job");
        let mut by_container: BTreeMap<&str, Vec<&Specimen<'_>>> = BTreeMap::new();
        for specimen in &specimens {
            if let Some(name) = first_container(specimen) {
                by_container.entry(name).or_default().push(specimen);
            }
        }
        let before = self.cluster.snapshot(&specimens);
        let mut changed = Vec::new();
        for (container, mut batch) in by_container {
            // A policy may have removed it.
            batch.retain(|it| images(it.pod_spec(before.of(it))).contains_key(container));
            let arguments = ["set", "image", &format!("{container}={NEW_IMAGE}")];
            changed.extend(self.update(step, &arguments, &batch, |_| Requires::MayRefuse));
        }
        let after = self.cluster.snapshot(&changed);
        for specimen in changed.into_iter().filter(|it| !it.subject.is_random()) {
            let container = first_container(specimen).unwrap();
            let rewritten = image_on_create(specimen, container);
            let mut wanted = images(specimen.pod_spec(before.of(specimen)));
            wanted.insert(container, &rewritten);
            let stored = images(specimen.pod_spec(after.of(specimen)));
            if stored != wanted {
                let words = format!("its images are {stored:?}, and should be {wanted:?}");
                self.report.fail_on(specimen, step, &words);
            }
        }
    }

    /// Each takes a kubectl of its own, so a policy's first new Pod and its first older one stand
    /// for the rest.
    pub(super) fn debug(&mut self) {
        let mut seen = BTreeSet::new();
        let mut debugged = Vec::new();
        for pod in self.those(|it| is_updated(it) && it.kind() == "Pod") {
            if seen.insert((&pod.subject.name, pod.age == Age::New)) {
                let answer = self.cluster.debug(pod, NEW_IMAGE);
                self.report
                    .judge(pod, "debug", &answer, Requires::MayRefuse);
                debugged.extend(answer.is_ok().then_some(pod));
            }
        }
        let stored = self.cluster.snapshot(&debugged);
        for pod in debugged {
            if stored.of(pod).at("spec.ephemeralContainers").is_null() {
                let words = "it has no debug container";
                self.report.fail_on(pod, "debug", words);
            }
        }
        // By now the controller has had time to make too many.
        self.check_replica_sets("change an image", 2);
    }
}

/// What the policies make of the new image in an object that is created with it.
fn image_on_create(specimen: &Specimen<'_>, container: &str) -> String {
    let mut manifest = specimen.manifest.clone();
    let pod = match specimen.resource.pod_path().unwrap() {
        "" => &mut manifest,
        path => manifest.place(path),
    };
    pod.place("spec.containers").items_mut()[0].set("image", NEW_IMAGE);
    let outcome = specimen.subject.predict(&manifest);
    images(specimen.pod_spec(&outcome.object))[container].to_owned()
}
