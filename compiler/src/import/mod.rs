//! Other tools' mutations to rules. Each rule is compiled and run on generated objects before it is printed.

mod code;
mod draft;
mod gatekeeper;
mod kyverno;

use draft::Draft;
pub(crate) use kyverno::tests::{TestFile, tests};

use crate::diagnostic::{Code, Diagnostic, FileId};
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::project::{Depth, Project};

/// Why a rule cannot be imported.
type Refusal = String;

/// One rule of the input.
struct Rule {
    name: String,
    draft: Result<Draft, Refusal>,
}

#[derive(Default)]
pub(crate) struct Imported {
    /// Formatted. Empty if no rule could be imported.
    pub(crate) text: String,
    /// The position of the object, the rule's name, and the reason.
    pub(crate) refusals: Vec<(usize, String, Refusal)>,
}

pub(crate) fn format(text: &str) -> String {
    crate::format::format(FileId::default(), text).unwrap_or_else(|_| text.to_owned())
}

fn diagnostics(text: &str, catalog: &Catalog) -> (Project, Vec<Diagnostic>) {
    let project = Project::of_text("imported.admit", text, catalog);
    let found = project.build(Depth::Verify).diagnostics;
    (project, found)
}

fn verified(draft: Draft, catalog: &Catalog) -> Result<Draft, Refusal> {
    let (project, found) = diagnostics(&draft::file(std::slice::from_ref(&draft)), catalog);
    let Some(error) = found.iter().find(|found| found.is_error()) else {
        return Ok(draft);
    };
    let line = project
        .sources
        .excerpt(
            project
                .sources
                .line_span(error.span.file, project.sources.line(error.span)),
        )
        .trim();
    Err(match error.code {
        Code::NotIdempotent => "it changes its own result, and the server runs a native policy again after any change; add a precondition that tests for the result".to_owned(),
        Code::UnknownKind => format!("{}; for a custom resource, pass its CRD with --schema", error.message),
        _ => format!("{}, in `{line:.200}`", error.message),
    })
}

/// Puts each warning above its line. One about behaviour that the original has too is also allowed there.
fn with_warnings(text: &str, catalog: &Catalog) -> String {
    let (project, found) = diagnostics(text, catalog);
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for warning in found.iter().filter(|found| !found.is_error()) {
        let is_inherited = matches!(
            warning.code,
            Code::DefaultNeverFires
                | Code::DefaultOverridesZero
                | Code::DeadWrite
                | Code::StaleRead
                | Code::InvalidResult
        );
        let remark = match warning.code {
            Code::OrderMatters => {
                format!(
                    "{}. The original ran them in a fixed order; merge them into one policy",
                    warning.message
                )
            }
            Code::StaleRead => "as in the original, this reads the object as it arrived".to_owned(),
            _ => warning.message.clone(),
        };
        let prefix = if is_inherited {
            format!("allow {}:", warning.code.name())
        } else {
            format!("{}:", warning.code.name())
        };
        lines
            .get_mut(project.sources.line(warning.span) - 1)
            .into_iter()
            .for_each(|line| {
                line.insert_str(0, &draft::comment("//", &format!("{prefix} {remark}.")))
            });
    }
    lines.join("\n")
}

/// `preamble` goes first, for `schema` lines.
pub(crate) fn import(objects: &[Value], catalog: &Catalog, preamble: &str) -> Imported {
    let (mut drafts, mut refusals): (Vec<Draft>, _) = Default::default();
    let mut refuse = |index: usize, name: String, reason: Refusal| {
        Vec::push(&mut refusals, (index, name, reason))
    };
    for (index, object) in objects.iter().enumerate() {
        let (name, kind) = (
            object.at("metadata.name").text(),
            object.field("kind").text(),
        );
        let rules = match (object.field("apiVersion").text().split('/').next(), kind) {
            (Some("kyverno.io"), "ClusterPolicy" | "Policy") => kyverno::rules(object, catalog),
            (Some("mutations.gatekeeper.sh"), _) => {
                vec![Rule {
                    name: name.to_owned(),
                    draft: gatekeeper::mutator(object, catalog),
                }]
            }
            _ => vec![Rule {
                name: name.to_owned(),
                draft: Err(format!(
                    "a `{kind}` is neither a Kyverno ClusterPolicy or Policy, nor a Gatekeeper mutator"
                )),
            }],
        };
        for Rule { name, draft } in rules {
            match draft.and_then(|draft| verified(draft, catalog)) {
                Ok(mut draft) => {
                    let mut candidates = (1..).map(|number| {
                        if number == 1 {
                            draft.name.clone()
                        } else {
                            format!("{}-{number}", draft.name)
                        }
                    });
                    draft.name = candidates
                        .find(|name| drafts.iter().all(|other| other.name != *name))
                        .unwrap_or_default();
                    drafts.push(draft);
                }
                Err(reason) => refuse(index, name, reason),
            }
        }
    }
    let text = if drafts.is_empty() {
        String::new()
    } else {
        format(&format!(
            "{preamble}\n{}",
            with_warnings(&draft::file(&drafts), catalog)
        ))
    };
    Imported { text, refusals }
}
