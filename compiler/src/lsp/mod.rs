//! The language server. It answers from the compiler's own parser and checker, and keeps nothing but the open texts.

mod completion;
mod diagnostics;
mod navigation;
mod positions;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use serde_json::{Value as Json, json};

use crate::check::{Checker, CursorContext};
use crate::diagnostic::{FileId, Span};
use crate::project::{Depth, Project};

/// Gives the project of one file, which is its last unit, with these texts in place of what their files hold.
type Load<'a> = &'a (dyn Fn(&Path, &[(&Path, &str)]) -> Result<Project, String> + Sync);

struct Server<'a> {
    load: Load<'a>,
    /// By URI.
    open: BTreeMap<String, (PathBuf, String)>,
}

/// One open file, loaded.
struct View {
    project: Project,
    file: FileId,
}

impl View {
    fn text(&self) -> &str {
        self.project.sources.text(self.file)
    }

    fn look(&self, offset: usize) -> Option<(Span, CursorContext)> {
        let (unit, file) = self.project.files.iter().enumerate().next_back()?;
        Checker::new(self.project.library(), unit, &file.catalog, &mut Vec::new())
            .look(Span::new(self.file, offset..offset))
    }
}

fn uri_of(params: &Json) -> &str {
    params
        .pointer("/textDocument/uri")
        .and_then(Json::as_str)
        .unwrap_or_default()
}

impl Server<'_> {
    /// With `text` in place of the file's own, if it is given.
    fn view(&self, uri: &str, text: Option<&str>) -> Result<View, String> {
        let (path, _) = self.open.get(uri).ok_or("the file is not open")?;
        let open: Vec<(&Path, &str)> = self
            .open
            .iter()
            .map(|(own, (path, held))| {
                (path.as_path(), text.filter(|_| own == uri).unwrap_or(held))
            })
            .collect();
        let project = (self.load)(path, &open)?;
        Ok(View {
            file: project
                .units
                .last()
                .map(|unit| unit.module.file)
                .unwrap_or_default(),
            project,
        })
    }

    fn answer(&self, Request { id, method, params }: Request) -> Response {
        let uri = uri_of(&params);
        let text = self.open.get(uri).map_or("", |(_, text)| text);
        let offset = positions::offset(text, params.get("position").unwrap_or(&Json::Null));
        let view = || self.view(uri, None).ok();
        let result = match method.as_str() {
            "textDocument/completion" => Some(completion::complete(text, offset, &|text| {
                self.view(uri, Some(text)).ok()
            })),
            "textDocument/hover" => view().and_then(|view| navigation::hover(&view, offset)),
            "textDocument/definition" => {
                view().and_then(|view| navigation::definition(&view, offset, uri))
            }
            "textDocument/documentSymbol" => Some(navigation::symbols(text)),
            "textDocument/codeAction" => Some(diagnostics::quick_fixes(uri, text, &params)),
            "textDocument/formatting" => {
                let edit = |formatted: String| json!({"range": positions::range(text, 0..text.len()), "newText": formatted});
                crate::format::format(FileId::default(), text)
                    .ok()
                    .map(|formatted| {
                        (formatted != text)
                            .then(|| edit(formatted))
                            .into_iter()
                            .collect()
                    })
            }
            _ => {
                return Response::new_err(
                    id,
                    ErrorCode::MethodNotFound as i32,
                    format!("admitc does not know `{method}`"),
                );
            }
        };
        Response::new_ok(id, result)
    }

    /// Gives the files whose diagnostics are due, and how far to check each.
    fn note(
        &mut self,
        Notification { method, params }: &Notification,
    ) -> Vec<(String, Depth<'static>)> {
        let uri = uri_of(params);
        // Tests and generated objects would slow typing down, so they wait for a save.
        let depth = match (method.as_str(), self.open.get_mut(uri)) {
            ("textDocument/didOpen", _) => {
                let text = params
                    .pointer("/textDocument/text")
                    .and_then(Json::as_str)
                    .unwrap_or_default();
                self.open
                    .insert(uri.to_owned(), (positions::path(uri), text.to_owned()));
                Depth::Verify
            }
            ("textDocument/didChange", Some((_, text))) => {
                params
                    .get("contentChanges")
                    .and_then(Json::as_array)
                    .into_iter()
                    .flatten()
                    .for_each(|change| positions::apply(text, change));
                Depth::Check
            }
            ("textDocument/didClose", _) => {
                self.open.remove(uri);
                Depth::Check
            }
            ("textDocument/didSave" | "workspace/didChangeWatchedFiles", _) => Depth::Verify,
            _ => return Vec::new(),
        };
        let is_affected = |(other, (_, text)): &(&String, &(PathBuf, String))| {
            *other != uri && (uri.is_empty() || text.contains("import"))
        };
        let others = self
            .open
            .iter()
            .filter(is_affected)
            .map(|(other, _)| other.as_str());
        [uri]
            .into_iter()
            .filter(|uri| !uri.is_empty())
            .chain(others)
            .map(|uri| (uri.to_owned(), depth))
            .collect()
    }
}

pub(crate) fn serve(load: Load<'_>) -> Result<(), String> {
    let (connection, threads) = Connection::stdio();
    let capabilities = json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "completionProvider": {"triggerCharacters": [".", "\"", "/"]},
        "codeActionProvider": {"codeActionKinds": ["quickfix"]},
        "hoverProvider": true, "definitionProvider": true, "documentSymbolProvider": true, "documentFormattingProvider": true,
    });
    let (id, _) = connection
        .initialize_start()
        .map_err(|error| error.to_string())?;
    let send = |message: Message| {
        connection
            .sender
            .send(message)
            .map_err(|error| error.to_string())
    };
    send(
        Response::new_ok(
            id,
            json!({"capabilities": capabilities, "serverInfo": {"name": "admitc"}}),
        )
        .into(),
    )?;
    let mut server = Server {
        load,
        open: BTreeMap::new(),
    };
    for message in &connection.receiver {
        match message {
            Message::Request(request) if request.method == "shutdown" => {
                send(Response::new_ok(request.id, ()).into())?
            }
            Message::Request(request) => send(server.answer(request).into())?,
            Message::Notification(notification) if notification.method == "exit" => break,
            Message::Notification(notification) => {
                for (uri, depth) in server.note(&notification) {
                    let found = if server.open.contains_key(&uri) {
                        diagnostics::of(server.view(&uri, None), depth)
                    } else {
                        Vec::new()
                    };
                    send(
                        Notification::new(
                            "textDocument/publishDiagnostics".to_owned(),
                            json!({"uri": uri, "diagnostics": found}),
                        )
                        .into(),
                    )?;
                }
            }
            Message::Response(_) => {}
        }
    }
    drop(connection);
    threads.join().map_err(|error| error.to_string())
}
