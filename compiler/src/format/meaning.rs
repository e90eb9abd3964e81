//! All of a file that formatting must not change, as a value that can be compared.

use super::comments::gaps;
use super::layout::without_trailing_comma;
use crate::diagnostic::{Code, FileId};
use crate::syntax::{self, CstNode, Role};

#[derive(PartialEq)]
pub(super) struct Meaning<'t> {
    items: Vec<TokenTree<'t>>,
    comments: Vec<&'t str>,
    /// Of each policy. A `///` comment that moves can become one, or stop being one.
    descriptions: Vec<String>,
    /// Each with the number of tokens before what it is for.
    allowances: Vec<(Code, usize)>,
}

#[derive(PartialEq)]
enum TokenTree<'t> {
    Token(&'t str),
    Node(Role, Vec<TokenTree<'t>>),
}

impl<'t> TokenTree<'t> {
    fn of(text: &'t str, node: &CstNode) -> Self {
        if node.role == Role::Token {
            return Self::Token(&text[node.range.clone()]);
        }
        let parts = without_trailing_comma(text, &node.parts).into_iter();
        Self::Node(node.role, parts.map(|part| Self::of(text, part)).collect())
    }
}

impl<'t> Meaning<'t> {
    pub(super) fn of(text: &'t str) -> Self {
        let items = syntax::concrete(text);
        let mut tokens: Vec<&CstNode> = items.iter().flat_map(CstNode::tokens).collect();
        let lines = gaps(text, &tokens)
            .into_iter()
            .flat_map(|gap| gap.text.lines());
        let comments = lines
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();

        // Commas come and go, so they do not count.
        tokens.retain(|token| &text[token.range.clone()] != ",");
        let module = syntax::parse(FileId::default(), text, &mut Vec::new());
        let allowances = module.allowances.iter().map(|(code, span)| {
            let position = tokens.partition_point(|token| token.range.start < span.start);
            (*code, position)
        });
        let descriptions = module.policies().map(|policy| policy.description.clone());
        Self {
            items: items.iter().map(|item| TokenTree::of(text, item)).collect(),
            comments,
            descriptions: descriptions.collect(),
            allowances: allowances.collect(),
        }
    }
}
