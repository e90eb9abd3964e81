//! Resolves names and types: takes syntax trees and schemas, and gives the IR.
//!
//! A policy's body is checked once for each resource that it matches, with functions expanded at
//! each call. After a mistake the checker goes on with an invalid node, which raises nothing
//! further. Whether a well-typed policy makes sense is for `lint` to say.

mod blocks;
mod builtin_names;
mod calls;
mod checker;
mod clauses;
mod coercions;
mod condition_names;
mod conform;
mod constants;
mod definitions;
mod evaluation;
mod exception_terms;
mod exception_tests;
mod exceptions;
mod expressions;
mod identity;
mod image;
mod kind_tests;
mod kinds;
mod library;
mod locals;
mod loops;
mod macros;
mod members;
mod merge;
mod names;
mod observer;
mod operators;
mod outline;
mod policy;
mod preconditions;
mod selector;
mod statements;
mod targets;
mod test_lines;
mod unknown_values;
mod workloads;

pub(crate) use checker::{Checker, FileScope, Library, Override, Unit};
pub(crate) use exceptions::help_for_rule;
pub(crate) use image::IMAGE_PARTS;
pub(crate) use library::LATER_LIST_FUNCTIONS;
pub(crate) use macros::ONE_VARIABLE_MACROS;
pub(crate) use observer::{Observer, Resolution};
pub(crate) use policy::CheckedPolicy;
