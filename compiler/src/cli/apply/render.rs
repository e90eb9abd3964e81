//! One object's outcome as text for people, without the values of a Secret.

use anstyle::Style;

use crate::admission::{Actor, Outcome, Request};
use crate::cli::terminal::{BAD, BOLD, GOOD, NOTABLE, coloured_diff, plain};
use crate::object::{text_diff, without_secrets};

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

/// A word or two, and for a denial its reason.
pub(super) fn verdict(request: &Request, outcome: &Outcome) -> String {
    if let Some(denial) = &outcome.denial {
        return format!("denied: {}", redacted(&denial.message, request, outcome));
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

fn redacted(text: &str, request: &Request, outcome: &Outcome) -> String {
    let mut text = text.to_owned();
    for object in [&request.object, &request.old, &outcome.object] {
        text = without_secrets(&text, object);
    }
    plain(&text)
}

/// A line for each warning, each failure that was ignored, and each policy that did nothing.
pub(super) fn remarks(request: &Request, outcome: &Outcome, warnings: Warnings) -> String {
    let mut lines = Vec::new();
    if warnings == Warnings::Show {
        for warning in &outcome.warnings {
            let warning = redacted(warning, request, outcome);
            lines.push(format!("  {NOTABLE}warning{NOTABLE:#}: {warning}\n"));
        }
    }
    if outcome.denial.is_none() && (warnings == Warnings::Show || request.options.explain) {
        for failure in &outcome.failures {
            lines.push(format!(
                "  {NOTABLE}{} failed{NOTABLE:#}, and was passed over: {}\n",
                failure.policy,
                redacted(&failure.reason, request, outcome)
            ));
        }
    }
    for (policy, reason) in &outcome.skipped {
        lines.push(format!("  {policy}: {reason}\n"));
    }
    lines.dedup();
    lines.concat()
}

pub(super) fn diff(request: &Request, outcome: &Outcome) -> String {
    let style = if outcome.denial.is_some() {
        BAD
    } else if outcome.changed() {
        GOOD
    } else {
        Style::new()
    };
    let mut text = format!(
        "{BOLD}{}{BOLD:#}: {style}{}{style:#}\n",
        label(request),
        verdict(request, outcome)
    );
    // What plugins do before the first policy would happen without any.
    let edits = outcome.edits.iter();
    for edit in edits.skip_while(|edit| matches!(edit.by, Actor::Plugin(_))) {
        let by = match &edit.by {
            Actor::Policy(name) => name.to_string(),
            Actor::Plugin(name) => format!("the {name} plugin, after that"),
        };
        text += &format!("  by {BOLD}{by}{BOLD:#}\n");
        text += &coloured_diff(&text_diff(&edit.before, &edit.after), "    ");
    }
    text + &remarks(request, outcome, Warnings::Show)
}

pub(super) fn comparison(request: &Request, earlier: &Outcome, outcome: &Outcome) -> String {
    let mut text = format!(
        "{BOLD}{}{BOLD:#}\n  before: {}\n  after:  {}\n",
        label(request),
        verdict(request, earlier),
        verdict(request, outcome)
    );
    if earlier.denial.is_none() && outcome.denial.is_none() {
        text += &coloured_diff(&text_diff(&earlier.object, &outcome.object), "    ");
    }
    text + &remarks(request, outcome, Warnings::Show)
}
