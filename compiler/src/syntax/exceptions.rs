//! Builds an `except` from pest's pairs.

use super::builder::{Built, Children, TreeBuilder, Unbuilt, only_child};
use super::words::SELECTS_NAMESPACES;
use super::{Address, Comments, Exception, ExceptionLine, ExceptionLineKind, Name, Pair, Rule};
use crate::diagnostic::Span;

impl TreeBuilder<'_> {
    pub(super) fn exception(
        &mut self,
        whole: Span,
        first: &Pair<'_>,
        mut children: Children<'_>,
        comments: Comments,
    ) -> Exception {
        let others = children.repeated(Rule::address);
        let last = self.span(others.last().unwrap_or(first));
        let targets = [first].into_iter().chain(&others);
        Exception {
            targets: targets.map(|pair| self.address(pair)).collect(),
            lines: self.lines(children, Self::exception_line),
            head: Span::new(self.file, whole.start..last.end),
            comments,
        }
    }

    fn address(&self, pair: &Pair<'_>) -> Address {
        let whole = self.name(pair);
        let Some((policy, rule)) = whole.text.split_once('/') else {
            return Address {
                policy: whole,
                rule: None,
            };
        };
        let Span { start, end, .. } = whole.span;
        Address {
            policy: Name {
                text: policy.into(),
                span: Span::new(self.file, start..start + policy.len()),
            },
            rule: Some(Name {
                text: rule.into(),
                span: Span::new(self.file, end - rule.len()..end),
            }),
        }
    }

    fn exception_line(&mut self, pair: Pair<'_>) -> Built<ExceptionLine> {
        let span = self.span(&pair);
        let comments = self.leading_comments(span);
        let pair = only_child(pair)?;
        let rule = pair.as_rule();
        let mut children = Children::of(pair);
        let kind = match rule {
            Rule::namespaces => ExceptionLineKind::Namespaces(self.expressions(children)?),
            Rule::select => ExceptionLineKind::Select {
                namespaces: self.choice(&children.required()?, &SELECTS_NAMESPACES)?,
                selector: self.expression(children.required()?)?,
            },
            Rule::when => ExceptionLineKind::When {
                negated: children.required()?.as_str() == "unless",
                test: self.expression(children.required()?)?,
            },
            Rule::until => ExceptionLineKind::Until(self.expression(children.required()?)?),
            Rule::because => ExceptionLineKind::Because(self.expression(children.required()?)?),
            _ => return Err(Unbuilt::GrammarMismatch),
        };
        Ok(ExceptionLine {
            kind,
            span,
            comments,
        })
    }
}
