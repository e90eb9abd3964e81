//! The rules language as its reference describes it, run directly on the syntax tree.
//!
//! It shares nothing with the checker, lowering or code generation, and knows only the forms that the grammars use.

mod expressions;
mod writes;

use writes::{Change, Write};

use crate::kubernetes::{Resource, Schema};
use crate::object::{Step, Str, Value};
use crate::syntax::{ClauseKind, Module, Name, Statement, StatementKind};

/// A value, or the lack of one, and where it came from.
#[derive(Clone, Default)]
struct Read {
    value: Option<Value>,
    /// Whether the value is the zero that stands for a dropped field.
    is_dropped: bool,
    schema: Option<Schema>,
    place: Option<Vec<Step>>,
    /// For `containers`, the lists that it joins.
    lists: Vec<Read>,
}

struct Model<'a> {
    module: &'a Module,
    resource: &'a Resource,
    object: &'a Value,
    old: &'a Value,
    is_validating: bool,
    names: Vec<(Str, Read)>,
    writes: Vec<Write>,
    /// Each failed `require`, by position in the file.
    violations: Vec<(usize, Option<Value>)>,
}

pub(super) enum Expected {
    /// Before the server's defaulting.
    Object(Value),
    /// None if the message is absent.
    Denied(Option<Value>),
}

pub(super) fn run(
    module: &Module,
    resource: &Resource,
    object: &Value,
    old: &Value,
    is_validating: bool,
) -> Expected {
    let policy = module.policies().next().unwrap();
    let mut model = Model {
        module,
        resource,
        object,
        old,
        is_validating,
        names: Vec::new(),
        writes: Vec::new(),
        violations: Vec::new(),
    };
    if policy
        .clauses
        .iter()
        .all(|clause| !matches!(&clause.kind, ClauseKind::When { test, negated } if model.holds(test) == *negated))
    {
        model.block(&policy.body);
    }
    match model
        .violations
        .into_iter()
        .min_by_key(|(position, _)| *position)
    {
        Some((_, message)) => Expected::Denied(message),
        None => Expected::Object(writes::apply(object, model.writes, resource.is_builtin())),
    }
}

impl Model<'_> {
    /// Runs `body` for each item or entry, with the names bound.
    fn each(
        &mut self,
        range: &Read,
        key: Option<&Name>,
        item: &Name,
        mut body: impl FnMut(&mut Self),
    ) {
        let lists = if range.lists.is_empty() {
            std::slice::from_ref(range)
        } else {
            &range.lists
        };
        let content = |list: &Read| list.value.clone().unwrap_or_default();
        let items = lists.iter().flat_map(|list| {
            (0..content(list).items().len()).map(|index| list.member(Step::Index(index)))
        });
        let mut rounds: Vec<(Value, Read)> = items
            .enumerate()
            .map(|(index, item)| (index.into(), item))
            .collect();
        rounds.extend(
            content(range)
                .entries()
                .iter()
                .map(|(key, _)| (key.clone().into(), range.member(Step::Key(key.clone())))),
        );
        for (position, value) in rounds {
            let outer = self.names.len();
            let value = if key.is_none() && position.as_str().is_some() {
                Read::of(position.clone())
            } else {
                value
            };
            self.names
                .extend(key.map(|key| (key.text.clone(), Read::of(position))));
            self.names.push((item.text.clone(), value));
            body(self);
            self.names.truncate(outer);
        }
    }

    fn block(&mut self, statements: &[Statement]) {
        let outer = self.names.len();
        statements
            .iter()
            .for_each(|statement| self.statement(statement));
        self.names.truncate(outer);
    }

    fn write(&mut self, target: Read, change: Option<Change>) {
        self.writes.extend(
            target
                .place
                .zip(change)
                .map(|(path, change)| Write { path, change }),
        );
    }

    fn statement(&mut self, statement: &Statement) {
        match &statement.kind {
            StatementKind::Let { name, value } => {
                let value = self.read(value);
                self.names.push((name.text.clone(), value));
            }
            StatementKind::If {
                test,
                then,
                otherwise,
            } => {
                let branch = if self.holds(test) { then } else { otherwise };
                self.block(branch);
            }
            StatementKind::For {
                key,
                item,
                range,
                filter,
                body,
            } => {
                let range = self.read(range);
                self.each(&range, key.as_ref(), item, |model| {
                    if filter.as_ref().is_none_or(|filter| model.holds(filter)) {
                        model.block(body);
                    }
                });
            }
            StatementKind::Require { test, message } => {
                if !self.holds(test) {
                    let message = self.read(message).value;
                    self.violations.push((statement.span.start, message));
                }
            }
            StatementKind::Remove(place) => {
                let target = self.read(place);
                self.write(target, Some(Change::Remove));
            }
            StatementKind::Write {
                place,
                value,
                only_if_absent,
            } => {
                let target = self.read(place);
                let value = self
                    .written(value, target.schema.as_ref())
                    .filter(|_| !(*only_if_absent && target.is_there()));
                self.write(target, value.map(Change::Set));
            }
            StatementKind::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } => {
                let target = self.read(list);
                let Some(list) = target.schema.clone() else {
                    return;
                };
                let item = self.written(item, list.element());
                let by = by.iter().map(|name| name.text.clone()).collect();
                self.write(
                    target,
                    item.map(|item| Change::Insert {
                        item,
                        list,
                        by,
                        first: *first,
                        replaces: *replaces,
                    }),
                );
            }
        }
    }
}
