//! The life cycle of a session, and input that no sound editor sends.

use serde_json::{Value as Json, json};

use crate::support::Sandbox;

const INITIALIZE: &str = r#"{"id":"start","method":"initialize","params":{"capabilities":{}}}"#;
const SHUTDOWN: &str = r#"{"id":"end","method":"shutdown"}"#;
const EXIT: &str = r#"{"method":"exit"}"#;

const PARSE_ERROR: i32 = -32700;
const INVALID_REQUEST: i32 = -32600;
const INVALID_PARAMS: i32 = -32602;
const NOT_INITIALIZED: i32 = -32002;

fn framed(body: impl AsRef<[u8]>) -> Vec<u8> {
    let header = format!("Content-Length: {}\r\n\r\n", body.as_ref().len());
    [header.as_bytes(), body.as_ref()].concat()
}

/// The exit status, and what the server sent.
fn session(input: Vec<u8>) -> (i32, Vec<Json>) {
    let ran = Sandbox::new(&[]).pipe(input, "ulimit -d 2000000; admitc lsp");
    assert_eq!(ran.err, "");
    let mut messages = Vec::new();
    let mut rest = ran.out.as_str();
    while let Some((header, after)) = rest.split_once("\r\n\r\n") {
        let length = header.strip_prefix("Content-Length: ").unwrap();
        let body;
        (body, rest) = after.split_at(length.parse().unwrap());
        messages.push(serde_json::from_str(body).unwrap());
    }
    (ran.status, messages)
}

/// What the server sends for these bytes, in a session that must go on to a proper end.
#[track_caller]
fn answers_to(bytes: &[u8]) -> Vec<Json> {
    let input = [&framed(INITIALIZE), bytes, &framed(SHUTDOWN), &framed(EXIT)];
    let (status, mut messages) = session(input.concat());
    assert_eq!(status, 0, "{messages:?}");
    let last = messages.pop().unwrap();
    assert_eq!(last, json!({"jsonrpc": "2.0", "id": "end", "result": null}));
    messages.split_off(1)
}

fn ids_and_codes(messages: &[Json]) -> Json {
    let pairs = messages.iter();
    pairs
        .map(|message| json!([message.get("id").unwrap(), message["error"]["code"]]))
        .collect()
}

fn opening(escaped_text: &str) -> String {
    let document = json!({"uri": "untitled:a", "languageId": "admit", "version": 1, "text": "…"});
    let open = json!({"method": "textDocument/didOpen", "params": {"textDocument": document}});
    open.to_string().replace('…', escaped_text)
}

#[test]
fn what_cannot_be_read_gets_one_parse_error() {
    let cases: [&[u8]; 12] = [
        &framed("{\"id\":1,"),
        &framed(""),
        &framed("[".repeat(100_000)),
        &framed(b"{\"id\":1,\"method\":\"caf\xe9\"}"),
        b"Content-Length: 99999999999\r\n\r\n{}",
        b"Content-Length: 99999999999999999999999999\r\n\r\n",
        b"Content-Length: -1\r\n\r\n{}",
        b"Content-Length: two\r\n\r\n{}",
        b"Content-Type: text/plain\r\n\r\n{}",
        b"\xff\xfe\r\n\r\n",
        b"Content-Length: 3\r\n\r\n{\"id\":1}",
        &[b"Content-Length: 99999999999\r\n\r\n", &[b'x'; 50_000][..]].concat(),
    ];
    for bytes in cases {
        let found = ids_and_codes(&answers_to(bytes));
        let shown = String::from_utf8_lossy(bytes);
        assert_eq!(found, json!([[null, PARSE_ERROR]]), "{shown:.80}");
    }
}

#[test]
fn headers_may_come_in_any_case_and_order() {
    let body = r#"{"id":1,"method":"nope"}"#;
    let bytes = format!(
        "\r\ncontent-length:{}\nContent-Type: a\n\n{body}",
        body.len()
    );
    let found = ids_and_codes(&answers_to(bytes.as_bytes()));
    assert_eq!(found, json!([[1, -32601]]));
}

