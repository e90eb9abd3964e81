//! Follows a location, with its list globs and path tests, to the statements that write there.

use super::location::{self, LocationStep};
use crate::import::Refusal;
use crate::import::draft::{ItemLoop, guarded};
use crate::import::typed::Typed;
use crate::kubernetes::{ListType, Shape};
use crate::object::Value;
use crate::syntax::{BinaryOp, Block, Insertion, Statement};

pub(super) enum MutatorChange {
    Set(Typed),
    Default(Typed),
    Merge(Value),
    Prune(Value),
    /// An empty part stays as it is.
    Image {
        domain: String,
        path: String,
        tag: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum PathTest {
    MustExist,
    MustNotExist,
}

pub(super) fn statements(
    root: &Typed,
    location: &str,
    path_tests: &Value,
    change: &MutatorChange,
) -> Result<Block, Refusal> {
    let steps = location::parse(location)?;
    let tests = path_tests
        .items()
        .iter()
        .map(|test| path_test(test, &steps));
    let mutation = LocatedChange {
        tests: tests.collect::<Result<_, _>>()?,
        steps,
        change,
    };
    Ok(mutation.statements(root, 0, &[]))
}

fn path_test(test: &Value, steps: &[LocationStep]) -> Result<(usize, PathTest), Refusal> {
    let start = location::parse(test.field("subPath").text())?;
    match test.field("condition").text() {
        "MustExist" if steps.starts_with(&start) => Ok((start.len(), PathTest::MustExist)),
        "MustNotExist" if steps.starts_with(&start) => Ok((start.len(), PathTest::MustNotExist)),
        _ => {
            let reason = "a path test needs a `subPath` that starts the location, and `MustExist` \
                          or `MustNotExist`";
            Err(reason.to_owned())
        }
    }
}

/// The key for a `by`, unless that is how the schema identifies an item anyway.
fn explicit_key<'k>(list: &Typed, key: &'k str) -> Option<&'k str> {
    match list.shape() {
        Shape::List(_, ListType::Keyed(keys)) if **keys == [key] => None,
        _ => Some(key),
    }
}

/// A loop over the list that hides neither the list's own variable nor those of `outer` loops.
fn item_loop(list: &Typed, outer: &[&str]) -> ItemLoop {
    ItemLoop::over(list, |name| {
        outer.contains(&name) || list.expr.mentions(name)
    })
}

/// In its methods, `depth` is the number of steps that have been taken.
struct LocatedChange<'a> {
    steps: Vec<LocationStep>,
    /// Each with the number of steps that lead to what it tests.
    tests: Vec<(usize, PathTest)>,
    change: &'a MutatorChange,
}

