//! The model's statements. They only collect writes and violations: every read is of the object as
//! it arrived.

use super::writes::{Change, Insert, Write};
use super::{Model, Reading, Violation};
use crate::object::Str;
use crate::syntax::{Statement, StatementKind};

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

    fn write(&mut self, target: Reading, change: Change) {
        if let Some(path) = target.place {
            self.writes.push(Write { path, change });
        }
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
                        model.block(body);
                    }
                });
            }
            StatementKind::Require { test, message } => {
                if !self.holds(test) {
                    let message = self.read(message).value;
                    let position = statement.span.start;
                    self.violations.push(Violation { position, message });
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
