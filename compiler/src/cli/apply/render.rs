//! One object's outcome as text for people, without the values of a Secret.

use std::cell::OnceCell;

use anstyle::Style;

use super::answers::Judged;
use super::context::ApplyContext;
use crate::admission::{Actor, Outcome, Request};
use crate::cli::terminal::{BAD, BOLD, GOOD, NOTABLE, coloured_diff, plain};
use crate::kubernetes::{Release, ValidationAction};
use crate::object::{Secrets, Value, text_diff};
use crate::project::listed;
use crate::verify::Explanation;

/// Whether remarks include the server's warnings, which a line of JSON has itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Warnings {
    Show,
    Omit,
}

/// `Pod default/web`, or `Pod default/web-*` while the server has yet to name it.
pub(super) fn label(request: &Request) -> String {
    let mut label = format!("{} ", request.resource.kind);
    if !request.namespace.is_empty() {
        label.extend([&request.namespace, "/"]);
    }
    if request.name.is_empty() {
        label.extend([request.object.at("metadata.generateName").text(), "*"]);
    } else {
        label += &request.name;
    }
    plain(&label)
}

/// The label, and the releases that are meant, if any are given.
pub(super) fn label_on(request: &Request, releases: &[Release]) -> String {
    if releases.is_empty() {
        return label(request);
    }
    format!("{} (on Kubernetes {})", label(request), listed(releases))
}

/// Words what happened to one request.
pub(super) struct Report<'a> {
    pub(super) request: &'a Request,
    outcome: &'a Outcome,
    /// Under the policies of `--against`.
    earlier: Option<&'a Outcome>,
    context: &'a ApplyContext,
    /// Collected only once there is something to say.
    secrets: OnceCell<Secrets>,
}

impl<'a> Report<'a> {
    pub(super) fn new(
        context: &'a ApplyContext,
        request: &'a Request,
        outcome: &'a Outcome,
        earlier: Option<&'a Outcome>,
    ) -> Self {
        Self {
            request,
            outcome,
            earlier,
            context,
            secrets: OnceCell::new(),
        }
    }

    pub(super) fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| {
            self.context
                .secrets(self.request, self.earlier.into_iter().chain([self.outcome]))
        })
    }

    fn message(&self, text: &str) -> String {
        plain(&self.secrets().mask_message(text))
    }

    fn changes(&self, before: &Value, after: &Value) -> String {
        coloured_diff(&self.secrets().mask_diff(&text_diff(before, after)), "    ")
    }

    /// A word or two, and for a denial its reason.
    pub(super) fn verdict(&self, outcome: &Judged) -> String {
        if let Some(denial) = &outcome.denial {
            return format!("denied: {}", self.message(&denial.message));
        }
        let word = if outcome.changed() {
            "changed"
        } else {
            "unchanged"
        };
        let mut levels = outcome.violations.iter().map(|each| each.level);
        if !outcome.warnings.is_empty() {
            format!("{word}, with a warning")
        } else if levels.any(|level| level == ValidationAction::Audit) {
            format!("{word}, with an audited violation")
        } else {
            word.to_owned()
        }
    }

    /// Those that the server's denial and warnings do not tell in full.
    fn violations(&self, outcome: &Judged) -> Vec<String> {
        let denial = outcome.denial.iter().map(|denial| &denial.message);
        let told: Vec<&String> = denial.chain(&outcome.warnings).collect();
        let mut all = outcome.violations.iter();
        let has_more = told.len() < all.len()
            || all.any(|each| !told.iter().any(|text| text.contains(&each.message)));
        let listed = outcome.violations.iter().filter(|_| has_more);
        listed.map(|each| self.message(&each.to_string())).collect()
    }

    fn explanations(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for explanation in self.context.inquiry(self.request).explanations() {
            let Explanation {
                policy,
                summary,
                details,
            } = explanation;
            lines.push(format!("  {policy}: {summary}\n"));
            lines.extend(
                details
                    .iter()
                    .map(|it| format!("    {}\n", self.message(it))),
            );
        }
        lines
    }

    /// A line for each warning, violation, audit annotation and ignored failure, and the reasons.
    pub(super) fn remarks(&self, outcome: &Judged, warnings: Warnings) -> String {
        let mut lines = Vec::new();
        if warnings == Warnings::Show {
            for warning in &outcome.warnings {
                let warning = self.message(warning);
                lines.push(format!("  {NOTABLE}warning{NOTABLE:#}: {warning}\n"));
            }
            // A comparison lists those that differ.
            if self.earlier.is_none() {
                lines.extend(
                    self.violations(outcome)
                        .iter()
                        .map(|it| format!("  {it}\n")),
                );
            }
            for (key, value) in &outcome.audit_annotations {
                lines.push(format!(
                    "  audit annotation {key}: {}\n",
                    self.message(value)
                ));
            }
        }
        let shows_failures = warnings == Warnings::Show || self.request.options.explain;
        if outcome.denial.is_none() && shows_failures {
            for failure in &outcome.failures {
                lines.push(format!(
                    "  {NOTABLE}{} failed{NOTABLE:#}, and was passed over: {}\n",
                    failure.policy,
                    self.message(&failure.reason)
                ));
            }
        }
        if self.request.options.explain {
            lines.extend(self.explanations());
        }
        lines.dedup();
        lines.concat()
    }

    pub(super) fn diff(&self, outcome: &Judged) -> String {
        let style = if outcome.denial.is_some() {
            BAD
        } else if outcome.changed() {
            GOOD
        } else {
            Style::new()
        };
        let mut text = format!(
            "{BOLD}{}{BOLD:#}: {style}{}{style:#}\n",
            label(self.request),
            self.verdict(outcome)
        );
        // What plugins do before the first policy would happen without any.
        let edits = outcome.edits.iter();
        for edit in edits.skip_while(|edit| matches!(edit.by, Actor::Plugin(_))) {
            let by = match &edit.by {
                Actor::Policy(name) => name.to_string(),
                Actor::Plugin(name) => format!("the {name} plugin, after that"),
            };
            text += &format!("  by {BOLD}{by}{BOLD:#}\n");
            for statement in self.context.inquiry(self.request).statements(edit) {
                text += &format!("    {}\n", self.message(&statement));
            }
            text += &self.changes(&edit.before, &edit.after);
        }
        text + &self.remarks(outcome, Warnings::Show)
    }
}

/// A line for each violation that is new or gone.
pub(super) fn violation_changes(
    report: &Report<'_>,
    earlier: &Judged,
    now: &Judged,
) -> Vec<String> {
    let gone = earlier
        .violations_beyond(now)
        .into_iter()
        .map(|it| format!("gone: {it}"));
    let new = now
        .violations_beyond(earlier)
        .into_iter()
        .map(|it| format!("new: {it}"));
    gone.chain(new).map(|line| report.message(&line)).collect()
}

pub(super) fn comparison(
    report: &Report<'_>,
    heading: &str,
    earlier: &Judged,
    now: &Judged,
) -> String {
    let mut text = format!(
        "{BOLD}{heading}{BOLD:#}\n  before: {}\n  after:  {}\n",
        report.verdict(earlier),
        report.verdict(now)
    );
    if earlier.denial.is_none() && now.denial.is_none() {
        text += &report.changes(&earlier.object, &now.object);
    }
    for line in violation_changes(report, earlier, now) {
        text += &format!("  {line}\n");
    }
    text + &report.remarks(now, Warnings::Show)
}
