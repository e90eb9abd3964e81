//! Builds the lines of a `test` from pest's pairs.

use super::builder::{Built, Children, TreeBuilder, Unbuilt, mistake, only_child};
use super::literals::Quoted;
use super::words::OPERATIONS;
use super::{Comments, Expectation, Name, Pair, Rule, Sample, TestLine, TestLineKind};
use crate::diagnostic::Span;

impl TreeBuilder<'_> {
    pub(super) fn test_line(&mut self, pair: Pair<'_>) -> Built<TestLine> {
        let span = self.span(&pair);
        let pair = only_child(pair)?;
        let rule = pair.as_rule();
        let mut children = Children::of(pair);
        let first = children.required()?;
        let kind = match (rule, first.as_str()) {
            (Rule::supply, "given") => TestLineKind::Given(self.sample(children)?),
            (Rule::supply, "old") => TestLineKind::Old(self.sample(children)?),
            (Rule::supply, "context") => TestLineKind::Context(self.sample(children)?),
            (Rule::user, _) => TestLineKind::User {
                name: self.string(&first)?.text,
                groups: children
                    .repeated(Rule::string)
                    .iter()
                    .map(|group| Ok(self.string(group)?.text))
                    .collect::<Built<_>>()?,
                extra: children.next().map(|it| self.expression(it)).transpose()?,
            },
            (Rule::time, _) => TestLineKind::At(self.string(&first)?),
            (Rule::expect, _) if first.as_rule() == Rule::no_violation => {
                TestLineKind::Expect(Expectation::NoViolation)
            }
            (Rule::expect, _) if first.as_rule() == Rule::verdict => {
                TestLineKind::Expect(self.verdict(span, Children::of(first))?)
            }
            (Rule::operation, _) => TestLineKind::Operation(self.choice(&first, &OPERATIONS)?),
            (Rule::subresource, _) => TestLineKind::Subresource(self.string(&first)?.text),
            (Rule::expect, _) if first.as_rule() == Rule::expression => {
                TestLineKind::Expect(Expectation::Holds(self.expression(first)?))
            }
            (Rule::expect, word) => {
                TestLineKind::Expect(self.expectation(span, word, children.next())?)
            }
            _ => return Err(Unbuilt::GrammarMismatch),
        };
        let comments = Comments {
            above: self.comments_before(span.start),
            closing: Vec::new(),
        };
        Ok(TestLine {
            kind,
            span,
            comments,
        })
    }

    fn expectation(&self, span: Span, word: &str, text: Option<Pair<'_>>) -> Built<Expectation> {
        Ok(match (word, text) {
            ("unchanged", None) => Expectation::Unchanged,
            ("snapshot", None) => Expectation::Snapshot,
            ("denied", None) => Expectation::Denied("".into()),
            ("denied", Some(text)) => Expectation::Denied(self.string(&text)?.text),
            ("warning", Some(text)) => Expectation::Warning(self.string(&text)?.text),
            ("result", Some(text)) => Expectation::Result(self.quoted_sample(&text)?),
            (_, Some(_)) => {
                let message = format!("`expect {word}` takes no text");
                return Err(mistake(span, message, "remove the string"));
            }
            (_, None) => {
                let message = format!("`expect {word}` needs a string");
                let help = format!("write `expect {word} \"…\"`");
                return Err(mistake(span, message, help));
            }
        })
    }

    fn verdict(&self, span: Span, mut children: Children<'_>) -> Built<Expectation> {
        let first = children.required()?;
        let word = self.name(&first);
        let text = children.next().map(|text| self.string(&text)).transpose()?;
        match (first.as_rule(), text) {
            (Rule::allowed, None) => Ok(Expectation::Allowed(word)),
            (Rule::allowed, Some(_)) => Err(mistake(
                span,
                "`expect allowed` takes no text",
                "remove the string",
            )),
            (_, text) => Ok(Expectation::Violation {
                word,
                text: text.map(|text| text.text),
            }),
        }
    }

    fn sample(&self, mut children: Children<'_>) -> Built<Sample> {
        let Some(kind) = children.optional(Rule::kind) else {
            return self.quoted_sample(&children.required()?);
        };
        let kind = self.kind(kind)?;
        let members = self.expression(children.required()?)?;
        Ok(Sample::Literal(kind, members))
    }

    /// YAML between triple quotes, or else a file's path.
    fn quoted_sample(&self, string: &Pair<'_>) -> Built<Sample> {
        let quoted = Quoted::new(string.as_str());
        if !quoted.is_triple {
            return self.string(string).map(Sample::File);
        }
        let end = self.span(string).end - "'''".len();
        Ok(Sample::Inline(Name {
            text: quoted.content.into(),
            span: Span::new(self.file, end - quoted.content.len()..end),
        }))
    }
}
