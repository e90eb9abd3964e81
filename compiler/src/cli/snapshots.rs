//! The files behind `expect snapshot`: `NAME.snapshots/TEST.diff`, beside `NAME.admit`.
//!
//! In a fleet, that file has the oldest release's result. A later release whose result differs has
//! its own, such as `TEST.1.37.diff`.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::files::{self, Disk, cannot};
use super::load::Loaded;
use super::{Stop, terminal};
use crate::diagnostic::{Code, Diagnostic, InternalError, Span};
use crate::kubernetes::Release;
use crate::project::{Build, Builds, LoadError, SourceProvider, folder_of, has_extension, shown};
use crate::verify::{TestResult, is_less_masked};

const FOLDER_EXTENSION: &str = "snapshots";
const MAX_NAME_CHARS: usize = 60;

/// A test that expects a snapshot.
struct SnapshotTest<'a> {
    test: &'a mut TestResult,
    path: PathBuf,
    /// The line that expects it.
    span: Span,
    /// What the file should hold.
    text: String,
}

fn path_of(loaded: &Loaded, test: &TestResult) -> Result<PathBuf, InternalError> {
    let words = test.name.text.split(|c: char| !c.is_alphanumeric());
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).collect();
    let name = if words.is_empty() {
        "test".to_owned()
    } else {
        words.join("-").to_lowercase()
    };
    let folder = loaded
        .rule_file(test.unit)?
        .path
        .with_extension(FOLDER_EXTENSION);
    Ok(folder.join(format!("{name:.MAX_NAME_CHARS$}.diff")))
}

fn path_for(release: Release, shared: &Path) -> PathBuf {
    shared.with_extension(format!("{release}.diff"))
}

/// The file that a release's own stands in for. Any other is given back.
fn shared_path(path: &Path) -> PathBuf {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    match stem.split_once('.') {
        Some((test, release)) if release.parse::<Release>().is_ok() => {
            path.with_file_name(format!("{test}.diff"))
        }
        _ => path.to_owned(),
    }
}

/// None if there is no such file. Git may have checked it out with other line endings.
fn stored(path: &Path) -> Result<Option<String>, LoadError> {
    if !path.exists() {
        return Ok(None);
    }
    Ok(Some(Disk.read(path)?.replace("\r\n", "\n")))
}

/// Of two tests that would share a file, the second fails and is left out.
fn snapshot_tests<'a>(
    loaded: &Loaded,
    tests: &'a mut [TestResult],
) -> Result<Vec<SnapshotTest<'a>>, InternalError> {
    let mut found: Vec<SnapshotTest<'_>> = Vec::new();
    for test in tests {
        let Some((span, text)) = test.snapshot.clone() else {
            continue;
        };
        let path = path_of(loaded, test)?;
        if let Some(other) = found.iter().find(|other| other.path == path) {
            let message = format!("two tests would share the snapshot `{}`", shown(&path));
            let clash = Diagnostic::new(Code::BadTest, test.name.span, message)
                .related(other.test.name.span, "the other one")
                .help("start their names differently");
            test.failures.push(clash);
        } else {
            found.push(SnapshotTest {
                test,
                path,
                span,
                text,
            });
        }
    }
    Ok(found)
}

/// Fails each test whose snapshot is not what it expects.
pub(super) fn compare(loaded: &Loaded, builds: &mut Builds) -> Result<(), InternalError> {
    builds
        .iter_mut()
        .try_for_each(|build| compare_one(loaded, build))
}

fn compare_one(loaded: &Loaded, build: &mut Build) -> Result<(), InternalError> {
    for SnapshotTest {
        test,
        path,
        span,
        text,
    } in snapshot_tests(loaded, &mut build.tests)?
    {
        let own = path_for(build.release, &path);
        let path = if own.exists() { own } else { path };
        let (problem, detail) = match stored(&path) {
            Ok(Some(stored)) if stored == text => continue,
            Ok(Some(stored)) if is_less_masked(&stored, &text) => {
                terminal::warn(&format!(
                    "the snapshot `{}` shows a Secret's value; `admitc test --update` masks it",
                    shown(&path)
                ));
                continue;
            }
            Ok(Some(stored)) => {
                let mut diff = terminal::unified_diff(&stored, &text, ["stored", "now"]);
                if let Some(scenario) = &test.scenario {
                    diff = scenario.secrets().mask_diff(&diff);
                }
                ("differs", diff)
            }
            Ok(None) => ("is missing", format!("it would hold:\n{text}")),
            Err(error) => ("cannot be read", error.to_string()),
        };
        let message = format!(
            "test {:?} failed: the snapshot `{}` {problem}",
            test.name.text,
            shown(&path)
        );
        let failure = Diagnostic::new(Code::TestFailed, span, message)
            .detail(detail)
            .help("if this is right, run `admitc test --update`");
        test.failures.push(failure);
    }
    Ok(())
}

