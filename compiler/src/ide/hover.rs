//! Hover: a field's type and description, a name's type or definition, and a policy's CEL.

use super::CurrentFile;
use super::compiler::{self, CursorContext, LabelledCel, NameUse};
use super::markdown::{code_block, describe_field};
use crate::check::Ty;
use crate::diagnostic::{Sources, Span};
use crate::kubernetes::Struct;

pub(crate) struct Hover {
    /// What it is about.
    pub(crate) span: Span,
    pub(crate) markdown: String,
}

pub(crate) fn hover(file: CurrentFile<'_>, offset: usize) -> Option<Hover> {
    let mut policies = file.module.policies();
    if let Some(policy) = policies.find(|policy| policy.name.span.contains(file.at(offset))) {
        return Some(Hover {
            span: policy.name.span,
            markdown: of_policy(&compiler::policy_cel(file, policy)?),
        });
    }
    let sources = &file.project.sources;
    let (span, context) = compiler::context_at(file, offset)?;
    // A member may be written as a string.
    let word = sources.excerpt(span).trim_matches(['"', '\'']);
    let markdown = match context {
        CursorContext::Member(Ty::Struct(owner)) => of_field(&owner, word)?,
        CursorContext::Name(name) => of_name(sources, &name, word),
        CursorContext::Member(_) | CursorContext::Values(_) | CursorContext::Kind => return None,
    };
    Some(Hover { span, markdown })
}

fn of_policy(expressions: &[LabelledCel]) -> String {
    let parts: Vec<String> = expressions
        .iter()
        .map(|LabelledCel { label, cel }| format!("// {label}\n{cel}"))
        .collect();
    code_block("cel", &parts.join("\n\n"))
}

fn of_field(owner: &Struct, name: &str) -> Option<String> {
    let field = owner.field(name)?;
    Some(signature(name, &Ty::of(&field.schema, owner.builtin)) + &describe_field(owner, field))
}

fn of_name(sources: &Sources, name: &NameUse, word: &str) -> String {
    if let Some(definition) = name.definition {
        let line = sources.line_span(definition.file, sources.line(definition));
        return code_block("admit", sources.excerpt(line));
    }
    // `spec` is a field. A `let` that stands for one is shown under its own name.
    if let Some((owner, field)) = &name.field
        && field == word
        && let Some(markdown) = of_field(owner, word)
    {
        return markdown;
    }
    signature(word, &name.ty)
}

fn signature(name: &str, ty: &Ty) -> String {
    code_block("text", &format!("{name}: {ty}"))
}
