//! Carries what policies changed in the defaulted object back to the manifest that the user wrote.

use std::collections::{HashMap, HashSet};

use super::{Actor, Outcome, Request, stored_form};
use crate::kubernetes::Release;
use crate::object::{Change, Step, Value, changes};

/// Each candidate costs one decoding of the object.
const MAX_CANDIDATES: usize = 2000;

pub(super) fn carry_changes(request: &Request, outcome: &Outcome, release: Release) -> Value {
    let mut manifest = request.object.clone();
    for edit in &outcome.edits {
        if matches!(edit.by, Actor::Policy(_)) {
            manifest = carry(&manifest, &edit.before, &edit.after);
        }
    }
    // `stringData` would overwrite what a policy put in `data`.
    if request.resource.holds("core.v1.Secret") {
        let before = outcome.before_policies.field("data");
        let after = outcome.object.field("data");
        for (key, _) in request.object.field("stringData").entries() {
            if before.field(key) != after.field(key) {
                manifest.entry("stringData").remove(key);
            }
        }
    }
    without_defaults(manifest, request, release)
}

/// Takes out each added member that the server would put back by itself.
fn without_defaults(mut manifest: Value, request: &Request, release: Release) -> Value {
    // Of a manifest that cannot be decoded, nothing is known to be a default.
    let Ok(meaning) = stored_form(&manifest, &request.resource, release) else {
        return manifest;
    };
    let mut candidates = Vec::new();
    for change in changes(&request.object, &manifest) {
        if let Change::Add(mut path, value) = change {
            members(&value, &mut path, &mut candidates);
        }
    }
    for path in candidates.iter().take(MAX_CANDIDATES) {
        let mut without = manifest.clone();
        if without.take_at(path).is_some()
            && stored_form(&without, &request.resource, release).as_ref() == Ok(&meaning)
        {
            manifest = without;
        }
    }
    manifest
}

/// The paths of all map members in `value`. Of a field and its older alias, the alias sorts and so
/// goes first.
fn members(value: &Value, path: &mut Vec<Step>, found: &mut Vec<Vec<Step>>) {
    // A volume with no source defaults to this, but nobody writes it that way.
    if matches!(path.last(), Some(Step::Key(key)) if key != "emptyDir") {
        found.push(path.clone());
    }
    for (key, member) in value.entries() {
        path.push(Step::Key(key.clone()));
        members(member, path, found);
        path.pop();
    }
    for (index, item) in value.items().iter().enumerate() {
        path.push(Step::Index(index));
        members(item, path, found);
        path.pop();
    }
}

/// The manifest with the change from `before` to `after`, which are its defaulted forms.
fn carry(manifest: &Value, before: &Value, after: &Value) -> Value {
    match (before, after) {
        _ if before == after => manifest.clone(),
        (Value::Map(old), Value::Map(new)) => {
            let mut result = manifest.as_map().cloned().unwrap_or_default();
            result.retain(|key, _| old.get(key).is_none() || new.get(key).is_some());
            for (key, value) in new.entries() {
                if old.get(key) != Some(value) {
                    result.insert(key, carry(manifest.field(key), before.field(key), value));
                }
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

/// An item of a list as the policy found it, and as the user wrote it.
struct Original<'a> {
    stored: &'a Value,
    /// None if a plugin added it.
    written: Option<&'a Value>,
}

fn originals<'a>(manifest: &'a [Value], before: &'a [Value]) -> Vec<Original<'a>> {
    let are_in_step = manifest.len() == before.len();
    let mut remaining = manifest.iter().peekable();
    before
        .iter()
        .map(|stored| Original {
            stored,
            written: remaining.next_if(|written| are_in_step || stems_from(stored, written)),
        })
        .collect()
}

/// The originals that no item has been traced to yet.
struct Unused<'a> {
    originals: Vec<Option<Original<'a>>>,
    /// Positions by the JSON of the stored item, the first one last.
    by_value: HashMap<String, Vec<usize>>,
    /// Likewise by the JSON of its name.
    by_name: HashMap<String, Vec<usize>>,
}

impl<'a> Unused<'a> {
    fn new(originals: Vec<Original<'a>>) -> Self {
        let mut by_value: HashMap<String, Vec<usize>> = HashMap::new();
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (position, Original { stored, .. }) in originals.iter().enumerate().rev() {
            by_value
                .entry(stored.to_string())
                .or_default()
                .push(position);
            if stored.has("name") {
                let name = stored.field("name").to_string();
                by_name.entry(name).or_default().push(position);
            }
        }
        Self {
            originals: originals.into_iter().map(Some).collect(),
            by_value,
            by_name,
        }
    }

    /// Finds what `item` was: the same value, or one of its name, or else the one that it
    /// `replaced`.
    fn take(&mut self, item: &Value, replaced: Option<&Value>) -> Option<Original<'a>> {
        let mut first_of = |positions: Option<&mut Vec<usize>>| {
            let positions = positions?;
            std::iter::from_fn(|| positions.pop())
                .find_map(|position| self.originals.get_mut(position)?.take())
        };
        first_of(self.by_value.get_mut(&item.to_string()))
            .or_else(|| first_of(self.by_name.get_mut(&item.field("name").to_string())))
            .or_else(|| first_of(self.by_value.get_mut(&replaced?.to_string())))
    }
}

fn carry_items(manifest: &[Value], before: &[Value], after: &[Value]) -> Value {
    let mut unused = Unused::new(originals(manifest, before));
    let remaining: HashSet<String> = after.iter().map(Value::to_string).collect();
    let mut result = Vec::new();
    for (index, item) in after.iter().enumerate() {
        let replaced = before
            .get(index)
            .filter(|old| before.len() == after.len() && !remaining.contains(&old.to_string()));
        match unused.take(item, replaced) {
            Some(Original {
                stored,
                written: Some(written),
            }) => result.push(carry(written, stored, item)),
            // The plugin will add it again.
            Some(Original { stored, .. }) if stored == item => {}
            _ => result.push(item.clone()),
        }
    }
    result.into()
}
