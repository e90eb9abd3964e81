//! Prints CEL. This alone decides on parentheses, quoting and line breaks.

use pretty::RcDoc;

use super::tree::{Cel, Entry, Node};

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

fn precedence(cel: &Cel) -> Precedence {
    match &*cel.node {
        Node::Conditional(_) => Precedence::Conditional,
        Node::Infix(symbol, _) => match symbol.as_str() {
            "||" => Precedence::Or,
            "&&" => Precedence::And,
            "+" | "-" => Precedence::Sum,
            "*" | "/" | "%" => Precedence::Product,
            _ => Precedence::Relation,
        },
        Node::Prefix(..) => Precedence::Prefix,
        Node::Word(word) if word.starts_with('-') => Precedence::Prefix,
        _ => Precedence::Member,
    }
}

pub(super) fn print(cel: &Cel) -> String {
    doc(cel).pretty(WIDTH).to_string()
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted += "\\n",
            '\t' => quoted += "\\t",
            // YAML cannot hold these as they are, and a reviewer could not see them.
            _ if c.is_control()
                || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}') =>
            {
                quoted += &format!("\\u{:04x}", u32::from(c));
            }
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn text(text: &str) -> Doc {
    RcDoc::text(text.to_owned())
}

fn bracketed(open: &str, items: impl IntoIterator<Item = Doc>, close: &str) -> Doc {
    let items = RcDoc::intersperse(items, text(",").append(RcDoc::line()));
    text(open)
        .append(RcDoc::line_().append(items).nest(INDENT))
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
    let key = entry
        .key
        .iter()
        .map(|key| within(key, Precedence::Conditional).append(text(": ")));
    let value = if entry.optional {
        within(&entry.value, Precedence::Conditional)
    } else {
        doc(&entry.value)
    };
    text(if entry.optional { "?" } else { "" })
        .append(RcDoc::concat(key))
        .append(value)
}

fn chain(symbol: &str, operands: Vec<Doc>) -> Doc {
    if operands.len() > MAX_CHAIN && symbol == "+" {
        return chain(
            symbol,
            operands
                .chunks(MAX_CHAIN)
                .map(|group| parenthesised(chain(symbol, group.to_vec())))
                .collect(),
        );
    }
    RcDoc::intersperse(
        operands,
        RcDoc::line().append(text(symbol)).append(text(" ")),
    )
    .group()
}

fn call(name: &str, variables: usize, arguments: &[Cel]) -> Doc {
    let (variables, rest) = arguments.split_at(variables.min(arguments.len()));
    let head = text(name).append(text("("));
    match rest {
        _ if !variables.is_empty() => {
            let names = RcDoc::intersperse(variables.iter().map(doc), text(", "));
            let rest = RcDoc::concat(
                rest.iter()
                    .map(|argument| text(",").append(RcDoc::line()).append(doc(argument))),
            );
            head.append(names)
                .append(rest.nest(INDENT))
                .append(RcDoc::line_())
                .append(text(")"))
                .group()
        }
        [] => head.append(text(")")),
        [only] if precedence(only) >= Precedence::Prefix => {
            head.append(doc(only)).append(text(")"))
        }
        _ => text(name).append(bracketed("(", rest.iter().map(doc), ")")),
    }
}

fn doc(cel: &Cel) -> Doc {
    let mark = |optional: &bool| text(if *optional { "?" } else { "" });
    match &*cel.node {
        Node::Word(word) => text(word),
        Node::Text(content) => text(&quoted(content)),
        Node::Select {
            owner,
            field,
            optional,
        } => within(owner, Precedence::Prefix)
            .append(text("."))
            .append(mark(optional))
            .append(text(field)),
        Node::Index {
            owner,
            key,
            optional,
        } => within(owner, Precedence::Prefix)
            .append(text("["))
            .append(mark(optional))
            .append(doc(key))
            .append(text("]")),
        Node::Call {
            target,
            name,
            variables,
            arguments,
        } => {
            let target = target
                .iter()
                .map(|target| within(target, Precedence::Prefix).append(text(".")));
            RcDoc::concat(target).append(call(name, *variables, arguments))
        }
        Node::Prefix(symbol, operand) => text(symbol).append(within(operand, Precedence::Prefix)),
        Node::Infix(symbol, operands) => {
            let own = precedence(cel);
            // Few readers are sure how `&&` and `||` rank, so one inside the other is marked.
            let operand = |(index, operand): (usize, &Cel)| match index {
                0 if precedence(operand) == own && own != Precedence::Relation => doc(operand),
                _ => within(
                    operand,
                    if own == Precedence::Or {
                        Precedence::And
                    } else {
                        own
                    },
                ),
            };
            chain(symbol, operands.iter().enumerate().map(operand).collect())
        }
        Node::Conditional([test, then, otherwise]) => {
            let branch = |symbol, branch: Doc| {
                RcDoc::line()
                    .append(text(symbol))
                    .append(branch.nest(INDENT))
            };
            let branches = branch("? ", within(then, Precedence::Conditional))
                .append(branch(": ", doc(otherwise)));
            within(test, Precedence::Conditional)
                .append(branches.nest(INDENT))
                .group()
        }
        Node::List(entries) | Node::Map(entries) if entries.is_empty() => {
            text(if cel.is_empty_list() { "[]" } else { "{}" })
        }
        Node::List(entries) => match entries.as_slice() {
            [only] if matches!(*only.value.node, Node::Patch(_) | Node::Map(_)) => {
                text("[").append(entry(only)).append(text("]"))
            }
            _ => bracketed("[", entries.iter().map(entry), "]"),
        },
        Node::Map(entries) => bracketed("{", entries.iter().map(entry), "}"),
        Node::Patch(entries) => bracketed("JSONPatch{", entries.iter().map(entry), "}"),
    }
}
