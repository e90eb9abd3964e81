//! Random programs, with comments and line breaks anywhere: formatting settles, and keeps meaning and comments.

use super::bench::catalog;
use super::grammar::Grammar;
use super::programs::{GRAMMARS, with_deep_stacks};
use super::scaled;
use crate::diagnostic::FileId;
use crate::format::format;
use crate::project::{Depth, Project};
use crate::syntax::{self, CstNode};

/// The same tokens with other space between them, and the number of comments in that space.
fn scattered(text: &str, rng: &mut fastrand::Rng) -> (String, usize) {
    let (items, rarity) = (syntax::concrete(text), rng.usize(3..60));
    let (mut result, mut comments) = (String::new(), 0);
    for token in items.iter().flat_map(CstNode::tokens) {
        result += &text[token.range.clone()];
        let gap = if rng.usize(..rarity) == 0 {
            ["\n", "\n\n\n", "\t", " // #\n", "\n// #\n", "\n\n// #\n\n"]
        } else {
            [" "; 6]
        };
        let gap = rng.choice(gap).unwrap();
        result += &gap.replace('#', &format!("note {comments} é"));
        comments += usize::from(gap.contains('#'));
    }
    (result, comments)
}

#[test]
fn formatting_settles_and_keeps_meaning_and_comments() {
    let catalog = catalog();
    let compiled = |text: &str| {
        let project = Project::of_text("random.admit", text, &catalog);
        let build = project.build(Depth::Emit);
        (
            build.objects(&project),
            build
                .diagnostics
                .iter()
                .map(|found| found.code)
                .collect::<Vec<_>>(),
        )
    };
    let check = |seed: usize| {
        let mut grammar = Grammar::new(GRAMMARS[seed % 2], seed as u64);
        let (kinds, body) = (
            grammar.expand("match", 1),
            grammar.expand("body", 5 + seed % 4),
        );
        let plain = format!("fn pair(a, b) = (a ?? \"none\") + b policy p {{ {kinds} {body} }}");
        let (text, comments) = scattered(&plain, &mut grammar.rng);
        let once = format(FileId::default(), &text)
            .unwrap_or_else(|errors| panic!("{}\n{text}", errors[0].message));
        assert_eq!(format(FileId::default(), &once).ok().as_ref(), Some(&once));
        let kept: Vec<&str> = once
            .lines()
            .filter_map(|line| Some(line.split_once("// ")?.1))
            .collect();
        assert_eq!(
            kept,
            (0..comments)
                .map(|number| format!("note {number} é"))
                .collect::<Vec<_>>(),
            "{once}"
        );
        assert!(compiled(&once) == compiled(&plain), "{once}");
    };
    with_deep_stacks(|| (0..scaled(200)).for_each(check));
}
