//! Judges a test's answer: by its `expect` lines, and by the rules that keep it from passing by accident.

use super::case::{Case, Setup, Suite};
use super::compile_probe;
use crate::admission::{Actor, Policies, Request};
use crate::cel::{Val, json_value};
use crate::check::Term;
use crate::codegen;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::kubernetes::Operation;
use crate::object::{Value, checksum_of_values, is_secret, text_diff, without_secrets};
use crate::syntax::{Expectation, Expr, ExprKind, Sample, Test, TestLineKind};

pub(super) struct ExpectationChecker<'a, 'p> {
    pub(super) setup: &'a mut Setup<'p>,
    pub(super) case: &'a Case,
    pub(super) suite: &'a Suite,
    pub(super) test: &'a Test,
}

fn reads_data(term: &Term) -> bool {
    term.as_text() == Some("data") || term.parts.iter().any(reads_data)
}

impl ExpectationChecker<'_, '_> {
    fn diff(&self) -> String {
        text_diff(
            &self.case.outcome.before_policies,
            &self.case.outcome.object,
        )
    }

    fn what_happened(&self) -> String {
        let outcome = &self.case.outcome;
        let reasons = outcome
            .skipped
            .iter()
            .map(|(policy, reason)| format!("\n`{policy}`: {reason}"));
        let failures = outcome
            .failures
            .iter()
            .map(|failure| format!("\n`{}` failed: {}", failure.policy, failure.message));
        let headline = if outcome.changed() {
            format!("the policies made these changes:\n{}", self.diff())
        } else {
            "the policies changed nothing".to_owned()
        };
        [headline.trim_end().to_owned()]
            .into_iter()
            .chain(reasons)
            .chain(failures)
            .collect()
    }

    fn fail(&mut self, span: Span, reason: &str, details: impl IntoIterator<Item = String>) {
        let hide = |text: &str| {
            without_secrets(
                &without_secrets(text, &self.case.request.object),
                &self.case.outcome.object,
            )
        };
        let found = Diagnostic::new(
            Code::TestFailed,
            span,
            format!("test {:?} failed: {}", self.test.name.text, hide(reason)),
        );
        self.setup.failures.push(
            details
                .into_iter()
                .fold(found, |found, detail| found.detail(hide(&detail))),
        );
    }

    /// Gives the snapshot, if one is expected.
    pub(super) fn judge(mut self) -> Option<(Span, String)> {
        let (
            Case {
                request, outcome, ..
            },
            name,
        ) = (self.case, self.test.name.span);
        let lines = self.test.lines.iter();
        let expectations: Vec<_> = lines
            .filter_map(|line| {
                if let TestLineKind::Expect(wanted) = &line.kind {
                    Some((line.span, wanted))
                } else {
                    None
                }
            })
            .collect();
        if expectations.is_empty() {
            return self.setup.refuse(
                name,
                "the test expects nothing",
                "add a line such as `expect unchanged`",
            );
        }
        if !self.suite.policies.cover(&request.resource) {
            let message = format!(
                "no policy of this file matches `{}` ({})",
                request.resource.kind,
                request.resource.name()
            );
            return self.setup.refuse(
                name,
                message,
                "a test runs the policies of its own file, and those that it names with `use`",
            );
        }
        if let Some(denial) = outcome.denial.as_ref().filter(|_| {
            !expectations
                .iter()
                .any(|(_, wanted)| matches!(wanted, Expectation::Denied(_)))
        }) {
            self.fail(name, "the request was denied", [denial.message.clone()]);
            return None;
        }
        self.second_run();
        let mut snapshot = None;
        for (span, expectation) in expectations {
            match (expectation, &outcome.denial) {
                (Expectation::Holds(expression), _) => drop(self.holds(expression)),
                (Expectation::Unchanged, _) if outcome.changed() => {
                    self.fail(span, "the object was changed", [self.what_happened()])
                }
                (Expectation::Denied(_), None) => {
                    self.fail(span, "the request was admitted", [self.what_happened()])
                }
                (Expectation::Denied(text), Some(denial))
                    if !denial.message.contains(text.as_str()) =>
                {
                    self.fail(
                        span,
                        "the request was denied for another reason",
                        [denial.message.clone()],
                    );
                }
                (Expectation::Denied(text), Some(denial))
                    if text.is_empty() && denial.policy.is_none() && !outcome.changed() =>
                {
                    self.fail(
                        span,
                        "the request was denied, but not because of a policy",
                        [denial.message.clone()],
                    );
                }
                (Expectation::Warning(text), _)
                    if !outcome
                        .warnings
                        .iter()
                        .any(|warning| warning.contains(text.as_str())) =>
                {
                    self.fail(span, "there was no such warning", outcome.warnings.clone());
                }
                (Expectation::Result(sample), _) => drop(self.result(sample, span)),
                (Expectation::Snapshot, denial) => {
                    let denial = denial.iter().map(|denial| {
                        format!(
                            "denied: {}\n",
                            without_secrets(&denial.message, &request.object)
                        )
                    });
                    // The diff masks a Secret's values, and the test must still fail when they change.
                    let checksum = (is_secret(&outcome.object) && outcome.changed()).then(|| {
                        format!(
                            "checksum of the values: {:04x}\n",
                            checksum_of_values(&outcome.object)
                        )
                    });
                    let text: String = [self.diff()]
                        .into_iter()
                        .chain(checksum)
                        .chain(denial)
                        .collect();
                    snapshot = Some((
                        span,
                        if text.is_empty() {
                            "unchanged\n".to_owned()
                        } else {
                            text
                        },
                    ));
                }
                _ => {}
            }
        }
        snapshot
    }

