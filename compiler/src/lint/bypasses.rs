//! Ways in which a request can get round a `require`.

use super::Linter;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{
    Expr, Extent, Impact, Overlap, Path, Policy, Read, Requirement, ResourcePolicy, Root, Route,
    Write, WriteKind, Written,
};

impl Linter<'_> {
    pub(super) fn bypasses(&mut self, policy: &Policy, body: &ResourcePolicy) {
        let mutating = policy
            .mutating
            .iter()
            .filter(|other| other.resource.is_same_endpoint(&body.resource));
        let writes: Vec<Write> = mutating.flat_map(|other| other.effects().writes).collect();
        for requirement in &body.effects().requirements {
            for condition in body.conditions.iter().chain(requirement.conditions()) {
                self.condition_reads_write(condition, &writes);
            }
            self.through_scale(policy, body, requirement);
        }
    }

    /// Reports the gravest finding about the condition, with the first write that causes it.
    fn condition_reads_write(&mut self, condition: &Expr, writes: &[Write]) {
        let reads = condition.reads(Extent::Value);
        let findings = writes.iter().filter_map(|write| {
            let written = Written::of(write);
            let codes = reads
                .iter()
                .filter_map(|read| bypass(write, &written, read));
            Some((codes.min_by_key(|code| !code.is_error())?, write))
        });
        if let Some((code, write)) = findings.min_by_key(|(code, _)| !code.is_error()) {
            let reads = if code.is_error() {
                "reads"
            } else {
                "can depend on"
            };
            let message =
                format!("this condition of a `require` {reads} a place that the policy writes");
            let help = "validation sees the object after the write, so the write can switch the \
                        `require` off; test something else";
            let found = Diagnostic::new(code, condition.span(), message);
            self.reporter.report(
                found
                    .related(write.provenance.span, "written here")
                    .help(help),
            );
        }
    }

    fn through_scale(&mut self, policy: &Policy, body: &ResourcePolicy, requirement: &Requirement) {
        let resource = &body.resource;
        let matches_scale = policy.validating.iter().any(|other| {
            other.resource.subresource == "scale" && other.resource.plural == resource.plural
        });
        if matches_scale || self.catalog.subresource(resource, "scale").is_none() {
            return;
        }
        let tests = body
            .conditions
            .iter()
            .chain(requirement.conditions())
            .chain([&requirement.test]);
        let mut reads = tests.flat_map(|test| test.reads(Extent::Value));
        let replicas = Path::new(Root::Object, ["spec", "replicas"]);
        if reads.any(|read| read.covers(&replicas)) {
            let message = "`spec.replicas` can also be changed through `/scale`";
            let help = format!(
                "`kubectl scale` and autoscalers go round it; add `{}/scale` to `match`",
                resource.kind
            );
            self.reporter.say(
                Code::ScaleBypass,
                requirement.provenance.span,
                message,
                help,
            );
        }
    }
}

/// An error where the condition plainly reads what is written, and a warning where it can.
fn bypass(write: &Write, written: &Written, read: &Read) -> Option<Code> {
    // A condition on one item does not change for it when another item comes or goes.
    let leaves_items_alone = written.kind == WriteKind::Add || write.removes_item();
    match (written.impact_on(read), read.route) {
        (Impact::None, _) => None,
        (Impact::Direct, Route::Direct) => Some(Code::RequireBypassed),
        (_, Route::Containers)
            if is_inside_container(&write.path) && is_inside_container(&read.path) =>
        {
            Some(Code::RequireBypassed)
        }
        (_, Route::Containers | Route::Computed)
            if leaves_items_alone && written.path.overlap(&read.path) == Overlap::Around =>
        {
            None
        }
        _ => Some(Code::RequireMayBeBypassed),
    }
}

/// For a path that overlaps a list of containers, whether it goes on below an item.
fn is_inside_container(path: &Path) -> bool {
    let mut from_item = path.steps.iter().skip_while(|step| !step.is_index());
    from_item.nth(1).is_some()
}
