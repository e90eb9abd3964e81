//! The objects that are already in the cluster: namespaces, params, RBAC and what the built-in
//! plugins read.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use super::rbac::Rbac;
use super::{Request, RequestOptions, prepare, stored_form};
use crate::kubernetes::Catalog;
use crate::object::{EncodedValues, Str, Value, object};

/// Namespace, then name.
type Objects = BTreeMap<Str, BTreeMap<Str, Value>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    /// By kind, then by API group.
    objects: BTreeMap<Str, BTreeMap<Str, Objects>>,
    rbac: OnceLock<Arc<Rbac>>,
    secret_values: OnceLock<Arc<EncodedValues>>,
}

impl Context {
    /// Stores the object as the server would. It replaces an earlier one of the same name.
    pub(crate) fn add(
        &mut self,
        catalog: &Catalog,
        object: Value,
        default_namespace: Option<&str>,
    ) -> Result<(), String> {
        let options = RequestOptions {
            namespace: default_namespace.map(Str::from),
            ..RequestOptions::default()
        };
        let request = Request::new(catalog, object, &options)?;
        let resource = &request.resource;
        if request.name.is_empty() {
            return Err(format!("the {} has no `metadata.name`", resource.kind));
        }
        let decoded = stored_form(&request.placed(&request.object), resource, catalog.release)?;
        let mut stored = prepare::as_stored(resource, decoded, catalog.release);
        // The server's caches of built-in kinds hold typed objects, which do not say their type.
        if resource.is_builtin() {
            stored.remove("apiVersion");
            stored.remove("kind");
        }
        let of_kind = self
            .objects
            .entry(resource.kind.clone())
            .or_default()
            .entry(resource.group.clone())
            .or_default();
        of_kind
            .entry(request.namespace)
            .or_default()
            .insert(request.name, stored);
        self.rbac = OnceLock::new();
        self.secret_values = OnceLock::new();
        Ok(())
    }

    /// Every object as it is stored, with its API group and kind.
    pub(crate) fn stored(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        let groups = self.objects.iter().flat_map(|(kind, groups)| {
            groups
                .iter()
                .map(move |(group, objects)| (group, kind, objects))
        });
        groups.flat_map(|(group, kind, objects)| {
            objects
                .values()
                .flat_map(BTreeMap::values)
                .map(|object| (group.as_str(), kind.as_str(), object))
        })
    }

    pub(super) fn has_kind(&self, group: &str, kind: &str) -> bool {
        self.of_kind(group, kind).is_some()
    }

    fn of_kind(&self, group: &str, kind: &str) -> Option<&Objects> {
        self.objects.get(kind)?.get(group)
    }

    pub(super) fn get(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Option<&Value> {
        self.of_kind(group, kind)?.get(namespace)?.get(name)
    }

    pub(super) fn list(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
    ) -> impl Iterator<Item = &Value> + use<'_> {
        self.of_kind(group, kind)
            .and_then(|objects| objects.get(namespace))
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub(super) fn everywhere(
        &self,
        group: &str,
        kind: &str,
    ) -> impl Iterator<Item = &Value> + use<'_> {
        self.of_kind(group, kind)
            .into_iter()
            .flat_map(BTreeMap::values)
            .flat_map(BTreeMap::values)
    }

    /// A namespace that was not given exists all the same, with only its name label.
    pub(crate) fn namespace(&self, name: &str) -> Value {
        if let Some(given) = self.get("", "Namespace", "", name) {
            return given.clone();
        }
        let labels = object! { "kubernetes.io/metadata.name" => name };
        let mut metadata = object! { "name" => name, "labels" => labels };
        prepare::identify(&mut metadata);
        object! {
            "metadata" => metadata,
            "spec" => object! { "finalizers" => Value::from_iter(["kubernetes"]) },
            "status" => object! { "phase" => "Active" },
        }
    }

    /// What a policy with Secrets for params could copy into an object or a message.
    pub(crate) fn secret_values(&self) -> Arc<EncodedValues> {
        let values = self.secret_values.get_or_init(|| {
            let secrets: Vec<&Value> = self.everywhere("", "Secret").collect();
            Arc::new(EncodedValues::of_params(&secrets))
        });
        Arc::clone(values)
    }

    pub(super) fn rbac(&self) -> Arc<Rbac> {
        self.rbac.get_or_init(|| Arc::new(Rbac::new(self))).clone()
    }
}
