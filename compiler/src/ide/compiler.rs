//! All that the editor's queries take from the checker and the code generator.

use super::CurrentFile;
use crate::check::Ty;
use crate::check::{self, Checker};
use crate::codegen;
use crate::diagnostic::Span;
use crate::kubernetes::StructRef;
use crate::object::{Str, Value};
use crate::syntax::Policy;

/// What stands at the cursor, or can stand there.
pub(super) enum CursorContext {
    /// A member of a value of this type, in a path or as the key of a literal.
    Member(Ty),
    Name(NameUse),
    /// A constant that has to be one of these.
    Values(Vec<Value>),
    Kind,
}

pub(super) struct NameUse {
    pub(super) ty: Ty,
    /// The field that the name stands for, if it does: the struct, and the field's name in it.
    pub(super) field: Option<(StructRef, Str)>,
    /// The name of the constant or function that it refers to.
    pub(super) definition: Option<Span>,
    /// Every name that could stand here.
    pub(super) in_scope: Vec<Str>,
}

/// One expression of an emitted policy.
pub(super) struct LabelledCel {
    /// Such as `match condition`.
    pub(super) label: String,
    pub(super) cel: String,
}

/// The narrowest thing around the offset.
pub(super) fn context_at(file: CurrentFile<'_>, offset: usize) -> Option<(Span, CursorContext)> {
    let library = file.project.library();
    let (span, seen) = Checker::new(library, file.unit, &file.rule_file.catalog, &mut Vec::new())
        .look(file.at(offset))?;
    let context = match seen {
        check::CursorContext::Member(owner) => CursorContext::Member(owner),
        check::CursorContext::Values(values) => CursorContext::Values(values),
        check::CursorContext::Kind => CursorContext::Kind,
        check::CursorContext::Name {
            known,
            term,
            definition,
        } => CursorContext::Name(NameUse {
            field: term.parent().and_then(|(owner, key)| match &owner.ty {
                Ty::Struct(owner) => Some((owner.clone(), key.as_text()?.into())),
                _ => None,
            }),
            ty: term.ty.clone(),
            definition,
            in_scope: known,
        }),
    };
    Some((span, context))
}

pub(super) fn methods(ty: &Ty) -> Vec<&'static str> {
    ty.methods()
}

/// In the order in which the server runs them. None for a policy with a mistake.
pub(super) fn policy_cel(file: CurrentFile<'_>, policy: &Policy) -> Option<Vec<LabelledCel>> {
    let library = file.project.library();
    let checked = Checker::new(library, file.unit, &file.rule_file.catalog, &mut Vec::new())
        .policy(policy)?;
    let mut all = Vec::new();
    if !checked.mutating.is_empty() {
        let mutation = codegen::mutation(&checked.mutating);
        all.extend(preamble(mutation.conditions, mutation.variables));
        all.push(labelled("mutation", mutation.body));
    }
    if !checked.validating.is_empty() {
        let validations = codegen::validations(&checked.validating);
        all.extend(preamble(validations.conditions, validations.variables));
        for validation in validations.body {
            all.push(labelled("validation", validation.expression));
        }
    }
    Some(all)
}

fn preamble(
    conditions: Vec<(String, String)>,
    variables: Vec<(String, String)>,
) -> Vec<LabelledCel> {
    let mut all = Vec::new();
    for (_, cel) in conditions {
        all.push(labelled("match condition", cel));
    }
    for (name, cel) in variables {
        all.push(labelled(&format!("variables.{name}"), cel));
    }
    all
}

fn labelled(label: &str, cel: String) -> LabelledCel {
    let label = label.to_owned();
    LabelledCel { label, cel }
}
