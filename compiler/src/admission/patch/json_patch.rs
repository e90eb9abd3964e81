//! JSON Patch as the server's `evanphx/json-patch` 4 applies it, departures from RFC 6902 included.

use crate::admission::failure::PolicyError;
use crate::cel::{Opaque, PatchValueError, Val, json_value};
use crate::kubernetes::Release;
use crate::object::{MAX_DEPTH, Step, Str, Value, split_at_byte};

const MISSING: &str = "missing value";
/// `copy` can double an object with each operation.
const MAX_COPIED_BYTES: usize = 64 << 20;

#[derive(Default)]
struct Operation {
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
    version: Release,
    written: &mut Vec<Vec<Step>>,
) -> Result<Value, PolicyError> {
    let operations: Vec<Operation> = result
        .items()
        .map(|item| operation(&item, version))
        .collect::<Result<_, _>>()?;
    let (mut patched, mut copied) = (object.clone(), 0);
    for operation in operations {
        let paths = [&operation.path, &operation.from]
            .into_iter()
            .filter(|path| !path.is_empty());
        written.extend(paths.map(|path| steps(path)));
        match operation.apply(&mut patched, &mut copied) {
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

fn operation(item: &Val, version: Release) -> Result<Operation, PolicyError> {
    let fields = match item.opaque() {
        Some(Opaque::Struct(name, fields)) if name == "JSONPatch" => fields,
        _ => {
            return Err(PolicyError::patch(
                "type mismatch: JSONPatchType.expression should evaluate to array of JSONPatch"
                    .to_owned(),
            ));
        }
    };
    let mut operation = Operation::default();
    for (name, value) in fields {
        match (name.as_str(), value) {
            ("value", _) => {
                operation.value = Some(
                    json_value(
                        value,
                        version.has(crate::kubernetes::Feature::NestedObjectsInPatch),
                    )
                    .map_err(unconvertible)?,
                )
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
        PatchValueError::Crash => {
            PolicyError::crash("a JSONPatch value holds `Object…{}` inside a list or map")
        }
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
    let slash = path.bytes().rposition(|byte| byte == b'/')?;
    let (parents, last) = (&path[..slash], &path[slash + 1..]);
    let found = segments(parents).try_fold(root, |value, segment| match value {
        Value::Map(map) => {
            if is_escaped(segment) {
                map.get_mut(&unescape(segment))
            } else {
                map.get_mut(segment)
            }
        }
        Value::List(items) => {
            let index = position(segment, items.len()).ok()?;
            items.make_mut().get_mut(index)
        }
        _ => None,
    })?;
    matches!(found, Value::Map(_) | Value::List(_)).then(|| (found, unescape(last)))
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
        .ok_or_else(|| format!("Unable to access invalid index: {index}: invalid index referenced"))
}

/// A missing key is no error.
fn get(container: &Value, key: &str) -> Result<Value, String> {
    match container {
        Value::List(items) => Ok(items
            .get(position(key, items.len())?)
            .cloned()
            .unwrap_or_default()),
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

impl Operation {
    fn apply(self, root: &mut Value, copied: &mut usize) -> Result<(), Stop> {
        let Self {
            op,
            path,
            from,
            value,
        } = self;
        if !matches!(
            op.as_str(),
            "add" | "remove" | "replace" | "move" | "copy" | "test"
        ) {
            return Err(format!("Unexpected kind: {op}").into());
        }
        // The server quotes the path as Go does, and JSON does not have all of Go's escapes.
        if path
            .bytes()
            .any(|byte| byte.is_ascii_control() && !b"\x08\x0c\n\r\t".contains(&byte))
        {
            return Err(format!("{op} operation failed to decode path: {MISSING}").into());
        }
        let in_op = |error: String| format!("error in {op} for path: '{path}': {error}");
        let value = match op.as_str() {
            "move" | "copy" => {
                let missing = || {
                    format!(
                        "{op} operation does not apply: doc is missing from path: {from}: {MISSING}"
                    )
                };
                let (source, key) = container(root, &from).ok_or_else(missing)?;
                let taken = if op == "move" {
                    remove(source, &key)
                } else {
                    get(source, &key)
                }
                .map_err(in_op)?;
                *copied += taken.to_string().len();
                if *copied > MAX_COPIED_BYTES {
                    return Err(format!(
                        "the patch copies more than admitc's limit of {} MB",
                        MAX_COPIED_BYTES >> 20
                    )
                    .into());
                }
                Some(taken)
            }
            _ => value,
        };
        if path.bytes().filter(|byte| *byte == b'/').count() + value.as_ref().map_or(0, height)
            > 2 * MAX_DEPTH
        {
            return Err(format!(
                "the patch nests deeper than admitc's limit of {} levels",
                2 * MAX_DEPTH
            )
            .into());
        }
        match (op.as_str(), path.as_str(), value) {
            ("replace", "", Some(whole @ (Value::Map(_) | Value::List(_)))) => *root = whole,
            ("replace", "", Some(Value::Null)) => *root = Value::Map(Default::default()),
            ("replace", "", Some(_)) => {}
            ("test", "", None) => {
                return Err(Stop::Crash("a `test` of the whole object has no value"));
            }
            ("replace", "", None) => {
                return Err(Stop::Crash("a `replace` of the whole object has no value"));
            }
            ("test", "", expected) if expected.as_ref() == Some(root) => {}
            ("test", "", _) => return Err(Stop::TestFailed),
            (_, _, value) => {
                let (target, key) =
                    container(root, &path).ok_or_else(|| missing_parent(&op, &path))?;
                match op.as_str() {
                    "remove" => drop(remove(target, &key).map_err(in_op)?),
                    "test" => return test(&get(target, &key).map_err(in_op)?, value),
                    "replace" if matches!(target, Value::List(_)) => {
                        let missing = |_| {
                            format!(
                                "replace operation does not apply: doc is missing key: {path}: {MISSING}"
                            )
                        };
                        let index = position(&key, target.items().len()).map_err(missing)?;
                        if let Some(item) = target.items_mut().get_mut(index) {
                            *item = value.unwrap_or_default();
                        }
                    }
                    _ => add(target, &key, value.unwrap_or_default()).map_err(in_op)?,
                }
            }
        }
        Ok(())
    }
}

fn test(found: &Value, expected: Option<Value>) -> Result<(), Stop> {
    match expected {
        None if found.is_null() => Err(Stop::Crash("a `test` of a missing field has no value")),
        Some(expected) if !found.is_null() && expected == *found => Ok(()),
        _ => Err(Stop::TestFailed),
    }
}

fn missing_parent(op: &str, path: &str) -> String {
    let what = match op {
        "add" | "remove" => format!("doc is missing path: \"{path}\""),
        "replace" => format!("doc is missing path: {path}"),
        "test" => format!("is missing path: {path}"),
        _ => format!("doc is missing destination path: {path}"),
    };
    format!("{op} operation does not apply: {what}: {MISSING}")
}
