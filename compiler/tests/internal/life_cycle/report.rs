//! Collects what went wrong, so that one run shows all of it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use super::refusal::Cause;
use super::specimen::Specimen;
use super::subject::{Origin, Subject};

/// Of those of one policy at one step.
const MAX_SHOWN: usize = 2;

#[derive(Default)]
pub(super) struct Report {
    /// By the subject's description.
    failures: RefCell<BTreeMap<String, Vec<Failure>>>,
    /// By step, how many requests were admitted, and how many a `require` refused.
    tally: RefCell<BTreeMap<&'static str, [usize; 2]>>,
    /// The subjects with an object that will never go, so that waiting for them is no use.
    stuck: RefCell<BTreeSet<String>>,
}

struct Failure {
    step: &'static str,
    detail: String,
}

/// Whether a `require` can have a reason to refuse a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Requires {
    MayRefuse,
    MustAdmit,
}

impl Report {
    pub(super) fn fail(&self, subject: &Subject, step: &'static str, detail: String) {
        let description = match &subject.origin {
            Origin::File(path) => path.clone(),
            Origin::Random { text, .. } => format!("random program {}\n{text}", subject.name),
        };
        let mut failures = self.failures.borrow_mut();
        let own = failures.entry(description).or_default();
        own.push(Failure { step, detail });
    }

    pub(super) fn fail_on(&self, specimen: &Specimen<'_>, step: &'static str, words: &str) {
        let detail = format!(
            "{} {} ({:?}, {:?}): {:.1500}\n    manifest: {}",
            specimen.kind(),
            specimen.name(),
            specimen.age,
            specimen.apply,
            words.replace('\n', "\n    "),
            specimen.manifest
        );
        self.fail(specimen.subject, step, detail);
    }

    pub(super) fn give_up(&self, subject: &Subject) {
        self.stuck.borrow_mut().insert(subject.name.clone());
    }

    pub(super) fn has_given_up(&self, subject: &Subject) -> bool {
        self.stuck.borrow().contains(&subject.name)
    }

    /// Notes the server's answer to one request.
    pub(super) fn judge(
        &self,
        specimen: &Specimen<'_>,
        step: &'static str,
        answer: &Result<(), String>,
        requires: Requires,
    ) {
        let mut tally = self.tally.borrow_mut();
        let [admitted, refused] = tally.entry(step).or_default();
        match answer {
            Ok(()) => *admitted += 1,
            Err(words) if requires == Requires::MayRefuse && Cause::of(words) == Cause::Require => {
                *refused += 1;
            }
            Err(words) => self.fail_on(specimen, step, words),
        }
    }

    /// A step at which `require`s refused most requests would have shown little.
    pub(super) fn assert_most_admitted(&self) {
        for (step, [admitted, refused]) in self.tally.borrow().iter() {
            let summary = format!("{step}: {admitted} admitted, {refused} refused by a `require`");
            println!("{summary}");
            assert!(admitted > refused, "{summary}");
        }
    }

    pub(super) fn assert_clean(&self, total: usize) {
        let failures = self.failures.borrow();
        let mut text = String::new();
        for (description, own) in failures.iter() {
            text += &format!("\n== {description}\n");
            for at_step in own.chunk_by(|a, b| a.step == b.step) {
                for Failure { step, detail } in at_step.iter().take(MAX_SHOWN) {
                    text += &format!("  [{step}] {detail}\n");
                }
                if at_step.len() > MAX_SHOWN {
                    text += &format!("  and {} more\n", at_step.len() - MAX_SHOWN);
                }
            }
        }
        let failed = failures.len();
        assert!(failed == 0, "{text}\n{failed} of {total} policies fail");
    }
}
