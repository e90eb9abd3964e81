//! The two ways in which a mutation changes an object.

mod apply_configuration;
mod json_patch;

pub(super) use apply_configuration::{apply_configuration, is_atomic};
pub(super) use json_patch::{json_patch, unescape};

pub(super) enum PatchError {
    /// The policy's failure policy decides.
    Policy(String),
    /// The request fails, even under `Ignore`.
    Request(String),
}

impl PatchError {
    fn crash(cause: &str) -> Self {
        Self::Request(format!(
            "the API server's request handler crashes and closes the connection: {cause}"
        ))
    }
}
