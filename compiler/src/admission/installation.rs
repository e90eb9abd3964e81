//! What keeps a sound policy object from reaching a server: its API version, its name, or the
//! folder that it lies in. None of that bears on what it would do, so loading does not ask.

use std::collections::HashSet;

use super::{Finding, PolicyKind};
use crate::diagnostic::{Code, ReleaseSentence};
use crate::kubernetes::{
    Complaint, Delivery, Feature, Gate, POLICY_API_V1, Release, STATIC_SUFFIX, StaticFolder,
    has_static_name, names,
};
use crate::object::{Step, Value};

/// Where and how objects are to be installed.
#[derive(Clone, Copy)]
pub(crate) struct Installation {
    pub(crate) release: Release,
    /// Of all the releases that get the same files.
    pub(crate) oldest: Release,
    pub(crate) delivery: Delivery,
}

fn finding(index: usize, path: &str, code: Code, message: String) -> Finding {
    let steps = path.split('.').map(Step::from).collect();
    Finding::new(index, steps, code, message)
}

/// The code, message and help for a name with the static suffix that is sent to the API.
pub(crate) fn reserved_name(name: &str, release: Release) -> (Code, String, &'static str) {
    let help = "rename it, or make it static with `--format static`";
    if release.enables(Gate::ManifestBasedAdmissionControlConfig) {
        let message = format!(
            "the API refuses the name `{name}`: it keeps `{STATIC_SUFFIX}` for static policies"
        );
        return (Code::NotStatic, message, help);
    }
    let message = format!(
        "the API of Kubernetes {} refuses the name `{name}`: it keeps `{STATIC_SUFFIX}` for \
         static policies",
        Release::NEWEST
    );
    (Code::ReservedName, message, help)
}

impl Installation {
    /// Objects of other kinds are passed over.
    pub(crate) fn obstacles(self, objects: &[Value]) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            if let Some(kind) = PolicyKind::of(object) {
                findings.extend(self.api_version(index, kind, object));
                findings.extend(self.name(index, object));
            }
        }
        findings
    }

    fn api_version(self, index: usize, kind: PolicyKind, object: &Value) -> Option<Finding> {
        let release = self.release;
        let written = object.field("apiVersion").text();
        let usual = if kind.is_mutating() {
            release.mutating_policy_api()
        } else {
            POLICY_API_V1
        };
        // Loading refuses a version that has never existed.
        if written == usual || !PolicyKind::API_VERSIONS.contains(&written) {
            return None;
        }
        let about_release = |code, rest: String| {
            let sentence = ReleaseSentence::new("", rest);
            let found = finding(index, "apiVersion", code, sentence.about(release));
            Finding {
                sentence: Some(sentence),
                ..found
            }
        };
        if !kind.is_mutating() || written == POLICY_API_V1 {
            let rest = format!(" does not serve {} as `{written}`", kind.name());
            let refusal = about_release(Code::PolicyRefused, rest);
            return Some(refusal.help(format!("write `{usual}`, or see `--kubernetes`")));
        }
        // Where some target has no version that is on by default, there is nothing better.
        self.oldest.has(Feature::StableMutatingPolicies).then(|| {
            let rest = format!(" serves `{written}` only if `--runtime-config` turns it on");
            about_release(Code::ApiNeedsOptIn, rest)
                .help(format!("write `{usual}`, which has the same fields"))
        })
    }

    fn name(self, index: usize, object: &Value) -> Option<Finding> {
        if self.delivery == Delivery::Static || !has_static_name(object) {
            return None;
        }
        let (code, message, help) = reserved_name(object.at("metadata.name").text(), self.release);
        Some(finding(index, "metadata.name", code, message).help(help))
    }
}

/// What the server refuses among the objects of one folder, beyond what loading them finds.
pub(crate) fn misplaced(objects: &[Value], folder: StaticFolder) -> Vec<Finding> {
    let policy_kind = folder.policy_kind();
    let is_policy = |object: &Value| object.field("kind").text() == policy_kind;
    let policies: HashSet<&str> = objects
        .iter()
        .filter(|object| is_policy(object))
        .map(|policy| policy.at("metadata.name").text())
        .collect();
    let mut findings = Vec::new();
    for (index, object) in objects.iter().enumerate() {
        let wanted = object.at("spec.policyName").text();
        let (path, message, help) = if !folder.takes(object) {
            let message = format!(
                "`{}/` may hold only {policy_kind} objects and their bindings",
                folder.name()
            );
            ("kind", message, "move this out of the folder".to_owned())
        } else if !has_static_name(object) {
            let message = format!("a static manifest's name must end in `{STATIC_SUFFIX}`");
            let help = "rename it, and any `policyName` that names it".to_owned();
            ("metadata.name", message, help)
        } else if !object.at("metadata.namespace").is_zero() {
            let message = "a policy or binding has no namespace".to_owned();
            let help = "remove it; only the API does that by itself".to_owned();
            ("metadata.namespace", message, help)
        } else if let Some((path, complaint)) = bad_label_or_annotation(object) {
            (
                path,
                format!("{path} is not valid"),
                complaint.short().to_owned(),
            )
        } else if !is_policy(object) && !policies.contains(wanted) {
            let message = format!("`{}/` holds no policy `{wanted}`", folder.name());
            let help = "a static binding lies in the folder of its policy".to_owned();
            ("spec.policyName", message, help)
        } else {
            continue;
        };
        findings.push(finding(index, path, Code::NotStatic, message).help(help));
    }
    findings
}

fn bad_label_or_annotation(object: &Value) -> Option<(&'static str, Complaint)> {
    const LABELS: &str = "metadata.labels";
    const ANNOTATIONS: &str = "metadata.annotations";
    let mut found = Vec::new();
    for (key, value) in object.at(LABELS).entries() {
        let complaints = [names::qualified_name(key), names::label_value(value.text())].concat();
        found.extend(complaints.into_iter().map(|each| (LABELS, each)));
    }
    for (key, _) in object.at(ANNOTATIONS).entries() {
        let complaints = names::annotation_key(key);
        found.extend(complaints.into_iter().map(|each| (ANNOTATIONS, each)));
    }
    found.into_iter().next()
}
