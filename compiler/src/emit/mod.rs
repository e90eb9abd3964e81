//! Plans to Kubernetes objects, and those to the files that a pipeline consumes.

mod argocd;
mod files;
mod helm;
mod kustomize;
mod matching;
mod objects;
mod static_manifests;
mod templates;

pub(crate) use argocd::ignore_differences;
pub(crate) use files::{Emitted, Format, files, is_generated, stream};
pub(crate) use kustomize::{KUSTOMIZATION, NAME_REFERENCES, lists_name_references};
pub(crate) use objects::{Conventions, SourceNames, name_of_part, objects};
pub(crate) use static_manifests::{FOLDER_NOTE, is_static_output};
pub(crate) use templates::{OVERRIDABLE, Templates};
