//! One object's outcome as text for people, without the values of a Secret.

use std::cell::OnceCell;

use anstyle::Style;

use super::context::ApplyContext;
use crate::admission::{Actor, Outcome, Request};
use crate::cli::terminal::{BAD, BOLD, GOOD, NOTABLE, coloured_diff, plain};
use crate::kubernetes::Release;
use crate::object::{Secrets, Value, text_diff};
use crate::project::listed;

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
    pub(super) fn verdict(&self, outcome: &Outcome) -> String {
        if let Some(denial) = &outcome.denial {
            return format!("denied: {}", self.message(&denial.message));
        }
        let word = if outcome.changed() {
            "changed"
        } else {
            "unchanged"
        };
        if outcome.warnings.is_empty() {
            word.to_owned()
        } else {
            format!("{word}, with a warning")
        }
    }

    /// A line for each warning, each failure that was ignored, and each policy that did nothing.
    pub(super) fn remarks(&self, outcome: &Outcome, warnings: Warnings) -> String {
        let mut lines = Vec::new();
        if warnings == Warnings::Show {
            for warning in &outcome.warnings {
                let warning = self.message(warning);
                lines.push(format!("  {NOTABLE}warning{NOTABLE:#}: {warning}\n"));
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
        for (policy, reason) in &outcome.skipped {
            lines.push(format!("  {policy}: {reason}\n"));
        }
        lines.dedup();
        lines.concat()
    }

    pub(super) fn diff(&self, outcome: &Outcome) -> String {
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
            text += &self.changes(&edit.before, &edit.after);
        }
        text + &self.remarks(outcome, Warnings::Show)
    }
}

pub(super) fn comparison(
    report: &Report<'_>,
    heading: &str,
    earlier: &Outcome,
    now: &Outcome,
) -> String {
    let mut text = format!(
        "{BOLD}{heading}{BOLD:#}\n  before: {}\n  after:  {}\n",
        report.verdict(earlier),
        report.verdict(now)
    );
    if earlier.denial.is_none() && now.denial.is_none() {
        text += &report.changes(&earlier.object, &now.object);
    }
    text + &report.remarks(now, Warnings::Show)
}
