//! Loads policy YAML that people wrote, and points at the line of whatever is wrong in it.

use std::ops::Range;

use super::ObjectFile;
use crate::admission::{Finding, Policies, lint};
use crate::diagnostic::{Code, Diagnostic, FileId, InternalError, Sources, Span};
use crate::kubernetes::Catalog;
use crate::object::{Document, Value, locate};

pub(super) fn objects(files: &[ObjectFile]) -> Vec<Value> {
    files
        .iter()
        .flat_map(|file| &file.documents)
        .map(|document| document.value.clone())
        .collect()
}

pub(super) fn documents(files: &[ObjectFile]) -> impl Iterator<Item = (FileId, &Document)> {
    files
        .iter()
        .flat_map(|file| file.documents.iter().map(|document| (file.file, document)))
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scrutiny {
    /// Only what the server refuses.
    AsServer,
    /// Also the mutations that fail where values are reflected. A run may not show that, since it
    /// can depend on other people's policies.
    WithUpgrades,
    /// Also all other mistakes that it lets pass.
    WithLints,
}

/// None if the server would refuse any.
pub(super) fn load(
    files: &[ObjectFile],
    sources: &Sources,
    catalog: &Catalog,
    scrutiny: Scrutiny,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Policies> {
    let (policies, findings) = match Policies::load(&objects(files), catalog.release) {
        Ok(policies) if scrutiny == Scrutiny::AsServer => (Some(policies), Vec::new()),
        Ok(policies) => {
            let mut findings = lint(&policies, catalog);
            if scrutiny == Scrutiny::WithUpgrades {
                findings.retain(|finding| finding.code == Code::FailsAfterUpgrade);
            }
            (Some(policies), findings)
        }
        Err(findings) => (None, findings),
    };
    diagnostics.extend(located(files, sources, findings));
    policies
}

/// The findings are about the [`objects`] of these files.
pub(super) fn located(
    files: &[ObjectFile],
    sources: &Sources,
    findings: Vec<Finding>,
) -> Vec<Diagnostic> {
    let documents: Vec<(FileId, &Document)> = documents(files).collect();
    let mut diagnostics = Vec::new();
    for finding in findings {
        diagnostics.push(match documents.get(finding.object) {
            Some((file, document)) => {
                let span = Span::new(*file, position(sources.text(*file), document, &finding));
                Diagnostic {
                    help: finding.help,
                    sentence: finding.sentence,
                    ..Diagnostic::new(finding.code, span, finding.message)
                }
            }
            None => InternalError::new("a finding is about no object")
                .report(&finding.message, Span::default()),
        });
    }
    diagnostics
}

/// The field that a finding is about, or in an expression the word.
fn position(text: &str, document: &Document, finding: &Finding) -> Range<usize> {
    let field = locate(text, document, &finding.path);
    let value = document.value.lookup(&finding.path).map(Value::text);
    let word = value.zip(finding.offset).and_then(|(value, offset)| {
        let written = text.get(field.clone())?;
        let start = offset_in_scalar(written, value, offset)?;
        let length = word_length(written.get(start..)?);
        Some(field.start + start..field.start + start + length)
    });
    word.unwrap_or(field)
}

/// The first character, and the letters and digits that follow it.
fn word_length(text: &str) -> usize {
    let mut later = text.char_indices().skip(1);
    later
        .find(|(_, c)| !c.is_alphanumeric() && *c != '_')
        .map_or(text.len(), |(end, _)| end)
}

/// Where an offset into a scalar's value is in the scalar as written, whatever its indentation,
/// folding and quoting.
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
