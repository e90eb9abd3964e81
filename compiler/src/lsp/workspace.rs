//! The editor's open texts, laid over the disk.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use gen_lsp_types::{Diagnostic, TextEdit, Uri};

use super::{SettingsOf, positions};
use crate::project::{LoadError, Project, SourceProvider};

pub(super) struct Workspace<'a> {
    disk: &'a dyn SourceProvider,
    settings: SettingsOf<'a>,
    /// By URI, so that diagnostics are published in one order.
    documents: BTreeMap<String, OpenDocument>,
}

pub(super) struct OpenDocument {
    path: PathBuf,
    pub(super) text: String,
    /// As of the diagnostics last published.
    pub(super) dependencies: Dependencies,
    /// The quick fixes of those diagnostics. They are kept here, because not every editor sends a
    /// diagnostic's `data` back.
    pub(super) fixes: Vec<(Diagnostic, TextEdit)>,
}

/// The files whose change can change a document's diagnostics.
pub(super) enum Dependencies {
    /// By canonical path.
    Files(HashSet<PathBuf>),
    /// Something could not be loaded, and any file may be the one that mends that.
    Any,
}

impl Dependencies {
    pub(super) fn of(project: &Project) -> Self {
        if project.has_unresolved_reference() {
            return Self::Any;
        }
        Self::Files(project.canonical_paths.values().cloned().collect())
    }

    fn include(&self, canonical: &Path) -> bool {
        match self {
            Self::Files(paths) => paths.contains(canonical),
            Self::Any => true,
        }
    }
}

impl<'a> Workspace<'a> {
    pub(super) fn new(disk: &'a dyn SourceProvider, settings: SettingsOf<'a>) -> Self {
        Self {
            disk,
            settings,
            documents: BTreeMap::new(),
        }
    }

    pub(super) fn open(&mut self, uri: &Uri, text: String) {
        let document = OpenDocument {
            path: positions::path(uri),
            text,
            dependencies: Dependencies::Any,
            fixes: Vec::new(),
        };
        self.documents.insert(uri.to_string(), document);
    }

    pub(super) fn close(&mut self, uri: &Uri) {
        self.documents.remove(uri.as_ref());
    }

    pub(super) fn document(&self, uri: &Uri) -> Option<&OpenDocument> {
        self.documents.get(uri.as_ref())
    }

    pub(super) fn document_mut(&mut self, uri: &Uri) -> Option<&mut OpenDocument> {
        self.documents.get_mut(uri.as_ref())
    }

    pub(super) fn all_open(&self) -> Vec<Uri> {
        self.documents.keys().cloned().map(Uri).collect()
    }

    /// The file itself, and then the open ones that depend on it.
    pub(super) fn affected_by(&self, changed: Uri) -> Vec<Uri> {
        let canonical = self.disk.canonical(&positions::path(&changed));
        let mut affected = vec![changed.clone()];
        for (uri, document) in &self.documents {
            if *uri != changed.0 && document.dependencies.include(&canonical) {
                affected.push(Uri(uri.clone()));
            }
        }
        affected
    }

    pub(super) fn load(&self, document: &OpenDocument) -> Result<Project, String> {
        self.load_with(document, &document.text)
    }

    /// The document's project, as it would be if the document held `text`.
    pub(super) fn load_with(&self, document: &OpenDocument, text: &str) -> Result<Project, String> {
        let settings = (self.settings)(&document.path)?;
        let mut texts = HashMap::new();
        for open in self.documents.values() {
            texts.insert(self.disk.canonical(&open.path), open.text.as_str());
        }
        texts.insert(self.disk.canonical(&document.path), text);
        let overlay = Overlay {
            disk: self.disk,
            texts,
        };
        Project::load_file(&overlay, &settings, &document.path).map_err(|error| error.to_string())
    }
}

struct Overlay<'a> {
    disk: &'a dyn SourceProvider,
    /// By canonical path.
    texts: HashMap<PathBuf, &'a str>,
}

impl SourceProvider for Overlay<'_> {
    fn canonical(&self, path: &Path) -> PathBuf {
        self.disk.canonical(path)
    }

    fn find(&self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, LoadError> {
        self.disk.find(path, extensions)
    }

    fn read(&self, path: &Path) -> Result<String, LoadError> {
        match self.texts.get(&self.canonical(path)) {
            Some(text) => Ok((*text).to_owned()),
            None => self.disk.read(path),
        }
    }
}
