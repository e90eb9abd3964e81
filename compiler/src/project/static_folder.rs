//! Reads the files of a folder of static manifests as the server would. One that it refuses keeps
//! it from starting.

use super::ObjectFile;
use super::handwritten::{self, Scrutiny};
use crate::admission::misplaced;
use crate::diagnostic::{Code, Diagnostic, FileId, Sources};
use crate::kubernetes::{Catalog, StaticFolder};
use crate::object::{StrictFault, strict_fault};

/// The errors in `files`, which are all that the server would read in the folder, and a warning
/// for each mutation that it would load and then fail to run.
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
        Scrutiny::WithUpgrades,
        &mut diagnostics,
    );
    diagnostics.retain(|found| found.is_error() || found.code == Code::FailsAfterUpgrade);
    diagnostics
}

fn unreadable_document(sources: &Sources, file: FileId) -> Option<Diagnostic> {
    let (fault, line) = strict_fault(sources.text(file))?;
    let (message, help) = match fault {
        StrictFault::NoObject => (
            "the server refuses a document that is not blank and has no object",
            "put comments into the document of an object, with no `---` between",
        ),
        StrictFault::TextAfterSeparator => (
            "the server refuses anything but a comment after `---`",
            "start the document on the next line",
        ),
        StrictFault::NotJson => (
            "the server reads a document that starts with `{` as one JSON value, and this is none",
            "write YAML in block style, and put `---` between objects",
        ),
        StrictFault::RepeatedKey => ("the server refuses a key that is given twice", "keep one"),
    };
    Some(Diagnostic::new(Code::NotStatic, sources.line_span(file, line), message).help(help))
}
