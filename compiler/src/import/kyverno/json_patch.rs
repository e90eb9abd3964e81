//! `patchesJson6902`. Kyverno creates missing parents and passes over a missing path, as the rules language does.

use super::merge::{assignment, keyed_insert};
use super::variables::Scope;
use crate::import::Refusal;
use crate::import::code::{Expression, is_name, list, record};
use crate::import::draft::{Statement, guarded};
use crate::kubernetes::{ListType, Shape};
use crate::object::{Value, read_documents};

pub(super) fn statements(patches: &str, scope: &Scope) -> Result<Vec<Statement>, Refusal> {
    let (text, scope) = scope.cut(patches)?;
    let mut statements = Vec::new();
    for document in read_documents(&text) {
        let operations = document
            .map_err(|error| format!("`patchesJson6902` is not YAML: {}", error.message))?
            .value;
        for operation in if matches!(operations, Value::List(_)) {
            operations.items()
        } else {
            std::slice::from_ref(&operations)
        } {
            let unescaped =
                |segment: &str| scope.text(&segment.replace("~1", "/").replace("~0", "~"));
            let path = operation
                .field("path")
                .text()
                .split('/')
                .skip(1)
                .map(unescaped)
                .collect::<Result<Vec<_>, _>>()?;
            statements.extend(
                Patch {
                    op: operation.field("op").text(),
                    value: operation.field("value"),
                    scope: &scope,
                }
                .at(&scope.object, &path)?,
            );
        }
    }
    Ok(statements)
}

struct Patch<'a> {
    op: &'a str,
    value: &'a Value,
    scope: &'a Scope,
}

fn is_end(segment: &Expression) -> bool {
    segment
        .constant
        .as_ref()
        .is_some_and(|constant| matches!(constant.text(), "-" | "-1"))
}

impl Patch<'_> {
    fn at(&self, place: &Expression, path: &[Expression]) -> Result<Vec<Statement>, Refusal> {
        let Some((segment, rest)) = path.split_first() else {
            return self.write(place);
        };
        let number = segment
            .constant
            .as_ref()
            .and_then(|constant| constant.text().parse::<i64>().ok());
        if !place.is_list() && !is_end(segment) {
            return self.at(&place.index(segment), rest);
        }
        let is_own = |each: &&super::variables::Loop| {
            each.list.text == place.text
                || (each.list.text == "containers" && place.text.ends_with("ontainers"))
        };
        let last = || {
            place.index(&Expression::root(
                &format!("size({}) - 1", place.text),
                None,
            ))
        };
        match (
            self.scope
                .loops
                .iter()
                .find(|each| each.index == segment.text),
            self.op,
            rest,
        ) {
            (_, "add", []) if is_end(segment) => self.insert(place, ""),
            (_, "add", []) if number == Some(0) => self.insert(place, " first"),
            (_, "add", []) => Err(format!(
                "an item can be added only at an end of `{}`",
                place.text
            )),
            (Some(each), ..) if is_own(&each) => {
                let remark = "Differs: each container is changed in its own list. Kyverno uses its position in the joined lists as an index into one.";
                Ok((each.list.text == "containers")
                    .then(|| Statement::Comment(remark.to_owned()))
                    .into_iter()
                    .chain(self.at(&each.item, rest)?)
                    .collect())
            }
            (Some(each), ..) => Err(format!(
                "the index of an item of `{}` is used in `{}`",
                each.list.text, place.text
            )),
            (_, "add", _) if is_end(segment) && place.text.contains('.') => {
                let name = place
                    .text
                    .rsplit('.')
                    .next()
                    .filter(|name| is_name(name) && !self.scope.is_taken(name))
                    .unwrap_or("list");
                Ok([
                    vec![Statement::Line(format!("let {name} = {}", place.text))],
                    self.at(&Expression::root(name, place.schema.clone()), path)?,
                ]
                .concat())
            }
            (_, "add", _) if is_end(segment) => {
                let is_empty = Expression::call("size", &[place], Shape::Int64)
                    .compare("==", &Expression::of(&0.into()));
                let first = Statement::Line(format!(
                    "set {} = {}",
                    place.text,
                    self.created(place, path)?.text
                ));
                Ok([
                    guarded(&is_empty, vec![first]),
                    vec![Statement::Block("else".to_owned(), self.at(&last(), rest)?)],
                ]
                .concat())
            }
            _ if is_end(segment) => self.at(&last(), rest),
            _ => self.at(
                &place.index(
                    &number.map_or(segment.clone(), |number| Expression::of(&number.into())),
                ),
                rest,
            ),
        }
    }

    /// The value with the parents that the path creates around it.
    fn created(&self, place: &Expression, path: &[Expression]) -> Result<Expression, Refusal> {
        match path.split_first() {
            None => self.scope.literal(self.value, place.schema.as_ref()),
            Some((segment, rest)) if is_end(segment) => {
                Ok(list([self.created(
                    &Expression::root("item", place.item_schema()),
                    rest,
                )?]))
            }
            Some((segment, rest)) => {
                let name = segment
                    .constant
                    .as_ref()
                    .map(Value::text)
                    .filter(|_| !place.is_list())
                    .ok_or("the path goes through an item that may not exist")?;
                Ok(record([(
                    name.to_owned(),
                    self.created(&place.member(name), rest)?,
                )]))
            }
        }
    }

    fn insert(&self, list: &Expression, end: &str) -> Result<Vec<Statement>, Refusal> {
        let item = self
            .scope
            .literal(self.value, list.item_schema().as_ref())?;
        let by = if list
            .item_schema()
            .is_some_and(|item| item.field("name").is_some())
        {
            " by name"
        } else {
            ""
        };
        let statement = match list.shape() {
            Shape::List(_, ListType::Keyed(_)) => keyed_insert(list, &item, end),
            _ => Statement::Line(format!("add {} to {}{by}{end}", item.text, list.text)),
        };
        Ok(vec![
            Statement::Comment("Differs: the item does not go in a second time.".to_owned()),
            statement,
        ])
    }

    fn write(&self, place: &Expression) -> Result<Vec<Statement>, Refusal> {
        match (self.op, self.value) {
            ("remove", _) | ("add" | "replace", Value::Null) => {
                Ok(vec![Statement::Line(format!("remove {}", place.text))])
            }
            ("add" | "replace", value) => Ok(assignment(
                place,
                &self.scope.literal(value, place.schema.as_ref())?,
            )),
            (other, _) => Err(format!("the operation `{other}` has no equivalent")),
        }
    }
}
