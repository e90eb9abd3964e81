//! What turning pest's pairs into the tree needs throughout: spans, comments and failures.

use std::collections::VecDeque;
use std::ops::Range;

use super::{Comment, Comments, Item, Name, Pair, Pairs, Rule};
use crate::diagnostic::{Code, Diagnostic, FileId, Help, InternalError, Span};

/// Why a node was not built.
pub(super) enum Unbuilt {
    Mistake(Box<Diagnostic>),
    /// The pairs are not what `grammar.pest` should give.
    GrammarMismatch,
}

pub(super) type Built<T> = Result<T, Unbuilt>;

pub(super) fn mistake(span: Span, message: impl Into<String>, help: impl Into<Help>) -> Unbuilt {
    let diagnostic = Diagnostic::new(Code::Syntax, span, message).help(help);
    Unbuilt::Mistake(Box::new(diagnostic))
}

/// A pair's children, without the punctuation that is named only for error messages.
pub(super) struct Children<'a>(VecDeque<Pair<'a>>);

impl<'a> Children<'a> {
    pub(super) fn of(pair: Pair<'a>) -> Self {
        let children = pair.into_inner();
        Self(children.filter(|child| !is_punctuation(child)).collect())
    }

    /// The next child, which the grammar demands.
    pub(super) fn required(&mut self) -> Built<Pair<'a>> {
        self.next().ok_or(Unbuilt::GrammarMismatch)
    }

    /// The next child, if it is of this rule.
    pub(super) fn optional(&mut self, rule: Rule) -> Option<Pair<'a>> {
        if self.peek()?.as_rule() == rule {
            self.next()
        } else {
            None
        }
    }

    /// The next children, for as long as they are of this rule.
    pub(super) fn repeated(&mut self, rule: Rule) -> Vec<Pair<'a>> {
        std::iter::from_fn(|| self.optional(rule)).collect()
    }

    pub(super) fn peek(&self) -> Option<&Pair<'a>> {
        self.0.front()
    }

    pub(super) fn remaining(&self) -> usize {
        self.0.len()
    }
}

impl<'a> Iterator for Children<'a> {
    type Item = Pair<'a>;

    fn next(&mut self) -> Option<Pair<'a>> {
        self.0.pop_front()
    }
}

/// The child of a pair that only wraps it.
pub(super) fn only_child(pair: Pair<'_>) -> Built<Pair<'_>> {
    let mut children = pair.into_inner();
    let child = children.find(|child| !is_punctuation(child));
    child.ok_or(Unbuilt::GrammarMismatch)
}

fn is_punctuation(pair: &Pair<'_>) -> bool {
    matches!(
        pair.as_rule(),
        Rule::assign
            | Rule::open
            | Rule::close
            | Rule::close_paren
            | Rule::close_bracket
            | Rule::open_index
            | Rule::colon
            | Rule::question
            | Rule::dot
            | Rule::on
            | Rule::by
            | Rule::groups
            | Rule::at
            | Rule::extra
            | Rule::in_word
            | Rule::where_word
            | Rule::else_word
    )
}

pub(super) struct TreeBuilder<'a> {
    pub(super) file: FileId,
    pub(super) text: &'a str,
    /// Where the item being built starts. Pest's positions count from there.
    offset: usize,
    comments: &'a [Range<usize>],
    pub(super) diagnostics: Vec<Diagnostic>,
    pub(super) allowances: Vec<(Code, Span)>,
}

impl<'a> TreeBuilder<'a> {
    pub(super) fn new(file: FileId, text: &'a str, comments: &'a [Range<usize>]) -> Self {
        Self {
            file,
            text,
            offset: 0,
            comments,
            diagnostics: Vec::new(),
            allowances: Vec::new(),
        }
    }

    /// The item that starts at `offset`, unless anything in it had to be reported.
    pub(super) fn whole_item(&mut self, offset: usize, mut pairs: Pairs<'_>) -> Option<Item> {
        self.offset = offset;
        let reported = self.diagnostics.len();
        let pair = pairs.next().ok_or(Unbuilt::GrammarMismatch);
        let built = pair.and_then(|pair| self.item(pair));
        let item = self.recover(built);
        item.filter(|_| self.diagnostics.len() == reported)
    }

