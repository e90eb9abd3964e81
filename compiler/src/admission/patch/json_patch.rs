//! JSON Patch as the server's `evanphx/json-patch` 4 applies it, departures from RFC 6902 included.

use std::fmt::Display;

use crate::admission::failure::PolicyError;
use crate::cel::{Opaque, PatchValueError, Val, json_value};
use crate::kubernetes::{Feature, Release};
use crate::object::{MAX_DEPTH, Map, Step, Str, Value, split_at_byte, split_at_last};

const MISSING: &str = "missing value";
/// `copy` can double an object with each operation.
const MAX_COPIED_BYTES: usize = 64 << 20;
const MAX_PATCHED_DEPTH: usize = 2 * MAX_DEPTH;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Verb {
    Add,
    Remove,
    Replace,
    Move,
    Copy,
    Test,
}

impl Verb {
    pub(crate) const NAMES: [&str; 6] = ["add", "remove", "replace", "move", "copy", "test"];

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "add" => Self::Add,
            "remove" => Self::Remove,
            "replace" => Self::Replace,
            "move" => Self::Move,
            "copy" => Self::Copy,
            "test" => Self::Test,
            _ => return None,
        })
    }
}

/// As the policy wrote it. A bad `op` is found only when its turn comes.
#[derive(Default)]
struct PatchOperation {
    op: Str,
    path: Str,
    from: Str,
    value: Option<Value>,
}

enum Stop {
    /// The mutation is dropped without an error.
    TestFailed,
    Error(String),
    Crash(&'static str),
}

impl From<String> for Stop {
    fn from(message: String) -> Self {
        Self::Error(message)
    }
}

pub(crate) fn json_patch(
    object: &Value,
    result: &Val,
    release: Release,
    written: &mut Vec<Vec<Step>>,
) -> Result<Value, PolicyError> {
    let operations: Vec<PatchOperation> = result
        .items()
        .map(|item| operation(&item, release))
        .collect::<Result<_, _>>()?;
    let mut patched = object.clone();
    let mut copied = 0;
    for operation in operations {
        for path in [&operation.path, &operation.from] {
            if !path.is_empty() {
                written.push(steps(path));
            }
        }
        match operation.apply(&mut patched, &mut copied, release) {
            Ok(()) => {}
            Err(Stop::TestFailed) => return Ok(object.clone()),
            Err(Stop::Error(message)) => {
                return Err(PolicyError::patch(format!("JSON Patch: {message}")));
            }
            Err(Stop::Crash(cause)) => return Err(PolicyError::crash(cause)),
        }
    }
    Ok(patched)
}

/// The text before the first slash is ignored.
fn segments(path: &str) -> impl Iterator<Item = &str> {
    split_at_byte(path, b'/').skip(1)
}

fn steps(path: &str) -> Vec<Step> {
    let mut steps = Vec::with_capacity(8);
    steps.extend(segments(path).map(step));
    steps
}

fn step(segment: &str) -> Step {
    if segment == "-" {
        Step::Index(usize::MAX)
    } else {
        segment
            .parse()
            .map_or_else(|_| Step::Key(unescape(segment)), Step::Index)
    }
}

fn is_escaped(segment: &str) -> bool {
    segment.bytes().any(|byte| byte == b'~')
}

pub(crate) fn unescape(segment: &str) -> Str {
    if is_escaped(segment) {
        segment.replace("~1", "/").replace("~0", "~").into()
    } else {
        segment.into()
    }
}

fn operation(item: &Val, release: Release) -> Result<PatchOperation, PolicyError> {
    let fields = match item.opaque() {
        Some(Opaque::Struct(name, fields)) if name == "JSONPatch" => fields,
        _ => {
            return Err(PolicyError::patch(
                "type mismatch: JSONPatchType.expression should evaluate to array of JSONPatch"
                    .to_owned(),
            ));
        }
    };
    let mut operation = PatchOperation::default();
    for (name, value) in fields {
        match (name.as_str(), value) {
            ("value", _) => {
                operation.value = Some(json_value(value, release).map_err(unconvertible)?);
            }
            ("op", Val::String(text)) => operation.op = text.clone(),
            ("path", Val::String(text)) => operation.path = text.clone(),
            (_, Val::String(text)) => operation.from = text.clone(),
            _ => {
                return Err(PolicyError::patch(format!(
                    "unexpected type {} for JSONPatchType '{name}' field",
                    value.type_name()
                )));
            }
        }
    }
    Ok(operation)
}

fn unconvertible(error: PatchValueError) -> PolicyError {
    match error {
        PatchValueError::NestedObject => PolicyError::nested_object_crash(),
        PatchValueError::WrongTypeName(reason) => {
            PolicyError::patch(format!("type mismatch: {reason}"))
        }
        PatchValueError::Unconvertible(reason) => PolicyError::patch(format!(
            "JSONPath valueExpression evaluated to a type that could not marshal to JSON: {reason}"
        )),
    }
}

/// The map or list that holds what `path` names, and the last segment.
fn container<'v>(root: &'v mut Value, path: &str) -> Option<(&'v mut Value, Str)> {
    let (parents, last) = split_at_last(path, b'/')?;
    let found = segments(parents).try_fold(root, child)?;
    matches!(found, Value::Map(_) | Value::List(_)).then(|| (found, unescape(last)))
}

