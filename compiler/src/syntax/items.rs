//! Builds items, clauses, statements and test lines.

use super::literals::unquoted;
use super::*;
use crate::diagnostic::did_you_mean;
use crate::kubernetes::{Operation, ValidationAction};

const OPERATIONS: [(&str, Operation); 4] = [
    ("create", Operation::Create),
    ("update", Operation::Update),
    ("delete", Operation::Delete),
    ("connect", Operation::Connect),
];

impl Builder<'_> {
    pub(super) fn item(&mut self, pair: Pair<'_>) -> Option<Item> {
        let pair = parts(pair).next()?;
        let (rule, description) = (pair.as_rule(), self.leading_comments(self.span(&pair)));
        let mut parts: Vec<Pair<'_>> = parts(pair).collect();
        let first = parts.remove(0);
        Some(match rule {
            Rule::policy => Item::Policy(self.policy(self.name(&first), description, parts)?),
            Rule::test => {
                let lines: Vec<_> = parts.into_iter().map(|line| self.test_line(line)).collect();
                Item::Test(Test {
                    name: self.string(&first)?,
                    lines: lines.into_iter().collect::<Option<_>>()?,
                })
            }
            Rule::import => Item::Import(self.string(&first)?),
            Rule::schema => Item::Schema(self.string(&first)?),
            Rule::use_file => Item::Use(self.string(&first)?),
            _ => {
                let body = self.expression(parts.pop()?)?;
                let parameters = (rule == Rule::function)
                    .then(|| parts.iter().map(|name| self.name(name)).collect());
                Item::Definition(Definition {
                    name: self.name(&first),
                    parameters,
                    body,
                })
            }
        })
    }

    /// Records the `// allow` comments above `span`, and gives its `///` text.
    fn leading_comments(&mut self, span: Span) -> String {
        let (mut lines, mut offset) = (Vec::new(), span.start);
        while let Some(comment) = self.comment_ending_at(offset) {
            let (text, at) = (
                self.text[comment.clone()].trim_end(),
                Span::new(self.file, comment.clone()),
            );
            offset = comment.start;
            if let Some(line) = text
                .strip_prefix("///")
                .filter(|line| !line.starts_with('/'))
            {
                lines.push(line.strip_prefix(' ').unwrap_or(line));
            }
            let words = text[2..]
                .trim_start()
                .strip_prefix("allow ")
                .unwrap_or_default()
                .split([' ', ',', ':']);
            let looks_like_code = |word: &&str| {
                word.len() > 1 && word.bytes().skip(1).all(|byte| byte.is_ascii_digit())
            };
            for word in words
                .filter(|word| !word.is_empty())
                .take_while(looks_like_code)
            {
                match Code::from_name(word).filter(|code| !code.is_error()) {
                    Some(code) => self.allowances.push((code, span)),
                    None => {
                        let help = "only warnings can be allowed; their codes start with `W`";
                        self.diagnostics.push(
                            Diagnostic::new(
                                Code::BadAllow,
                                at,
                                format!("`{word}` is not the code of a warning"),
                            )
                            .help(help),
                        );
                    }
                }
            }
        }
        lines.reverse();
        lines.join("\n").trim().to_owned()
    }

    fn policy(
        &mut self,
        name: Name,
        description: String,
        members: Vec<Pair<'_>>,
    ) -> Option<Policy> {
        let mut policy = Policy {
            name,
            description,
            clauses: Vec::new(),
            body: Vec::new(),
        };
        for member in members {
            if member.as_rule() == Rule::statement {
                policy.body.extend(self.statement(member));
            } else if policy.body.is_empty() {
                policy.clauses.extend(self.clause(member));
            } else {
                let help =
                    "move it above the first statement; to guard only some statements, use `if`";
                self.refuse::<()>(
                    self.span(&member),
                    "a clause must come before the policy's statements",
                    help,
                );
            }
        }
        Some(policy)
    }

    fn choice<T: Copy>(&mut self, word: &Pair<'_>, choices: &[(&str, T)]) -> Option<T> {
        let found = choices
            .iter()
            .find(|(name, _)| *name == word.as_str())
            .map(|(_, value)| *value);
        found.or_else(|| {
            let names = choices.iter().map(|(name, _)| *name);
            let all = names
                .clone()
                .map(|name| format!("`{name}`"))
                .collect::<Vec<_>>()
                .join(" or ");
            let help = did_you_mean(word.as_str(), names).unwrap_or_else(|| format!("write {all}"));
            self.refuse(
                self.span(word),
                format!("expected {all}, found `{}`", word.as_str()),
                help,
            )
        })
    }

    fn kind(&mut self, pair: Pair<'_>) -> Option<KindName> {
        let mut parts: Vec<Pair<'_>> = parts(pair).collect();
        let name = self.name(&parts.pop()?);
        Some(KindName {
            name,
            api_version: parts.first().and_then(|version| self.string(version)),
        })
    }

    fn clause(&mut self, pair: Pair<'_>) -> Option<Clause> {
        let (span, pair) = (self.span(&pair), parts(pair).next()?);
        self.leading_comments(span);
        let has = |rule: Rule| pair.clone().into_inner().any(|part| part.as_rule() == rule);
        let of = |rule: Rule| parts(pair.clone()).filter(move |part| part.as_rule() == rule);
        let first = parts(pair.clone()).next()?;
        let kind = match pair.as_rule() {
            Rule::match_kinds => ClauseKind::Match {
                kinds: of(Rule::kind)
                    .map(|kind| self.kind(kind))
                    .collect::<Option<_>>()?,
                operations: of(Rule::word)
                    .map(|word| self.choice(&word, &OPERATIONS))
                    .collect::<Option<_>>()?,
            },
            Rule::select => ClauseKind::Select {
                namespaces: self.choice(&first, &[("objects", false), ("namespaces", true)])?,
                selector: self.expression(of(Rule::expression).next()?)?,
            },
            Rule::skip => ClauseKind::Skip(
                self.choice(&first, &[("namespaces", ())])
                    .and(self.expressions(of(Rule::expression)))?,
            ),
            Rule::params => ClauseKind::Params {
                kind: self.kind(first)?,
                by_selector: has(Rule::selecting),
                reference: self.expression(of(Rule::expression).next()?)?,
                optional: has(Rule::optional),
            },
            Rule::when => ClauseKind::When {
                negated: first.as_str() == "unless",
                test: self.expression(of(Rule::expression).next()?)?,
            },
            Rule::on_error => ClauseKind::OnError {
                ignore: self.choice(&first, &[("fail", false), ("ignore", true)])?,
            },
            Rule::on_violation => {
                let actions = [
                    ("deny", ValidationAction::Deny),
                    ("warn", ValidationAction::Warn),
                    ("audit", ValidationAction::Audit),
                ];
                ClauseKind::OnViolation(
                    of(Rule::word)
                        .map(|word| self.choice(&word, &actions))
                        .collect::<Option<_>>()?,
                )
            }
            Rule::reinvoke => self
                .choice(&first, &[("never", ())])
                .map(|()| ClauseKind::ReinvokeNever)?,
            _ => ClauseKind::Binding {
                name: self.name(&first),
                clauses: of(Rule::clause)
                    .filter_map(|clause| self.clause(clause))
                    .collect(),
            },
        };
        Some(Clause { kind, span })
    }

    fn block(&mut self, pair: Pair<'_>) -> Vec<Statement> {
        match pair.as_rule() {
            Rule::if_else => self.statement(pair).into_iter().collect(),
            _ => parts(pair)
                .filter_map(|statement| self.statement(statement))
                .collect(),
        }
    }

    fn statement(&mut self, pair: Pair<'_>) -> Option<Statement> {
        let span = self.span(&pair);
        self.leading_comments(span);
        let pair = if pair.as_rule() == Rule::statement {
            parts(pair).next()?
        } else {
            pair
        };
        let of = |rule: Rule| parts(pair.clone()).filter(move |part| part.as_rule() == rule);
        let word = parts(pair.clone()).next()?.as_str();
        let mut values = self.expressions(of(Rule::expression))?.into_iter();
        let mut place = self.expressions(of(Rule::postfix))?.into_iter();
        let mut names: Vec<Name> = of(Rule::name).map(|name| self.name(&name)).collect();
        let mut blocks = of(Rule::block)
            .chain(of(Rule::if_else))
            .map(|block| self.block(block))
            .collect::<Vec<_>>()
            .into_iter();
        let kind = match pair.as_rule() {
            Rule::write => StatementKind::Write {
                place: place.next()?,
                value: values.next()?,
                only_if_absent: word == "default",
            },
            Rule::remove => StatementKind::Remove(place.next()?),
            Rule::insert => {
                self.choice(
                    &of(Rule::to_or_into).next()?,
                    &[(if word == "put" { "into" } else { "to" }, ())],
                )?;
                let field = |field: Pair<'_>| {
                    if field.as_rule() == Rule::string {
                        self.string(&field)
                    } else {
                        Some(self.name(&field))
                    }
                };
                let by = of(Rule::by_field)
                    .flat_map(parts)
                    .map(field)
                    .collect::<Option<_>>()?;
                StatementKind::Insert {
                    item: values.next()?,
                    list: place.next()?,
                    by,
                    first: of(Rule::first).count() > 0,
                    replaces: word == "put",
                }
            }
            Rule::for_loop => StatementKind::For {
                item: names.pop()?,
                key: names.pop(),
                range: values.next()?,
                filter: values.next(),
                body: blocks.next()?,
            },
            Rule::if_else => StatementKind::If {
                test: values.next()?,
                then: blocks.next()?,
                otherwise: blocks.next().unwrap_or_default(),
            },
            Rule::let_name => StatementKind::Let {
                name: names.pop()?,
                value: values.next()?,
            },
            _ => StatementKind::Require {
                test: values.next()?,
                message: values.next()?,
            },
        };
        Some(Statement { kind, span })
    }

    fn sample(&mut self, source: Pair<'_>, literal: Option<Pair<'_>>) -> Option<Sample> {
        if let Some(literal) = literal {
            return Some(Sample::Literal(
                self.kind(source)?,
                self.expression(literal)?,
            ));
        }
        let (content, span) = (unquoted(source.as_str()).0, self.span(&source));
        if span.end - span.start < content.len() + 6 {
            return self.string(&source).map(Sample::File);
        }
        let end = span.end - 3;
        Some(Sample::Inline(Name {
            text: content.into(),
            span: Span::new(self.file, end - content.len()..end),
        }))
    }

    fn test_line(&mut self, pair: Pair<'_>) -> Option<TestLine> {
        let (span, pair) = (self.span(&pair), parts(pair).next()?);
        let rule = pair.as_rule();
        let mut parts = parts(pair);
        let first = parts.next()?;
        let kind = match (rule, first.as_str()) {
            (Rule::supply, "given") => {
                TestLineKind::Given(self.sample(parts.next()?, parts.next())?)
            }
            (Rule::supply, "old") => TestLineKind::Old(self.sample(parts.next()?, parts.next())?),
            (Rule::supply, _) => TestLineKind::Context(self.sample(parts.next()?, parts.next())?),
            (Rule::user, _) => TestLineKind::User {
                name: self.string(&first)?.text,
                groups: parts
                    .map(|group| self.string(&group).map(|group| group.text))
                    .collect::<Option<_>>()?,
            },
            (Rule::operation, _) => TestLineKind::Operation(self.choice(&first, &OPERATIONS)?),
            (Rule::subresource, _) => TestLineKind::Subresource(self.string(&first)?.text),
            _ if first.as_rule() == Rule::expression => {
                TestLineKind::Expect(Expectation::Holds(self.expression(first)?))
            }
            (_, word) => TestLineKind::Expect(match (word, parts.next()) {
                ("unchanged", None) => Expectation::Unchanged,
                ("snapshot", None) => Expectation::Snapshot,
                ("denied", None) => Expectation::Denied("".into()),
                ("denied", Some(text)) => Expectation::Denied(self.string(&text)?.text),
                ("warning", Some(text)) => Expectation::Warning(self.string(&text)?.text),
                ("result", Some(source)) => Expectation::Result(self.sample(source, None)?),
                (_, Some(_)) => {
                    return self.refuse(
                        span,
                        format!("`expect {word}` takes no text"),
                        "remove the string",
                    );
                }
                (_, None) => {
                    return self.refuse(
                        span,
                        format!("`expect {word}` needs a string"),
                        format!("write `expect {word} \"…\"`"),
                    );
                }
            }),
        };
        Some(TestLine { kind, span })
    }
}
