//! What `compile --format static` does besides writing files: it makes sure that a server can start
//! on the folders, and prints the configuration that points at them.

use std::path::Path;

use super::files::{Disk, cannot};
use super::load::Loaded;
use super::out_folder::FolderUpdate;
use super::{Status, Stop, terminal};
use crate::diagnostic::{Diagnostic, Sources};
use crate::kubernetes::{Gate, Release, StaticFolder, admission_configuration};
use crate::object::to_yaml;
use crate::project::{SourceProvider, check_static_folder, has_extension, shown};

/// A server that cannot load the folders would refuse to start, or run without the policies.
pub(super) fn check_target(release: Release) -> Result<(), String> {
    let gate = Gate::ManifestBasedAdmissionControlConfig;
    if release.enables(gate) {
        return Ok(());
    }
    let name = gate.name();
    let newest = Release::NEWEST;
    Err(if gate.exists_in(release) {
        format!(
            "Kubernetes {release} loads static manifests only with the gate {name} on; give \
             `--feature-gates {name}=true` if your servers have that, or `--kubernetes {newest}`"
        )
    } else {
        format!(
            "Kubernetes {release} cannot load static manifests; choose another format, or give \
             `--kubernetes {newest}`"
        )
    })
}

/// The generated files count too, since a project's own template may have added to them.
pub(super) fn check_folders(update: &FolderUpdate<'_>, loaded: &Loaded) -> Result<(), Stop> {
    let mut sources = Sources::default();
    let catalog = &loaded.project.catalog;
    let mut findings = Vec::new();
    for folder in StaticFolder::ALL {
        let mut files = Vec::new();
        for (path, generated) in update.result_in(folder.name())? {
            if has_extension(&path, StaticFolder::EXTENSIONS) {
                let text = match generated {
                    Some(text) => text.to_owned(),
                    None => Disk.read(&path)?,
                };
                files.push(sources.add(shown(&path), text));
            }
        }
        findings.extend(check_static_folder(folder, &files, &sources, catalog));
    }
    for found in &findings {
        terminal::tell(&found.render(&sources));
    }
    if findings.iter().any(Diagnostic::is_error) {
        terminal::error("an API server would not start on these folders, so nothing was written");
    } else if loaded.config.deny_warnings && !findings.is_empty() {
        terminal::error("warnings are denied, so nothing was written");
    } else {
        return Ok(());
    }
    Err(Stop::Reported(Status::Finding))
}

/// Without a path on the node, the server finds the folders where they are written.
pub(super) fn configuration(out: &Path, on_node: Option<&String>) -> Result<String, String> {
    let parent = match on_node {
        Some(on_node) => on_node.clone(),
        None => std::path::absolute(out)
            .map_err(|error| cannot("find", out, &error))?
            .into_os_string()
            .into_string()
            .map_err(|_| "the path of `--out` is not UTF-8; give `--static-dir`")?,
    };
    Ok(to_yaml(&admission_configuration(&parent)))
}
