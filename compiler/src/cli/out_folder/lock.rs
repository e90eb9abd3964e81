//! Lets the runs that write to one folder take turns.
//!
//! The lock is on the folder itself, so it needs no file, and the system frees it when a run is
//! killed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use crate::cli::terminal;
use crate::project::shown;

/// Empty where folders cannot be locked, as on Windows and on some network drives.
pub(super) struct FolderLock(Option<File>);

#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

impl FolderLock {
    /// A folder that is not there needs no lock.
    pub(super) fn for_reading(folder: &Path) -> Self {
        Self(wait_for(folder, Access::Read).ok())
    }

    /// Creates the folder if it is not there.
    pub(super) fn for_writing(folder: &Path) -> io::Result<Self> {
        loop {
            fs::create_dir_all(folder)?;
            // A run that fails removes the folder that it made, perhaps while this one waits.
            match wait_for(folder, Access::Write) {
                Ok(locked) if is_at(&locked, folder)? => return Ok(Self(Some(locked))),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Ok(Self(None)),
                _ => {}
            }
        }
    }

    pub(super) fn is_held(&self) -> bool {
        self.0.is_some()
    }
}

fn wait_for(folder: &Path, access: Access) -> io::Result<File> {
    let file = File::open(folder)?;
    let attempt = match access {
        Access::Read => file.try_lock_shared(),
        Access::Write => file.try_lock(),
    };
    match attempt {
        Ok(()) => return Ok(file),
        Err(TryLockError::Error(error)) => return Err(error),
        Err(TryLockError::WouldBlock) => {}
    }
    let name = terminal::plain(&shown(folder));
    terminal::tell(&format!(
        "waiting for another process that has locked `{name}`\n"
    ));
    match access {
        Access::Read => file.lock_shared()?,
        Access::Write => file.lock()?,
    }
    Ok(file)
}

#[cfg(unix)]
fn is_at(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    let open = file.metadata()?;
    match path.metadata() {
        Ok(named) => Ok(named.dev() == open.dev() && named.ino() == open.ino()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

#[cfg(not(unix))]
fn is_at(_: &File, path: &Path) -> io::Result<bool> {
    path.try_exists()
}
