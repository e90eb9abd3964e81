//! Takes a file's text, and gives its objects, through `---` separators, JSON streams and `List`s.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::locate::Outline;
use super::yaml_read::blanks::{self, Blank};
use super::{Step, Value, json_plain, yaml_read};

const SEPARATOR: &str = "---";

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
    /// Made when the first place in it is looked for. The items of a `List` share it.
    pub(super) outline: Arc<OnceLock<Outline>>,
}

impl Document {
    /// The first blank that looks like YAML's syntax, and was read as text. `text` is the one that
    /// the document was read from.
    pub(crate) fn misread_blank(&self, text: &str) -> Option<Blank> {
        // The first item of a `List` speaks for all.
        if self
            .path
            .iter()
            .any(|step| matches!(step, Step::Index(1..)))
        {
            return None;
        }
        let blank = blanks::misread(&text[self.range.clone()])?;
        Some(blank.moved_by(self.range.start))
    }
}

/// Every object in the text, in order. A broken document gives an error, and does not hide the
/// ones after it.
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
                Ok(value) => {
                    let document = Document {
                        value,
                        range,
                        path: Vec::new(),
                        outline: Arc::default(),
                    };
                    unwrap_lists(document, &mut found);
                }
                Err(mut error) => {
                    error.line += lines.at(range.start);
                    found.push(Err(error));
                }
            }
        }
    }
    found
}

/// Counts on from the last offset, so that many errors do not take quadratic time.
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
    let mut sections = Vec::new();
    let mut start = 0;
    for at in memchr::memmem::find_iter(text.as_bytes(), SEPARATOR) {
        let end = at + SEPARATOR.len();
        let starts_line = at == 0 || text[..at].ends_with('\n');
        let next = text[end..].chars().next();
        if starts_line && next.is_none_or(|c| c.is_whitespace() || c == '#') {
            sections.push(start..at);
            start = end;
        }
    }
    sections.push(start..text.len());
    sections
}

/// A document's bytes and its value. An error's line counts from zero at those bytes.
type Parsed = (Range<usize>, Result<Value, ReadError>);

fn parse_section(text: &str, section: Range<usize>) -> Vec<Parsed> {
    let content = &text[section.clone()];
    if !content.trim_start().starts_with('{') {
        return vec![(section, yaml_read::read(content))];
    }
    let values = json_values(text, section.clone());
    // YAML in flow style starts as JSON does.
    if values.iter().any(|(_, parsed)| parsed.is_err())
        && let Ok(flow_style) = yaml_read::read_fully(content)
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
        let (parsed, length) = match json_plain::read(rest) {
            Some((value, length)) => (Ok(value), length),
            None => read_json_fully(rest),
        };
        values.push((start..start + length, parsed));
        rest = rest[length..].trim_start();
    }
    values
}

/// The first JSON value, and how far to go on. After an error, that is where JSON Lines would
/// start the next object.
fn read_json_fully(text: &str) -> (Result<Value, ReadError>, usize) {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    match stream.next() {
        Some(Ok(value)) => (Ok(value), stream.byte_offset()),
        Some(Err(error)) => {
            let broken = text.split_once("\n{").map_or(text, |(broken, _)| broken);
            (Err(json_error(&error, broken)), broken.len())
        }
        // There were only blanks.
        None => (Ok(Value::Null), text.len()),
    }
}

fn json_error(error: &serde_json::Error, document: &str) -> ReadError {
    // The parser may have run on into the next document.
    let last_line = document.trim_end().matches('\n').count();
    // Its own position counts from the document, and would mislead.
    let position = format!(" at line {} column {}", error.line(), error.column());
    let line = error.line().saturating_sub(1);
    let reason = error.to_string();
    let reason = reason.trim_end_matches(&position);
    let message = match blanks::in_json(document, line, error.column()) {
        Some(name) => format!("invalid JSON: {name} is not allowed here"),
        None => format!("invalid JSON: {reason}"),
    };
    ReadError {
        line: line.min(last_line),
        message,
    }
}

/// For a `PodList` it is `Pod`, for a `List` it is empty, and for any other object there is none.
fn item_kind(value: &Value) -> Option<&str> {
    let kind = value.field("kind").text().strip_suffix("List")?;
    matches!(value.get("items"), Some(Value::List(_) | Value::Null)).then_some(kind)
}

fn unwrap_lists(document: Document, found: &mut Vec<Result<Document, ReadError>>) {
    let list = &document.value;
    let Some(item_kind) = item_kind(list) else {
        if !document.value.is_null() {
            found.push(Ok(document));
        }
        return;
    };
    for (index, item) in list.field("items").items().iter().enumerate() {
        let mut value = item.clone();
        // The server leaves the type out of the items of a `PodList`.
        if !item_kind.is_empty() && value.as_map().is_some() && !value.has("kind") {
            value.set("kind", item_kind);
            value.copy_from(list, "apiVersion");
        }
        let mut item = Document {
            value,
            ..document.clone()
        };
        item.path.extend(["items".into(), index.into()]);
        unwrap_lists(item, found);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Vec<String> {
        let documents = read_documents(text).into_iter();
        let shown = documents.map(|found| match found {
            Ok(document) => document.value.to_string(),
            Err(error) => format!("line {}", error.line),
        });
        shown.collect()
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
        let mut text = "a0: &a0 x\n".to_owned();
        for n in 1..12 {
            text += &format!("a{n}: &a{n} [{}]\n", format!("*a{}, ", n - 1).repeat(9));
        }
        assert!(
            read_documents(&text)[0]
                .as_ref()
                .unwrap_err()
                .message
                .contains("limit of 1000000")
        );
    }
}
