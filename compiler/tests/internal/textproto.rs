//! Enough of protobuf's text format to read the CEL specification's cases.

use std::iter::Peekable;

use regex::Regex;

#[derive(Debug, Default)]
pub(super) struct Message {
    /// A scalar's content.
    pub(super) bytes: Vec<u8>,
    pub(super) fields: Vec<(String, Message)>,
}

fn unescape(quoted: &str) -> Vec<u8> {
    let escape = Regex::new(
        r"(?s)\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)|[^\\]+",
    )
    .unwrap();
    let piece =
        |found: regex::Captures<'_>| match found.get(1).map(|code| code.as_str().split_at(1)) {
            None => found[0].as_bytes().to_vec(),
            Some(("x", digits)) => vec![u8::from_str_radix(digits, 16).unwrap()],
            Some(("u" | "U", digits)) => char::from_u32(u32::from_str_radix(digits, 16).unwrap())
                .unwrap()
                .to_string()
                .into_bytes(),
            Some(("0" | "1" | "2" | "3", _)) => vec![u8::from_str_radix(&found[1], 8).unwrap()],
            Some((letter, _)) => vec![
                "abtnvfr"
                    .find(letter)
                    .map_or(letter.as_bytes()[0], |at| 7 + at as u8),
            ],
        };
    escape
        .captures_iter(&quoted[1..quoted.len() - 1])
        .flat_map(piece)
        .collect()
}

fn message<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Message {
    let mut found = Message::default();
    while let Some(name) = tokens.next().filter(|token| !matches!(*token, "}" | ">")) {
        let mut value = Message::default();
        while let Some(quoted) = tokens.next_if(|token| token.starts_with(['"', '\''])) {
            value.bytes.extend(unescape(quoted));
            value.fields = vec![Default::default()];
        }
        if value.fields.pop().is_none() {
            match tokens.next().unwrap() {
                "{" | "<" => value = message(tokens),
                word => value.bytes = word.into(),
            }
        }
        found.fields.push((name.to_owned(), value));
    }
    found
}

impl Message {
    pub(super) fn parse(text: &str) -> Self {
        let token =
            Regex::new(r#"#.*|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|\[[^\]]*\]|[{}<>]|[^\s{}<>:,;"'#]+"#)
                .unwrap();
        message(
            &mut token
                .find_iter(text)
                .map(|found| found.as_str())
                .filter(|token| !token.starts_with('#'))
                .peekable(),
        )
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Message> {
        self.fields
            .iter()
            .filter(move |(own, _)| own == name)
            .map(|(_, value)| value)
    }

    pub(super) fn get<'a>(&'a self, name: &'a str) -> Option<&'a Message> {
        self.all(name).next()
    }

    pub(super) fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap()
    }
}
