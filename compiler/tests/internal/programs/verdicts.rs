//! Compares what validation said of a request with what the model found.

use std::collections::BTreeSet;

use super::compare::{Fault, FaultKind, fault};
use crate::admission::{Denial, Outcome};
use crate::internal_tests::model::{Findings, Violation};
use crate::verify::RuleViolation;

fn says(violation: &Violation, message: &str) -> bool {
    match violation
        .message
        .as_ref()
        .filter(|it| !it.text().is_empty())
    {
        Some(own) => message.trim() == own.text().trim(),
        // An absent or empty message is replaced by one that quotes the condition.
        None => message.starts_with("failed requirement: "),
    }
}

fn says_with_rule(violation: &Violation, text: &str) -> bool {
    let prefix = violation.rule.iter().map(|rule| format!("{rule}: "));
    let message = text.strip_prefix(&prefix.collect::<String>());
    message.is_some_and(|message| says(violation, message))
}

/// Whether each report is of a violation, and each certain violation has a report.
fn are_all<T>(findings: &Findings, reports: &[T], is_of: impl Fn(&Violation, &T) -> bool) -> bool {
    let all = &findings.violations;
    let mut certain = all.iter().filter(|violation| violation.is_certain);
    let is_founded = |report| all.iter().any(|violation| is_of(violation, report));
    reports.iter().all(is_founded)
        && certain.all(|violation| reports.iter().any(|report| is_of(violation, report)))
}

pub(super) fn compare_denial(findings: &Findings, denial: Option<&Denial>) -> Result<(), Fault> {
    let all = &findings.violations;
    let first_certain = all.iter().position(|violation| violation.is_certain);
    let denial = match (denial, first_certain) {
        (None, None) => return Ok(()),
        (None, Some(_)) => return fault(FaultKind::Admitted, format!("the model finds {all:?}")),
        (Some(denial), _) if all.is_empty() => return fault(FaultKind::Denied, &denial.message),
        (Some(denial), _) => denial,
    };
    let agrees = denial.policy_message().is_some_and(|said| {
        if findings.reports_all {
            let parts: Vec<&str> = said.split("; ").collect();
            return are_all(findings, &parts, |it, part| says_with_rule(it, part));
        }
        let may_be_first = first_certain.map_or(&all[..], |last| &all[..=last]);
        may_be_first.iter().any(|it| says_with_rule(it, said))
    });
    if agrees {
        return Ok(());
    }
    let detail = format!("the model finds {all:?}, but: {}", denial.message);
    fault(FaultKind::Message, detail)
}

pub(super) fn compare_listed(findings: &Findings, listed: &[RuleViolation]) -> Result<(), Fault> {
    let is_of = |own: &Violation, it: &RuleViolation| own.rule == it.rule && says(own, &it.message);
    if are_all(findings, listed, is_of) {
        return Ok(());
    }
    let detail = format!("the model finds {:?}, not {listed:?}", findings.violations);
    fault(FaultKind::Listed, detail)
}

pub(super) fn compare_audits(findings: &Findings, outcome: &Outcome) -> Result<(), Fault> {
    let mut found = BTreeSet::new();
    for (name, values) in &outcome.audit_annotations {
        let (_, key) = name.split_once('/').unwrap();
        let values = values.split(", ");
        found.extend(values.map(|value| (key.to_owned(), value.to_owned())));
    }
    if found == findings.audits {
        return Ok(());
    }
    let detail = format!("the model records {:?}, not {found:?}", findings.audits);
    fault(FaultKind::Audit, detail)
}
