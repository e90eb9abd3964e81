//! What to do about a diagnostic.

use std::fmt;

/// Longer names are not misspellings of anything, and comparing them is slow.
const MAX_LENGTH: usize = 200;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Help {
    pub(crate) text: String,
    /// The word that was probably meant. An editor offers to put it in place of the mistake.
    pub(crate) replacement: Option<String>,
}

impl Help {
    /// "Did you mean".
    pub(crate) fn replace_with(word: &str) -> Self {
        Self {
            text: format!("did you mean `{word}`?"),
            replacement: Some(word.to_owned()),
        }
    }

    /// Suggests the candidate that `written` is most likely a misspelling of, if any is close.
    pub(crate) fn closest<'a>(
        written: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Option<Self> {
        let written = written.to_lowercase();
        if written.len() > MAX_LENGTH {
            return None;
        }
        let scored = candidates.into_iter().filter_map(|candidate| {
            Some((
                misspelling_distance(&written, &candidate.to_lowercase())?,
                candidate,
            ))
        });
        scored.min().map(|(_, best)| Self::replace_with(best))
    }

    /// With more to say after it.
    pub(crate) fn and(self, more: &str) -> Self {
        Self {
            text: format!("{} {more}", self.text),
            ..self
        }
    }
}

/// The number of edits between the two, unless they are too far apart to be one word.
fn misspelling_distance(written: &str, candidate: &str) -> Option<usize> {
    let distance = strsim::damerau_levenshtein(written, candidate);
    let shorter = written.len().min(candidate.len());
    let longer = written.len().max(candidate.len());
    // `imagePolicy` is four letters short of `imagePullPolicy`, but differs in no other way.
    let only_omits = shorter >= 4 && distance == longer - shorter && distance <= shorter;
    (distance <= shorter.div_ceil(3).min(longer / 2) || only_omits).then_some(distance)
}

impl From<String> for Help {
    fn from(text: String) -> Self {
        Self {
            text,
            replacement: None,
        }
    }
}

impl From<&str> for Help {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl fmt::Display for Help {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
