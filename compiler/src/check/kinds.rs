//! Finds the resources that a kind's name stands for.

use std::sync::Arc;

use super::builtin_names::{always_sent, struct_schema};
use super::{Checker, Resolution};
use crate::diagnostic::{Code, Help, Span};
use crate::kubernetes::{OBJECT_META, Resource, Shape, builtin_schema};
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
    let fields = vec![
        always_sent("apiVersion", Shape::String.into()),
        always_sent("kind", Shape::String.into()),
        always_sent("metadata", builtin_schema(OBJECT_META)),
    ];
    let mut resource = Resource::unknown("*/*", "*", false);
    resource.plural = "*".into();
    resource.schema = struct_schema("*", fields);
    resource
}

impl Checker<'_> {
    /// Every served version, unless one is named. Empty after an error.
    pub(crate) fn resources(&mut self, kind: &KindName) -> Vec<Arc<Resource>> {
        let declared = self.declared_resources(kind).into_iter();
        declared.map(|each| self.with_template(each)).collect()
    }

    /// As their schemas declare them.
    pub(super) fn declared_resources(&mut self, kind: &KindName) -> Vec<Arc<Resource>> {
        let span = kind.name.span;
        self.notice(span, |_| Resolution::Kind);
        let (name, subresource) = kind
            .name
            .text
            .split_once('/')
            .unwrap_or((&kind.name.text, ""));
        let api_version = kind
            .api_version
            .as_ref()
            .map(|version| version.text.as_str());
        match (name, api_version, subresource) {
            ("*", None, _) => vec![Arc::new(any_resource())],
            ("workloads", None, "") => WORKLOADS
                .iter()
                .filter_map(|(version, kind)| self.catalog.by_kind(version, kind).cloned())
                .chain(self.custom_workloads())
                .collect(),
            (_, _, "") => self.versions_of(name, api_version, span),
            _ => {
                let parents = self.versions_of(name, api_version, span);
                self.subresources(&parents, subresource, span)
            }
        }
    }

    /// The one resource that params or a sample are of: the latest version, if none is named.
    pub(super) fn resource(&mut self, kind: &KindName) -> Option<Arc<Resource>> {
        if matches!(kind.name.text.as_str(), "*" | "workloads") {
            self.refuse(
                Code::UnknownKind,
                kind.name.span,
                "one kind is needed here",
                "name it, as in `Deployment`",
            );
            return None;
        }
        self.resources(kind).into_iter().max_by_key(|resource| {
            let is_stable = resource.version.len() <= "v1".len();
            (is_stable, resource.version.clone())
        })
    }

    fn versions_of(
        &mut self,
        kind: &str,
        api_version: Option<&str>,
        span: Span,
    ) -> Vec<Arc<Resource>> {
        let all: Vec<Arc<Resource>> = self
            .catalog
            .kinds()
            .filter(|resource| resource.kind == kind)
            .cloned()
            .collect();
        let mut found = all.clone();
        found.retain(|resource| api_version.is_none_or(|wanted| resource.api_version == wanted));
        found.sort_by_key(|resource| resource.api_version.clone());
        let (message, help) = match found.first() {
            Some(first) if found.iter().all(|other| other.group == first.group) => return found,
            Some(_) => (
                format!("several API groups have a `{kind}`"),
                spellings(&all),
            ),
            None if all.is_empty() => (
                format!("there is no kind `{kind}`"),
                self.help_for_kind(kind),
            ),
            None => (
                format!("`{kind}` is not served in that version"),
                spellings(&all),
            ),
        };
        self.refuse(Code::UnknownKind, span, message, help);
        Vec::new()
    }

    fn help_for_kind(&self, name: &str) -> Help {
        if let Some(resource) = self
            .catalog
            .kinds()
            .find(|resource| resource.plural == name)
        {
            return Help::replace_with(&resource.kind);
        }
        if let Some(release) = self.catalog.arrives_in(name) {
            return format!("it arrives in Kubernetes {release}; see `--kubernetes`").into();
        }
        let kinds = self.catalog.kinds().map(|resource| resource.kind.as_str());
        Help::closest(name, kinds.chain(["workloads"])).unwrap_or_else(|| {
            "for a custom resource, name its CRD with `schema \"crd.yaml\"`".into()
        })
    }

    fn subresources(
        &mut self,
        parents: &[Arc<Resource>],
        name: &str,
        span: Span,
    ) -> Vec<Arc<Resource>> {
        let catalog = self.catalog;
        let found: Vec<_> = parents
            .iter()
            .filter_map(|parent| catalog.subresource(parent, name))
            .collect();
        if let Some(parent) = parents.first().filter(|_| found.is_empty()) {
            let names: Vec<&str> = catalog
                .subresources(parent)
                .map(|each| each.subresource.as_str())
                .collect();
            let help = match Help::closest(name, names.iter().copied()) {
                Some(similar) => similar,
                None if names.is_empty() => "it has none".into(),
                None => format!("it has {}", names.join(", ")).into(),
            };
            self.refuse(
                Code::UnknownKind,
                span,
                format!("`{}` has no subresource `{name}`", parent.kind),
                help,
            );
        }
        found
    }
}

fn spellings(resources: &[Arc<Resource>]) -> Help {
    let spellings: Vec<String> = resources
        .iter()
        .map(|resource| format!("`\"{}\" {}`", resource.api_version, resource.kind))
        .collect();
    format!("write {}", spellings.join(" or ")).into()
}
