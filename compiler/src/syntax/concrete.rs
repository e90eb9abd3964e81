//! A file as a tree of all its tokens, for the formatter and the editor. Comments lie in the gaps between tokens.

use std::ops::Range;

use pest::Parser;

use super::scan::skip_blank;
use super::{Grammar, Pair, Rule};

/// How a piece is built, as far as layout and scope depend on it.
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

#[derive(Debug)]
pub(crate) struct CstNode {
    pub(crate) role: Role,
    pub(crate) range: Range<usize>,
    pub(crate) parts: Vec<CstNode>,
}

impl CstNode {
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
        let end = start
            + text[start..gap.end]
                .bytes()
                .take_while(u8::is_ascii_alphabetic)
                .count()
                .max(1);
        found.push(CstNode {
            role: Role::Token,
            range: start..end,
            parts: Vec::new(),
        });
        start = skip_blank(text, end);
    }
}

fn piece(text: &str, offset: usize, pair: Pair<'_>) -> CstNode {
    let (rule, range) = (
        pair.as_rule(),
        offset + pair.as_span().start()..offset + pair.as_span().end(),
    );
    if rule == Rule::format
        || (pair.clone().into_inner().next().is_none() && rule != Rule::arguments)
    {
        return CstNode {
            role: Role::Token,
            range,
            parts: Vec::new(),
        };
    }
    let (mut parts, mut end) = (Vec::new(), range.start);
    for child in pair.into_inner().map(|child| piece(text, offset, child)) {
        loose_tokens(text, end..child.range.start, &mut parts);
        end = child.range.end;
        parts.push(child);
    }
    loose_tokens(text, end..range.end, &mut parts);
    let role = match rule {
        _ if parts.len() == 1 => return parts.remove(0),
        Rule::policy | Rule::binding | Rule::block | Rule::test => Role::Block,
        Rule::list | Rule::record | Rule::arguments => Role::Items,
        Rule::operation_chain => Role::Chain,
        Rule::expression => Role::Conditional,
        Rule::postfix => Role::Path,
        Rule::operand
        | Rule::member
        | Rule::index
        | Rule::reference
        | Rule::group
        | Rule::computed => Role::Tight,
        _ => Role::Line,
    };
    CstNode {
        role,
        range: range.start..parts.last().map_or(range.end, |last| last.range.end),
        parts,
    }
}

/// The file's items, without any that has a syntax error.
pub(crate) fn concrete(text: &str) -> Vec<CstNode> {
    let Ok(scanned) = super::scan::scan(Default::default(), text) else {
        return Vec::new();
    };
    let (mut items, mut offset) = (Vec::new(), skip_blank(text, 0));
    while offset < text.len() {
        let item = Grammar::parse(Rule::item, &text[offset..])
            .ok()
            .and_then(|mut pairs| pairs.next())
            .map(|pair| piece(text, offset, pair));
        offset = skip_blank(
            text,
            item.as_ref().map_or_else(
                || super::next_item(text, offset, &scanned.line_starts),
                |item| item.range.end,
            ),
        );
        items.extend(item);
    }
    items
}

/// An expression on one line, in a form that its layout and comments do not change.
pub(crate) fn one_line(expression: &str) -> String {
    fn flat(text: &str, piece: &CstNode) -> String {
        let parts: Vec<String> = piece.parts.iter().map(|part| flat(text, part)).collect();
        match (piece.role, parts.as_slice()) {
            (Role::Token, _) => text[piece.range.clone()]
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" "),
            (Role::Tight | Role::Path, _) => parts.concat(),
            (Role::Items, [open, items @ .., close]) => {
                let items: Vec<&str> = items
                    .iter()
                    .map(String::as_str)
                    .filter(|item| *item != ",")
                    .collect();
                format!("{open}{}{close}", items.join(", "))
            }
            (Role::Line, [key, colon, value]) => format!("{key}{colon} {value}"),
            _ => parts.join(" "),
        }
    }
    let text = format!("const c = {expression}");
    concrete(&text)
        .first()
        .and_then(|item| item.parts.last())
        .map(|value| flat(&text, value))
        .unwrap_or_default()
}
