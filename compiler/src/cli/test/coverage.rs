//! Takes how often the tests reached each statement and branch, and gives a report for people.

use std::collections::BTreeMap;

use crate::cli::terminal::plain;
use crate::diagnostic::{Sources, Span};
use crate::project::{Build, Builds};
use crate::verify::{self, Mark};

type Coverage = BTreeMap<(Span, Mark), usize>;

/// In a fleet, each count is the lowest of any release.
pub(super) fn measure(builds: &Builds) -> Coverage {
    let mut counts = measure_one(&builds.oldest);
    for (point, count) in builds.later.iter().flat_map(measure_one) {
        let least = counts.entry(point).or_insert(count);
        *least = count.min(*least);
    }
    counts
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

pub(super) fn report(sources: &Sources, counts: &Coverage) -> String {
    let mut text = String::new();
    for ((span, mark), _) in counts.iter().filter(|(_, count)| **count == 0) {
        let missed = match mark {
            Mark::Branch(outcome) => format!("never {outcome}"),
            Mark::Statement => "never reached".to_owned(),
        };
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
