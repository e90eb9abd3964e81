//! Checks statements. For mutation `require` and `audit` are left out, and for validation the writes.

use super::Checker;
use super::checker::Phase;
use super::conform::RequiredFields;
use super::loops::{ForLoop, LoopNames};
use crate::diagnostic::{Code, Span};
use crate::ir::{
    Action, Expr, FieldSchema, Insert, Let, LetKind, Path, Provenance, Root, Statement,
    StatementId, StatementKind, Ty, excused,
};
use crate::kubernetes::names;
use crate::syntax::{self, Name};

/// None for a statement that serves both.
pub(super) fn phase_of(kind: &syntax::StatementKind) -> Option<Phase> {
    use syntax::StatementKind::{
        Audit, For, If, Include, Insert, Let, Merge, Remove, Require, Write,
    };
    match kind {
        Write { .. } | Remove(_) | Insert { .. } | Merge { .. } => Some(Phase::Mutation),
        Require { .. } | Audit { .. } => Some(Phase::Validation),
        For { .. } | If { .. } | Let { .. } | Include { .. } => None,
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
#[derive(Clone)]
pub(super) struct Destination {
    pub(super) place: Expr,
    path: Path,
    pub(super) schema: FieldSchema,
}

impl Destination {
    pub(super) fn gets(self, action: Action) -> StatementKind {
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

    /// The outline visits every statement in the order of the source, and so numbers them.
    pub(super) fn site(&mut self, span: Span) -> Site {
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
        let own = phase_of(&written.kind);
        if !self.step(written.span) || own.is_some_and(|own| own != phase) {
            return Vec::new();
        }
        let statements = self.statement_by_form(written, &site);
        if own != Some(Phase::Mutation) {
            return statements;
        }
        let excuses = self.excuses_here(None);
        if excuses.is_empty() {
            return statements;
        }
        // Without a span it is no branch for a test to cover.
        let is_not_excused = excused(&excuses).not().at(Span::default());
        self.exceptions.of_writes.extend(excuses);
        vec![site.under(is_not_excused, statements)]
    }

    fn statement_by_form(&mut self, written: &syntax::Statement, site: &Site) -> Vec<Statement> {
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
                        site,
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
            } => Some(self.branches(test, then, otherwise)),
            syntax::StatementKind::Require {
                rule,
                test,
                message,
            } => Some(self.requirement(rule.as_ref(), test, message)),
            syntax::StatementKind::Audit { key, value } => self.audit(key, value),
            syntax::StatementKind::Include { name, arguments } => {
                return self.include(name, arguments, written.span);
            }
            syntax::StatementKind::Merge {
                value,
                place,
                keeps,
            } => return self.merge(value, place, *keeps, site),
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

    /// A branch that this kind never takes is not checked for it.
    fn branches(
        &mut self,
        test: &syntax::Expr,
        then: &[syntax::Statement],
        otherwise: &[syntax::Statement],
    ) -> StatementKind {
        let known = self.outcome_for_kind(test);
        StatementKind::If {
            test: match known {
                Some(outcome) => Expr::truth(outcome).written_at(self.provenance(test.span)),
                None => self.condition(test),
            },
            then: self.block(if known == Some(false) { &[] } else { then }),
            otherwise: self.block(if known == Some(true) { &[] } else { otherwise }),
        }
    }

    fn audit(&mut self, key: &syntax::Expr, value: &syntax::Expr) -> Option<StatementKind> {
        let value = self.expression(value);
        let value = self.interpolated(value);
        let text = self.constant_text(key)?;
        if text.contains('/') || !names::qualified_name(&text).is_empty() {
            let message = format!("{text:?} is not a valid key for an audit annotation");
            let help = "use at most 63 letters, digits, `-`, `_` and `.`; the server puts the \
                        policy's name and a `/` before it";
            self.refuse(Code::BadValue, key.span, message, help);
        }
        Some(StatementKind::Audit {
            key: text.into(),
            value,
        })
    }

    fn requirement(
        &mut self,
        rule: Option<&Name>,
        test: &syntax::Expr,
        message: &syntax::Expr,
    ) -> StatementKind {
        let rule = rule.map(|name| name.text.clone());
        let source = syntax::one_line(self.library.sources.excerpt(test.span));
        let test = self.condition(test);
        let message = self.expression(message);
        StatementKind::Require {
            test,
            message: self.expect(message, &Ty::String),
            fallback: format!("failed requirement: {source:.120}").into(),
            excuses: self.excuses_here(rule.as_ref()),
            rule,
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

    /// None unless it is a part of the object.
    pub(super) fn as_destination(&self, place: &Expr) -> Option<Destination> {
        let path = place.path().filter(|path| path.root == Root::Object)?;
        let mut schema = place.field_schema()?;
        let mut fields = place.lineage().into_iter().filter_map(Expr::field);
        schema.closed_gate = fields.find_map(|(owner, field)| self.closed_gate(owner, field));
        Some(Destination {
            place: place.clone(),
            path,
            schema,
        })
    }

    pub(super) fn destination(&mut self, written: &syntax::Expr) -> Option<Destination> {
        let place = self.expression(written).strict();
        if place.is_invalid() {
            return None;
        }
        if let Some(destination) = self.as_destination(&place) {
            return Some(destination);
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
