//! Lays out the parts of an expression: brackets, operators and paths.

use pretty::RcDoc;

use super::comments::{CommentSite, Doc};
use super::layout::{INDENT, Layout, without_trailing_comma};
use crate::syntax::{BinaryOp, CstNode, MACROS, Role};

/// A key or an index, and a value.
const MAX_MACRO_VARIABLES: usize = 2;

impl Layout<'_> {
    /// `? value` or `: value`.
    pub(super) fn branch(&self, symbol: &CstNode, value: &CstNode) -> Doc {
        RcDoc::line()
            .append(self.node(symbol))
            .append(" ")
            .append(self.node(value).nest(INDENT))
    }

    pub(super) fn tight(&self, parts: &[CstNode]) -> Doc {
        match parts {
            [dot, name, arguments]
                if self.word(dot) == "." && MACROS.contains(&self.word(name)) =>
            {
                let head = self.node(dot).append(self.node(name));
                head.append(self.items(&arguments.parts, self.macro_variables(arguments)))
            }
            [open, inner, close] if self.word(open) == "(" => self
                .node(open)
                .append(RcDoc::line_().append(self.node(inner)).nest(INDENT))
                .append(RcDoc::line_())
                .append(self.bare(close))
                .group()
                .append(self.comments.after(close)),
            _ => self.adjacent(parts),
        }
    }

    fn adjacent(&self, parts: &[CstNode]) -> Doc {
        RcDoc::concat(parts.iter().map(|part| self.node(part)))
    }

    /// How many of a macro's arguments are its variables. The last never is.
    fn macro_variables(&self, arguments: &CstNode) -> usize {
        let parts = without_trailing_comma(self.text, &arguments.parts);
        let pairs = parts.split_at(1).1.chunks(2);
        let variables = pairs.take_while(|pair| match pair {
            [argument, next] => argument.role == Role::Token && self.word(next) == ",",
            _ => false,
        });
        variables.take(MAX_MACRO_VARIABLES).count()
    }

    /// Items between brackets. The first `on_opening_line` of them stay there.
    pub(super) fn items(&self, parts: &[CstNode], on_opening_line: usize) -> Doc {
        let [open, inner @ .., close] = parts else {
            return self.adjacent(parts);
        };
        let opening = self.node(open);
        if let Some(only) = self.hugged_item(parts) {
            return opening.append(self.node(only)).append(self.node(close));
        }
        let padding = match self.word(open) {
            "{" if !inner.is_empty() => RcDoc::line(),
            _ => RcDoc::line_(),
        };
        let last_comma = match self.word(open) {
            "(" => RcDoc::nil(),
            _ => RcDoc::text(",").flat_alt(RcDoc::nil()),
        };
        let mut body = RcDoc::nil();
        let mut pairs = inner.chunks(2).enumerate().peekable();
        while let Some((position, [item, written_comma @ ..])) = pairs.next() {
            let space = match (position, position < on_opening_line) {
                (0, true) => RcDoc::nil(),
                (_, true) => RcDoc::text(" "),
                (0, false) => padding.clone(),
                (_, false) => RcDoc::line(),
            };
            let comma = match pairs.peek() {
                Some(_) => RcDoc::text(","),
                None => last_comma.clone(),
            };
            let item = self.whole(item, CommentSite::of_item(position, on_opening_line));
            body = body.append(space).append(item).append(comma);
            if let [written] = written_comma {
                let above = self
                    .comments
                    .above(written.range.start, CommentSite::Continuation);
                body = body.append(above).append(self.comments.after(written));
            }
        }
        opening
            .append(body.nest(INDENT))
            .append(padding)
            .append(self.bare(close))
            .group()
            .append(self.comments.after(close))
    }

    /// The only item, if the brackets need no lines of their own around it: `[{`, or `f(x)`.
    fn hugged_item<'p>(&self, parts: &'p [CstNode]) -> Option<&'p CstNode> {
        let [open, only, close] = without_trailing_comma(self.text, parts)[..] else {
            return None;
        };
        let is_short_argument = only.role == Role::Token && self.word(open) == "(";
        let has_comment = self.text[open.range.end..only.range.start].contains('/')
            || self.text[only.range.end..close.range.start].contains('/');
        ((only.role == Role::Items || is_short_argument) && !has_comment).then_some(only)
    }

    /// Operands and operators in turn. It breaks at the loosest operators first.
    pub(super) fn chain(&self, parts: &[CstNode]) -> Doc {
        let positions = (1..parts.len()).step_by(2);
        let loosest = positions
            .clone()
            .filter_map(|at| self.precedence(parts, at))
            .min();
        let splits: Vec<usize> = positions
            .filter(|at| self.precedence(parts, *at) == loosest)
            .collect();
        let Some(first_split) = splits.first() else {
            let operands = parts.iter();
            return RcDoc::concat(operands.map(|part| self.whole(part, CommentSite::Continuation)));
        };
        let mut doc = self.chain(parts.split_at(*first_split).0);
        let ends = splits.iter().skip(1).copied().chain([parts.len()]);
        let links = splits.iter().zip(ends);
        for (operator, operand) in links.filter_map(|(at, end)| parts.get(*at..end)?.split_first())
        {
            let link = self.node(operator).append(" ").append(self.chain(operand));
            doc = match operand {
                [only] if splits.len() == 1 && only.role == Role::Items => {
                    doc.append(" ").append(link.nest(-INDENT))
                }
                _ => doc.append(RcDoc::line()).append(link),
            };
        }
        doc.group()
    }

    /// Operators are told by their position, since an operand can be called `in`.
    fn precedence(&self, chain: &[CstNode], position: usize) -> Option<u8> {
        let op = BinaryOp::from_symbol(self.word(chain.get(position)?))?;
        Some(op.precedence())
    }

    /// A long run of method calls gets a line for each.
    pub(super) fn path(&self, parts: &[CstNode]) -> Doc {
        if parts
            .iter()
            .filter(|part| self.is_method_call(part))
            .count()
            < 2
        {
            return self.adjacent(parts);
        }
        let links = parts.iter().map(|part| {
            if self.is_method_call(part) {
                RcDoc::line_().append(self.node(part))
            } else {
                self.node(part)
            }
        });
        RcDoc::concat(links).nest(INDENT).group()
    }

    fn is_method_call(&self, part: &CstNode) -> bool {
        matches!(part.parts.as_slice(), [dot, _name, _arguments] if self.word(dot) == ".")
    }
}
