//! Finds where a path into a document stands in its text, for error messages.

use std::collections::HashMap;
use std::ops::Range;

use libyaml_safer::{Event, EventData};

use super::yaml_events::Events;
use super::{Document, MAX_DEPTH, Step};

/// Where a node and all that is in it stand. It is made once, however many errors a document has.
#[derive(Debug, Default)]
pub(super) struct Outline {
    /// For a map or list under a key, those of the key.
    bytes: Range<usize>,
    members: HashMap<String, Outline>,
    items: Vec<Outline>,
}

/// The bytes of the scalar at `path`, or of the key of a map or list there. For a path that the
/// text does not have, those of its nearest parent.
pub(crate) fn locate(text: &str, document: &Document, path: &[Step]) -> Range<usize> {
    let content = &text[document.range.clone()];
    let mut nearest = document.outline.get_or_init(|| Outline::of(content));
    for step in document.path.iter().chain(path) {
        let inner = match step {
            Step::Key(key) => nearest.members.get(key.as_str()),
            Step::Index(index) => nearest.items.get(*index),
        };
        let Some(inner) = inner else { break };
        nearest = inner;
    }
    document.range.start + nearest.bytes.start..document.range.start + nearest.bytes.end
}

pub(super) fn span(event: &Event, content: &str) -> Range<usize> {
    let start = content.floor_char_boundary(event.start_mark.index as usize);
    let end = content.floor_char_boundary(event.end_mark.index as usize);
    start..start + content[start..end.max(start)].trim_ascii_end().len()
}

impl Outline {
    /// Some JSON is not YAML. It is outlined as far as it is.
    fn of(content: &str) -> Self {
        let mut events = Events::new(content);
        let mut all = std::iter::from_fn(|| events.next().ok()).fuse();
        // The stream and the document start first.
        match all.nth(2) {
            Some(root) => Self::of_node(&root, &mut all, content, 0),
            None => Self::default(),
        }
    }

    /// Reads to the end of the node that `first` opens.
    fn of_node(
        first: &Event,
        events: &mut impl Iterator<Item = Event>,
        content: &str,
        depth: usize,
    ) -> Self {
        let mut outline = Self {
            bytes: span(first, content),
            ..Self::default()
        };
        match first.data {
            _ if depth > 2 * MAX_DEPTH => {}
            EventData::SequenceStart { .. } => {
                while let Some(item) = events.next().filter(|event| !is_end(event)) {
                    let item = Self::of_node(&item, events, content, depth + 1);
                    outline.items.push(item);
                }
            }
            EventData::MappingStart { .. } => {
                while let Some(key) = events.next().filter(|event| !is_end(event))
                    && let Some(value) = events.next()
                {
                    let mut member = Self::of_node(&value, events, content, depth + 1);
                    if !matches!(value.data, EventData::Scalar { .. }) {
                        member.bytes = span(&key, content);
                    }
                    if let EventData::Scalar { value: name, .. } = key.data {
                        outline.members.entry(name).or_insert(member);
                    }
                }
            }
            _ => {}
        }
        outline
    }
}

fn is_end(event: &Event) -> bool {
    matches!(
        event.data,
        EventData::MappingEnd | EventData::SequenceEnd | EventData::StreamEnd
    )
}
