//! The language server. It keeps the open texts, passes each question on to `ide`, and converts
//! the answers. It decides nothing about the language.

mod connection;
mod convert;
mod frames;
mod notifications;
mod positions;
mod requests;
mod workspace;

use std::io::{self, BufRead, Write};
use std::path::Path;

use connection::Connection;
use gen_lsp_types::{
    CodeActionKind, CodeActionOptions, CompletionOptions, InitializeResult, LspNotificationMethod,
    LspRequestMethod, ServerCapabilities, ServerInfo, TextDocumentSyncKind,
    TextDocumentSyncOptions,
};
use lsp_server::{ErrorCode, Message, Request, Response};
use workspace::Workspace;

use crate::project::{ProjectSettings, SourceProvider};

/// Gives the settings that hold for a file, or the message to show there in place of diagnostics.
type SettingsOf<'a> = &'a dyn Fn(&Path) -> Result<ProjectSettings, String>;

/// Where the server is in the protocol's life cycle.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Uninitialized,
    Serving,
    ShutDown,
}

/// Serves one editor until it says `exit` or the input ends, and gives the phase at that time.
/// `disk` has the files that are not open.
pub(crate) fn serve(
    input: &mut dyn BufRead,
    output: &mut dyn Write,
    disk: &dyn SourceProvider,
    settings: SettingsOf<'_>,
) -> io::Result<Phase> {
    let mut connection = Connection { input, output };
    let mut workspace = Workspace::new(disk, settings);
    let mut phase = Phase::Uninitialized;
    while let Some(message) = connection.receive()? {
        match message {
            Message::Request(request) => connection.send(phase.answer(&workspace, request))?,
            Message::Notification(notification) => {
                if LspNotificationMethod::from(&*notification.method) == LspNotificationMethod::Exit
                {
                    break;
                }
                if phase == Phase::Serving {
                    notifications::handle(&mut workspace, notification, &mut connection)?;
                }
            }
            Message::Response(_) => {}
        }
    }
    Ok(phase)
}

impl Phase {
    fn answer(&mut self, workspace: &Workspace<'_>, request: Request) -> Response {
        let (code, reason) = match (*self, LspRequestMethod::from(request.method.as_str())) {
            (Self::Uninitialized, LspRequestMethod::Initialize) if request.params.is_object() => {
                *self = Self::Serving;
                return Response::new_ok(request.id, introduction());
            }
            (Self::Uninitialized, LspRequestMethod::Initialize) => {
                (ErrorCode::InvalidParams, "`initialize` takes an object")
            }
            (Self::Uninitialized, _) => (
                ErrorCode::ServerNotInitialized,
                "the first request must be `initialize`",
            ),
            (Self::Serving, LspRequestMethod::Initialize) => (
                ErrorCode::InvalidRequest,
                "the server is initialized already",
            ),
            (Self::Serving, LspRequestMethod::Shutdown) => {
                *self = Self::ShutDown;
                return Response::new_ok(request.id, ());
            }
            (Self::Serving, _) => return requests::answer(workspace, request),
            (Self::ShutDown, _) => (
                ErrorCode::InvalidRequest,
                "after `shutdown`, the server takes only `exit`",
            ),
        };
        Response::new_err(request.id, code as i32, reason.to_owned())
    }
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
