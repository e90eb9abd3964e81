//! One object's outcome as a line of JSON. It is written piece by piece, which is faster than
//! building a value for it.

use serde::Serialize;

use crate::admission::{Outcome, Request};
use crate::object::{write_patch, write_serde};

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

pub(super) fn write_line(
    request: &Request,
    outcome: &Outcome,
    earlier: Option<&Outcome>,
    out: &mut Vec<u8>,
) {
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
