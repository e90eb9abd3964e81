//! The `POLICY/RULE` after `except`: what can stand there, and what it names.

use super::CurrentFile;
use super::completion::Reload;
use crate::check::Checker;
use crate::diagnostic::Span;
use crate::ir::{Statement, StatementKind};
use crate::object::Str;
use crate::project::Project;
use crate::syntax::{CURSOR, repairs};

/// The names of the policy's rules, each at its first `require`.
fn rules_of(project: &Project, name: &str) -> Vec<(Str, Span)> {
    let mut found = Vec::new();
    for (index, (unit, file)) in project.units.iter().zip(&project.files).enumerate() {
        for policy in unit.module.policies().filter(|it| it.name.text == name) {
            let checked = Checker::new(project.scope(index, file), &mut Vec::new()).policy(policy);
            let bodies = checked.partial().validating.iter();
            for statement in bodies.flat_map(|body| Statement::all_in(&body.body)) {
                if let StatementKind::Require { rule, .. } = &statement.kind {
                    found.extend(rule.clone().map(|rule| (rule, statement.provenance.span)));
                }
            }
        }
    }
    found
}

/// None unless the offset is in the head of an `except`.
pub(super) fn completions(text: &str, offset: usize, reload: Reload<'_>) -> Option<Vec<Str>> {
    let line = text.get(..offset)?.rsplit('\n').next()?;
    let head = line
        .strip_prefix("except ")
        .filter(|it| !it.contains('{'))?;
    let typed = head.rsplit([' ', ',']).next()?;
    let repaired = repairs(text, offset..offset, CURSOR);
    let project = repaired.iter().find_map(|text| reload(text))?;
    Some(match typed.split_once('/') {
        Some((policy, _)) => rules_of(&project, policy)
            .into_iter()
            .map(|it| it.0)
            .collect(),
        None => project.known_policies().map(Str::from).collect(),
    })
}

/// The word at the offset, and the policy or the first `require` that it names.
pub(super) fn target(file: CurrentFile<'_>, offset: usize) -> Option<(Span, Span)> {
    let at = file.at(offset);
    let mut all = file.module.exceptions().flat_map(|it| &it.targets);
    all.find_map(|address| {
        let name = &address.policy;
        if let Some(rule) = address.rule.as_ref().filter(|rule| rule.span.contains(at)) {
            let mut rules = rules_of(file.project, &name.text).into_iter();
            return Some((rule.span, rules.find(|(own, _)| *own == rule.text)?.1));
        }
        let mut policies = file
            .project
            .units
            .iter()
            .flat_map(|it| it.module.policies());
        let policy = policies.find(|it| it.name.text == name.text && name.span.contains(at))?;
        Some((name.span, policy.name.span))
    })
}
