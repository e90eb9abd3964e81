//! Reads a project: its rule files, and everything that they name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::arguments::Settings;
use super::config::Config;
use super::files::{self, OBJECTS, RULES};
use super::{Stop, terminal};
use crate::check::Unit;
use crate::diagnostic::{Code, Diagnostic, FileId, Sources, Span, did_you_mean};
use crate::emit::is_generated;
use crate::kubernetes::Catalog;
use crate::object::locate;
use crate::project::{ObjectFile, Project, RuleFile};
use crate::syntax::{self, Item, Name, Sample};

const MAX_IMPORT_DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Inputs {
    Rules,
    RulesAndYaml,
}

pub(super) struct Loaded {
    pub(super) project: Project,
    pub(super) config: Config,
    /// One for each unit.
    pub(super) paths: Vec<PathBuf>,
}

pub(super) struct Loader {
    project: Project,
    paths: Vec<PathBuf>,
    texts: HashMap<PathBuf, FileId>,
    /// None while a file's imports are being read.
    units: HashMap<PathBuf, Option<usize>>,
    schemas: HashMap<PathBuf, Catalog>,
    /// Texts that an editor holds, which win over the files.
    open: HashMap<PathBuf, String>,
}

fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

pub(super) fn load(paths: &[PathBuf], inputs: Inputs, settings: &Settings) -> Result<Loaded, Stop> {
    let config = Config::load(paths, settings)?;
    let mut loader = Loader::new(&config)?;
    let mut yaml = Vec::new();
    for path in paths {
        for file in files::find(
            path,
            &[
                RULES,
                if inputs == Inputs::Rules {
                    &[]
                } else {
                    OBJECTS
                },
            ]
            .concat(),
        )? {
            match (files::has_extension(&file, RULES), inputs) {
                (true, _) => loader.input(&file)?,
                (false, Inputs::RulesAndYaml) => yaml.push((file == *path, file)),
                (false, Inputs::Rules) => {
                    return Err(format!(
                        "`{}` is not a rule file, which ends in .admit; `check` and `apply` also take policy YAML",
                        files::shown(&file)
                    )
                    .into());
                }
            }
        }
    }
    yaml.iter()
        .try_for_each(|(is_named, path)| loader.handwritten(path, *is_named))?;
    let loaded = loader.finish(config);
    if loaded.project.units.is_empty() && loaded.project.handwritten.is_empty() {
        let wanted = if inputs == Inputs::Rules {
            "rule files (*.admit)"
        } else {
            "rule files (*.admit) or admission policies"
        };
        return Err(format!(
            "there are no {wanted} in {}",
            paths
                .iter()
                .map(|path| format!("`{}`", files::shown(path)))
                .collect::<Vec<_>>()
                .join(", ")
        )
        .into());
    }
    loaded.check_constants(settings)?;
    Ok(loaded)
}

/// The project of one file. Its last unit is that file.
pub(super) fn for_editor(
    path: &Path,
    open: &[(&Path, &str)],
    settings: &Settings,
) -> Result<Project, String> {
    let config =
        Config::load(&[files::folder_of(path).to_owned()], settings).map_err(
            |stop| match stop {
                Stop::Unusable(message) => message,
                Stop::Reported(_) => {
                    "admitc.toml has a mistake; `admitc check` shows it".to_owned()
                }
            },
        )?;
    let mut loader = Loader::new(&config)?;
    loader.open = open
        .iter()
        .map(|(path, text)| (identity(path), (*text).to_owned()))
        .collect();
    loader.input(path).map(|()| loader.project)
}

impl Loaded {
    /// An override that names no constant would silently do nothing.
    fn check_constants(&self, settings: &Settings) -> Result<(), String> {
        let definitions = self
            .project
            .units
            .iter()
            .flat_map(|unit| unit.module.definitions());
        let known: Vec<&str> = definitions
            .filter(|each| each.parameters.is_none())
            .map(|each| each.name.text.as_str())
            .collect();
        let is_whole = self.project.units.iter().all(|unit| unit.module.is_whole);
        for name in self
            .config
            .constants
            .keys()
            .filter(|name| is_whole && !known.contains(&name.as_str()))
        {
            let suggestion =
                did_you_mean(name, known.iter().copied()).map(|text| format!("; {text}"));
            if settings.set.iter().any(|(set, _)| set == name) {
                return Err(format!(
                    "`--set {name}` names no constant of these files{}",
                    suggestion.unwrap_or_default()
                ));
            }
            // The project's other files may have it.
            suggestion.into_iter().for_each(|text| {
                terminal::warn(&format!(
                    "admitc.toml sets `{name}`, which is no constant of these files{text}"
                ))
            });
        }
        Ok(())
    }