    fn second_run(&mut self) {
        let Case {
            request, outcome, ..
        } = self.case;
        if !outcome.changed() || outcome.denial.is_some() {
            return;
        }
        let again = self.case.cluster(&self.suite.policies).admit(&Request {
            object: outcome.object.clone(),
            ..request.clone()
        });
        // A plugin may add what a policy takes out again, which leaves the result as it was.
        let differs = again.changed() && again.object != outcome.object;
        if let Some(Actor::Policy(policy)) = again
            .edits
            .iter()
            .map(|edit| &edit.by)
            .find(|by| differs && matches!(by, Actor::Policy(_)))
        {
            let message = format!(
                "test {:?} failed: `{policy}` is not idempotent",
                self.test.name.text
            );
            let found = Diagnostic::new(Code::NotIdempotent, self.test.name.span, message);
            let detail = format!(
                "a second run over the result changes it again:\n{}",
                text_diff(&again.before_policies, &again.object)
            );
            self.setup
                .failures
                .push(found.detail(detail).help(super::explore::IDEMPOTENCE_HELP));
        }
    }

    /// None if it is absent.
    fn value(&self, term: &Term) -> Result<Option<Val>, String> {
        let Case {
            request, outcome, ..
        } = self.case;
        let cluster = self.case.cluster(&self.suite.policies);
        let object = if request.operation() == Operation::Delete {
            cluster.stored(request)
        } else {
            outcome.object.clone()
        };
        match cluster.evaluate(
            request,
            &object,
            &Value::Null,
            &compile_probe(&codegen::probe(term, &[]))?,
        )? {
            Val::Optional(value) => Ok(value.map(|value| (*value).clone())),
            other => Ok(Some(other)),
        }
    }

    fn holds(&mut self, expression: &Expr) -> Option<()> {
        let resource = self.case.request.resource.clone();
        let checked = self.setup.checker().expectation(expression, &resource);
        self.setup.failures.retain(Diagnostic::is_error);
        let (test, sides) = checked?;
        match self.value(&test) {
            Ok(Some(Val::Bool(true))) => {}
            Err(reason) => self.fail(expression.span, "this cannot be evaluated", [reason]),
            _ => {
                // A part or an encoding of a Secret's value would pass the mask.
                let is_hidden = |side: &Term| {
                    is_secret(&self.case.request.object)
                        && side.constant().is_none()
                        && reads_data(side)
                };
                let show = |side: &Term| match self.value(side) {
                    Ok(Some(Val::String(_) | Val::Bytes(_) | Val::List(..))) if is_hidden(side) => {
                        "***".to_owned()
                    }
                    Ok(Some(value)) => json_value(&value, true)
                        .map_or_else(|_| value.type_name().to_owned(), |value| value.to_string()),
                    _ => "absent".to_owned(),
                };
                let is_comparison = matches!(expression.kind, ExprKind::Binary { .. });
                let values: Vec<String> = ["left: ", "right:"]
                    .iter()
                    .zip(&sides)
                    .map(|(label, side)| format!("{label} {}", show(side)))
                    .collect();
                let values = (is_comparison && !values.is_empty()).then(|| values.join("\n"));
                self.fail(
                    expression.span,
                    "this does not hold",
                    values.into_iter().chain([self.what_happened()]),
                );
            }
        }
        Some(())
    }

    fn result(&mut self, sample: &Sample, span: Span) -> Option<()> {
        let Case {
            request, outcome, ..
        } = self.case;
        let (wanted, _) = self.setup.object(sample, span)?;
        // Both sides get what the server adds anyway. The built-in plugins may have run before or after a policy.
        let nothing = Policies::default();
        let cluster = self.case.cluster(&nothing);
        let settled = |object: Value| {
            cluster
                .admit(&Request {
                    object,
                    ..request.clone()
                })
                .object
        };
        let wanted = settled(wanted);
        if wanted != outcome.object {
            let found = settled(cluster.manifest(request, outcome));
            if wanted != found {
                self.fail(
                    span,
                    "the result differs",
                    [format!(
                        "- expected, + admitted:\n{}",
                        text_diff(&wanted, &found)
                    )],
                );
            }
        }
        Some(())
    }
}
