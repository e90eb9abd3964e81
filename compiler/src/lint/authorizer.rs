//! Texts that would need the authorizer, which the server gives only to tests and patches.

use super::Linter;
use crate::diagnostic::{Code, Span};
use crate::ir::{Audit, Expr, Frame, Policy, Requirement, ResourcePolicy, Root};

fn expression_of(frame: &Frame) -> &Expr {
    match frame {
        Frame::Loop { variables, .. } => &variables.range,
        Frame::If { test, .. } => test,
    }
}

impl Linter<'_> {
    pub(super) fn authorizer_in_message(&mut self, policy: &Policy, requirement: &Requirement) {
        let Requirement {
            frames,
            test,
            message,
            excuses,
            ..
        } = requirement;
        if message.asks_authorizer() {
            let help = "leave the authorizer's answer out of the message";
            return self.no_authorizer("a message", message.span(), help);
        }
        let mut loops = frames.iter().filter_map(Frame::as_loop);
        if !policy.reports_all && !loops.any(|each| each.are_used_by(message)) {
            return;
        }
        // The first message is looked for only once the whole rule is known to fail.
        let is_needed = |frame: &&Frame| policy.reports_all || frame.as_loop().is_some();
        let around = frames.iter().skip_while(|frame| !is_needed(frame));
        let excuses = excuses.iter().map(|excuse| &excuse.test);
        let excuses = excuses.filter(|test| policy.reports_all || test.is_open());
        let mut deciding = around.map(expression_of).chain([test]).chain(excuses);
        if let Some(asking) = deciding.find(|each| each.asks_authorizer()) {
            let help = if policy.reports_all {
                "`report all` has to know which rules fail; ask in a `when` or `unless` clause, \
                 or in an exception to the whole policy"
            } else {
                "the message has to know which item fails; ask in an `if` around the loop, or \
                 name no item in the message"
            };
            let span = Some(asking.span()).filter(|span| !span.is_unset());
            self.no_authorizer("a message", span.unwrap_or(message.span()), help);
        }
    }

    pub(super) fn authorizer_in_audit(&mut self, body: &ResourcePolicy, audit: &Audit) {
        // Only these conditions are tested again for the annotation.
        let conditions = body.conditions.iter();
        let in_body = conditions.filter(|test| test.mentions_root(Root::Namespace));
        let around = audit.frames.iter().map(expression_of);
        let mut deciding = in_body.chain(around).chain([&audit.value]);
        if deciding.any(Expr::asks_authorizer) {
            let help = "ask in a `when` or `unless` clause of its own";
            self.no_authorizer("an audit annotation", audit.provenance.span, help);
        }
    }

    fn no_authorizer(&mut self, what: &str, span: Span, help: &str) {
        let message = format!("the server has no authorizer when it works out {what}");
        self.reporter.say(Code::Unsupported, span, message, help);
    }
}