fn child<'v>(parent: &'v mut Value, segment: &str) -> Option<&'v mut Value> {
    if let Value::List(items) = parent {
        let index = position(segment, items.len()).ok()?;
        items.make_mut().get_mut(index)
    } else if is_escaped(segment) {
        parent.get_mut(&unescape(segment))
    } else {
        parent.get_mut(segment)
    }
}

/// An index below `length`. A negative one counts from the end.
fn position(key: &str, length: usize) -> Result<usize, String> {
    let index: i64 = key
        .parse()
        .map_err(|_| format!("strconv.Atoi: parsing {key:?}: invalid syntax"))?;
    let resolved = usize::try_from(if index < 0 {
        index + length as i64
    } else {
        index
    });
    resolved
        .ok()
        .filter(|index| *index < length)
        .ok_or_else(|| invalid_index(index))
}

fn invalid_index(index: impl Display) -> String {
    format!("Unable to access invalid index: {index}: invalid index referenced")
}

/// A missing key is no error.
fn get(container: &Value, key: &str) -> Result<Value, String> {
    match container {
        Value::List(items) => {
            let index = position(key, items.len())?;
            items.get(index).cloned().ok_or_else(|| invalid_index(key))
        }
        map => Ok(map.field(key).clone()),
    }
}

fn add(container: &mut Value, key: &str, value: Value) -> Result<(), String> {
    match container {
        Value::List(items) if key == "-" => items.push(value),
        Value::List(items) => items.insert(position(key, items.len() + 1)?, value),
        map => *map.entry(key) = value,
    }
    Ok(())
}

fn remove(container: &mut Value, key: &str) -> Result<Value, String> {
    match container {
        Value::List(items) => Ok(items.remove(position(key, items.len())?)),
        map => map
            .remove(key)
            .ok_or_else(|| format!("Unable to remove nonexistent key: {key}: {MISSING}")),
    }
}

fn height(value: &Value) -> usize {
    value
        .items()
        .iter()
        .chain(value.entries().iter().map(|(_, value)| value))
        .map(|inner| 1 + height(inner))
        .max()
        .unwrap_or(0)
}

impl PatchOperation {
    /// `copied` counts the bytes that the patch has moved and copied so far.
    fn apply(mut self, root: &mut Value, copied: &mut usize, release: Release) -> Result<(), Stop> {
        let op = &self.op;
        let verb = Verb::from_name(op).ok_or_else(|| format!("Unexpected kind: {op}"))?;
        if self.path.bytes().any(has_no_json_escape) {
            return Err(format!("{op} operation failed to decode path: {MISSING}").into());
        }
        let value = match verb {
            Verb::Move | Verb::Copy => Some(self.take_source(verb, root, copied)?),
            _ => self.value.take(),
        };
        if segments(&self.path).count() + value.as_ref().map_or(0, height) > MAX_PATCHED_DEPTH {
            return Err(format!(
                "the patch nests deeper than admitc's limit of {MAX_PATCHED_DEPTH} levels"
            )
            .into());
        }
        match verb {
            Verb::Replace if self.path.is_empty() => replace_whole(root, value, release),
            Verb::Test if self.path.is_empty() => test_whole(root, value),
            _ => self.apply_inside(verb, root, value, release),
        }
    }

