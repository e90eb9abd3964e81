//! `patchStrategicMerge`, with its conditional `()`, global `<()` and add-if-absent `+()` anchors.

use super::conditions;
use super::variables::Scope;
use crate::import::Refusal;
use crate::import::code::Expression;
use crate::import::draft::{Statement, guarded, looped};
use crate::kubernetes::{ListType, Shape};
use crate::object::Value;

/// What a part of a pattern comes to.
#[derive(Default)]
struct Merge {
    /// For the nearest list item, or else for the rule.
    conditions: Vec<Expression>,
    globals: Vec<Expression>,
    body: Vec<Statement>,
}

fn anchored<'k>(key: &'k str, opening: &str) -> Option<&'k str> {
    key.strip_prefix(opening)?.strip_suffix(')')
}

fn has_anchor(pattern: &Value) -> bool {
    pattern
        .entries()
        .iter()
        .any(|(key, value)| key.ends_with(')') || has_anchor(value))
        || pattern.items().iter().any(has_anchor)
}

pub(super) fn statements(
    pattern: &Value,
    scope: &Scope,
) -> Result<(Expression, Vec<Statement>), Refusal> {
    let mut merge = Merge::default();
    merge.members(&scope.object, pattern, scope)?;
    Ok((
        Expression::all([merge.globals, merge.conditions].concat()),
        merge.body,
    ))
}

/// `set`, under a guard if running it twice would change the value twice.
pub(super) fn assignment(place: &Expression, value: &Expression) -> Vec<Statement> {
    let line = Statement::Line(format!("set {} = {}", place.text, value.text));
    match value.is_already_around(place) {
        Some(is_done) => [
            vec![Statement::Comment(
                "Differs: this test is added, since the server runs a policy again on its own result.".to_owned(),
            )],
            guarded(&is_done.not(), vec![line]),
        ]
        .concat(),
        None => vec![line],
    }
}

/// Adds an item to a list whose items have keys, in place of one with the same key.
pub(super) fn keyed_insert(list: &Expression, item: &Expression, end: &str) -> Statement {
    // Putting a container back would undo what other admission has added to it.
    let (verb, preposition) = if list.text.ends_with("ontainers") {
        ("add", "to")
    } else {
        ("put", "into")
    };
    Statement::Line(format!(
        "{verb} {} {preposition} {}{end}",
        item.text, list.text
    ))
}

impl Merge {
    fn line(&mut self, text: String) {
        self.body.push(Statement::Line(text));
    }

    fn members(
        &mut self,
        owner: &Expression,
        pattern: &Value,
        scope: &Scope,
    ) -> Result<(), Refusal> {
        for (key, value) in pattern.entries() {
            let place = |name: &str| scope.text(name).map(|name| owner.index(&name));
            if let Some(name) = anchored(key, "+(") {
                let place = place(name)?;
                self.line(format!(
                    "default {} = {}",
                    place.text,
                    scope.literal(value, place.schema.as_ref())?.text
                ));
            } else if let Some(name) = anchored(key, "(").or(anchored(key, "<(")) {
                let (place, adds) = (
                    place(name)?,
                    value.entries().iter().any(|(key, _)| key.starts_with("+(")),
                );
                let test = if adds {
                    place.has()
                } else {
                    conditions::matches(&place, value, scope)?
                };
                if key.starts_with('<') {
                    self.globals.push(test)
                } else {
                    self.conditions.push(test)
                }
                if adds {
                    self.members(&place, value, scope)?;
                }
            } else if key.ends_with(')') || key.starts_with('$') {
                return Err(format!("`{key}` has no equivalent in a mutation"));
            } else {
                self.value(&place(key)?, value, scope)?;
            }
        }
        Ok(())
    }

    fn value(&mut self, place: &Expression, pattern: &Value, scope: &Scope) -> Result<(), Refusal> {
        // Kyverno knows how to merge the lists of built-in kinds only.
        let is_builtin = scope
            .object
            .schema
            .as_ref()
            .and_then(|schema| schema.as_struct())
            .is_some_and(|definition| definition.builtin);
        match (pattern, place.shape()) {
            (Value::Null, _) => self.line(format!("remove {}", place.text)),
            (Value::Map(_), _) if pattern.field("$patch").text() == "delete" => {
                self.line(format!("remove {}", place.text))
            }
            (Value::Map(map), _) if map.is_empty() => {
                self.line(format!("default {} = {{}}", place.text))
            }
            (Value::Map(_), _) => self.members(place, pattern, scope)?,
            (Value::List(items), Shape::List(_, ListType::Keyed(keys))) if is_builtin => {
                items.iter().try_for_each(|item| {
                    self.item(place, keys.first().map_or("name", |key| key), item, scope)
                })?;
            }
            (Value::List(items), Shape::List(_, ListType::Set)) if is_builtin => {
                items.iter().try_for_each(|item| {
                    scope
                        .literal(item, None)
                        .map(|item| self.line(format!("add {} to {} first", item.text, place.text)))
                })?;
            }
            (Value::List(items), _) if has_anchor(pattern) => items
                .iter()
                .try_for_each(|item| self.matching_items(place, item, None, scope))?,
            _ => self.body.extend(assignment(
                place,
                &scope.literal(pattern, place.schema.as_ref())?,
            )),
        }
        Ok(())
    }

