//! Compiles short, typed rules to Kubernetes admission policies, and runs such policies offline.
//!
//! The product is the `admitc` command. This library exists to build it, and offers only its entry
//! point. `docs/architecture.md` maps the modules.

mod admission;
mod cel;
mod check;
#[expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it reads and writes the user's files"
)]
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
mod ir;
mod kubernetes;
mod lint;
mod lower;
mod lsp;
mod object;
mod project;
#[expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "it runs a real kube-apiserver"
)]
mod server;
mod syntax;
mod verify;

/// Tests that need more than the command line shows.
#[cfg(test)]
#[expect(
    clippy::disallowed_methods,
    clippy::disallowed_types,
    reason = "tests read files and the environment"
)]
#[path = "../tests/internal/mod.rs"]
mod internal_tests;

pub use cli::run;
