//! Builds expressions.

use super::literals::{self, Problem};
use super::scan::{MAX_NESTING, too_deep};
use super::{BinaryOp, Builder, Expr, ExprKind, Name, Pair, Rule, parts};
use crate::cel::Val;
use crate::diagnostic::Span;

impl Builder<'_> {
    fn checked<T>(&mut self, span: Span, result: Result<T, Problem>) -> Option<T> {
        result.map_or_else(|(message, help)| self.refuse(span, message, help), Some)
    }

    pub(super) fn string(&mut self, pair: &Pair<'_>) -> Option<Name> {
        let span = self.span(pair);
        Some(Name {
            text: self.checked(span, literals::string(pair.as_str()))?.into(),
            span,
        })
    }

    /// Each link of a chain is a level of the tree.
    fn chain<'p>(&mut self, pair: Pair<'p>, per_level: usize) -> Option<Vec<Pair<'p>>> {
        let span = self.span(&pair);
        let links: Vec<Pair<'p>> = parts(pair).collect();
        if links.len() > per_level * MAX_NESTING {
            self.diagnostics.push(too_deep(span));
            return None;
        }
        Some(links)
    }

    pub(super) fn expressions<'p>(
        &mut self,
        pairs: impl Iterator<Item = Pair<'p>>,
    ) -> Option<Vec<Expr>> {
        pairs.map(|pair| self.expression(pair)).collect()
    }

    pub(super) fn expression(&mut self, pair: Pair<'_>) -> Option<Expr> {
        let (span, text) = (self.span(&pair), pair.as_str());
        let kind = match pair.as_rule() {
            Rule::expression => match <[Expr; 3]>::try_from(self.expressions(parts(pair))?) {
                Ok(three) => {
                    let [test, then, otherwise] = three.map(Box::new);
                    ExprKind::Conditional {
                        test,
                        then,
                        otherwise,
                    }
                }
                Err(mut one) => return one.pop(),
            },
            Rule::operation_chain => {
                let mut links = self.chain(pair, 10)?.into_iter().peekable();
                return self.binary(&mut links, 0);
            }
            Rule::operand => return self.operand(pair),
            Rule::postfix => return self.postfix(pair),
            Rule::group => self.expression(parts(pair).next()?)?.kind,
            Rule::primary | Rule::hole | Rule::computed => {
                return self.expression(parts(pair).next()?);
            }
            Rule::string => ExprKind::Literal(Val::text(self.string(&pair)?.text)),
            Rule::field => ExprKind::Literal(Val::text(text)),
            Rule::bytes => ExprKind::Literal(Val::Bytes(
                self.checked(span, literals::bytes(text))?.into(),
            )),
            Rule::number => ExprKind::Literal(self.checked(span, literals::number(text, false))?),
            Rule::format_text => ExprKind::Literal(Val::text(self.checked(
                span,
                literals::text(&text.replace("{{", "{").replace("}}", "}")),
            )?)),
            Rule::format => ExprKind::Format(
                self.chain(pair, 10)
                    .and_then(|pieces| self.expressions(pieces.into_iter()))?,
            ),
            Rule::list => ExprKind::List(self.expressions(parts(pair))?),
            Rule::record => {
                let entry = |entry| {
                    <[Expr; 2]>::try_from(self.expressions(parts(entry))?)
                        .ok()
                        .map(<(Expr, Expr)>::from)
                };
                ExprKind::Record(parts(pair).map(entry).collect::<Option<_>>()?)
            }
            _ => self.reference(pair)?,
        };
        Some(Expr { kind, span })
    }

    fn reference(&mut self, pair: Pair<'_>) -> Option<ExprKind> {
        let mut parts = parts(pair);
        let name = self.name(&parts.next()?);
        Some(match (name.text.as_str(), parts.next()) {
            (_, Some(arguments)) => ExprKind::Call {
                target: None,
                name,
                arguments: self.expressions(super::parts(arguments))?,
            },
            ("true" | "false", None) => ExprKind::Literal(Val::Bool(name.text == "true")),
            ("null", None) => {
                let help = "a missing value is absent: test for it with `has(…)`, and clear a field with `remove`";
                return self.refuse(name.span, "there is no `null` in the rules language", help);
            }
            (_, None) => ExprKind::Name(name.text),
        })
    }

    fn binary<'p>(
        &mut self,
        links: &mut std::iter::Peekable<impl Iterator<Item = Pair<'p>>>,
        above: u8,
    ) -> Option<Expr> {
        let mut left = self.expression(links.next()?)?;
        while let Some(op) = links
            .peek()
            .and_then(|link| BinaryOp::from_symbol(link.as_str()))
            .filter(|op| op.precedence() > above)
        {
            let op_span = self.span(&links.next()?);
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
        Some(left)
    }

    fn operand(&mut self, pair: Pair<'_>) -> Option<Expr> {
        let mut prefixes = self.chain(pair, 1)?;
        let last = prefixes.pop()?;
        let end = self.span(&last);
        let digits = &self.text[end.start..end.end];
        // The sign belongs to a number, or the smallest int could not be written.
        let mut operand = match prefixes
            .pop_if(|sign| sign.as_str() == "-" && digits.bytes().all(|byte| byte.is_ascii_digit()))
        {
            Some(sign) => Expr {
                kind: ExprKind::Literal(self.checked(end, literals::number(digits, true))?),
                span: self.span(&sign).to(end),
            },
            None => self.expression(last)?,
        };
        for prefix in prefixes.iter().rev() {
            let wrap = if prefix.as_str() == "!" {
                ExprKind::Not
            } else {
                ExprKind::Negate
            };
            operand = Expr {
                kind: wrap(Box::new(operand)),
                span: self.span(prefix).to(end),
            };
        }
        Some(operand)
    }

    fn postfix(&mut self, pair: Pair<'_>) -> Option<Expr> {
        let mut links = self.chain(pair, 1)?.into_iter();
        let mut result = self.expression(links.next()?)?;
        for link in links {
            let (span, is_index, owner) = (
                result.span.to(self.span(&link)),
                link.as_rule() == Rule::index,
                Box::new(result),
            );
            let mut inner = parts(link);
            let kind = match (inner.next()?, inner.next()) {
                (key, _) if is_index => ExprKind::Index {
                    owner,
                    key: Box::new(self.expression(key)?),
                },
                (name, None) => ExprKind::Field {
                    owner,
                    name: self.name(&name),
                },
                (name, Some(arguments)) => ExprKind::Call {
                    target: Some(owner),
                    name: self.name(&name),
                    arguments: self.expressions(parts(arguments))?,
                },
            };
            result = Expr { kind, span };
        }
        Some(result)
    }
}
