//! Evaluates a single IR expression, by way of the same CEL that a policy would have for it.

use crate::cel::{self, CompileErrorKind, Environment, Place, Program};
use crate::codegen::{self, RequestShape};
use crate::diagnostic::InternalError;
use crate::ir::Expr;
use crate::kubernetes::Release;

pub(super) enum ProbeError {
    /// With no variables to share its parts, the expression passes a limit of the server's.
    TooLarge(String),
    Internal(InternalError),
}

/// The program gives an optional, which is empty if the expression is absent.
pub(super) fn compile(expr: &Expr, shape: &RequestShape) -> Result<Program, ProbeError> {
    let source = codegen::probe(expr, shape).map_err(ProbeError::Internal)?;
    let environment = Environment {
        release: Release::OLDEST,
        place: Place::Policy,
        has_params: true,
        variables: None,
    };
    cel::compile(&source, &environment).map_err(|error| {
        if error.kind == CompileErrorKind::TooLarge {
            ProbeError::TooLarge(error.message)
        } else {
            ProbeError::Internal(InternalError::new(format!(
                "generated CEL is refused: {}",
                error.message
            )))
        }
    })
}