    fn failed(&self, error: &str) -> Stop {
        Stop::Error(format!(
            "error in {} for path: '{}': {error}",
            self.op, self.path
        ))
    }

    fn does_not_apply(&self, why: &str) -> Stop {
        Stop::Error(format!(
            "{} operation does not apply: {why}: {MISSING}",
            self.op
        ))
    }

    fn take_source(&self, verb: Verb, root: &mut Value, copied: &mut usize) -> Result<Value, Stop> {
        let Some((source, key)) = container(root, &self.from) else {
            return Err(self.does_not_apply(&format!("doc is missing from path: {}", self.from)));
        };
        let taken = if verb == Verb::Move {
            remove(source, &key)
        } else {
            get(source, &key)
        };
        let taken = taken.map_err(|error| self.failed(&error))?;
        *copied += taken.to_string().len();
        if *copied > MAX_COPIED_BYTES {
            let megabytes = MAX_COPIED_BYTES >> 20;
            let message = format!("the patch copies more than admitc's limit of {megabytes} MB");
            return Err(message.into());
        }
        Ok(taken)
    }

    fn apply_inside(
        &self,
        verb: Verb,
        root: &mut Value,
        value: Option<Value>,
        release: Release,
    ) -> Result<(), Stop> {
        let path = &self.path;
        let Some((target, key)) = container(root, path) else {
            return Err(self.does_not_apply(&missing_parent(verb, path)));
        };
        if verb == Verb::Test {
            let found = get(target, &key).map_err(|error| self.failed(&error))?;
            return test(&found, value, release);
        }
        // The server writes null for a missing value.
        let value = value.unwrap_or(Value::Null);
        match (verb, target) {
            (Verb::Remove, target) => {
                remove(target, &key).map_err(|error| self.failed(&error))?;
            }
            (Verb::Replace, Value::List(items)) => {
                let index = position(&key, items.len()).ok();
                let Some(item) = index.and_then(|index| items.make_mut().get_mut(index)) else {
                    return Err(self.does_not_apply(&format!("doc is missing key: {path}")));
                };
                *item = value;
            }
            // In a map, `replace` adds a key that is missing.
            (_, target) => add(target, &key, value).map_err(|error| self.failed(&error))?,
        }
        Ok(())
    }
}

/// The server quotes a path as Go does, and JSON does not have all of Go's escapes.
fn has_no_json_escape(byte: u8) -> bool {
    byte.is_ascii_control() && !b"\x08\x0c\n\r\t".contains(&byte)
}

fn replace_whole(root: &mut Value, value: Option<Value>, release: Release) -> Result<(), Stop> {
    match value {
        None => return Err(Stop::Crash("a `replace` of the whole object has no value")),
        Some(whole @ (Value::Map(_) | Value::List(_))) => *root = whole,
        Some(Value::Null) => *root = Map::default().into(),
        Some(_) if release.has(Feature::CheckedWholeReplace) => {
            return Err(
                "replace operation value must be object or array: %!w(<nil>)"
                    .to_owned()
                    .into(),
            );
        }
        Some(_) => {}
    }
    Ok(())
}

fn test_whole(root: &Value, expected: Option<Value>) -> Result<(), Stop> {
    match expected {
        None => Err(Stop::Crash("a `test` of the whole object has no value")),
        Some(expected) if expected == *root => Ok(()),
        Some(_) => Err(Stop::TestFailed),
    }
}

fn test(found: &Value, expected: Option<Value>, release: Release) -> Result<(), Stop> {
    match expected {
        None if found.is_null() && release.has(Feature::TestForAbsence) => Ok(()),
        None if found.is_null() => Err(Stop::Crash("a `test` of a missing field has no value")),
        Some(expected) if !found.is_null() && expected == *found => Ok(()),
        _ => Err(Stop::TestFailed),
    }
}

fn missing_parent(verb: Verb, path: &str) -> String {
    match verb {
        Verb::Add | Verb::Remove => format!("doc is missing path: \"{path}\""),
        Verb::Replace => format!("doc is missing path: {path}"),
        Verb::Test => format!("is missing path: {path}"),
        Verb::Move | Verb::Copy => format!("doc is missing destination path: {path}"),
    }
}
