//! `admitc init`.

use std::path::Path;

use super::{Status, Stop, files, terminal};
use crate::project::shown;

const FILES: [(&str, &str); 2] = [
    (
        "admitc.toml",
        include_str!("../../../templates/init/admitc.toml"),
    ),
    (
        "policies/team-label.admit",
        include_str!("../../../templates/init/team-label.admit"),
    ),
];

pub(super) fn run(folder: &Path) -> Result<Status, Stop> {
    if let Some(path) = FILES
        .iter()
        .map(|(name, _)| folder.join(name))
        .find(|path| path.symlink_metadata().is_ok())
    {
        return Err(format!("`{}` already exists, so nothing was written", shown(&path)).into());
    }
    // The file that marks a project comes last, so that a failed run can be repeated.
    for (name, text) in FILES.iter().rev() {
        files::replace(&folder.join(name), text)?;
        terminal::tell(&format!("wrote {}\n", shown(&folder.join(name))));
    }
    terminal::tell(
        "next: `admitc test` runs the tests, and `admitc compile` prints the policies\n",
    );
    Ok(Status::Fine)
}
