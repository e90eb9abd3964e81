//! Prints expressions, with the parentheses that the parser needs and a few that a reader does.

use super::{SourcePrinter, quoted};
use crate::cel::Val;
use crate::object::Value;
use crate::syntax::words::{is_name, is_variable_name};
use crate::syntax::{BinaryOp, Expr, ExprKind};

#[derive(Clone, Copy, PartialEq)]
enum OperandSide {
    Left,
    Right,
}

/// Whether an operand of `outer` goes in parentheses.
fn is_grouped(operand: &Expr, side: OperandSide, outer: BinaryOp) -> bool {
    let inner = match operand.kind {
        ExprKind::Conditional { .. } => return true,
        ExprKind::Binary { op, .. } => op,
        _ => return false,
    };
    // The parser would get these right, but people do not.
    let is_unclear = (outer == BinaryOp::Or && inner == BinaryOp::And)
        || (outer.is_comparison() && (inner.is_comparison() || inner == BinaryOp::Coalesce));
    let is_against_grouping = outer.groups_to_the_right() == (side == OperandSide::Left);
    is_unclear
        || inner.precedence() < outer.precedence()
        || (inner.precedence() == outer.precedence() && is_against_grouping)
}

/// Whether a `.` or `[` after it applies to all of it. A number does not count: its sign would come
/// apart from it, and a dot would look like its own.
fn is_postfix(expression: &Expr) -> bool {
    !matches!(
        expression.kind,
        ExprKind::Literal(Val::Int(_) | Val::Uint(_) | Val::Double(_))
            | ExprKind::Not(_)
            | ExprKind::Negate(_)
            | ExprKind::Binary { .. }
            | ExprKind::Conditional { .. }
    )
}

/// The innermost expression that this one starts with.
fn leftmost(expression: &Expr) -> &Expr {
    let first = match &expression.kind {
        ExprKind::Binary { left, .. } => Some(&**left),
        ExprKind::Conditional { test, .. } => Some(&**test),
        _ => expression.receiver(),
    };
    first.map_or(expression, leftmost)
}

impl SourcePrinter {
    pub(super) fn expression(&mut self, expression: &Expr) {
        match &expression.kind {
            ExprKind::Literal(value) => self.literal(value),
            ExprKind::Name(name) => self.word(name, is_variable_name, "a variable"),
            ExprKind::Format(pieces) => self.format(pieces),
            ExprKind::List(items) => {
                self.write("[");
                self.separated(items, Self::expression);
                self.write("]");
            }
            ExprKind::Record(members) => {
                self.write("{");
                self.separated(members, |printer, (key, value)| printer.member(key, value));
                self.write("}");
            }
            ExprKind::Field { owner, name } => {
                self.postfix(owner);
                if is_name(&name.text) {
                    self.write(".");
                    self.write(&name.text);
                } else {
                    self.bracketed(&Expr::text(&name.text));
                }
            }
            ExprKind::Index { owner, key } => {
                self.postfix(owner);
                self.bracketed(key);
            }
            ExprKind::Call {
                target,
                name,
                arguments,
            } => {
                if let Some(target) = target {
                    self.postfix(target);
                    self.write(".");
                }
                self.name(&name.text);
                self.write("(");
                self.separated(arguments, Self::expression);
                self.write(")");
            }
            ExprKind::Not(operand) => {
                self.write("!");
                self.postfix(operand);
            }
            ExprKind::Negate(operand) => {
                self.write("-");
                match operand.kind {
                    ExprKind::Literal(Val::Double(_)) => self.expression(operand),
                    _ => self.postfix(operand),
                }
            }
            ExprKind::Binary {
                op, left, right, ..
            } => {
                self.operand(left, OperandSide::Left, *op);
                self.write(&format!(" {} ", op.symbol()));
                self.operand(right, OperandSide::Right, *op);
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                self.unconditional(test);
                self.write(" ? ");
                self.unconditional(then);
                self.write(" : ");
                self.expression(otherwise);
            }
        }
    }

    /// Where the grammar takes a path and no operator.
    pub(super) fn postfix(&mut self, expression: &Expr) {
        if is_postfix(expression) {
            self.expression(expression);
        } else {
            self.group(expression);
        }
    }

    /// Where the grammar would take a name at the start for one of these keywords.
    pub(super) fn expression_instead_of(&mut self, keywords: &[&str], expression: &Expr) {
        match &leftmost(expression).kind {
            ExprKind::Name(name) if keywords.contains(&name.as_str()) => self.group(expression),
            ExprKind::Call { name, .. } if keywords.contains(&name.text.as_str()) => {
                self.group(expression);
            }
            _ => self.expression(expression),
        }
    }

    fn operand(&mut self, operand: &Expr, side: OperandSide, op: BinaryOp) {
        if is_grouped(operand, side, op) {
            self.group(operand);
        } else {
            self.expression(operand);
        }
    }

    fn unconditional(&mut self, expression: &Expr) {
        match expression.kind {
            ExprKind::Conditional { .. } => self.group(expression),
            _ => self.expression(expression),
        }
    }

    fn group(&mut self, expression: &Expr) {
        self.write("(");
        self.expression(expression);
        self.write(")");
    }

    fn bracketed(&mut self, expression: &Expr) {
        self.write("[");
        self.expression(expression);
        self.write("]");
    }

    fn member(&mut self, key: &Expr, value: &Expr) {
        match key.as_text() {
            Some(text) => self.key(text),
            None => self.bracketed(key),
        }
        self.write(": ");
        self.expression(value);
    }

    fn literal(&mut self, value: &Val) {
        match value {
            Val::Null => self.write("null"),
            Val::Bool(truth) => self.write(&truth.to_string()),
            Val::Int(number) => self.write(&number.to_string()),
            Val::Uint(number) => self.write(&format!("{number}u")),
            // JSON keeps the `.0` that tells a double from an int.
            Val::Double(number) if number.is_finite() => {
                self.write(&Value::Float(*number).to_string());
            }
            Val::String(text) => self.string(text),
            Val::Bytes(bytes) => self.write(&format!("b\"{}\"", bytes.escape_ascii())),
            other => self.refuse(&other.to_string(), "a literal"),
        }
    }

    fn format(&mut self, pieces: &[Expr]) {
        self.write("f\"");
        let mut follows_text = false;
        for piece in pieces {
            // Outside a hole, an empty text would vanish and a second one would join the first.
            let text = piece.as_text();
            let text = text.filter(|text| !text.is_empty() && !follows_text);
            match text {
                Some(text) => self.format_text(text),
                None => self.hole(piece),
            }
            follows_text = text.is_some();
        }
        self.write("\"");
    }

    fn format_text(&mut self, text: &str) {
        let string = quoted(text);
        let content = &string[1..string.len() - 1];
        self.write(&content.replace('{', "{{").replace('}', "}}"));
    }

    fn hole(&mut self, expression: &Expr) {
        self.write("{");
        match leftmost(expression).kind {
            // `{{` would be a brace of the text.
            ExprKind::Record(_) => self.group(expression),
            _ => self.expression(expression),
        }
        self.write("}");
    }
}
