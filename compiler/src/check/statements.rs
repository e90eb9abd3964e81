//! Checks statements. For mutation the `require`s are left out, and for validation the writes.

use super::Checker;
use super::checker::Phase;
use super::conform::RequiredFields;
use super::loops::{ForLoop, LoopNames};
use crate::diagnostic::{Code, Span};
use crate::ir::{
    Action, Expr, FieldSchema, Insert, Let, LetKind, Path, Provenance, Root, Statement,
    StatementId, StatementKind, Ty,
};
use crate::syntax::{self, Name};

/// Whether any of the statements, however deep, takes effect in this phase.
pub(super) fn has_effect_in(statements: &[syntax::Statement], phase: Phase) -> bool {
    use syntax::StatementKind::{For, If, Insert, Let, Remove, Require, Write};
    statements.iter().any(|statement| match &statement.kind {
        For { body, .. } => has_effect_in(body, phase),
        If {
            then, otherwise, ..
        } => has_effect_in(then, phase) || has_effect_in(otherwise, phase),
        kind @ (Write { .. } | Remove(_) | Insert { .. } | Require { .. } | Let { .. }) => {
            phase_of(kind) == Some(phase)
        }
    })
}

/// None for a statement that serves both.
fn phase_of(kind: &syntax::StatementKind) -> Option<Phase> {
    use syntax::StatementKind::{For, If, Insert, Let, Remove, Require, Write};
    match kind {
        Write { .. } | Remove(_) | Insert { .. } => Some(Phase::Mutation),
        Require { .. } => Some(Phase::Validation),
        For { .. } | If { .. } | Let { .. } => None,
    }
}

/// The source statement that IR statements are made from.
pub(super) struct Site {
    id: StatementId,
    provenance: Provenance,
}

impl Site {
    pub(super) fn statement(&self, kind: StatementKind) -> Statement {
        Statement {
            id: self.id,
            provenance: self.provenance.clone(),
            kind,
        }
    }

    pub(super) fn under(&self, test: Expr, then: Vec<Statement>) -> Statement {
        self.statement(StatementKind::If {
            test,
            then,
            otherwise: Vec::new(),
        })
    }
}

/// A part of the object that can be written.
struct Destination {
    place: Expr,
    path: Path,
    schema: FieldSchema,
}

impl Destination {
    fn gets(self, action: Action) -> StatementKind {
        StatementKind::Write {
            place: self.place,
            path: self.path,
            action,
        }
    }
}

