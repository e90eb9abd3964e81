//! Text that names the release it is about. The name is kept apart from the words, so that a fleet
//! can tell that two releases say the same without reading what they say.

use std::borrow::Borrow;
use std::fmt::{self, Display};
use std::hash::{Hash, Hasher};

/// The words on each side of a name such as `Kubernetes 1.34`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ReleaseSentence {
    before: String,
    after: String,
}

impl ReleaseSentence {
    pub(crate) fn new(before: impl Into<String>, after: impl Into<String>) -> Self {
        Self {
            before: before.into(),
            after: after.into(),
        }
    }

    pub(crate) fn about(&self, release: impl Display) -> String {
        format!("{}Kubernetes {release}{}", self.before, self.after)
    }

    pub(crate) fn about_each(&self, releases: impl Display) -> String {
        format!("{}each of Kubernetes {releases}{}", self.before, self.after)
    }
}

/// What admitc has to say about an answer. It compares as its text does.
#[derive(Clone, Debug)]
pub(crate) struct Note {
    pub(crate) text: String,
    /// What the text was made from, if it names the release that gave the answer.
    pub(crate) sentence: Option<ReleaseSentence>,
}

impl Note {
    pub(crate) fn about(release: impl Display, sentence: ReleaseSentence) -> Self {
        Self {
            text: sentence.about(release),
            sentence: Some(sentence),
        }
    }
}

impl From<String> for Note {
    fn from(text: String) -> Self {
        Self {
            text,
            sentence: None,
        }
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Borrow<str> for Note {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Note {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Note {}

impl Hash for Note {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}
