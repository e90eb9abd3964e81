//! `expect violation` and `expect no violation`.

use super::ExpectationChecker;
use crate::diagnostic::Span;
use crate::verify::RuleViolation;

impl ExpectationChecker<'_, '_> {
    /// `wanted` is a rule, a policy, both with a `/`, or a part of a message.
    pub(super) fn violated(&mut self, wanted: Option<&str>, span: Span) {
        let found = self.inquiry().violations(&self.case.outcome);
        let is_wanted = |violation: &RuleViolation| {
            !violation.is_failure && wanted.is_none_or(|text| self.is_meant(text, violation))
        };
        if !found.iter().any(is_wanted) {
            let details = found.iter().map(ToString::to_string);
            let details: Vec<String> = details.chain([self.what_happened()]).collect();
            self.fail(span, "there was no such violation", details);
        }
    }

    /// The name of a rule is never taken for a part of another rule's message.
    fn is_meant(&self, text: &str, violation: &RuleViolation) -> bool {
        let origins = &self.suite.origins;
        let policy = origins.own_name(&violation.policy);
        let rule = violation.rule.as_deref();
        match text.split_once('/') {
            Some((first, second)) if first == policy && Some(second) == rule => true,
            _ if origins.has_rule(text) => rule == Some(text),
            _ => text == policy || violation.message.contains(text),
        }
    }

    pub(super) fn not_violated(&mut self, span: Span) {
        let found = self.inquiry().violations(&self.case.outcome);
        if !found.is_empty() {
            let details = found.iter().map(ToString::to_string);
            let details: Vec<String> = details.chain([self.what_happened()]).collect();
            self.fail(span, "there was a violation", details);
        }
    }
}
