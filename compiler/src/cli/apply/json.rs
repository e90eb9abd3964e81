//! One object's outcome as a line of JSON. It is written piece by piece, which is faster than
//! building a value for it.

use serde::Serialize;

use super::answers::{Answer, Answers, Judged};
use crate::admission::Request;
use crate::object::{write_patch, write_serde};

/// Where an object stands in the input.
#[derive(Clone, Copy)]
pub(super) struct Location<'a> {
    pub(super) file: &'a str,
    pub(super) line: usize,
}

#[derive(Serialize)]
struct Violation<'a> {
    policy: &'a str,
    rule: Option<&'a str>,
    level: &'a str,
    message: &'a str,
    source: Option<&'a str>,
}

/// One member of a JSON object. `lead` is what comes before its value.
fn member(lead: &str, value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    out.extend_from_slice(lead.as_bytes());
    write_serde(value, out);
}

fn outcome_members(outcome: &Judged, out: &mut Vec<u8>) {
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
    let violations = outcome.violations.iter().map(|each| Violation {
        policy: &each.policy,
        rule: each.rule.as_deref(),
        level: each.level.word(),
        message: &each.message,
        source: each.source.as_deref(),
    });
    member(r#","violations":"#, &Vec::from_iter(violations), out);
    if !outcome.audit_annotations.is_empty() {
        member(r#","auditAnnotations":"#, &outcome.audit_annotations, out);
    }
}

fn answer_members(answer: &Answer, out: &mut Vec<u8>) {
    outcome_members(&answer.outcome, out);
    if let Some(earlier) = &answer.earlier {
        out.extend_from_slice(br#","before":{"#);
        outcome_members(earlier, out);
        out.push(b'}');
    }
}

fn later_releases(answers: &Answers, out: &mut Vec<u8>) {
    out.extend_from_slice(br#","laterReleases":["#);
    for (index, answer) in answers.unlike_oldest().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        member(r#"{"release":"#, &answer.release.to_string(), out);
        out.push(b',');
        answer_members(answer, out);
        out.push(b'}');
    }
    out.push(b']');
}

pub(super) fn write_line(
    request: &Request,
    location: Location<'_>,
    answers: &Answers,
    out: &mut Vec<u8>,
) {
    member(r#"{"kind":"#, request.resource.kind.as_str(), out);
    member(r#","namespace":"#, request.namespace.as_str(), out);
    member(r#","name":"#, request.name.as_str(), out);
    member(r#","file":"#, location.file, out);
    member(r#","line":"#, &location.line, out);
    out.push(b',');
    answer_members(&answers.oldest, out);
    if !answers.later.is_empty() {
        later_releases(answers, out);
    }
    out.extend_from_slice(b"}\n");
}
