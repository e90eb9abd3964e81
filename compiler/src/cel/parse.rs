//! Parsing, with the server's limits on size and depth.

use ::cel::common::ast::{IdedExpr, SourceInfo};
use ::cel::parser::Parser;

use super::{CompileError, CompileErrorKind};
use crate::kubernetes::{Feature, Release};

const MAX_CODE_POINTS: usize = 100_000;
const MAX_DEPTH: u16 = 250;

pub(super) fn parse(
    source: &str,
    release: Release,
) -> Result<(IdedExpr, SourceInfo), CompileError> {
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
        .enable_optional_syntax(true)
        .enable_ident_escape_syntax(release.has(Feature::QuotedFieldNames));
    parser.parse_with_source_info(source).map_err(|failure| {
        let first = failure.errors.first();
        let (line, column) = first.map_or((1, 1), |error| error.pos);
        // The crate tells this error from others only by its text.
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
            offset: byte_offset(source, line, column),
        }
    })
}

/// Lines and columns count from 1, and columns count code points.
fn byte_offset(source: &str, line: isize, column: isize) -> usize {
    let lines_before = usize::try_from(line - 1).unwrap_or(0);
    let columns_before = usize::try_from(column - 1).unwrap_or(0);
    let lines = source.split_inclusive('\n').take(lines_before);
    let line_start: usize = lines.map(str::len).sum();
    let columns = source[line_start..].chars().take(columns_before);
    line_start + columns.map(char::len_utf8).sum::<usize>()
}
