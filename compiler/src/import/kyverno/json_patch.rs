//! `patchesJson6902`. Kyverno creates missing parents and passes over a missing path, as the rules
//! language does.

use super::merge::{assignment, keyed_insertion};
use super::variables::RuleScope;
use crate::import::Refusal;
use crate::import::draft::ItemLoop;
use crate::import::typed::Typed;
use crate::kubernetes::{ListType, Shape};
use crate::object::{Value, read_documents};
use crate::syntax::{Block, Insertion, Statement, is_variable_name};

pub(super) fn statements(patches: &str, scope: &RuleScope) -> Result<Block, Refusal> {
    let (text, scope) = scope.cut(patches)?;
    let mut body = Block::default();
    for document in read_documents(&text) {
        let document = document
            .map_err(|error| format!("`patchesJson6902` is not YAML: {}", error.message))?;
        let operations = match &document.value {
            Value::List(operations) => operations.as_slice(),
            only => std::slice::from_ref(only),
        };
        for operation in operations {
            let path = segments(operation.field("path").text(), &scope)?;
            let patch = SourcePatch {
                op: operation.field("op").text(),
                value: operation.field("value"),
                scope: &scope,
            };
            body.push(patch.at(&scope.object, &path)?);
        }
    }
    Ok(body)
}

fn segments(pointer: &str, scope: &RuleScope) -> Result<Vec<Typed>, Refusal> {
    let segments = pointer.split('/').skip(1);
    segments
        .map(|segment| scope.text(&segment.replace("~1", "/").replace("~0", "~")))
        .collect()
}

fn is_end(segment: &Typed) -> bool {
    matches!(segment.constant_text(), Some("-" | "-1"))
}

fn position(segment: &Typed) -> Option<i64> {
    segment.constant_text()?.parse().ok()
}

/// One operation, without its path.
struct SourcePatch<'a> {
    op: &'a str,
    value: &'a Value,
    scope: &'a RuleScope,
}

impl SourcePatch<'_> {
    /// The statements for the rest of the path, from this place on.
    fn at(&self, place: &Typed, path: &[Typed]) -> Result<Block, Refusal> {
        let Some((segment, rest)) = path.split_first() else {
            return self.write(place);
        };
        if !place.is_list() && !is_end(segment) {
            return self.at(&place.index(segment), rest);
        }
        let is_add = self.op == "add";
        if is_add && rest.is_empty() {
            return self.insert(place, segment);
        }
        let mut loops = self.scope.loops.iter();
        if let Some(foreach) = loops.find(|foreach| segment.expr.is_variable(foreach.index)) {
            return self.at_loop_item(place, &foreach.each, rest);
        }
        match position(segment) {
            _ if is_end(segment) && is_add => self.add_to_last_item(place, path, rest),
            _ if is_end(segment) => self.at(&place.index_from_end(1), rest),
            Some(position) => self.at(&place.index(&Typed::int(position)), rest),
            None => self.at(&place.index(segment), rest),
        }
    }

    /// For a path that goes through `list` at the index of a `foreach`.
    fn at_loop_item(
        &self,
        list: &Typed,
        each: &ItemLoop,
        rest: &[Typed],
    ) -> Result<Block, Refusal> {
        let is_joined = each.list.is_all_containers();
        if each.list != *list && !(is_joined && list.is_container_list()) {
            return Err(format!(
                "the index of an item of `{}` is used in `{list}`",
                each.list
            ));
        }
        let mut body = Block::default();
        if is_joined {
            body.comment(
                "Differs: each container is changed in its own list. Kyverno uses its position in \
                 the joined lists as an index into one.",
            );
        }
        body.push(self.at(&each.item, rest)?);
        Ok(body)
    }

    /// An `add` through the last item of a list, which creates that item in an empty one. `rest` is
    /// `path` without its `-`.
    fn add_to_last_item(
        &self,
        list: &Typed,
        path: &[Typed],
        rest: &[Typed],
    ) -> Result<Block, Refusal> {
        let mut body = Block::default();
        let mut list = list.clone();
        // The list is named four times below, so a long path gets a name.
        if list.goes_through_field() {
            let name = match list.last_name() {
                Some(name) if is_variable_name(name) && !self.scope.is_taken(name) => name,
                _ => "list",
            };
            body.push(Statement::bind(name, &list));
            list = Typed::variable(name, list.schema.clone());
        }
        let is_empty = list.size().equals(&Typed::int(0));
        let create = Statement::set(&list, self.created(&list, path)?);
        let extend = self.at(&list.index_from_end(1), rest)?;
        body.push(Statement::if_else(is_empty, create.into(), extend));
        Ok(body)
    }

    /// The value with the parents that the path creates around it.
    fn created(&self, place: &Typed, path: &[Typed]) -> Result<Typed, Refusal> {
        let Some((segment, rest)) = path.split_first() else {
            return self.scope.literal(self.value, place.schema.as_ref());
        };
        if is_end(segment) {
            let item = Typed::variable("item", place.item_schema());
            return Ok(Typed::list([self.created(&item, rest)?]));
        }
        match segment.constant_spelling() {
            Some(name) if !place.is_list() => {
                let value = self.created(&place.member(&name), rest)?;
                Ok(Typed::record([(Typed::text(&name), value)]))
            }
            _ => Err("the path goes through an item that may not exist".to_owned()),
        }
    }

    fn insert(&self, list: &Typed, segment: &Typed) -> Result<Block, Refusal> {
        let is_start = position(segment) == Some(0);
        if !is_start && !is_end(segment) {
            return Err(format!("an item can be added only at an end of `{list}`"));
        }
        let item = self
            .scope
            .literal(self.value, list.item_schema().as_ref())?;
        let insertion = match list.shape() {
            Shape::List(_, ListType::Keyed(_)) => keyed_insertion(&item, list),
            _ if list.items_have("name") => Insertion::add(item, list).by(["name"]),
            _ => Insertion::add(item, list),
        };
        let mut body = Block::default();
        body.comment("Differs: the item does not go in a second time.");
        body.push(if is_start {
            insertion.first()
        } else {
            insertion
        });
        Ok(body)
    }

    fn write(&self, place: &Typed) -> Result<Block, Refusal> {
        match (self.op, self.value) {
            ("remove", _) | ("add" | "replace", Value::Null) => Ok(Statement::remove(place).into()),
            ("add" | "replace", value) => {
                let value = self.scope.literal(value, place.schema.as_ref())?;
                Ok(assignment(place, &value))
            }
            (other, _) => Err(format!("the operation `{other}` has no equivalent")),
        }
    }
}
