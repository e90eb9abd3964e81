//! What each release of a fleet answers to one request, and how those answers compare.

use crate::admission::{Cluster, Denial, Outcome, Request};
use crate::kubernetes::Release;

/// One release's.
pub(super) struct Answer {
    pub(super) release: Release,
    pub(super) outcome: Outcome,
    /// Under the policies of `--against`.
    pub(super) earlier: Option<Outcome>,
}

impl Answer {
    pub(super) fn new(
        release: Release,
        outcome: Outcome,
        earlier_cluster: Option<Cluster<'_>>,
        request: &Request,
    ) -> Self {
        Self {
            release,
            outcome,
            earlier: earlier_cluster.map(|cluster| cluster.admit_in(request, Default::default())),
        }
    }

    /// `--against` leaves out an outcome that is what it was under the earlier policies.
    pub(super) fn is_reported(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| {
            !earlier.agrees_with(&self.outcome)
                || earlier.warnings.is_empty() != self.outcome.warnings.is_empty()
        })
    }

    /// Whether one of the two can stand for both.
    pub(super) fn is_like(&self, other: &Answer) -> bool {
        let mut earlier = self.earlier.iter().zip(&other.earlier);
        self.is_reported() == other.is_reported()
            && difference(&self.outcome, &other.outcome).is_none()
            && earlier.all(|(mine, theirs)| difference(mine, theirs).is_none())
    }
}

/// What a later release does otherwise. Its own defaults are no difference.
pub(super) fn difference(oldest: &Outcome, later: &Outcome) -> Option<&'static str> {
    match (&oldest.denial, &later.denial) {
        (None, Some(_)) => Some("denies it"),
        (Some(_), None) => Some("admits it"),
        (Some(first), Some(second)) => {
            (!have_one_cause(first, second)).then_some("denies it for another reason")
        }
        (None, None) if oldest.patch() != later.patch() => Some("changes it otherwise"),
        (None, None) => (oldest.warnings != later.warnings).then_some("warns of it otherwise"),
    }
}

/// A policy's validations are told apart by their author's messages. The server's own words are
/// left out, since they vary with the release.
fn have_one_cause(first: &Denial, second: &Denial) -> bool {
    first.stage == second.stage
        && first.policy == second.policy
        && first.cause == second.cause
        && (first.cause.is_some() || first.policy_message() == second.policy_message())
}

/// A reported answer, which stands for those of the releases that are like it.
pub(super) struct SharedAnswer<'a> {
    pub(super) answer: &'a Answer,
    /// Empty if it is the whole fleet's.
    pub(super) releases: Vec<Release>,
}

pub(super) struct Answers {
    pub(super) oldest: Answer,
    pub(super) later: Vec<Answer>,
}

impl Answers {
    /// Oldest first.
    pub(super) fn reported(&self) -> impl Iterator<Item = &Answer> {
        let all = std::iter::once(&self.oldest).chain(&self.later);
        all.filter(|answer| answer.is_reported())
    }

    pub(super) fn unlike_oldest(&self) -> impl Iterator<Item = &Answer> {
        self.later
            .iter()
            .filter(|answer| !self.oldest.is_like(answer))
    }

    /// Each reported answer once.
    pub(super) fn distinct(&self) -> Vec<SharedAnswer<'_>> {
        let mut all: Vec<SharedAnswer<'_>> = Vec::new();
        for answer in self.reported() {
            match all.iter_mut().find(|shared| shared.answer.is_like(answer)) {
                Some(shared) => shared.releases.push(answer.release),
                None => all.push(SharedAnswer {
                    answer,
                    releases: vec![answer.release],
                }),
            }
        }
        for shared in &mut all {
            if shared.releases.len() > self.later.len() {
                shared.releases.clear();
            }
        }
        all
    }
}
