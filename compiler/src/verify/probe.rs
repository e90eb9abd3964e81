//! Evaluates a single IR expression, by way of the same CEL that a policy would have for it.

use crate::cel::{self, CompileErrorKind, Environment, Place, Program};
use crate::codegen::{self, OutputError, RequestShape};
use crate::diagnostic::InternalError;
use crate::ir::Expr;
use crate::kubernetes::Release;

/// The program gives an optional, which is empty if the expression is absent. It has no variables
/// to share its parts in, so it can be too large where its policy is not.
pub(super) fn compile(expr: &Expr, shape: &RequestShape) -> Result<Program, OutputError> {
    let source = codegen::probe(expr, shape)?;
    let environment = Environment {
        release: Release::OLDEST,
        place: Place::Policy,
        has_params: true,
        variables: None,
    };
    cel::compile(&source, &environment).map_err(|error| {
        if error.kind == CompileErrorKind::TooLarge {
            OutputError::TooLarge(error.message)
        } else {
            OutputError::Internal(InternalError::new(format!(
                "generated CEL is refused: {}",
                error.message
            )))
        }
    })
}
