//! The value of `--kubernetes`.

use std::str::FromStr;

use super::Release;

/// The releases of a fleet in mid-upgrade, or just one. Policies are emitted for the oldest.
#[derive(Clone, Debug)]
pub(crate) struct Releases {
    pub(crate) oldest: Release,
    /// In order, and each once.
    pub(crate) later: Vec<Release>,
}

impl Releases {
    /// None if there are none.
    pub(crate) fn of(mut releases: Vec<Release>) -> Option<Self> {
        Release::sort(&mut releases);
        releases.dedup();
        let (oldest, later) = releases.split_first()?;
        Some(Self {
            oldest: *oldest,
            later: later.to_vec(),
        })
    }
}

impl FromStr for Releases {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let releases = text.split(',').map(|name| name.trim().parse());
        Self::of(releases.collect::<Result<_, _>>()?).ok_or_else(|| "name a release".to_owned())
    }
}
