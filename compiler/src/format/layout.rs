//! Lays out items, blocks and lines: where they may break, and what is indented.
//!
//! Comments are taken as they are met, so the order of the calls here matters.

use pretty::RcDoc;

use super::comments::{CommentSite, Doc, LooseComments, Mark};
use crate::syntax::{CstNode, Role};

pub(super) const INDENT: isize = 2;

pub(super) struct Layout<'t> {
    pub(super) text: &'t str,
    pub(super) comments: LooseComments<'t>,
}

pub(super) fn file(text: &str, items: &[CstNode]) -> Doc {
    let layout = Layout {
        text,
        comments: LooseComments::new(text, items),
    };
    let mut docs = Vec::new();
    let mut follows_block = false;
    for item in items {
        let is_block = item.role == Role::Block;
        if is_block || follows_block {
            docs.push(Mark::Blank.doc());
        }
        docs.push(layout.whole(item, CommentSite::Sibling));
        docs.push(RcDoc::hardline());
        follows_block = is_block;
    }
    docs.push(layout.comments.above(text.len(), CommentSite::EndOfFile));
    RcDoc::concat(docs)
}

pub(super) fn without_trailing_comma<'p>(text: &str, parts: &'p [CstNode]) -> Vec<&'p CstNode> {
    let mut kept: Vec<&CstNode> = Vec::new();
    for part in parts {
        if matches!(&text[part.range.clone()], ")" | "]" | "}") {
            kept.pop_if(|last| &text[last.range.clone()] == ",");
        }
        kept.push(part);
    }
    kept
}

/// On the same line if it fits, and else indented on the next.
fn continued(doc: Doc) -> Doc {
    RcDoc::line().append(doc).nest(INDENT)
}

fn last_token(node: &CstNode) -> &CstNode {
    node.parts.last().map_or(node, last_token)
}

/// A function's or a method's name with its arguments.
fn is_call(node: &CstNode) -> bool {
    let last = node.parts.last();
    node.role == Role::Tight && last.is_some_and(|last| last.role == Role::Items)
}

impl Layout<'_> {
    /// A token's text. Empty for any other node.
    pub(super) fn word(&self, node: &CstNode) -> &str {
        match node.role {
            Role::Token => &self.text[node.range.clone()],
            _ => "",
        }
    }

    /// With the comments around it outside it, where they do not make it break.
    pub(super) fn whole(&self, node: &CstNode, site: CommentSite) -> Doc {
        let above = self.comments.above(node.range.start, site);
        let after = self.comments.after(last_token(node));
        above.append(self.node(node)).append(after)
    }

    /// A token without the comment after it.
    pub(super) fn bare(&self, token: &CstNode) -> Doc {
        let word = self.word(token);
        let site = match word {
            "}" => CommentSite::ClosingBrace,
            ")" | "]" => CommentSite::ClosingBracket,
            _ => CommentSite::Continuation,
        };
        let above = self.comments.above(token.range.start, site);
        let Some(end_of_line) = word.find('\n') else {
            return above.append(word.to_owned());
        };
        let (first_line, rest) = word.split_at(end_of_line);
        let rest = Mark::Verbatim(rest.to_owned()).doc();
        above.append(first_line.to_owned()).append(rest)
    }

    pub(super) fn node(&self, node: &CstNode) -> Doc {
        match (node.role, node.parts.as_slice()) {
            (Role::Token, _) => self.bare(node).append(self.comments.after(node)),
            (Role::Block, [start @ .., close]) => self.block(start, close),
            (Role::Items, parts) => self.items(parts, 0),
            (Role::Chain, parts) => self.chain(parts),
            (Role::Conditional, [test, question, then, colon, otherwise]) => {
                let test = self.node(test);
                let then = self.branch(question, then);
                let branches = then.append(self.branch(colon, otherwise));
                test.append(branches.nest(INDENT)).group()
            }
            (Role::Path, parts) => self.path(parts),
            (Role::Tight, parts) => self.tight(parts),
            (_, parts) => self.line(parts),
        }
    }

    /// Whether it ends in brackets that can break, so that it is best started on the current line.
    fn hugs(&self, node: &CstNode) -> bool {
        match (node.role, node.parts.as_slice()) {
            (Role::Items, _) => true,
            (Role::Path, [start @ .., last]) => is_call(last) && !start.iter().any(is_call),
            _ => is_call(node) || self.word(node).contains('\n'),
        }
    }

    fn line(&self, parts: &[CstNode]) -> Doc {
        let Some((first, mut rest)) = parts.split_first() else {
            return RcDoc::nil();
        };
        let keyword = self.word(first);
        let mut doc = self.node(first);
        let mut previous = keyword;
        while let [part, later @ ..] = rest {
            let word = self.word(part);
            doc = match (previous, word, later) {
                (_, "," | ":", _) => doc.append(self.node(part)),
                (_, "(" | ")", _) | ("(", ..) if matches!(keyword, "fn" | "block") => {
                    doc.append(self.node(part))
                }
                // What follows a rule's name is laid out as it is without one.
                (":", ..) if keyword == "require" && part.role == Role::Chain => {
                    doc.append(" ").append(self.node(part).nest(INDENT))
                }
                (":", ..) if keyword == "require" => doc.append(" ").append(self.node(part)),
                ("=" | ":", ..) if !self.hugs(part) => {
                    doc.append(continued(self.node(part)).group())
                }
                (_, "else", [_]) if keyword == "require" => {
                    return doc.append(continued(self.line(rest))).group();
                }
                (_, "where", [_, body]) if body.role == Role::Block => {
                    let (filter, _) = rest.split_at(2);
                    let head = doc.append(continued(self.line(filter))).group();
                    return head.append(" ").append(self.node(body));
                }
                _ if part.role == Role::Chain => {
                    doc.append(" ").append(self.node(part).nest(INDENT))
                }
                _ => doc.append(" ").append(self.node(part)),
            };
            previous = word;
            rest = later;
        }
        doc
    }

    /// `start` is the head with its `{`, and the lines.
    fn block(&self, start: &[CstNode], close: &CstNode) -> Doc {
        let open = start.iter().position(|part| self.word(part) == "{");
        let (head, lines) = start.split_at(open.map_or(0, |open| open + 1));
        let head = self.line(head);
        let mut body = RcDoc::nil();
        for (position, line) in lines.iter().enumerate() {
            let line = self.whole(line, CommentSite::of_item(position, 0));
            body = body.append(RcDoc::hardline().append(line));
        }
        let mut doc = head
            .append(body.nest(INDENT))
            .append(RcDoc::line_())
            .append(self.bare(close));
        if lines.is_empty() {
            doc = doc.group();
        }
        doc.append(self.comments.after(close))
    }
}
