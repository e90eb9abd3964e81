//! Names a match condition after what it tests, so that the server's messages lead to the source.

use crate::ir::ConditionClause;
use crate::object::Str;
use crate::syntax;

/// The server takes 63, and a repeated name gets a number.
const MAX_LENGTH: usize = 58;
/// Each before any that it starts with.
const OPERATOR_WORDS: [(&str, &str); 10] = [
    ("==", " is "),
    ("!=", " is not "),
    ("<=", " at most "),
    (">=", " at least "),
    ("<", " below "),
    (">", " above "),
    ("&&", " and "),
    ("||", " or "),
    ("??", " or else "),
    ("!", " not "),
];

/// Such as `unless-oncall-in-request.userInfo.groups`. It is none of `taken`.
pub(super) fn condition_name(keyword: &str, test: &syntax::Expr, taken: &[ConditionClause]) -> Str {
    let spoken = OPERATOR_WORDS
        .iter()
        .fold(test.to_string(), |text, (symbol, word)| {
            text.replace(symbol, word)
        });
    let words = spoken.split(|c: char| !c.is_ascii_alphanumeric() && c != '.');
    let words = words.map(|word| word.trim_matches('.'));
    let mut stem = keyword.to_owned();
    for word in words.filter(|word| !word.is_empty()) {
        let room = MAX_LENGTH.saturating_sub(stem.len() + 1);
        if word.len() <= room {
            stem.extend(["-", word]);
            continue;
        }
        // The end of a path says the most.
        let mut ends = word
            .match_indices('.')
            .map(|(dot, _)| word.split_at(dot + 1).1);
        match ends.find(|end| end.len() <= room) {
            Some(end) => stem.extend(["-", end]),
            None => break,
        }
    }
    let mut name = stem.clone();
    let mut number = 1;
    while taken.iter().any(|known| known.name == name) {
        number += 1;
        name = format!("{stem}-{number}");
    }
    name.into()
}
