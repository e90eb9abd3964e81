//! Builds items and clauses from pest's pairs.

use super::builder::{Built, Children, TreeBuilder, Unbuilt, mistake, only_child};
use super::words::{ACTIONS, OPERATIONS, SELECTS_NAMESPACES};
use super::{
    Clause, ClauseKind, Comment, Comments, Definition, Item, KindName, Name, Pair, Policy, Rule,
    SharedBlock, Statement, StatementKind, Test, Workload,
};

impl TreeBuilder<'_> {
    pub(super) fn item(&mut self, pair: Pair<'_>) -> Built<Item> {
        let pair = only_child(pair)?;
        let rule = pair.as_rule();
        let span = self.span(&pair);
        let mut comments = self.leading_comments(span);
        let mut children = Children::of(pair);
        let first = children.required()?;
        Ok(match rule {
            Rule::policy => {
                comments.closing = self.closing_comments(span);
                Item::Policy(self.policy(self.name(&first), comments, children))
            }
            Rule::test => {
                comments.closing = self.closing_comments(span);
                Item::Test(Test {
                    lines: self.lines(children, Self::test_line),
                    name: self.string(&first)?,
                    comments,
                })
            }
            Rule::shared_block => {
                comments.closing = self.closing_comments(span);
                let names = children.repeated(Rule::name);
                let (clauses, body) = self.members(children);
                Item::Block(SharedBlock {
                    name: self.name(&first),
                    parameters: names.iter().map(|name| self.name(name)).collect(),
                    clauses,
                    body,
                    comments,
                })
            }
            Rule::exception => {
                comments.closing = self.closing_comments(span);
                Item::Exception(self.exception(span, &first, children, comments))
            }
            Rule::workload => Item::Workload(Workload {
                kind: self.kind(first)?,
                path: self.name(&children.required()?),
                comments,
            }),
            Rule::import => Item::Import(self.string(&first)?),
            Rule::schema => Item::Schema(self.string(&first)?),
            Rule::use_file => Item::Use(self.string(&first)?),
            Rule::constant | Rule::function => {
                let names = children.repeated(Rule::name);
                let parameters = names.iter().map(|name| self.name(name)).collect();
                Item::Definition(Definition {
                    name: self.name(&first),
                    parameters: (rule == Rule::function).then_some(parameters),
                    body: self.expression(children.required()?)?,
                    comments,
                })
            }
            _ => return Err(Unbuilt::GrammarMismatch),
        })
    }

    fn policy(&mut self, name: Name, mut comments: Comments, members: Children<'_>) -> Policy {
        let description = take_description(&mut comments.above);
        let (clauses, body) = self.members(members);
        Policy {
            name,
            description,
            clauses,
            body,
            comments,
        }
    }

    fn members(&mut self, members: Children<'_>) -> (Vec<Clause>, Vec<Statement>) {
        let mut clauses = Vec::new();
        let mut body: Vec<Statement> = Vec::new();
        for member in members {
            if member.as_rule() == Rule::statement {
                let statement = self.statement(member);
                body.extend(self.recover(statement));
                continue;
            }
            // A block may hold clauses, so its `include` may stand among them.
            let mut earlier = body.iter().map(|statement| &statement.kind);
            let clause = if earlier.all(|kind| matches!(kind, StatementKind::Include { .. })) {
                self.clause(member)
            } else {
                Err(mistake(
                    self.span(&member),
                    "a clause must come before the policy's statements",
                    "move it above the first statement; to guard only some statements, use `if`",
                ))
            };
            clauses.extend(self.recover(clause));
        }
        (clauses, body)
    }

    pub(super) fn kind(&self, pair: Pair<'_>) -> Built<KindName> {
        let mut children = Children::of(pair);
        let api_version = children.optional(Rule::string);
        Ok(KindName {
            api_version: api_version.map(|text| self.string(&text)).transpose()?,
            name: self.name(&children.required()?),
        })
    }

    fn clause(&mut self, pair: Pair<'_>) -> Built<Clause> {
        let span = self.span(&pair);
        let mut comments = self.leading_comments(span);
        let pair = only_child(pair)?;
        if pair.as_rule() == Rule::binding {
            comments.closing = self.closing_comments(span);
        }
        Ok(Clause {
            kind: self.clause_kind(pair.as_rule(), Children::of(pair))?,
            span,
            comments,
        })
    }

    fn clause_kind(&mut self, rule: Rule, mut children: Children<'_>) -> Built<ClauseKind> {
        Ok(match rule {
            Rule::match_kinds => {
                let kinds = children.repeated(Rule::kind).into_iter();
                ClauseKind::Match {
                    kinds: kinds.map(|kind| self.kind(kind)).collect::<Built<_>>()?,
                    operations: self.choices(children, &OPERATIONS)?,
                }
            }
            Rule::select => ClauseKind::Select {
                namespaces: self.choice(&children.required()?, &SELECTS_NAMESPACES)?,
                selector: self.expression(children.required()?)?,
            },
            Rule::skip => {
                let word = self.choice(&children.required()?, &[("namespaces", ())]);
                self.recover(word);
                ClauseKind::Skip(self.expressions(children)?)
            }
            Rule::params => ClauseKind::Params {
                kind: self.kind(children.required()?)?,
                by_selector: children.optional(Rule::selecting).is_some(),
                reference: self.expression(children.required()?)?,
                optional: children.optional(Rule::optional).is_some(),
            },
            Rule::when => ClauseKind::When {
                negated: children.required()?.as_str() == "unless",
                test: self.expression(children.required()?)?,
            },
            Rule::on_error => ClauseKind::OnError {
                ignore: self.choice(&children.required()?, &[("fail", false), ("ignore", true)])?,
            },
            Rule::on_violation => ClauseKind::OnViolation(self.choices(children, &ACTIONS)?),
            Rule::reinvoke => {
                self.choice(&children.required()?, &[("never", ())])?;
                ClauseKind::ReinvokeNever
            }
            Rule::allow => {
                self.choice(&children.required()?, &[("existing", ())])?;
                ClauseKind::AllowExisting
            }
            Rule::report => {
                self.choice(&children.required()?, &[("all", ())])?;
                ClauseKind::ReportAll
            }
            Rule::binding => ClauseKind::Binding {
                name: self.name(&children.required()?),
                clauses: self.lines(children, Self::clause),
            },
            _ => return Err(Unbuilt::GrammarMismatch),
        })
    }

    fn choices<T: Copy>(&self, words: Children<'_>, choices: &[(&str, T)]) -> Built<Vec<T>> {
        words.map(|word| self.choice(&word, choices)).collect()
    }
}

/// Takes the `///` comments out, and gives their text.
fn take_description(comments: &mut Vec<Comment>) -> String {
    let lines: Vec<&str> = comments.iter().filter_map(Comment::documentation).collect();
    let description = lines.join("\n").trim().to_owned();
    comments.retain(|comment| comment.documentation().is_none());
    description
}
