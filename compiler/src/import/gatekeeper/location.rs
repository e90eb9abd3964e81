//! Follows a mutator's `location`, with its list globs and path tests, to the statements that write there.

use std::sync::LazyLock;

use regex::Regex;

use crate::import::Refusal;
use crate::import::code::{Expression, record};
use crate::import::draft::{Statement, guarded, looped};
use crate::kubernetes::{ListType, Shape};
use crate::object::Value;

pub(super) enum Change {
    Set(Expression),
    Default(Expression),
    Merge(Value),
    Prune(Value),
    /// The domain, path and tag. An empty one stays as it is.
    Image([String; 3]),
}

#[derive(Clone, PartialEq)]
enum Step {
    Field(String),
    /// The key's name, and its value or none for `*`.
    Item(String, Option<Value>),
}

fn parse(location: &str) -> Result<Vec<Step>, Refusal> {
    static STEP: LazyLock<Option<Regex>> = LazyLock::new(|| {
        let word = r#"("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[\w-]+)"#;
        Regex::new(&format!(
            r"^\s*(?:\.?\s*{word}|\[\s*{word}\s*:\s*(?:\*|{word})\s*\])"
        ))
        .ok()
    });
    let unquoted = |word: &str| {
        word.strip_prefix(['"', '\''])
            .map_or(word.to_owned(), |rest| {
                rest[..rest.len() - 1]
                    .replace("\\\\", "\0")
                    .replace('\\', "")
                    .replace('\0', "\\")
            })
    };
    let (mut steps, mut rest) = (Vec::new(), location.trim());
    while let Some(found) = STEP
        .as_ref()
        .and_then(|step| step.captures(rest))
        .filter(|_| steps.len() < 60)
    {
        let word = |index: usize| found.get(index).map(|word| word.as_str());
        steps.push(match word(1) {
            Some(name) => Step::Field(unquoted(name)),
            None => Step::Item(
                unquoted(word(2).unwrap_or_default()),
                word(3).map(|key| {
                    key.parse::<i64>()
                        .map_or_else(|_| unquoted(key).into(), Value::from)
                }),
            ),
        });
        rest = &rest[word(0).map_or(0, str::len)..];
    }
    if rest.is_empty() && !steps.is_empty() {
        Ok(steps)
    } else {
        Err(format!("`{location}` is not a location"))
    }
}

struct Walk<'a> {
    steps: Vec<Step>,
    /// For a number of steps, whether what they lead to must exist or must not.
    tests: Vec<(usize, bool)>,
    change: &'a Change,
}

pub(super) fn statements(
    root: &Expression,
    location: &str,
    path_tests: &Value,
    change: &Change,
) -> Result<Vec<Statement>, Refusal> {
    let steps = parse(location)?;
    let test = |test: &Value| {
        match (parse(test.field("subPath").text())?, test.field("condition").text()) {
        (start, condition @ ("MustExist" | "MustNotExist")) if steps.starts_with(&start) => {
            Ok((start.len(), condition == "MustExist"))
        }
        _ => {
            Err("a path test needs a `subPath` that starts the location, and `MustExist` or `MustNotExist`".to_owned())
        }
    }
    };
    let tests = path_tests
        .items()
        .iter()
        .map(test)
        .collect::<Result<_, Refusal>>()?;
    Walk {
        steps,
        tests,
        change,
    }
    .from(root, 0)
}

/// `by KEY`, unless that is how the schema identifies an item anyway.
fn by(list: &Expression, key: &str) -> String {
    if matches!(list.shape(), Shape::List(_, ListType::Keyed(keys)) if **keys == [key]) {
        String::new()
    } else {
        format!(" by {key}")
    }
}

