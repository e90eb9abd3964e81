//! Makes all changes to a folder or none: both versions of each file are written elsewhere first,
//! so that doing and undoing a change are only renames.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use super::{FileChange, FolderLock};
use crate::cli::files::cannot;
use crate::project::folder_of;

const PREFIX: &str = ".admitc-staging";
const RANDOM_CHARS: usize = 6;
const MAX_NAME_CHARS: usize = 40;
/// No run takes this long to write its files.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);

/// Where the two versions of a file wait. None stands for no file.
struct StagedChange<'a> {
    path: &'a Path,
    old: Option<PathBuf>,
    new: Option<PathBuf>,
}

pub(super) fn apply_all_or_none(folder: &Path, changes: &[FileChange]) -> Result<(), String> {
    let staging = staging_folder(folder).map_err(|error| failed(folder, &error))?;
    let mut staged = Vec::new();
    for (index, change) in changes.iter().enumerate() {
        let stem = staging.path().join(index.to_string());
        staged.push(stage(change, &stem).map_err(|error| failed(&change.path, &error))?);
    }
    for (index, change) in staged.iter().enumerate() {
        if let Err(error) = put(change.new.as_deref(), change.path) {
            undo(staged.iter().take(index))?;
            return Err(failed(change.path, &error));
        }
    }
    Ok(())
}

fn failed(path: &Path, error: &io::Error) -> String {
    cannot("write", path, error) + "; the folder is as it was"
}

/// Goes on after a failure, to restore as much as it can.
fn undo<'a>(done: impl Iterator<Item = &'a StagedChange<'a>>) -> Result<(), String> {
    let mut result = Ok(());
    for change in done {
        if let Err(error) = put(change.old.as_deref(), change.path) {
            result = Err(cannot("restore", change.path, &error) + "; the folder is partly changed");
        }
    }
    result
}

fn put(version: Option<&Path>, path: &Path) -> io::Result<()> {
    match version {
        Some(staged) => fs::rename(staged, path),
        None => fs::remove_file(path),
    }
}

fn stage<'a>(change: &'a FileChange, stem: &Path) -> io::Result<StagedChange<'a>> {
    let path = &change.path;
    let mut staged = StagedChange {
        path,
        old: None,
        new: None,
    };
    if let Some(text) = &change.after {
        staged.new = Some(write_like(
            path,
            stem.with_extension("new"),
            text.as_bytes(),
        )?);
    }
    if let Some(bytes) = &change.before {
        staged.old = Some(write_like(path, stem.with_extension("old"), bytes)?);
    }
    Ok(staged)
}

/// With the permissions of `original`, if that exists.
fn write_like(original: &Path, path: PathBuf, content: &[u8]) -> io::Result<PathBuf> {
    let mut file = File::create(&path)?;
    if let Ok(metadata) = original.metadata() {
        file.set_permissions(metadata.permissions())?;
    }
    file.write_all(content)?;
    file.sync_data()?;
    Ok(path)
}

/// Beside the folder if files can be moved from there, so that even a killed run leaves nothing
/// partial inside.
fn staging_folder(folder: &Path) -> io::Result<TempDir> {
    let folder = folder.canonicalize()?;
    let prefix = prefix_for(&folder);
    let parent = folder_of(&folder);
    if is_same_device(parent, &folder)?
        && let Ok(beside) = create_in(parent, &prefix)
    {
        return Ok(beside);
    }
    create_in(&folder, &prefix)
}

/// The start of the names of one folder's staging folders, and of no other's beside it.
fn prefix_for(canonical: &Path) -> String {
    // The root has no name.
    let name = canonical.file_name().unwrap_or_default();
    match name.to_str() {
        Some(short) if short.chars().count() <= MAX_NAME_CHARS => format!("{PREFIX}-{short}-"),
        _ => {
            let mut hasher = DefaultHasher::new();
            name.hash(&mut hasher);
            format!("{PREFIX}-{:016x}-", hasher.finish())
        }
    }
}

fn create_in(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix(prefix)
        .rand_bytes(RANDOM_CHARS)
        .tempdir_in(parent)
}

/// What killed runs have left. It does no harm, so a failure here is none of this run.
pub(super) fn remove_leftovers(folder: &Path, lock: &FolderLock) {
    let Ok(folder) = folder.canonicalize() else {
        return;
    };
    let prefix = prefix_for(&folder);
    let places = [folder_of(&folder), &folder].map(fs::read_dir);
    for entry in places.into_iter().flatten().flatten().flatten() {
        let name = entry.file_name();
        let random = name.to_str().and_then(|name| name.strip_prefix(&prefix));
        // Without the lock, it may belong to a run that is going on.
        if random.is_some_and(|random| random.len() == RANDOM_CHARS)
            && (lock.is_held() || is_abandoned(&entry))
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

fn is_abandoned(staging: &fs::DirEntry) -> bool {
    let modified = staging.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
}

#[cfg(unix)]
fn is_same_device(one: &Path, other: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    Ok(one.metadata()?.dev() == other.metadata()?.dev())
}

#[cfg(not(unix))]
fn is_same_device(_: &Path, _: &Path) -> io::Result<bool> {
    Ok(true)
}
