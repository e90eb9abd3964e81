//! Finds the `admitc.toml` above the inputs, and lays an environment and the flags over it.

mod file;

use std::path::{Path, PathBuf};

use super::arguments::Settings;
use super::files::Disk;
use super::{Status, Stop, static_output, terminal};
use crate::diagnostic::Sources;
use crate::emit::{Format, OVERRIDABLE, Templates};
use crate::project::{ConstantSetting, ProjectSettings, SourceProvider, shown};

const FILE_NAME: &str = "admitc.toml";

#[derive(Default)]
pub(super) struct Config {
    /// The folder that holds `admitc.toml`.
    pub(super) root: Option<PathBuf>,
    pub(super) project: ProjectSettings,
    pub(super) deny_warnings: bool,
    pub(super) format: Format,
    /// Where a control-plane node has the output of the static format.
    pub(super) static_dir: Option<String>,
    templates: Option<PathBuf>,
}

impl Config {
    pub(super) fn load(inputs: &[PathBuf], settings: &Settings) -> Result<Self, Stop> {
        let mut config = match (common_root(inputs)?, settings.env.as_deref()) {
            (Some(root), environment) => Self::read(root, environment)?,
            (None, None) => Self::default(),
            (None, Some(name)) => {
                let message = format!(
                    "`--env {name}` needs an {FILE_NAME} above the inputs, and there is none"
                );
                return Err(message.into());
            }
        };
        if let Some(release) = settings.kubernetes {
            config.project.release = release;
        }
        config.project.schemas.extend(settings.schema.clone());
        for (name, value) in &settings.set {
            let setting = ConstantSetting::from_flag(name, value);
            config.project.constants.insert(name.clone(), setting);
        }
        config.deny_warnings |= settings.deny_warnings;
        config.format = settings.format.unwrap_or(config.format);
        config.project.conventions.delivery = config.format.delivery();
        if config.format == Format::Static {
            static_output::check_target(config.project.release)?;
        }
        Ok(config)
    }

    fn read(root: PathBuf, environment: Option<&str>) -> Result<Self, Stop> {
        let folder = from_current_folder(&root);
        let path = folder.join(FILE_NAME);
        let mut sources = Sources::default();
        let source = sources.add(shown(&path), Disk.read(&path)?);
        match file::parse(sources.text(source), &path, environment) {
            Ok(config) => Ok(Self {
                root: Some(root),
                ..config
            }),
            Err(mistake) => {
                terminal::tell(&mistake.report(source).render(&sources));
                Err(Stop::Reported(Status::Unusable))
            }
        }
    }

    pub(super) fn templates(&self) -> Result<Templates, Stop> {
        let mut templates = Templates::default();
        let Some(folder) = &self.templates else {
            return Ok(templates);
        };
        for path in Disk.find(folder, &["j2"])? {
            let replaced = OVERRIDABLE
                .iter()
                .find(|(name, _)| path == folder.join(format!("{name}.j2")));
            let Some((name, _)) = replaced else {
                let known = OVERRIDABLE.map(|(name, _)| format!("{name}.j2")).join(", ");
                let path = shown(&path);
                return Err(format!("`{path}` replaces no template; they are {known}").into());
            };
            templates.overrides.insert(name, Disk.read(&path)?);
        }
        Ok(templates)
    }
}

fn common_root(inputs: &[PathBuf]) -> Result<Option<PathBuf>, String> {
    let mut roots: Vec<PathBuf> = inputs.iter().filter_map(|path| root_of(path)).collect();
    roots.sort();
    roots.dedup();
    if let [first, second, ..] = roots.as_slice() {
        return Err(format!(
            "the inputs belong to two projects, `{}` and `{}`; run admitc once for each",
            first.display(),
            second.display()
        ));
    }
    Ok(roots.pop())
}

/// The nearest folder above the path that has the file. Loading reports a path that is not there.
fn root_of(path: &Path) -> Option<PathBuf> {
    path.canonicalize()
        .ok()?
        .ancestors()
        .find(|folder| folder.join(FILE_NAME).is_file())
        .map(Path::to_owned)
}

/// Relative if it can be, which keeps the paths in messages short.
fn from_current_folder(path: &Path) -> &Path {
    match std::env::current_dir() {
        Ok(here) => path.strip_prefix(here).unwrap_or(path),
        Err(_) => path,
    }
}
