//! The two ways in which a mutation changes an object. Each takes the object and the value of the
//! mutation's expression, and gives the patched object, not yet decoded.

mod apply_configuration;
mod json_patch;

pub(super) use apply_configuration::{apply_configuration, is_atomic};
pub(super) use json_patch::{Verb, json_patch, unescape};