#[test]
fn json_that_is_no_sound_request_gets_the_protocols_error() {
    for (body, expected) in [
        ("[]", json!([[null, INVALID_REQUEST]])),
        ("7", json!([[null, INVALID_REQUEST]])),
        (r#"{"id":1}"#, json!([[1, INVALID_REQUEST]])),
        (r#"{"id":1,"method":7}"#, json!([[1, INVALID_REQUEST]])),
        (
            r#"{"id":{},"method":"shutdown"}"#,
            json!([[null, INVALID_REQUEST]]),
        ),
        (
            r#"{"id":1.5,"method":"shutdown"}"#,
            json!([[1.5, INVALID_REQUEST]]),
        ),
        (
            r#"{"id":1,"method":"textDocument/hover","params":[7]}"#,
            json!([[1, INVALID_PARAMS]]),
        ),
        (
            r#"{"id":1,"method":"textDocument/hover"}"#,
            json!([[1, INVALID_PARAMS]]),
        ),
        (r#"{"id":null,"error":{"code":1,"message":""}}"#, json!([])),
        (
            r#"{"method":"$/cancelRequest","params":{"id":1}}"#,
            json!([]),
        ),
        (INITIALIZE, json!([["start", INVALID_REQUEST]])),
    ] {
        assert_eq!(
            ids_and_codes(&answers_to(&framed(body))),
            expected,
            "{body}"
        );
    }
}

#[test]
fn a_text_with_half_a_character_is_checked_and_its_positions_hold() {
    // The last is no escape, but a backslash that the rule's string escapes, and five letters.
    for (escaped, units) in [
        (r"\ud83d", 1),
        (r"\uDE00\ud83d\ude00", 3),
        (r"\ud83d\ud83d", 2),
        (r"\ud83d\\\\ud83d", 8),
    ] {
        let open = opening(&format!(r#"const a = [\"{escaped}\", nope]"#));
        let found = &answers_to(&framed(open))[0]["params"]["diagnostics"][0];
        assert_eq!(found["code"], "E0201", "{escaped}");
        assert_eq!(found["range"]["start"]["character"], 15 + units);
    }
}

#[test]
fn only_requests_between_initialize_and_shutdown_are_served() {
    let hover = r#"{"id":1,"method":"textDocument/hover"}"#;
    let open = &opening("nope");
    let bad_start = r#"{"id":2,"method":"initialize","params":7}"#;
    let bodies = [
        hover, open, bad_start, INITIALIZE, SHUTDOWN, hover, open, SHUTDOWN, EXIT, hover,
    ];
    let (status, messages) = session(bodies.map(framed).concat());
    let expected = json!([
        [1, NOT_INITIALIZED],
        [2, INVALID_PARAMS],
        ["start", null],
        ["end", null],
        [1, INVALID_REQUEST],
        ["end", INVALID_REQUEST],
    ]);
    assert_eq!((status, ids_and_codes(&messages)), (0, expected));
}

#[test]
fn the_exit_status_says_whether_there_was_a_shutdown() {
    let cases: [(&[&str], i32); 5] = [
        (&[], 1),
        (&[EXIT], 1),
        (&[INITIALIZE], 1),
        (&[INITIALIZE, EXIT], 1),
        (&[INITIALIZE, SHUTDOWN], 0),
    ];
    for (bodies, expected) in cases {
        let (status, _) = session(bodies.iter().flat_map(framed).collect());
        assert_eq!(status, expected, "{bodies:?}");
    }
    let cut_short = [&framed(INITIALIZE), &framed(SHUTDOWN)[..30]].concat();
    let (status, messages) = session(cut_short);
    assert_eq!((status, messages.len()), (1, 1));
}
