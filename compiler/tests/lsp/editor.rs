//! A client that speaks to `admitc lsp` as an editor does.

use std::io::{BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use lsp_server::{Message, Notification, Request};
use serde_json::{Value as Json, json};

use crate::support::Sandbox;

pub(super) struct Editor {
    pub(super) sandbox: Sandbox,
    pub(super) server: Child,
    replies: BufReader<ChildStdout>,
}

/// The position of the byte offset, in UTF-16 units.
pub(super) fn position(text: &str, offset: usize) -> Json {
    let before = &text[..offset];
    let line = before.rsplit('\n').next().unwrap();
    json!({"line": before.matches('\n').count(), "character": line.encode_utf16().count()})
}

impl Editor {
    pub(super) fn new(sandbox: Sandbox) -> Self {
        let mut server = sandbox
            .command("exec admitc lsp")
            .stderr(Stdio::inherit())
            .spawn()
            .unwrap();
        let mut editor = Self {
            replies: BufReader::new(server.stdout.take().unwrap()),
            sandbox,
            server,
        };
        assert_eq!(
            editor.ask("initialize", json!({"capabilities": {}}))["capabilities"]["hoverProvider"],
            true
        );
        editor.tell("initialized", json!({}));
        editor
    }

    pub(super) fn empty() -> Self {
        Self::new(Sandbox::new(&[]))
    }

    pub(super) fn uri(&self, name: &str) -> String {
        let folder = self.sandbox.path("").canonicalize().unwrap();
        format!("file://{}", folder.join(name).display()).replace(' ', "%20")
    }

    fn send(&mut self, message: Message) {
        let mut bytes = Vec::new();
        message.write(&mut bytes).unwrap();
        self.server
            .stdin
            .as_mut()
            .unwrap()
            .write_all(&bytes)
            .unwrap();
    }

    pub(super) fn receive(&mut self) -> Json {
        serde_json::to_value(Message::read(&mut self.replies).unwrap().unwrap()).unwrap()
    }

    pub(super) fn tell(&mut self, method: &str, params: Json) {
        self.send(Notification::new(method.to_owned(), params).into());
    }

    pub(super) fn reply(&mut self, method: &str, params: Json) -> Json {
        self.send(Request::new(1.into(), method.to_owned(), params).into());
        std::iter::repeat_with(|| self.receive())
            .find(|message| message["id"] == 1)
            .unwrap()
    }

    pub(super) fn ask(&mut self, method: &str, params: Json) -> Json {
        let mut reply = self.reply(method, params);
        assert_eq!(reply["error"], Json::Null);
        reply["result"].take()
    }

    pub(super) fn diagnostics(&mut self, name: &str) -> Vec<Json> {
        let uri = self.uri(name);
        let published = std::iter::repeat_with(|| self.receive())
            .find(|message| message["params"]["uri"] == uri);
        published.unwrap()["params"]["diagnostics"]
            .as_array()
            .unwrap()
            .clone()
    }

    pub(super) fn open(&mut self, name: &str, text: &str) -> Vec<Json> {
        let document =
            json!({"uri": self.uri(name), "languageId": "admit", "version": 1, "text": text});
        self.tell("textDocument/didOpen", json!({"textDocument": document}));
        self.diagnostics(name)
    }

    pub(super) fn change(&mut self, name: &str, text: &str) -> Vec<Json> {
        let params = json!({
            "textDocument": {"uri": self.uri(name), "version": 2},
            "contentChanges": [{"text": text}],
        });
        self.tell("textDocument/didChange", params);
        self.diagnostics(name)
    }

    pub(super) fn about(&mut self, name: &str, method: &str, mut params: Json) -> Json {
        params["textDocument"] = json!({"uri": self.uri(name)});
        self.ask(&format!("textDocument/{method}"), params)
    }

    /// Opens the text without its `¦`, and asks at that spot.
    pub(super) fn at_mark(&mut self, method: &str, marked: &str) -> Json {
        self.open("a.admit", &marked.replace('¦', ""));
        self.about(
            "a.admit",
            method,
            json!({"position": position(marked, marked.find('¦').unwrap())}),
        )
    }

    #[track_caller]
    pub(super) fn offers(&mut self, marked: &str, wanted: &[&str], unwanted: &str) {
        let items = self.at_mark("completion", marked);
        let labels: Vec<&str> = items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["label"].as_str().unwrap())
            .collect();
        assert!(
            wanted.iter().all(|each| labels.contains(each)) && !labels.contains(&unwanted),
            "{marked}\n{labels:?}"
        );
    }

    /// The first fix's edits, asked for as an editor would that keeps little of a diagnostic.
    pub(super) fn quick_fix(&mut self, found: &Json) -> Json {
        let kept = json!({"range": found["range"], "code": found["code"], "message": ""});
        let params = json!({"range": found["range"], "context": {"diagnostics": [kept]}});
        let actions = self.about("a.admit", "codeAction", params);
        actions[0]["edit"]["changes"][self.uri("a.admit")].clone()
    }

    pub(super) fn hover(&mut self, marked: &str) -> String {
        self.at_mark("hover", marked)["contents"]["value"]
            .as_str()
            .unwrap_or_default()
            .to_owned()
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        drop(self.server.kill());
        drop(self.server.wait());
    }
}