impl Checker<'_> {
    pub(super) fn block(&mut self, written: &[syntax::Statement]) -> Vec<Statement> {
        self.scoped(|this| {
            written
                .iter()
                .flat_map(|each| this.statement(each))
                .collect()
        })
    }

    /// Every pass visits every statement in the order of the source, so the first numbers them.
    fn site(&mut self, span: Span) -> Site {
        let next = StatementId(self.statement_ids.len());
        let spans = self.environment.uses.spans().chain([span]).collect();
        Site {
            id: *self.statement_ids.entry(spans).or_insert(next),
            provenance: self.provenance(span),
        }
    }

    fn statement(&mut self, written: &syntax::Statement) -> Vec<Statement> {
        let site = self.site(written.span);
        let phase = if self.is_validating() {
            Phase::Validation
        } else {
            Phase::Mutation
        };
        if !self.step(written.span) || phase_of(&written.kind).is_some_and(|own| own != phase) {
            return Vec::new();
        }
        let kind = match &written.kind {
            syntax::StatementKind::For {
                key,
                item,
                range,
                filter,
                body,
            } => {
                let names = LoopNames {
                    key: key.as_ref().map(|key| &key.text),
                    item: &item.text,
                };
                return self.for_loop(
                    &ForLoop {
                        site: &site,
                        names,
                        filter: filter.as_ref(),
                        body,
                    },
                    range,
                );
            }
            syntax::StatementKind::Let { name, value } => {
                let named = Let::new(&name.text, LetKind::Value, self.expression(value));
                self.bind_name(&name.text, named.expr());
                Some(StatementKind::Let(named))
            }
            syntax::StatementKind::If {
                test,
                then,
                otherwise,
            } => Some(StatementKind::If {
                test: self.condition(test),
                then: self.block(then),
                otherwise: self.block(otherwise),
            }),
            syntax::StatementKind::Require { test, message } => {
                Some(self.requirement(test, message))
            }
            syntax::StatementKind::Remove(place) => self
                .destination(place)
                .map(|found| found.gets(Action::Remove)),
            syntax::StatementKind::Write {
                place,
                value,
                only_if_absent,
            } => self.assignment(place, value).map(|(destination, value)| {
                destination.gets(Action::Set {
                    value,
                    only_if_absent: *only_if_absent,
                })
            }),
            syntax::StatementKind::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } => self.insertion(item, list, by).map(|(destination, insert)| {
                destination.gets(Action::Insert(Insert {
                    first: *first,
                    replaces: *replaces,
                    ..insert
                }))
            }),
        };
        vec![site.statement(kind.unwrap_or(StatementKind::Invalid))]
    }

    fn requirement(&mut self, test: &syntax::Expr, message: &syntax::Expr) -> StatementKind {
        let source = syntax::one_line(self.library.sources.excerpt(test.span));
        let test = self.condition(test);
        let message = self.expression(message);
        StatementKind::Require {
            test,
            message: self.expect(message, &Ty::String),
            fallback: format!("failed requirement: {source:.120}").into(),
        }
    }

    fn assignment(
        &mut self,
        place: &syntax::Expr,
        value: &syntax::Expr,
    ) -> Option<(Destination, Expr)> {
        let destination = self.destination(place);
        let value = self.expression(value);
        let destination = destination?;
        let value = self.conform(&value, &destination.schema, RequiredFields::MustBeGiven);
        Some((destination, value))
    }

    /// The list, and a plain `add` of the item to it.
    fn insertion(
        &mut self,
        item: &syntax::Expr,
        list: &syntax::Expr,
        by: &[Name],
    ) -> Option<(Destination, Insert)> {
        let item = self.expression(item);
        let mut list = self.destination(list)?;
        let span = list.place.span();
        match &list.place.ty {
            Ty::List(_) => {}
            Ty::Any => list.place = list.place.typed(Ty::list(Ty::Any)),
            other => {
                let help = if other.is_map() {
                    "for an entry of a map, write `set map[\"key\"] = value`"
                } else {
                    "write it with `set`"
                };
                self.refuse(
                    Code::WrongType,
                    span,
                    format!("expected a list, found {other}"),
                    help,
                );
                return None;
            }
        }
        let item_schema = list.schema.element();
        let item = self.conform(&item, &item_schema, RequiredFields::MustBeGiven);
        let by = self.identity(&list.schema, by, span);
        let item = self.identifiable(&item, &item_schema, &by);
        Some((
            list,
            Insert {
                item,
                by,
                first: false,
                replaces: false,
            },
        ))
    }

    fn destination(&mut self, written: &syntax::Expr) -> Option<Destination> {
        let place = self.expression(written).strict();
        if place.is_invalid() {
            return None;
        }
        let path = place.path().filter(|path| path.root == Root::Object);
        if let Some((path, mut schema)) = path.zip(place.field_schema()) {
            let mut fields = place.lineage().into_iter().filter_map(Expr::field);
            schema.closed_gate = fields.find_map(|(owner, field)| self.closed_gate(owner, field));
            return Some(Destination {
                place,
                path,
                schema,
            });
        }
        let help = if place.base().container_lists().is_some() {
            "`containers` joins two lists: loop over it, or name `pod.spec.containers` or \
             `pod.spec.initContainers`"
        } else {
            "write to a field of the object, or through a loop or `let` over one; filter with \
             `for … where`, not with a macro"
        };
        let message = format!(
            "`{}` is not a place in the object",
            self.library.sources.quote(written.span)
        );
        self.refuse(Code::NotAPlace, written.span, message, help);
        None
    }
}
