//! Loads the YAML and JSON of a project: CRDs and hand-written policies.

use std::path::Path;

use super::Loader;
use crate::admission::is_policy_object;
use crate::diagnostic::{Code, Diagnostic, FileId, Span};
use crate::emit::is_generated;
use crate::kubernetes::Catalog;
use crate::object::locate;
use crate::project::{LoadError, OBJECT_EXTENSIONS, ObjectFile};

// A folder may hold anything, such as Helm templates. Of its files, only those that mention the
// wanted kind are parsed.
const CRD_KIND: &str = "CustomResourceDefinition";
const POLICY_KIND: &str = "AdmissionPolicy";

/// The CRDs at one path.
#[derive(Clone)]
pub(super) struct Schemas {
    pub(super) catalog: Catalog,
    pub(super) files: Vec<FileId>,
}

/// How a file came to be loaded.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Named,
    FoundInFolder,
}

impl Origin {
    pub(super) fn of(found: &Path, searched: &Path) -> Self {
        if found == searched {
            Self::Named
        } else {
            Self::FoundInFolder
        }
    }
}

impl Loader<'_> {
    pub(super) fn schemas(&mut self, path: &Path) -> Result<Schemas, LoadError> {
        let canonical = self.provider.canonical(path);
        if let Some(known) = self.schemas.get(&canonical) {
            return Ok(known.clone());
        }
        let mut schemas = Schemas {
            catalog: Catalog::new(self.project.catalog.release),
            files: Vec::new(),
        };
        for file in self.object_files(path, CRD_KIND)? {
            self.add_crds(&file, &mut schemas.catalog);
            schemas.files.push(file.file);
        }
        self.schemas.insert(canonical, schemas.clone());
        Ok(schemas)
    }

    pub(super) fn policies(&mut self, path: &Path) -> Result<Vec<ObjectFile>, LoadError> {
        self.object_files(path, POLICY_KIND)
    }

    /// Takes the policies and CRDs of a file among the inputs.
    pub(super) fn handwritten(&mut self, path: &Path, origin: Origin) -> Result<(), LoadError> {
        let file = match self.text(path) {
            // A cluster's dump may lie beside the policies.
            Err(LoadError::TooLarge { .. }) if origin == Origin::FoundInFolder => return Ok(()),
            other => other?,
        };
        let is_known = self
            .project
            .handwritten
            .iter()
            .any(|known| known.file == file);
        if is_known || (origin == Origin::FoundInFolder && !self.may_be_handwritten(file)) {
            return Ok(());
        }
        let reported = self.project.diagnostics.len();
        let objects = self.parse_objects(file);
        let mut catalog = self.project.catalog.clone();
        self.add_crds(&objects, &mut catalog);
        self.project.catalog = catalog;

        let has_mistake = self.has_error_since(reported);
        let mut documents = objects.documents.iter();
        if has_mistake || documents.any(|document| is_policy_object(&document.value)) {
            self.project.handwritten.push(objects);
        }
        Ok(())
    }

    fn may_be_handwritten(&self, file: FileId) -> bool {
        let text = self.project.sources.text(file);
        // Beside its sources, generated YAML would count twice.
        let is_output = is_generated(text) && !self.project.units.is_empty();
        !is_output && (text.contains(POLICY_KIND) || text.contains(CRD_KIND))
    }

    fn object_files(&mut self, path: &Path, kind: &str) -> Result<Vec<ObjectFile>, LoadError> {
        let mut files = Vec::new();
        for found in self.provider.find(path, OBJECT_EXTENSIONS)? {
            let file = self.text(&found)?;
            let is_named = Origin::of(&found, path) == Origin::Named;
            if is_named || self.project.sources.text(file).contains(kind) {
                files.push(self.parse_objects(file));
            }
        }
        Ok(files)
    }

    pub(super) fn parse_objects(&mut self, file: FileId) -> ObjectFile {
        ObjectFile::read(&self.project.sources, file, &mut self.project.diagnostics)
    }

    fn add_crds(&mut self, objects: &ObjectFile, catalog: &mut Catalog) {
        let text = self.project.sources.text(objects.file);
        for document in &objects.documents {
            if Catalog::is_crd(&document.value)
                && let Err(reason) = catalog.add_crd(&document.value)
            {
                let span = Span::new(objects.file, locate(text, document, &["spec".into()]));
                let mistake = Diagnostic::new(Code::BadDocument, span, reason)
                    .help("take the CRD from `kubectl get crd NAME -o yaml`");
                self.project.diagnostics.push(mistake);
            }
        }
    }
}
