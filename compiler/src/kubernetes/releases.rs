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

    /// None if there are none.
    pub(crate) fn union(lists: &[Self]) -> Option<Self> {
        let mut releases = Vec::new();
        for list in lists {
            releases.push(list.oldest);
            releases.extend(&list.later);
        }
        Self::of(releases)
    }
}

/// One item of the list. It may be several, with something other than a comma between.
fn item(text: &str) -> Result<Release, String> {
    text.parse().map_err(|fault| {
        let words = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let words = words.flat_map(|word| word.split(".."));
        let named: Vec<&str> = words
            .filter(|word| word.parse::<Release>().is_ok())
            .collect();
        if named.len() < 2 {
            return fault;
        }
        format!(
            "name each release, with commas between, as in `{}`",
            named.join(",")
        )
    })
}

impl FromStr for Releases {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let releases = text.split(',').map(|name| item(name.trim()));
        Self::of(releases.collect::<Result<_, _>>()?).ok_or_else(|| "name a release".to_owned())
    }
}
