//! Finds where a path into a document stands in its text, for error messages.

use std::ops::Range;

use libyaml_safer::{Event, EventData};

use super::yaml_events::Events;
use super::{Document, Step};

/// The bytes of the scalar at `path`, or of the key of a map or list there. For a path that the
/// text does not have, those of its nearest parent.
pub(crate) fn locate(text: &str, document: &Document, path: &[Step]) -> Range<usize> {
    let content = &text[document.range.clone()];
    let mut nearest = 0..0;
    let path: Vec<&Step> = document.path.iter().chain(path).collect();
    descend(&mut Events::new(content), content, &path, &mut nearest);
    document.range.start + nearest.start..document.range.start + nearest.end
}

fn span(event: &Event, content: &str) -> Range<usize> {
    let start = content.floor_char_boundary(event.start_mark.index as usize);
    let end = content.floor_char_boundary(event.end_mark.index as usize);
    start..start + content[start..end.max(start)].trim_end().len()
}

/// Moves `nearest` along the path, and stops with None where the text leaves it.
fn descend(
    events: &mut Events<'_>,
    content: &str,
    path: &[&Step],
    nearest: &mut Range<usize>,
) -> Option<()> {
    let _stream_start = events.next().ok()?;
    let _document_start = events.next().ok()?;
    let mut node = events.next().ok()?;
    *nearest = span(&node, content);
    for step in path {
        match (&node.data, step) {
            (EventData::MappingStart { .. }, Step::Key(wanted)) => loop {
                let key = events
                    .next()
                    .ok()
                    .filter(|key| matches!(key.data, EventData::Scalar { .. }))?;
                node = events.next().ok()?;
                if matches!(&key.data, EventData::Scalar { value, .. } if value == wanted) {
                    let is_scalar = matches!(node.data, EventData::Scalar { .. });
                    *nearest = span(if is_scalar { &node } else { &key }, content);
                    break;
                }
                skip(events, &node)?;
            },
            (EventData::SequenceStart { .. }, Step::Index(wanted)) => {
                node = events.next().ok()?;
                for _ in 0..*wanted {
                    skip(events, &node)?;
                    node = events.next().ok()?;
                }
                *nearest = span(&node, content);
            }
            _ => return None,
        }
    }
    Some(())
}

/// Reads to the end of the node that `first` opens.
fn skip(events: &mut Events<'_>, first: &Event) -> Option<()> {
    let mut open = nesting(first);
    while open > 0 {
        open += nesting(&events.next().ok()?);
    }
    (open == 0).then_some(())
}

fn nesting(event: &Event) -> isize {
    match event.data {
        EventData::MappingStart { .. } | EventData::SequenceStart { .. } => 1,
        EventData::MappingEnd | EventData::SequenceEnd | EventData::StreamEnd => -1,
        _ => 0,
    }
}
