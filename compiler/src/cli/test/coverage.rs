//! Takes how often the tests reached each statement and branch, and gives a report for people.

use std::collections::BTreeMap;

use crate::cli::terminal::plain;
use crate::diagnostic::{Sources, Span};
use crate::kubernetes::Release;
use crate::project::{Build, Builds, listed};
use crate::verify::{self, Mark};

type Coverage = BTreeMap<(Span, Mark), usize>;

pub(super) struct Measured {
    /// In a fleet, each count is the lowest of any release.
    pub(super) counts: Coverage,
    /// The releases that miss a point, unless all do.
    missed_on: BTreeMap<(Span, Mark), Vec<Release>>,
}

pub(super) fn measure(builds: &Builds) -> Measured {
    let mut counts = Coverage::new();
    let mut missed_on: BTreeMap<_, Vec<Release>> = BTreeMap::new();
    for build in builds.iter() {
        for (point, count) in measure_one(build) {
            let least = counts.entry(point).or_insert(count);
            *least = count.min(*least);
            if count == 0 {
                missed_on.entry(point).or_default().push(build.release);
            }
        }
    }
    missed_on.retain(|_, releases| releases.len() < builds.iter().count());
    Measured { counts, missed_on }
}

fn measure_one(build: &Build) -> Coverage {
    verify::coverage(&build.compiled, &build.suites, &build.tests)
}

fn reached(counts: &Coverage) -> usize {
    counts.values().filter(|count| **count > 0).count()
}

/// Rounded down to a tenth, so that only full coverage shows as 100.
pub(super) fn percent(counts: &Coverage) -> f64 {
    if counts.is_empty() {
        return 100.0;
    }
    (1000 * reached(counts) / counts.len()) as f64 / 10.0
}

pub(super) fn report(sources: &Sources, measured: &Measured) -> String {
    let counts = &measured.counts;
    let mut text = String::new();
    for ((span, mark), _) in counts.iter().filter(|(_, count)| **count == 0) {
        let mut missed = match mark {
            Mark::Branch(outcome) => format!("never {outcome}"),
            Mark::Statement => "never reached".to_owned(),
        };
        if let Some(releases) = measured.missed_on.get(&(*span, *mark)) {
            missed += &format!(" on Kubernetes {}", listed(releases));
        }
        let first_line = sources.excerpt(*span).lines().next().unwrap_or_default();
        text += &format!(
            "{}:{}: {missed}: {:.100}\n",
            plain(sources.name(span.file)),
            sources.line(*span),
            plain(first_line)
        );
    }
    text + &format!(
        "coverage: {}% ({} of {} statements and branches)\n",
        percent(counts),
        reached(counts),
        counts.len()
    )
}
