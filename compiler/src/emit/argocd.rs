//! An Argo CD `ignoreDifferences` list for the fields that policies write.

use std::collections::{BTreeMap, BTreeSet};

use crate::check::{Key, ReadWriteSet, Written};
use crate::object::{Value, object, to_yaml};

/// Kinds that controllers create and people do not keep in Git.
const NOT_IN_GIT: [&str; 9] = [
    "Pod",
    "Binding",
    "Event",
    "Node",
    "ReplicaSet",
    "Endpoints",
    "EndpointSlice",
    "Lease",
    "ControllerRevision",
];

fn jq_path(written: &Written) -> String {
    let step = |key: &Key| match key {
        Key::Name(name)
            if name.starts_with(char::is_alphabetic)
                && name.chars().all(|c| c.is_ascii_alphanumeric()) =>
        {
            format!(".{name}")
        }
        Key::Name(name) => format!("[{}]", Value::from(name.clone())),
        Key::Any => "[]?".to_owned(),
    };
    let path: String = written.path.iter().map(step).collect();
    let path = if path.starts_with('.') {
        path
    } else {
        format!(".{path}")
    };
    let tests: Vec<String> = written
        .item
        .entries()
        .iter()
        .map(|(name, value)| format!(".[{}] == {value}", Value::from(name.clone())))
        .collect();
    match &written.item {
        Value::Map(_) if !tests.is_empty() => format!("{path} | select({})", tests.join(" and ")),
        Value::Null | Value::Map(_) => path,
        whole => format!("{path} | select(. == {whole})"),
    }
}

pub(crate) fn ignore_differences<'a>(footprints: impl Iterator<Item = &'a ReadWriteSet>) -> String {
    let mut paths: BTreeMap<(&str, &str), BTreeSet<String>> = BTreeMap::new();
    for ReadWriteSet {
        resource, writes, ..
    } in footprints.filter(|footprint| !footprint.writes.is_empty())
    {
        if resource.subresource.is_empty()
            && !(resource.is_builtin() && NOT_IN_GIT.contains(&resource.kind.as_str()))
        {
            paths
                .entry((&resource.group, &resource.kind))
                .or_default()
                .extend(writes.iter().map(jq_path));
        }
    }
    let entry = |((group, kind), paths): ((&str, &str), BTreeSet<String>)| {
        object! { "group" => group, "kind" => kind, "jqPathExpressions" => Value::from_iter(paths) }
    };
    to_yaml(&object! { "ignoreDifferences" => paths.into_iter().map(entry).collect::<Value>() })
}
