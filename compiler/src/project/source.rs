//! Where a project's files come from: the disk, an editor or memory. Paths are only names here.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::LoadError;

pub(crate) const RULE_EXTENSIONS: &[&str] = &["admit"];
pub(crate) const OBJECT_EXTENSIONS: &[&str] = &["yaml", "yml", "json", "jsonl"];

pub(crate) trait SourceProvider {
    /// One path for all that lead to the same file.
    fn canonical(&self, path: &Path) -> PathBuf;

    /// The file itself, or the files under the folder that have one of the extensions, by name.
    fn find(&self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, LoadError>;

    fn read(&self, path: &Path) -> Result<String, LoadError>;
}

/// Texts by path. It has no folders of its own, so one that it does not know is just empty.
#[derive(Default)]
pub(crate) struct InMemory(BTreeMap<PathBuf, String>);

impl<'a> FromIterator<(&'a str, &'a str)> for InMemory {
    fn from_iter<T: IntoIterator<Item = (&'a str, &'a str)>>(files: T) -> Self {
        let files = files.into_iter();
        Self(
            files
                .map(|(path, text)| (path.into(), text.into()))
                .collect(),
        )
    }
}

impl SourceProvider for InMemory {
    fn canonical(&self, path: &Path) -> PathBuf {
        let mut canonical = PathBuf::new();
        for step in path.components() {
            match step {
                Component::CurDir => {}
                Component::ParentDir if canonical.file_name().is_some() => {
                    canonical.pop();
                }
                step => canonical.push(step),
            }
        }
        canonical
    }

    fn find(&self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, LoadError> {
        let canonical = self.canonical(path);
        if self.0.contains_key(&canonical) {
            return Ok(vec![path.to_owned()]);
        }
        let paths = self.0.keys();
        Ok(paths
            .filter(|file| file.starts_with(&canonical) && has_extension(file, extensions))
            .cloned()
            .collect())
    }

    fn read(&self, path: &Path) -> Result<String, LoadError> {
        let text = self.0.get(&self.canonical(path));
        text.cloned().ok_or_else(|| LoadError::Unreadable {
            path: path.to_owned(),
            reason: "there is no such file".to_owned(),
        })
    }
}

pub(crate) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|wanted| own.eq_ignore_ascii_case(wanted))
    })
}

pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// A path for a message, without the `./` steps that joining paths leaves.
pub(crate) fn shown(path: &Path) -> String {
    let tidy: PathBuf = path
        .components()
        .filter(|step| *step != Component::CurDir)
        .collect();
    if tidy.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        tidy.display().to_string()
    }
}
