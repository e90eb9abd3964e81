//! A project's files as values, and the run of all stages over them.
//!
//! Files come from a [`SourceProvider`]. Nothing here touches a file system.

mod build;
mod compile;
mod delivery;
mod error;
mod exceptions;
mod fleet;
mod handwritten;
mod levels;
mod load;
mod names;
mod neighbours;
mod overrides;
mod references;
mod source;
mod static_folder;
mod suites;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;

use jiff::civil::Date;

pub(crate) use build::{Build, Depth};
pub(crate) use compile::analyze;
pub(crate) use error::LoadError;
pub(crate) use fleet::{Builds, listed};
pub(crate) use levels::{LevelSetting, Precedence};
pub(crate) use load::{Inputs, ProjectSettings};
pub(crate) use neighbours::SETTINGS_FILE;
pub(crate) use overrides::ConstantSetting;
pub(crate) use references::{Reference, Target};
#[cfg(test)]
pub(crate) use source::InMemory;
pub(crate) use source::{
    OBJECT_EXTENSIONS, RULE_EXTENSIONS, SourceProvider, folder_of, has_extension, shown,
};
pub(crate) use static_folder::check_static_folder;

use crate::check::{Library, Override, Unit};
use crate::diagnostic::{Code, Diagnostic, FileId, Sources, Span};
use crate::emit::Conventions;
use crate::kubernetes::{Catalog, Release};
use crate::object::{Document, Str, read_documents};

#[derive(Debug)]
pub(crate) struct Project {
    pub(crate) sources: Sources,
    /// Where each of the sources is, as its provider knows it.
    pub(crate) canonical_paths: BTreeMap<FileId, PathBuf>,
    pub(crate) units: Vec<Unit>,
    /// One for each unit.
    pub(crate) files: Vec<RuleFile>,
    /// The positions of the units that were asked for.
    input_units: Vec<usize>,
    /// The canonical path of the folder that holds `admitc.toml`.
    root: Option<PathBuf>,
    /// The policies of the other files there, if a name was looked for among them.
    policies_elsewhere: BTreeSet<Str>,
    /// Each with the span of its key.
    levels: Vec<(LevelSetting, Span)>,
    today: Option<Date>,
    /// The files of policy YAML among the inputs.
    pub(crate) handwritten: Vec<ObjectFile>,
    /// With the CRDs that every file can use.
    pub(crate) catalog: Catalog,
    /// Those that the policies must also work on. The catalogs have the one that they are for.
    pub(crate) later_releases: Vec<Release>,
    pub(crate) constants: BTreeMap<String, Override>,
    pub(crate) conventions: Conventions,
    /// What was found while the files were read.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// What a rule file refers to.
#[derive(Debug)]
pub(crate) struct RuleFile {
    /// As it was first reached. The paths in the file are relative to it.
    pub(crate) path: PathBuf,
    /// False for a file that another only refers to.
    pub(crate) is_input: bool,
    pub(crate) catalog: Catalog,
    pub(crate) uses: Vec<ObjectFile>,
    /// The rule files that it names with `use`.
    pub(crate) used_units: Vec<usize>,
    /// By the span of the path. A file that cannot be read is missing, and has been reported.
    pub(crate) samples: HashMap<Span, FileId>,
    pub(crate) references: Vec<Reference>,
}

#[derive(Clone, Debug)]
pub(crate) struct ObjectFile {
    pub(crate) file: FileId,
    pub(crate) documents: Vec<Document>,
}

impl ObjectFile {
    pub(crate) fn read(sources: &Sources, file: FileId, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut documents = Vec::new();
        for document in read_documents(sources.text(file)) {
            match document {
                Ok(document) => {
                    let span_of = |bytes| Span::new(file, bytes);
                    diagnostics.extend(blank_warning(sources.text(file), &document, span_of));
                    documents.push(document);
                }
                Err(error) => {
                    let span = sources.line_span(file, error.line);
                    let mistake = Diagnostic::new(Code::BadDocument, span, error.message)
                        .help("the file must be YAML or JSON, as kubectl reads it");
                    diagnostics.push(mistake);
                }
            }
        }
        Self { file, documents }
    }
}

/// `span_of` places bytes of `text`, which the document was read from.
fn blank_warning(
    text: &str,
    document: &Document,
    span_of: impl Fn(Range<usize>) -> Span,
) -> Option<Diagnostic> {
    let blank = document.misread_blank(text)?;
    let span = span_of(blank.bytes());
    Some(Diagnostic::new(Code::MisreadBlank, span, blank.effect()).help(blank.help()))
}

impl Project {
    pub(crate) fn library(&self) -> Library<'_> {
        Library {
            units: &self.units,
            sources: &self.sources,
            overrides: &self.constants,
        }
    }

    /// The rule files that were asked for, with their positions.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (usize, &Unit, &RuleFile)> {
        self.units
            .iter()
            .zip(&self.files)
            .enumerate()
            .filter(|(_, (_, file))| file.is_input)
            .map(|(index, (unit, file))| (index, unit, file))
    }

    /// A file's name in what is emitted: its path in the project, or else its name alone.
    pub(crate) fn source_name(&self, file: FileId) -> String {
        let Some(path) = self.canonical_paths.get(&file) else {
            return self.sources.name(file).to_owned();
        };
        let root = self.root.as_deref().filter(|root| path.starts_with(root));
        let skipped = match root.or(path.parent()) {
            Some(folder) => folder.iter().count(),
            None => 0,
        };
        let steps = path.iter().skip(skipped).map(|step| step.to_string_lossy());
        steps.collect::<Vec<_>>().join("/")
    }

    /// With the CRDs of every file.
    pub(crate) fn whole_catalog(&self) -> Catalog {
        let mut catalog = self.catalog.clone();
        for file in &self.files {
            catalog.extend(&file.catalog);
        }
        catalog
    }
}
