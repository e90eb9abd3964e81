//! The rule files of a project that are not among a command's inputs.
//!
//! Nothing in them takes effect. They are read to tell a name that is misspelt from one that is
//! only elsewhere, and to warn of exceptions that were left out.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Project, RULE_EXTENSIONS, SourceProvider, folder_of, has_extension};
use crate::diagnostic::{Code, Diagnostic, FileId, Help, Span};
use crate::syntax::{self, Module};

pub(crate) const SETTINGS_FILE: &str = "admitc.toml";

/// The spans of its module are in no file yet.
pub(super) struct Neighbour {
    pub(super) path: PathBuf,
    pub(super) text: String,
    pub(super) module: Module,
}

impl Project {
    /// Those that can be read, and that belong to no project further down.
    pub(super) fn neighbours(&self, provider: &dyn SourceProvider) -> Vec<Neighbour> {
        let Some(root) = &self.root else {
            return Vec::new();
        };
        let extensions = [RULE_EXTENSIONS, &["toml"]].concat();
        let paths = provider.find(root, &extensions).unwrap_or_default();
        let settings = paths.iter().filter(|path| path.ends_with(SETTINGS_FILE));
        let nested: Vec<&Path> = settings
            .map(|path| folder_of(path))
            .filter(|it| it != root)
            .collect();
        let loaded: HashSet<&PathBuf> = self.canonical_paths.values().collect();
        let others = paths.iter().filter(|path| {
            has_extension(path, RULE_EXTENSIONS)
                && !nested.iter().any(|folder| path.starts_with(folder))
                && !loaded.contains(&provider.canonical(path))
        });
        let neighbours = others.filter_map(|path| {
            let text = provider.read(path).ok()?;
            Some(Neighbour {
                path: path.clone(),
                module: syntax::parse(FileId::default(), &text, &mut Vec::new()),
                text,
            })
        });
        neighbours.collect()
    }

    pub(super) fn loaded_policies(&self) -> impl Iterator<Item = &str> {
        let policies = self.units.iter().flat_map(|unit| unit.module.policies());
        policies.map(|policy| policy.name.text.as_str())
    }

    pub(crate) fn known_policies(&self) -> impl Iterator<Item = &str> {
        let elsewhere = self.policies_elsewhere.iter().map(|name| name.as_str());
        self.loaded_policies().chain(elsewhere)
    }

    /// None if some file of the project has it, or may have lost it to a syntax error.
    pub(super) fn unknown_policy(
        &self,
        name: &str,
        span: Span,
        code: Code,
        help: &str,
    ) -> Option<Diagnostic> {
        let known: Vec<&str> = self.known_policies().collect();
        if known.contains(&name) || self.units.iter().any(|unit| !unit.module.is_whole) {
            return None;
        }
        let used = self.files.iter().flat_map(|file| &file.uses);
        let mut documents = self
            .handwritten
            .iter()
            .chain(used)
            .flat_map(|it| &it.documents);
        let help = if documents.any(|it| it.value.at("metadata.name").text() == name) {
            "admitc does not change policy YAML; write this into its binding or conditions".into()
        } else if let Some((policy, rule)) = name.rsplit_once('.')
            && known.contains(&policy)
        {
            format!("a rule is written `{policy}/{rule}`").into()
        } else {
            Help::closest(name, known).unwrap_or_else(|| help.into())
        };
        Some(Diagnostic::new(code, span, format!("there is no policy `{name}`")).help(help))
    }
}