impl Walk<'_> {
    fn test(&self, depth: usize) -> Option<bool> {
        self.tests
            .iter()
            .find(|(at, _)| *at == depth)
            .map(|(_, must_exist)| *must_exist)
    }

    /// What Gatekeeper creates from this step on, where nothing exists yet. None if it creates nothing.
    fn created(&self, depth: usize) -> Option<Expression> {
        match (self.steps.get(depth), self.change) {
            _ if self.test(depth) == Some(true) => None,
            (None, Change::Set(value) | Change::Default(value)) => Some(value.clone()),
            (None, Change::Merge(values)) => Some(Expression::of(values)),
            (Some(Step::Field(name)), _) => {
                Some(record([(name.clone(), self.created(depth + 1)?)]))
            }
            (Some(Step::Item(key, Some(value))), _) => {
                Some(crate::import::code::list([self.new_item(
                    depth + 1,
                    key,
                    value,
                )?]))
            }
            _ => None,
        }
    }

    fn new_item(&self, depth: usize, key: &str, value: &Value) -> Option<Expression> {
        match self.steps.get(depth) {
            Some(Step::Field(name)) if self.test(depth) != Some(true) => Some(record([
                (key.to_owned(), Expression::of(value)),
                (name.clone(), self.created(depth + 1)?),
            ])),
            _ => self.created(depth),
        }
    }

    fn from(&self, place: &Expression, depth: usize) -> Result<Vec<Statement>, Refusal> {
        let Some(step) = self.steps.get(depth) else {
            return Ok(self.write(place));
        };
        let (test, is_last) = (self.test(depth + 1), depth + 1 == self.steps.len());
        match (step, self.change) {
            (Step::Field(name), Change::Set(value)) if is_last && test == Some(false) => {
                Ok(vec![Statement::Line(format!(
                    "default {} = {}",
                    place.member(name).text,
                    value.text
                ))])
            }
            (Step::Field(name), _) => {
                let (place, has_loop_next) = (
                    place.member(name),
                    matches!(self.steps.get(depth + 1), Some(Step::Item(_, None))),
                );
                let body = self.from(&place, depth + 1)?;
                Ok(test
                    .filter(|must_exist| !(*must_exist && has_loop_next))
                    .map_or(body.clone(), |must_exist| {
                        guarded(
                            &if must_exist {
                                place.has()
                            } else {
                                place.has().not()
                            },
                            body,
                        )
                    }))
            }
            (Step::Item(key, Some(_)), Change::Set(item)) if is_last && test != Some(true) => {
                let (verb, preposition) = if test == Some(false) {
                    ("add", "to")
                } else {
                    ("put", "into")
                };
                Ok(vec![Statement::Line(format!(
                    "{verb} {} {preposition} {}{}",
                    item.text,
                    place.text,
                    by(place, key)
                ))])
            }
            (Step::Item(key, value), _) => {
                let item = Expression::root(
                    &place.item_name(|name| place.text.starts_with(name)),
                    place.item_schema(),
                );
                let filter = value
                    .as_ref()
                    .map_or(Expression::of(&true.into()), |value| {
                        item.member(key).compare("==", &Expression::of(value))
                    });
                let existing = (test != Some(false))
                    .then(|| self.from(&item, depth + 1))
                    .transpose()?
                    .map(|body| looped(&item.text, place, &filter, body));
                let new = value
                    .as_ref()
                    .and_then(|value| self.new_item(depth + 1, key, value));
                Ok(existing
                    .into_iter()
                    .chain(new.map(|item| {
                        Statement::Line(format!(
                            "add {} to {}{}",
                            item.text,
                            place.text,
                            by(place, key)
                        ))
                    }))
                    .collect())
            }
        }
    }

    fn write(&self, place: &Expression) -> Vec<Statement> {
        let line = |verb: &str, value: &Expression| {
            vec![Statement::Line(format!(
                "{verb} {} = {}",
                place.text, value.text
            ))]
        };
        match self.change {
            Change::Set(value) => line("set", value),
            Change::Default(value) => line("default", value),
            Change::Merge(values) => {
                // Gatekeeper compares whole items, so every member that any of them has counts.
                let mut keys: Vec<&str> = values
                    .items()
                    .iter()
                    .flat_map(Value::entries)
                    .map(|(key, _)| key.as_str())
                    .collect();
                keys.sort_unstable();
                keys.dedup();
                let has_keys = place
                    .item_schema()
                    .is_some_and(|item| item.field("name").is_some())
                    || matches!(place.shape(), Shape::List(_, ListType::Keyed(_)));
                let by = if has_keys {
                    format!(" by {}", keys.join(", "))
                } else {
                    String::new()
                };
                values
                    .items()
                    .iter()
                    .map(|value| {
                        Statement::Line(format!(
                            "add {} to {}{by}",
                            Expression::of(value).text,
                            place.text
                        ))
                    })
                    .collect()
            }
            Change::Prune(values) => {
                let item =
                    Expression::root(&place.item_name(|name| place.text.starts_with(name)), None);
                vec![looped(
                    &item.text,
                    place,
                    &item.compare("in", &Expression::of(values)),
                    vec![Statement::Line(format!("remove {}", item.text))],
                )]
            }
            Change::Image([domain, path, tag]) => {
                let part = |given: &str, separator: &str, helper| match given {
                    "" => Expression::call(helper, &[place], Shape::String),
                    _ => Expression::of(&format!("{given}{separator}").into()),
                };
                line(
                    "set",
                    &Expression::template(vec![
                        part(domain, "/", "domain_of"),
                        part(path, "", "path_of"),
                        part(tag, "", "tag_of"),
                    ]),
                )
            }
        }
    }
}
