//! Two mutating policies that see one custom resource in different versions. The server keeps a
//! copy of the object for each version, and in the end takes the writes from only one of them.

use super::kinds::shared_operations;
use super::request::GeneratedRequest;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{Operation, Resource};
use crate::lower::Target;
use crate::verify::Compiled;
use crate::verify::compiled::covers;

/// The first warning about a policy that has requests converted, and any other.
pub(super) fn check(policy: &Compiled, all: &[Compiled]) -> Option<Diagnostic> {
    let converting = policy
        .writing_targets()
        .find(|target| target.covers_other_versions)?;
    let versions = policy.catalog.kinds();
    let mut versions = versions.filter(|each| each.is_version_of(&converting.resource));
    versions.find_map(|sent| {
        let own = target_seeing(policy, sent)?;
        let own_version = version_seen(own, sent);
        all.iter().find_map(|other| {
            let theirs = target_seeing(other, sent)?;
            let their_version = version_seen(theirs, sent);
            // Of two that both convert, the later one reports.
            let is_reported_there = theirs.covers_other_versions && other.name > policy.name;
            let both = [policy, other];
            let can_meet = || {
                let request = GeneratedRequest::selected(sent, Operation::Create, &both, 0);
                both.iter().all(|each| request.is_selected_by(each))
            };
            let loses_writes = own_version != their_version
                && !is_reported_there
                && !shared_operations(&[own, theirs]).is_empty()
                && can_meet();
            loses_writes.then(|| report(both, sent, [own_version, their_version]))
        })
    })
}

/// The target through which the policy mutates a request for `sent`.
fn target_seeing<'p>(policy: &'p Compiled, sent: &Resource) -> Option<&'p Target> {
    let converts = policy
        .writing_targets()
        .any(|target| target.covers_other_versions);
    let is_exact = |target: &&Target| covers(&target.resource, sent);
    policy.writing_targets().find(is_exact).or_else(|| {
        let mut targets = policy.writing_targets();
        targets.find(|target| converts && target.resource.is_version_of(sent))
    })
}

fn version_seen<'r>(target: &'r Target, sent: &'r Resource) -> &'r str {
    if target.resource.kind == "*" {
        &sent.version
    } else {
        &target.resource.version
    }
}

fn report(
    [policy, other]: [&Compiled; 2],
    sent: &Resource,
    [own, theirs]: [&str; 2],
) -> Diagnostic {
    let message = format!(
        "`{}` sees a {} `{}` as {own}, and `{}` as {theirs}, so the server loses the writes of one",
        policy.name, sent.version, sent.kind, other.name
    );
    Diagnostic::new(Code::VersionsLoseWrites, policy.span, message)
        .related(other.span, "the other policy")
        .help("name no version in either `match`, or the same one in both")
}
