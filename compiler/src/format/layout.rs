//! Where lines may break, and what is indented.

use std::cell::RefCell;
use std::collections::HashSet;

use pretty::RcDoc;

use super::comments::{Doc, Mark, gaps};
use crate::syntax::{CstNode, Role};

const INDENT: isize = 2;
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<", "<=", ">", ">=", "in"],
    &["??"],
    &["+", "-"],
    &["*", "/", "%"],
];
const MACROS: [&str; 8] = [
    "all",
    "exists",
    "exists_one",
    "existsOne",
    "map",
    "filter",
    "transformList",
    "transformMap",
];

struct Layout<'t> {
    text: &'t str,
    /// Where each token starts, and the text before it. The last is the end of the file.
    gaps: Vec<(usize, &'t str)>,
    /// The tokens whose comments above, or with `true` after, have been laid out.
    claimed: RefCell<HashSet<(usize, bool)>>,
}

fn mark(mark: Mark) -> Doc {
    RcDoc::nil().annotate(mark)
}

/// Keeps the groups around it from going on one line.
fn breaks() -> Doc {
    RcDoc::nil().flat_alt(RcDoc::fail())
}

pub(super) fn without_trailing_comma<'p>(text: &str, parts: &'p [CstNode]) -> Vec<&'p CstNode> {
    let is = |index: usize, wanted: &[&str]| {
        parts
            .get(index)
            .is_some_and(|part| wanted.contains(&&text[part.range.clone()]))
    };
    parts
        .iter()
        .enumerate()
        .filter(|(index, _)| !(is(*index, &[","]) && is(index + 1, &[")", "]", "}"])))
        .map(|(_, part)| part)
        .collect()
}

pub(super) fn file(text: &str, items: &[CstNode]) -> Doc {
    let tokens: Vec<&CstNode> = items.iter().flat_map(CstNode::tokens).collect();
    let starts = tokens
        .iter()
        .map(|token| token.range.start)
        .chain([text.len()]);
    let layout = Layout {
        text,
        gaps: starts.zip(gaps(text, &tokens)).collect(),
        claimed: RefCell::default(),
    };
    let item = |(index, item): (usize, &CstNode)| {
        let is_apart = items
            .iter()
            .take(index + 1)
            .skip(index.saturating_sub(1))
            .any(|near| near.role == Role::Block);
        (if is_apart {
            mark(Mark::Blank)
        } else {
            RcDoc::nil()
        })
        .append(layout.whole(item, true))
        .append(RcDoc::hardline())
    };
    let items = RcDoc::concat(items.iter().enumerate().map(item).collect::<Vec<_>>());
    items.append(layout.above(text.len(), false, true))
}

