//! Takes what the editor tells about its files, and publishes the diagnostics that are then due.

use std::io;

use gen_lsp_types::{
    Diagnostic, DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    DidSaveTextDocumentParams, LogMessageNotification, LogMessageParams, LspNotificationMethod,
    MessageType, PublishDiagnosticsNotification, PublishDiagnosticsParams,
    TextDocumentContentChangeEvent as ContentChange, TextEdit, Uri,
};
use lsp_server::Notification;
use serde_json::from_value;

use super::workspace::{Dependencies, OpenDocument, Workspace};
use super::{Connection, convert, positions};
use crate::ide::{self, CurrentFile};
use crate::project::Depth;

/// The files to check again, and how far.
struct Recheck {
    uris: Vec<Uri>,
    depth: Depth<'static>,
}

/// What checking one document gave.
struct Checked {
    diagnostics: Vec<Diagnostic>,
    fixes: Vec<(Diagnostic, TextEdit)>,
    dependencies: Dependencies,
}

pub(super) fn handle(
    workspace: &mut Workspace<'_>,
    Notification { method, params }: Notification,
    connection: &mut Connection<'_>,
) -> io::Result<()> {
    match update(workspace, &method, params) {
        Ok(Some(Recheck { uris, depth })) => {
            for uri in uris {
                let params = PublishDiagnosticsParams {
                    diagnostics: refresh(workspace, &uri, depth),
                    uri,
                    version: None,
                };
                notify::<PublishDiagnosticsNotification>(connection, params)?;
            }
            Ok(())
        }
        Ok(None) => Ok(()),
        // A notification has no answer that could carry the error.
        Err(error) => {
            let params = LogMessageParams {
                kind: MessageType::Error,
                message: format!("admitc cannot read `{method}`: {error}"),
            };
            notify::<LogMessageNotification>(connection, params)
        }
    }
}

fn notify<N: gen_lsp_types::Notification>(
    connection: &mut Connection<'_>,
    params: N::Params,
) -> io::Result<()> {
    connection.send(Notification::new(N::METHOD.to_string(), params))
}

/// Tests and generated objects would slow typing down, so they wait for a save.
fn update(
    workspace: &mut Workspace<'_>,
    method: &str,
    params: serde_json::Value,
) -> serde_json::Result<Option<Recheck>> {
    let (changed, depth) = match LspNotificationMethod::from(method) {
        LspNotificationMethod::TextDocumentDidOpen => {
            let DidOpenTextDocumentParams { text_document } = from_value(params)?;
            workspace.open(&text_document.uri, text_document.text);
            (text_document.uri, Depth::Verify)
        }
        LspNotificationMethod::TextDocumentDidChange => {
            let params: DidChangeTextDocumentParams = from_value(params)?;
            let uri = params.text_document.text_document_identifier.uri;
            let Some(document) = workspace.document_mut(&uri) else {
                return Ok(None);
            };
            for change in params.content_changes {
                apply(change, &mut document.text);
            }
            (uri, Depth::Check)
        }
        LspNotificationMethod::TextDocumentDidSave => {
            let params: DidSaveTextDocumentParams = from_value(params)?;
            (params.text_document.uri, Depth::Verify)
        }
        LspNotificationMethod::TextDocumentDidClose => {
            let DidCloseTextDocumentParams { text_document } = from_value(params)?;
            workspace.close(&text_document.uri);
            (text_document.uri, Depth::Check)
        }
        // It may be the settings, or a new file in a folder of schemas.
        LspNotificationMethod::WorkspaceDidChangeWatchedFiles => {
            let uris = workspace.all_open();
            return Ok(Some(Recheck {
                uris,
                depth: Depth::Verify,
            }));
        }
        _ => return Ok(None),
    };
    let uris = workspace.affected_by(changed);
    Ok(Some(Recheck { uris, depth }))
}

fn apply(change: ContentChange, text: &mut String) {
    match change {
        ContentChange::TextDocumentContentChangeWholeDocument(whole) => *text = whole.text,
        ContentChange::TextDocumentContentChangePartial(part) => {
            text.replace_range(positions::offsets(text, part.range), &part.text);
        }
    }
}

/// Checks a document, and gives its diagnostics. One that is not open has none.
fn refresh(workspace: &mut Workspace<'_>, uri: &Uri, depth: Depth<'_>) -> Vec<Diagnostic> {
    let Some(document) = workspace.document(uri) else {
        return Vec::new();
    };
    let checked = check(workspace, document, depth).unwrap_or_else(|message| Checked {
        diagnostics: vec![convert::load_failure(message)],
        fixes: Vec::new(),
        dependencies: Dependencies::Any,
    });
    if let Some(document) = workspace.document_mut(uri) {
        document.fixes = checked.fixes;
        document.dependencies = checked.dependencies;
    }
    checked.diagnostics
}

fn check(
    workspace: &Workspace<'_>,
    document: &OpenDocument,
    depth: Depth<'_>,
) -> Result<Checked, String> {
    let mut project = workspace.load(document)?;
    let build = project.build_each(depth).merged(&project);
    let file = CurrentFile::of(&project).map_err(|error| error.to_string())?;
    let mut checked = Checked {
        diagnostics: Vec::new(),
        fixes: Vec::new(),
        dependencies: Dependencies::of(&project),
    };
    for problem in ide::problems(file, build) {
        let diagnostic = convert::diagnostic(&project, problem.diagnostic);
        if let Some(fix) = problem.fix {
            let edit = convert::edit(&project, fix);
            checked.fixes.push((diagnostic.clone(), edit));
        }
        checked.diagnostics.push(diagnostic);
    }
    Ok(checked)
}
