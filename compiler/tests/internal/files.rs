//! The files of the repository, for a project to be loaded from.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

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
