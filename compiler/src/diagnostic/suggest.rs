//! "Did you mean".

/// Longer names are not misspellings of anything, and comparing them is slow.
const MAX_LENGTH: usize = 200;

pub(crate) fn did_you_mean<'a>(
    written: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    let lower = Some(written.to_lowercase()).filter(|lower| lower.len() <= MAX_LENGTH)?;
    let scored = candidates.into_iter().filter_map(|candidate| {
        let other = candidate.to_lowercase();
        let distance = strsim::damerau_levenshtein(&lower, &other);
        let shorter = lower.len().min(other.len());
        // `imagePolicy` is four letters short of `imagePullPolicy`, but differs from it in no other way.
        let only_omits =
            shorter >= 4 && distance == lower.len().abs_diff(other.len()) && distance <= shorter;
        (distance <= shorter.div_ceil(3).min(lower.len().max(other.len()) / 2) || only_omits)
            .then_some((distance, candidate))
    });
    scored
        .min()
        .map(|(_, best)| format!("did you mean `{best}`?"))
}
