//! `admitc import`.

use std::path::Path;

use super::arguments::{Import, Settings};
use super::config::Config;
use super::load::Loader;
use super::{Status, Stop, files, fmt, terminal};
use crate::import::{self, TestFile};
use crate::object::{Value, locate, read_documents};

/// Each object, with the file and line that it starts at.
fn objects(path: &Path) -> Result<Vec<(String, Value)>, String> {
    let (name, text) = fmt::read(path)?;
    let located = |document: crate::object::Document| {
        (
            format!(
                "{name}:{}",
                text[..locate(&text, &document, &[]).start]
                    .matches('\n')
                    .count()
                    + 1
            ),
            document.value,
        )
    };
    read_documents(&text)
        .into_iter()
        .map(|found| {
            found
                .map(located)
                .map_err(|error| format!("{name}:{}: {}", error.line, error.message))
        })
        .collect()
}

fn is_policy(object: &Value) -> bool {
    matches!(
        object.field("apiVersion").text().split('/').next(),
        Some("kyverno.io" | "policies.kyverno.io" | "mutations.gatekeeper.sh")
    )
}

pub(super) fn run(arguments: &Import, settings: &Settings) -> Result<Status, Stop> {
    let config = Config::load(&[".".into()], settings)?;
    let catalog = Loader::new(&config)?.finish(config).project.catalog;
    let (mut found, mut tests) = (
        Vec::new(),
        arguments
            .tests
            .clone()
            .flatten()
            .into_iter()
            .collect::<Vec<_>>(),
    );
    for path in files::find_all(&arguments.files, files::OBJECTS)? {
        let mut own = objects(&path)?;
        let is_test = own
            .iter()
            .any(|(_, object)| object.has("results") && object.has("policies"));
        // A folder of policies usually has their samples too.
        own.retain(|(_, object)| {
            !is_test && (arguments.files.contains(&path) || is_policy(object))
        });
        found.extend(own);
        tests.extend((is_test && arguments.tests == Some(None)).then_some(path));
    }
    if let (Some(None), [], Some(first)) =
        (&arguments.tests, tests.as_slice(), arguments.files.first())
    {
        let folder = if first.is_dir() {
            first
        } else {
            files::folder_of(first)
        };
        let beside = ["kyverno-test.yaml", ".kyverno-test/kyverno-test.yaml"]
            .map(|name| folder.join(name))
            .into_iter()
            .find(|path| path.is_file());
        tests.push(beside.ok_or(
            "there is no kyverno-test.yaml beside the policy; name it after --tests, or leave --tests out".to_owned(),
        )?);
    }
    let tests = tests
        .iter()
        .map(|path| {
            Ok((
                files::folder_of(path),
                objects(path)?.pop().unwrap_or_default().1,
            ))
        })
        .collect::<Result<Vec<_>, String>>()?;
    if found.is_empty() {
        for (folder, test) in &tests {
            test.field("policies")
                .texts()
                .try_for_each(|name| objects(&folder.join(name)).map(|own| found.extend(own)))?;
        }
    }
    if found.is_empty() {
        return Err(
            "there is no Kyverno policy or Gatekeeper mutator in the input"
                .to_owned()
                .into(),
        );
    }
    let preamble: String = settings
        .schema
        .iter()
        .map(|path| format!("schema {}\n", Value::from(files::shown(path))))
        .collect();
    let mut imported = import::import(
        &found
            .iter()
            .map(|(_, object)| object.clone())
            .collect::<Vec<_>>(),
        &catalog,
        &preamble,
    );
    let mut problems: Vec<String> = imported
        .refusals
        .iter()
        .map(|(index, name, reason)| {
            format!(
                "{}: `{name}` is not imported: {reason}",
                found.get(*index).map_or("", |(at, _)| at)
            )
        })
        .collect();
    for (folder, test) in tests
        .iter()
        .filter(|_| !imported.text.is_empty())
        .collect::<Vec<_>>()
    {
        let read = |name: &str| {
            Ok(objects(&folder.join(name))?
                .into_iter()
                .map(|(_, object)| object)
                .collect())
        };
        let (text, left_out) =
            import::tests(&TestFile { test, read: &read }, &imported.text, &catalog)?;
        imported.text = import::format(&(imported.text + &text));
        problems.extend(left_out);
    }
    terminal::print(&imported.text)?;
    problems.iter().for_each(|problem| terminal::error(problem));
    Ok(if problems.is_empty() {
        Status::Fine
    } else {
        Status::Finding
    })
}
