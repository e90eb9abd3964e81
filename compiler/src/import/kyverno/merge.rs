//! `patchStrategicMerge`, with its conditional `()`, global `<()` and add-if-absent `+()` anchors.

use super::variables::{RuleScope, anchored};
use super::{Anchored, patterns};
use crate::import::Refusal;
use crate::import::draft::{ItemLoop, guarded};
use crate::import::logic::{ListMacro, Quantifier};
use crate::import::typed::Typed;
use crate::kubernetes::{ListType, Schema, Shape};
use crate::object::Value;
use crate::syntax::{Block, Insertion, Statement};

pub(super) fn statements(pattern: &Value, scope: &RuleScope) -> Result<Anchored, Refusal> {
    let mut merge = StrategicMerge::new(scope);
    merge.members(&scope.object, pattern)?;
    Ok(Anchored {
        test: Typed::all([merge.globals, merge.conditions].concat()),
        body: merge.body,
    })
}

/// `set`, under a guard if running it twice would change the value twice.
pub(super) fn assignment(place: &Typed, value: &Typed) -> Block {
    let write = Statement::set(place, value);
    let Some(is_done) = value.is_already_around(place) else {
        return write.into();
    };
    let mut block = Block::default();
    block.comment(
        "Differs: this test is added, since the server runs a policy again on its own result.",
    );
    block.push(guarded(&is_done.not(), write));
    block
}

/// Adds an item to a list whose items have keys, in place of one with the same key.
pub(super) fn keyed_insertion(item: &Typed, list: &Typed) -> Insertion {
    // Putting a container back would undo what other admission has added to it.
    if list.is_container_list() {
        Insertion::add(item, list)
    } else {
        Insertion::put(item, list)
    }
}

fn has_anchor(pattern: &Value) -> bool {
    let mut entries = pattern.entries().iter();
    entries.any(|(key, value)| key.ends_with(')') || has_anchor(value))
        || pattern.items().iter().any(has_anchor)
}

fn is_deletion(pattern: &Value) -> bool {
    pattern.field("$patch").text() == "delete"
}

/// What a part of a pattern comes to.
struct StrategicMerge<'a> {
    scope: &'a RuleScope,
    /// For the nearest list item, or else for the rule.
    conditions: Vec<Typed>,
    globals: Vec<Typed>,
    body: Block,
}

impl<'a> StrategicMerge<'a> {
    fn new(scope: &'a RuleScope) -> Self {
        Self {
            scope,
            conditions: Vec::new(),
            globals: Vec::new(),
            body: Block::default(),
        }
    }

    fn place(&self, owner: &Typed, name: &str) -> Result<Typed, Refusal> {
        Ok(owner.index(&self.scope.text(name)?))
    }

    fn members(&mut self, owner: &Typed, pattern: &Value) -> Result<(), Refusal> {
        for (key, value) in pattern.entries() {
            if let Some(name) = anchored(key, "+(") {
                let place = self.place(owner, name)?;
                let value = self.scope.literal(value, place.schema.as_ref())?;
                self.body.push(Statement::set_default(place, value));
            } else if let Some(name) = anchored(key, "(") {
                self.anchor(&self.place(owner, name)?, value, |merge| {
                    &mut merge.conditions
                })?;
            } else if let Some(name) = anchored(key, "<(") {
                self.anchor(&self.place(owner, name)?, value, |merge| &mut merge.globals)?;
            } else if key.ends_with(')') || key.starts_with('$') {
                return Err(format!("`{key}` has no equivalent in a mutation"));
            } else {
                self.value(&self.place(owner, key)?, value)?;
            }
        }
        Ok(())
    }

    /// Adds the anchor's test to `tests`. One that holds `+()` anchors only asks for the place.
    fn anchor(
        &mut self,
        place: &Typed,
        pattern: &Value,
        tests: fn(&mut Self) -> &mut Vec<Typed>,
    ) -> Result<(), Refusal> {
        let mut entries = pattern.entries().iter();
        if entries.any(|(key, _)| key.starts_with("+(")) {
            tests(self).push(place.has());
            return self.members(place, pattern);
        }
        let test = patterns::matches(place, pattern, self.scope)?;
        tests(self).push(test);
        Ok(())
    }

    /// Kyverno knows how to merge the lists of built-in kinds only.
    fn merges_lists(&self) -> bool {
        let definition = self
            .scope
            .object
            .schema
            .as_ref()
            .and_then(Schema::as_struct);
        definition.is_some_and(|definition| definition.builtin)
    }

