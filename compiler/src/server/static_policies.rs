//! Puts static policies into the folders that the server reads, and waits until it has reloaded.

use std::io;
use std::path::Path;
use std::time::Instant;

use super::policies::markers;
use super::{Server, wait};
use crate::admission::is_policy_object;
use crate::kubernetes::{
    Gate, POLICY_API_V1, Release, STATIC_SUFFIX, StaticFolder, admission_configuration,
    has_static_name,
};
use crate::object::{Value, object, to_yaml};

pub(super) const CONFIGURATION_FILE: &str = "admission.yaml";
/// If it misses a change of its folders, the server reads them again after a minute.
const RELOAD_SECONDS: u64 = 70;

/// Makes the empty folders in `parent`, and the configuration that points at them.
pub(super) fn prepare(parent: &Path) -> io::Result<()> {
    for folder in StaticFolder::ALL {
        std::fs::create_dir(parent.join(folder.name()))?;
    }
    let absolute = std::path::absolute(parent)?;
    let path = absolute.to_str().ok_or(io::ErrorKind::InvalidFilename)?;
    let configuration = to_yaml(&admission_configuration(path));
    std::fs::write(parent.join(CONFIGURATION_FILE), configuration)
}

fn write(parent: &Path, folder: StaticFolder, objects: &[Value]) -> io::Result<()> {
    let own = objects.iter().filter(|object| folder.takes(object));
    let items: Value = own.cloned().collect();
    let list = object! { "apiVersion" => "v1", "kind" => "List", "items" => items };
    // The server must not read half a file.
    let staged = parent.join("staged");
    std::fs::write(&staged, to_yaml(&list))?;
    std::fs::rename(staged, parent.join(folder.name()).join("policies.yaml"))
}

impl Server {
    pub(super) fn is_static(&self, object: &Value) -> bool {
        self.loads_static && is_policy_object(object) && has_static_name(object)
    }

    pub(super) fn can_load_static(&self) -> Result<(), String> {
        let release = self.release;
        if release.enables(Gate::ManifestBasedAdmissionControlConfig) {
            return Ok(());
        }
        Err(format!(
            "the server is Kubernetes {release}, which cannot load static policies; set \
             KUBEBUILDER_ASSETS to a folder with kube-apiserver {}",
            Release::NEWEST
        ))
    }

    /// Replaces the static policies with those among the objects.
    pub(super) fn install_static(&mut self, objects: &[Value]) -> Result<(), String> {
        let mut wanted: Vec<Value> = objects.to_vec();
        wanted.retain(|object| self.is_static(object));
        if wanted.is_empty() && !self.has_static_policies {
            return Ok(());
        }
        self.has_static_policies = !wanted.is_empty();
        let marker = self.next_marker() + STATIC_SUFFIX;
        for mut object in markers(&marker, &Value::Null) {
            object.set("apiVersion", POLICY_API_V1);
            wanted.push(object);
        }
        for folder in StaticFolder::ALL {
            write(self.processes.folder(), folder, &wanted)
                .map_err(|error| format!("cannot write the static policies: {error}"))?;
        }
        let started = Instant::now();
        if !wait(RELOAD_SECONDS, || self.is_live(&marker, started)) {
            return Err(format!(
                "the server does not load the static policies. Its log ends:\n{}",
                self.processes.log_end()
            ));
        }
        Ok(())
    }
}
