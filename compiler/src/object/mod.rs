//! Kubernetes objects as plain values, and the text formats that carry them.

mod boundaries;
mod chunks;
mod diff;
mod documents;
mod json;
mod json_plain;
mod locate;
mod map;
mod pointer;
mod printable;
mod quantity;
mod secrets;
mod split;
mod strict;
mod text;
mod value;
mod yaml_events;
mod yaml_plain;
mod yaml_read;
mod yaml_scalar;
mod yaml_write;

pub(crate) use chunks::{Chunk, Chunks};
pub(crate) use diff::{Change, changes, text_diff, write_patch};
pub(crate) use documents::{Document, ReadError, read_documents};
pub(crate) use json::write_serde;
pub(crate) use locate::locate;
pub(crate) use map::{Map, is_same_key};
pub(crate) use pointer::{FieldPath, Step, escape_key, pointer};
pub(crate) use printable::{one_line, steers_display};
pub(crate) use quantity::Quantity;
pub(crate) use secrets::{
    EncodedValues, LAST_APPLIED, MASK, Secrets, checksum, is_secret, without_values_of,
};
pub(crate) use split::{split_at_byte, split_at_first, split_at_last};
pub(crate) use strict::{StrictFault, strict_fault};
pub(crate) use text::decode_text;
pub(crate) use value::{List, Str, Value, object};
#[cfg(feature = "internals")]
pub(crate) use yaml_plain::readers_agree;
pub(crate) use yaml_write::to_yaml;

/// Deeper input is refused. Real objects, CRDs included, stay under 60 levels.
pub(crate) const MAX_DEPTH: usize = 120;
