//! Reads the files of a folder of static manifests as the server would. One that it refuses keeps
//! it from starting.

use super::ObjectFile;
use super::handwritten::{self, Scrutiny};
use crate::admission::misplaced;
use crate::diagnostic::{Code, Diagnostic, FileId, Sources};
use crate::kubernetes::{Catalog, StaticFolder};

/// The errors in `files`, which are all that the server would read in the folder.
pub(crate) fn check_static_folder(
    folder: StaticFolder,
    files: &[FileId],
    sources: &Sources,
    catalog: &Catalog,
) -> Vec<Diagnostic> {
    let mut diagnostics = Vec::new();
    let mut read = Vec::new();
    for &file in files {
        read.push(ObjectFile::read(sources, file, &mut diagnostics));
        diagnostics.extend(unreadable_document(sources, file));
    }
    let findings = misplaced(&handwritten::objects(&read), folder);
    diagnostics.extend(handwritten::located(&read, sources, findings));
    handwritten::load(
        &read,
        sources,
        catalog,
        Scrutiny::AsServer,
        &mut diagnostics,
    );
    diagnostics.retain(Diagnostic::is_error);
    diagnostics
}

/// kubectl passes over a document without an object. The server does so only if it is blank.
fn unreadable_document(sources: &Sources, file: FileId) -> Option<Diagnostic> {
    let line = first_without_object(sources.text(file))?;
    let message = "the server refuses a document that has comments or `---`, and no object";
    let help = "put comments into the document of an object, with no `---` between";
    Some(Diagnostic::new(Code::NotStatic, sources.line_span(file, line), message).help(help))
}

/// The document that is being read.
#[derive(Clone, Copy)]
enum Content {
    Nothing,
    Blanks,
    /// From this line on.
    NoObject(usize),
    Object,
}

/// The line of the first such document. As in apimachinery's `YAMLReader`, a `---` with nothing
/// before it is part of the document that follows.
fn first_without_object(text: &str) -> Option<usize> {
    let mut content = Content::Nothing;
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let is_separator = line.starts_with("---");
        let is_blank = line.trim().is_empty();
        let is_comment = line.trim_start().starts_with('#');
        content = match content {
            Content::NoObject(start) if is_separator => return Some(start),
            Content::Blanks | Content::Object if is_separator => Content::Nothing,
            Content::Nothing | Content::Blanks if is_blank => Content::Blanks,
            Content::Nothing | Content::Blanks if is_separator || is_comment => {
                Content::NoObject(index + 1)
            }
            Content::NoObject(_) if is_blank || is_comment => content,
            _ => Content::Object,
        };
    }
    match content {
        Content::NoObject(start) => Some(start),
        Content::Nothing | Content::Blanks | Content::Object => None,
    }
}

#[cfg(test)]
mod tests {
    use super::first_without_object;

    #[test]
    fn only_a_blank_document_may_lack_an_object() {
        for (text, line) in [
            ("", None),
            ("# a\nkind: A\n---\n# b\nkind: B\n---\n", None),
            ("---\nkind: A\n---\n\n---\nkind: B\n", None),
            ("kind: A\n---\n---\nkind: B\n", None),
            ("# a\n", Some(1)),
            ("# a\n\n---\nkind: A\n", Some(1)),
            ("kind: A\n---\n\n# b\n", Some(4)),
            ("---\n---\nkind: A\n", Some(1)),
        ] {
            assert_eq!(first_without_object(text), line, "{text:?}");
        }
    }
}
