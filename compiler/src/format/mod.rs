//! The formatter. It changes only the space between tokens, and trailing commas.

mod comments;
mod layout;

use crate::diagnostic::{Code, Diagnostic, FileId, Span};
use crate::syntax::{self, CstNode, Role};

const WIDTH: usize = 120;
/// A comment that moves to the end of its line can change where that line breaks, so the layout is repeated.
const MAX_PASSES: usize = 6;

/// The formatted text, or the syntax errors that stand in the way.
pub(crate) fn format(file: FileId, text: &str) -> Result<String, Vec<Diagnostic>> {
    let mut errors = Vec::new();
    syntax::parse(file, text, &mut errors);
    if !errors.is_empty() {
        return Err(errors);
    }
    let uses_crlf = text
        .split_inclusive('\n')
        .next()
        .is_some_and(|line| line.ends_with("\r\n"));
    let original = text.replace("\r\n", "\n");
    let mut current = original.clone();
    for _ in 0..MAX_PASSES {
        let next = comments::render(&layout::file(&current, &syntax::concrete(&current)), WIDTH);
        if next == current && meaning(&next) == meaning(&original) {
            return Ok(if uses_crlf {
                next.replace('\n', "\r\n")
            } else {
                next
            });
        }
        current = next;
    }
    let refusal = Diagnostic::new(
        Code::Unsupported,
        Span::new(file, 0..0),
        "formatting would change what this file means, so it is left as it is",
    );
    Err(vec![refusal.help(
        "put each `///` and `// allow` comment on its own line, above what it is about",
    )])
}

/// The tree of tokens, the comments in order, and what those comments say about each policy and statement.
fn meaning(text: &str) -> Vec<String> {
    fn tree(text: &str, piece: &CstNode, found: &mut Vec<String>) {
        found.push(if piece.role == Role::Token {
            text[piece.range.clone()].to_owned()
        } else {
            format!("{:?}", piece.role)
        });
        layout::without_trailing_comma(text, &piece.parts)
            .into_iter()
            .for_each(|part| tree(text, part, found));
        found.push(String::new());
    }
    let (items, module, mut found) = (
        syntax::concrete(text),
        syntax::parse(FileId::default(), text, &mut Vec::new()),
        Vec::new(),
    );
    items.iter().for_each(|item| tree(text, item, &mut found));
    let tokens: Vec<&CstNode> = items.iter().flat_map(CstNode::tokens).collect();
    found.extend(
        comments::gaps(text, &tokens)
            .flat_map(str::lines)
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .map(str::to_owned),
    );
    found.extend(module.policies().map(|policy| policy.description.clone()));
    let position = |span: Span| {
        tokens
            .iter()
            .filter(|token| token.range.start < span.start && &text[token.range.clone()] != ",")
            .count()
    };
    found.extend(
        module
            .allowances
            .iter()
            .map(|(code, span)| format!("{code:?} {}", position(*span))),
    );
    found
}
