//! Judges a test's answer: by its `expect` lines, and by rules that keep it from passing by luck.

mod violations;

use std::borrow::Cow;

use super::case::{Case, Setup, Suite};
use super::explore::IDEMPOTENCE_HELP;
use super::{Inquiry, probe};
use crate::admission::{Actor, Denial, History, Order, Policies, Request, Stage};
use crate::cel::{Val, json_value};
use crate::codegen::{OutputError, RequestShape};
use crate::diagnostic::{Code, Diagnostic, InternalError, Span};
use crate::ir::{Expr, Extent, Path};
use crate::kubernetes::{Operation, Release};
use crate::object::{LAST_APPLIED, MASK, Value, is_secret, text_diff};
use crate::syntax::{self, Expectation, Name, Sample, Test, TestLineKind};

pub(super) struct ExpectationChecker<'a, 'p> {
    pub(super) setup: &'a mut Setup<'p>,
    pub(super) case: &'a Case,
    pub(super) suite: &'a Suite,
    pub(super) test: &'a Test,
}

/// Why an expression could not be evaluated.
enum NoValue {
    Fails(String),
    Internal(InternalError),
}

impl From<OutputError> for NoValue {
    fn from(error: OutputError) -> Self {
        match error {
            OutputError::TooLarge(reason) => Self::Fails(reason),
            OutputError::Internal(fault) => Self::Internal(fault),
        }
    }
}

/// Whether the value may be, or be made from, the data of the request's Secret or kubectl's copy.
pub(super) fn reads_secret_values(expr: &Expr, request: &Request) -> bool {
    if !is_secret(&request.object) {
        return false;
    }
    let mut places = vec![vec!["data"]];
    let has_copy = [&request.object, &request.old]
        .iter()
        .any(|object| object.at("metadata.annotations").has(LAST_APPLIED));
    if has_copy {
        places.push(vec!["metadata", "annotations", LAST_APPLIED]);
    }
    expr.reads(Extent::Value).iter().any(|read| {
        places
            .iter()
            .any(|keys| read.covers(&Path::new(read.path.root, keys.iter().copied())))
    })
}

