//! Parsing, with the server's limits on size and depth.

use ::cel::common::ast::{IdedExpr, SourceInfo};
use ::cel::parser::Parser;

use super::{CompileError, CompileErrorKind};

const MAX_CODE_POINTS: usize = 100_000;
const MAX_DEPTH: u16 = 250;

pub(super) fn parse(source: &str) -> Result<(IdedExpr, SourceInfo), CompileError> {
    let size = source.chars().count();
    if size > MAX_CODE_POINTS {
        let message = format!(
            "expression code point size exceeds limit: size: {size}, limit {MAX_CODE_POINTS}"
        );
        return Err(CompileError {
            kind: CompileErrorKind::TooLarge,
            message,
            offset: 0,
        });
    }
    // The crate allows one level more than it is told.
    let parser = Parser::new()
        .max_recursion_depth(MAX_DEPTH - 1)
        .enable_optional_syntax(true);
    parser.parse_with_source_info(source).map_err(|failure| {
        let first = failure.errors.first();
        let (line, column) = first.map_or((1, 1), |error| error.pos);
        let before = |position: isize| usize::try_from(position - 1).unwrap_or(0);
        let line_start: usize = source
            .split_inclusive('\n')
            .take(before(line))
            .map(str::len)
            .sum();
        let within: usize = source[line_start..]
            .chars()
            .take(before(column))
            .map(char::len_utf8)
            .sum();
        let (kind, message) = match first.map_or("", |error| &error.msg) {
            message if message.contains("Recursion limit") => (
                CompileErrorKind::TooLarge,
                format!("expression recursion limit exceeded: {MAX_DEPTH}"),
            ),
            message => (CompileErrorKind::Other, message.to_owned()),
        };
        CompileError {
            kind,
            message,
            offset: line_start + within,
        }
    })
}
