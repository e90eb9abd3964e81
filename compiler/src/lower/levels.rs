//! What settings say about how strictly one policy is enforced.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::kubernetes::ValidationAction;
use crate::object::Str;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Level {
    On(ValidationAction),
    Off,
}

impl FromStr for Level {
    /// The help.
    type Err = &'static str;

    fn from_str(word: &str) -> Result<Self, Self::Err> {
        Ok(match word {
            "deny" => Self::On(ValidationAction::Deny),
            "warn" => Self::On(ValidationAction::Warn),
            "audit" => Self::On(ValidationAction::Audit),
            "off" => Self::Off,
            _ => return Err("a level is `deny`, `warn`, `audit` or `off`"),
        })
    }
}

/// By default, all is as the source says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PolicyLevels {
    pub(crate) skips_writes: bool,
    /// For all that is not in `rules`.
    pub(crate) validation: Option<Level>,
    /// Each of these gets a policy object of its own, whatever its level, so that a change of the
    /// level changes only a binding.
    pub(crate) rules: BTreeMap<Str, Level>,
}
