//! Text to syntax tree, and back. A file with mistakes still gives the items that are whole.
//!
//! `grammar.pest` says what can be written. `items`, `statements`, `exceptions`, `test_lines` and
//! `expressions` turn pest's pairs into the tree, `construct` builds a tree without text, and
//! `print` spells it.

mod builder;
mod comments;
mod concrete;
mod construct;
mod errors;
mod exceptions;
mod expressions;
mod habits;
mod items;
mod literals;
mod operators;
mod print;
mod repair;
mod scan;
mod statements;
mod test_lines;
mod tree;
mod walk;
mod words;

use pest::Parser;
use pest::error::Error;

use builder::TreeBuilder;
pub(crate) use comments::{Comment, Comments};
pub(crate) use concrete::{CstNode, Role, concrete, one_line};
pub(crate) use construct::{Block, Insertion};
pub(crate) use operators::BinaryOp;
pub(crate) use print::print;
pub(crate) use repair::{CURSOR, keywords_at, repairs};
pub(crate) use tree::*;
pub(crate) use words::{MACROS, is_variable_name};

use crate::diagnostic::{Code, Diagnostic, FileId, Span};

const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(pest_derive::Parser)]
#[grammar = "compiler/src/syntax/grammar.pest"]
struct Grammar;

type Pair<'a> = pest::iterators::Pair<'a, Rule>;
type Pairs<'a> = pest::iterators::Pairs<'a, Rule>;

/// Parses the item that `text` starts with, and ignores what follows it.
fn parse_item(text: &str) -> Result<Pairs<'_>, Error<Rule>> {
    Grammar::parse(Rule::item, text)
}

pub(crate) fn parse(file: FileId, text: &str, diagnostics: &mut Vec<Diagnostic>) -> Module {
    let mut module = Module {
        file,
        items: Vec::new(),
        allowances: Vec::new(),
        is_whole: false,
    };
    if text.len() > MAX_FILE_BYTES {
        diagnostics.push(too_large(file));
        return module;
    }
    let scanned = match scan::scan(file, text) {
        Ok(scanned) => scanned,
        Err(refusal) => {
            diagnostics.push(*refusal);
            return module;
        }
    };
    let mut builder = TreeBuilder::new(file, text, &scanned.comments);
    let mut offset = scan::skip_blank(text, 0);
    while offset < text.len() {
        let end = match parse_item(&text[offset..]) {
            Ok(pairs) => {
                let end = offset + pairs.as_str().len();
                module.items.extend(builder.whole_item(offset, pairs));
                end
            }
            Err(error) => {
                let mistake = errors::explain(file, text, offset, &error);
                builder.diagnostics.push(mistake);
                scanned.next_item(text, offset)
            }
        };
        offset = scan::skip_blank(text, end);
    }
    module.allowances = builder.allowances;
    module.is_whole = builder.diagnostics.is_empty();
    diagnostics.extend(builder.diagnostics);
    module
}

fn too_large(file: FileId) -> Diagnostic {
    let megabytes = MAX_FILE_BYTES >> 20;
    let message = format!("the file is larger than the limit of {megabytes} MB");
    Diagnostic::new(Code::LimitExceeded, Span::new(file, 0..0), message)
        .help("split it, and use `import`")
}
