//! Finds the resources that a kind's name stands for.

use std::sync::Arc;

use super::Checker;
use crate::diagnostic::{Code, did_you_mean};
use crate::kubernetes::{Field, OBJECT_META, Resource, Shape, Struct, StructRef, builtin_schema};
use crate::object::Str;
use crate::syntax::KindName;

const WORKLOADS: [(&str, &str); 6] = [
    ("v1", "Pod"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "StatefulSet"),
    ("apps/v1", "DaemonSet"),
    ("batch/v1", "Job"),
    ("batch/v1", "CronJob"),
];

/// What `*` matches: any object, of which only the type and metadata are known.
fn any_resource() -> Resource {
    let always = |name: &str, schema: crate::kubernetes::Schema| Field {
        fill: Some(schema.zero()),
        ..Field::new(name, schema)
    };
    let fields = vec![
        always("apiVersion", Shape::String.into()),
        always("kind", Shape::String.into()),
        always("metadata", builtin_schema(OBJECT_META)),
    ];
    let mut resource = Resource::unknown("*/*", "*", false);
    resource.plural = "*".into();
    resource.schema = Shape::Struct(StructRef::Custom(Arc::new(Struct::new("*", fields)))).into();
    resource
}

impl Checker<'_> {
    /// Every served version, unless one is named. Empty after an error.
    pub(crate) fn resources(&mut self, kind: &KindName) -> Vec<Arc<Resource>> {
        let (catalog, span) = (self.catalog, kind.name.span);
        self.notice(span, |_| super::CursorContext::Kind);
        let (name, subresource) = kind
            .name
            .text
            .split_once('/')
            .unwrap_or((&kind.name.text, ""));
        let version = kind.api_version.as_ref().map(|version| &version.text);
        let named = || catalog.kinds().filter(|resource| resource.kind == name);
        let mut found: Vec<Arc<Resource>> = match (name, version) {
            ("*", None) => return vec![Arc::new(any_resource())],
            ("workloads", None) if subresource.is_empty() => WORKLOADS
                .iter()
                .filter_map(|(version, kind)| catalog.by_kind(version, kind).cloned())
                .collect(),
            _ => named()
                .filter(|resource| version.is_none_or(|version| resource.api_version == *version))
                .cloned()
                .collect(),
        };
        found.sort_by_key(|resource| {
            if name == "workloads" {
                Str::default()
            } else {
                resource.api_version.clone()
            }
        });
        let versions = || {
            named()
                .map(|resource| format!("`\"{}\" {name}`", resource.api_version))
                .collect::<Vec<_>>()
                .join(" or ")
        };
        let (message, help) = match found.first() {
            Some(first)
                if name != "workloads" && found.iter().any(|other| other.group != first.group) =>
            {
                (
                    format!("several API groups have a `{name}`"),
                    format!("write {}", versions()),
                )
            }
            Some(_) if subresource.is_empty() => return found,
            Some(first) => {
                let subresources: Vec<_> = found
                    .iter()
                    .filter_map(|parent| catalog.subresource(parent, subresource))
                    .collect();
                if !subresources.is_empty() {
                    return subresources;
                }
                let names: Vec<&str> = catalog
                    .subresources(first)
                    .map(|resource| resource.subresource.as_str())
                    .collect();
                let all = if names.is_empty() {
                    "it has none".to_owned()
                } else {
                    format!("it has {}", names.join(", "))
                };
                (
                    format!("`{name}` has no subresource `{subresource}`"),
                    did_you_mean(subresource, names).unwrap_or(all),
                )
            }
            None if named().next().is_some() => (
                format!("`{name}` is not served in that version"),
                format!("write {}", versions()),
            ),
            None => {
                let by_plural = catalog
                    .kinds()
                    .find(|resource| resource.plural == name)
                    .map(|resource| format!("did you mean `{}`?", resource.kind));
                let later = catalog
                    .arrives_in(name)
                    .map(|minor| format!("it arrives in Kubernetes {minor}; see `--kubernetes`"));
                let similar = did_you_mean(
                    name,
                    catalog
                        .kinds()
                        .map(|resource| resource.kind.as_str())
                        .chain(["workloads"]),
                );
                let help = by_plural.or(later).or(similar).unwrap_or(
                    "for a custom resource, name its CRD with `schema \"crd.yaml\"`".to_owned(),
                );
                (format!("there is no kind `{name}`"), help)
            }
        };
        self.refuse(Code::UnknownKind, span, message, help);
        Vec::new()
    }

    /// The one resource that params or a sample are of: the latest version, if none is named.
    pub(crate) fn resource(&mut self, kind: &KindName) -> Option<Arc<Resource>> {
        if matches!(kind.name.text.as_str(), "*" | "workloads") {
            self.refuse(
                Code::UnknownKind,
                kind.name.span,
                "one kind is needed here",
                "name it, as in `Deployment`",
            );
            return None;
        }
        self.resources(kind)
            .into_iter()
            .max_by_key(|resource| (resource.version.len() <= 2, resource.version.clone()))
    }
}
