//! Turns each `require` into a test of the whole object with a message, and shares them out among
//! policy objects by their levels.

use std::collections::BTreeMap;

use super::conditions::Conditions;
use super::finalizers::{Dependence, steps_of_deletion};
use super::messages::{all_messages, audit_values, first_message, listing};
use super::{
    ConditionId, Level, Message, PolicyLevels, Reported, ResourcePlan, Target, ValidatingPart,
    Validation, ValidationId, Validations, debug_containers, existing, has_finalizers,
};
use crate::ir::{
    Excuse, Expr, Policy, ReadWriteSet, Requirement, ResourcePolicy, StatementId, excused,
};
use crate::kubernetes::Operation;
use crate::object::Str;

pub(super) fn parts(policy: &Policy, levels: &PolicyLevels) -> Vec<ValidatingPart> {
    let own = levels.rules.iter();
    let own = own.map(|(rule, level)| (Some(rule), Some(*level)));
    let mut parts = Vec::new();
    for (rule, level) in [(None, levels.validation)].into_iter().chain(own) {
        if level == Some(Level::Off) {
            continue;
        }
        let plans = plans(policy, Share { rule, levels });
        if plans.iter().any(|plan| !plan.body.is_empty()) {
            let rule = rule.cloned();
            parts.push(ValidatingPart { rule, level, plans });
        }
    }
    parts
}

/// One rule that has a level of its own, or all that has none.
#[derive(Clone, Copy)]
struct Share<'a> {
    rule: Option<&'a Str>,
    levels: &'a PolicyLevels,
}

impl Share<'_> {
    fn has(self, rule: Option<&Str>) -> bool {
        self.rule == rule.filter(|rule| self.levels.rules.contains_key(*rule))
    }
}

fn plans(policy: &Policy, share: Share<'_>) -> Vec<ResourcePlan<Validations>> {
    let in_the_way = policy.validating.iter().filter(|body| {
        body.operations.contains(&Operation::Update) && body.resource.can_lose_finalizers()
    });
    let in_the_way: Vec<&ResourcePolicy> = in_the_way.collect();
    let deletion = (!in_the_way.is_empty()).then(|| steps_of_deletion(policy, &in_the_way));
    let plans = policy.validating.iter().map(|body| {
        let mut conditions = Conditions::of(policy, body, &policy.validating);
        if let Some(deletion) = deletion.as_ref().filter(|_| has_finalizers(body)) {
            let test = Dependence::of(body).not_to_validate();
            conditions.leave_out(ConditionId::ChangesMoreThanFinalizers, &test);
            conditions.leave_out(ConditionId::IsNoStepOfDeletion, deletion);
        }
        ResourcePlan {
            target: Target {
                resource: body.resource.clone(),
                operations: body.operations.clone(),
                covers_other_versions: body.names_version,
                writes_locked_field: false,
                accesses: ReadWriteSet::of(policy, body),
            },
            body: validations(policy, body, share, &conditions.in_body),
            match_conditions: conditions.matched,
        }
    });
    plans.collect()
}

/// `applies` is what the policy's conditions leave for each validation to test.
fn validations(
    policy: &Policy,
    body: &ResourcePolicy,
    share: Share<'_>,
    applies: &Expr,
) -> Validations {
    let mut effects = body.effects();
    effects
        .requirements
        .retain(|each| share.has(each.rule.as_ref()));
    effects.audits.retain(|_| share.has(None));
    let requirements = effects.requirements.into_iter();
    let checks: Vec<Check> = requirements
        .map(|each| Check::of(debug_containers::spared(each), policy, body))
        .collect();

    let mut validations = BTreeMap::new();
    if !policy.reports_all {
        for copies in checks.chunk_by(|a, b| a.requirement.statement == b.requirement.statement) {
            for (copy, check) in copies.iter().enumerate() {
                let statement = check.requirement.statement;
                validations.insert(ValidationId { statement, copy }, check.alone());
            }
        }
    } else if !checks.is_empty() {
        let id = ValidationId {
            statement: StatementId(0),
            copy: 0,
        };
        validations.insert(id, together(&checks, policy));
    }
    // Exceptions come last, so that the server looks at them only after a violation.
    let is_excused = excused(&body.excuses).named("isExcused");
    for validation in validations.values_mut() {
        validation.test = Expr::some([applies.not(), validation.test.clone(), is_excused.clone()]);
    }
    Validations {
        checks: validations,
        audits: audit_values(&effects.audits, applies),
    }
}