/// The snapshots under the inputs that no test uses.
pub(super) fn orphans(
    loaded: &Loaded,
    inputs: &[PathBuf],
    builds: &Builds,
) -> Result<BTreeSet<PathBuf>, Stop> {
    let mut used = HashSet::new();
    for test in builds.iter().flat_map(|build| &build.tests) {
        // A test that failed may not have got as far as its snapshot.
        if test.snapshot.is_some() || !test.failures.is_empty() {
            used.insert(Disk.canonical(&path_of(loaded, test)?));
        }
    }
    let mut orphans = BTreeSet::new();
    for input in inputs {
        let folder = if input.is_dir() {
            input.clone()
        } else {
            input.with_extension(FOLDER_EXTENSION)
        };
        if !folder.is_dir() {
            continue;
        }
        for path in Disk.find(&folder, &["diff"])? {
            let is_snapshot = has_extension(folder_of(&path), &[FOLDER_EXTENSION]);
            let is_used = |path: &Path| used.contains(&Disk.canonical(path));
            if is_snapshot && !is_used(&path) && !is_used(&shared_path(&path)) {
                orphans.insert(path);
            }
        }
    }
    Ok(orphans)
}

/// What an update does to the files of the tests that ran.
#[derive(Default)]
struct Plan {
    wanted: Vec<(PathBuf, String)>,
    /// The files of releases that now agree with the shared one.
    needless: Vec<PathBuf>,
}

impl Plan {
    /// Takes one test's results, oldest first. Only a release that reads the shared file may write
    /// it, since it may hold the result of a release that did not run.
    fn add(&mut self, shared: PathBuf, results: Vec<(Release, String)>) {
        let mut readers = results.iter();
        let shared_text = match readers.find(|(release, _)| !path_for(*release, &shared).exists()) {
            Some((_, text)) => {
                self.wanted.push((shared.clone(), text.clone()));
                Some(text.clone())
            }
            // One that cannot be read stands in for no release.
            None => stored(&shared).ok().flatten(),
        };
        for (release, text) in results {
            let own = path_for(release, &shared);
            if shared_text.as_ref() != Some(&text) {
                self.wanted.push((own, text));
            } else if own.exists() {
                self.needless.push(own);
            }
        }
    }

    fn new(loaded: &Loaded, builds: &mut Builds) -> Result<Self, InternalError> {
        let mut tests: Vec<(PathBuf, Vec<(Release, String)>)> = Vec::new();
        for build in builds.iter_mut() {
            for SnapshotTest { path, text, .. } in snapshot_tests(loaded, &mut build.tests)? {
                match tests.iter_mut().find(|(shared, _)| *shared == path) {
                    Some((_, results)) => results.push((build.release, text)),
                    None => tests.push((path, vec![(build.release, text)])),
                }
            }
        }
        let mut plan = Self::default();
        for (shared, results) in tests {
            plan.add(shared, results);
        }
        Ok(plan)
    }
}

/// Writes nothing unless all else has passed.
pub(super) fn update(
    loaded: &Loaded,
    builds: &mut Builds,
    orphans: &BTreeSet<PathBuf>,
) -> Result<(), Stop> {
    let Plan { wanted, needless } = Plan::new(loaded, builds)?;
    let mut tests = builds.iter().flat_map(|build| &build.tests);
    if tests.any(|test| !test.failures.is_empty()) {
        terminal::warn("no snapshot was updated, because a test fails");
        return Ok(());
    }
    for (path, text) in wanted {
        // One that cannot be read is replaced like any other that is wrong.
        if !matches!(stored(&path), Ok(Some(stored)) if stored == text) {
            files::replace(&path, &text)?;
            terminal::tell(&format!("wrote {}\n", shown(&path)));
        }
    }
    for path in orphans.iter().chain(&needless) {
        fs::remove_file(path).map_err(|error| cannot("remove", path, &error))?;
        // This fails, as it should, while the folder holds anything else.
        let _ = fs::remove_dir(folder_of(path));
        terminal::tell(&format!("removed {}\n", shown(path)));
    }
    Ok(())
}
