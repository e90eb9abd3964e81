//! Applies the model's writes together: first those to fields, then those that resize a list.

use std::collections::BTreeMap;

use super::super::bench::release;
use crate::admission::stored_part;
use crate::kubernetes::{ListType, Resource, Schema, Shape};
use crate::object::{Step, Str, Value};

pub(super) enum Change {
    Set(Value),
    Remove,
    Insert(Insert),
}

pub(super) struct Insert {
    pub(super) item: Value,
    pub(super) list: Schema,
    pub(super) by: Vec<Str>,
    pub(super) first: bool,
    pub(super) replaces: bool,
}

pub(super) struct Write {
    pub(super) path: Vec<Step>,
    pub(super) change: Change,
}

/// What happens to the items of one list.
#[derive(Default)]
struct Resize<'a> {
    removed: Vec<usize>,
    inserts: Vec<&'a Insert>,
}

struct Item {
    /// As it arrived, which is what an insert is compared with.
    original: Value,
    result: Value,
}

/// The place, with missing parents created.
fn open<'v>(object: &'v mut Value, path: &[Step]) -> &'v mut Value {
    path.iter().fold(object, |owner, step| match step {
        Step::Key(key) => owner.entry(key),
        Step::Index(index) => &mut owner.items_mut()[*index],
    })
}

/// Every index exists, and nothing but a map stands where a key is looked up.
fn is_reachable(object: &Value, path: &[Step]) -> bool {
    path.iter().enumerate().all(|(depth, step)| {
        let owner = object.lookup(&path[..depth]);
        match step {
            Step::Index(_) => owner.and_then(|owner| owner.step(step)).is_some(),
            Step::Key(_) => owner.is_none_or(|owner| owner.is_null() || owner.as_map().is_some()),
        }
    })
}

impl Insert {
    fn identity(&self, item: &Value, resource: &Resource) -> Value {
        let schema = self.list.element().unwrap();
        let stored = stored_part(item, schema, resource.is_builtin(), release()).unwrap();
        let keys = match &self.list.shape {
            _ if !self.by.is_empty() => &self.by[..],
            Shape::List(_, ListType::Keyed(keys)) => &keys[..],
            _ => return stored,
        };
        keys.iter().map(|key| stored.field(key).clone()).collect()
    }
}

impl Resize<'_> {
    /// `current` is `original` after the writes inside its items.
    fn apply(&self, original: &[Value], current: &[Value], resource: &Resource) -> Value {
        let mut items: Vec<Item> = (0..original.len())
            .filter(|index| !self.removed.contains(index))
            .map(|index| Item {
                original: original[index].clone(),
                result: current[index].clone(),
            })
            .collect();
        let mut prepended = 0;
        for insert in &self.inserts {
            let identity = insert.identity(&insert.item, resource);
            let mut is_there = false;
            for item in &mut items {
                if insert.identity(&item.original, resource) == identity {
                    is_there = true;
                    if insert.replaces {
                        item.result = insert.item.clone();
                    }
                }
            }
            if is_there {
                continue;
            }
            let item = Item {
                original: insert.item.clone(),
                result: insert.item.clone(),
            };
            if insert.first {
                items.insert(prepended, item);
                prepended += 1;
            } else {
                items.push(item);
            }
        }
        items.into_iter().map(|item| item.result).collect()
    }
}

pub(super) fn apply(original: &Value, mut writes: Vec<Write>, resource: &Resource) -> Value {
    writes.retain(|write| is_reachable(original, &write.path));
    // Of two writes to one place, the later wins. None stands for a removal.
    let mut fields: BTreeMap<&[Step], Option<&Value>> = BTreeMap::new();
    let mut resizes: BTreeMap<&[Step], Resize<'_>> = BTreeMap::new();
    for Write { path, change } in &writes {
        match (change, path.as_slice()) {
            (Change::Insert(insert), list) => resizes.entry(list).or_default().inserts.push(insert),
            (Change::Remove, [list @ .., Step::Index(index)]) => {
                resizes.entry(list).or_default().removed.push(*index);
            }
            (Change::Remove, path) => {
                fields.insert(path, None);
            }
            (Change::Set(value), path) => {
                fields.insert(path, Some(value));
            }
        }
    }
    let mut object = original.clone();
    for (path, value) in fields {
        if let Some(value) = value {
            *open(&mut object, path) = value.clone();
        } else if object.lookup(path).is_some_and(|value| !value.is_null()) {
            object.take_at(path);
        }
    }
    // A list inside another sorts after it, and must be resized while its path still holds.
    for (path, resize) in resizes.into_iter().rev() {
        let before = original.lookup(path).map_or(&[][..], Value::items);
        let list = open(&mut object, path);
        *list = resize.apply(before, list.items(), resource);
    }
    object
}
