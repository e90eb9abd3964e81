//! Takes a request, and gives its answer.
//!
//! The answer is null for a file that is not open or does not load. Its diagnostics say why.

use std::collections::HashSet;

use gen_lsp_types::{
    CodeActionParams, CodeActionRequest, CodeActionResponse, CompletionParams, CompletionRequest,
    CompletionResponse, Definition, DefinitionParams, DefinitionRequest, DefinitionResponse,
    DocumentFormattingParams, DocumentFormattingRequest, DocumentSymbolParams,
    DocumentSymbolRequest, DocumentSymbolResponse, Hover, HoverParams, HoverRequest, Location,
    LspRequestMethod, TextDocumentPositionParams, TextEdit,
};
use lsp_server::{ErrorCode, Request, Response};

use super::workspace::{OpenDocument, Workspace};
use super::{convert, positions};
use crate::diagnostic::{FileId, LineIndex};
use crate::format::format;
use crate::ide::{self, CurrentFile};

pub(super) fn answer(workspace: &Workspace<'_>, request: Request) -> Response {
    match LspRequestMethod::from(request.method.as_str()) {
        LspRequestMethod::TextDocumentCompletion => {
            respond::<CompletionRequest>(workspace, request, completion)
        }
        LspRequestMethod::TextDocumentHover => respond::<HoverRequest>(workspace, request, hover),
        LspRequestMethod::TextDocumentDefinition => {
            respond::<DefinitionRequest>(workspace, request, definition)
        }
        LspRequestMethod::TextDocumentDocumentSymbol => {
            respond::<DocumentSymbolRequest>(workspace, request, symbols)
        }
        LspRequestMethod::TextDocumentCodeAction => {
            respond::<CodeActionRequest>(workspace, request, code_actions)
        }
        LspRequestMethod::TextDocumentFormatting => {
            respond::<DocumentFormattingRequest>(workspace, request, formatting)
        }
        _ => {
            let message = format!("admitc does not know `{}`", request.method);
            Response::new_err(request.id, ErrorCode::MethodNotFound as i32, message)
        }
    }
}

fn respond<R: gen_lsp_types::Request>(
    workspace: &Workspace<'_>,
    Request { id, method, params }: Request,
    handler: fn(&Workspace<'_>, R::Params) -> R::Result,
) -> Response {
    match serde_json::from_value(params) {
        Ok(params) => Response::new_ok(id, handler(workspace, params)),
        Err(error) => {
            let message = format!("admitc cannot read `{method}`: {error}");
            Response::new_err(id, ErrorCode::InvalidParams as i32, message)
        }
    }
}

/// The document, and the cursor's offset in it.
fn cursor<'a>(
    workspace: &'a Workspace<'_>,
    params: &TextDocumentPositionParams,
) -> Option<(&'a OpenDocument, usize)> {
    let document = workspace.document(&params.text_document.uri)?;
    Some((document, positions::offset(&document.text, params.position)))
}

fn completion(workspace: &Workspace<'_>, params: CompletionParams) -> Option<CompletionResponse> {
    let (document, offset) = cursor(workspace, &params.text_document_position_params)?;
    let completions = ide::complete(&document.text, offset, &|text| {
        workspace.load_with(document, text).ok()
    });
    let items = completions.into_iter().map(convert::completion).collect();
    Some(CompletionResponse::CompletionItemList(items))
}

fn hover(workspace: &Workspace<'_>, params: HoverParams) -> Option<Hover> {
    let (document, offset) = cursor(workspace, &params.text_document_position_params)?;
    let project = workspace.load(document).ok()?;
    let hover = ide::hover(CurrentFile::of(&project).ok()?, offset)?;
    Some(Hover {
        contents: convert::markdown(hover.markdown).into(),
        range: Some(positions::range_of(&project.sources, hover.span)),
    })
}

fn definition(workspace: &Workspace<'_>, params: DefinitionParams) -> Option<DefinitionResponse> {
    let params = params.text_document_position_params;
    let (document, offset) = cursor(workspace, &params)?;
    let project = workspace.load(document).ok()?;
    let file = CurrentFile::of(&project).ok()?;
    let target = ide::definition(file, offset)?;
    let location = if target.file == file.id() {
        // The editor may know this file by a link, or by no path at all.
        Location {
            uri: params.text_document.uri,
            range: positions::range_of(&project.sources, target),
        }
    } else {
        convert::location(&project, target)?
    };
    Some(Definition::Location(location).into())
}

fn symbols(
    workspace: &Workspace<'_>,
    params: DocumentSymbolParams,
) -> Option<DocumentSymbolResponse> {
    let text = &workspace.document(&params.text_document.uri)?.text;
    let symbols = ide::symbols(text).into_iter();
    let lines = LineIndex::new(text);
    let symbols = symbols.map(|symbol| convert::symbol(text, &lines, symbol));
    Some(DocumentSymbolResponse::DocumentSymbolList(
        symbols.collect(),
    ))
}

fn code_actions(
    workspace: &Workspace<'_>,
    params: CodeActionParams,
) -> Option<Vec<CodeActionResponse>> {
    let uri = params.text_document.uri;
    let document = workspace.document(&uri)?;
    let mut actions = Vec::new();
    // Of a diagnostic, every editor sends back at least these two.
    let asked = params.context.diagnostics.iter();
    let asked: HashSet<_> = asked.map(|each| (each.range, &each.code)).collect();
    for (published, edit) in &document.fixes {
        if asked.contains(&(published.range, &published.code)) {
            actions.push(convert::quick_fix(&uri, published, edit).into());
        }
    }
    Some(actions)
}

/// Null for a text with a syntax error.
fn formatting(
    workspace: &Workspace<'_>,
    params: DocumentFormattingParams,
) -> Option<Vec<TextEdit>> {
    let text = &workspace.document(&params.text_document.uri)?.text;
    let formatted = format(FileId::default(), text).ok()?;
    if formatted == *text {
        return Some(Vec::new());
    }
    Some(vec![TextEdit {
        range: positions::range(text, &LineIndex::new(text), 0..text.len()),
        new_text: formatted,
    }])
}