impl LocatedChange<'_> {
    fn test(&self, depth: usize) -> Option<PathTest> {
        let found = self.tests.iter().find(|(at, _)| *at == depth);
        found.map(|(_, test)| *test)
    }

    /// The value that is assigned, if the location ends here.
    fn assigned_at(&self, depth: usize) -> Option<&Typed> {
        match self.change {
            MutatorChange::Set(value) if depth == self.steps.len() => Some(value),
            _ => None,
        }
    }

    /// `loops` names the variables of the loops around this place.
    fn statements(&self, place: &Typed, depth: usize, loops: &[&str]) -> Block {
        match self.steps.get(depth) {
            None => self.write(place, loops),
            Some(LocationStep::Field(name)) => self.field(&place.member(name), depth + 1, loops),
            Some(LocationStep::Items { key, value }) => {
                self.items(place, key, value.as_ref(), depth + 1, loops)
            }
        }
    }

    fn field(&self, place: &Typed, depth: usize, loops: &[&str]) -> Block {
        let test = self.test(depth);
        if let (Some(value), Some(PathTest::MustNotExist)) = (self.assigned_at(depth), test) {
            return Statement::set_default(place, value).into();
        }
        let body = self.statements(place, depth, loops);
        match (test, self.steps.get(depth)) {
            // A loop over a missing list does nothing anyway.
            (None, _)
            | (Some(PathTest::MustExist), Some(LocationStep::Items { value: None, .. })) => body,
            (Some(PathTest::MustExist), _) => guarded(&place.has(), body),
            (Some(PathTest::MustNotExist), _) => guarded(&place.has().not(), body),
        }
    }

    /// Changes the items that are there, and adds the one that is named and missing.
    fn items(
        &self,
        list: &Typed,
        key: &str,
        value: Option<&Value>,
        depth: usize,
        loops: &[&str],
    ) -> Block {
        let test = self.test(depth);
        let by = explicit_key(list, key);
        match (value.and(self.assigned_at(depth)), test) {
            (Some(item), None) => return Insertion::put(item, list).by(by).into(),
            (Some(item), Some(PathTest::MustNotExist)) => {
                return Insertion::add(item, list).by(by).into();
            }
            _ => {}
        }
        let mut body = Block::default();
        if test != Some(PathTest::MustNotExist) {
            let each = item_loop(list, loops);
            let filter = match value {
                Some(value) => each.item.member(key).equals(&Typed::of(value)),
                None => Typed::always(),
            };
            let inner = self.statements(&each.item, depth, &[loops, &[each.name()]].concat());
            body.push(each.statement(&filter, inner));
        }
        if let Some(item) = value.and_then(|value| self.new_item(depth, key, value)) {
            body.push(Insertion::add(item, list).by(by));
        }
        body
    }

    /// What Gatekeeper creates from this step on, where nothing exists yet, if anything.
    fn created(&self, depth: usize) -> Option<Typed> {
        if self.test(depth) == Some(PathTest::MustExist) {
            return None;
        }
        match (self.steps.get(depth), self.change) {
            (None, MutatorChange::Set(value) | MutatorChange::Default(value)) => {
                Some(value.clone())
            }
            (None, MutatorChange::Merge(items)) => Some(Typed::of(items)),
            (None, MutatorChange::Prune(_) | MutatorChange::Image { .. }) => None,
            (Some(LocationStep::Field(name)), _) => {
                let value = self.created(depth + 1)?;
                Some(Typed::record([(Typed::text(name), value)]))
            }
            (Some(LocationStep::Items { key, value }), _) => {
                let item = self.new_item(depth + 1, key, value.as_ref()?)?;
                Some(Typed::list([item]))
            }
        }
    }

    fn new_item(&self, depth: usize, key: &str, value: &Value) -> Option<Typed> {
        match self.steps.get(depth) {
            Some(LocationStep::Field(name)) if self.test(depth) != Some(PathTest::MustExist) => {
                Some(Typed::record([
                    (Typed::text(key), Typed::of(value)),
                    (Typed::text(name), self.created(depth + 1)?),
                ]))
            }
            _ => self.created(depth),
        }
    }

    fn write(&self, place: &Typed, loops: &[&str]) -> Block {
        match self.change {
            MutatorChange::Set(value) => Statement::set(place, value).into(),
            MutatorChange::Default(value) => Statement::set_default(place, value).into(),
            MutatorChange::Merge(items) => merge(place, items.items()),
            MutatorChange::Prune(items) => {
                let each = item_loop(place, loops);
                let is_listed = each.item.compare(BinaryOp::In, &Typed::of(items));
                each.removal(&is_listed).into()
            }
            MutatorChange::Image { domain, path, tag } => {
                let image = Typed::template(&[
                    image_part(place, "domain_of", domain, "/"),
                    image_part(place, "path_of", path, ""),
                    image_part(place, "tag_of", tag, ""),
                ]);
                Statement::set(place, image).into()
            }
        }
    }
}

fn merge(list: &Typed, items: &[Value]) -> Block {
    // Gatekeeper compares whole items, so every member that any of them has counts.
    let mut keys = Vec::new();
    if list.items_have("name") || matches!(list.shape(), Shape::List(_, ListType::Keyed(_))) {
        let members = items.iter().flat_map(Value::entries);
        keys.extend(members.map(|(key, _)| key.as_str()));
        keys.sort_unstable();
        keys.dedup();
    }
    let mut body = Block::default();
    for item in items {
        body.push(Insertion::add(Typed::of(item), list).by(keys.iter().copied()));
    }
    body
}

/// The given part with its separator, or else the image's own, which the helper finds.
fn image_part(image: &Typed, helper: &str, given: &str, separator: &str) -> Typed {
    match given {
        "" => Typed::call(helper, &[image], Shape::String),
        _ => Typed::text(&[given, separator].concat()),
    }
}
