//! A file's bytes to its objects: encodings, `---` separators, JSON streams and `List`s.

use std::ops::Range;

use super::{Step, Value, json_plain, yaml_read};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ReadError {
    pub(crate) line: usize,
    pub(crate) message: String,
}

/// One object, and where in the text it came from.
#[derive(Clone, Debug)]
pub(crate) struct Document {
    pub(crate) value: Value,
    /// The bytes of the YAML or JSON document that holds it.
    pub(crate) range: Range<usize>,
    /// The way from that document to the object, which is not empty for an item of a `List`.
    pub(crate) path: Vec<Step>,
}

/// UTF-8, or UTF-16 if a byte order mark says so. The mark is dropped.
pub(crate) fn decode_text(mut bytes: Vec<u8>) -> Result<String, ReadError> {
    let from_pair: fn([u8; 2]) -> u16 = match bytes.as_slice() {
        [0xFF, 0xFE, ..] => u16::from_le_bytes,
        [0xFE, 0xFF, ..] => u16::from_be_bytes,
        _ => {
            if bytes.starts_with("\u{feff}".as_bytes()) {
                bytes.drain(..3);
            }
            return String::from_utf8(bytes).map_err(|error| {
                let valid = error
                    .as_bytes()
                    .iter()
                    .take(error.utf8_error().valid_up_to());
                let line = valid.filter(|byte| **byte == b'\n').count() + 1;
                ReadError {
                    line,
                    message: "this line is not UTF-8 text".to_owned(),
                }
            });
        }
    };
    let (pairs, odd) = bytes.as_chunks::<2>();
    let text: Result<String, _> =
        char::decode_utf16(pairs.iter().skip(1).map(|pair| from_pair(*pair))).collect();
    let broken = || ReadError {
        line: 1,
        message: "the file starts as UTF-16, but is not valid UTF-16".to_owned(),
    };
    text.ok().filter(|_| odd.is_empty()).ok_or_else(broken)
}

/// Every object in the text, in order. A broken document gives an error and does not hide the ones after it.
pub(crate) fn read_documents(text: &str) -> Vec<Result<Document, ReadError>> {
    let mut found = Vec::new();
    let mut lines = LineCounter {
        text,
        offset: 0,
        line: 1,
    };
    for section in sections(text) {
        for (range, parsed) in parse_section(text, section) {
            match parsed {
                Ok(value) => unwrap_lists(
                    Document {
                        value,
                        range,
                        path: Vec::new(),
                    },
                    &mut found,
                ),
                Err(error) => found.push(Err(ReadError {
                    line: lines.at(range.start) + error.line,
                    ..error
                })),
            }
        }
    }
    found
}

struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl LineCounter<'_> {
    fn at(&mut self, offset: usize) -> usize {
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}

/// The stretches between `---` lines. Text after the dashes belongs to the next one.
fn sections(text: &str) -> Vec<Range<usize>> {
    let marks = memchr::memmem::find_iter(text.as_bytes(), "---").filter(|&at| {
        let after = text[at + 3..].chars().next();
        (at == 0 || text[..at].ends_with('\n'))
            && after.is_none_or(|c| c.is_whitespace() || c == '#')
    });
    let mut start = 0;
    marks
        .chain([text.len()])
        .map(|end| std::mem::replace(&mut start, end + 3)..end)
        .collect()
}

type Parsed = (Range<usize>, Result<Value, ReadError>);

fn parse_section(text: &str, section: Range<usize>) -> Vec<Parsed> {
    let content = &text[section.clone()];
    if !content.trim_start().starts_with('{') {
        return vec![(section, yaml_read::read(content))];
    }
    let values = json_values(text, section.clone());
    if values.iter().any(|(_, parsed)| parsed.is_err())
        && let Ok(flow_style) = yaml_read::read(content)
    {
        return vec![(section, Ok(flow_style))];
    }
    values
}

