//! The files behind `expect snapshot`: `NAME.snapshots/TEST.diff`, beside `NAME.admit`.

use std::path::{Path, PathBuf};

use super::files::{self, cannot, shown};
use super::load::Loaded;
use super::terminal;
use crate::diagnostic::{Code, Diagnostic};
use crate::verify::TestResult;

const FOLDER_EXTENSION: &str = "snapshots";
const MAX_NAME_CHARS: usize = 60;

fn path_of(loaded: &Loaded, test: &TestResult) -> Option<PathBuf> {
    let words: Vec<&str> = test
        .name
        .text
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name: String = words
        .join("-")
        .to_lowercase()
        .chars()
        .take(MAX_NAME_CHARS)
        .collect();
    Some(
        loaded
            .paths
            .get(test.unit)?
            .with_extension(FOLDER_EXTENSION)
            .join(format!(
                "{}.diff",
                if name.is_empty() { "test" } else { &name }
            )),
    )
}

fn stored(path: &Path) -> Option<String> {
    files::read(path)
        .ok()
        .map(|text| text.replace("\r\n", "\n"))
}

/// Each test that expects a snapshot, with its file. Of two tests that would share a file, the second fails.
fn expecting<'t>(
    loaded: &Loaded,
    tests: &'t mut [TestResult],
) -> Vec<(PathBuf, &'t mut TestResult)> {
    let mut found: Vec<(PathBuf, &mut TestResult)> = Vec::new();
    for (path, test) in tests
        .iter_mut()
        .filter(|test| test.snapshot.is_some())
        .filter_map(|test| Some((path_of(loaded, test)?, test)))
    {
        if let Some((_, other)) = found.iter().find(|(known, _)| *known == path) {
            let clash = Diagnostic::new(
                Code::BadTest,
                test.name.span,
                format!("two tests would share the snapshot `{}`", shown(&path)),
            );
            test.failures.push(
                clash
                    .related(other.name.span, "the other one")
                    .help("start their names differently"),
            );
        } else {
            found.push((path, test));
        }
    }
    found
}

pub(super) fn compare(loaded: &Loaded, tests: &mut [TestResult]) {
    for (path, test) in expecting(loaded, tests) {
        let (Some((span, found)), stored) = (&test.snapshot, stored(&path)) else {
            continue;
        };
        let (problem, detail) = match &stored {
            Some(stored) if stored == found => continue,
            Some(stored) => (
                "differs",
                similar::TextDiff::from_lines(stored, found)
                    .unified_diff()
                    .header("stored", "now")
                    .to_string(),
            ),
            None => ("is missing", format!("it would hold:\n{found}")),
        };
        let message = format!(
            "test {:?} failed: the snapshot `{}` {problem}",
            test.name.text,
            shown(&path)
        );
        test.failures.push(
            Diagnostic::new(Code::TestFailed, *span, message)
                .detail(detail)
                .help("if this is right, run `admitc test --update`"),
        );
    }
}

/// The snapshots under the inputs that no test uses.
pub(super) fn orphans(loaded: &Loaded, inputs: &[PathBuf], tests: &[TestResult]) -> Vec<PathBuf> {
    let used: Vec<PathBuf> = tests
        .iter()
        .filter(|test| test.snapshot.is_some() || !test.failures.is_empty())
        .filter_map(|test| path_of(loaded, test)?.canonicalize().ok())
        .collect();
    let folders = inputs.iter().map(|input| {
        if input.is_dir() {
            input.clone()
        } else {
            input.with_extension(FOLDER_EXTENSION)
        }
    });
    let all = folders.flat_map(|folder| files::find(&folder, &["diff"]).unwrap_or_default());
    let mut orphans: Vec<PathBuf> = all
        .filter(|path| {
            files::has_extension(files::folder_of(path), &[FOLDER_EXTENSION])
                && !path.canonicalize().is_ok_and(|path| used.contains(&path))
        })
        .collect();
    orphans.sort();
    orphans.dedup();
    orphans
}

/// Writes nothing unless all else has passed.
pub(super) fn update(
    loaded: &Loaded,
    tests: &mut [TestResult],
    orphans: &[PathBuf],
) -> Result<(), String> {
    let wanted: Vec<(PathBuf, String)> = expecting(loaded, tests)
        .into_iter()
        .filter_map(|(path, test)| Some((path, test.snapshot.clone()?.1)))
        .collect();
    if tests.iter().any(|test| !test.failures.is_empty()) {
        terminal::warn("no snapshot was updated, because a test fails");
        return Ok(());
    }
    for (path, text) in wanted
        .iter()
        .filter(|(path, text)| stored(path).as_ref() != Some(text))
    {
        files::replace(path, text)?;
        terminal::tell(&format!("wrote {}\n", shown(path)));
    }
    for path in orphans {
        std::fs::remove_file(path).map_err(|error| cannot("remove", path, &error))?;
        // This fails, as it should, while the folder holds anything else.
        let _ = std::fs::remove_dir(files::folder_of(path));
        terminal::tell(&format!("removed {}\n", shown(path)));
    }
    Ok(())
}
