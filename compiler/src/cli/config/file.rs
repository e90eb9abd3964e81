//! Takes the text of an `admitc.toml`, and gives its settings or the first mistake in it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor, value::SeqAccessDeserializer};
use toml::Spanned;

use super::Config;
use crate::cli::arguments::path_on_node;
use crate::diagnostic::{Code, Diagnostic, FileId, Help, Span};
use crate::emit::Format;
use crate::kubernetes::{BadGate, Complaint, Releases, names};
use crate::project::{ConstantSetting, LevelSetting, Precedence};

/// The whole file, or one of its environments.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct Layer {
    kubernetes: Option<Spanned<Versions>>,
    #[serde(deserialize_with = "gate_table")]
    feature_gates: GateTable,
    schemas: Option<Vec<PathBuf>>,
    deny_warnings: Option<bool>,
    name_prefix: Option<Spanned<String>>,
    skip_namespaces: Option<Vec<Spanned<String>>>,
    templates: Option<PathBuf>,
    format: Option<Spanned<String>>,
    static_dir: Option<Spanned<String>>,
    constants: BTreeMap<String, Spanned<serde_json::Value>>,
    labels: BTreeMap<Spanned<String>, Spanned<String>>,
    levels: BTreeMap<Spanned<String>, Spanned<serde_json::Value>>,
    env: BTreeMap<Spanned<String>, Layer>,
}

/// The keys of a [`Layer`] that stand above its tables, and so may slip into one.
const PLAIN_KEYS: [&str; 8] = [
    "kubernetes",
    "schemas",
    "deny-warnings",
    "name-prefix",
    "skip-namespaces",
    "templates",
    "format",
    "static-dir",
];

/// It takes any value, so that a mistake can be told by its key.
type GateTable = BTreeMap<Spanned<String>, Spanned<serde_json::Value>>;

const GATES_ARE_NO_TABLE: &str = "`feature-gates` is not a table";

fn gate_table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<GateTable, D::Error> {
    GateTable::deserialize(deserializer).map_err(|_| de::Error::custom(GATES_ARE_NO_TABLE))
}

fn is_gate_on(
    name: &Spanned<String>,
    value: &Spanned<serde_json::Value>,
) -> Result<bool, BadSetting> {
    if PLAIN_KEYS.contains(&name.get_ref().as_str()) {
        let message = format!("`{name}` is a setting, and here it is among the feature gates");
        let help = "move it above the header, since all keys below one belong to its table";
        return Err(BadSetting::new(name.span(), message, help));
    }
    value.get_ref().as_bool().ok_or_else(|| {
        let help = format!("write `{name} = true` or `{name} = false`");
        BadSetting::new(value.span(), "expected a boolean", help)
    })
}

/// The value of `kubernetes`.
enum Versions {
    Text(String),
    List(Vec<Spanned<String>>),
}

/// By hand, because an untagged enum would lose the spans and say nothing of what it expects.
impl<'de> Deserialize<'de> for Versions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(VersionsVisitor)
    }
}

struct VersionsVisitor;

impl<'de> Visitor<'de> for VersionsVisitor {
    type Value = Versions;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Versions, E> {
        Ok(Versions::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Versions, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Versions::List)
    }
}

fn releases(versions: &Spanned<Versions>) -> Result<Releases, BadSetting> {
    let unsupported =
        |range, help: String| BadSetting::new(range, "this version is not supported", help);
    let names = match versions.get_ref() {
        Versions::Text(text) => {
            return text
                .parse()
                .map_err(|help| unsupported(versions.span(), help));
        }
        Versions::List(names) => names,
    };
    let mut releases = Vec::new();
    for name in names {
        let release = name.get_ref().parse();
        releases.push(release.map_err(|help| unsupported(name.span(), help))?);
    }
    Releases::of(releases).ok_or_else(|| {
        let help = "list the versions of your clusters, or remove the setting";
        BadSetting::new(versions.span(), "this names no version", help)
    })
}

pub(super) struct BadSetting {
    range: Range<usize>,
    message: String,
    help: Help,
}

