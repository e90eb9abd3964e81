//! Takes the results of `ide`, and gives them in the protocol's types.

use std::collections::HashMap;

use gen_lsp_types as protocol;

use super::positions;
use crate::diagnostic::{Diagnostic, LineIndex, Span};
use crate::ide::{Completion, CompletionKind, QuickFix, Symbol, SymbolKind};
use crate::project::Project;

const SOURCE: &str = "admitc";

pub(super) fn markdown(value: String) -> protocol::MarkupContent {
    let kind = protocol::MarkupKind::Markdown;
    protocol::MarkupContent { kind, value }
}

/// None for a text that is in no file.
pub(super) fn location(project: &Project, span: Span) -> Option<protocol::Location> {
    Some(protocol::Location {
        uri: positions::uri(project.canonical_paths.get(&span.file)?),
        range: positions::range_of(&project.sources, span),
    })
}

pub(super) fn diagnostic(project: &Project, found: Diagnostic) -> protocol::Diagnostic {
    let severity = if found.is_error() {
        protocol::DiagnosticSeverity::Error
    } else {
        protocol::DiagnosticSeverity::Warning
    };
    let mut lines = vec![found.message];
    lines.extend(found.details);
    if let Some(help) = found.help {
        lines.push(format!("help: {help}"));
    }
    let mut related = Vec::new();
    for (span, message) in found.related {
        if let Some(location) = location(project, span) {
            related.push(protocol::DiagnosticRelatedInformation { location, message });
        }
    }
    protocol::Diagnostic {
        range: positions::range_of(&project.sources, found.span),
        severity: Some(severity),
        code: Some(protocol::Code::String(found.code.name().to_owned())),
        source: Some(SOURCE.to_owned()),
        message: lines.join("\n").into(),
        related_information: Some(related),
        ..Default::default()
    }
}

/// At the start of the file that could not be checked.
pub(super) fn load_failure(message: String) -> protocol::Diagnostic {
    protocol::Diagnostic {
        severity: Some(protocol::DiagnosticSeverity::Error),
        source: Some(SOURCE.to_owned()),
        message: message.into(),
        ..Default::default()
    }
}

pub(super) fn edit(project: &Project, fix: QuickFix) -> protocol::TextEdit {
    protocol::TextEdit {
        range: positions::range_of(&project.sources, fix.span),
        new_text: fix.replacement,
    }
}

pub(super) fn quick_fix(
    uri: &protocol::Uri,
    diagnostic: &protocol::Diagnostic,
    edit: &protocol::TextEdit,
) -> protocol::CodeAction {
    protocol::CodeAction {
        title: format!("Change to `{}`", edit.new_text),
        kind: Some(protocol::CodeActionKind::QuickFix),
        is_preferred: Some(true),
        diagnostics: Some(vec![diagnostic.clone()]),
        edit: Some(protocol::WorkspaceEdit {
            changes: Some(HashMap::from([(uri.clone(), vec![edit.clone()])])),
            ..Default::default()
        }),
        ..Default::default()
    }
}

pub(super) fn completion(completion: Completion) -> protocol::CompletionItem {
    let kind = match completion.kind {
        CompletionKind::Keyword => protocol::CompletionItemKind::Keyword,
        CompletionKind::Variable => protocol::CompletionItemKind::Variable,
        CompletionKind::Function => protocol::CompletionItemKind::Function,
        CompletionKind::Field => protocol::CompletionItemKind::Field,
        CompletionKind::Method => protocol::CompletionItemKind::Method,
        CompletionKind::Resource => protocol::CompletionItemKind::Class,
        CompletionKind::Value => protocol::CompletionItemKind::EnumMember,
    };
    protocol::CompletionItem {
        label: completion.label,
        kind: Some(kind),
        detail: completion.detail,
        documentation: completion.documentation.map(|text| markdown(text).into()),
        // Where only a few values fit, they come before all names.
        sort_text: (completion.kind == CompletionKind::Value).then(|| "0".to_owned()),
        ..Default::default()
    }
}

#[expect(
    deprecated,
    reason = "the type has no default, so its old field must be named too"
)]
pub(super) fn symbol(text: &str, lines: &LineIndex, symbol: Symbol) -> protocol::DocumentSymbol {
    let kind = match symbol.kind {
        SymbolKind::Policy => protocol::SymbolKind::Class,
        SymbolKind::Test => protocol::SymbolKind::Method,
        SymbolKind::Function | SymbolKind::Block => protocol::SymbolKind::Function,
        SymbolKind::Exception => protocol::SymbolKind::Event,
        SymbolKind::Constant => protocol::SymbolKind::Constant,
    };
    protocol::DocumentSymbol {
        name: symbol.name,
        detail: Some(symbol.kind.keyword().to_owned()),
        kind,
        range: positions::range(text, lines, symbol.range),
        selection_range: positions::range(text, lines, symbol.name_range),
        tags: None,
        deprecated: None,
        children: None,
    }
}