    /// Reports a failure, so that the lines after it can still be looked at.
    pub(super) fn recover<T>(&mut self, built: Built<T>) -> Option<T> {
        let diagnostic = match built {
            Ok(node) => return Some(node),
            Err(Unbuilt::Mistake(diagnostic)) => *diagnostic,
            Err(Unbuilt::GrammarMismatch) => {
                let span = Span::new(self.file, self.offset..self.offset);
                InternalError::new("the grammar and the tree do not agree").report("syntax", span)
            }
        };
        self.diagnostics.push(diagnostic);
        None
    }

    /// Builds each line, and reports those that fail.
    pub(super) fn lines<'p, T>(
        &mut self,
        pairs: impl IntoIterator<Item = Pair<'p>>,
        build: fn(&mut Self, Pair<'p>) -> Built<T>,
    ) -> Vec<T> {
        let mut lines = Vec::new();
        for pair in pairs {
            let line = build(self, pair);
            lines.extend(self.recover(line));
        }
        lines
    }

    /// Pest includes the blanks and comments that it skipped while looking for an optional ending.
    pub(super) fn span(&self, pair: &Pair<'_>) -> Span {
        let start = self.offset + pair.as_span().start();
        let mut end = self.offset + pair.as_span().end();
        while let Some(comment) = self.comment_ending_at(end)
            && comment.start >= start
        {
            end = comment.start;
        }
        let length = self.text[start..end].trim_end().len();
        Span::new(self.file, start..start + length)
    }

    pub(super) fn name(&self, pair: &Pair<'_>) -> Name {
        Name {
            text: pair.as_str().into(),
            span: self.span(pair),
        }
    }

    /// What the word means, if it is one of the choices.
    pub(super) fn choice<T: Copy>(&self, word: &Pair<'_>, choices: &[(&str, T)]) -> Built<T> {
        let written = word.as_str();
        if let Some((_, meaning)) = choices.iter().find(|(name, _)| *name == written) {
            return Ok(*meaning);
        }
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        let all = format!("`{}`", names.join("` or `"));
        let help = Help::closest(written, names).unwrap_or_else(|| format!("write {all}").into());
        let message = format!("expected {all}, found `{written}`");
        Err(mistake(self.span(word), message, help))
    }

    /// The comment that only blanks separate from `offset`.
    fn comment_ending_at(&self, offset: usize) -> Option<Range<usize>> {
        let earlier = self.comments.partition_point(|each| each.end <= offset);
        let comment = self.comments.get(earlier.checked_sub(1)?)?;
        let between = &self.text[comment.end..offset];
        between.trim_start().is_empty().then(|| comment.clone())
    }

    /// The run of comments that ends at `offset`, from the last to the first.
    fn run_of_comments(&self, offset: usize) -> Vec<(Comment, Span)> {
        let ranges = std::iter::successors(self.comment_ending_at(offset), |later| {
            self.comment_ending_at(later.start)
        });
        let comments = ranges.map(|range| {
            let text = self.text[range.start + "//".len()..range.end].trim_end();
            (Comment(text.to_owned()), Span::new(self.file, range))
        });
        comments.collect()
    }

    pub(super) fn comments_before(&self, offset: usize) -> Vec<Comment> {
        let run = self.run_of_comments(offset).into_iter().rev();
        run.map(|(comment, _)| comment).collect()
    }

    /// The comments before the `}` that ends `body`.
    pub(super) fn closing_comments(&self, body: Span) -> Vec<Comment> {
        self.comments_before(body.end - "}".len())
    }

    /// The comments above `scope`. Those that say `// allow` are recorded for it.
    pub(super) fn leading_comments(&mut self, scope: Span) -> Comments {
        let mut comments = Comments::default();
        for (comment, span) in self.run_of_comments(scope.start) {
            for word in comment.allowed_codes() {
                match Code::from_name(word) {
                    Some(code) if !code.is_error() => self.allowances.push((code, scope)),
                    _ => self.diagnostics.push(not_a_warning(word, span)),
                }
            }
            comments.above.push(comment);
        }
        comments.above.reverse();
        comments
    }
}

fn not_a_warning(word: &str, span: Span) -> Diagnostic {
    let message = format!("`{word}` is not the code of a warning");
    Diagnostic::new(Code::BadAllow, span, message)
        .help("only warnings can be allowed; their codes start with `W`")
}