    fn value(&mut self, place: &Typed, pattern: &Value) -> Result<(), Refusal> {
        match (pattern, place.shape()) {
            _ if pattern.is_null() || is_deletion(pattern) => {
                self.body.push(Statement::remove(place));
            }
            (Value::Map(map), _) if map.is_empty() => {
                let empty = Typed::record([]);
                self.body.push(Statement::set_default(place, empty));
            }
            (Value::Map(_), _) => self.members(place, pattern)?,
            (Value::List(items), Shape::List(_, ListType::Keyed(keys))) if self.merges_lists() => {
                // A strategic merge has one key, also where the list has more.
                let key = keys.first().map_or("name", |key| key);
                for item in items {
                    self.keyed_item(place, key, item)?;
                }
            }
            (Value::List(items), Shape::List(_, ListType::Set)) if self.merges_lists() => {
                for item in items {
                    let item = self.scope.literal(item, None)?;
                    self.body.push(Insertion::add(item, place).first());
                }
            }
            (Value::List(items), _) if has_anchor(pattern) => {
                for item in items {
                    self.matching_items(place, item, None)?;
                }
            }
            _ => {
                let value = self.scope.literal(pattern, place.schema.as_ref())?;
                self.body.push(assignment(place, &value));
            }
        }
        Ok(())
    }

    /// One item of a list that is merged by `key`.
    fn keyed_item(&mut self, list: &Typed, key: &str, pattern: &Value) -> Result<(), Refusal> {
        let mut rest = pattern.clone();
        let name = rest
            .remove(key)
            .or_else(|| rest.remove(&format!("({key})")));
        let name = name
            .map(|name| self.scope.literal(&name, None))
            .transpose()?;
        if let Some(each) = name.as_ref().and_then(|name| self.loop_at(list, key, name)) {
            if each.list.is_all_containers() {
                self.body.comment(
                    "Differs: each container is changed in its own list. Kyverno copies it into \
                     the list that the patch names.",
                );
            }
            return self.members(&each.item, &rest);
        }
        let is_partial_container = list.is_container_list() && !pattern.has("image");
        // An anchored key is a condition, and names no item.
        match name.filter(|_| pattern.has(key)) {
            Some(name) if is_deletion(&rest) => {
                let each = ItemLoop::over(list, |name| self.scope.is_taken(name));
                let is_named = each.item.member(key).equals(&name);
                self.body.push(each.removal(&is_named));
                Ok(())
            }
            Some(name) if has_anchor(&rest) || is_partial_container => {
                self.body.comment(&format!(
                    "Differs: only an item with this {key} is changed, and none is created."
                ));
                self.matching_items(list, &rest, Some((key, &name)))
            }
            Some(_) => self.new_item(list, key, pattern),
            None if has_anchor(pattern) => self.matching_items(list, pattern, None),
            None => Err(format!(
                "an item of `{list}` has no `{key}` to be merged by"
            )),
        }
    }

    /// The `foreach` over this list whose current item has this name.
    fn loop_at(&self, list: &Typed, key: &str, name: &Typed) -> Option<&'a ItemLoop> {
        let mut loops = self.scope.loops.iter().map(|foreach| &foreach.each);
        loops.find(|each| {
            let covers_list = each.list.starts_with(list)
                || (each.list.is_all_containers() && list.is_container_list());
            covers_list && each.item.member(key) == *name
        })
    }

    fn new_item(&mut self, list: &Typed, key: &str, pattern: &Value) -> Result<(), Refusal> {
        // Merging a name and a value gives the same as replacing them.
        let mut members = pattern.entries().iter();
        if members.any(|(name, _)| name != key && name != "value") {
            let fate = if list.is_container_list() {
                "is left as it is"
            } else {
                "is replaced"
            };
            self.body.comment(&format!(
                "Differs: an item with the same {key} {fate}. Kyverno merges the two."
            ));
        }
        let item = self.scope.literal(pattern, list.item_schema().as_ref())?;
        self.body.push(keyed_insertion(&item, list).first());
        Ok(())
    }

    /// Applies a pattern to each item that passes its conditions, and has the key in `named`.
    /// A global anchor needs one item that passes.
    fn matching_items(
        &mut self,
        list: &Typed,
        pattern: &Value,
        named: Option<(&str, &Typed)>,
    ) -> Result<(), Refusal> {
        let each = ItemLoop::over(list, |name| {
            self.scope.is_taken(name) || list.is_inside(name)
        });
        let mut inner = Self::new(self.scope);
        if let Some((key, name)) = named {
            inner.conditions.push(each.item.member(key).equals(name));
        }
        inner.members(&each.item, pattern)?;
        let has_global = !inner.globals.is_empty();
        let has_name = each.item.member("name").schema.is_some();
        if !inner.body.is_empty() && (has_global || !has_name) {
            return Err(format!(
                "Kyverno does not write to an item of `{list}` that has a global anchor or no \
                 name, so the intent is not clear"
            ));
        }
        let test = Typed::all([inner.conditions, inner.globals].concat());
        if has_global {
            let exists = ListMacro::Test(Quantifier::Any);
            self.globals
                .push(list.apply_macro(exists, &each.item, &test));
        } else if inner.body.is_empty() {
            self.body.comment(&format!(
                "A condition on the items of `{list}` stood here. It changed nothing, and did not \
                 guard the rest."
            ));
        } else {
            self.body.push(each.statement(&test, inner.body));
        }
        Ok(())
    }
}
