//! Text to syntax tree. A file with mistakes still gives the items that are whole.

mod concrete;
mod errors;
mod expressions;
mod items;
mod literals;
mod operators;
mod repair;
mod scan;
mod tree;

use pest::Parser;

pub(crate) use concrete::{CstNode, Role, concrete, one_line};
pub(crate) use operators::BinaryOp;
pub(crate) use repair::{CURSOR, keywords_at, repairs};
pub(crate) use tree::*;

use crate::diagnostic::{Code, Diagnostic, FileId, Span};

const MAX_FILE_BYTES: usize = 1 << 20;
const ITEM_WORDS: [&str; 7] = ["policy", "test", "const", "fn", "import", "schema", "use"];

#[derive(pest_derive::Parser)]
#[grammar = "compiler/src/syntax/grammar.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;

pub(crate) fn parse(file: FileId, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Module {
    let mut module = Module {
        file,
        items: Vec::new(),
        allowances: Vec::new(),
        is_whole: false,
    };
    if text.len() > MAX_FILE_BYTES {
        let message = format!(
            "the file is larger than the limit of {} MB",
            MAX_FILE_BYTES >> 20
        );
        diagnostics.push(
            Diagnostic::new(Code::LimitExceeded, Span::new(file, 0..0), message)
                .help("split it, and use `import`"),
        );
        return module;
    }
    let scanned = match scan::scan(file, text) {
        Ok(scanned) => scanned,
        Err(refusal) => {
            diagnostics.push(*refusal);
            return module;
        }
    };
    let errors_before = diagnostics.len();
    let mut builder = Builder {
        file,
        text,
        offset: 0,
        comments: &scanned.comments,
        diagnostics,
        allowances: Vec::new(),
    };
    loop {
        builder.offset = scan::skip_blank(text, builder.offset);
        let rest = &text[builder.offset..];
        if rest.is_empty() {
            break;
        }
        match Grammar::parse(Rule::item, rest).map(|mut pairs| pairs.next()) {
            Ok(Some(pair)) => {
                let length = pair.as_span().end();
                let errors = builder.diagnostics.len();
                module.items.extend(
                    builder
                        .item(pair)
                        .filter(|_| builder.diagnostics.len() == errors),
                );
                builder.offset += length;
            }
            Ok(None) => break,
            Err(error) => {
                builder
                    .diagnostics
                    .push(errors::explain(file, text, builder.offset, &error));
                builder.offset = next_item(text, builder.offset, &scanned.line_starts);
            }
        }
    }
    module.allowances = builder.allowances;
    module.is_whole = diagnostics.len() == errors_before;
    module
}

/// The next line that starts with an item's keyword.
fn next_item(text: &str, after: usize, line_starts: &[usize]) -> usize {
    let starts_item = |start: &&usize| {
        text[**start..]
            .split([' ', '\t'])
            .next()
            .is_some_and(|word| ITEM_WORDS.contains(&word))
    };
    let later = line_starts
        .iter()
        .skip(line_starts.partition_point(|start| *start <= after));
    later
        .into_iter()
        .find(starts_item)
        .copied()
        .unwrap_or(text.len())
}

/// Turns pest's pairs into the tree.
struct Builder<'a> {
    file: FileId,
    text: &'a str,
    /// Where the item being built starts. Pest's positions count from there.
    offset: usize,
    comments: &'a [std::ops::Range<usize>],
    diagnostics: &'a mut Vec<Diagnostic>,
    allowances: Vec<(Code, Span)>,
}

impl Builder<'_> {
    /// Pest includes the blanks and comments that it skipped while looking for an optional ending.
    fn span(&self, pair: &Pair<'_>) -> Span {
        let (start, mut end) = (
            self.offset + pair.as_span().start(),
            self.offset + pair.as_span().end(),
        );
        while let Some(comment) = self
            .comment_ending_at(end)
            .filter(|comment| comment.start >= start)
        {
            end = comment.start;
        }
        Span::new(
            self.file,
            start..start + self.text[start..end].trim_end().len(),
        )
    }

    /// The comment that only blanks separate from `offset`.
    fn comment_ending_at(&self, offset: usize) -> Option<std::ops::Range<usize>> {
        let comment = self.comments.get(
            self.comments
                .partition_point(|comment| comment.end <= offset)
                .checked_sub(1)?,
        )?;
        self.text[comment.end..offset]
            .trim_start()
            .is_empty()
            .then(|| comment.clone())
    }

    fn refuse<T>(
        &mut self,
        span: Span,
        message: impl Into<String>,
        help: impl Into<crate::diagnostic::Help>,
    ) -> Option<T> {
        self.diagnostics
            .push(Diagnostic::new(Code::Syntax, span, message).help(help));
        None
    }

    fn name(&self, pair: &Pair<'_>) -> Name {
        Name {
            text: pair.as_str().into(),
            span: self.span(pair),
        }
    }
}

/// A pair's children, without the punctuation that is named only for error messages.
fn parts(pair: Pair<'_>) -> impl Iterator<Item = Pair<'_>> {
    use Rule::*;
    pair.into_inner().filter(|part| {
        !matches!(
            part.as_rule(),
            assign
                | open
                | close
                | close_paren
                | close_bracket
                | open_index
                | colon
                | question
                | dot
                | on
                | by
                | groups
                | in_word
                | where_word
                | else_word
        )
    })
}