impl BadSetting {
    fn new(range: Range<usize>, message: impl Into<String>, help: impl Into<Help>) -> Self {
        Self {
            range,
            message: message.into(),
            help: help.into(),
        }
    }

    pub(super) fn of_gate(range: Range<usize>, fault: BadGate) -> Self {
        Self::new(range, fault.message, fault.help)
    }

    pub(super) fn report(self, file: FileId) -> Diagnostic {
        Diagnostic::new(Code::BadSetting, Span::new(file, self.range), self.message).help(self.help)
    }
}

/// The file that the settings are in.
struct SettingsFile<'a> {
    path: &'a Path,
    text: Arc<str>,
}

impl SettingsFile<'_> {
    /// Paths in the settings are relative to the file.
    fn resolve(&self, path: &Path) -> PathBuf {
        self.path.with_file_name("").join(path)
    }
}

pub(super) fn parse(
    text: &str,
    path: &Path,
    environment: Option<&str>,
) -> Result<Config, BadSetting> {
    let file: Layer = toml::from_str(text).map_err(|error| explain(&error))?;
    let source = SettingsFile {
        path,
        text: text.into(),
    };
    // A mistake in an environment shows at once, and not first on the day that it is used.
    for (name, layer) in &file.env {
        layer.lay_over(&mut Config::default(), &source)?;
        if let Some(inner) = layer.env.keys().next() {
            let help = format!("give it a name of its own beside `{name}`");
            return Err(BadSetting::new(
                inner.span(),
                "environments cannot be nested",
                help,
            ));
        }
    }
    let mut config = Config::default();
    file.lay_over(&mut config, &source)?;
    if let Some(name) = environment {
        file.environment(name)?.lay_over(&mut config, &source)?;
    }
    config.project.levels = file.levels(Precedence::Project, &source)?;
    for (name, layer) in &file.env {
        let precedence = if environment == Some(name.get_ref()) {
            Precedence::Environment
        } else {
            Precedence::OtherEnvironment
        };
        config
            .project
            .levels
            .extend(layer.levels(precedence, &source)?);
    }
    Ok(config)
}

impl Layer {
    fn environment(&self, name: &str) -> Result<&Layer, BadSetting> {
        self.env.get(name).ok_or_else(|| {
            let known = self.env.keys().map(|known| known.get_ref().as_str());
            let help =
                Help::closest(name, known).unwrap_or_else(|| format!("add `[env.{name}]`").into());
            BadSetting::new(0..0, format!("there is no environment `{name}`"), help)
        })
    }

    fn levels(
        &self,
        precedence: Precedence,
        source: &SettingsFile<'_>,
    ) -> Result<Vec<LevelSetting>, BadSetting> {
        let settings = self.levels.iter().map(|(key, value)| {
            let Some(level) = value.get_ref().as_str() else {
                let help = "write it like `\"policy/rule\" = \"warn\"`, with quotes around a key \
                            that has a `/`, `.` or `*`";
                return Err(BadSetting::new(
                    key.span(),
                    "this key is given no level",
                    help,
                ));
            };
            let file = (source.path, &source.text);
            LevelSetting::from_file([key.get_ref(), level], precedence, file, key.span()).map_err(
                |help| BadSetting::new(value.span(), format!("there is no level {level:?}"), help),
            )
        });
        settings.collect()
    }

