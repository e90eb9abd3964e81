//! What to do about a diagnostic.

use std::fmt;

/// Longer names are not misspellings of anything, and comparing them is slow.
const MAX_LENGTH: usize = 200;
/// Or many mistakes among many names would take quadratic time.
const MAX_CANDIDATES: usize = 2000;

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
        let letters = Letters::of(&written);
        let mut best: Option<(usize, &str)> = None;
        for candidate in candidates.into_iter().take(MAX_CANDIDATES) {
            if candidate.len() > 2 * MAX_LENGTH {
                continue;
            }
            let lowercase = candidate.to_lowercase();
            let least = letters.least_distance(Letters::of(&lowercase));
            if !is_misspelling(&written, &lowercase, least)
                || best.is_some_and(|best| best <= (least, candidate))
            {
                continue;
            }
            let distance = strsim::damerau_levenshtein(&written, &lowercase);
            if is_misspelling(&written, &lowercase, distance)
                && best.is_none_or(|best| (distance, candidate) < best)
            {
                best = Some((distance, candidate));
            }
        }
        best.map(|(_, best)| Self::replace_with(best))
    }

    /// With more to say after it.
    pub(crate) fn and(self, more: &str) -> Self {
        Self {
            text: format!("{} {more}", self.text),
            ..self
        }
    }
}

/// Whether so few edits between the two make them one word.
fn is_misspelling(written: &str, candidate: &str, distance: usize) -> bool {
    let shorter = written.len().min(candidate.len());
    let longer = written.len().max(candidate.len());
    // `imagePolicy` is four letters short of `imagePullPolicy`, but differs in no other way.
    let only_omits = shorter >= 4 && distance == longer - shorter && distance <= shorter;
    distance <= shorter.div_ceil(3).min(longer / 2) || only_omits
}

/// Rules most candidates out, far sooner than their edit distance would.
#[derive(Clone, Copy)]
struct Letters {
    count: usize,
    /// A bit for each one that occurs.
    seen: u128,
}

impl Letters {
    fn of(word: &str) -> Self {
        let mut letters = Self { count: 0, seen: 0 };
        for letter in word.chars() {
            letters.count += 1;
            letters.seen |= 1 << (u32::from(letter) % u128::BITS);
        }
        letters
    }

    /// One edit adds at most one letter, and takes at most one away.
    fn least_distance(self, other: Self) -> usize {
        let lost = (self.seen & !other.seen).count_ones();
        let gained = (other.seen & !self.seen).count_ones();
        (lost.max(gained) as usize).max(self.count.abs_diff(other.count))
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortcuts_pick_what_comparing_all_would() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut suggested = 0;
        for _ in 0..2000 {
            let [written, candidates @ ..]: [String; 12] = std::array::from_fn(|_| {
                (0..rng.usize(..12)).map(|_| rng.char('a'..='f')).collect()
            });
            let scored = candidates.iter().filter_map(|candidate| {
                let distance = strsim::damerau_levenshtein(&written, candidate);
                is_misspelling(&written, candidate, distance).then_some((distance, candidate))
            });
            let expected = scored.min().map(|(_, best)| Help::replace_with(best));
            suggested += usize::from(expected.is_some());
            let found = Help::closest(&written, candidates.iter().map(String::as_str));
            assert_eq!(found, expected);
        }
        assert!(suggested > 200, "{suggested}");
    }
}
