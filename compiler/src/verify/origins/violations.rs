//! Every violation of a request, by policy and rule.

use super::{Inquiry, Origin, Run};
use crate::admission::{Outcome, Violation, Visit};
use crate::diagnostic::Span;
use crate::kubernetes::ValidationAction;
use crate::lower::{Reported, ResourcePlan, ValidatingPart, Validation, Validations};
use crate::object::{Step, Str, locate};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RuleViolation {
    /// That of the whole policy, also for a rule that has a policy object of its own.
    pub(crate) policy: Str,
    pub(crate) rule: Option<Str>,
    pub(crate) level: ValidationAction,
    /// Without the rule's name.
    pub(crate) message: String,
    /// The file and line of the `require` or validation, or else of the policy.
    pub(crate) source: Option<String>,
    /// Whether the policy failed, which the server takes for a violation.
    pub(crate) is_failure: bool,
}

impl RuleViolation {
    /// `POLICY` or `POLICY/RULE`.
    pub(crate) fn address(&self) -> String {
        match &self.rule {
            Some(rule) => format!("{}/{rule}", self.policy),
            None => self.policy.to_string(),
        }
    }
}

impl std::fmt::Display for RuleViolation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} {}: {}",
            self.level.word(),
            self.address(),
            self.message
        )?;
        match &self.source {
            Some(source) => write!(f, " ({source})"),
            None => Ok(()),
        }
    }
}

impl<'a> Run<'a> {
    /// None for a mutation.
    fn part(self) -> Option<&'a ValidatingPart> {
        let mut parts = self.source.parts.iter();
        let (_, part) = parts.find(|(name, _)| *name == self.visit.policy)?;
        Some(part)
    }

    /// The one at this position in the policy object.
    fn validation(self, position: usize) -> Option<&'a Validation> {
        let mut ids = Validations::ids(&self.part()?.plans).into_iter();
        self.plan()?.body.checks.get(&ids.nth(position)?)
    }

    pub(super) fn plan(self) -> Option<&'a ResourcePlan<Validations>> {
        let mut plans = self.part()?.plans.iter();
        plans.find(|plan| plan.target.resource.is_same_endpoint(&self.body.resource))
    }
}

impl Inquiry<'_> {
    /// One for each item of a loop whose message differs, where the server tells only the first.
    pub(crate) fn violations(self, outcome: &Outcome) -> Vec<RuleViolation> {
        let mut all = Vec::new();
        for violation in &outcome.violations {
            let visit = Visit {
                policy: violation.policy.clone(),
                mutates: false,
                object: outcome.validated.clone(),
                params: violation.params.clone(),
            };
            for found in self.told_apart(violation, &visit) {
                if !all.contains(&found) {
                    all.push(found);
                }
            }
        }
        all
    }

    fn told_apart(self, violation: &Violation, visit: &Visit) -> Vec<RuleViolation> {
        let mut whole = RuleViolation {
            policy: violation.policy.clone(),
            rule: None,
            level: violation.level,
            message: violation.message.clone(),
            source: None,
            is_failure: violation.validation.is_none(),
        };
        match self.origins.of(visit) {
            Some(Origin::Rules { name, source }) => {
                whole.policy = name.clone();
                whole.source = Some(self.location(source.policy.span));
            }
            Some(Origin::Yaml { file, document }) => {
                let path: Vec<Step> = match violation.validation {
                    Some(index) => vec!["spec".into(), "validations".into(), index.into()],
                    None => vec!["metadata".into(), "name".into()],
                };
                let range = locate(self.sources.text(*file), document, &path);
                whole.source = Some(self.location(Span::new(*file, range)));
            }
            None => {}
        }
        let found = self.by_requirement(violation, visit, &whole);
        match found.filter(|found| !found.is_empty()) {
            Some(found) => found,
            None => vec![whole],
        }
    }

    fn by_requirement(
        self,
        violation: &Violation,
        visit: &Visit,
        whole: &RuleViolation,
    ) -> Option<Vec<RuleViolation>> {
        let run = self.run(visit)?;
        let requirements = &run.validation(violation.validation?)?.requirements;
        let mut found = Vec::new();
        for requirement in requirements {
            let all = requirement.messages.as_ref().and_then(|all| run.value(all));
            let prefix = Reported::prefix(requirement.rule.as_ref());
            let messages = match &all {
                Some(all) => all.text(),
                None if requirements.len() > 1 => return None,
                None => whole
                    .message
                    .strip_prefix(&prefix)
                    .unwrap_or(&whole.message),
            };
            let messages = messages.split(Reported::SEPARATOR).map(str::trim);
            found.extend(
                messages
                    .filter(|text| !text.is_empty())
                    .map(|text| RuleViolation {
                        rule: requirement.rule.clone(),
                        message: text.to_owned(),
                        source: Some(self.location(requirement.span)),
                        ..whole.clone()
                    }),
            );
        }
        Some(found)
    }
}
