//! Files on the disk: projects, objects and the binary.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::object::{Value, read_documents};
use crate::project::{LoadError, SourceProvider, has_extension};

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
