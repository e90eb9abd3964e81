use std::fmt;
use std::str::FromStr;

/// The Kubernetes release that policies are written for, such as `1.36`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(u8);

impl Release {
    /// Emitted CEL stays within what this release accepts.
    pub(crate) const OLDEST: Self = Self(34);
    pub(crate) const NEWEST: Self = Self(37);

    pub(crate) fn minor(self) -> u8 {
        self.0
    }
}

impl Default for Release {
    fn default() -> Self {
        Self(36)
    }
}

impl FromStr for Release {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts: Result<Vec<u8>, _> = text
            .trim_start_matches('v')
            .split('.')
            .map(str::parse)
            .collect();
        match parts.as_deref() {
            Ok([1, minor] | [1, minor, _]) if (Self::OLDEST.0..=Self::NEWEST.0).contains(minor) => {
                Ok(Self(*minor))
            }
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
        write!(f, "1.{}", self.0)
    }
}
