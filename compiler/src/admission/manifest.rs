//! Carries what policies changed in the defaulted object back to the manifest that the user wrote.

use super::{Actor, Outcome, Request, stored_form};
use crate::kubernetes::Release;
use crate::object::{Change, Step, Value, changes};

/// Each candidate costs one decoding of the object.
const MAX_CANDIDATES: usize = 2000;

pub(super) fn carry_changes(request: &Request, outcome: &Outcome, version: Release) -> Value {
    let by_policies = outcome
        .edits
        .iter()
        .filter(|edit| matches!(edit.by, Actor::Policy(_)));
    let mut manifest = by_policies.fold(request.object.clone(), |manifest, edit| {
        carry(&manifest, &edit.before, &edit.after)
    });
    // `stringData` would overwrite what a policy put in `data`.
    if request.resource.holds("core.v1.Secret") {
        for (key, _) in request.object.field("stringData").entries() {
            if outcome.before_policies.field("data").field(key)
                != outcome.object.field("data").field(key)
            {
                manifest.entry("stringData").remove(key);
            }
        }
    }
    let mut candidates = Vec::new();
    for change in changes(&request.object, &manifest) {
        if let Change::Add(path, value) = change {
            members(&value, path, &mut candidates);
        }
    }
    let stored = |manifest: &Value| stored_form(manifest, &request.resource, version).ok();
    let meaning = stored(&manifest);
    for path in candidates
        .iter()
        .take(MAX_CANDIDATES)
        .filter(|_| meaning.is_some())
    {
        let mut without = manifest.clone();
        if without.take_at(path).is_some() && stored(&without) == meaning {
            manifest = without;
        }
    }
    manifest
}

/// The paths of all map members in `value`. Of a field and its older alias, the alias sorts and so goes first.
fn members(value: &Value, path: Vec<Step>, found: &mut Vec<Vec<Step>>) {
    let under = |step: Step| [path.as_slice(), &[step]].concat();
    // A volume with no source defaults to this, but nobody writes it that way.
    if matches!(path.last(), Some(Step::Key(key)) if key != "emptyDir") {
        found.push(path.clone());
    }
    value
        .entries()
        .iter()
        .for_each(|(key, value)| members(value, under(Step::Key(key.clone())), found));
    value
        .items()
        .iter()
        .enumerate()
        .for_each(|(index, item)| members(item, under(Step::Index(index)), found));
}

fn carry(manifest: &Value, before: &Value, after: &Value) -> Value {
    match (before, after) {
        _ if before == after => manifest.clone(),
        (Value::Map(old), Value::Map(new)) => {
            let mut result = manifest.as_map().cloned().unwrap_or_default();
            result.retain(|key, _| old.get(key).is_none() || new.get(key).is_some());
            for (key, value) in new
                .entries()
                .iter()
                .filter(|(key, value)| old.get(key) != Some(value))
            {
                result.insert(key, carry(manifest.field(key), before.field(key), value));
            }
            Value::Map(result)
        }
        (Value::List(old), Value::List(new)) => carry_items(manifest.items(), old, new),
        _ => after.clone(),
    }
}

/// Whether `stored` can be the defaulted form of `written`.
fn stems_from(stored: &Value, written: &Value) -> bool {
    match written.get("name") {
        Some(name) if !written.has("mountPath") => stored.field("name") == name,
        _ => written
            .entries()
            .iter()
            .all(|(key, value)| value.is_zero() || stored.field(key) == value),
    }
}

fn carry_items(manifest: &[Value], before: &[Value], after: &[Value]) -> Value {
    // An item with no source in the manifest was added by a plugin.
    let mut written = manifest.iter().peekable();
    let source = |stored| {
        written.next_if(|written| manifest.len() == before.len() || stems_from(stored, written))
    };
    let mut unused: Vec<(&Value, Option<&Value>)> =
        before.iter().zip(before.iter().map(source)).collect();
    let mut result = Vec::new();
    for (index, item) in after.iter().enumerate() {
        let same_name =
            |(old, _): &(&Value, _)| old.has("name") && old.field("name") == item.field("name");
        let in_place = |(old, _): &(&Value, _)| {
            before.len() == after.len() && before.get(index) == Some(old) && !after.contains(old)
        };
        let equal = unused.iter().position(|(old, _)| *old == item);
        match equal
            .or_else(|| unused.iter().position(same_name))
            .or_else(|| unused.iter().position(in_place))
            .map(|at| unused.remove(at))
        {
            Some((old, Some(written))) => result.push(carry(written, old, item)),
            Some((old, None)) if old == item => {}
            _ => result.push(item.clone()),
        }
    }
    result.into()
}
