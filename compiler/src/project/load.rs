//! Takes paths and a source provider, and gives the project: its rule files and all that they name.
//!
//! An input that cannot be loaded is a [`LoadError`]. A file that a rule names and that cannot be
//! loaded is a diagnostic at that path, and loading goes on.

mod literals;
mod objects;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::civil::Date;
use objects::{Origin, Schemas};
use rules::UnitState;

use super::exceptions::targets;
use super::overrides::{ConstantSetting, SettingOrigin};
use super::source::InMemory;
use super::{
    LevelSetting, LoadError, OBJECT_EXTENSIONS, Project, RULE_EXTENSIONS, SourceProvider,
    has_extension, shown,
};
use crate::check::Override;
use crate::diagnostic::{Diagnostic, FileId, Sources, Span};
use crate::emit::Conventions;
use crate::kubernetes::{Catalog, Release};

/// What holds for every file of a project.
#[derive(Clone, Default)]
pub(crate) struct ProjectSettings {
    /// The one that policies are emitted for.
    pub(crate) release: Release,
    /// The others of a fleet in mid-upgrade, in order.
    pub(crate) later_releases: Vec<Release>,
    /// Files and folders of CRDs.
    pub(crate) schemas: Vec<PathBuf>,
    /// Values that override those of constants.
    pub(crate) constants: BTreeMap<String, ConstantSetting>,
    pub(crate) conventions: Conventions,
    pub(crate) levels: Vec<LevelSetting>,
    /// The canonical path of the folder that holds `admitc.toml`.
    pub(crate) root: Option<PathBuf>,
    /// In UTC. It only tells which exceptions have ended, and changes no output.
    pub(crate) today: Option<Date>,
}

/// The kinds of file that a command takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Inputs {
    Rules,
    RulesAndYaml,
}

/// Reads each file once, however many paths lead to it.
struct Loader<'a> {
    provider: &'a dyn SourceProvider,
    project: Project,
    /// By canonical path.
    texts: HashMap<PathBuf, FileId>,
    /// By canonical path.
    schemas: HashMap<PathBuf, Schemas>,
    units: HashMap<FileId, UnitState>,
    scanned_samples: HashSet<FileId>,
    /// The canonical paths of the inputs. Without a root, `load` stays inside these.
    inputs: Vec<PathBuf>,
    /// The units before this one have had their `use`s of rule files followed.
    linked: usize,
}

impl Project {
    /// The project of these files, and of those under these folders.
    pub(crate) fn load(
        provider: &dyn SourceProvider,
        settings: &ProjectSettings,
        paths: &[PathBuf],
        wanted: Inputs,
    ) -> Result<Self, LoadError> {
        let extensions = match wanted {
            Inputs::Rules => RULE_EXTENSIONS.to_vec(),
            Inputs::RulesAndYaml => [RULE_EXTENSIONS, OBJECT_EXTENSIONS].concat(),
        };
        let mut loader = Loader::with_settings(provider, settings)?;
        loader.inputs = paths.iter().map(|path| provider.canonical(path)).collect();
        let mut yaml = Vec::new();
        for input in paths {
            for path in provider.find(input, &extensions)? {
                if has_extension(&path, RULE_EXTENSIONS) {
                    loader.input(&path)?;
                } else if wanted == Inputs::Rules {
                    return Err(LoadError::NotARuleFile { path });
                } else {
                    yaml.push((Origin::of(&path, input), path));
                }
            }
        }
        // After the rules, because whether generated YAML counts depends on whether there are any.
        for (origin, path) in yaml {
            loader.handwritten(&path, origin)?;
        }
        let project = loader.finish(settings);
        if project.units.is_empty() && project.handwritten.is_empty() {
            let paths = paths.to_vec();
            return Err(LoadError::NoInputs { paths, wanted });
        }
        Ok(project)
    }

    /// The project of one rule file, whatever it is called. That file is its only input.
    pub(crate) fn load_file(
        provider: &dyn SourceProvider,
        settings: &ProjectSettings,
        path: &Path,
    ) -> Result<Self, LoadError> {
        let mut loader = Loader::with_settings(provider, settings)?;
        loader.input(path)?;
        Ok(loader.finish(settings))
    }

    /// A project of one text, with no other file around it. `catalog` stands for its schemas.
    pub(crate) fn of_text(name: &str, text: &str, catalog: &Catalog) -> Self {
        Self::of_text_among(&InMemory::default(), name, text, catalog)
    }

    pub(crate) fn of_text_among(
        files: &dyn SourceProvider,
        name: &str,
        text: &str,
        catalog: &Catalog,
    ) -> Self {
        let mut loader = Loader::new(files, catalog.clone());
        let path = Path::new(name);
        let file = loader.add_text(path, path.to_owned(), text.to_owned());
        let unit = loader.add_unit(path, file, 0);
        loader.mark_as_input(unit);
        loader.link_units();
        loader.project
    }
}

impl ProjectSettings {
    /// Oldest first.
    pub(crate) fn releases(&self) -> Vec<Release> {
        [&[self.release], self.later_releases.as_slice()].concat()
    }

