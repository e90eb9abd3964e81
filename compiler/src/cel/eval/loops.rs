//! Evaluates macros directly, at the cost that their expansions have on the server.

use std::collections::BTreeMap;
use std::sync::Arc;

use ecow::EcoVec;

use super::{Evaluation, MapOrder};
use crate::cel::cost::{Cost, NEW_LIST};
use crate::cel::library::sorted_by;
use crate::cel::node::{Loop, Macro};
use crate::cel::value::{Key, Origin, Outcome, fail, no_overload};
use crate::cel::{Fault, Node, Val};

/// With one variable, a list gives its items and a map its keys.
#[derive(Clone, Copy)]
enum RangeKind {
    List,
    Map,
}

impl Evaluation<'_> {
    pub(super) fn comprehension(&mut self, each: &Loop) -> Outcome {
        let outer = self.locals.len();
        let result = match each.kind {
            Macro::OptMap | Macro::OptFlatMap => self.map_optional(each),
            _ => self
                .value(&each.range)
                .and_then(|range| self.iterate(each, &range)),
        };
        self.locals.truncate(outer);
        result
    }

    fn map_optional(&mut self, each: &Loop) -> Outcome {
        let before = self.cost;
        let content = self.optional(&each.range)?;
        let Some(content) = content else {
            self.cost += 2;
            return Ok(Val::Optional(None));
        };
        // The server evaluates the optional twice.
        self.cost += self.cost - before + 2 + u64::from(each.kind == Macro::OptMap);
        self.within_limits()?;
        self.locals.push(content);
        self.value(&each.body).map(|value| {
            if each.kind == Macro::OptMap {
                Some(value).into()
            } else {
                value
            }
        })
    }

    fn iterate(&mut self, each: &Loop, range: &Val) -> Outcome {
        if range.is_list() {
            let pairs = range
                .items()
                .zip(0..)
                .map(|(item, index)| (Val::Int(index), item));
            return self.fold(each, pairs, RangeKind::List);
        }
        if !range.is_map() {
            return fail(format!(
                "got '{}', expected iterable type",
                range.type_name()
            ));
        }
        if each.kind == Macro::SortBy {
            return no_overload();
        }
        let mut entries = range.entries();
        self.used_map_order |= each.kind == Macro::List && entries.len() > 1;
        if self.order == MapOrder::Descending {
            entries.reverse();
        }
        self.fold(each, entries.into_iter(), RangeKind::Map)
    }

    /// Each charge here is what the macro's expansion costs on the server.
    fn fold(
        &mut self,
        each: &Loop,
        pairs: impl Iterator<Item = (Val, Val)>,
        range: RangeKind,
    ) -> Outcome {
        let outer = self.locals.len();
        let mut items = EcoVec::new();
        let mut sort_keys = Vec::new();
        let mut map = BTreeMap::new();
        // The items that decide `all` or `exists`, or that `exists_one` counts.
        let mut hits = 0;
        let mut first_fault = None;
        let decisive = each.kind == Macro::Exists;
        self.cost += 1;
        for (key, value) in pairs {
            self.within_limits()?;
            self.locals.truncate(outer);
            let map_key = (each.kind == Macro::Map)
                .then(|| Key::new(&key))
                .transpose()?;
            match range {
                _ if each.two_variables => self.locals.extend([key, value]),
                RangeKind::Map => self.locals.push(key),
                RangeKind::List => self.locals.push(value),
            }
            if let Some(filter) = &each.filter
                && !self.truth(filter)?
            {
                continue;
            }
            match each.kind {
                Macro::All | Macro::Exists => {
                    self.cost += 2 + u64::from(decisive);
                    if hits > 0 {
                        break;
                    }
                    self.cost += 1;
                    match self.truth(&each.body) {
                        Ok(value) => hits += u64::from(value == decisive),
                        Err(fault) => first_fault = first_fault.or(Some(fault)),
                    }
                }
                Macro::ExistsOne => {
                    let hit = u64::from(self.truth(&each.body)?);
                    hits += hit;
                    self.cost += 2 * hit;
                }
                Macro::Map | Macro::MapEntry => {
                    self.cost += 2 + u64::from(map_key.is_some());
                    insert(&mut map, map_key, self.value(&each.body)?)?;
                }
                _ => {
                    self.cost += if matches!(each.body, Node::Const(_)) {
                        2
                    } else {
                        2 + NEW_LIST
                    };
                    let value = self.value(&each.body)?;
                    if each.kind == Macro::SortBy {
                        sort_keys.push(value);
                        items.extend(self.locals.pop());
                    } else {
                        items.push(value);
                    }
                }
            }
        }
        match each.kind {
            Macro::All | Macro::Exists if hits > 0 => Ok(Val::Bool(decisive)),
            Macro::All | Macro::Exists => first_fault.map_or(Ok(Val::Bool(!decisive)), Err),
            Macro::ExistsOne => {
                self.cost += 1;
                Ok(Val::Bool(hits == 1))
            }
            Macro::Map | Macro::MapEntry => Ok(Val::Map(Arc::new(map), Origin::Built)),
            Macro::SortBy => {
                let unsorted = Val::List(items, Origin::Built);
                let keys = Val::from_iter(sort_keys);
                // The expansion reads the list twice by a name of its own.
                self.cost += 2 + Cost::Sorting.of(std::slice::from_ref(&keys), None, each.dispatch);
                sorted_by(&unsorted, keys.items().collect())
            }
            _ => Ok(Val::List(items, Origin::Built)),
        }
    }
}

/// Adds one entry, or without a key all the entries of `value`.
fn insert(map: &mut BTreeMap<Key, Val>, key: Option<Key>, value: Val) -> Result<(), Fault> {
    match key {
        Some(key) if map.contains_key(&key) => fail(format!(
            "insert failed: key {} already exists",
            key.to_val()
        )),
        Some(key) => {
            map.insert(key, value);
            Ok(())
        }
        None if value.is_map() => value
            .entries()
            .into_iter()
            .try_for_each(|(key, value)| insert(map, Some(Key::new(&key)?), value)),
        None => no_overload(),
    }
}