impl Layout<'_> {
    fn word(&self, piece: &CstNode) -> &str {
        if piece.role == Role::Token {
            &self.text[piece.range.clone()]
        } else {
            ""
        }
    }

    /// The comments on lines of their own before the token at `start`, and the blank lines between them.
    fn above(&self, start: usize, is_inside: bool, mut keeps_blank: bool) -> Doc {
        if !self.claimed.borrow_mut().insert((start, false)) {
            return RcDoc::nil();
        }
        let index = self.gaps.partition_point(|(at, _)| *at < start);
        let lines: Vec<&str> = self
            .gaps
            .get(index)
            .map_or("", |(_, gap)| gap)
            .split('\n')
            .skip(usize::from(index > 0))
            .map(str::trim)
            .collect();
        let mut marks = Vec::new();
        for (number, line) in lines.iter().enumerate() {
            if !line.is_empty() {
                marks.push(Mark::Above {
                    text: (*line).to_owned(),
                    is_inside,
                });
                keeps_blank = true;
            } else if keeps_blank && number + 1 < lines.len() {
                marks.push(Mark::Blank);
            }
        }
        while (is_inside || start == self.text.len())
            && marks.pop_if(|last| matches!(last, Mark::Blank)).is_some()
        {}
        RcDoc::concat(marks.into_iter().map(|each| mark(each).append(breaks())))
    }

    fn after(&self, token: &CstNode) -> Doc {
        let gap = self
            .gaps
            .get(
                self.gaps
                    .partition_point(|(at, _)| *at <= token.range.start),
            )
            .map_or("", |(_, gap)| gap);
        match gap.split('\n').next().map(str::trim).filter(|comment| {
            !comment.is_empty() && self.claimed.borrow_mut().insert((token.range.start, true))
        }) {
            Some(comment) => mark(Mark::After(comment.to_owned())).append(breaks()),
            None => RcDoc::nil(),
        }
    }

    /// With the comments around it outside it, where they do not make it break.
    fn whole(&self, piece: &CstNode, keeps_blank: bool) -> Doc {
        let last = std::iter::successors(Some(piece), |piece| piece.parts.last())
            .last()
            .unwrap_or(piece);
        let (above, after) = (
            self.above(piece.range.start, false, keeps_blank),
            self.after(last),
        );
        above.append(self.piece(piece)).append(after)
    }

    /// Without the comment after it.
    fn bare(&self, token: &CstNode) -> Doc {
        let word = self.word(token);
        let (is_closing, (first, rest)) = (
            matches!(word, ")" | "]" | "}"),
            word.split_at(word.find('\n').unwrap_or(word.len())),
        );
        let above = self.above(token.range.start, is_closing, word == "}");
        above
            .append(RcDoc::text(first.to_owned()))
            .append(if rest.is_empty() {
                RcDoc::nil()
            } else {
                mark(Mark::Verbatim(rest.to_owned()))
            })
    }

    fn piece(&self, piece: &CstNode) -> Doc {
        let parts: Vec<&CstNode> = piece.parts.iter().collect();
        match (piece.role, parts.as_slice()) {
            (Role::Token, _) => self.bare(piece).append(self.after(piece)),
            (Role::Block, _) => self.block(&parts),
            (Role::Items, _) => self.items(&piece.parts, 0),
            (Role::Chain, _) => self.chain(&parts, 0),
            (Role::Conditional, [test, question, then, colon, otherwise]) => {
                let branch = |symbol, value| {
                    RcDoc::line()
                        .append(self.piece(symbol))
                        .append(" ")
                        .append(self.piece(value).nest(INDENT))
                };
                self.piece(test)
                    .append(
                        branch(question, then)
                            .append(branch(colon, otherwise))
                            .nest(INDENT),
                    )
                    .group()
            }
            (Role::Path, _) => self.path(&parts),
            (Role::Tight, [dot, name, arguments])
                if self.word(dot) == "." && MACROS.contains(&self.word(name)) =>
            {
                let names = arguments
                    .parts
                    .iter()
                    .skip(1)
                    .step_by(2)
                    .take(2)
                    .take_while(|part| part.role == Role::Token)
                    .count();
                self.piece(dot).append(self.piece(name)).append(
                    self.items(
                        &arguments.parts,
                        names.min(
                            without_trailing_comma(self.text, &arguments.parts)
                                .len()
                                .saturating_sub(3)
                                / 2,
                        ),
                    ),
                )
            }
            (Role::Tight, [open, inner, close]) if self.word(open) == "(" => {
                let body = self
                    .piece(open)
                    .append(RcDoc::line_().append(self.piece(inner)).nest(INDENT));
                body.append(RcDoc::line_())
                    .append(self.bare(close))
                    .group()
                    .append(self.after(close))
            }
            (Role::Tight, _) => self.tight(&parts),
            _ => self.line(&parts),
        }
    }

    fn tight(&self, parts: &[&CstNode]) -> Doc {
        RcDoc::concat(
            parts
                .iter()
                .map(|part| self.piece(part))
                .collect::<Vec<_>>(),
        )
    }

    /// Whether it ends in brackets that can break, so that it is best started on the current line.
    fn hugs(&self, piece: &CstNode) -> bool {
        let is_call = |piece: &CstNode| {
            piece.role == Role::Tight
                && piece
                    .parts
                    .last()
                    .is_some_and(|last| last.role == Role::Items)
        };
        let ends_in_only_call = piece.parts.iter().filter(|part| is_call(part)).count() == 1
            && piece.parts.last().is_some_and(is_call);
        piece.role == Role::Items
            || is_call(piece)
            || (piece.role == Role::Path && ends_in_only_call)
            || self.word(piece).contains('\n')
    }

    fn line(&self, parts: &[&CstNode]) -> Doc {
        let (mut doc, mut previous) = (RcDoc::nil(), "");
        for (index, part) in parts.iter().enumerate() {
            let (word, rest) = (self.word(part), parts.split_at(index).1);
            let is_fn = parts.first().is_some_and(|first| self.word(first) == "fn");
            let continued = |rest: Doc| RcDoc::line().append(rest).nest(INDENT);
            doc = match (word, previous, rest) {
                _ if index == 0 => self.piece(part),
                ("," | ":", ..) => doc.append(self.piece(part)),
                ("(" | ")", ..) | (_, "(", _) if is_fn => doc.append(self.piece(part)),
                (_, "=" | ":", _) if !self.hugs(part) => {
                    doc.append(continued(self.piece(part)).group())
                }
                ("else", _, [_, message])
                    if message.role != Role::Block
                        && parts
                            .first()
                            .is_some_and(|first| self.word(first) == "require") =>
                {
                    return doc.append(continued(self.line(rest))).group();
                }
                ("where", _, [keyword, test, body]) if body.role == Role::Block => {
                    return doc
                        .append(continued(self.line(&[keyword, test])))
                        .group()
                        .append(" ")
                        .append(self.piece(body));
                }
                _ if matches!(part.role, Role::Chain) => {
                    doc.append(" ").append(self.piece(part).nest(INDENT))
                }
                _ => doc.append(" ").append(self.piece(part)),
            };
            previous = word;
        }
        doc
    }

    fn block(&self, parts: &[&CstNode]) -> Doc {
        let (head, rest) = parts.split_at(
            parts
                .iter()
                .position(|part| self.word(part) == "{")
                .map_or(0, |at| at + 1),
        );
        let (head, Some((close, lines))) = (self.line(head), rest.split_last()) else {
            return RcDoc::nil();
        };
        let line = |(index, line): (usize, &&CstNode)| {
            RcDoc::hardline().append(self.whole(line, index > 0))
        };
        let body =
            RcDoc::concat(lines.iter().enumerate().map(line).collect::<Vec<_>>()).nest(INDENT);
        let whole = head
            .append(body)
            .append(RcDoc::line_())
            .append(self.bare(close));
        (if lines.is_empty() {
            whole.group()
        } else {
            whole
        })
        .append(self.after(close))
    }

    /// The first `names` items stay on the opening line.
    fn items(&self, parts: &[CstNode], names: usize) -> Doc {
        let [open, inner @ .., close] = parts else {
            return RcDoc::nil();
        };
        let (opening, padding) = (
            self.piece(open),
            if self.word(open) == "{" && !inner.is_empty() {
                RcDoc::line()
            } else {
                RcDoc::line_()
            },
        );
        if let [only] = without_trailing_comma(self.text, parts)
            .split_at(1)
            .1
            .split_last()
            .map_or(&[][..], |(_, items)| items)
            && (only.role == Role::Items || (only.role == Role::Token && self.word(open) == "("))
            && !self.text[open.range.end..only.range.start].contains('/')
            && !self.text[only.range.end..close.range.start].contains('/')
        {
            return opening.append(self.piece(only)).append(self.piece(close));
        }
        let (mut body, count) = (RcDoc::nil(), inner.len().div_ceil(2));
        for (index, pair) in inner.chunks(2).enumerate() {
            let space = match index {
                _ if index < names => RcDoc::text(if index == 0 { "" } else { " " }),
                0 => padding.clone(),
                _ => RcDoc::line(),
            };
            let item = pair
                .first()
                .map_or(RcDoc::nil(), |item| self.whole(item, index > names));
            let comma = if index + 1 < count {
                RcDoc::text(",")
            } else if self.word(open) == "(" {
                RcDoc::nil()
            } else {
                RcDoc::text(",").flat_alt(RcDoc::nil())
            };
            let comments = pair.get(1).map_or(RcDoc::nil(), |comma| {
                self.above(comma.range.start, false, false)
                    .append(self.after(comma))
            });
            body = body
                .append(space)
                .append(item)
                .append(comma)
                .append(comments);
        }
        opening
            .append(body.nest(INDENT))
            .append(padding)
            .append(self.bare(close))
            .group()
            .append(self.after(close))
    }

    /// Breaks at the loosest operators first.
    fn chain(&self, parts: &[&CstNode], level: usize) -> Doc {
        let Some(operators) = OPERATORS.get(level).filter(|_| parts.len() > 1) else {
            return RcDoc::concat(
                parts
                    .iter()
                    .map(|part| self.whole(part, false))
                    .collect::<Vec<_>>(),
            );
        };
        let splits: Vec<usize> = (1..parts.len())
            .step_by(2)
            .filter(|at| {
                parts
                    .get(*at)
                    .is_some_and(|part| operators.contains(&self.word(part)))
            })
            .collect();
        let mut doc = self.chain(
            parts
                .split_at(splits.first().copied().unwrap_or(parts.len()))
                .0,
            level + 1,
        );
        for (start, end) in splits
            .iter()
            .zip(splits.iter().skip(1).copied().chain([parts.len()]))
        {
            if let Some([operator, operand @ ..]) = parts.get(*start..end) {
                let hugs =
                    splits.len() == 1 && matches!(operand, [only] if only.role == Role::Items);
                let link = self
                    .piece(operator)
                    .append(" ")
                    .append(self.chain(operand, level + 1));
                doc = if hugs {
                    doc.append(" ").append(link.nest(-INDENT))
                } else {
                    doc.append(RcDoc::line()).append(link)
                };
            }
        }
        doc.group()
    }

    /// A long run of calls gets a line for each.
    fn path(&self, parts: &[&CstNode]) -> Doc {
        let is_call = |part: &CstNode| {
            part.role == Role::Tight
                && part
                    .parts
                    .first()
                    .is_some_and(|first| self.word(first) == ".")
                && part.parts.len() > 2
        };
        if parts.iter().filter(|part| is_call(part)).count() < 2 {
            return self.tight(parts);
        }
        let link = |part: &&CstNode| {
            if is_call(part) {
                RcDoc::line_().append(self.piece(part))
            } else {
                self.piece(part)
            }
        };
        RcDoc::concat(parts.iter().map(link).collect::<Vec<_>>())
            .nest(INDENT)
            .group()
    }
}