    fn lay_over(&self, config: &mut Config, source: &SettingsFile<'_>) -> Result<(), BadSetting> {
        if let Some(versions) = &self.kubernetes {
            config.set_releases(releases(versions)?);
        }
        for (name, value) in &self.feature_gates {
            let result = config.gates.set(name.get_ref(), is_gate_on(name, value)?);
            result.map_err(|fault| BadSetting::of_gate(name.span(), fault))?;
            config.gate_ranges.insert(name.to_string(), name.span());
        }
        let project = &mut config.project;
        if let Some(prefix) = &self.name_prefix {
            let faults = names::dns_subdomain(&format!("{prefix}a"));
            project.conventions.name_prefix = valid(prefix, "start of a name", &faults)?;
        }
        if let Some(skipped) = &self.skip_namespaces {
            project.conventions.skipped_namespaces = skipped
                .iter()
                .map(|name| valid(name, "namespace", &names::dns_label(name.get_ref())))
                .collect::<Result<_, _>>()?;
        }
        if let Some(schemas) = &self.schemas {
            project.schemas = schemas.iter().map(|path| source.resolve(path)).collect();
        }
        for (key, value) in &self.labels {
            let key = valid(key, "label key", &names::qualified_name(key.get_ref()))?;
            let value = valid(value, "label value", &names::label_value(value.get_ref()))?;
            project.conventions.labels.insert(key, value);
        }
        for (name, value) in &self.constants {
            // As `--set` would give it.
            let text = match value.get_ref() {
                serde_json::Value::String(text) => text.clone(),
                other => other.to_string(),
            };
            let setting = ConstantSetting::from_file(text, source.path, &source.text, value.span());
            project.constants.insert(name.clone(), setting);
        }
        if let Some(templates) = &self.templates {
            config.templates = Some(source.resolve(templates));
        }
        if let Some(name) = &self.format {
            config.format = format_called(name)?;
        }
        if let Some(path) = &self.static_dir {
            let absolute = path_on_node(path.get_ref())
                .map_err(|help| BadSetting::new(path.span(), "this path is relative", help))?;
            config.static_dir = Some(absolute);
        }
        if let Some(deny_warnings) = self.deny_warnings {
            config.deny_warnings = deny_warnings;
        }
        Ok(())
    }
}

fn format_called(name: &Spanned<String>) -> Result<Format, BadSetting> {
    Format::from_str(name.get_ref(), false).map_err(|_| {
        let known = Format::value_variants().iter();
        let names: Vec<String> = known
            .filter_map(|format| Some(format.to_possible_value()?.get_name().to_owned()))
            .collect();
        let help = format!("the formats are {}", names.join(", "));
        BadSetting::new(name.span(), format!("there is no format `{name}`"), help)
    })
}

fn valid(text: &Spanned<String>, what: &str, faults: &[Complaint]) -> Result<String, BadSetting> {
    let Some(fault) = faults.first() else {
        return Ok(text.get_ref().clone());
    };
    let message = format!("{:?} is not a valid {what}", text.get_ref());
    Err(BadSetting::new(text.span(), message, fault.short()))
}

/// What serde found wrong. `toml` passes that on only as text, which is read here and nowhere else.
enum TomlFault<'a> {
    UnknownKey { key: &'a str, known: Vec<&'a str> },
    NotAString,
    GatesAreNoTable,
    Other,
}

impl<'a> TomlFault<'a> {
    fn of(error: &'a toml::de::Error) -> Self {
        let message = error.message();
        let mut quoted = message.split('`').skip(1).step_by(2);
        match quoted.next() {
            Some(key) if message.starts_with("unknown field") => Self::UnknownKey {
                key,
                known: quoted.collect(),
            },
            _ if message.contains("expected a string") => Self::NotAString,
            _ if message == GATES_ARE_NO_TABLE => Self::GatesAreNoTable,
            _ => Self::Other,
        }
    }
}

fn explain(error: &toml::de::Error) -> BadSetting {
    let range = error.span().unwrap_or(0..0);
    match TomlFault::of(error) {
        TomlFault::UnknownKey { key, known } => {
            let help = Help::closest(key, known.iter().copied())
                .unwrap_or_else(|| format!("the settings are {}", known.join(", ")).into());
            BadSetting::new(range, format!("there is no setting `{key}`"), help)
        }
        TomlFault::NotAString => BadSetting::new(range, error.message(), "put it in quotes"),
        TomlFault::GatesAreNoTable => {
            let help = "write it as `feature-gates = { HostnameOverride = true }`";
            BadSetting::new(range, error.message(), help)
        }
        TomlFault::Other => {
            let help = "docs/cli.md lists the settings, with an example";
            BadSetting::new(range, error.message(), help)
        }
    }
}
