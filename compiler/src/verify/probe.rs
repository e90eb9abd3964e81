//! Evaluates a single IR expression, by way of the same CEL that a policy would have for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use crate::cel::{self, CompileErrorKind, Environment, Place, Program};
use crate::codegen::{self, OutputError, RequestShape};
use crate::diagnostic::InternalError;
use crate::ir::Expr;
use crate::kubernetes::Feature;

/// The programs for one policy's expressions, each compiled when it is first needed.
#[derive(Default)]
pub(super) struct Probes(Mutex<HashMap<Probe, Option<Arc<Program>>>>);

#[derive(PartialEq, Eq, Hash)]
struct Probe {
    expr: Expr,
    mutates: bool,
}

impl Probes {
    /// None if it does not compile alone. `mutates` says which of the policy's shapes it is for.
    pub(super) fn get(
        &self,
        expr: &Expr,
        mutates: bool,
        shape: impl FnOnce() -> RequestShape,
    ) -> Option<Arc<Program>> {
        // A panic on another thread ends the run anyway.
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = known.entry(Probe {
            expr: expr.clone(),
            mutates,
        });
        let compiled = || compile(expr, &shape()).ok().map(Arc::new);
        entry.or_insert_with(compiled).clone()
    }
}

/// The program gives an optional, which is empty if the expression is absent. It has no variables
/// to share its parts in, so it can be too large where its policy is not.
pub(super) fn compile(expr: &Expr, shape: &RequestShape) -> Result<Program, OutputError> {
    let source = codegen::probe(expr, shape)?;
    let environment = Environment {
        // The oldest that has all the functions that a rule can call.
        release: Feature::ExtendedListFunctions.first_release(),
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
