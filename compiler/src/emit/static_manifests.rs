//! Lays policies out as the two folders that an API server reads from its disk.
//!
//! A policy and its bindings share a file, so a server that reloads while files are replaced never
//! sees one without the other.

use std::collections::BTreeMap;

use super::files::{Emitted, MARK};
use super::{Templates, is_generated};
use crate::kubernetes::{STATIC_SUFFIX, StaticFolder};
use crate::object::Value;

/// The server does not start without both folders, and Git keeps no empty one. It does not read
/// this file, whereas it refuses YAML that has only a comment.
pub(crate) const FOLDER_NOTE: &str = "admitc.txt";

/// Whether it is a file of this format, and not the output of a run in another.
pub(crate) fn is_static_output(text: &str) -> bool {
    is_generated(text) && text.contains(STATIC_SUFFIX)
}

pub(super) fn files(
    policies: &[Emitted<'_>],
    templates: &Templates,
) -> Result<BTreeMap<String, String>, String> {
    let mut files = BTreeMap::new();
    for folder in StaticFolder::ALL {
        files.insert(format!("{}/{FOLDER_NOTE}", folder.name()), note(folder));
        for policy in policies {
            let own = policy.objects.iter().filter(|object| folder.takes(object));
            let objects: Vec<Value> = own.cloned().collect();
            if objects.is_empty() {
                continue;
            }
            let half = Emitted {
                objects: &objects,
                ..*policy
            };
            // With the suffix, a valid name could be too long for a file.
            let stem = policy.name.strip_suffix(STATIC_SUFFIX);
            let path = format!("{}/{}.yaml", folder.name(), stem.unwrap_or(policy.name));
            files.insert(path, half.plain(templates)?);
        }
    }
    Ok(files)
}

fn note(folder: StaticFolder) -> String {
    format!(
        "{MARK}. Do not edit.\n\
         The API server reads each YAML and JSON file here. It does not start without this\n\
         folder, or if a file holds anything but {} objects and\n\
         their bindings, with names that end in {STATIC_SUFFIX}.\n",
        folder.policy_kind()
    )
}
