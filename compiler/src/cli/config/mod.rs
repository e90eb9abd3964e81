//! Finds the `admitc.toml` above the inputs, and lays an environment and the flags over it.

mod file;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use file::BadSetting;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::arguments::Settings;
use super::files::Disk;
use super::{Status, Stop, static_output, terminal};
use crate::diagnostic::Sources;
use crate::emit::{Format, OVERRIDABLE, Templates};
use crate::kubernetes::{GateSettings, Releases};
use crate::project::{ConstantSetting, ProjectSettings, SETTINGS_FILE, SourceProvider, shown};

#[derive(Default)]
pub(super) struct Config {
    pub(super) project: ProjectSettings,
    pub(super) deny_warnings: bool,
    pub(super) format: Format,
    /// Where a control-plane node has the output of the static format.
    pub(super) static_dir: Option<String>,
    /// Also those that change nothing in admitc, since a real server gets them all.
    pub(super) gates: GateSettings,
    /// Where the file sets each of its gates.
    gate_ranges: BTreeMap<String, Range<usize>>,
    templates: Option<PathBuf>,
}

/// An `admitc.toml`.
struct SettingsText {
    path: PathBuf,
    text: String,
}

impl SettingsText {
    fn read(root: &Path) -> Result<Self, Stop> {
        let path = from_current_folder(root).join(SETTINGS_FILE);
        let text = Disk.read(&path)?;
        Ok(Self { path, text })
    }

    fn refuse(&self, mistake: BadSetting) -> Stop {
        let mut sources = Sources::default();
        let source = sources.add(shown(&self.path), self.text.clone());
        terminal::tell(&mistake.report(source).render(&sources));
        Stop::Reported(Status::Unusable)
    }
}

impl Config {
    pub(super) fn load(inputs: &[PathBuf], settings: &Settings) -> Result<Self, Stop> {
        let root = common_root(inputs)?;
        let file = root.as_deref().map(SettingsText::read).transpose()?;
        let mut config = match (&file, settings.env.as_deref()) {
            (Some(file), environment) => file::parse(&file.text, &file.path, environment)
                .map_err(|mistake| file.refuse(mistake))?,
            (None, None) => Self::default(),
            (None, Some(name)) => {
                let message = format!(
                    "`--env {name}` needs an {SETTINGS_FILE} above the inputs, and there is none"
                );
                return Err(message.into());
            }
        };
        config.project.root = root;
        config.project.today = Some(TimeZone::UTC.to_datetime(Timestamp::now()).date());
        config.project.levels.extend(settings.level.clone());
        if let Some(releases) = Releases::union(&settings.kubernetes) {
            config.set_releases(releases);
        }
        config.settle_gates(&settings.feature_gates, file.as_ref())?;
        config.project.schemas.extend(settings.schema.clone());
        for (name, value) in &settings.set {
            let setting = ConstantSetting::from_flag(name, value);
            config.project.constants.insert(name.clone(), setting);
        }
        config.deny_warnings |= settings.deny_warnings;
        config.format = settings.format.unwrap_or(config.format);
        config.project.conventions.delivery = config.format.delivery();
        if config.format == Format::Static {
            for release in config.project.releases() {
                static_output::check_target(release)?;
            }
        }
        Ok(config)
    }

    fn set_releases(&mut self, releases: Releases) {
        self.project.release = releases.oldest;
        self.project.later_releases = releases.later;
    }

    /// Only once the releases are known can a gate be judged, and put into them.
    fn settle_gates(
        &mut self,
        flags: &[GateSettings],
        file: Option<&SettingsText>,
    ) -> Result<(), Stop> {
        for flag in flags {
            self.gates.extend(flag);
            self.gate_ranges.retain(|name, _| !flag.names(name));
        }
        if let Err(fault) = self.gates.check(&self.project.releases()) {
            return Err(match file.zip(self.gate_ranges.get(&fault.name)) {
                Some((file, range)) => file.refuse(BadSetting::of_gate(range.clone(), fault)),
                None => format!("--feature-gates: {fault}").into(),
            });
        }
        self.project.release = self.project.release.with_gates(&self.gates);
        for release in &mut self.project.later_releases {
            *release = release.with_gates(&self.gates);
        }
        Ok(())
    }

    /// A server's whole flag may have been pasted, so this is no finding.
    pub(super) fn warn_of_unmodelled_gates(&self) {
        let names = self.gates.unmodelled(&self.project.releases());
        if !names.is_empty() {
            terminal::warn(&format!(
                "admitc does not model these feature gates, so they change none of its answers: {}",
                names.join(", ")
            ));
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
        .find(|folder| folder.join(SETTINGS_FILE).is_file())
        .map(Path::to_owned)
}

/// Relative if it can be, which keeps the paths in messages short.
fn from_current_folder(path: &Path) -> &Path {
    match std::env::current_dir() {
        Ok(here) => path.strip_prefix(here).unwrap_or(path),
        Err(_) => path,
    }
}
