//! `admitc import`: finds the policies and their test files, and prints them as rules.

use std::path::{Path, PathBuf};

use super::arguments::{Import, Settings};
use super::config::Config;
use super::files::{Disk, Input};
use super::{Status, Stop, terminal};
use crate::diagnostic::{InternalError, Sources, Span};
use crate::import::{self, RefusedRule, TestFile};
use crate::object::{Value, locate, read_documents};
use crate::project::{OBJECT_EXTENSIONS, folder_of, shown};

struct LocatedObject {
    /// The file and line that it starts at.
    location: String,
    value: Value,
}

/// A `kyverno-test.yaml`.
struct TestManifest {
    /// What its paths are relative to.
    folder: PathBuf,
    value: Value,
}

pub(super) fn run(arguments: &Import, settings: &Settings) -> Result<Status, Stop> {
    let config = Config::load(&[".".into()], settings)?;
    config.warn_of_unmodelled_gates();
    if !config.project.later_releases.is_empty() {
        terminal::tell(&format!(
            "the rules are imported for Kubernetes {}; `admitc check` tries them on each release\n",
            config.project.release
        ));
    }
    let catalog = config.project.catalog(&Disk)?;
    let (policies, manifests) = gather(arguments)?;
    let schemas: Vec<String> = settings.schema.iter().map(|path| shown(path)).collect();
    let values: Vec<Value> = policies.iter().map(|each| each.value.clone()).collect();
    let mut imported = import::import(&values, &catalog)?;

    let mut problems = Vec::new();
    for RefusedRule {
        object,
        name,
        reason,
    } in &imported.refusals
    {
        let Some(LocatedObject { location, .. }) = policies.get(*object) else {
            return Err(InternalError::new("a refusal belongs to no input").into());
        };
        problems.push(format!("{location}: `{name}` is not imported: {reason}"));
    }
    if !imported.is_empty() {
        for manifest in &manifests {
            let file = TestFile {
                test: &manifest.value,
                read: &|name| manifest.read_values(name),
            };
            problems.extend(imported.add_tests(&file, &catalog)?);
        }
    }
    terminal::print(&imported.text(&schemas)?)?;
    let mut status = Status::Fine;
    for problem in problems {
        terminal::error(&problem);
        status = Status::Finding;
    }
    Ok(status)
}

/// The objects to import, and the tests that were asked for.
fn gather(arguments: &Import) -> Result<(Vec<LocatedObject>, Vec<TestManifest>), Stop> {
    let mut policies = Vec::new();
    let mut found_tests = Vec::new();
    for input in Input::find_all(&arguments.files, OBJECT_EXTENSIONS)? {
        let objects = read_objects(&input)?;
        if objects.iter().any(|each| is_test_manifest(&each.value)) {
            found_tests.push(TestManifest::new(&input, objects)?);
            continue;
        }
        // A folder of policies usually has their samples too.
        let is_named = match &input {
            Input::Stdin => true,
            Input::File(path) => arguments.files.contains(path),
        };
        policies.extend(
            objects
                .into_iter()
                .filter(|each| is_named || is_policy(&each.value)),
        );
    }
    let manifests = match &arguments.tests {
        None => Vec::new(),
        Some(Some(path)) => vec![TestManifest::read(&Input::at(path))?],
        Some(None) if !found_tests.is_empty() => found_tests,
        Some(None) => vec![TestManifest::read(&manifest_beside(&arguments.files)?)?],
    };
    if policies.is_empty() {
        for manifest in &manifests {
            for name in manifest.value.field("policies").texts() {
                policies.extend(manifest.read_objects(name)?);
            }
        }
    }
    if policies.is_empty() {
        return Err("there is no Kyverno policy or Gatekeeper mutator in the input".into());
    }
    Ok((policies, manifests))
}

fn is_policy(object: &Value) -> bool {
    matches!(
        object.field("apiVersion").text().split('/').next(),
        Some("kyverno.io" | "policies.kyverno.io" | "mutations.gatekeeper.sh")
    )
}

fn is_test_manifest(object: &Value) -> bool {
    object.has("results") && object.has("policies")
}

fn manifest_beside(inputs: &[PathBuf]) -> Result<Input, &'static str> {
    if let Some(first) = inputs.first() {
        let folder = if first.is_dir() {
            first
        } else {
            folder_of(first)
        };
        for name in ["kyverno-test.yaml", ".kyverno-test/kyverno-test.yaml"] {
            let path = folder.join(name);
            if path.is_file() {
                return Ok(Input::File(path));
            }
        }
    }
    Err("there is no kyverno-test.yaml beside the policy; \
         name it after --tests, or leave --tests out")
}

fn read_objects(input: &Input) -> Result<Vec<LocatedObject>, String> {
    let name = input.name();
    let mut sources = Sources::default();
    let file = sources.add(
        name.clone(),
        input.read().map_err(|error| error.to_string())?,
    );
    let text = sources.text(file);
    let mut objects = Vec::new();
    for document in read_documents(text) {
        let document =
            document.map_err(|error| format!("{name}:{}: {}", error.line, error.message))?;
        let line = sources.line(Span::new(file, locate(text, &document, &[])));
        objects.push(LocatedObject {
            location: format!("{name}:{line}"),
            value: document.value,
        });
    }
    Ok(objects)
}

impl TestManifest {
    fn read(input: &Input) -> Result<Self, String> {
        Self::new(input, read_objects(input)?)
    }

    fn new(input: &Input, mut objects: Vec<LocatedObject>) -> Result<Self, String> {
        let Some(LocatedObject { value, .. }) = objects.pop() else {
            return Err(format!("`{}` is empty, so it has no tests", input.name()));
        };
        let folder = match input {
            Input::Stdin => Path::new("."),
            Input::File(path) => folder_of(path),
        };
        let folder = folder.to_owned();
        Ok(Self { folder, value })
    }

    fn read_objects(&self, name: &str) -> Result<Vec<LocatedObject>, String> {
        read_objects(&Input::File(self.folder.join(name)))
    }

    fn read_values(&self, name: &str) -> Result<Vec<Value>, String> {
        let objects = self.read_objects(name)?;
        Ok(objects.into_iter().map(|each| each.value).collect())
    }
}
