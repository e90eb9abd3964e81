//! Fields whose feature gate is off. Mutating policies see them, and the server then drops them
//! without a word. Here each gets a note.

use super::Outcome;
use super::request::Call;
use crate::diagnostic::{Note, ReleaseSentence};
use crate::kubernetes::{
    CONTAINER_LISTS, GatedFields, Operation, Release, Removal, Resource, Schema, Shape, Struct,
};
use crate::object::{FieldPath, Step, Value};

/// A field of an object that is behind a gate which is off.
struct GatedValue {
    group: &'static GatedFields,
    /// The path of the struct that holds it.
    owner: Vec<Step>,
    name: &'static str,
}

pub(super) fn drop_disabled(call: &Call<'_>, object: &mut Value, outcome: &mut Outcome) {
    let release = call.cluster.catalog.release;
    let mut found = Search::through(object, &call.resource, release);
    found.retain(|value| is_taken_from_request(call, value));
    if found.is_empty() {
        return;
    }
    // Switching a gate off does not take away what objects already use.
    let in_use = Search::through(&call.old, &call.resource, release);
    found.retain(|value| {
        !in_use
            .iter()
            .any(|old| std::ptr::eq(old.group, value.group))
    });
    for value in &found {
        let sentence = ReleaseSentence::new(
            format!("`{}` is behind a feature gate in ", value.name),
            format!(
                ", so the server drops it after mutation; the gate is `{}`",
                value.group.gate.name()
            ),
        );
        outcome.note(Note::about(release, sentence));
    }
    remove_all(object, found);
}

/// For a stored object that was written by hand: this server would not have kept such fields.
pub(super) fn drop_from_stored(resource: &Resource, object: &mut Value, release: Release) {
    let found = Search::through(object, resource, release);
    remove_all(object, found);
}

/// Whether the endpoint stores this part of the request at all.
fn is_taken_from_request(call: &Call<'_>, value: &GatedValue) -> bool {
    let is_in_status = value.owner.first() == Some(&"status".into());
    // A Node may register with its status.
    if call.operation == Operation::Create && call.resource.holds("core.v1.Node") {
        return true;
    }
    is_in_status == (call.resource.subresource == "status")
}

struct Search<'a> {
    resource: &'a Resource,
    release: Release,
    found: Vec<GatedValue>,
}

impl Search<'_> {
    fn through(object: &Value, resource: &Resource, release: Release) -> Vec<GatedValue> {
        let mut search = Search {
            resource,
            release,
            found: Vec::new(),
        };
        if resource.is_builtin() {
            search.value(object, &resource.schema, &FieldPath::Root);
        }
        search.found
    }

    fn value(&mut self, value: &Value, schema: &Schema, path: &FieldPath<'_>) {
        match &schema.shape {
            Shape::Struct(definition) => self.fields(value, definition, path),
            Shape::List(element, _) => {
                for (index, item) in value.items().iter().enumerate() {
                    self.value(item, element, &path.index(index));
                }
            }
            Shape::Map(element) => {
                for (key, entry) in value.entries() {
                    self.value(entry, element, &path.key(key));
                }
            }
            _ => {}
        }
    }

    fn fields(&mut self, owner: &Value, definition: &Struct, path: &FieldPath<'_>) {
        for &(name, group) in GatedFields::of(definition) {
            let value = owner.field(name);
            if !value.is_null()
                && group.are_dropped(self.release, self.resource)
                && !is_spared(group, value, path)
            {
                let owner = path.steps();
                self.found.push(GatedValue { group, owner, name });
            }
        }
        for (name, value) in owner.entries() {
            if matches!(value, Value::Map(_) | Value::List(_))
                && let Some(field) = definition.field(name)
            {
                self.value(value, &field.schema, &path.field(name));
            }
        }
    }
}

fn is_spared(group: &GatedFields, value: &Value, owner: &FieldPath<'_>) -> bool {
    match group.removal {
        Removal::UnlessSidecar => {
            let is_init = matches!(
                owner,
                FieldPath::Index(FieldPath::Field(_, "initContainers"), _)
            );
            is_init && value.text() == "Always"
        }
        Removal::Owner => value.is_zero(),
        Removal::Field | Removal::EmptiedOwner | Removal::VolumeAndMounts => false,
    }
}

fn remove_all(object: &mut Value, found: Vec<GatedValue>) {
    // Volumes and mounts go last, since that moves the items which the other paths point at.
    let mut volumes = Vec::new();
    for GatedValue { group, owner, name } in found {
        // It may have gone with a field around it.
        let Some(holder) = object.lookup_mut(&owner) else {
            continue;
        };
        holder.remove(name);
        match group.removal {
            Removal::EmptiedOwner if holder.is_zero() => drop(object.take_at(&owner)),
            Removal::Owner => drop(object.take_at(&owner)),
            Removal::VolumeAndMounts => volumes.push(owner),
            Removal::Field | Removal::UnlessSidecar | Removal::EmptiedOwner => {}
        }
    }
    for volume in volumes.iter().rev() {
        remove_volume(object, volume);
    }
}

fn remove_volume(object: &mut Value, path: &[Step]) {
    let (Some(volume), [spec_path @ .., _list, _index]) = (object.take_at(path), path) else {
        return;
    };
    let Some(spec) = object.lookup_mut(spec_path) else {
        return;
    };
    remove_if_empty(spec, "volumes");
    for list in CONTAINER_LISTS {
        for container in spec.each_mut(list) {
            let mounts = container.field("volumeMounts").items().iter();
            let others = mounts.filter(|mount| mount.field("name") != volume.field("name"));
            let others: Value = others.cloned().collect();
            container.set("volumeMounts", others);
            remove_if_empty(container, "volumeMounts");
        }
    }
}

/// A list goes with its last item.
fn remove_if_empty(owner: &mut Value, list: &str) {
    if owner.field(list).is_zero() {
        owner.unset(list);
    }
}
