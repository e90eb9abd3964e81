//! `admitc fmt`.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::{Status, Stop, files, terminal};
use crate::diagnostic::Sources;
use crate::format::format;
use crate::object::decode_text;

fn standard_input() -> Result<String, String> {
    let mut bytes = Vec::new();
    std::io::stdin()
        .take(64 << 20)
        .read_to_end(&mut bytes)
        .map_err(|error| files::cannot("read", Path::new("<stdin>"), &error))?;
    decode_text(bytes).map_err(|error| format!("<stdin>:{}: {}", error.line, error.message))
}

pub(super) fn read(path: &Path) -> Result<(String, String), String> {
    if path == Path::new("-") {
        Ok(("<stdin>".to_owned(), standard_input()?))
    } else {
        Ok((files::shown(path), files::read(path)?))
    }
}

pub(super) fn run(paths: &[PathBuf], check: bool) -> Result<Status, Stop> {
    let (mut sources, mut changes, mut status) = (Sources::default(), Vec::new(), Status::Fine);
    let paths = files::find_all(paths, files::RULES)?;
    if paths.is_empty() {
        return Err("there are no rule files (*.admit) to format"
            .to_owned()
            .into());
    }
    for path in paths {
        let (name, text) = read(&path)?;
        let file = sources.add(name, text);
        match format(file, sources.text(file)) {
            Ok(formatted) => changes.push((path, file, formatted)),
            Err(errors) => {
                errors
                    .iter()
                    .for_each(|error| terminal::tell(&error.render(&sources)));
                status = Status::Finding;
            }
        }
    }
    let has_errors = status != Status::Fine;
    for (path, file, formatted) in changes {
        let (name, original) = (sources.name(file), sources.text(file));
        if check && original != formatted {
            terminal::print_styled(terminal::coloured_diff(
                &similar::TextDiff::from_lines(original, &formatted)
                    .unified_diff()
                    .header(name, name)
                    .to_string(),
                "",
            ))?;
            status = Status::Finding;
        } else if !check && path == Path::new("-") {
            terminal::print(&formatted)?;
        } else if !check && !has_errors && original != formatted {
            files::replace(&path, &formatted)?;
            terminal::tell(&format!("formatted {name}\n"));
        }
    }
    Ok(status)
}
