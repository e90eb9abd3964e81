//! The disk: finds, reads and replaces files.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::object::decode_text;
use crate::project::{LoadError, SourceProvider, folder_of, has_extension, shown};

/// For files that are read whole: rules, policies, schemas and samples.
const MAX_FILE_BYTES: u64 = 64 << 20;
const STDIN_NAME: &str = "<stdin>";

pub(super) struct Disk;

impl SourceProvider for Disk {
    /// A path that leads to no file, or to a pipe, stands for itself.
    fn canonical(&self, path: &Path) -> PathBuf {
        path.canonicalize().unwrap_or_else(|_| path.to_owned())
    }

    /// Hidden files and folders are left out.
    fn find(&self, path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, LoadError> {
        let metadata = path.metadata().map_err(|error| unreadable(path, &error))?;
        if !metadata.is_dir() {
            return Ok(vec![path.to_owned()]);
        }
        let entries = WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.depth() == 0 || !is_hidden(entry.path()));
        let mut found = Vec::new();
        for entry in entries {
            match entry {
                Ok(entry) => {
                    if entry.file_type().is_file() && has_extension(entry.path(), extensions) {
                        found.push(entry.into_path());
                    }
                }
                Err(error) => pass_over(&error, path, extensions)?,
            }
        }
        Ok(found)
    }

    fn read(&self, path: &Path) -> Result<String, LoadError> {
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        read_whole(file, path)
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Fails unless what could not be visited in the folder is of no interest.
fn pass_over(error: &walkdir::Error, folder: &Path, extensions: &[&str]) -> Result<(), LoadError> {
    let path = error.path().unwrap_or(folder);
    match error.io_error() {
        _ if is_hidden(path) => Ok(()),
        // A dangling link matters only if it was meant as an input.
        Some(cause)
            if cause.kind() == io::ErrorKind::NotFound && !has_extension(path, extensions) =>
        {
            Ok(())
        }
        Some(cause) => Err(unreadable(path, cause)),
        None => Err(LoadError::LinkLoop { path: path.into() }),
    }
}

fn read_whole(reader: impl Read, path: &Path) -> Result<String, LoadError> {
    let mut bytes = Vec::new();
    reader
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .map_err(|error| unreadable(path, &error))?;
    let path = path.to_owned();
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let limit_bytes = MAX_FILE_BYTES;
        return Err(LoadError::TooLarge { path, limit_bytes });
    }
    decode_text(&bytes).map_err(|error| LoadError::BadEncoding { path, error })
}

/// The system's words, without the error's number.
fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    match text.split_once(" (os error") {
        Some((words, _)) => words.to_owned(),
        None => text,
    }
}

fn unreadable(path: &Path, error: &io::Error) -> LoadError {
    LoadError::Unreadable {
        path: path.to_owned(),
        reason: reason(error),
    }
}

pub(super) fn cannot(verb: &str, path: &Path, error: &io::Error) -> String {
    format!("cannot {verb} `{}`: {}", shown(path), reason(error))
}

/// What a command reads from.
pub(super) enum Input {
    Stdin,
    File(PathBuf),
}

impl Input {
    /// `-` is standard input.
    pub(super) fn at(path: &Path) -> Self {
        if path == Path::new("-") {
            Self::Stdin
        } else {
            Self::File(path.to_owned())
        }
    }

    /// With each folder's files in its place.
    pub(super) fn find_all(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<Self>, LoadError> {
        let mut inputs = Vec::new();
        for path in paths {
            match Self::at(path) {
                Self::Stdin => inputs.push(Self::Stdin),
                Self::File(path) => {
                    inputs.extend(Disk.find(&path, extensions)?.into_iter().map(Self::File));
                }
            }
        }
        Ok(inputs)
    }

    pub(super) fn name(&self) -> String {
        match self {
            Self::Stdin => STDIN_NAME.to_owned(),
            Self::File(path) => shown(path),
        }
    }

    pub(super) fn read(&self) -> Result<String, LoadError> {
        match self {
            Self::Stdin => read_whole(io::stdin(), Path::new(STDIN_NAME)),
            Self::File(path) => Disk.read(path),
        }
    }

    /// For a stream, which has no limit on its size.
    pub(super) fn open(&self) -> Result<Box<dyn Read + Send>, LoadError> {
        match self {
            Self::Stdin => Ok(Box::new(io::stdin())),
            Self::File(path) => match File::open(path) {
                Ok(file) => Ok(Box::new(file)),
                Err(error) => Err(unreadable(path, &error)),
            },
        }
    }
}

/// Replaces a file whole or not at all. A link stays a link, and permissions are kept.
pub(super) fn replace(path: &Path, text: &str) -> Result<(), String> {
    write_atomically(&Disk.canonical(path), text).map_err(|error| cannot("write", path, &error))
}

fn write_atomically(path: &Path, text: &str) -> io::Result<()> {
    let permissions = match path.metadata() {
        // A device or a pipe, such as /dev/stdout, can only be written to.
        Ok(existing) if !existing.is_file() => return fs::write(path, text),
        Ok(existing) => Some(existing.permissions()),
        Err(_) => None,
    };
    let folder = folder_of(path);
    fs::create_dir_all(folder)?;
    // Made by hand, since a temporary file would be readable by its owner only.
    let mut staged = tempfile::Builder::new()
        .prefix(".admitc")
        .make_in(folder, |path| File::create_new(path))?;
    staged.write_all(text.as_bytes())?;
    if let Some(permissions) = permissions {
        staged.as_file().set_permissions(permissions)?;
    }
    staged.as_file().sync_all()?;
    staged.persist(path)?;
    Ok(())
}
