//! Files on the disk: projects, objects and the binary.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::kubernetes::Release;
use crate::object::{Value, read_documents};
use crate::project::{LoadError, Project, ProjectSettings, SourceProvider, has_extension};

pub(super) const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub(super) struct Files;

impl SourceProvider for Files {
    fn canonical(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap()
    }

    fn find(&self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, LoadError> {
        let entries = WalkDir::new(path).sort_by_file_name().into_iter();
        let paths = entries.map(|entry| entry.unwrap().into_path());
        let wanted = paths.filter(|path| path.is_file() && has_extension(path, extensions));
        Ok(wanted.collect())
    }

    fn read(&self, path: &Path) -> Result<String, LoadError> {
        Ok(std::fs::read_to_string(path).unwrap())
    }
}

/// Empty for a file that is not there.
pub(super) fn documents(path: &Path) -> Vec<Value> {
    if !path.exists() {
        return Vec::new();
    }
    let documents = read_documents(&std::fs::read_to_string(path).unwrap());
    let documents = documents
        .into_iter()
        .map(|document| document.unwrap().value);
    documents.collect()
}

/// The binary that was built with this test.
pub(super) fn admitc() -> PathBuf {
    let this_test = std::env::current_exe().unwrap();
    this_test.parent().unwrap().with_file_name("admitc")
}

/// Loads a rule file. The other files under its `admitc.toml` are there for its exceptions to name.
pub(super) fn load_rules(path: &Path, release: Release) -> Project {
    let mut folders = path.ancestors();
    let root = folders.find(|folder| folder.join("admitc.toml").exists());
    let settings = ProjectSettings {
        release,
        root: root.map(|folder| folder.canonicalize().unwrap()),
        ..ProjectSettings::default()
    };
    Project::load_file(&Files, &settings, path).unwrap()
}
