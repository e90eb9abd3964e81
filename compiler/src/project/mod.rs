//! A project's files as values, and the run of all stages over them.

mod build;
mod handwritten;

use std::collections::{BTreeMap, HashMap};

pub(crate) use build::{Build, Compiled, Depth};

use crate::check::{Library, Unit};
use crate::diagnostic::{Code, Diagnostic, FileId, Sources, Span};
use crate::emit::Conventions;
use crate::kubernetes::Catalog;
use crate::object::{Document, read_documents};

#[derive(Debug)]
pub(crate) struct Project {
    pub(crate) sources: Sources,
    pub(crate) units: Vec<Unit>,
    /// One for each unit.
    pub(crate) files: Vec<RuleFile>,
    /// The files of policy YAML among the inputs.
    pub(crate) handwritten: Vec<ObjectFile>,
    /// With the CRDs that every file can use.
    pub(crate) catalog: Catalog,
    pub(crate) constants: BTreeMap<String, String>,
    pub(crate) conventions: Conventions,
    /// What was found while the files were read.
    pub(crate) diagnostics: Vec<Diagnostic>,
}

/// What a rule file refers to.
#[derive(Debug)]
pub(crate) struct RuleFile {
    /// False for a file that is only imported.
    pub(crate) is_input: bool,
    pub(crate) catalog: Catalog,
    pub(crate) uses: Vec<ObjectFile>,
    /// By the span of the path. A file that cannot be read is missing, and has been reported.
    pub(crate) samples: HashMap<Span, FileId>,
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
                Ok(document) => documents.push(document),
                Err(error) => {
                    let found = Diagnostic::new(
                        Code::BadDocument,
                        sources.line_span(file, error.line),
                        error.message,
                    );
                    diagnostics
                        .push(found.help("the file must be YAML or JSON, as kubectl reads it"));
                }
            }
        }
        Self { file, documents }
    }
}

impl Project {
    /// A project of one file that names no other.
    pub(crate) fn of_text(name: &str, text: &str, catalog: &Catalog) -> Self {
        let (mut sources, mut diagnostics) = (Sources::default(), Vec::new());
        let module = crate::syntax::parse(
            sources.add(name.to_owned(), text.to_owned()),
            text,
            &mut diagnostics,
        );
        let files = vec![RuleFile {
            is_input: true,
            catalog: catalog.clone(),
            uses: Vec::new(),
            samples: HashMap::new(),
        }];
        let (handwritten, constants, conventions) = Default::default();
        Self {
            sources,
            units: vec![Unit {
                module,
                imports: Vec::new(),
            }],
            files,
            handwritten,
            catalog: catalog.clone(),
            constants,
            conventions,
            diagnostics,
        }
    }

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

    /// With the CRDs of every file.
    pub(crate) fn whole_catalog(&self) -> Catalog {
        self.files
            .iter()
            .fold(self.catalog.clone(), |mut catalog, file| {
                catalog.extend(&file.catalog);
                catalog
            })
    }
}
