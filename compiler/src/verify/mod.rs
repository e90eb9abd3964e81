//! Runs the emitted YAML: on the author's tests, and on objects that nobody wrote.

mod case;
mod coverage;
mod expectations;
mod explore;
mod smallest;

pub(crate) use case::{Suite, TestResult, run_test};
pub(crate) use coverage::{Mark, Point, coverage, points};
pub(crate) use explore::explore;
pub(crate) use smallest::smallest;

use crate::cel::{self, Environment, Place, Program};
use crate::kubernetes::Release;

/// Compiles what [`crate::codegen::probe`] gives.
fn compile_probe(source: &str) -> Result<Program, String> {
    let environment = Environment {
        version: Release::OLDEST,
        place: Place::Policy,
        has_params: true,
        variables: None,
    };
    cel::compile(source, &environment).map_err(|error| error.message)
}
