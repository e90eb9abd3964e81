//! Reads the words with which the server or kubectl turns a request down.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Cause {
    /// A validation was false. It did not fail to run.
    Require,
    /// The server has yet to learn of a new CRD, or of a kind of params.
    NotReady,
    /// Someone else changed or deleted the object first.
    Overtaken,
    Other,
}

const POLICY_FAILURES: [&str; 4] = [
    "failed to configure",
    "resulted in error",
    "compilation error",
    "cost budget",
];

impl Cause {
    pub(super) fn of(words: &str) -> Self {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
        if says(&["There can be a delay", "not yet synced"]) {
            Self::NotReady
        } else if says(&["Operation cannot be fulfilled"]) {
            Self::Overtaken
        } else if says(&["ValidatingAdmissionPolicy '"]) && !says(&POLICY_FAILURES) {
            Self::Require
        } else {
            Self::Other
        }
    }
}
