//! One YAML document to a value, as kubectl reads it.

pub(super) mod blanks;

use std::collections::HashMap;

use libyaml_safer::{Event, EventData, ScalarStyle};

use super::yaml_events::Events;
use super::{List, MAX_DEPTH, Map, ReadError, Str, Value, yaml_plain, yaml_scalar};

/// Aliases share storage here, but every later walk visits what they stand for.
const MAX_ALIASED_VALUES: usize = 1_000_000;
/// A long text counts as many values.
const BYTES_PER_VALUE: usize = 16;

/// Null for an empty document. An error's line counts from zero.
pub(super) fn read(text: &str) -> Result<Value, ReadError> {
    match yaml_plain::read(text) {
        Some(value) => Ok(value),
        None => read_fully(text).map_err(|error| blanks::explain(text, error)),
    }
}

pub(super) fn read_fully(text: &str) -> Result<Value, ReadError> {
    let mut reader = EventReader {
        events: Events::new(text),
        anchors: HashMap::new(),
        values: 0,
        aliased: 0,
        deepest: 0,
    };
    loop {
        let event = reader.events.next()?;
        match event.data {
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => {}
            EventData::StreamEnd => return Ok(Value::Null),
            _ => {
                let value = reader.value(event, 0)?;
                let _document_end = reader.events.next()?;
                if matches!(reader.events.next()?.data, EventData::StreamEnd) {
                    return Ok(value);
                }
                // kubectl would drop whatever follows without a word.
                return Err(reader
                    .events
                    .error("a second document starts here without a `---` line"));
            }
        }
    }
}

#[derive(Clone)]
struct Anchored {
    value: Value,
    /// How many values it counts as.
    size: usize,
    /// How many levels it nests.
    height: usize,
}

struct EventReader<'a> {
    events: Events<'a>,
    anchors: HashMap<String, Anchored>,
    /// How many have been read, with all that aliases stand for.
    values: usize,
    /// How many of those came from aliases.
    aliased: usize,
    /// The greatest depth within the node that is being read.
    deepest: usize,
}

impl EventReader<'_> {
    fn value(&mut self, event: Event, depth: usize) -> Result<Value, ReadError> {
        let node = self.node(event, depth)?;
        yaml_scalar::finish(node).map_err(|message| self.events.error(message))
    }

    fn reach(&mut self, depth: usize) -> Result<(), ReadError> {
        self.deepest = self.deepest.max(depth);
        if depth > MAX_DEPTH {
            return Err(self.events.error(format!(
                "the document nests deeper than the limit of {MAX_DEPTH} levels"
            )));
        }
        Ok(())
    }

    fn node(&mut self, event: Event, depth: usize) -> Result<Value, ReadError> {
        let values_before = self.values;
        let deepest_before = std::mem::take(&mut self.deepest);
        self.values += 1;
        self.reach(depth)?;
        let (anchor, value) = match event.data {
            EventData::Alias { anchor } => (None, self.alias(&anchor, depth)?),
            EventData::Scalar {
                anchor,
                tag: Some(tag),
                value,
                ..
            } => (
                anchor,
                yaml_scalar::tagged(&tag, &value).map_err(|message| self.events.error(message))?,
            ),
            EventData::Scalar {
                anchor,
                value,
                style: ScalarStyle::Plain,
                ..
            } => (anchor, yaml_scalar::plain(&value)),
            EventData::Scalar { anchor, value, .. } => (anchor, value.into()),
            EventData::SequenceStart { anchor, .. } => (anchor, self.sequence(depth + 1)?),
            EventData::MappingStart { anchor, .. } => (anchor, self.mapping(depth + 1)?),
            _ => return Err(self.events.error("expected a value")),
        };
        self.values += value.text().len() / BYTES_PER_VALUE;
        if let Some(anchor) = anchor {
            let anchored = Anchored {
                value: value.clone(),
                size: self.values - values_before,
                height: self.deepest - depth,
            };
            self.anchors.insert(anchor, anchored);
        }
        self.deepest = self.deepest.max(deepest_before);
        Ok(value)
    }

    fn alias(&mut self, name: &str, depth: usize) -> Result<Value, ReadError> {
        let Some(anchored) = self.anchors.get(name).cloned() else {
            // Its name stays out of the message, since it may be meant as a password.
            let message = "this alias has no anchor above it; quote a value that starts with `*`";
            return Err(self.events.error(message));
        };
        self.values += anchored.size;
        self.aliased += anchored.size;
        if self.aliased > MAX_ALIASED_VALUES {
            return Err(self.events.error(format!(
                "aliases expand past the limit of {MAX_ALIASED_VALUES} values"
            )));
        }
        self.reach(depth + anchored.height)?;
        Ok(anchored.value)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value, ReadError> {
        let mut items = List::new();
        loop {
            match self.events.next()? {
                Event {
                    data: EventData::SequenceEnd,
                    ..
                } => return Ok(Value::List(items)),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    fn mapping(&mut self, depth: usize) -> Result<Value, ReadError> {
        let mut entries: Vec<(Str, Value)> = Vec::new();
        loop {
            let event = self.events.next()?;
            let merges = match &event.data {
                EventData::MappingEnd => return Ok(Value::Map(Map::from_entries(entries))),
                EventData::Scalar {
                    value,
                    style: ScalarStyle::Plain,
                    ..
                } => value == "<<",
                _ => false,
            };
            let key = yaml_scalar::key(self.node(event, depth)?)
                .map_err(|message| self.events.error(message))?;
            let event = self.events.next()?;
            let value = self.value(event, depth)?;
            if !merges {
                entries.push((key, value));
                continue;
            }
            // Unlike the YAML specification, kubectl lets a merge overwrite the keys above it.
            let sources = if matches!(value, Value::List(_)) {
                value.items()
            } else {
                std::slice::from_ref(&value)
            };
            for source in sources.iter().rev() {
                let map = source
                    .as_map()
                    .ok_or_else(|| self.events.error("`<<` needs a map or a list of maps"))?;
                entries.extend_from_slice(map.entries());
            }
        }
    }
}
