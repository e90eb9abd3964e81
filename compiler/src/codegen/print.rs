//! Prints CEL. This alone decides on parentheses, quoting and line breaks.

use pretty::RcDoc;

use super::tree::{Access, Cel, Entry, Infix, Node};
use crate::ir::{Literal, LogicOp, Operator};

const WIDTH: usize = 104;
const INDENT: isize = 2;
/// The server refuses a chain of more than about 240 `+`, so a long one is split into groups.
const MAX_CHAIN: usize = 60;

type Doc = RcDoc<'static>;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Conditional,
    Or,
    And,
    Relation,
    Sum,
    Product,
    Prefix,
    Member,
}

pub(super) fn print(cel: &Cel) -> String {
    doc(cel).pretty(WIDTH).to_string()
}

impl Infix {
    fn symbol(self) -> &'static str {
        match self {
            Self::Logic(LogicOp::Or) => "||",
            Self::Logic(LogicOp::And) => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Other(op) => op.symbol(),
        }
    }

    fn precedence(self) -> Precedence {
        use Operator::{
            Add, Divide, Greater, GreaterOrEqual, In, Less, LessOrEqual, Multiply, Remainder,
            Subtract,
        };
        match self {
            Self::Logic(LogicOp::Or) => Precedence::Or,
            Self::Logic(LogicOp::And) => Precedence::And,
            Self::Equal
            | Self::NotEqual
            | Self::Other(Less | LessOrEqual | Greater | GreaterOrEqual | In) => {
                Precedence::Relation
            }
            Self::Other(Add | Subtract) => Precedence::Sum,
            Self::Other(Multiply | Divide | Remainder) => Precedence::Product,
        }
    }
}

fn precedence(cel: &Cel) -> Precedence {
    match &*cel.node {
        Node::Conditional { .. } => Precedence::Conditional,
        Node::Infix { op, .. } => op.precedence(),
        Node::Not { .. } | Node::Negate { .. } | Node::Literal(Literal::Int(..0)) => {
            Precedence::Prefix
        }
        Node::Literal(Literal::Double(number)) if number.is_sign_negative() => Precedence::Prefix,
        _ => Precedence::Member,
    }
}

fn doc(cel: &Cel) -> Doc {
    match &*cel.node {
        Node::Word(word) => text(word),
        Node::Literal(value) => text(&literal(value)),
        Node::Select {
            owner,
            field,
            access,
        } => before_dot(owner).append(mark(*access)).append(text(field)),
        Node::Index { owner, key, access } => within(owner, Precedence::Prefix)
            .append(text("["))
            .append(mark(*access))
            .append(doc(key))
            .append(text("]")),
        Node::Call {
            target,
            name,
            arguments,
        } => RcDoc::concat(target.iter().map(before_dot)).append(call(name, arguments)),
        Node::Macro {
            range,
            name,
            variables,
            arguments,
        } => before_dot(range).append(macro_call(name, variables, arguments)),
        Node::Has { owner, field } => text("has(")
            .append(before_dot(owner))
            .append(text(field))
            .append(text(")")),
        Node::Not { operand } => text("!").append(within(operand, Precedence::Prefix)),
        Node::Negate { operand } => text("-").append(within(operand, Precedence::Prefix)),
        Node::Infix { op, operands } => infix(*op, operands),
        Node::Conditional {
            test,
            then,
            otherwise,
        } => {
            let then = branch("? ", within(then, Precedence::Conditional));
            let branches = then.append(branch(": ", doc(otherwise)));
            within(test, Precedence::Conditional)
                .append(branches.nest(INDENT))
                .group()
        }
        Node::List(entries) => match entries.as_slice() {
            [] => text("[]"),
            // The item's own brackets give the indentation.
            [only] if matches!(*only.value.node, Node::Struct { .. } | Node::Map(_)) => {
                text("[").append(entry(only)).append(text("]"))
            }
            _ => bracketed("[", entries.iter().map(entry), "]"),
        },
        Node::Map(entries) if entries.is_empty() => text("{}"),
        Node::Map(entries) => bracketed("{", entries.iter().map(entry), "}"),
        Node::Struct { name, fields } => {
            text(name).append(bracketed("{", fields.iter().map(entry), "}"))
        }
    }
}

