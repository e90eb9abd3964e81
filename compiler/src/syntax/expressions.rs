//! Builds expressions from pest's pairs.

use super::builder::{Built, Children, TreeBuilder, Unbuilt, mistake, only_child};
use super::literals::{self, BadLiteral, Sign};
use super::scan::{MAX_NESTING, too_deep};
use super::{BinaryOp, Expr, ExprKind, Name, Pair, Rule};
use crate::cel::Val;
use crate::diagnostic::Span;

/// Operands and operators both count, and long sums and texts are more usual than long paths.
const MAX_CHAIN_LINKS: usize = 10 * MAX_NESTING;

fn checked<T>(span: Span, literal: Result<T, BadLiteral>) -> Built<T> {
    literal.map_err(|bad| mistake(span, bad.message, bad.help))
}

impl TreeBuilder<'_> {
    pub(super) fn string(&self, pair: &Pair<'_>) -> Built<Name> {
        let span = self.span(pair);
        let text = checked(span, literals::string(pair.as_str()))?.into();
        Ok(Name { text, span })
    }

    /// Each link of a chain becomes a level of the tree, which later stages recurse over.
    fn links<'p>(&self, pair: Pair<'p>, limit: usize) -> Built<Children<'p>> {
        let span = self.span(&pair);
        let links = Children::of(pair);
        if links.remaining() > limit {
            return Err(Unbuilt::Mistake(Box::new(too_deep(span))));
        }
        Ok(links)
    }

    pub(super) fn expressions(&self, pairs: Children<'_>) -> Built<Vec<Expr>> {
        pairs.map(|pair| self.expression(pair)).collect()
    }

    pub(super) fn expression(&self, pair: Pair<'_>) -> Built<Expr> {
        let span = self.span(&pair);
        let kind = match pair.as_rule() {
            Rule::expression => return self.conditional(span, Children::of(pair)),
            Rule::operation_chain => {
                return self.binary(&mut self.links(pair, MAX_CHAIN_LINKS)?, 0);
            }
            Rule::operand => return self.operand(pair),
            Rule::postfix => return self.postfix(pair),
            Rule::primary | Rule::hole | Rule::computed => {
                return self.expression(only_child(pair)?);
            }
            // Its span takes in the parentheses.
            Rule::group => self.expression(only_child(pair)?)?.kind,
            Rule::format => ExprKind::Format(self.expressions(self.links(pair, MAX_CHAIN_LINKS)?)?),
            Rule::list => ExprKind::List(self.expressions(Children::of(pair))?),
            Rule::record => {
                let entries = Children::of(pair).map(|entry| self.entry(entry));
                ExprKind::Record(entries.collect::<Built<_>>()?)
            }
            Rule::reference => self.reference(Children::of(pair))?,
            _ => ExprKind::Literal(literal(span, &pair)?),
        };
        Ok(Expr { kind, span })
    }

    fn conditional(&self, span: Span, mut children: Children<'_>) -> Built<Expr> {
        let first = self.expression(children.required()?)?;
        let Some(then) = children.next() else {
            return Ok(first);
        };
        let kind = ExprKind::Conditional {
            test: Box::new(first),
            then: Box::new(self.expression(then)?),
            otherwise: Box::new(self.expression(children.required()?)?),
        };
        Ok(Expr { kind, span })
    }

    fn entry(&self, pair: Pair<'_>) -> Built<(Expr, Expr)> {
        let mut children = Children::of(pair);
        let key = self.expression(children.required()?)?;
        let value = self.expression(children.required()?)?;
        Ok((key, value))
    }

    fn reference(&self, mut children: Children<'_>) -> Built<ExprKind> {
        let name = self.name(&children.required()?);
        if let Some(arguments) = children.next() {
            return Ok(ExprKind::Call {
                target: None,
                name,
                arguments: self.expressions(Children::of(arguments))?,
            });
        }
        match name.text.as_str() {
            "true" => Ok(ExprKind::Literal(Val::Bool(true))),
            "false" => Ok(ExprKind::Literal(Val::Bool(false))),
            "null" => Err(mistake(
                name.span,
                "there is no `null` in the rules language",
                "a missing value is absent: test for it with `has(…)`, and clear a field with \
                 `remove`",
            )),
            _ => Ok(ExprKind::Name(name.text)),
        }
    }

    /// Precedence climbing: takes the operators that bind more tightly than `above`.
    fn binary(&self, links: &mut Children<'_>, above: u8) -> Built<Expr> {
        let mut left = self.expression(links.required()?)?;
        while let Some(symbol) = links.peek() {
            let op = BinaryOp::from_symbol(symbol.as_str()).ok_or(Unbuilt::GrammarMismatch)?;
            if op.precedence() <= above {
                break;
            }
            let op_span = self.span(&links.required()?);
            let right = self.binary(links, op.precedence() - u8::from(op.groups_to_the_right()))?;
            left = Expr {
                span: left.span.to(right.span),
                kind: ExprKind::Binary {
                    op,
                    op_span,
                    left: Box::new(left),
                    right: Box::new(right),
                },
            };
        }
        Ok(left)
    }

    fn operand(&self, pair: Pair<'_>) -> Built<Expr> {
        let mut links = self.links(pair, MAX_NESTING)?;
        let mut prefixes = links.repeated(Rule::prefix);
        let last = links.required()?;
        let end = self.span(&last);
        let written = &self.text[end.start..end.end];
        let is_digits = written.bytes().all(|byte| byte.is_ascii_digit());
        // The sign belongs to a number, or the smallest int could not be written.
        let mut operand = match prefixes.pop_if(|sign| is_digits && sign.as_str() == "-") {
            Some(sign) => Expr {
                kind: ExprKind::Literal(checked(end, literals::number(written, Sign::Minus))?),
                span: self.span(&sign).to(end),
            },
            None => self.expression(last)?,
        };
        for prefix in prefixes.iter().rev() {
            let kind = match prefix.as_str() {
                "!" => ExprKind::Not(Box::new(operand)),
                _ => ExprKind::Negate(Box::new(operand)),
            };
            let span = self.span(prefix).to(end);
            operand = Expr { kind, span };
        }
        Ok(operand)
    }

    fn postfix(&self, pair: Pair<'_>) -> Built<Expr> {
        let mut links = self.links(pair, MAX_NESTING)?;
        let mut path = self.expression(links.required()?)?;
        for link in links {
            let span = path.span.to(self.span(&link));
            let kind = self.step(Box::new(path), link)?;
            path = Expr { kind, span };
        }
        Ok(path)
    }

    /// An index, a field or a method call on `owner`.
    fn step(&self, owner: Box<Expr>, link: Pair<'_>) -> Built<ExprKind> {
        if link.as_rule() == Rule::index {
            let key = Box::new(self.expression(only_child(link)?)?);
            return Ok(ExprKind::Index { owner, key });
        }
        let mut children = Children::of(link);
        let name = self.name(&children.required()?);
        Ok(match children.next() {
            None => ExprKind::Field { owner, name },
            Some(arguments) => ExprKind::Call {
                target: Some(owner),
                name,
                arguments: self.expressions(Children::of(arguments))?,
            },
        })
    }
}

fn literal(span: Span, pair: &Pair<'_>) -> Built<Val> {
    let written = pair.as_str();
    let value = match pair.as_rule() {
        Rule::field => Ok(Val::text(written)),
        Rule::string => literals::string(written).map(Val::text),
        Rule::format_text => literals::format_text(written).map(Val::text),
        Rule::bytes => literals::bytes(written).map(|bytes| Val::Bytes(bytes.into())),
        Rule::number => literals::number(written, Sign::Plus),
        _ => return Err(Unbuilt::GrammarMismatch),
    };
    checked(span, value)
}
