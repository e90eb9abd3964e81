//! The resources that a cluster serves: the built-in ones of one release, and those of its CRDs.

use std::sync::Arc;

use super::builtin::BUILTIN_RESOURCES;
use super::{Availability, Release, Resource, crd};
use crate::object::Value;

#[derive(Clone, Debug)]
pub(crate) struct Catalog {
    pub(crate) release: Release,
    custom: Vec<Arc<Resource>>,
    /// The CRDs that the custom resources come from.
    pub(crate) definitions: Vec<Value>,
}

impl Catalog {
    pub(crate) fn new(release: Release) -> Self {
        Self {
            release,
            custom: Vec::new(),
            definitions: Vec::new(),
        }
    }

    pub(crate) fn is_crd(object: &Value) -> bool {
        object.field("kind").text() == "CustomResourceDefinition"
            && object
                .field("apiVersion")
                .text()
                .starts_with("apiextensions.k8s.io/")
    }

    /// A later CRD for a resource replaces an earlier one.
    pub(crate) fn add_crd(&mut self, crd: &Value) -> Result<(), String> {
        let resources = crd::resources(crd)?;
        self.custom.retain(|known| {
            !resources
                .iter()
                .any(|new| new.group == known.group && new.plural == known.plural)
        });
        self.custom.extend(resources.into_iter().map(Arc::new));
        self.definitions.retain(|known| !has_same_name(known, crd));
        self.definitions.push(crd.clone());
        Ok(())
    }

    /// Takes over the CRDs of `other` that this catalog lacks.
    pub(crate) fn extend(&mut self, other: &Catalog) {
        for crd in &other.definitions {
            if !self
                .definitions
                .iter()
                .any(|known| has_same_name(known, crd))
            {
                self.definitions.push(crd.clone());
            }
        }
        for resource in &other.custom {
            if !self
                .custom
                .iter()
                .any(|known| known.is_same_endpoint(resource))
            {
                self.custom.push(resource.clone());
            }
        }
    }

    /// Of two versions of a built-in resource, the later comes first.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        BUILTIN_RESOURCES
            .iter()
            .rev()
            .filter(|resource| self.release.is_within(resource.lifetime))
            .chain(&self.custom)
    }

    /// The resources that are not subresources.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.resources()
            .filter(|resource| resource.subresource.is_empty())
    }

    pub(crate) fn by_kind(&self, api_version: &str, kind: &str) -> Option<&Arc<Resource>> {
        self.kinds()
            .find(|resource| resource.kind == kind && resource.api_version == api_version)
    }

    pub(crate) fn subresources<'a>(
        &'a self,
        parent: &'a Resource,
    ) -> impl Iterator<Item = &'a Arc<Resource>> {
        self.resources().filter(|resource| {
            !resource.subresource.is_empty()
                && resource.plural == parent.plural
                && resource.group == parent.group
                && resource.version == parent.version
        })
    }

    pub(crate) fn subresource(&self, parent: &Resource, name: &str) -> Option<Arc<Resource>> {
        self.subresources(parent)
            .find(|resource| resource.subresource == name)
            .cloned()
    }

    /// The first release with a built-in kind that this catalog's release lacks.
    pub(crate) fn arrives_in(&self, kind: &str) -> Option<Release> {
        let mut named = BUILTIN_RESOURCES
            .iter()
            .filter(|resource| resource.kind == kind);
        named.find_map(
            |resource| match self.release.availability(resource.lifetime) {
                Availability::ArrivesIn(release) => Some(release),
                _ => None,
            },
        )
    }
}

fn has_same_name(a: &Value, b: &Value) -> bool {
    a.at("metadata.name") == b.at("metadata.name")
}
