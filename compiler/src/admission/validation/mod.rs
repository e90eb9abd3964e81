//! The part of the server's validation that policies most often trip. It takes the object as it
//! would be stored, and gives one denial with every fault.
//!
//! It is a subset on purpose: an object refused here is refused by the server, but not the other
//! way round.

mod addresses;
mod autoscalers;
mod containers;
mod custom;
mod custom_rules;
mod faults;
mod formats;
mod kinds;
mod metadata;
mod pods;
mod resize;
mod tables;
mod updates;

use faults::Faults;

use super::Denial;
use super::decode::stored_part;
use super::request::Call;
use crate::diagnostic::Note;
use crate::kubernetes::{Feature, Gate, OBJECT_META, Operation, builtin_schema};
use crate::object::{FieldPath, Value};

pub(super) fn validate(
    call: &Call<'_>,
    object: &Value,
    notes: &mut Vec<Note>,
) -> Result<(), Denial> {
    if !stores_object(call) {
        return Ok(());
    }
    let resource = &call.resource;
    let release = call.cluster.catalog.release;
    let is_update = call.operation == Operation::Update;
    let mut faults = Faults::default();
    metadata::validate(&mut faults, call, object.field("metadata"));
    if resource.is_builtin() && resource.subresource != "status" {
        tables::validate(
            &mut faults,
            object,
            &resource.schema,
            &FieldPath::Root,
            release,
        );
        kinds::validate(&mut faults, call, object);
        if release.enables(Gate::StrictIPCIDRValidation) {
            addresses::validate(&mut faults, resource, object, &call.old);
        }
        if is_update {
            updates::validate(&mut faults, call, object);
        }
    } else if let Some(openapi) = &resource.openapi {
        let mut validator = custom::Validator {
            faults: &mut faults,
            notes,
            release,
        };
        validator.root(object, &call.old, openapi);
    }
    if is_update && object.at("metadata.name") != call.old.at("metadata.name") {
        let path = FieldPath::Root.field("metadata.name");
        faults.invalid(&path, object.at("metadata.name"), "field is immutable");
    }
    faults.into_result(resource, object)
}

/// An eviction or a binding is an order, and is never stored.
fn stores_object(call: &Call<'_>) -> bool {
    let is_written = match call.operation {
        Operation::Create => call.resource.subresource.is_empty(),
        Operation::Update => true,
        Operation::Delete | Operation::Connect => false,
    };
    is_written && !call.resource.holds("core.v1.Binding")
}

/// Of a custom resource, whose patches are not decoded as they are applied.
pub(super) fn patched_metadata(call: &Call<'_>, object: &Value) -> Result<(), Denial> {
    let release = call.cluster.catalog.release;
    // A subresource takes its metadata from the stored object.
    if !release.has(Feature::DecodedCustomMetadata) || !call.resource.subresource.is_empty() {
        return Ok(());
    }
    let metadata = object.field("metadata");
    let mut faults = Faults::default();
    if let Err(reason) = stored_part(metadata, &builtin_schema(OBJECT_META), true, release) {
        faults.invalid(&FieldPath::Root.field("metadata"), metadata, &reason);
    }
    faults.into_result(&call.resource, object)
}
