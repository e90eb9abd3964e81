//! Reads and writes JSON-RPC messages, and itself answers whatever is no message.

use std::io::{self, BufRead, Write};
use std::sync::LazyLock;

use lsp_server::{ErrorCode, Message, Notification, Request};
use regex::{Captures, Regex};
use serde_json::{Value as Json, from_value, json};

use super::frames;

pub(super) struct Connection<'a> {
    pub(super) input: &'a mut dyn BufRead,
    pub(super) output: &'a mut dyn Write,
}

/// The error for something that is no request, notification or response.
struct Refusal {
    /// Null if none can be read.
    id: Json,
    code: ErrorCode,
    reason: String,
}

impl Refusal {
    fn unreadable(reason: String) -> Self {
        Self {
            id: Json::Null,
            code: ErrorCode::ParseError,
            reason,
        }
    }

    fn invalid(message: &Json, reason: &str) -> Self {
        let id = message
            .get("id")
            .filter(|id| id.is_number() || id.is_string());
        Self {
            id: id.cloned().unwrap_or_default(),
            code: ErrorCode::InvalidRequest,
            reason: reason.to_owned(),
        }
    }
}

impl Connection<'_> {
    /// The next request or notification. None at the end of the input.
    pub(super) fn receive(&mut self) -> io::Result<Option<Message>> {
        while let Some(frame) = frames::next(&mut self.input)? {
            let body = frame.map_err(|fault| Refusal::unreadable(fault.to_string()));
            match body.and_then(|body| parse(&body)).and_then(classify) {
                Ok(Some(message)) => return Ok(Some(message)),
                Ok(None) => {}
                Err(refusal) => self.refuse(refusal)?,
            }
        }
        Ok(None)
    }

    pub(super) fn send(&mut self, message: impl Into<Message>) -> io::Result<()> {
        message.into().write(&mut self.output)
    }

    /// By hand, since a `Response` cannot have a null id.
    fn refuse(&mut self, Refusal { id, code, reason }: Refusal) -> io::Result<()> {
        let error = json!({"code": code as i32, "message": reason});
        let body = json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string();
        write!(self.output, "Content-Length: {}\r\n\r\n{body}", body.len())?;
        self.output.flush()
    }
}

fn parse(body: &[u8]) -> Result<Json, Refusal> {
    let text = str::from_utf8(body)
        .map_err(|error| Refusal::unreadable(format!("the message is not UTF-8: {error}")))?;
    serde_json::from_str(text)
        .or_else(|_| serde_json::from_str(&without_lone_surrogates(text)))
        .map_err(|error| Refusal::unreadable(format!("the message is not JSON: {error}")))
}

/// An editor that counts in UTF-16 can hold half a character, and sends it as an escape. U+FFFD is
/// as wide, so every position in the text stays right.
fn without_lone_surrogates(json: &str) -> String {
    #[expect(clippy::expect_used, reason = "the pattern is a constant")]
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pair = r"\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}";
        let lone = r"\\u[dD][89a-fA-F][[:xdigit:]]{2}";
        Regex::new(&format!(r"({pair}|\\\\)|{lone}")).expect("the pattern is valid")
    });
    let replaced = ESCAPE.replace_all(json, |found: &Captures<'_>| {
        let sound = found.get(1).map(|escape| escape.as_str());
        sound.unwrap_or(r"\ufffd").to_owned()
    });
    replaced.into_owned()
}

/// None for a response. The server asks nothing, so it has no use for one.
fn classify(mut message: Json) -> Result<Option<Message>, Refusal> {
    let method = match message.get("method") {
        Some(Json::String(method)) => method.clone(),
        None if message.get("result").or(message.get("error")).is_some() => return Ok(None),
        _ => {
            let reason = "a message is an object with a string as its `method`";
            return Err(Refusal::invalid(&message, reason));
        }
    };
    let params = message
        .get_mut("params")
        .map(Json::take)
        .unwrap_or_default();
    match message.get("id").cloned().map(from_value) {
        None => Ok(Some(Notification { method, params }.into())),
        Some(Ok(id)) => Ok(Some(Request { id, method, params }.into())),
        Some(Err(_)) => {
            let reason = "an `id` is a string or an integer of 32 bits";
            Err(Refusal::invalid(&message, reason))
        }
    }
}
