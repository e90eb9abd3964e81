//! Finds, reads and replaces files.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Component, Path, PathBuf};

use crate::object::decode_text;

/// For files that are read whole: rules, policies, schemas and samples.
const MAX_FILE_BYTES: u64 = 64 << 20;
pub(super) const RULES: &[&str] = &["admit"];
pub(super) const OBJECTS: &[&str] = &["yaml", "yml", "json", "jsonl"];

pub(super) fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| {
        extensions
            .iter()
            .any(|wanted| own.eq_ignore_ascii_case(wanted))
    })
}

/// Without the `./` steps that joining paths leaves.
pub(super) fn shown(path: &Path) -> String {
    let tidy: PathBuf = path
        .components()
        .filter(|step| *step != Component::CurDir)
        .collect();
    if tidy.as_os_str().is_empty() {
        ".".to_owned()
    } else {
        tidy.display().to_string()
    }
}

pub(super) fn cannot(verb: &str, path: &Path, error: &io::Error) -> String {
    let reason = error.to_string();
    format!(
        "cannot {verb} `{}`: {}",
        shown(path),
        reason.split(" (os error").next().unwrap_or_default()
    )
}

/// The file itself, or the files under the folder that have one of the extensions, by name. Hidden ones are left out.
pub(super) fn find(path: &Path, extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    if !path
        .metadata()
        .map_err(|error| cannot("read", path, &error))?
        .is_dir()
    {
        return Ok(vec![path.to_owned()]);
    }
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(path)
        .follow_links(true)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(is_visible)
    {
        match entry {
            Ok(entry) => found.extend(
                (entry.file_type().is_file() && has_extension(entry.path(), extensions))
                    .then(|| entry.into_path()),
            ),
            Err(error) => {
                let at = error.path().unwrap_or(path);
                let is_hidden = at
                    .file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
                match error.io_error() {
                    _ if is_hidden => {}
                    // A dangling link matters only if it was meant as an input.
                    Some(cause)
                        if cause.kind() == io::ErrorKind::NotFound
                            && !has_extension(at, extensions) => {}
                    Some(cause) => return Err(cannot("read", at, cause)),
                    None => {
                        return Err(format!(
                            "`{}` is a link to a folder that holds it",
                            shown(at)
                        ));
                    }
                }
            }
        }
    }
    Ok(found)
}

/// As [`find`], with `-` for standard input left as it is.
pub(super) fn find_all(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<PathBuf>, String> {
    let found = paths.iter().map(|path| {
        if path == Path::new("-") {
            Ok(vec![path.clone()])
        } else {
            find(path, extensions)
        }
    });
    Ok(found.collect::<Result<Vec<_>, _>>()?.concat())
}

pub(super) fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| cannot("read", path, &error))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "`{}` is larger than the limit of {} MB",
            shown(path),
            MAX_FILE_BYTES >> 20
        ));
    }
    decode_text(bytes).map_err(|error| {
        format!(
            "{}:{}: {}; save the file as UTF-8",
            shown(path),
            error.line,
            error.message
        )
    })
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .unwrap_or(Path::new("."))
}

/// Replaces a file whole or not at all. A link stays a link, and permissions are kept.
pub(super) fn replace(path: &Path, text: &str) -> Result<(), String> {
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let write = || {
        let existing = target.metadata().ok();
        if existing
            .as_ref()
            .is_some_and(|existing| !existing.is_file())
        {
            return std::fs::write(&target, text);
        }
        std::fs::create_dir_all(folder_of(&target))?;
        let mut staged = tempfile::Builder::new()
            .prefix(".admitc")
            .make_in(folder_of(&target), |path| File::create_new(path))?;
        staged.write_all(text.as_bytes())?;
        existing
            .into_iter()
            .try_for_each(|existing| staged.as_file().set_permissions(existing.permissions()))?;
        staged.as_file().sync_all()?;
        staged
            .persist(&target)
            .map(drop)
            .map_err(|error| error.error)
    };
    write().map_err(|error| cannot("write", path, &error))
}
