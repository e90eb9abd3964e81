//! What each release of a fleet answers to one request, and how those answers compare.

use crate::admission::{Denial, Outcome};
use crate::kubernetes::Release;
use crate::verify::{Inquiry, RuleViolation};

/// An outcome, with its violations as the source tells them.
#[derive(Default)]
pub(super) struct Judged {
    outcome: Outcome,
    pub(super) violations: Vec<RuleViolation>,
}

impl std::ops::Deref for Judged {
    type Target = Outcome;

    fn deref(&self) -> &Outcome {
        &self.outcome
    }
}

impl Judged {
    pub(super) fn new(inquiry: Inquiry<'_>, outcome: Outcome) -> Self {
        Self {
            violations: inquiry.violations(&outcome),
            outcome,
        }
    }

    /// Without looking for other answers in other orders.
    pub(super) fn once(inquiry: Inquiry<'_>) -> Self {
        let outcome = inquiry
            .cluster
            .admit_in(inquiry.request, Default::default());
        Self::new(inquiry, outcome)
    }

    /// Its violations that `other` has nothing for. They are paired one to one, and one that is
    /// only worded or named otherwise is the same.
    pub(super) fn violations_beyond(&self, other: &Judged) -> Vec<&RuleViolation> {
        let mut own = Vec::from_iter(&self.violations);
        let mut theirs = Vec::from_iter(&other.violations);
        let likenesses: [fn(&RuleViolation, &RuleViolation) -> bool; 3] = [
            |a, b| a.message == b.message,
            |a, b| a.policy == b.policy && a.rule.is_some() && a.rule == b.rule,
            |a, b| a.policy == b.policy && (a.rule.is_none() || b.rule.is_none()),
        ];
        for is_like in likenesses {
            own.retain(|mine| {
                let mut all = theirs.iter();
                let found = all.position(|it| it.level == mine.level && is_like(mine, it));
                found.map(|position| theirs.remove(position)).is_none()
            });
        }
        own
    }
}

/// One release's.
pub(super) struct Answer {
    pub(super) release: Release,
    pub(super) outcome: Judged,
    /// Under the policies of `--against`.
    pub(super) earlier: Option<Judged>,
}

impl Answer {
    /// `--against` leaves out an outcome that is what it was under the earlier policies.
    pub(super) fn is_reported(&self) -> bool {
        self.earlier.as_ref().is_none_or(|earlier| {
            !earlier.agrees_with(&self.outcome)
                || earlier.warnings.is_empty() != self.outcome.warnings.is_empty()
                || !earlier.violations_beyond(&self.outcome).is_empty()
                || !self.outcome.violations_beyond(earlier).is_empty()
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
