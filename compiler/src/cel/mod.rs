//! CEL as the API server has it: the same refusals, results and cost.
//!
//! The `cel` crate parses. Checking and evaluation follow the release's cel-go, 0.26 or 0.29, with
//! the libraries and options of `k8s.io/apiserver/pkg/cel/environment`. Nothing here knows about
//! the rules language.

mod access;
mod check;
mod cost;
mod environment;
mod eval;
mod library;
mod node;
mod parse;
mod patch_value;
mod reflected;
mod types;
mod unwrap;
mod value;

pub(crate) use access::{Access, Depth, Segment};
pub(crate) use cost::EXPRESSION_LIMIT;
pub(crate) use environment::{Environment, Global, Place, field_type, type_identifier};
pub(crate) use eval::{Evaluation, Inputs, MapOrder};
pub(crate) use library::{
    AccessRequest, Authorizer, CallStyle, Function, GoRegex, parse_timestamp,
};
pub(crate) use node::{Loop, Macro, Node, Program, Variable};
pub(crate) use patch_value::{PatchValueError, apply_configuration, json_value};
pub(crate) use reflected::is_reflected;
pub(crate) use types::{Substitution, Type};
pub(crate) use value::{Fault, FaultKind, Opaque, Val};

/// Why the server would refuse an expression.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CompileError {
    pub(crate) kind: CompileErrorKind,
    pub(crate) message: String,
    /// A byte offset into the expression.
    pub(crate) offset: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum CompileErrorKind {
    /// The expression is too long, or nests too deeply.
    TooLarge,
    Undeclared(String),
    /// A value is not of the type that its place calls for.
    WrongType,
    Other,
}

pub(crate) fn compile(
    source: &str,
    environment: &Environment<'_>,
) -> Result<Program, CompileError> {
    let (tree, positions) = parse::parse(source, environment.release)?;
    let (root, result) = check::check(&tree, &positions, environment)?;
    Ok(Program {
        source: source.to_owned(),
        root,
        result,
    })
}
