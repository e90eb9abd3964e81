//! What tells one Kubernetes release from another. No other module sees a version's number.

use std::fmt;
use std::str::FromStr;

use super::gates::{Gate, GateSet, GateSettings};

/// A Kubernetes release, such as `1.36`, with the feature gates that its cluster sets. It has no
/// order: ask it for a [`Feature`] or a [`Gate`] instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Release {
    minor: u8,
    /// The gates that are not at their default.
    switched: GateSet,
}

/// Behaviour that only some releases have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    /// New policies may call `flatten`, `sort`, `sortBy`, `distinct`, `reverse`, `slice` and
    /// `lists.range`.
    ExtendedListFunctions,
    /// An apply configuration tolerates repeated keys in the incoming object.
    RepeatedKeysInApply,
    /// A ResourceSlice without devices lacks the field. Before, it had null or an empty list.
    EmptyDevicesOmitted,
    /// A new Pod keeps the `qosClass` that it was sent with, though the rest of its status goes.
    SentQosClassKept,
    /// A JSON patch's `test` without a value passes on a missing field, and no longer crashes.
    TestForAbsence,
    /// A JSON patch that replaces the whole object with a scalar fails, and is no longer ignored.
    CheckedWholeReplace,
    /// Mutating policies are served as `v1`.
    StableMutatingPolicies,
    /// An `Object{…}` inside a list or map crashes a JSON patch in none of its patch releases.
    NestedObjectsInPatch,
    /// Expressions get built-in objects as wrappers round Go values, and not as JSON.
    ReflectedValues,
    /// A field of an `Object{…}` converts any list or map, member by member.
    DeepObjectFields,
    /// A custom resource whose metadata a patch left undecodable is refused, and no longer mended.
    DecodedCustomMetadata,
    /// A field's name may stand in backticks.
    QuotedFieldNames,
    /// A macro's variable hides the dotted names that start with it, and `.name` reaches past it.
    ScopedNames,
    /// `or` and `orValue` fail on a value that is no optional.
    FallbackNeedsOptional,
    /// `indexOf` and `lastIndexOf` check their offset when they look for the empty string too.
    BoundedEmptySearch,
    /// When they run, those two take a receiver of open type for a string, and not for a list.
    StringSearchFirst,
    /// `lists.range` fails on a size that is negative or over a million.
    CheckedRangeSize,
    /// `startsWith` and `endsWith` cost by the length of their argument, and not of the text.
    AffixCostByAffix,
    /// `add` and `sub` change a quantity that is not held in 64 bits.
    SumsChangeTheirOperand,
}

impl Feature {
    /// The first release that has it, of those that admitc knows.
    pub(crate) fn first_release(self) -> Release {
        Release::new(self.lifetime().first.max(Release::OLDEST.minor))
    }

    pub(crate) const fn lifetime(self) -> Lifetime {
        match self {
            Self::TestForAbsence
            | Self::CheckedWholeReplace
            | Self::ExtendedListFunctions
            | Self::RepeatedKeysInApply
            | Self::EmptyDevicesOmitted => Lifetime::since(35),
            Self::StableMutatingPolicies => Lifetime::since(36),
            Self::SumsChangeTheirOperand | Self::SentQosClassKept => Lifetime::between(0, 36),
            Self::NestedObjectsInPatch
            | Self::ReflectedValues
            | Self::DeepObjectFields
            | Self::DecodedCustomMetadata
            | Self::QuotedFieldNames
            | Self::ScopedNames
            | Self::FallbackNeedsOptional
            | Self::BoundedEmptySearch
            | Self::StringSearchFirst
            | Self::CheckedRangeSize
            | Self::AffixCostByAffix => Lifetime::since(37),
        }
    }
}

/// The releases that have some feature, kind or field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lifetime {
    first: u8,
    last: u8,
}

impl Lifetime {
    pub(crate) const ALWAYS: Self = Self::since(0);

    pub(super) const fn since(first: u8) -> Self {
        Self::between(first, u8::MAX)
    }

    pub(super) const fn between(first: u8, last: u8) -> Self {
        Self { first, last }
    }
}

/// How a release stands to a [`Lifetime`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Availability {
    Available,
    ArrivesIn(Release),
    GoneAfter(Release),
}

impl Release {
    /// Emitted CEL stays within what this release accepts.
    pub(crate) const OLDEST: Self = Self::new(34);
    pub(crate) const NEWEST: Self = Self::new(37);

    const fn new(minor: u8) -> Self {
        Self {
            minor,
            switched: GateSet::EMPTY,
        }
    }

    /// Oldest first.
    pub(super) fn sort(releases: &mut [Self]) {
        releases.sort_by_key(|release| release.minor);
    }

    /// From the `minor` of a server's `/version`, such as `34+`. It may be newer than we know.
    pub(crate) fn of_server(minor: &str) -> Option<Self> {
        let minor = minor.trim_end_matches('+').parse().ok()?;
        Some(Self::new(minor))
    }

    /// With these settings in place of any that it had. A gate that it lacks or locks stays as it
    /// is: [`GateSettings::check`] tells the user.
    pub(crate) fn with_gates(self, settings: &GateSettings) -> Self {
        Self {
            switched: settings.switched(self),
            ..self
        }
    }

    /// A gate is off before it arrives, and stays as it last was once it is removed.
    pub(crate) fn enables(self, gate: Gate) -> bool {
        gate.is_on_by_default(self) != self.switched.contains(gate)
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        self.is_within(feature.lifetime())
    }

    pub(crate) fn is_within(self, lifetime: Lifetime) -> bool {
        (lifetime.first..=lifetime.last).contains(&self.minor)
    }

    pub(crate) fn availability(self, Lifetime { first, last }: Lifetime) -> Availability {
        if self.minor < first {
            Availability::ArrivesIn(Self::new(first))
        } else if self.minor > last {
            Availability::GoneAfter(Self::new(last))
        } else {
            Availability::Available
        }
    }

    /// The `apiVersion` of mutating policies and their bindings.
    pub(crate) fn mutating_policy_api(self) -> &'static str {
        if self.has(Feature::StableMutatingPolicies) {
            "admissionregistration.k8s.io/v1"
        } else {
            "admissionregistration.k8s.io/v1beta1"
        }
    }
}

impl Default for Release {
    fn default() -> Self {
        Self::new(36)
    }
}

/// A server's full version may end in its vendor's build, as in `v1.37.0-eks-123`. A second version
/// there would make it a range.
fn without_vendor(text: &str) -> &str {
    let Some((version, build)) = text.split_once(['-', '+']) else {
        return text;
    };
    let is_full = version.split('.').count() == 3;
    let is_version = build.trim_start_matches('v').starts_with("1.");
    let is_one_word = build
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || ".+-".contains(c));
    if is_full && is_one_word && !is_version {
        version
    } else {
        text
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers = without_vendor(text)
            .trim_start_matches('v')
            .split('.')
            .map(str::parse);
        let known = Self::OLDEST.minor..=Self::NEWEST.minor;
        match numbers.collect::<Result<Vec<u8>, _>>().as_deref() {
            Ok([1, minor] | [1, minor, _]) if known.contains(minor) => Ok(Self::new(*minor)),
            _ => Err(format!(
                "admitc knows Kubernetes {} to {}",
                Self::OLDEST,
                Self::NEWEST
            )),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "1.{}", self.minor)
    }
}
