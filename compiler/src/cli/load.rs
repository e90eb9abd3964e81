//! Takes a command's paths and flags, and gives the project on the disk with its configuration.

use std::path::{Path, PathBuf};

use super::arguments::Settings;
use super::config::Config;
use super::files::Disk;
use super::{Stop, terminal};
use crate::diagnostic::InternalError;
use crate::project::{Inputs, Project, ProjectSettings, RuleFile, folder_of};

pub(super) struct Loaded {
    pub(super) project: Project,
    pub(super) config: Config,
}

pub(super) fn load(paths: &[PathBuf], inputs: Inputs, settings: &Settings) -> Result<Loaded, Stop> {
    let config = Config::load(paths, settings)?;
    config.warn_of_unmodelled_gates();
    let project = Project::load(&Disk, &config.project, paths, inputs)?;
    check_overrides(&project, settings)?;
    Ok(Loaded { project, config })
}

/// The settings for a file that an editor has open, or what to show there in their place.
pub(super) fn for_editor(path: &Path, settings: &Settings) -> Result<ProjectSettings, String> {
    match Config::load(&[folder_of(path).to_owned()], settings) {
        Ok(config) => Ok(config.project),
        Err(Stop::Unusable(message)) => Err(message),
        Err(Stop::Reported(_)) => Err("admitc.toml has a mistake; `admitc check` shows it".into()),
    }
}

/// An override that names no constant would silently do nothing.
fn check_overrides(project: &Project, settings: &Settings) -> Result<(), Stop> {
    for (name, suggestion) in project.unknown_overrides() {
        let is_flag = settings.set.iter().any(|(set, _)| set == name);
        let hint = suggestion.map(|help| format!("; {help}"));
        if is_flag {
            let hint = hint.unwrap_or_default();
            return Err(format!("`--set {name}` names no constant of these files{hint}").into());
        }
        // The project's other files may have it, so only a likely misspelling is worth a warning.
        if let Some(hint) = hint {
            terminal::warn(&format!(
                "admitc.toml sets `{name}`, which is no constant of these files{hint}"
            ));
        }
    }
    Ok(())
}

impl Loaded {
    pub(super) fn rule_file(&self, unit: usize) -> Result<&RuleFile, InternalError> {
        let file = self.project.files.get(unit);
        file.ok_or_else(|| InternalError::new("a result belongs to no rule file"))
    }
}
