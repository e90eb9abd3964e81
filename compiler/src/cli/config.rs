//! `admitc.toml`, with an environment and the flags laid over it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;

use super::arguments::Settings;
use super::{Status, Stop, files, terminal};
use crate::diagnostic::{Code, Diagnostic, Sources, Span, did_you_mean};
use crate::emit::{Conventions, OVERRIDABLE, Templates};
use crate::kubernetes::{Complaint, Release, names};

const FILE_NAME: &str = "admitc.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Layer {
    kubernetes: Option<Spanned<String>>,
    schemas: Option<Vec<PathBuf>>,
    deny_warnings: Option<bool>,
    name_prefix: Option<Spanned<String>>,
    skip_namespaces: Option<Vec<Spanned<String>>>,
    templates: Option<PathBuf>,
    constants: BTreeMap<String, serde_json::Value>,
    labels: BTreeMap<Spanned<String>, Spanned<String>>,
    env: BTreeMap<Spanned<String>, Layer>,
}

#[derive(Default)]
pub(super) struct Config {
    /// The folder that holds `admitc.toml`.
    pub(super) root: Option<PathBuf>,
    pub(super) version: Release,
    pub(super) schemas: Vec<PathBuf>,
    pub(super) deny_warnings: bool,
    pub(super) constants: BTreeMap<String, String>,
    pub(super) conventions: Conventions,
    templates: Option<PathBuf>,
}

/// Where in the file, what is wrong, and the fix.
type Fault = (Range<usize>, String, String);

fn valid(text: &Spanned<String>, what: &str, faults: Vec<Complaint>) -> Result<String, Fault> {
    match faults.first() {
        None => Ok(text.get_ref().clone()),
        Some(fault) => Err((
            text.span(),
            format!("{:?} is not a valid {what}", text.get_ref()),
            fault.short().to_owned(),
        )),
    }
}

fn explain(error: &toml::de::Error) -> Fault {
    let (span, message) = (error.span().unwrap_or(0..0), error.message());
    let words: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match words
        .split_first()
        .filter(|_| message.starts_with("unknown field"))
    {
        Some((key, known)) => (
            span,
            format!("there is no setting `{key}`"),
            did_you_mean(key, known.iter().copied())
                .unwrap_or(format!("the settings are {}", known.join(", "))),
        ),
        None if message.contains("expected a string") => {
            (span, message.to_owned(), "put it in quotes".to_owned())
        }
        None => (
            span,
            message.to_owned(),
            "the configuration reference lists each setting and its type".to_owned(),
        ),
    }
}

/// The nearest one in the folders above the path.
fn locate(path: &Path) -> Option<PathBuf> {
    path.canonicalize()
        .ok()?
        .ancestors()
        .find(|folder| folder.join(FILE_NAME).is_file())
        .map(Path::to_owned)
}

impl Config {
    pub(super) fn load(inputs: &[PathBuf], settings: &Settings) -> Result<Self, Stop> {
        let mut roots: Vec<PathBuf> = inputs.iter().filter_map(|path| locate(path)).collect();
        roots.sort();
        roots.dedup();
        let mut config = match (roots.as_slice(), &settings.env) {
            ([], None) => Self::default(),
            ([], Some(name)) => {
                return Err(format!(
                    "`--env {name}` needs an {FILE_NAME} above the inputs, and there is none"
                )
                .into());
            }
            ([root], environment) => Self::read(root, environment.as_deref())?,
            ([a, b, ..], _) => {
                return Err(format!(
                    "the inputs belong to two projects, `{}` and `{}`; run admitc once for each",
                    a.display(),
                    b.display()
                )
                .into());
            }
        };
        config.version = settings.kubernetes.unwrap_or(config.version);
        config.schemas.extend(settings.schema.iter().cloned());
        config.constants.extend(settings.set.iter().cloned());
        config.deny_warnings |= settings.deny_warnings;
        Ok(config)
    }