fn json_values(text: &str, section: Range<usize>) -> Vec<Parsed> {
    let mut values = Vec::new();
    let mut rest = text[section.clone()].trim_start();
    while !rest.is_empty() {
        let start = section.end - rest.len();
        let (parsed, length) = json_plain::read(rest)
            .map_or_else(|| read_fully(rest), |(value, length)| (Ok(value), length));
        values.push((start..start + length, parsed));
        rest = rest[length..].trim_start();
    }
    values
}

/// The first JSON value, and how far to go on. After an error, that is where JSON Lines would start the next object.
fn read_fully(text: &str) -> (Result<Value, ReadError>, usize) {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let parsed = stream.next().unwrap_or(Ok(Value::Null));
    let length = if parsed.is_ok() {
        stream.byte_offset()
    } else {
        text.find("\n{").unwrap_or(text.len())
    };
    let located = |error: serde_json::Error| {
        let (message, last_line) = (
            error.to_string(),
            text[..length].trim_end().matches('\n').count(),
        );
        let line = error.line().saturating_sub(1).min(last_line);
        ReadError {
            line,
            message: format!(
                "invalid JSON: {}",
                message.split(" at line ").next().unwrap_or("")
            ),
        }
    };
    (parsed.map_err(located), length)
}

fn unwrap_lists(document: Document, found: &mut Vec<Result<Document, ReadError>>) {
    let Document { value, range, path } = &document;
    let item_kind = value.field("kind").text().strip_suffix("List");
    let Some(item_kind) =
        item_kind.filter(|_| matches!(value.get("items"), Some(Value::List(_) | Value::Null)))
    else {
        if !value.is_null() {
            found.push(Ok(document));
        }
        return;
    };
    for (index, item) in value.field("items").items().iter().enumerate() {
        let mut item = item.clone();
        // The server leaves the type out of the items of a `PodList`.
        if !item_kind.is_empty() && item.as_map().is_some() && !item.has("kind") {
            item.set("kind", item_kind);
            item.copy_from(value, "apiVersion");
        }
        let path = path
            .iter()
            .cloned()
            .chain(["items".into(), index.into()])
            .collect();
        unwrap_lists(
            Document {
                value: item,
                range: range.clone(),
                path,
            },
            found,
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let show = |found: Result<Document, ReadError>| match found {
            Ok(document) => document.value.to_string(),
            Err(error) => format!("line {}", error.line),
        };
        read_documents(text).into_iter().map(show).collect()
    }

    #[test]
    fn a_broken_document_does_not_hide_the_next() {
        assert_eq!(
            read("a: 1\n---\n# empty\n---\nb: 1\n c: 2\n--- # x\nd: 1"),
            [r#"{"a":1}"#, "line 6", r#"{"d":1}"#]
        );
        assert_eq!(
            read("{\"a\":1}\n{\"b\":\n{\"c\":1}\n"),
            [r#"{"a":1}"#, "line 2", r#"{"c":1}"#]
        );
    }

    #[test]
    fn scalars_follow_yaml_1_1() {
        let expected =
            r#"{"a":true,"b":420,"c":1000,"d":"1:30","e":1000,"f":"2024-01-01","true":null}"#;
        assert_eq!(
            read("{a: yes, b: 0644, c: 1_000, d: '1:30', e: 1e3, f: 2024-01-01, on: ~}"),
            [expected]
        );
    }

    #[test]
    fn input_that_upsets_the_parser_is_an_error_or_a_value() {
        assert_eq!(read("a: |\n  x"), [r#"{"a":"x\n"}"#]);
        assert_eq!(read("[!t?a]"), ["line 1"]);
        assert_eq!(read(&"[".repeat(5000)), ["line 1"]);
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let levels =
            (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9)));
        let text: String = ["a0: &a0 x\n".to_owned()]
            .into_iter()
            .chain(levels)
            .collect();
        assert!(
            read_documents(&text)[0]
                .as_ref()
                .unwrap_err()
                .message
                .contains("limit of 1000000")
        );
    }
}
