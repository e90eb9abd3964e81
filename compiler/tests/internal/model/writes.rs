//! Applies the model's writes together.

use std::collections::BTreeMap;

use crate::admission::stored_part;
use crate::kubernetes::{ListType, Schema, Shape};
use crate::object::{Step, Str, Value};

pub(super) enum Change {
    Set(Value),
    Remove,
    Insert {
        item: Value,
        list: Schema,
        by: Vec<Str>,
        first: bool,
        replaces: bool,
    },
}

pub(super) struct Write {
    pub(super) path: Vec<Step>,
    pub(super) change: Change,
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
    path.iter().enumerate().all(
        |(depth, step)| match (object.lookup(&path[..depth]), step) {
            (owner, Step::Index(_)) => owner.and_then(|owner| owner.step(step)).is_some(),
            (owner, Step::Key(_)) => {
                owner.is_none_or(|owner| owner.is_null() || owner.as_map().is_some())
            }
        },
    )
}

fn identity(item: &Value, list: &Schema, by: &[Str], builtin: bool) -> Value {
    let stored = stored_part(item, list.element().unwrap(), builtin).unwrap();
    match &list.shape {
        _ if !by.is_empty() => by.iter().map(|name| stored.field(name).clone()).collect(),
        Shape::List(_, ListType::Keyed(keys)) => {
            keys.iter().map(|name| stored.field(name).clone()).collect()
        }
        _ => stored,
    }
}

pub(super) fn apply(original: &Value, mut writes: Vec<Write>, builtin: bool) -> Value {
    writes.retain(|write| is_reachable(original, &write.path));
    let (mut object, mut last, mut resizes) = (
        original.clone(),
        BTreeMap::new(),
        BTreeMap::<_, Vec<&Write>>::new(),
    );
    for write in &writes {
        match (&write.change, write.path.split_last().unwrap()) {
            (Change::Insert { .. }, _) => resizes.entry(&write.path[..]).or_default().push(write),
            (Change::Remove, (Step::Index(_), list)) => {
                resizes.entry(list).or_default().push(write)
            }
            (change, _) => drop(last.insert(&write.path, change)),
        }
    }
    for (path, change) in last {
        match change {
            Change::Set(value) => *open(&mut object, path) = value.clone(),
            _ if object.lookup(path).is_some_and(|value| !value.is_null()) => {
                drop(object.take_at(path))
            }
            _ => {}
        }
    }
    // A list inside another sorts after it.
    for (path, writes) in resizes.into_iter().rev() {
        let stays = |index: &usize| {
            !writes.iter().any(|write| {
                matches!(write.change, Change::Remove)
                    && write.path.last() == Some(&Step::Index(*index))
            })
        };
        let (before, now) = (
            original.lookup(path).map_or(&[][..], Value::items),
            open(&mut object, path).clone(),
        );
        // Each item as it is compared, and as it ends up.
        let mut items: Vec<(Value, Value)> = (0..before.len())
            .filter(stays)
            .map(|index| (before[index].clone(), now.items()[index].clone()))
            .collect();
        let mut prepended = 0;
        for write in writes {
            let Change::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } = &write.change
            else {
                continue;
            };
            let same: Vec<_> = items
                .iter_mut()
                .filter(|(known, _)| {
                    identity(known, list, by, builtin) == identity(item, list, by, builtin)
                })
                .collect();
            if same.is_empty() {
                items.insert(
                    if *first { prepended } else { items.len() },
                    (item.clone(), item.clone()),
                );
                prepended += usize::from(*first);
            } else if *replaces {
                same.into_iter()
                    .for_each(|(_, value)| *value = item.clone());
            }
        }
        *open(&mut object, path) = items.into_iter().map(|(_, value)| value).collect();
    }
    object
}
