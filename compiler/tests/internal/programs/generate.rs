//! Takes a seed, and gives the text of a file with one policy.
//!
//! The seeds are in ranges, and each range has its own grammars.

use std::ops::Range;
use std::sync::LazyLock;

use crate::internal_tests::grammar::Grammar;

macro_rules! family {
    ($($file:literal),+) => {
        concat!($(include_str!(concat!("../grammars/", $file, ".txt"))),+)
    };
}

pub(crate) const GRAMMARS: [&str; 7] = [
    family!("rules", "one-policy", "pods"),
    family!("rules", "one-policy", "widgets"),
    family!("rules", "one-policy", "replicas"),
    family!("rules", "one-policy", "metadata"),
    family!("rules", "pods", "rollout", "rollout-pods"),
    family!("rules", "widgets", "rollout", "rollout-widgets"),
    family!("rules", "one-policy", "widgets", "reordering"),
];

const SEEDS_PER_RANGE: usize = 100_000_000;

#[derive(Clone, Copy)]
pub(super) enum Forms {
    Core,
    /// Exceptions, named rules, `allow existing`, blocks, `merge` and the like.
    Rollout,
    /// The list functions that need Kubernetes 1.35.
    Reordering,
}

impl Forms {
    pub(super) fn seeds(self, count: usize) -> Range<usize> {
        let first = self as usize * SEEDS_PER_RANGE;
        first..first + count
    }
}

/// For each range, positions in `GRAMMARS`. Those with most of the statements get more turns.
const TURNS: [[usize; 8]; 3] = [[0, 1, 2, 0, 1, 3, 0, 1], [4, 5, 4, 4, 5, 4, 5, 4], [6; 8]];

static LOADED: LazyLock<[Grammar; 7]> =
    LazyLock::new(|| GRAMMARS.map(|text| Grammar::new(text, 0)));

static COPIES: LazyLock<Grammar> =
    LazyLock::new(|| Grammar::new(family!("one-policy", "copies"), 0));

/// So many of each range that every release can compile.
pub(crate) fn seeds_of_all_forms(count: usize) -> impl Iterator<Item = usize> {
    Forms::Core.seeds(count).chain(Forms::Rollout.seeds(count))
}

pub(super) fn grammar_of(seed: usize) -> usize {
    let turns = TURNS[seed / SEEDS_PER_RANGE];
    turns[seed % turns.len()]
}

/// Each policy selects a namespace of its own, so that many can share a server.
pub(super) fn namespace(seed: usize) -> String {
    format!("n{seed}")
}

pub(crate) fn program(seed: usize) -> String {
    expanded(&LOADED[grammar_of(seed)], seed)
}

/// One that copies and compares lists, maps and structs. It needs params.
pub(super) fn copying_program(seed: usize) -> String {
    expanded(&COPIES, seed)
}

fn expanded(grammar: &Grammar, seed: usize) -> String {
    let depth = 7 + seed / 8 % 5;
    let head = "policy POLICY {\n  \
                select namespaces \"kubernetes.io/metadata.name=NAMESPACE\" reinvoke never\n ";
    let file = grammar.seeded(seed as u64).expand("file", depth);
    let file = file
        .replace("HEAD", head)
        .replace("POLICY", &format!("p{seed}"))
        .replace("NAMESPACE", &namespace(seed));
    format!("fn pair(a, b) = (a ?? \"none\") + b\n{file}\n")
}
