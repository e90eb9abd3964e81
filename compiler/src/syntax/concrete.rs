//! A file as a tree of all its tokens, for the formatter and the editor. Comments lie in the gaps
//! between tokens.

use std::ops::Range;

use super::scan::{scan, skip_blank};
use super::{Pair, Rule, parse_item};
use crate::diagnostic::FileId;

/// How a node is built, as far as layout and scope depend on it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Token,
    /// Words and expressions, with spaces between them.
    Line,
    /// Parts with no space between them.
    Tight,
    /// A head, and lines between braces.
    Block,
    /// Items with commas, between brackets.
    Items,
    /// Operands and operators in turn.
    Chain,
    Conditional,
    /// A value and the members, calls and indexes after it.
    Path,
}

impl Role {
    fn of(rule: Rule) -> Self {
        match rule {
            Rule::policy
            | Rule::shared_block
            | Rule::exception
            | Rule::binding
            | Rule::block
            | Rule::test => Self::Block,
            Rule::list | Rule::record | Rule::arguments => Self::Items,
            Rule::operation_chain => Self::Chain,
            Rule::expression => Self::Conditional,
            Rule::postfix => Self::Path,
            Rule::operand
            | Rule::member
            | Rule::index
            | Rule::reference
            | Rule::call
            | Rule::group
            | Rule::computed => Self::Tight,
            _ => Self::Line,
        }
    }
}

#[derive(Debug)]
pub(crate) struct CstNode {
    pub(crate) role: Role,
    pub(crate) range: Range<usize>,
    pub(crate) parts: Vec<CstNode>,
}

impl CstNode {
    fn token(range: Range<usize>) -> Self {
        Self {
            role: Role::Token,
            range,
            parts: Vec::new(),
        }
    }

    pub(crate) fn tokens(&self) -> Vec<&CstNode> {
        if self.role == Role::Token {
            vec![self]
        } else {
            self.parts.iter().flat_map(CstNode::tokens).collect()
        }
    }
}

/// Keywords and punctuation that the grammar does not name.
fn loose_tokens(text: &str, gap: Range<usize>, found: &mut Vec<CstNode>) {
    let mut start = skip_blank(text, gap.start);
    while start < gap.end {
        let bytes = text[start..gap.end].bytes();
        let letters = bytes.take_while(u8::is_ascii_alphabetic).count();
        let end = start + letters.max(1);
        found.push(CstNode::token(start..end));
        start = skip_blank(text, end);
    }
}

/// `offset` is where pest's positions count from.
fn node(text: &str, offset: usize, pair: Pair<'_>) -> CstNode {
    let rule = pair.as_rule();
    let start = offset + pair.as_span().start();
    let end = offset + pair.as_span().end();
    let children = pair.into_inner();
    // The holes of an f-string are not laid out.
    if rule == Rule::format || children.peek().is_none() {
        return CstNode::token(start..end);
    }
    let mut parts = Vec::new();
    let mut covered = start;
    for child in children {
        let child = node(text, offset, child);
        loose_tokens(text, covered..child.range.start, &mut parts);
        covered = child.range.end;
        parts.push(child);
    }
    loose_tokens(text, covered..end, &mut parts);
    if parts.len() == 1 {
        return parts.remove(0);
    }
    CstNode {
        role: Role::of(rule),
        range: start..parts.last().map_or(end, |last| last.range.end),
        parts,
    }
}

/// The file's items, without any that has a syntax error.
pub(crate) fn concrete(text: &str) -> Vec<CstNode> {
    let Ok(scanned) = scan(FileId::default(), text) else {
        return Vec::new();
    };
    let mut items = Vec::new();
    let mut offset = skip_blank(text, 0);
    while offset < text.len() {
        let end = match parse_item(&text[offset..]) {
            Ok(pairs) => {
                let end = offset + pairs.as_str().len();
                items.extend(pairs.map(|pair| node(text, offset, pair)));
                end
            }
            Err(_) => scanned.next_item(text, offset),
        };
        offset = skip_blank(text, end);
    }
    items
}

/// An expression on one line, in a form that its layout and comments do not change. Text that is
/// not a whole expression only loses its line breaks.
pub(crate) fn one_line(expression: &str) -> String {
    let text = format!("const c = {expression}");
    let items = concrete(&text);
    match items.first().and_then(|item| item.parts.last()) {
        Some(value) => flat(&text, value),
        None => single_spaced(expression),
    }
}

fn single_spaced(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn flat(text: &str, node: &CstNode) -> String {
    let parts: Vec<String> = node.parts.iter().map(|part| flat(text, part)).collect();
    match (node.role, parts.as_slice()) {
        (Role::Token, _) => single_spaced(&text[node.range.clone()]),
        (Role::Tight | Role::Path, _) => parts.concat(),
        (Role::Items, [open, items @ .., close]) => {
            let mut items = items.to_vec();
            items.retain(|item| item != ",");
            format!("{open}{}{close}", items.join(", "))
        }
        (Role::Line, [key, colon, value]) => format!("{key}{colon} {value}"),
        _ => parts.join(" "),
    }
}