    /// The release's own kinds, and those of the CRDs that the settings name.
    pub(crate) fn catalog(&self, provider: &dyn SourceProvider) -> Result<Catalog, LoadError> {
        Ok(Loader::with_settings(provider, self)?.project.catalog)
    }
}

impl<'a> Loader<'a> {
    fn new(provider: &'a dyn SourceProvider, catalog: Catalog) -> Self {
        let project = Project {
            sources: Sources::default(),
            canonical_paths: BTreeMap::new(),
            units: Vec::new(),
            files: Vec::new(),
            input_units: Vec::new(),
            root: None,
            policies_elsewhere: BTreeSet::new(),
            levels: Vec::new(),
            today: None,
            later_releases: Vec::new(),
            handwritten: Vec::new(),
            catalog,
            constants: BTreeMap::new(),
            conventions: Conventions::default(),
            diagnostics: Vec::new(),
        };
        Self {
            provider,
            project,
            texts: HashMap::new(),
            schemas: HashMap::new(),
            units: HashMap::new(),
            scanned_samples: HashSet::new(),
            inputs: Vec::new(),
            linked: 0,
        }
    }

    fn with_settings(
        provider: &'a dyn SourceProvider,
        settings: &ProjectSettings,
    ) -> Result<Self, LoadError> {
        let mut loader = Self::new(provider, Catalog::new(settings.release));
        loader.project.later_releases = settings.later_releases.clone();
        loader.project.conventions = settings.conventions.clone();
        loader.project.root = settings.root.clone();
        loader.project.today = settings.today;
        // A catalog keeps the first definition of a kind, and the last path is meant to win.
        for path in settings.schemas.iter().rev() {
            let schemas = loader.schemas(path)?;
            loader.project.catalog.extend(&schemas.catalog);
        }
        Ok(loader)
    }

    /// The overrides come last, so that the first source is one of the user's inputs.
    fn finish(mut self, settings: &ProjectSettings) -> Project {
        for setting in &settings.levels {
            let span = self.place_of(&setting.origin, setting.range.clone());
            self.project.levels.push((setting.clone(), span));
        }
        self.link_units();
        self.find_policies_elsewhere();
        for (name, setting) in &settings.constants {
            let span = self.place_of(&setting.origin, setting.range.clone());
            let text = setting.value.clone();
            self.project
                .constants
                .insert(name.clone(), Override { text, span });
        }
        self.project
    }

    fn place_of(&mut self, origin: &SettingOrigin, range: Range<usize>) -> Span {
        match origin {
            SettingOrigin::Flag { text } => self.project.add_flag(text, range),
            SettingOrigin::File { path, text } => {
                let canonical = self.provider.canonical(path);
                let file = match self.texts.get(&canonical) {
                    Some(known) => *known,
                    None => self.add_text(path, canonical, text.to_string()),
                };
                Span::new(file, range)
            }
        }
    }

    /// Looks through the project for the policies that a level or an exception names and that no
    /// loaded file has. An exception is checked with its policy, so that file is loaded too.
    fn find_policies_elsewhere(&mut self) {
        let project = &self.project;
        let loaded: HashSet<&str> = project.loaded_policies().collect();
        let excepted = project
            .inputs()
            .flat_map(|(_, unit, _)| targets(&unit.module));
        let excepted = excepted.map(|target| target.policy.text.as_str());
        let missing: HashSet<&str> = excepted.filter(|name| !loaded.contains(name)).collect();
        let mut with_level = project.levels.iter().filter_map(|(it, _)| it.policy());
        if missing.is_empty() && with_level.all(|name| loaded.contains(name)) {
            return;
        }
        let mut names = BTreeSet::new();
        let mut needed = Vec::new();
        for neighbour in project.neighbours(self.provider) {
            let own: Vec<_> = neighbour
                .module
                .policies()
                .map(|it| &it.name.text)
                .collect();
            if own.iter().any(|name| missing.contains(name.as_str())) {
                needed.push(neighbour.path.clone());
            }
            names.extend(own.into_iter().cloned());
        }
        self.project.policies_elsewhere = names;
        for path in needed {
            // It has just been read, and nothing is being imported.
            _ = self.unit(&path, 0);
        }
        self.link_units();
    }

    /// `count` is an earlier number of diagnostics.
    fn has_error_since(&self, count: usize) -> bool {
        let mut later = self.project.diagnostics.iter().skip(count);
        later.any(Diagnostic::is_error)
    }

    fn text(&mut self, path: &Path) -> Result<FileId, LoadError> {
        let canonical = self.provider.canonical(path);
        if let Some(known) = self.texts.get(&canonical) {
            return Ok(*known);
        }
        let text = self.provider.read(path)?;
        Ok(self.add_text(path, canonical, text))
    }

    fn add_text(&mut self, path: &Path, canonical: PathBuf, text: String) -> FileId {
        let file = self.project.sources.add(shown(path), text);
        self.project.canonical_paths.insert(file, canonical.clone());
        self.texts.insert(canonical, file);
        file
    }
}
