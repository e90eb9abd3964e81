//! The entries of a [`Value::Map`], and the quick comparisons of their keys.

use std::cmp::Ordering;

use ecow::EcoVec;

use super::{Str, Value};

/// Up to this size, looking at every key is quicker than a binary search.
const MAX_SCANNED_ENTRIES: usize = 24;

/// Entries sorted by key, as the API server and kubectl print them.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Map(EcoVec<(Str, Value)>);

impl Map {
    /// Of two entries with one key, the later stays.
    pub(crate) fn from_entries(mut entries: Vec<(Str, Value)>) -> Self {
        if !entries.is_sorted_by(|a, b| key_order(&a.0, &b.0).is_lt()) {
            entries.sort_by(|a, b| key_order(&a.0, &b.0));
            entries.dedup_by(|later, earlier| {
                let is_repeat = is_same_key(&later.0, &earlier.0);
                if is_repeat {
                    std::mem::swap(later, earlier);
                }
                is_repeat
            });
        }
        Self(entries.into())
    }

    /// The keys must be in order, and distinct.
    pub(crate) fn from_sorted(entries: Vec<(Str, Value)>) -> Self {
        debug_assert!(entries.is_sorted_by(|a, b| a.0 < b.0));
        Self(entries.into())
    }

    pub(crate) fn entries(&self) -> &[(Str, Value)] {
        &self.0
    }

    /// The values, to change in place.
    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = (&Str, &mut Value)> {
        self.0
            .make_mut()
            .iter_mut()
            .map(|(key, value)| (&*key, value))
    }

    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(never)]
    fn search(&self, key: &str) -> Result<usize, usize> {
        self.0
            .binary_search_by(|(candidate, _)| key_order(candidate, key))
    }

    #[inline]
    fn position(&self, key: &str) -> Option<usize> {
        if self.len() <= MAX_SCANNED_ENTRIES {
            self.0
                .iter()
                .position(|(candidate, _)| is_same_key(candidate, key))
        } else {
            self.search(key).ok()
        }
    }

    #[inline]
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(self.position(key)?).map(|(_, value)| value)
    }

    pub(crate) fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let index = self.position(key)?;
        self.0.make_mut().get_mut(index).map(|(_, value)| value)
    }

    #[expect(
        clippy::indexing_slicing,
        reason = "the index was just found or inserted"
    )]
    pub(crate) fn entry(&mut self, key: &str) -> &mut Value {
        let index = match self.position(key).map_or_else(|| self.search(key), Ok) {
            Ok(index) => index,
            Err(index) => {
                self.0.insert(index, (key.into(), Value::Null));
                index
            }
        };
        &mut self.0.make_mut()[index].1
    }

    pub(crate) fn insert(&mut self, key: &str, value: Value) {
        *self.entry(key) = value;
    }

    pub(crate) fn remove(&mut self, key: &str) -> Option<Value> {
        self.position(key).map(|index| self.0.remove(index).1)
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&Str, &mut Value) -> bool) {
        self.0.retain(|(key, value)| keep(key, value));
    }
}

impl FromIterator<(Str, Value)> for Map {
    fn from_iter<I: IntoIterator<Item = (Str, Value)>>(entries: I) -> Self {
        Self::from_entries(entries.into_iter().collect())
    }
}

/// Most keys differ in length, which is quicker to get at than the text.
#[inline]
pub(crate) fn is_same_key(a: &Str, b: &str) -> bool {
    a.len() == b.len() && is_same_bytes(a.as_bytes(), b.as_bytes())
}

/// Two overlapping words cover most keys, without the call to `memcmp`.
#[inline]
fn is_same_bytes(a: &[u8], b: &[u8]) -> bool {
    fn ends<const N: usize>(bytes: &[u8]) -> (Option<&[u8; N]>, Option<&[u8; N]>) {
        (bytes.first_chunk(), bytes.last_chunk())
    }
    match b.len() {
        4..8 => ends::<4>(a) == ends::<4>(b),
        8..=16 => ends::<8>(a) == ends::<8>(b),
        _ => a == b,
    }
}

/// Most keys differ in their first byte, which spares the call that compares the rest.
#[inline]
fn key_order(a: &str, b: &str) -> Ordering {
    a.as_bytes()
        .first()
        .cmp(&b.as_bytes().first())
        .then_with(|| a.cmp(b))
}