    /// A rule file's name in generated files: its path in the project, or else its name alone.
    pub(super) fn source_name(&self, unit: usize) -> String {
        let Some(path) = self.paths.get(unit).map(|path| identity(path)) else {
            return String::new();
        };
        let relative = self
            .config
            .root
            .as_ref()
            .and_then(|root| path.strip_prefix(root).ok())
            .or(path.file_name().map(Path::new));
        relative
            .into_iter()
            .flatten()
            .map(|step| step.to_string_lossy())
            .collect::<Vec<_>>()
            .join("/")
    }
}

impl Loader {
    pub(super) fn new(config: &Config) -> Result<Self, String> {
        let project = Project {
            sources: Sources::default(),
            units: Vec::new(),
            files: Vec::new(),
            handwritten: Vec::new(),
            catalog: Catalog::new(config.version),
            constants: config.constants.clone(),
            conventions: config.conventions.clone(),
            diagnostics: Vec::new(),
        };
        let mut loader = Self {
            project,
            paths: Vec::new(),
            texts: HashMap::new(),
            units: HashMap::new(),
            schemas: HashMap::new(),
            open: HashMap::new(),
        };
        for path in config.schemas.iter().rev() {
            let found = loader.schema(path)?;
            loader.project.catalog.extend(&found);
        }
        Ok(loader)
    }

    pub(super) fn finish(self, config: Config) -> Loaded {
        Loaded {
            project: self.project,
            config,
            paths: self.paths,
        }
    }

    pub(super) fn input(&mut self, path: &Path) -> Result<(), String> {
        let unit = self.unit(path, 0)?;
        self.project
            .files
            .get_mut(unit)
            .into_iter()
            .for_each(|file| file.is_input = true);
        Ok(())
    }

    fn text(&mut self, path: &Path) -> Result<FileId, String> {
        if let Some(known) = self.texts.get(&identity(path)) {
            return Ok(*known);
        }
        let text = self
            .open
            .remove(&identity(path))
            .map_or_else(|| files::read(path), Ok)?;
        let file = self.project.sources.add(files::shown(path), text);
        self.texts.insert(identity(path), file);
        Ok(file)
    }

    /// In a folder, only the files that mention `word` are parsed. The others may be anything, such as Helm templates.
    fn objects(&mut self, path: &Path, word: &str) -> Result<Vec<ObjectFile>, String> {
        let mut found = Vec::new();
        for each in files::find(path, OBJECTS)? {
            let file = self.text(&each)?;
            if each == path || self.project.sources.text(file).contains(word) {
                found.push(ObjectFile::read(
                    &self.project.sources,
                    file,
                    &mut self.project.diagnostics,
                ));
            }
        }
        Ok(found)
    }

    fn add_crds(&mut self, file: &ObjectFile, catalog: &mut Catalog) {
        for document in file
            .documents
            .iter()
            .filter(|document| Catalog::is_crd(&document.value))
        {
            if let Err(reason) = catalog.add_crd(&document.value) {
                let span = Span::new(
                    file.file,
                    locate(
                        self.project.sources.text(file.file),
                        document,
                        &["spec".into()],
                    ),
                );
                self.project.diagnostics.push(
                    Diagnostic::new(Code::BadDocument, span, reason)
                        .help("take the CRD from `kubectl get crd NAME -o yaml`"),
                );
            }
        }
    }

    fn schema(&mut self, path: &Path) -> Result<Catalog, String> {
        if let Some(known) = self.schemas.get(&identity(path)) {
            return Ok(known.clone());
        }
        let mut catalog = Catalog::new(self.project.catalog.release);
        for file in self.objects(path, "CustomResourceDefinition")? {
            self.add_crds(&file, &mut catalog);
        }
        self.schemas.insert(identity(path), catalog.clone());
        Ok(catalog)
    }

