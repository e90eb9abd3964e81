//! Takes a seed, and gives the text of a file with one policy.

use std::sync::LazyLock;

use crate::internal_tests::grammar::Grammar;

macro_rules! family {
    ($file:literal) => {
        concat!(include_str!("../grammars/rules.txt"), include_str!($file))
    };
}

pub(crate) const GRAMMARS: [&str; 4] = [
    family!("../grammars/pods.txt"),
    family!("../grammars/widgets.txt"),
    family!("../grammars/replicas.txt"),
    family!("../grammars/metadata.txt"),
];

/// Positions in `GRAMMARS`. The first two have most of the statements, so they get more turns.
const TURNS: [usize; 8] = [0, 1, 2, 0, 1, 3, 0, 1];

static LOADED: LazyLock<[Grammar; 4]> =
    LazyLock::new(|| GRAMMARS.map(|text| Grammar::new(text, 0)));

static COPIES: LazyLock<Grammar> =
    LazyLock::new(|| Grammar::new(include_str!("../grammars/copies.txt"), 0));

pub(super) fn grammar_of(seed: usize) -> usize {
    TURNS[seed % TURNS.len()]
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
    let depth = 6 + seed / TURNS.len() % 5;
    let mut grammar = grammar.seeded(seed as u64);
    let policy = grammar.expand("policy", depth);
    let namespace = namespace(seed);
    format!(
        "fn pair(a, b) = (a ?? \"none\") + b\n\
         policy p{seed} {{\n  \
           select namespaces \"kubernetes.io/metadata.name={namespace}\" reinvoke never\n  \
           {policy}\n\
         }}\n"
    )
}
