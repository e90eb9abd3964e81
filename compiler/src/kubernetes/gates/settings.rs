//! The gates that a user says the cluster sets, read as kube-apiserver reads `--feature-gates`.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use super::table::{KnownGate, Maturity};
use super::{Gate, GateSet};
use crate::diagnostic::Help;
use crate::kubernetes::{Availability, Release};

/// Each sets all gates of one maturity that are not set by name.
const GROUPS: [(&str, Maturity); 2] = [("AllAlpha", Maturity::Alpha), ("AllBeta", Maturity::Beta)];

/// Whether each named gate is on. Every name is one that some release has.
#[derive(Clone, Debug, Default)]
pub(crate) struct GateSettings(BTreeMap<&'static str, bool>);

/// A setting with which a server would not start.
#[derive(Debug)]
pub(crate) struct BadGate {
    /// As it was written.
    pub(crate) name: String,
    pub(crate) message: String,
    pub(crate) help: Help,
}

impl BadGate {
    fn new(name: &str, message: String, help: impl Into<Help>) -> Self {
        Self {
            name: name.to_owned(),
            message,
            help: help.into(),
        }
    }
}

impl fmt::Display for BadGate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}; {}", self.message, self.help)
    }
}

impl std::error::Error for BadGate {}

fn all_names() -> impl Iterator<Item = &'static str> {
    let gates = KnownGate::all().iter().map(|gate| gate.name);
    gates.chain(GROUPS.map(|(name, _)| name))
}

fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}

impl GateSettings {
    pub(crate) fn set(&mut self, name: &str, is_on: bool) -> Result<(), BadGate> {
        let Some(known) = all_names().find(|known| *known == name) else {
            let help = Help::closest(name, all_names()).unwrap_or_else(|| {
                let [oldest, newest] = [Release::OLDEST, Release::NEWEST];
                format!("admitc knows the gates of Kubernetes {oldest} to {newest}").into()
            });
            let message = format!("there is no feature gate `{name}`");
            return Err(BadGate::new(name, message, help));
        };
        self.0.insert(known, is_on);
        Ok(())
    }

    /// The other's settings win, gate by gate.
    pub(crate) fn extend(&mut self, other: &Self) {
        self.0.extend(&other.0);
    }

    pub(crate) fn names(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// What they make of the gate, if anything. They cannot move one that is locked or missing.
    fn wish(&self, gate: &KnownGate, release: Release) -> Option<bool> {
        if !gate.can_be_switched(release) {
            return None;
        }
        let maturity = gate.state(release)?.maturity;
        let group = GROUPS.iter().find(|(_, of)| *of == maturity);
        let by_group = group.and_then(|(name, _)| self.0.get(name));
        self.0.get(gate.name).or(by_group).copied()
    }

    fn switches(&self, gate: &KnownGate, release: Release) -> bool {
        self.wish(gate, release)
            .is_some_and(|is_on| is_on != gate.is_on_by_default(release))
    }

    /// The gates that they move off the release's default.
    pub(in crate::kubernetes) fn switched(&self, release: Release) -> GateSet {
        if self.is_empty() {
            return GateSet::EMPTY;
        }
        let gates = Gate::ALL.iter().copied();
        gates
            .filter(|gate| {
                gate.known()
                    .is_some_and(|known| self.switches(known, release))
            })
            .collect()
    }

    /// The gates that they move off a default, and of which admitc's answers take no account.
    pub(crate) fn unmodelled(&self, releases: &[Release]) -> Vec<&'static str> {
        if self.is_empty() {
            return Vec::new();
        }
        let is_unmodelled = |known: &KnownGate, release: Release| {
            // admitc runs mutating policies whatever their gate says.
            if known.name == Gate::MutatingAdmissionPolicy.name() {
                return self.wish(known, release) == Some(false);
            }
            self.switches(known, release) && !Gate::ALL.iter().any(|gate| gate.name() == known.name)
        };
        let gates = KnownGate::all().iter();
        gates
            .filter(|known| releases.iter().any(|each| is_unmodelled(known, *each)))
            .map(|known| known.name)
            .collect()
    }

    /// Refuses a setting that none of the releases takes, or that one of them fixes the other way.
    /// In a fleet of several, a gate is for those that have it.
    pub(crate) fn check(&self, releases: &[Release]) -> Result<(), BadGate> {
        for (name, &is_on) in &self.0 {
            // The others are groups.
            let Some(gate) = KnownGate::named(name) else {
                continue;
            };
            let is_taken = releases.iter().any(|release| gate.is_in(*release));
            for &release in releases {
                let state = gate.state(release);
                let is_opposed = state.is_some_and(|state| state.is_on != is_on);
                let reason = match release.availability(gate.lifetime) {
                    Availability::ArrivesIn(first) if !is_taken => {
                        format!("has no feature gate `{name}`, which arrives in {first}")
                    }
                    Availability::GoneAfter(last) if !is_taken || is_opposed => {
                        format!("has no feature gate `{name}`, which is gone after {last}")
                    }
                    Availability::Available if is_opposed && !gate.can_be_switched(release) => {
                        format!("locks the feature gate `{name}` {}", on_or_off(!is_on))
                    }
                    _ => continue,
                };
                let help =
                    format!("remove it, since a server of {release} would not start with it");
                let message = format!("Kubernetes {release} {reason}");
                return Err(BadGate::new(name, message, help));
            }
        }
        Ok(())
    }

    /// Without the gates whose names a server of this release does not take.
    pub(crate) fn known_to(&self, release: Release) -> Self {
        let mut known = self.clone();
        known
            .0
            .retain(|name, _| KnownGate::named(name).is_none_or(|gate| gate.is_in(release)));
        known
    }
}

/// The spellings of Go's `strconv.ParseBool`.
fn truth(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "TRUE" | "True" => Some(true),
        "0" | "f" | "F" | "false" | "FALSE" | "False" => Some(false),
        _ => None,
    }
}

/// Refuses what comes along when the value is pasted from a manifest or a command line.
fn check_pasted(text: &str) -> Result<(), BadGate> {
    let help = if text.contains("feature-gates") {
        "give only the flag's value, without `--feature-gates=`"
    } else if text.starts_with('-') {
        "give the gates before the next flag, as in `--feature-gates NAME=true`"
    } else if text.contains(['"', '\'']) {
        "leave out the quotes that are part of the value"
    } else if text.split(',').any(|item| item.matches('=').count() > 1) {
        "put commas between the gates, as in `NAME=true,OTHER=false`"
    } else {
        return Ok(());
    };
    let message = "this is no list of feature gates".to_owned();
    Err(BadGate::new(text, message, help))
}

impl FromStr for GateSettings {
    type Err = BadGate;

    fn from_str(text: &str) -> Result<Self, BadGate> {
        check_pasted(text)?;
        let mut settings = Self::default();
        for item in text.split(',').filter(|item| !item.trim().is_empty()) {
            let (name, value) = item.split_once('=').unwrap_or((item, ""));
            // The server lets a name say which of its components the gate is for.
            let name = name.trim().trim_start_matches("kube:");
            let Some(is_on) = truth(value.trim()) else {
                let message = format!("`{item}` sets no feature gate");
                let help = format!("write `{name}=true` or `{name}=false`");
                return Err(BadGate::new(name, message, help));
            };
            settings.set(name, is_on)?;
        }
        Ok(settings)
    }
}

/// As the value of `--feature-gates`.
impl fmt::Display for GateSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = self.0.iter().map(|(name, is_on)| format!("{name}={is_on}"));
        f.write_str(&items.collect::<Vec<_>>().join(","))
    }
}