    fn handwritten(&mut self, path: &Path, is_named: bool) -> Result<(), String> {
        let file = match self.text(path) {
            Err(_) if !is_named && path.metadata().is_ok_and(|file| file.len() > 16 << 20) => {
                return Ok(());
            }
            other => other?,
        };
        let text = self.project.sources.text(file);
        // Beside its sources, generated YAML would count twice.
        let is_output = is_generated(text) && !self.project.units.is_empty();
        let is_wanted = is_named
            || (!is_output
                && ["AdmissionPolicy", "CustomResourceDefinition"]
                    .iter()
                    .any(|word| text.contains(word)));
        if is_wanted
            && !self
                .project
                .handwritten
                .iter()
                .any(|known| known.file == file)
        {
            let errors = self.project.diagnostics.len();
            let read = ObjectFile::read(&self.project.sources, file, &mut self.project.diagnostics);
            let mut catalog = self.project.catalog.clone();
            self.add_crds(&read, &mut catalog);
            self.project.catalog = catalog;
            if self.project.diagnostics.len() > errors
                || read
                    .documents
                    .iter()
                    .any(|document| crate::admission::is_policy_object(&document.value))
            {
                self.project.handwritten.push(read);
            }
        }
        Ok(())
    }

    /// Reports a failure at the line that names the file.
    fn named<T>(
        &mut self,
        from: &Path,
        name: &Name,
        read: impl FnOnce(&mut Self, &Path) -> Result<T, String>,
    ) -> Option<T> {
        let result = read(self, &files::folder_of(from).join(name.text.as_str()));
        let report = |message: String| {
            let (code, help) = match message.contains("import") && !message.starts_with("cannot") {
                true => (
                    Code::Cycle,
                    "move what the files share into one that imports none of them",
                ),
                false => (
                    Code::UnreadableFile,
                    "a path is relative to the file that names it",
                ),
            };
            self.project
                .diagnostics
                .push(Diagnostic::new(code, name.span, message).help(help));
        };
        result.map_err(report).ok()
    }

    fn unit(&mut self, path: &Path, depth: usize) -> Result<usize, String> {
        match self.units.get(&identity(path)) {
            Some(known) => {
                return known.ok_or(format!(
                    "`{}` imports itself, directly or through other files",
                    files::shown(path)
                ));
            }
            None if depth > MAX_IMPORT_DEPTH => {
                return Err(format!(
                    "imports go deeper than the limit of {MAX_IMPORT_DEPTH} files"
                ));
            }
            None => {}
        }
        let source = self.text(path)?;
        self.units.insert(identity(path), None);
        let mut module = syntax::parse(
            source,
            self.project.sources.text(source),
            &mut self.project.diagnostics,
        );
        let mut file = RuleFile {
            is_input: false,
            catalog: self.project.catalog.clone(),
            uses: Vec::new(),
            samples: HashMap::new(),
        };
        let (mut imports, errors) = (Vec::new(), self.project.diagnostics.len());
        for item in &module.items {
            match item {
                Item::Import(name) => imports.extend(
                    self.named(path, name, |this, path| this.unit(path, depth + 1))
                        .filter(|unit| !imports.contains(unit)),
                ),
                Item::Schema(name) => self
                    .named(path, name, Self::schema)
                    .iter()
                    .for_each(|found| file.catalog.extend(found)),
                Item::Use(name) => file.uses.extend(
                    self.named(path, name, |this, path| {
                        this.objects(path, "AdmissionPolicy")
                    })
                    .into_iter()
                    .flatten(),
                ),
                _ => {}
            }
        }
        module.is_whole &= self.project.diagnostics.len() == errors;
        imports
            .iter()
            .filter_map(|unit| self.project.files.get(*unit))
            .for_each(|imported| file.catalog.extend(&imported.catalog));
        for name in module
            .tests()
            .flat_map(|test| test.samples())
            .filter_map(|sample| {
                if let Sample::File(name) = sample {
                    Some(name)
                } else {
                    None
                }
            })
        {
            file.samples.extend(
                self.named(path, name, Self::text)
                    .map(|sample| (name.span, sample)),
            );
        }
        self.project.units.push(Unit { module, imports });
        self.project.files.push(file);
        self.paths.push(path.to_owned());
        self.units
            .insert(identity(path), Some(self.paths.len() - 1));
        Ok(self.paths.len() - 1)
    }
}
