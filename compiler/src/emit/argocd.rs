//! An Argo CD `ignoreDifferences` list for the fields that policies write.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::{PathStep, Written};
use crate::kubernetes::Resource;
use crate::lower::Target;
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

pub(crate) fn ignore_differences<'a>(targets: impl Iterator<Item = &'a Target>) -> String {
    let mut by_kind: BTreeMap<(&str, &str), BTreeSet<String>> = BTreeMap::new();
    for Target {
        resource, accesses, ..
    } in targets
    {
        if is_kept_in_git(resource) && !accesses.writes.is_empty() {
            let paths = by_kind
                .entry((&resource.group, &resource.kind))
                .or_default();
            paths.extend(accesses.writes.iter().map(jq_path));
        }
    }
    let entries = by_kind.into_iter().map(|((group, kind), paths)| {
        object! { "group" => group, "kind" => kind, "jqPathExpressions" => Value::from_iter(paths) }
    });
    to_yaml(&object! { "ignoreDifferences" => entries.collect::<Value>() })
}

fn is_kept_in_git(resource: &Resource) -> bool {
    resource.subresource.is_empty()
        && !(resource.is_builtin() && NOT_IN_GIT.contains(&resource.kind.as_str()))
}

fn jq_path(written: &Written) -> String {
    let mut path: String = written.path.steps.iter().map(jq_step).collect();
    if !path.starts_with('.') {
        path.insert(0, '.');
    }
    let tests: Vec<String> = match &written.item {
        Value::Null => Vec::new(),
        Value::Map(members) => {
            let members = members.entries().iter();
            members
                .map(|(name, value)| format!(".[{}] == {value}", Value::from(name.clone())))
                .collect()
        }
        whole => vec![format!(". == {whole}")],
    };
    if tests.is_empty() {
        path
    } else {
        format!("{path} | select({})", tests.join(" and "))
    }
}

fn jq_step(step: &PathStep) -> String {
    match step.as_key() {
        Some(name) if is_identifier(name) => format!(".{name}"),
        Some(name) => format!("[{}]", Value::from(name)),
        None => "[]?".to_owned(),
    }
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(char::is_alphabetic) && name.chars().all(|c| c.is_ascii_alphanumeric())
}
