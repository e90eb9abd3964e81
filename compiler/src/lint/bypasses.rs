//! Ways in which a request can get round a `require`.

use super::Linter;
use crate::admission::Selector;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::ir::{
    Action, Expr, Extent, Frame, Impact, Overlap, Path, Policy, Read, Requirement, ResourcePolicy,
    Root, Route, Write, WriteKind, Written,
};
use crate::kubernetes::{NOT_IN_DEBUG_CONTAINERS, Operation, Resource};
use crate::object::Value;

const SEEN_AFTER_WRITE: &str = "validation sees the object after the write, so the write can \
                                switch the `require` off; test something else";

/// The requirement's test, and the conditions and computed ranges around it.
fn deciding_tests<'a>(
    body: &'a ResourcePolicy,
    requirement: &'a Requirement,
) -> impl Iterator<Item = &'a Expr> {
    let loops = requirement.frames.iter().filter_map(Frame::as_loop);
    let ranges = loops
        .map(|variables| &variables.range)
        .filter(|range| range.path().is_none() && range.container_lists().is_none());
    let conditions = body.conditions.iter().chain(requirement.conditions());
    conditions.chain(ranges).chain([&requirement.test])
}

pub(super) fn deciding_reads<'a>(
    body: &'a ResourcePolicy,
    requirement: &'a Requirement,
) -> impl Iterator<Item = Read> + 'a {
    deciding_tests(body, requirement).flat_map(|test| test.reads(Extent::Value))
}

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
            for variables in requirement.frames.iter().filter_map(Frame::as_loop) {
                self.range_reads_write(&variables.range, &writes);
            }
            for excuse in body.excuses.iter().chain(&requirement.excuses) {
                for (line, test) in &excuse.lines {
                    self.exception_reads_write(*line, test, &writes);
                }
            }
            self.through_scale(policy, body, requirement);
            self.through_debug(policy, body, requirement);
            self.through_collection(body, requirement);
        }
        for write in &writes {
            self.write_deselects(policy, &body.resource, write);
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
            let found = Diagnostic::new(code, condition.span(), message);
            self.reporter.report(
                found
                    .related(write.provenance.span, "written here")
                    .help(SEEN_AFTER_WRITE),
            );
        }
    }

    fn exception_reads_write(&mut self, line: Span, test: &Expr, writes: &[Write]) {
        if let Some(write) = deciding_write(&test.reads(Extent::Value), writes) {
            let message = "this line of an exception can depend on a place that the policy writes";
            let found = Diagnostic::new(Code::RequireMayBeBypassed, line, message);
            self.reporter.report(
                found
                    .related(write.provenance.span, "written here")
                    .help(SEEN_AFTER_WRITE),
            );
        }
    }

    /// A computed range can filter as a `where` does.
    fn range_reads_write(&mut self, range: &Expr, writes: &[Write]) {
        let mut deciding = range.reads(Extent::Members);
        deciding.retain(|read| read.extent > Extent::Members);
        if let Some(write) = deciding_write(&deciding, writes) {
            let message = "what this loop around a `require` goes over can depend on a place that \
                           the policy writes";
            let found = Diagnostic::new(Code::RequireMayBeBypassed, range.span(), message);
            self.reporter.report(
                found
                    .related(write.provenance.span, "written here")
                    .help(SEEN_AFTER_WRITE),
            );
        }
    }

    fn write_deselects(&mut self, policy: &Policy, resource: &Resource, write: &Write) {
        let is_namespace = resource.holds("core.v1.Namespace");
        let mut selectors = policy.all_selectors().flat_map(|each| {
            let of_itself = is_namespace.then_some(&each.namespaces);
            [&each.objects].into_iter().chain(of_itself)
        });
        if selectors.any(|selector| can_deselect(write, selector)) {
            let message = "this write can take the object out of the policy's own `select`";
            let help = "the selector is tested again after the write, and the `require` is then \
                        skipped; move the `require` to a policy that selects by another label";
            self.reporter.say(
                Code::RequireMayBeBypassed,
                write.provenance.span,
                message,
                help,
            );
        }
    }

    /// `kubectl debug` adds a container by an update.
    fn through_debug(&mut self, policy: &Policy, body: &ResourcePolicy, requirement: &Requirement) {
        if !body.resource.is_pod() || !body.operations.contains(&Operation::Create) {
            return;
        }
        let is_about_debugging = |read: &Read| match read.path.pattern().as_slice() {
            ["spec", "ephemeralContainers", _, field, ..] if read.path.root == Root::Object => {
                *field != "name" && !NOT_IN_DEBUG_CONTAINERS.contains(field)
            }
            _ => false,
        };
        if deciding_reads(body, requirement).any(|read| is_about_debugging(&read))
            && !self.is_validated(policy, &body.resource, "ephemeralcontainers")
        {
            let message = "`kubectl debug` can add a container that this `require` never sees";
            let help = "leave out `on create`, or add `match Pod/ephemeralcontainers`";
            self.reporter.say(
                Code::MissesDebugContainers,
                requirement.provenance.span,
                message,
                help,
            );
        }
    }

    fn through_collection(&mut self, body: &ResourcePolicy, requirement: &Requirement) {
        let [asked_name, own_name] = [
            Path::new(Root::Request, ["name"]),
            Path::new(Root::Object, ["metadata", "name"]),
        ];
        if !body.operations.contains(&Operation::Delete) {
            return;
        }
        for test in deciding_tests(body, requirement) {
            let reads = test.reads(Extent::Value);
            let has = |path: &Path| reads.iter().any(|read| read.path == *path);
            if has(&asked_name) && !has(&own_name) {
                let message = "`request.name` is absent when a whole collection is deleted";
                let help = "one request can delete all objects of a kind, and this one with them; \
                            write `metadata.name`";
                self.reporter
                    .say(Code::NameMissingOnDelete, test.span(), message, help);
            }
        }
    }
}

/// The first that can change what is read.
fn deciding_write<'w>(reads: &[Read], writes: &'w [Write]) -> Option<&'w Write> {
    writes.iter().find(|write| {
        let written = Written::of(write);
        let mut codes = reads.iter().map(|read| bypass(write, &written, read));
        codes.any(|code| code.is_some())
    })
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

/// Whether an object that the `LabelSelector` takes may no longer be taken after the write.
fn can_deselect(write: &Write, selector: &Value) -> bool {
    let Ok(selector) = Selector::new(selector) else {
        return false;
    };
    let mut taken = Value::Null;
    Selector::satisfy(std::slice::from_ref(&selector), &mut taken);
    selector.keys().any(|key| {
        let label = Path::new(Root::Object, ["metadata", "labels", key]);
        let value = match (&write.action, write.path.overlap(&label)) {
            (_, Overlap::Disjoint | Overlap::Inside { .. }) | (Action::Insert(_), _) => {
                return false;
            }
            (Action::Remove, _) => return taken.has(key),
            (Action::Set { only_if_absent, .. }, _) if *only_if_absent && taken.has(key) => {
                return false;
            }
            (Action::Set { value, .. }, Overlap::Same) => value.constant(),
            (Action::Set { value, .. }, _) => value.constant().map(|all| all.field(key).clone()),
        };
        value.is_none_or(|value| {
            let mut labels = taken.clone();
            if value.is_null() {
                labels.take_at(&[key.into()]);
            } else {
                *labels.entry(key) = value;
            }
            !selector.matches(&labels)
        })
    })
}
