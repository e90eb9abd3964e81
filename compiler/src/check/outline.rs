//! What a policy consists of, through all that it includes and whichever kind it is checked for.

use std::sync::Arc;

use super::Checker;
use super::checker::{Environment, Phase};
use super::statements::phase_of;
use crate::diagnostic::{Code, Diagnostic};
use crate::ir::{Expr, Ty, Variable};
use crate::kubernetes::names;
use crate::object::Str;
use crate::syntax::{self, Clause, Name, Statement, StatementKind};

#[derive(Default)]
pub(super) struct Outline<'p> {
    /// The policy's own, and then those of each block in turn.
    pub(super) clauses: Vec<PlacedClause<'p>>,
    /// In the order in which they are written.
    pub(super) effects: Vec<Effect>,
    pub(super) has_audit: bool,
}

/// A clause, and what the names in it mean.
#[derive(Clone)]
pub(super) struct PlacedClause<'p> {
    pub(super) clause: &'p Clause,
    pub(super) environment: Arc<Environment>,
}

/// A write or a `require`.
pub(super) struct Effect {
    pub(super) phase: Phase,
    pub(super) rule: Option<Str>,
    /// Those of the `for`s around it.
    pub(super) loop_names: Vec<Str>,
}

impl Outline<'_> {
    pub(super) fn has_effect_in(&self, phase: Phase) -> bool {
        self.effects.iter().any(|effect| effect.phase == phase)
    }

    pub(super) fn rules(&self) -> Vec<Str> {
        let mut rules: Vec<Str> = Vec::new();
        for rule in self.effects.iter().flat_map(|effect| &effect.rule) {
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
        rules
    }
}

/// Where a statement stands.
#[derive(Clone, Default)]
struct Nesting {
    is_conditional: bool,
    loop_names: Vec<Str>,
}

impl Nesting {
    fn inside<'n>(&self, names: impl IntoIterator<Item = &'n Name>) -> Self {
        let names = names.into_iter().map(|name| name.text.clone());
        Self {
            is_conditional: true,
            loop_names: self.loop_names.iter().cloned().chain(names).collect(),
        }
    }
}

impl<'a> Checker<'a> {
    /// It also numbers the statements, in the order of the source.
    pub(super) fn outline<'p>(&mut self, policy: &'p syntax::Policy) -> Outline<'p>
    where
        'a: 'p,
    {
        let mut outline = Outline {
            clauses: self.placed(&policy.clauses),
            ..Outline::default()
        };
        self.scoped(|this| this.survey(&policy.body, &Nesting::default(), &mut outline));
        outline
    }

    pub(super) fn placed<'p>(&self, clauses: &'p [Clause]) -> Vec<PlacedClause<'p>> {
        let environment = Arc::new(self.environment.clone());
        let placed = clauses.iter().map(|clause| PlacedClause {
            clause,
            environment: environment.clone(),
        });
        placed.collect()
    }

    fn survey<'p>(&mut self, body: &'p [Statement], nesting: &Nesting, outline: &mut Outline<'p>)
    where
        'a: 'p,
    {
        let is_include = |each: &Statement| matches!(each.kind, StatementKind::Include { .. });
        let may_bring_clauses = !nesting.is_conditional && body.iter().any(is_include);
        for statement in body {
            if !self.step(statement.span) {
                return;
            }
            self.site(statement.span);
            match &statement.kind {
                StatementKind::For {
                    key, item, body, ..
                } => self.survey(body, &nesting.inside(key.iter().chain([item])), outline),
                StatementKind::If {
                    then, otherwise, ..
                } => {
                    self.survey(then, &nesting.inside([]), outline);
                    self.survey(otherwise, &nesting.inside([]), outline);
                }
                StatementKind::Let { name, value } if may_bring_clauses => {
                    let value = self.if_constant(value);
                    self.bind_name(&name.text, value);
                }
                StatementKind::Include { name, arguments } => {
                    self.survey_block(statement, name, arguments, nesting, outline);
                }
                StatementKind::Audit { .. } => outline.has_audit = true,
                kind => {
                    let rule = match kind {
                        StatementKind::Require { rule, .. } => rule.as_ref(),
                        _ => None,
                    };
                    let rule = rule.map(|name| self.rule_name(name));
                    outline.effects.extend(phase_of(kind).map(|phase| Effect {
                        phase,
                        rule,
                        loop_names: nesting.loop_names.clone(),
                    }));
                }
            }
        }
    }

    fn survey_block<'p>(
        &mut self,
        statement: &Statement,
        name: &Name,
        arguments: &[syntax::Expr],
        nesting: &Nesting,
        outline: &mut Outline<'p>,
    ) where
        'a: 'p,
    {
        let Some(included) = self.included(name, arguments.len()) else {
            return;
        };
        let block = included.block;
        if let Some(clause) = block.clauses.first().filter(|_| nesting.is_conditional) {
            let message = format!(
                "`{}` has a clause, which is about the whole policy",
                name.text
            );
            let help = "include it outside any `if` or `for`, or write `if` in the block";
            let found = Diagnostic::new(Code::BadClause, statement.span, message);
            self.report(found.related(clause.span, "the clause").help(help));
        }
        let values = arguments.iter().map(|argument| {
            if nesting.is_conditional {
                unknown()
            } else {
                self.if_constant(argument)
            }
        });
        let values = values.collect();
        self.inside_block(included, values, statement.span, |this| {
            outline.clauses.extend(this.placed(&block.clauses));
            this.survey(&block.body, nesting, outline);
        });
    }

    /// The value if it does not depend on the request, as most clauses need.
    fn if_constant(&mut self, written: &syntax::Expr) -> Expr {
        let is_constant = |name: &Name| match self.local(&name.text) {
            Some(value) => !value.is_open(),
            None => self.definition(&name.text).is_some(),
        };
        if written.free_names().iter().all(is_constant) {
            self.expression(written)
        } else {
            unknown()
        }
    }

    /// It may become the end of an object's name.
    fn rule_name(&mut self, name: &Name) -> Str {
        if !names::dns_label(&name.text).is_empty() {
            let message = format!("`{}` is not a valid name for a rule", name.text);
            let help = "use lower-case letters, digits and `-`, at most 63 of them";
            self.refuse(Code::BadValue, name.span, message, help);
        }
        name.text.clone()
    }
}

fn unknown() -> Expr {
    Variable::new("argument", Ty::Any).expr()
}
