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
    let mut bytes = Vec::new();
    for found in escape.captures_iter(&quoted[1..quoted.len() - 1]) {
        match found.get(1) {
            Some(code) => bytes.extend(escaped_bytes(code.as_str())),
            None => bytes.extend(found[0].as_bytes()),
        }
    }
    bytes
}

/// `code` is what follows a backslash.
fn escaped_bytes(code: &str) -> Vec<u8> {
    match code.split_at(1) {
        ("x", digits) => vec![u8::from_str_radix(digits, 16).unwrap()],
        ("u" | "U", digits) => {
            let code_point = u32::from_str_radix(digits, 16).unwrap();
            char::from_u32(code_point).unwrap().to_string().into_bytes()
        }
        ("0" | "1" | "2" | "3", _) => vec![u8::from_str_radix(code, 8).unwrap()],
        // These letters stand for the bytes from 7 on.
        (letter, _) => match "abtnvfr".find(letter) {
            Some(position) => vec![7 + position as u8],
            None => letter.into(),
        },
    }
}

fn message<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Message {
    let mut found = Message::default();
    while let Some(name) = tokens.next().filter(|token| !matches!(*token, "}" | ">")) {
        let mut value = Message::default();
        let mut is_string = false;
        while let Some(quoted) = tokens.next_if(|token| token.starts_with(['"', '\''])) {
            value.bytes.extend(unescape(quoted));
            is_string = true;
        }
        if !is_string {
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
