//! Compiles short, typed rules to Kubernetes admission policies, and runs such policies offline.
//!
//! The product is the `admitc` command. This library exists to build it, and offers only its entry point.

mod admission;
mod cel;
mod check;
mod cli;
mod codegen;
mod diagnostic;
mod emit;
mod format;
mod ide;
mod import;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod kubernetes;
mod lower;
mod lsp;
mod object;
mod project;
mod server;
mod syntax;
mod verify;

/// Tests that need more than the command line shows.
#[cfg(test)]
#[path = "../tests/internal/mod.rs"]
mod internal_tests;

pub use cli::run;
