//! Compiles imported rules, to refuse those that fail and to comment on those that surprise.

use super::helpers::with_helpers;
use super::{Draft, Refusal, only_too_large, printed};
use crate::admission::Policies;
use crate::diagnostic::{Code, Diagnostic, FileId, InternalError, Sources};
use crate::kubernetes::Catalog;
use crate::project::{Build, Depth, Project};
use crate::syntax::{self, Comment, Item};

const FILE_NAME: &str = "imported.admit";

/// The draft with what compiling it showed, or why it is refused.
pub(super) fn verified(
    mut draft: Draft,
    catalog: &Catalog,
) -> Result<Result<Draft, Refusal>, InternalError> {
    let items = with_helpers(vec![draft.clone().into_policy()])?;
    // Names come from the input, so one that cannot be written is the input's fault.
    let text = match syntax::print(&items) {
        Ok(text) => text,
        Err(problem) => return Ok(Err(problem.to_string())),
    };
    let project = Project::of_text(FILE_NAME, &text, catalog);
    let build = project.build(Depth::Verify);
    if let Some(error) = build.diagnostics.iter().find(|found| found.is_error()) {
        return Ok(Err(refusal(error, &project.sources)));
    }
    let kinds = kinds_held_back(&build);
    if draft.operations.is_empty() && !kinds.is_empty() {
        draft.note_first(&format!(
            "Differs: an update of a {} is mutated only where it changes what this writes.",
            kinds.join(" or ")
        ));
    }
    Ok(Ok(draft))
}

fn refusal(error: &Diagnostic, sources: &Sources) -> Refusal {
    match error.code {
        Code::NotIdempotent => String::from(
            "it changes its own result, and the server runs a native policy again after any \
             change; add a precondition that tests for the result",
        ),
        Code::UnknownKind => format!(
            "{}; for a custom resource, pass its CRD with --schema",
            error.message
        ),
        _ => {
            let line = sources.line_span(error.span.file, sources.line(error.span));
            let line = sources.excerpt(line).trim();
            format!("{}, in `{line:.200}`", error.message)
        }
    }
}

/// The kinds in which the policy writes something that an update must leave as it is stored.
fn kinds_held_back(build: &Build) -> Vec<&str> {
    let targets = build.compiled.iter().flat_map(|policy| &policy.targets);
    let mut kinds: Vec<&str> = targets
        .filter(|target| target.writes_locked_field)
        .map(|target| target.resource.kind.as_str())
        .collect();
    kinds.dedup();
    kinds
}

/// Compiles the policies together, and puts each warning above the line that it is about.
pub(super) fn with_warnings(
    items: Vec<Item>,
    catalog: &Catalog,
) -> Result<Vec<Item>, InternalError> {
    let text = printed(&items)?;
    // The same tree again, now with the spans that warnings point to.
    let mut errors = Vec::new();
    let mut module = syntax::parse(FileId::default(), &text, &mut errors);
    if !module.is_whole {
        return only_too_large(&errors).map(|()| items);
    }
    let build = Project::of_text(FILE_NAME, &text, catalog).build(Depth::Verify);
    let warnings = build.diagnostics.iter().filter(|found| !found.is_error());
    for warning in warnings.rev() {
        let mut items = module.items.iter_mut().rev();
        let comments = items
            .find_map(|item| item.comments_at(warning.span.start))
            .ok_or_else(|| InternalError::new("a warning is about no imported line"))?;
        comments.above.extend(remark(warning));
    }
    Ok(module.items)
}

/// A warning about behaviour that the original has too is also allowed.
fn remark(warning: &Diagnostic) -> Vec<Comment> {
    let Diagnostic { code, message, .. } = warning;
    match code {
        Code::StaleRead => Comment::allow(
            *code,
            "as in the original, this reads the object as it arrived.",
        ),
        Code::DefaultNeverFires
        | Code::DefaultOverridesZero
        | Code::DeadWrite
        | Code::InvalidResult => Comment::allow(*code, &format!("{message}.")),
        Code::OrderMatters => Comment::prose(&format!(
            "{}: {message}. The original ran them in a fixed order; merge them into one policy.",
            code.name()
        )),
        _ => Comment::prose(&format!("{}: {message}.", code.name())),
    }
}

/// The policies among the items, as the server would load them.
pub(super) fn emitted(items: &[Item], catalog: &Catalog) -> Result<Policies, InternalError> {
    let project = Project::of_text(FILE_NAME, &printed(items)?, catalog);
    Ok(project.build(Depth::Emit).policies())
}
