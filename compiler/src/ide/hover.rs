//! Hover: a field's type and description, a name's type or definition, and a policy's CEL.

use super::cursor::resolution_at;
use super::markdown::{code_block, describe_field};
use super::policy_cel::policy_cel;
use super::{CurrentFile, addresses};
use crate::check::Resolution;
use crate::diagnostic::{Sources, Span};
use crate::ir::{Expr, Ty};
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
            markdown: code_block("cel", &policy_cel(file, policy)?),
        });
    }
    let sources = &file.project.sources;
    if let Some((span, named)) = addresses::target(file, offset) {
        let markdown = of_definition(sources, named);
        return Some(Hover { span, markdown });
    }
    let (span, resolution) = resolution_at(file, offset)?;
    // A member may be written as a string.
    let word = sources.excerpt(span).trim_matches(['"', '\'']);
    let markdown = match resolution {
        Resolution::Member(Ty::Struct(owner)) | Resolution::MemberOfOld(Ty::Struct(owner)) => {
            of_field(&owner, word)?
        }
        Resolution::Block { definition, .. } => of_definition(sources, definition?),
        Resolution::Name {
            definition: Some(definition),
            ..
        }
        | Resolution::Function { definition } => of_definition(sources, definition),
        Resolution::Name { value, .. } => of_name(&value, word),
        Resolution::Member(_)
        | Resolution::MemberOfOld(_)
        | Resolution::OneOf(_)
        | Resolution::Kind => return None,
    };
    Some(Hover { span, markdown })
}

fn of_field(owner: &Struct, name: &str) -> Option<String> {
    let field = owner.field(name)?;
    Some(signature(name, &Ty::of(&field.schema, owner.builtin)) + &describe_field(owner, field))
}

fn of_definition(sources: &Sources, name: Span) -> String {
    let line = sources.line_span(name.file, sources.line(name));
    code_block("admit", sources.excerpt(line))
}

fn of_name(value: &Expr, word: &str) -> String {
    // `spec` is a field. A `let` that stands for one is shown under its own name.
    let field = value.field().filter(|(_, field)| field.name == word);
    field
        .and_then(|(owner, _)| of_field(owner, word))
        .unwrap_or_else(|| signature(word, &value.ty))
}

fn signature(name: &str, ty: &Ty) -> String {
    code_block("text", &format!("{name}: {ty}"))
}
