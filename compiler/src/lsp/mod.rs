//! The language server. It keeps the open texts, passes each question on to `ide`, and converts
//! the answers. It decides nothing about the language.

mod convert;
mod notifications;
mod positions;
mod requests;
mod workspace;

use std::path::Path;

use gen_lsp_types::{
    CodeActionKind, CodeActionOptions, CompletionOptions, InitializeResult, LspNotificationMethod,
    ServerCapabilities, ServerInfo, TextDocumentSyncKind, TextDocumentSyncOptions,
};
use lsp_server::{Connection, Message, Response};
use workspace::Workspace;

use crate::project::{ProjectSettings, SourceProvider};

/// Gives the settings that hold for a file, or the message to show there in place of diagnostics.
type SettingsOf<'a> = &'a dyn Fn(&Path) -> Result<ProjectSettings, String>;

/// Serves one editor on standard input and output. `disk` has the files that are not open.
pub(crate) fn serve(disk: &dyn SourceProvider, settings: SettingsOf<'_>) -> Result<(), String> {
    let (connection, threads) = Connection::stdio();
    let (id, _) = connection
        .initialize_start()
        .map_err(|error| error.to_string())?;
    send(&connection, Response::new_ok(id, introduction()))?;
    let mut workspace = Workspace::new(disk, settings);
    for message in &connection.receiver {
        match message {
            Message::Request(request) => send(&connection, requests::answer(&workspace, request))?,
            Message::Notification(notification) => {
                if LspNotificationMethod::from(&*notification.method) == LspNotificationMethod::Exit
                {
                    break;
                }
                notifications::handle(&mut workspace, notification, &connection)?;
            }
            Message::Response(_) => {}
        }
    }
    // The thread that writes ends only once its channel is closed.
    drop(connection);
    threads.join().map_err(|error| error.to_string())
}

fn send(connection: &Connection, message: impl Into<Message>) -> Result<(), String> {
    connection
        .sender
        .send(message.into())
        .map_err(|error| error.to_string())
}

fn introduction() -> InitializeResult {
    let sync = TextDocumentSyncOptions {
        open_close: Some(true),
        change: Some(TextDocumentSyncKind::Full),
        save: Some(true.into()),
        ..Default::default()
    };
    let completion = CompletionOptions {
        trigger_characters: Some([".", "\"", "/"].map(String::from).into()),
        ..Default::default()
    };
    let code_actions = CodeActionOptions {
        code_action_kinds: Some(vec![CodeActionKind::QuickFix]),
        ..Default::default()
    };
    InitializeResult {
        capabilities: ServerCapabilities {
            text_document_sync: Some(sync.into()),
            completion_provider: Some(completion),
            code_action_provider: Some(code_actions.into()),
            hover_provider: Some(true.into()),
            definition_provider: Some(true.into()),
            document_symbol_provider: Some(true.into()),
            document_formatting_provider: Some(true.into()),
            ..Default::default()
        },
        server_info: Some(ServerInfo {
            name: "admitc".to_owned(),
            version: None,
        }),
    }
}
