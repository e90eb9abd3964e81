//! The releases of which there is no server to install, held to their own policy plugins. The Go
//! program in `compiler/tests/judge` runs those, and `ADMITC_JUDGES` is the folder of its builds.

mod compare;
mod corpus;
mod process;
mod static_manifests;
mod written;

pub(super) use compare::{Judge, Tally, neighbours};

use crate::kubernetes::Release;

const RELEASES: [&str; 3] = ["1.35", "1.36", "1.37"];

/// Runs a test with each release's judge, or with the one that `ADMITC_KUBERNETES` names. Each has a
/// seed of its own.
pub(super) fn for_each(test: impl Fn(&mut Judge, u64)) {
    let only = std::env::var("ADMITC_KUBERNETES").ok();
    for (seed, release) in (2..).zip(RELEASES) {
        if only.as_ref().is_none_or(|only| only == release) {
            println!("Kubernetes {release}:");
            test(&mut Judge::start(release.parse().unwrap()), seed);
        }
    }
}

#[test]
fn the_newest_release_has_a_judge() {
    assert!(RELEASES.contains(&Release::NEWEST.to_string().as_str()));
}