impl<'a> ExpectationChecker<'a, '_> {
    fn inquiry(&self) -> Inquiry<'_> {
        let scenario = &self.case.scenario;
        Inquiry {
            origins: &self.suite.origins,
            sources: self.setup.source.scope.library.sources,
            cluster: scenario.cluster(&self.suite.policies),
            request: &scenario.request,
        }
    }

    /// `expect allowed` was an expression before it was a word of the language.
    fn as_meant(&mut self, wanted: &'a Expectation) -> Cow<'a, Expectation> {
        let resource = &self.case.scenario.request.resource;
        match wanted {
            Expectation::Allowed(word) | Expectation::Violation { word, text: None }
                if self.setup.checker().is_name(&word.text, resource) =>
            {
                let Name { text, span } = word.clone();
                let kind = syntax::ExprKind::Name(text);
                Cow::Owned(Expectation::Holds(syntax::Expr { kind, span }))
            }
            _ => Cow::Borrowed(wanted),
        }
    }

    /// Gives the snapshot, if one is expected.
    pub(super) fn check(mut self) -> Option<(Span, String)> {
        let test = self.test;
        let expectations: Vec<(Span, Cow<'_, Expectation>)> = test
            .lines
            .iter()
            .filter_map(|line| match &line.kind {
                TestLineKind::Expect(wanted) => Some((line.span, self.as_meant(wanted))),
                _ => None,
            })
            .collect();
        self.is_meaningful(&expectations)?;
        self.second_run();
        let mut snapshot = None;
        for (span, expectation) in expectations {
            match &*expectation {
                // A denial has failed the test already, unless another line expects it.
                Expectation::Allowed(_) => self.allowed(span),
                Expectation::Violation { text, .. } => self.violated(text.as_deref(), span),
                Expectation::NoViolation => self.not_violated(span),
                Expectation::Holds(written) => self.holds(written),
                Expectation::Unchanged => self.unchanged(span),
                Expectation::Denied(text) => self.denied(text, span),
                Expectation::Warning(text) => self.warned(text, span),
                Expectation::Result(sample) => self.result(sample, span),
                Expectation::Snapshot => snapshot = Some((span, self.case.snapshot())),
            }
        }
        snapshot
    }

    /// Fails a test whose expectations could hold for the wrong reason.
    fn is_meaningful(&mut self, expectations: &[(Span, Cow<'_, Expectation>)]) -> Option<()> {
        let name = self.test.name.span;
        let resource = &self.case.scenario.request.resource;
        if expectations.is_empty() {
            return self.setup.refuse(
                name,
                "the test expects nothing",
                "add a line such as `expect unchanged`",
            );
        }
        if !self.suite.policies.cover(resource) {
            let message = format!(
                "no policy of this file matches `{}` ({})",
                resource.kind,
                resource.name()
            );
            let help = "a test runs the policies of its own file, and those that it names with \
                        `use`";
            return self.setup.refuse(name, message, help);
        }
        let outcome = &self.case.outcome;
        let is_denied_by_rule = outcome
            .denial
            .as_ref()
            .is_some_and(|denial| denial.stage == Stage::Policy && denial.cause.is_none());
        let expects_denial = expectations.iter().any(|(_, wanted)| match **wanted {
            Expectation::Denied(_) => true,
            Expectation::Violation { .. } => is_denied_by_rule,
            _ => false,
        });
        if let Some(denial) = self
            .case
            .outcome
            .denial
            .as_ref()
            .filter(|_| !expects_denial)
        {
            self.fail(name, "the request was denied", self.denial_details(denial));
            return None;
        }
        Some(())
    }

    fn diff(&self) -> String {
        text_diff(
            &self.case.outcome.before_policies,
            &self.case.outcome.object,
        )
    }

    fn what_happened(&self) -> String {
        let outcome = &self.case.outcome;
        let mut text = if outcome.changed() {
            format!(
                "the policies made these changes:\n{}",
                self.diff().trim_end()
            )
        } else {
            "the policies changed nothing".to_owned()
        };
        let inquiry = self.inquiry();
        let request = inquiry.request;
        let replayed = inquiry.cluster.admit_in(request, Order::default());
        for edit in &replayed.edits {
            for statement in inquiry.statements(edit) {
                text += &format!("\nby {statement}");
            }
        }
        for explanation in inquiry.explanations() {
            text += &format!("\n`{}`: {}", explanation.policy, explanation.summary);
            for detail in explanation.details {
                text += &format!("\n  {detail}");
            }
        }
        for failure in &outcome.failures {
            text += &format!("\n`{}` failed: {}", failure.policy, failure.message);
        }
        text
    }

    /// The server's words, and what the policies that object say in their own.
    fn denial_details(&self, denial: &Denial) -> Vec<String> {
        let violations = &self.case.outcome.violations;
        let mut explanations = self.inquiry().explanations();
        explanations.retain(|each| violations.iter().any(|found| found.policy == each.policy));
        let details = explanations.into_iter().flat_map(|each| each.details);
        [denial.message.clone()]
            .into_iter()
            .chain(details)
            .collect()
    }

    fn allowed(&mut self, span: Span) {
        if let Some(denial) = &self.case.outcome.denial {
            self.fail(span, "the request was denied", self.denial_details(denial));
        }
    }

    fn fail(&mut self, span: Span, reason: &str, details: impl IntoIterator<Item = String>) {
        let message = format!("test {:?} failed: {reason}", self.test.name.text);
        let secrets = self.case.secrets();
        let mut failure = Diagnostic::new(Code::TestFailed, span, message);
        failure.details = details
            .into_iter()
            .map(|detail| secrets.mask_message(&detail))
            .collect();
        self.setup.failures.push(failure);
    }

    fn unchanged(&mut self, span: Span) {
        if self.case.outcome.changed() {
            self.fail(span, "the object was changed", [self.what_happened()]);
        }
    }

    fn denied(&mut self, text: &str, span: Span) {
        let outcome = &self.case.outcome;
        let Some(denial) = &outcome.denial else {
            return self.fail(span, "the request was admitted", [self.what_happened()]);
        };
        if !denial.message.contains(text) {
            self.fail(
                span,
                "the request was denied for another reason",
                self.denial_details(denial),
            );
        } else if text.is_empty() && denial.policy.is_none() && !outcome.changed() {
            self.fail(
                span,
                "the request was denied, but not because of a policy",
                [denial.message.clone()],
            );
        }
    }

    fn warned(&mut self, text: &str, span: Span) {
        let warnings = &self.case.outcome.warnings;
        if !warnings.iter().any(|warning| warning.contains(text)) {
            self.fail(span, "there was no such warning", warnings.clone());
        }
    }

    fn second_run(&mut self) {
        let Case { scenario, outcome } = self.case;
        let request = &scenario.request;
        if !outcome.changed() || outcome.denial.is_some() {
            return;
        }
        let resent = Request {
            object: outcome.object.clone(),
            ..request.clone()
        };
        let again = self.case.scenario.cluster(&self.suite.policies).admit_once(
            &resent,
            Order::default(),
            History::Ends,
        );
        // A plugin may add what a policy takes out again, which leaves the result as it was.
        if !again.changed() || again.object == outcome.object {
            return;
        }
        let culprit = again.edits.iter().find_map(|edit| match &edit.by {
            Actor::Policy(policy) => Some(policy),
            _ => None,
        });
        if let Some(policy) = culprit {
            let name = &self.test.name;
            let message = format!("test {:?} failed: `{policy}` is not idempotent", name.text);
            let diff = text_diff(&again.before_policies, &again.object);
            let diff = self.case.secrets().mask_diff(&diff);
            let failure = Diagnostic::new(Code::NotIdempotent, name.span, message)
                .detail(format!(
                    "a second run over the result changes it again:\n{diff}"
                ))
                .help(IDEMPOTENCE_HELP);
            self.setup.failures.push(failure);
        }
    }

    /// None if it is absent.
    fn value(&self, expr: &Expr) -> Result<Option<Val>, NoValue> {
        let Case { scenario, outcome } = self.case;
        let request = &scenario.request;
        let program = probe::compile(expr, &RequestShape::default())?;
        let cluster = self.case.scenario.cluster(&self.suite.policies);
        let object = match request.operation() {
            Operation::Delete => cluster.stored(request),
            _ => outcome.object.clone(),
        };
        let result = cluster.evaluate(request, &object, &Value::Null, &program);
        Ok(match result.map_err(NoValue::Fails)? {
            Val::Optional(value) => value.as_deref().cloned(),
            other => Some(other),
        })
    }

    fn holds(&mut self, written: &syntax::Expr) {
        let Some(checked) = self
            .setup
            .checker()
            .expectation(written, &self.case.scenario.request.resource)
        else {
            // The mistake may be in an item of another file that was lost to a syntax error.
            if self.setup.failures.is_empty() {
                self.setup.refuse::<()>(
                    written.span,
                    "this cannot be checked",
                    "mend the other errors first",
                );
            }
            return;
        };
        match self.value(&checked.test) {
            Ok(Some(Val::Bool(true))) => {}
            Err(NoValue::Fails(reason)) => {
                self.fail(written.span, "this cannot be evaluated", [reason])
            }
            Err(NoValue::Internal(fault)) => self
                .setup
                .failures
                .push(fault.report(&self.test.name.text, written.span)),
            Ok(_) => {
                let sides = checked.sides.map(|[left, right]| {
                    format!(
                        "left:  {}\nright: {}",
                        self.shown(&left),
                        self.shown(&right)
                    )
                });
                self.fail(
                    written.span,
                    "this does not hold",
                    sides.into_iter().chain([self.what_happened()]),
                );
            }
        }
    }

    fn shown(&self, side: &Expr) -> String {
        // A part or an encoding of a Secret's value would pass the mask.
        let is_hidden = reads_secret_values(side, &self.case.scenario.request);
        match self.value(side) {
            Ok(Some(value)) if is_hidden && !matches!(value, Val::Bool(_) | Val::Int(_)) => {
                MASK.to_owned()
            }
            Ok(Some(value)) => match json_value(&value, Release::NEWEST) {
                Ok(json) => json.to_string(),
                Err(_) => value.type_name().to_owned(),
            },
            Ok(None) => "absent".to_owned(),
            Err(_) => "cannot be evaluated".to_owned(),
        }
    }

    fn result(&mut self, sample: &Sample, span: Span) {
        let Case { scenario, outcome } = self.case;
        let request = &scenario.request;
        let Some(wanted) = self.setup.object(sample, span) else {
            // A test that did not compare must not count as passed.
            if self.setup.failures.is_empty() {
                self.setup.refuse::<()>(
                    span,
                    "the test cannot run",
                    "a file that it names cannot be read",
                );
            }
            return;
        };
        let wanted = self.without_policies(wanted.object);
        if wanted == outcome.object {
            return;
        }
        // The built-in plugins may have run before or after a policy, so both sides get them anew.
        let found = self.without_policies(
            self.case
                .scenario
                .cluster(&Policies::default())
                .manifest(request, outcome),
        );
        if wanted != found {
            let diff = format!("- expected, + admitted:\n{}", text_diff(&wanted, &found));
            self.fail(span, "the result differs", [diff]);
        }
    }

    /// The object with what the server adds anyway.
    fn without_policies(&self, object: Value) -> Value {
        let request = Request {
            object,
            ..self.case.scenario.request.clone()
        };
        self.case
            .scenario
            .cluster(&Policies::default())
            .admit(&request)
            .object
    }
}
