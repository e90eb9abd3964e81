//! Builds statements from pest's pairs.

use super::builder::{Built, Children, TreeBuilder, Unbuilt, only_child};
use super::{Name, Pair, Rule, Statement, StatementKind};

impl TreeBuilder<'_> {
    pub(super) fn statement(&mut self, pair: Pair<'_>) -> Built<Statement> {
        let span = self.span(&pair);
        let mut comments = self.leading_comments(span);
        // The `if` of an `else if` is not wrapped in a `statement`.
        let pair = match pair.as_rule() {
            Rule::statement => only_child(pair)?,
            _ => pair,
        };
        let mut inner = pair.clone().into_inner();
        if let Some(body) = inner.find(|child| child.as_rule() == Rule::block) {
            comments.closing = self.closing_comments(self.span(&body));
        }
        Ok(Statement {
            kind: self.statement_kind(pair.as_rule(), Children::of(pair))?,
            span,
            comments,
        })
    }

    fn statement_kind(&mut self, rule: Rule, mut children: Children<'_>) -> Built<StatementKind> {
        Ok(match rule {
            Rule::write => StatementKind::Write {
                only_if_absent: children.required()?.as_str() == "default",
                place: self.expression(children.required()?)?,
                value: self.expression(children.required()?)?,
            },
            Rule::remove => StatementKind::Remove(self.expression(children.required()?)?),
            Rule::insert => self.insert(children)?,
            Rule::for_loop => self.for_loop(children)?,
            Rule::if_else => StatementKind::If {
                test: self.expression(children.required()?)?,
                then: self.block(children.required()?),
                otherwise: match children.next() {
                    Some(branch) => self.block(branch),
                    None => Vec::new(),
                },
            },
            Rule::let_name => StatementKind::Let {
                name: self.name(&children.required()?),
                value: self.expression(children.required()?)?,
            },
            Rule::require => StatementKind::Require {
                rule: children.optional(Rule::rule_name).map(|it| self.name(&it)),
                test: self.expression(children.required()?)?,
                message: self.expression(children.required()?)?,
            },
            Rule::merge => {
                let value = self.expression(children.required()?)?;
                self.choice(&children.required()?, &[("into", ())])?;
                StatementKind::Merge {
                    value,
                    place: self.expression(children.required()?)?,
                    keeps: children.optional(Rule::keep).is_some(),
                }
            }
            Rule::audit => StatementKind::Audit {
                key: self.expression(children.required()?)?,
                value: self.expression(children.required()?)?,
            },
            Rule::include => {
                let mut call = Children::of(children.required()?);
                StatementKind::Include {
                    name: self.name(&call.required()?),
                    arguments: self.expressions(Children::of(call.required()?))?,
                }
            }
            _ => return Err(Unbuilt::GrammarMismatch),
        })
    }

    fn block(&mut self, pair: Pair<'_>) -> Vec<Statement> {
        match pair.as_rule() {
            Rule::if_else => self.lines([pair], Self::statement),
            _ => self.lines(Children::of(pair), Self::statement),
        }
    }

    fn insert(&self, mut children: Children<'_>) -> Built<StatementKind> {
        let replaces = children.required()?.as_str() == "put";
        let item = self.expression(children.required()?)?;
        let preposition = children.required()?;
        let list = self.expression(children.required()?)?;
        let expected = if replaces { "into" } else { "to" };
        self.choice(&preposition, &[(expected, ())])?;
        let keys = children.repeated(Rule::by_field).into_iter();
        Ok(StatementKind::Insert {
            item,
            list,
            by: keys.map(|key| self.list_key(key)).collect::<Built<_>>()?,
            first: children.optional(Rule::first).is_some(),
            replaces,
        })
    }

    fn list_key(&self, pair: Pair<'_>) -> Built<Name> {
        let key = only_child(pair)?;
        match key.as_rule() {
            Rule::string => self.string(&key),
            _ => Ok(self.name(&key)),
        }
    }

    fn for_loop(&mut self, mut children: Children<'_>) -> Built<StatementKind> {
        let first = self.name(&children.required()?);
        let (key, item) = match children.optional(Rule::name) {
            Some(second) => (Some(first), self.name(&second)),
            None => (None, first),
        };
        let range = self.expression(children.required()?)?;
        let filter = children.optional(Rule::expression);
        Ok(StatementKind::For {
            key,
            item,
            range,
            filter: filter.map(|test| self.expression(test)).transpose()?,
            body: self.block(children.required()?),
        })
    }
}