    fn item(
        &mut self,
        list: &Expression,
        key: &str,
        pattern: &Value,
        scope: &Scope,
    ) -> Result<(), Refusal> {
        let mut rest = pattern.clone();
        let name = rest
            .remove(key)
            .or_else(|| rest.remove(&format!("({key})")))
            .map(|name| scope.literal(&name, None))
            .transpose()?;
        let is_this_list = |each: &&super::variables::Loop| {
            each.list.text.starts_with(&list.text)
                || (each.list.text == "containers" && list.text.ends_with("ontainers"))
        };
        if let Some(each) = scope.loops.iter().filter(is_this_list).find(|each| {
            name.as_ref()
                .is_some_and(|name| name.text == each.item.member(key).text)
        }) {
            if each.list.text == "containers" {
                self.body.push(Statement::Comment("Differs: each container is changed in its own list. Kyverno copies it into the list that the patch names.".to_owned()));
            }
            return self.members(&each.item, &rest, scope);
        }
        let name = name.filter(|_| pattern.has(key));
        let is_partial_container = list.text.ends_with("ontainers") && !pattern.has("image");
        match name {
            Some(name) if rest.field("$patch").text() == "delete" => {
                let item = Expression::root(&list.item_name(|name| scope.is_taken(name)), None);
                self.body.push(looped(
                    &item.text,
                    list,
                    &item.member(key).compare("==", &name),
                    vec![Statement::Line(format!("remove {}", item.text))],
                ));
            }
            Some(name) if has_anchor(&rest) || is_partial_container => {
                self.body.push(Statement::Comment(format!(
                    "Differs: only an item with this {key} is changed, and none is created."
                )));
                self.matching_items(list, &rest, Some((key, name)), scope)?;
            }
            Some(_) => {
                let is_whole = rest.entries().iter().all(|(name, _)| name == "value");
                let remark = if list.text.ends_with("ontainers") {
                    "is left as it is"
                } else {
                    "is replaced"
                };
                self.body.extend((!is_whole).then(|| {
                    Statement::Comment(format!(
                        "Differs: an item with the same {key} {remark}. Kyverno merges the two."
                    ))
                }));
                self.body.push(keyed_insert(
                    list,
                    &scope.literal(pattern, list.item_schema().as_ref())?,
                    " first",
                ));
            }
            None if has_anchor(pattern) => self.matching_items(list, pattern, None, scope)?,
            None => {
                return Err(format!(
                    "an item of `{}` has no `{key}` to be merged by",
                    list.text
                ));
            }
        }
        Ok(())
    }

    /// Applies a pattern to each item that passes its conditions. A global anchor needs one item that passes.
    fn matching_items(
        &mut self,
        list: &Expression,
        pattern: &Value,
        named: Option<(&str, Expression)>,
        scope: &Scope,
    ) -> Result<(), Refusal> {
        let item = Expression::root(
            &list.item_name(|name| {
                scope.is_taken(name) || list.text.starts_with(&format!("{name}."))
            }),
            list.item_schema(),
        );
        let mut inner = Merge::default();
        inner
            .conditions
            .extend(named.map(|(key, name)| item.member(key).compare("==", &name)));
        inner.members(&item, pattern, scope)?;
        if !inner.body.is_empty()
            && (!inner.globals.is_empty() || item.member("name").schema.is_none())
        {
            return Err(format!(
                "Kyverno does not write to an item of `{}` that has a global anchor or no name, so the intent is not clear",
                list.text
            ));
        }
        if !inner.globals.is_empty() {
            self.globals.push(list.method(
                "exists",
                &[
                    &item,
                    &Expression::all([inner.conditions, inner.globals].concat()),
                ],
                Shape::Bool,
            ));
        } else if inner.body.is_empty() {
            self.body.push(Statement::Comment(format!(
                "A condition on the items of `{}` stood here. It changed nothing, and did not guard the rest.",
                list.text
            )));
        } else {
            self.body.push(looped(
                &item.text,
                list,
                &Expression::all(inner.conditions),
                inner.body,
            ));
        }
        Ok(())
    }
}