/// A `require`, with all that lets a violation through.
struct Check {
    /// Its test also holds for an item that is excused, or that was there before.
    requirement: Requirement,
    /// Whether all its items are excused.
    is_excused: Expr,
}

impl Check {
    fn of(mut requirement: Requirement, policy: &Policy, body: &ResourcePolicy) -> Self {
        if policy.allows_existing {
            requirement.test = existing::lenient_test(&requirement, policy, body);
        }
        let excuses = requirement.excuses.iter();
        let (of_items, of_all): (Vec<&Excuse>, Vec<&Excuse>) =
            excuses.partition(|excuse| excuse.test.is_open());
        let is_excused = excused(of_all).named(&variable_name(&requirement, "IsExcused"));
        requirement.test = Expr::some([requirement.test.clone(), excused(of_items)]);
        Self {
            requirement,
            is_excused,
        }
    }

    fn passes(&self) -> Expr {
        let Requirement { frames, test, .. } = &self.requirement;
        let passes = frames.iter().rfold(test.clone(), |inner, frame| {
            let Some(variables) = frame.as_loop() else {
                let is_skipped = frame.condition().map(|test| test.not());
                return Expr::some(is_skipped.into_iter().chain([inner]));
            };
            variables.all(inner)
        });
        Expr::some([passes, self.is_excused.clone()])
    }

    fn prefix(&self) -> String {
        Reported::prefix(self.requirement.rule.as_ref())
    }

    /// Empty if it passes.
    fn messages(&self, prefix: &str, separator: &str) -> Expr {
        let all = all_messages(&self.requirement, prefix, separator);
        Expr::choose(self.is_excused.clone(), Expr::text(""), all)
    }

    fn reported(&self, needs_messages: bool) -> Reported {
        Reported {
            rule: self.requirement.rule.clone(),
            statement: self.requirement.statement,
            span: self.requirement.provenance.span,
            is_violated: self.passes().not(),
            messages: needs_messages.then(|| self.messages("", Reported::SEPARATOR)),
        }
    }

    fn alone(&self) -> Validation {
        let requirement = &self.requirement;
        let prefix = self.prefix();
        let mut loops = requirement
            .frames
            .iter()
            .filter_map(|frame| frame.as_loop());
        let has_many = loops.any(|each| each.are_used_by(&requirement.message));
        Validation {
            test: self.passes(),
            message: match requirement.message.as_text() {
                Some(text) => Message::Fixed(format!("{prefix}{text}").into()),
                None => Message::Computed(first_message(requirement, &prefix)),
            },
            fallback: format!("{prefix}{}", requirement.fallback).into(),
            requirements: vec![self.reported(has_many)],
        }
    }
}

/// The server reports only the first validation that denies, so one has to stand for all. Each
/// part is a variable, which has a cost limit of its own.
fn together(checks: &[Check], policy: &Policy) -> Validation {
    let mut tests = Vec::new();
    let mut texts = Vec::new();
    for check in checks {
        let requirement = &check.requirement;
        tests.push(check.passes().named(&variable_name(requirement, "Holds")));
        let messages = check.messages(&check.prefix(), "; ");
        texts.push(messages.named(&variable_name(requirement, "Messages")));
    }
    Validation {
        test: Expr::all(tests),
        message: Message::Computed(listing(texts)),
        fallback: format!("failed requirements of {}", policy.name).into(),
        requirements: checks.iter().map(|check| check.reported(true)).collect(),
    }
}

/// Such as `hostPathHolds` for the rule `host-path`.
fn variable_name(requirement: &Requirement, suffix: &str) -> String {
    let rule = requirement.rule.as_deref().unwrap_or("rule");
    let mut name = String::new();
    if !rule.starts_with(char::is_alphabetic) {
        name.push_str("rule");
    }
    for word in rule.split('-') {
        let mut letters = word.chars();
        if !name.is_empty() {
            name.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        }
        name.extend(letters);
    }
    name + suffix
}