fn literal(literal: &Literal) -> String {
    match literal {
        Literal::Bool(value) => value.to_string(),
        Literal::Int(number) => number.to_string(),
        Literal::Uint(number) => format!("{number}u"),
        Literal::Double(number) => format!("{number:?}"),
        Literal::String(text) => quoted(text),
        Literal::Bytes(bytes) => format!("b\"{}\"", bytes.escape_ascii()),
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            _ if is_invisible(c) => quoted += &format!("\\u{:04x}", u32::from(c)),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

/// YAML cannot hold these as they are, and a reviewer could not see them.
fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn text(text: &str) -> Doc {
    RcDoc::text(text.to_owned())
}

fn mark(access: Access) -> Doc {
    match access {
        Access::Required => RcDoc::nil(),
        Access::Optional => text("?"),
    }
}

fn before_dot(owner: &Cel) -> Doc {
    within(owner, Precedence::Prefix).append(text("."))
}

fn branch(symbol: &str, value: Doc) -> Doc {
    RcDoc::line()
        .append(text(symbol))
        .append(value.nest(INDENT))
}

fn bracketed(open: &str, items: impl IntoIterator<Item = Doc>, close: &str) -> Doc {
    let items = RcDoc::intersperse(items, text(",").append(RcDoc::line()));
    let inside = RcDoc::line_().append(items).nest(INDENT);
    text(open)
        .append(inside)
        .append(RcDoc::line_())
        .append(text(close))
        .group()
}

fn parenthesised(inner: Doc) -> Doc {
    text("(").append(inner.nest(INDENT)).append(text(")"))
}

/// In parentheses unless it binds more tightly than `around`.
fn within(cel: &Cel, around: Precedence) -> Doc {
    if precedence(cel) > around {
        doc(cel)
    } else {
        parenthesised(doc(cel))
    }
}

fn entry(entry: &Entry) -> Doc {
    let key = RcDoc::concat(
        entry
            .key
            .iter()
            .map(|key| within(key, Precedence::Conditional).append(text(": "))),
    );
    if entry.optional {
        text("?")
            .append(key)
            .append(within(&entry.value, Precedence::Conditional))
    } else {
        key.append(doc(&entry.value))
    }
}

fn infix(op: Infix, operands: &[Cel]) -> Doc {
    let own = op.precedence();
    // Few readers are sure how `&&` and `||` rank, so one inside the other is marked.
    let around = if own == Precedence::Or {
        Precedence::And
    } else {
        own
    };
    let operands = operands.iter().enumerate().map(|(index, operand)| {
        let continues_chain =
            index == 0 && precedence(operand) == own && own != Precedence::Relation;
        if continues_chain {
            doc(operand)
        } else {
            within(operand, around)
        }
    });
    chain(op, operands.collect())
}

fn chain(op: Infix, operands: Vec<Doc>) -> Doc {
    if operands.len() > MAX_CHAIN && op == Infix::Other(Operator::Add) {
        let groups = operands
            .chunks(MAX_CHAIN)
            .map(|group| parenthesised(chain(op, group.to_vec())));
        return chain(op, groups.collect());
    }
    let separator = RcDoc::line().append(text(op.symbol())).append(text(" "));
    RcDoc::intersperse(operands, separator).group()
}

fn call(name: &str, arguments: &[Cel]) -> Doc {
    text(name).append(match arguments {
        [] => text("()"),
        [only] if precedence(only) >= Precedence::Prefix => {
            text("(").append(doc(only)).append(text(")"))
        }
        _ => bracketed("(", arguments.iter().map(doc), ")"),
    })
}

/// The variables stay on the first line.
fn macro_call(name: &str, variables: &[Cel], arguments: &[Cel]) -> Doc {
    let variables = RcDoc::intersperse(variables.iter().map(doc), text(", "));
    let arguments = arguments
        .iter()
        .map(|each| text(",").append(RcDoc::line()).append(doc(each)));
    let head = text(name).append(text("(")).append(variables);
    head.append(RcDoc::concat(arguments).nest(INDENT))
        .append(RcDoc::line_())
        .append(text(")"))
        .group()
}
