//! Reads the generated table of every gate. `compiler/schemas/README.md` describes it.
//!
//! It is part of the binary, so a row that cannot be read is no error at run time: the test below
//! reads them all.

use std::sync::LazyLock;

use crate::kubernetes::{Availability, Lifetime, Release};

const TABLE: &str = include_str!("../../../schemas/gates.tsv");

/// Sorted by name, as the table is.
static GATES: LazyLock<Vec<KnownGate>> =
    LazyLock::new(|| TABLE.lines().filter_map(KnownGate::read).collect());

/// A gate of any release, whether or not it bears on admission.
#[derive(Debug)]
pub(super) struct KnownGate {
    pub(super) name: &'static str,
    /// The releases whose servers take its name.
    pub(super) lifetime: Lifetime,
    /// Oldest first. Each holds until the next begins, and the last even after the gate's removal.
    states: Vec<(Lifetime, GateState)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct GateState {
    pub(super) maturity: Maturity,
    pub(super) is_on: bool,
    pub(super) is_locked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Maturity {
    Alpha,
    Beta,
    Stable,
    Deprecated,
}

impl GateState {
    fn read(text: &str) -> Option<Self> {
        let mut words = text.split(' ');
        let maturity = match words.next()? {
            "alpha" => Maturity::Alpha,
            "beta" => Maturity::Beta,
            "ga" => Maturity::Stable,
            "deprecated" => Maturity::Deprecated,
            _ => return None,
        };
        Some(Self {
            maturity,
            is_on: words.next()? == "on",
            is_locked: words.next() == Some("locked"),
        })
    }
}

impl KnownGate {
    pub(super) fn all() -> &'static [Self] {
        &GATES
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        GATES.get(GATES.binary_search_by(|gate| gate.name.cmp(name)).ok()?)
    }

    fn read(row: &'static str) -> Option<Self> {
        let mut columns = row.split('\t');
        let name = columns.next()?;
        let mut first = None;
        let mut last = u8::MAX;
        let mut states = Vec::new();
        for column in columns {
            let (minor, state) = column.split_once(' ')?;
            let minor: u8 = minor.parse().ok()?;
            first.get_or_insert(minor);
            if state == "removed" {
                last = minor.checked_sub(1)?;
            } else {
                states.push((Lifetime::since(minor), GateState::read(state)?));
            }
        }
        Some(Self {
            name,
            lifetime: Lifetime::between(first?, last),
            states,
        })
    }

    /// None before it arrives.
    pub(super) fn state(&self, release: Release) -> Option<GateState> {
        let mut newest_first = self.states.iter().rev();
        let (_, state) = newest_first.find(|(since, _)| release.is_within(*since))?;
        Some(*state)
    }

    pub(super) fn is_on_by_default(&self, release: Release) -> bool {
        self.state(release).is_some_and(|state| state.is_on)
    }

    pub(super) fn is_in(&self, release: Release) -> bool {
        release.availability(self.lifetime) == Availability::Available
    }

    pub(super) fn can_be_switched(&self, release: Release) -> bool {
        self.is_in(release) && self.state(release).is_some_and(|state| !state.is_locked)
    }
}

#[cfg(test)]
mod tests {
    use super::{GATES, TABLE};

    #[test]
    fn every_row_is_read_and_they_are_sorted() {
        assert_eq!(GATES.len(), TABLE.lines().count());
        assert!(GATES.is_sorted_by_key(|gate| gate.name));
    }
}
