//! What differs between two values, as JSON Patch operations or as text.

use std::time::Duration;

use similar::{ChangeTag, TextDiff};

use super::json::close;
use super::secrets::masked;
use super::{Map, Step, Value, is_same_key, pointer, to_yaml, write_serde};

/// One RFC 6902 operation. In a list of them, each index counts after the operations before it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    Add(Vec<Step>, Value),
    Replace(Vec<Step>, Value),
    Remove(Vec<Step>),
}

impl Change {
    pub(crate) fn path(&self) -> &[Step] {
        match self {
            Self::Add(path, _) | Self::Replace(path, _) | Self::Remove(path) => path,
        }
    }
}

pub(crate) fn write_patch(patch: &[Change], out: &mut Vec<u8>) {
    out.push(b'[');
    for change in patch {
        let (lead, value): (&[u8], _) = match change {
            Change::Add(_, value) => (br#"{"op":"add","path":"#, Some(value)),
            Change::Replace(_, value) => (br#"{"op":"replace","path":"#, Some(value)),
            Change::Remove(_) => (br#"{"op":"remove","path":"#, None),
        };
        out.extend_from_slice(lead);
        write_serde(&pointer(change.path()), out);
        if let Some(value) = value {
            out.extend_from_slice(br#","value":"#);
            value.write_json(out);
        }
        out.extend_from_slice(b"},");
    }
    close(out, b']');
}

pub(crate) fn changes(before: &Value, after: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    compare(before, after, &mut Vec::new(), &mut found);
    found
}

fn with(path: &[Step], step: Step) -> Vec<Step> {
    path.iter().cloned().chain([step]).collect()
}

fn compare(before: &Value, after: &Value, path: &mut Vec<Step>, found: &mut Vec<Change>) {
    match (before, after) {
        _ if before.shares_storage(after) => {}
        (Value::Map(old), Value::Map(new)) => compare_maps(old, new, path, found),
        (Value::List(old), Value::List(new)) => compare_lists(old, new, path, found),
        _ if before != after => found.push(Change::Replace(path.clone(), after.clone())),
        _ => {}
    }
}

fn compare_maps(old: &Map, new: &Map, path: &mut Vec<Step>, found: &mut Vec<Change>) {
    let mut kept = 0;
    for (key, value) in new.entries() {
        // Most keys are where they were, which saves a search.
        let previous = match old.entries().get(kept) {
            Some((own, previous)) if is_same_key(own, key) => Some(previous),
            _ => old.get(key),
        };
        let Some(previous) = previous else {
            found.push(Change::Add(
                with(path, Step::Key(key.clone())),
                value.clone(),
            ));
            continue;
        };
        kept += 1;
        if previous != value {
            path.push(Step::Key(key.clone()));
            compare(previous, value, path, found);
            path.pop();
        }
    }
    if kept < old.len() {
        for (key, _) in old.entries() {
            if new.get(key).is_none() {
                found.push(Change::Remove(with(path, Step::Key(key.clone()))));
            }
        }
    }
}

/// Whether two list items are one item, perhaps edited.
fn correspond(old: &Value, new: &Value) -> bool {
    match (old.get("name"), new.get("name")) {
        (Some(a), Some(b)) => a == b,
        _ => old == new,
    }
}

fn compare_lists(
    mut old: &[Value],
    mut new: &[Value],
    path: &mut Vec<Step>,
    found: &mut Vec<Change>,
) {
    let mut index = 0;
    loop {
        match (old.split_first(), new.split_first()) {
            (None, None) => return,
            (Some((a, old_rest)), Some((b, new_rest)))
                if old.len() == new.len() || correspond(a, b) =>
            {
                path.push(Step::Index(index));
                compare(a, b, path, found);
                path.pop();
                old = old_rest;
                new = new_rest;
                index += 1;
            }
            (Some((_, old_rest)), _) if old.len() > new.len() => {
                found.push(Change::Remove(with(path, Step::Index(index))));
                old = old_rest;
            }
            (_, Some((added, new_rest))) => {
                found.push(Change::Add(with(path, Step::Index(index)), added.clone()));
                new = new_rest;
                index += 1;
            }
            (Some(_), None) => return,
        }
    }
}

/// The changed lines of the two values' YAML, each under the keys that lead to it. Empty if
/// they are equal.
pub(crate) fn text_diff(before: &Value, after: &Value) -> String {
    let old = to_yaml(&masked(before, after, "before"));
    let new = to_yaml(&masked(after, before, "after"));
    let diff = TextDiff::configure()
        .timeout(Duration::from_secs(2))
        .diff_lines(&old, &new);
    let mut text = String::new();
    let mut unprinted_parents: Vec<&str> = Vec::new();
    for change in diff.iter_all_changes() {
        let line = change.value().trim_end_matches('\n');
        unprinted_parents.retain(|parent| depth(parent) < depth(line));
        let sign = match change.tag() {
            ChangeTag::Insert => "+ ",
            ChangeTag::Delete => "- ",
            ChangeTag::Equal => {
                unprinted_parents.push(line);
                continue;
            }
        };
        for parent in unprinted_parents.drain(..) {
            text.extend(["  ", parent, "\n"]);
        }
        text.extend([sign, line, "\n"]);
    }
    text
}

/// Nesting of a YAML line. A dash stands between its list's key and the item's other members.
fn depth(line: &str) -> usize {
    let content = line.trim_start_matches(' ');
    (line.len() - content.len()) + usize::from(content.starts_with("- "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patch(before: &str, after: &str) -> String {
        let [before, after] = [before, after].map(|text| Value::from_json(text).unwrap());
        let mut out = Vec::new();
        write_patch(&changes(&before, &after), &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn an_item_put_first_is_one_insert() {
        let found = patch(
            r#"[{"name":"a"},{"name":"b"}]"#,
            r#"[{"name":"z"},{"name":"a"},{"name":"b","x":1}]"#,
        );
        let insert = r#"{"op":"add","path":"/0","value":{"name":"z"}}"#;
        let edit = r#"{"op":"add","path":"/2/x","value":1}"#;
        assert_eq!(found, format!("[{insert},{edit}]"));
    }

    #[test]
    fn removals_count_after_one_another() {
        assert_eq!(
            patch("[1,2,3,4]", "[2,4]"),
            r#"[{"op":"remove","path":"/0"},{"op":"remove","path":"/1"}]"#
        );
    }

    #[test]
    fn text_shows_only_the_way_to_a_change() {
        let before =
            Value::from_json(r#"{"a":1,"spec":{"c":[{"name":"x","i":1},{"name":"y","i":2}]}}"#)
                .unwrap();
        let after =
            Value::from_json(r#"{"a":1,"spec":{"c":[{"name":"x","i":1},{"name":"y","i":3}]}}"#)
                .unwrap();
        assert_eq!(
            text_diff(&before, &after),
            "  spec:\n    c:\n    - name: \"y\"\n-     i: 2\n+     i: 3\n"
        );
    }
}
