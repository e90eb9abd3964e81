//! The forms of `match`, and which of them a request has put to use.

use super::compare::Program;
use super::requests::Sample;
use crate::internal_tests::model::{Match, Phase, matches};
use crate::kubernetes::Operation;
use crate::syntax::ClauseKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum MatchForm {
    OneKind,
    /// The request is for a kind after the first.
    LaterKind,
    SeveralClauses,
    SubresourceBeforeKind,
    KindBeforeSubresource,
    Workloads,
    AnyKind,
    ApiVersion,
    Subresource(Phase, &'static str),
    /// A Pod's subresource that is validated without being named.
    Implied(&'static str),
    On(Operation),
    WritesAndRequires,
}

pub(super) const ALL: &[MatchForm] = &[
    MatchForm::OneKind,
    MatchForm::LaterKind,
    MatchForm::SeveralClauses,
    MatchForm::SubresourceBeforeKind,
    MatchForm::KindBeforeSubresource,
    MatchForm::Workloads,
    MatchForm::AnyKind,
    MatchForm::ApiVersion,
    MatchForm::Subresource(Phase::Mutation, "ephemeralcontainers"),
    MatchForm::Subresource(Phase::Mutation, "resize"),
    MatchForm::Subresource(Phase::Mutation, "scale"),
    MatchForm::Subresource(Phase::Mutation, "status"),
    MatchForm::Subresource(Phase::Validation, "ephemeralcontainers"),
    MatchForm::Subresource(Phase::Validation, "exec"),
    MatchForm::Subresource(Phase::Validation, "resize"),
    MatchForm::Subresource(Phase::Validation, "scale"),
    MatchForm::Subresource(Phase::Validation, "status"),
    MatchForm::Implied("ephemeralcontainers"),
    MatchForm::Implied("resize"),
    MatchForm::On(Operation::Create),
    MatchForm::On(Operation::Update),
    MatchForm::On(Operation::Delete),
    MatchForm::On(Operation::Connect),
    MatchForm::WritesAndRequires,
];

/// Text that shows a form of the rollout grammars.
pub(super) const OF_ROLLOUT: [&str; 15] = [
    "allow existing",
    "audit ",
    "authorizer",
    "because \"alike\"",
    "except ",
    "if kind ",
    "include ",
    " keep",
    "load(",
    "merge ",
    "old.containers",
    "report all",
    "require one:",
    "until ",
    "workload Widget",
];

fn names_subresource(each: &Match<'_>) -> bool {
    each.kind.name.text.contains('/')
}

/// The forms that the `match` clauses have as a whole.
fn of_clauses(program: &Program) -> Vec<MatchForm> {
    let mut forms = Vec::new();
    let all = matches(program.policy());
    if all.len() == 1 {
        forms.push(MatchForm::OneKind);
    }
    let clauses = program.policy().clauses.iter();
    let clauses = clauses.filter(|clause| matches!(clause.kind, ClauseKind::Match { .. }));
    if clauses.count() > 1 {
        forms.push(MatchForm::SeveralClauses);
    }
    for pair in all.windows(2) {
        match (names_subresource(&pair[0]), names_subresource(&pair[1])) {
            (true, false) => forms.push(MatchForm::SubresourceBeforeKind),
            (false, true) => forms.push(MatchForm::KindBeforeSubresource),
            _ => {}
        }
    }
    forms
}

/// The forms by which one kind in a `match` clause covers the request.
fn of_match(covering: &Match<'_>, sample: &Sample, phase: Phase) -> Vec<MatchForm> {
    let mut forms = Vec::new();
    match covering.kind.name.text.as_str() {
        "workloads" => forms.push(MatchForm::Workloads),
        "*" => forms.push(MatchForm::AnyKind),
        _ => {}
    }
    if covering.kind.api_version.is_some() {
        forms.push(MatchForm::ApiVersion);
    }
    if !covering.operations.is_empty() {
        forms.push(MatchForm::On(sample.request.operation()));
    }
    match sample.endpoint.name.split_once('/') {
        Some((_, name)) if names_subresource(covering) => {
            forms.push(MatchForm::Subresource(phase, name));
        }
        Some((_, name)) => forms.push(MatchForm::Implied(name)),
        None => {}
    }
    forms
}

/// A form counts only if the policy did something to the request. `effects` says in which phases.
pub(super) fn exercised(program: &Program, sample: &Sample, effects: &[Phase]) -> Vec<MatchForm> {
    let mut forms = Vec::new();
    if effects == [Phase::Mutation, Phase::Validation] {
        forms.push(MatchForm::WritesAndRequires);
    }
    for phase in effects {
        forms.extend(of_clauses(program));
        for (position, each) in matches(program.policy()).iter().enumerate() {
            if each.covers(sample.endpoint, sample.request.operation(), *phase) {
                forms.extend(of_match(each, sample, *phase));
                forms.extend((position > 0).then_some(MatchForm::LaterKind));
            }
        }
    }
    forms.sort();
    forms.dedup();
    forms
}
