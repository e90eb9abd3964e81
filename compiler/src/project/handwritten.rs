//! Loads policy YAML that people wrote, and points at the line of whatever is wrong in it.

use super::ObjectFile;
use crate::admission::{Finding, Policies, lint};
use crate::diagnostic::{Diagnostic, Sources, Span};
use crate::kubernetes::Catalog;
use crate::object::{Value, locate};

pub(super) fn objects(files: &[ObjectFile]) -> Vec<Value> {
    files
        .iter()
        .flat_map(|file| &file.documents)
        .map(|document| document.value.clone())
        .collect()
}

/// None if the server would refuse any. With `lints`, also reports what the server lets pass.
pub(super) fn load(
    files: &[ObjectFile],
    sources: &Sources,
    catalog: &Catalog,
    lints: bool,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Policies> {
    let (policies, findings) = match Policies::load(&objects(files), catalog.release) {
        Ok(policies) => {
            let findings = if lints {
                lint(&policies, catalog)
            } else {
                Vec::new()
            };
            (Some(policies), findings)
        }
        Err(findings) => (None, findings),
    };
    diagnostics.extend(
        findings
            .into_iter()
            .filter_map(|finding| diagnostic(files, sources, finding)),
    );
    policies
}

fn diagnostic(files: &[ObjectFile], sources: &Sources, finding: Finding) -> Option<Diagnostic> {
    let mut documents = files
        .iter()
        .flat_map(|file| file.documents.iter().map(|document| (file.file, document)));
    let (file, document) = documents.nth(finding.object)?;
    let text = sources.text(file);
    let mut range = locate(text, document, &finding.path);
    let expression = document.value.lookup(&finding.path).map_or("", Value::text);
    if let Some(start) = finding
        .offset
        .and_then(|offset| offset_in_scalar(text.get(range.clone())?, expression, offset))
    {
        let rest = text.get(range.start + start..range.end)?;
        let word = rest
            .char_indices()
            .skip(1)
            .find(|(_, c)| !c.is_alphanumeric() && *c != '_')
            .map_or(rest.len(), |(end, _)| end);
        range = range.start + start..range.start + start + word;
    }
    Some(Diagnostic {
        help: finding.help,
        ..Diagnostic::new(finding.code, Span::new(file, range), finding.message)
    })
}

/// Where an offset into a scalar's value is in the scalar as written, whatever its indentation, folding and quoting.
fn offset_in_scalar(written: &str, value: &str, offset: usize) -> Option<usize> {
    let start = if written.starts_with(['|', '>']) {
        written.find('\n')?
    } else {
        usize::from(written.starts_with(['"', '\'']))
    };
    let mut candidates = written.char_indices().skip_while(|(at, _)| *at < start);
    for (at, wanted) in value.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        let (found, _) = candidates.find(|(_, c)| *c == wanted)?;
        if at >= offset {
            return Some(found);
        }
    }
    None
}
