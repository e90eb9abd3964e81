//! Runs the emitted YAML: on the author's tests, and on objects that nobody wrote.
//!
//! It takes compiled policies and gives results. What it knows of their IR only steers it: every
//! answer comes from `admission`, on the YAML that ships.

mod case;
mod compiled;
mod coverage;
mod expectations;
mod explore;
mod origins;
mod probe;
mod smallest;
mod snapshot;

pub(crate) use case::{Suite, TestResult, TestSource, run_test};
pub(crate) use compiled::{Compiled, PolicySource};
pub(crate) use coverage::{Mark, coverage, points};
pub(crate) use explore::explore;
pub(crate) use origins::{Explanation, Inquiry, Origins, RuleViolation};
pub(crate) use smallest::smallest;
pub(crate) use snapshot::is_less_masked;