    fn read(root: &Path, environment: Option<&str>) -> Result<Self, Stop> {
        let here = std::env::current_dir().unwrap_or_default();
        let folder = root.strip_prefix(&here).unwrap_or(root);
        let text = files::read(&folder.join(FILE_NAME))?;
        let mut config = Self {
            root: Some(root.to_owned()),
            ..Self::default()
        };
        let result = toml::from_str(&text)
            .map_err(|error| explain(&error))
            .and_then(|file: Layer| {
                for (name, layer) in &file.env {
                    Self::default().overlay(layer, folder)?;
                    layer.env.keys().next().map_or(Ok(()), |inner| {
                        Err((
                            inner.span(),
                            "environments cannot be nested".to_owned(),
                            format!("give it a name of its own beside `{name}`"),
                        ))
                    })?;
                }
                config.overlay(&file, folder)?;
                let Some(name) = environment else {
                    return Ok(());
                };
                let known = || file.env.keys().map(|known| known.get_ref().as_str());
                let missing = || {
                    (
                        0..0,
                        format!("there is no environment `{name}`"),
                        did_you_mean(name, known()).unwrap_or(format!("add `[env.{name}]`")),
                    )
                };
                config.overlay(
                    file.env
                        .iter()
                        .find(|(known, _)| known.get_ref() == name)
                        .ok_or_else(missing)?
                        .1,
                    folder,
                )
            });
        result.map(|()| config).map_err(|(range, message, help)| {
            let mut sources = Sources::default();
            let file = sources.add(files::shown(&folder.join(FILE_NAME)), text);
            terminal::tell(
                &Diagnostic::new(Code::BadSetting, Span::new(file, range), message)
                    .help(help)
                    .render(&sources),
            );
            Stop::Reported(Status::Unusable)
        })
    }

    fn overlay(&mut self, layer: &Layer, folder: &Path) -> Result<(), Fault> {
        if let Some(version) = &layer.kubernetes {
            self.version = version.get_ref().parse().map_err(|help| {
                (
                    version.span(),
                    "this version is not supported".to_owned(),
                    help,
                )
            })?;
        }
        if let Some(prefix) = &layer.name_prefix {
            self.conventions.name_prefix = valid(
                prefix,
                "start of a name",
                names::dns_subdomain(&format!("{prefix}a")),
            )?;
        }
        if let Some(skipped) = &layer.skip_namespaces {
            self.conventions.skipped_namespaces = skipped
                .iter()
                .map(|name| valid(name, "namespace", names::dns_label(name.get_ref())))
                .collect::<Result<_, _>>()?;
        }
        if let Some(schemas) = &layer.schemas {
            self.schemas = schemas.iter().map(|path| folder.join(path)).collect();
        }
        for (key, value) in &layer.labels {
            let key = valid(key, "label key", names::qualified_name(key.get_ref()))?;
            self.conventions.labels.insert(
                key,
                valid(value, "label value", names::label_value(value.get_ref()))?,
            );
        }
        self.constants
            .extend(layer.constants.iter().map(|(name, value)| {
                (
                    name.clone(),
                    value
                        .as_str()
                        .map_or_else(|| value.to_string(), str::to_owned),
                )
            }));
        self.templates = layer
            .templates
            .as_ref()
            .map(|path| folder.join(path))
            .or(self.templates.take());
        self.deny_warnings = layer.deny_warnings.unwrap_or(self.deny_warnings);
        Ok(())
    }

    pub(super) fn templates(&self) -> Result<Templates, String> {
        let mut templates = Templates::default();
        let Some(folder) = &self.templates else {
            return Ok(templates);
        };
        for path in files::find(folder, &["j2"])? {
            let Some((name, _)) = OVERRIDABLE
                .iter()
                .find(|(name, _)| path == folder.join(format!("{name}.j2")))
            else {
                let known = OVERRIDABLE.map(|(name, _)| format!("{name}.j2")).join(", ");
                return Err(format!(
                    "`{}` replaces no template; they are {known}",
                    files::shown(&path)
                ));
            };
            templates.overrides.insert(name, files::read(&path)?);
        }
        Ok(templates)
    }
}
