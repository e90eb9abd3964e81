//! What the API server's strict decoder refuses in a file that kubectl reads without a word.

use std::collections::HashSet;

use libyaml_safer::EventData;
use serde::de::IgnoredAny;

use super::yaml_events::Events;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StrictFault {
    /// A document that has only comments, `---` or a value that is no object.
    NoObject,
    TextAfterSeparator,
    /// A document that starts with `{` and is not one JSON value.
    NotJson,
    RepeatedKey,
}

/// The first fault, and its line counted from one. Errors of syntax are left to the reader.
///
/// As in apimachinery's `YAMLReader`, a `---` with nothing before it starts the next document.
pub(crate) fn strict_fault(text: &str) -> Option<(StrictFault, usize)> {
    let mut document = String::new();
    let mut first_line = 1;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let after_separator = line.strip_prefix("---").map(str::trim);
        if after_separator.is_some_and(|rest| !rest.is_empty() && !rest.starts_with('#')) {
            return Some((StrictFault::TextAfterSeparator, index + 1));
        }
        if after_separator.is_none() || document.is_empty() {
            document.push_str(line);
            continue;
        }
        if let Some(found) = fault_in(&document, first_line) {
            return Some(found);
        }
        document.clear();
        first_line = index + 2;
    }
    fault_in(&document, first_line)
}

fn fault_in(document: &str, first_line: usize) -> Option<(StrictFault, usize)> {
    let content = document.trim();
    if content.is_empty() {
        return None;
    }
    if content.starts_with('{') && serde_json::from_str::<IgnoredAny>(content).is_err() {
        return Some((StrictFault::NotJson, first_line));
    }
    let mut events = Events::new(document);
    loop {
        match events.next().ok()?.data {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
            EventData::MappingStart { .. } => break,
            _ => return Some((StrictFault::NoObject, first_line)),
        }
    }
    let line = line_of_repeated_key(&mut events)?;
    Some((StrictFault::RepeatedKey, first_line + line))
}

/// A collection that has begun and not yet ended.
enum Open {
    Sequence,
    Mapping { keys: HashSet<String>, nodes: usize },
}

impl Open {
    fn mapping() -> Self {
        Self::Mapping {
            keys: HashSet::new(),
            nodes: 0,
        }
    }
}

/// Reads on to the end of a mapping that has just begun.
fn line_of_repeated_key(events: &mut Events<'_>) -> Option<usize> {
    let mut open = vec![Open::mapping()];
    loop {
        let parent = open.last_mut()?;
        let event = events.next().ok()?.data;
        if let Open::Mapping { keys, nodes } = parent {
            // Keys and values take turns.
            let is_key = nodes.is_multiple_of(2);
            *nodes += 1;
            if let EventData::Scalar { value, .. } = &event
                && is_key
                && !keys.insert(value.clone())
            {
                return Some(events.line);
            }
        }
        match event {
            EventData::MappingStart { .. } => open.push(Open::mapping()),
            EventData::SequenceStart { .. } => open.push(Open::Sequence),
            EventData::MappingEnd | EventData::SequenceEnd => drop(open.pop()),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::StrictFault::{NoObject, NotJson, RepeatedKey, TextAfterSeparator};
    use super::strict_fault;

    /// The verdicts are those of kube-apiserver 1.37 on static manifests of these shapes.
    #[test]
    fn the_server_is_stricter_than_kubectl() {
        for (text, fault) in [
            ("\n\n", None),
            ("# a\nkind: A\n---\n# b\nkind: B\n---\n", None),
            ("--- # a\nkind: A\n---\n\n---\nkind: B\n", None),
            ("kind: A\n---\n---\nkind: B\n", None),
            ("a: {a: a, b: [a, a]}\nb: [{a: 1}, {a: 1}]\n", None),
            ("{\"a\": 1}\n", None),
            ("# a\n", Some((NoObject, 1))),
            ("# a\n\n---\nkind: A\n", Some((NoObject, 1))),
            ("kind: A\n---\n# b\n", Some((NoObject, 3))),
            ("---\n---\nkind: A\n", Some((NoObject, 1))),
            ("null\n", Some((NoObject, 1))),
            ("kind: A\n--- {\"a\": 1}\n", Some((TextAfterSeparator, 2))),
            ("{\"a\": 1}\n{\"a\": 2}\n", Some((NotJson, 1))),
            ("{a: 1}\n", Some((NotJson, 1))),
            ("a: 1\n---\na:\n  b: []\n  b: 2\n", Some((RepeatedKey, 5))),
        ] {
            assert_eq!(strict_fault(text), fault, "{text:?}");
        }
    }
}
