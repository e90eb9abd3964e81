//! Random programs, with comments and line breaks anywhere: formatting settles, and keeps meaning
//! and comments.

use fastrand::Rng;

use super::bench::catalog;
use super::programs::{program, project_of, seeds_of_all_forms, with_deep_stacks};
use super::scaled;
use crate::diagnostic::{Code, FileId};
use crate::format::format;
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::project::Depth;
use crate::syntax::{self, CstNode};

/// `#` stands for a comment's text.
const GAPS: [&str; 6] = ["\n", "\n\n\n", "\t", " // #\n", "\n// #\n", "\n\n// #\n\n"];

/// The same tokens with other space between them, and the comments in that space.
fn scattered(text: &str, rng: &mut Rng) -> (String, Vec<String>) {
    let rarity = rng.usize(3..60);
    let mut result = String::new();
    let mut comments = Vec::new();
    for token in syntax::concrete(text).iter().flat_map(CstNode::tokens) {
        let gap = match rng.usize(..rarity) {
            0 => rng.choice(GAPS).unwrap(),
            _ => " ",
        };
        let comment = format!("note {} é", comments.len());
        result += &text[token.range.clone()];
        result += &gap.replace('#', &comment);
        if gap.contains('#') {
            comments.push(comment);
        }
    }
    (result, comments)
}

fn compiled(text: &str, catalog: &Catalog) -> (Vec<Value>, Vec<Code>) {
    let project = project_of(text, catalog);
    let build = project.build(Depth::Emit);
    let codes = build.diagnostics.iter().map(|found| found.code).collect();
    (build.objects(&project), codes)
}

fn check(seed: usize, catalog: &Catalog) {
    let plain = program(seed);
    let (text, comments) = scattered(&plain, &mut Rng::with_seed(seed as u64));
    let once = format(FileId::default(), &text)
        .unwrap_or_else(|errors| panic!("{}\n{text}", errors[0].message));
    assert_eq!(format(FileId::default(), &once).ok().as_ref(), Some(&once));
    let kept: Vec<&str> = once
        .lines()
        .filter_map(|line| Some(line.split_once("// ")?.1))
        .collect();
    assert_eq!(kept, comments, "{once}");
    assert!(
        compiled(&once, catalog) == compiled(&plain, catalog),
        "{once}"
    );
}

#[test]
fn formatting_settles_and_keeps_meaning_and_comments() {
    let catalog = catalog();
    with_deep_stacks(|| {
        for seed in seeds_of_all_forms(scaled(100)) {
            check(seed, &catalog);
        }
    });
}
