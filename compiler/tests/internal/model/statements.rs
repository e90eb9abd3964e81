//! The model's statements. They only collect writes and violations: every read is of the object as
//! it arrived.

use super::expressions::text;
use super::writes::{Change, Insert, Write};
use super::{Model, Reading, Violation};
use crate::object::Str;
use crate::syntax::{Expr, Name, Statement, StatementKind};

impl Model<'_> {
    /// Runs `body` for each item or entry, with the names bound.
    pub(super) fn each(
        &mut self,
        range: &Reading,
        key: Option<&Str>,
        item: &Str,
        mut body: impl FnMut(&mut Self),
    ) {
        for (position, mut value) in range.members() {
            let outer = self.names.len();
            match key {
                Some(key) => self.names.push((key.clone(), Reading::of(position))),
                // With one name, a map gives its keys.
                None if position.as_str().is_some() => value = Reading::of(position),
                None => {}
            }
            self.names.push((item.clone(), value));
            body(self);
            self.names.truncate(outer);
        }
    }

    pub(super) fn block(&mut self, statements: &[Statement]) {
        let outer = self.names.len();
        for statement in statements {
            self.statement(statement);
        }
        self.names.truncate(outer);
    }

    pub(super) fn write(&mut self, target: Reading, change: Change) {
        if let Some(path) = target.place.filter(|_| !self.is_excused(None)) {
            self.writes.push(Write { path, change });
        }
    }

    fn violate(&mut self, statement: &Statement, rule: Option<&Name>, message: &Expr) {
        let rule = rule.map(|rule| rule.text.clone());
        let names = self.rounds.iter().map(|(_, it)| it.member("name".into()));
        let violation = Violation {
            position: [self.includes.as_slice(), &[statement.span.start]].concat(),
            items: names.map(|name| name.value.unwrap_or_default()).collect(),
            is_excused: self.is_excused(rule.as_ref()),
            rule,
            message: self.read(message).value,
            is_certain: true,
        };
        self.violations.push(violation);
    }

    fn include(&mut self, statement: &Statement, name: &Name, arguments: &[Expr]) {
        let mut blocks = self.scenario.module.blocks();
        let block = blocks.find(|block| block.name.text == name.text).unwrap();
        let parameters = block.parameters.iter().map(|name| name.text.clone());
        let names = parameters.zip(arguments.iter().map(|each| self.read(each)));
        let names = names.collect();
        let outer = std::mem::replace(&mut self.names, names);
        self.includes.push(statement.span.start);
        self.test_conditions(&block.clauses);
        self.block(&block.body);
        self.includes.pop();
        self.names = outer;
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
                let key = key.as_ref().map(|key| &key.text);
                self.each(&range, key, &item.text, |model| {
                    if filter.as_ref().is_none_or(|filter| model.holds(filter)) {
                        model
                            .rounds
                            .push((item.text.clone(), model.name(&item.text)));
                        model.block(body);
                        model.rounds.pop();
                    }
                });
            }
            StatementKind::Require {
                rule,
                test,
                message,
            } => {
                if !self.holds(test) {
                    self.violate(statement, rule.as_ref(), message);
                }
            }
            StatementKind::Audit { key, value } => {
                let key = key.as_text().unwrap().to_owned();
                let value = self.read(value).value;
                self.audits.extend(value.map(|value| (key, text(&value))));
            }
            StatementKind::Include { name, arguments } => self.include(statement, name, arguments),
            StatementKind::Merge {
                value,
                place,
                keeps,
            } => {
                let target = self.read(place);
                if let Some(value) = self.merged_value(value, target.schema.as_ref()) {
                    self.merge(&value, target, *keeps);
                }
            }
            StatementKind::Remove(place) => {
                let target = self.read(place);
                self.write(target, Change::Remove);
            }
            StatementKind::Write {
                place,
                value,
                only_if_absent,
            } => {
                let target = self.read(place);
                if *only_if_absent && target.is_there() {
                    return;
                }
                if let Some(value) = self.written(value, target.schema.as_ref()) {
                    self.write(target, Change::Set(value));
                }
            }
            StatementKind::Insert {
                item,
                list,
                by,
                first,
                replaces,
            } => {
                let target = self.read(list);
                // A list has no schema here if the way to it has an absent key.
                let Some(list) = target.schema.clone() else {
                    return;
                };
                let Some(item) = self.written(item, list.element()) else {
                    return;
                };
                let insert = Insert {
                    item,
                    list,
                    by: by.iter().map(|name| name.text.clone()).collect(),
                    first: *first,
                    replaces: *replaces,
                };
                self.write(target, Change::Insert(insert));
            }
        }
    }
}
