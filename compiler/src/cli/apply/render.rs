//! One object's outcome, in each output form.

use serde::Serialize;

use super::{Results, Run};
use crate::admission::{Actor, Outcome, Request};
use crate::cli::arguments::Output;
use crate::cli::terminal::{BAD, BOLD, GOOD, NOTABLE, coloured_diff, plain};
use crate::object::{text_diff, to_yaml, without_secrets, write_patch, write_serde};

/// One member of a JSON object. `lead` is what comes before its value.
fn member(lead: &str, value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    out.extend_from_slice(lead.as_bytes());
    write_serde(value, out);
}

fn answer(outcome: &Outcome, out: &mut Vec<u8>) {
    member(r#""allowed":"#, &outcome.denial.is_none(), out);
    match &outcome.denial {
        Some(denial) => member(r#","message":"#, &denial.message, out),
        None => {
            let patch = outcome.patch();
            member(r#","changed":"#, &!patch.is_empty(), out);
            out.extend_from_slice(br#","object":"#);
            outcome.object.write_json(out);
            out.extend_from_slice(br#","patch":"#);
            write_patch(&patch, out);
        }
    }
    member(r#","warnings":"#, &outcome.warnings, out);
}

fn json_line(request: &Request, outcome: &Outcome, earlier: Option<&Outcome>, out: &mut Vec<u8>) {
    member(r#"{"kind":"#, request.resource.kind.as_str(), out);
    member(r#","namespace":"#, request.namespace.as_str(), out);
    member(r#","name":"#, request.name.as_str(), out);
    out.push(b',');
    answer(outcome, out);
    if let Some(earlier) = earlier {
        out.extend_from_slice(br#","before":{"#);
        answer(earlier, out);
        out.push(b'}');
    }
    out.extend_from_slice(b"}\n");
}

pub(super) fn label(request: &Request) -> String {
    let name = if request.name.is_empty() {
        format!("{}*", request.object.at("metadata.generateName").text())
    } else {
        request.name.to_string()
    };
    plain(&format!(
        "{} {}{}{name}",
        request.resource.kind,
        request.namespace,
        if request.namespace.is_empty() {
            ""
        } else {
            "/"
        }
    ))
}

/// A word or two, and for a denial its reason.
pub(super) fn verdict(request: &Request, outcome: &Outcome) -> String {
    match &outcome.denial {
        Some(denial) => format!("denied: {}", hidden(&denial.message, request, outcome)),
        None => format!(
            "{}{}",
            if outcome.changed() {
                "changed"
            } else {
                "unchanged"
            },
            if outcome.warnings.is_empty() {
                ""
            } else {
                ", with a warning"
            }
        ),
    }
}

fn hidden(text: &str, request: &Request, outcome: &Outcome) -> String {
    plain(
        &[&request.object, &request.old, &outcome.object]
            .into_iter()
            .fold(text.to_owned(), |text, object| {
                without_secrets(&text, object)
            }),
    )
}

fn remarks(request: &Request, outcome: &Outcome, with_warnings: bool) -> String {
    let warnings = outcome
        .warnings
        .iter()
        .filter(|_| with_warnings)
        .map(|warning| {
            format!(
                "{NOTABLE}warning{NOTABLE:#}: {}",
                hidden(warning, request, outcome)
            )
        });
    let ignored = outcome
        .failures
        .iter()
        .filter(|_| outcome.denial.is_none() && (with_warnings || request.options.explain))
        .map(|failure| {
            let reason = &failure.reason;
            format!(
                "{NOTABLE}{} failed{NOTABLE:#}, and was passed over: {}",
                failure.policy,
                hidden(reason, request, outcome)
            )
        });
    let skipped = outcome
        .skipped
        .iter()
        .map(|(policy, reason)| format!("{policy}: {reason}"));
    let mut lines: Vec<String> = warnings
        .chain(ignored)
        .chain(skipped)
        .map(|line| format!("  {line}\n"))
        .collect();
    lines.dedup();
    lines.concat()
}

fn diff(request: &Request, outcome: &Outcome) -> String {
    let style = if outcome.denial.is_some() {
        BAD
    } else if outcome.changed() {
        GOOD
    } else {
        Default::default()
    };
    let mut text = format!(
        "{BOLD}{}{BOLD:#}: {style}{}{style:#}\n",
        label(request),
        verdict(request, outcome)
    );
    let first = outcome
        .edits
        .iter()
        .position(|edit| matches!(edit.by, Actor::Policy(_)))
        .unwrap_or(outcome.edits.len());
    for edit in outcome.edits.iter().skip(first) {
        let by = match &edit.by {
            Actor::Policy(name) => name.to_string(),
            Actor::Plugin(name) => format!("the {name} plugin, after that"),
        };
        text += &format!(
            "  by {BOLD}{by}{BOLD:#}\n{}",
            coloured_diff(&text_diff(&edit.before, &edit.after), "    ")
        );
    }
    text + &remarks(request, outcome, true)
}

fn comparison(request: &Request, earlier: &Outcome, outcome: &Outcome) -> String {
    let diff = if earlier.denial.is_none() && outcome.denial.is_none() {
        text_diff(&earlier.object, &outcome.object)
    } else {
        String::new()
    };
    let [before, after] = [earlier, outcome].map(|each| verdict(request, each));
    format!(
        "{BOLD}{}{BOLD:#}\n  before: {before}\n  after:  {after}\n{}{}",
        label(request),
        coloured_diff(&diff, "    "),
        remarks(request, outcome, true)
    )
}

pub(super) fn object(
    run: &Run<'_>,
    request: &Request,
    outcome: &Outcome,
    earlier: Option<&Outcome>,
    results: &mut Results,
) {
    let mut aside = String::new();
    match (run.arguments.output, earlier) {
        (Output::Markdown, _) => {}
        (Output::Diff, None) => results.output.extend(diff(request, outcome).bytes()),
        (Output::Diff, Some(earlier)) => results
            .output
            .extend(comparison(request, earlier, outcome).bytes()),
        (Output::Json, _) => {
            json_line(request, outcome, earlier, &mut results.output);
            aside = remarks(request, outcome, false);
        }
        (Output::Yaml, _) if outcome.denial.is_some() => {
            aside = format!(
                "  {BAD}{}{BAD:#}\n{}",
                verdict(request, outcome),
                remarks(request, outcome, true)
            )
        }
        (Output::Yaml, _) => {
            let manifest = run.surroundings.cluster().manifest(request, outcome);
            results.output.extend(
                if run.is_function {
                    to_yaml(&vec![manifest].into())
                } else {
                    format!("---\n{}", to_yaml(&manifest))
                }
                .bytes(),
            );
            aside = remarks(request, outcome, true);
        }
    }
    if !aside.is_empty() {
        results.messages += &format!("{BOLD}{}{BOLD:#}\n{aside}", label(request));
    }
}
