//! `admitc fmt`.

use super::arguments::Fmt;
use super::files::{self, Input};
use super::{Status, Stop, terminal};
use crate::diagnostic::Sources;
use crate::format::format;
use crate::project::RULE_EXTENSIONS;

pub(super) fn run(arguments: &Fmt) -> Result<Status, Stop> {
    let inputs = Input::find_all(&arguments.paths, RULE_EXTENSIONS)?;
    if inputs.is_empty() {
        return Err("there are no rule files (*.admit) to format".into());
    }
    let mut sources = Sources::default();
    let mut results = Vec::new();
    let mut status = Status::Fine;
    for input in inputs {
        let file = sources.add(input.name(), input.read()?);
        match format(file, sources.text(file)) {
            Ok(formatted) => results.push((input, file, formatted)),
            Err(errors) => {
                for error in errors {
                    terminal::tell(&error.render(&sources));
                }
                status = Status::Finding;
            }
        }
    }
    // A run with a mistake in any file changes none.
    let may_write = status == Status::Fine;
    for (input, file, formatted) in results {
        let name = sources.name(file);
        let original = sources.text(file);
        let differs = original != formatted;
        match input {
            _ if arguments.check && differs => {
                let diff = terminal::unified_diff(original, &formatted, [name, name]);
                terminal::print_styled(terminal::coloured_diff(&diff, ""))?;
                status = Status::Finding;
            }
            _ if arguments.check => {}
            Input::Stdin => terminal::print(&formatted)?,
            Input::File(path) if differs && may_write => {
                files::replace(&path, &formatted)?;
                terminal::tell(&format!("formatted {name}\n"));
            }
            Input::File(_) => {}
        }
    }
    Ok(status)
}
