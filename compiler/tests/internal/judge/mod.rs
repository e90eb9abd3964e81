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
    let mut judged: Vec<(u64, Release)> = (2..).zip(releases()).collect();
    if let Ok(only) = std::env::var("ADMITC_KUBERNETES") {
        judged.retain(|(_, release)| Ok(*release) == only.parse());
        assert!(!judged.is_empty(), "{only} has no judge");
    }
    for (seed, release) in judged {
        println!("Kubernetes {release}:");
        test(&mut Judge::start(release), seed);
    }
}

fn releases() -> [Release; RELEASES.len()] {
    RELEASES.map(|text| text.parse().unwrap())
}

#[test]
fn the_newest_release_has_a_judge() {
    assert!(releases().contains(&Release::NEWEST));
}
