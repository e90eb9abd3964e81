//! Finds the comments and blank lines between tokens. They travel through the layout as marks on
//! the token that they stood by, and `page` puts them back.

use std::cell::Cell;

use pretty::RcDoc;

use crate::syntax::CstNode;

pub(super) type Doc = RcDoc<'static, Mark>;

#[derive(Clone)]
pub(super) enum Mark {
    /// A comment for a line of its own.
    Above(String),
    /// The same before a closing bracket, where it is indented once more.
    Inside(String),
    Blank,
    /// A comment for the end of the line.
    After(String),
    /// The further lines of a string, which must stay as they are.
    Verbatim(String),
}

impl Mark {
    pub(super) fn doc(self) -> Doc {
        RcDoc::nil().annotate(self)
    }

    /// Also keeps the groups around it from going on one line.
    fn breaking(self) -> Doc {
        self.doc().append(RcDoc::nil().flat_alt(RcDoc::fail()))
    }
}

/// What comments stand above. That decides which blank lines among them are kept.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum CommentSite {
    /// An item, line or member that a blank line may set apart from the one before.
    Sibling,
    /// The first of those, or a token in the middle of one.
    Continuation,
    ClosingBrace,
    /// `)` or `]`.
    ClosingBracket,
    EndOfFile,
}

impl CommentSite {
    /// For the item at this position, in a list whose layout starts at `first`.
    pub(super) fn of_item(position: usize, first: usize) -> Self {
        if position > first {
            Self::Sibling
        } else {
            Self::Continuation
        }
    }

    fn is_closing(self) -> bool {
        matches!(self, Self::ClosingBrace | Self::ClosingBracket)
    }

    fn keeps_first_blank(self) -> bool {
        !matches!(self, Self::Continuation | Self::ClosingBracket)
    }

    fn keeps_last_blank(self) -> bool {
        matches!(self, Self::Sibling | Self::Continuation)
    }
}

/// The text between two tokens. Its first line ends the earlier token's line, and the others stand
/// above the later token.
pub(super) struct Gap<'t> {
    pub(super) text: &'t str,
    end: usize,
    /// Several nodes start or end with one token. The outermost asks first, and gets its comments.
    is_first_line_taken: Cell<bool>,
    are_other_lines_taken: Cell<bool>,
}

/// The gap before each token, and the one after the last.
pub(super) fn gaps<'t>(text: &'t str, tokens: &[&CstNode]) -> Vec<Gap<'t>> {
    let starts = tokens.iter().map(|token| token.range.end);
    let ends = tokens.iter().map(|token| token.range.start);
    let bounds = [0].into_iter().chain(starts).zip(ends.chain([text.len()]));
    let gaps = bounds.map(|(start, end)| Gap {
        text: &text[start..end],
        end,
        is_first_line_taken: Cell::new(false),
        are_other_lines_taken: Cell::new(false),
    });
    gaps.collect()
}

/// Hands out each comment once. A comment that nobody takes makes `Meaning` differ.
pub(super) struct LooseComments<'t>(Vec<Gap<'t>>);

impl<'t> LooseComments<'t> {
    pub(super) fn new(text: &'t str, items: &[CstNode]) -> Self {
        let tokens: Vec<&CstNode> = items.iter().flat_map(CstNode::tokens).collect();
        Self(gaps(text, &tokens))
    }

    /// The comments on lines of their own before the token at `start`, and blank lines among them.
    pub(super) fn above(&self, start: usize, site: CommentSite) -> Doc {
        let index = self.0.partition_point(|gap| gap.end < start);
        let gap = self.0.get(index);
        let Some(gap) = gap.filter(|gap| !gap.are_other_lines_taken.replace(true)) else {
            return RcDoc::nil();
        };
        // No token stands before the file's first gap.
        let lines = gap.text.split('\n').skip(usize::from(index > 0));
        let mut lines = lines.map(str::trim).peekable();
        let mut marks = Vec::new();
        while let Some(line) = lines.next() {
            // The last line is only the token's own indentation.
            let is_whole_line = lines.peek().is_some();
            match line {
                "" if is_whole_line && (site.keeps_first_blank() || !marks.is_empty()) => {
                    marks.push(Mark::Blank);
                }
                "" => {}
                _ if site.is_closing() => marks.push(Mark::Inside(line.to_owned())),
                _ => marks.push(Mark::Above(line.to_owned())),
            }
        }
        while !site.keeps_last_blank() && matches!(marks.last(), Some(Mark::Blank)) {
            marks.pop();
        }
        RcDoc::concat(marks.into_iter().map(Mark::breaking))
    }

    /// The comment on the rest of the token's line.
    pub(super) fn after(&self, token: &CstNode) -> Doc {
        let index = self.0.partition_point(|gap| gap.end <= token.range.start);
        let gap = self.0.get(index);
        let gap = gap.filter(|gap| !gap.is_first_line_taken.replace(true));
        match gap.and_then(|gap| gap.text.lines().next()).map(str::trim) {
            None | Some("") => RcDoc::nil(),
            Some(comment) => Mark::After(comment.to_owned()).breaking(),
        }
    }
}
