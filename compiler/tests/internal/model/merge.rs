//! The model's `merge`.

use super::writes::{Change, Insert};
use super::{Model, Reading};
use crate::kubernetes::{ListType, Schema, Shape};
use crate::object::{Map, Step, Str, Value};
use crate::syntax::{Expr, ExprKind};

fn keys_of(list: &Schema, item: &Value) -> Vec<Str> {
    match &list.shape {
        Shape::List(_, ListType::Keyed(keys)) => keys.to_vec(),
        _ => Vec::from_iter(item.has("name").then(|| "name".into())),
    }
}

impl Model<'_> {
    /// An absent member or item is left out, and takes nothing else with it.
    pub(super) fn merged_value(&mut self, value: &Expr, schema: Option<&Schema>) -> Option<Value> {
        match &value.kind {
            ExprKind::Record(members) => {
                let mut map = Map::default();
                for (key, member) in members {
                    let key = key.as_text().unwrap();
                    if let Some(value) =
                        self.merged_value(member, schema.and_then(|it| it.member(key)))
                    {
                        map.insert(key, value);
                    }
                }
                Some(map.into())
            }
            ExprKind::List(items) => {
                let element = schema.and_then(Schema::element);
                let present = items.iter().filter_map(|item| self.written(item, element));
                Some(present.collect())
            }
            _ => self.read(value).value,
        }
    }

    pub(super) fn merge(&mut self, value: &Value, target: Reading, keeps: bool) {
        match value {
            Value::Null => {}
            Value::Map(_) => self.merge_members(value, &target, &[], keeps),
            Value::List(_) => {
                for item in value.items() {
                    self.merge_item(item, &target, keeps);
                }
            }
            _ if keeps && target.is_there() => {}
            _ => self.write(target, Change::Set(value.clone())),
        }
    }

    fn merge_members(&mut self, value: &Value, target: &Reading, keys: &[Str], keeps: bool) {
        for (key, member) in value.entries() {
            if !keys.contains(key) {
                self.merge(member, target.member(Step::Key(key.clone())), keeps);
            }
        }
    }

    fn merge_item(&mut self, item: &Value, target: &Reading, keeps: bool) {
        let Some(list) = target.schema.clone() else {
            return;
        };
        let by = keys_of(&list, item);
        for (_, existing) in target.members() {
            let own = existing.value.as_ref().unwrap();
            if !by.is_empty() && by.iter().all(|key| own.field(key) == item.field(key)) {
                self.merge_members(item, &existing, &by, keeps);
            }
        }
        let insert = Insert {
            item: item.clone(),
            list,
            by,
            first: false,
            replaces: false,
        };
        self.write(target.clone(), Change::Insert(insert));
    }
}
