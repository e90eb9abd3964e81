//! Whether a policy or binding applies to a request, after
//! `k8s.io/apiserver/pkg/admission/plugin/policy/matching`.

use std::sync::Arc;

use super::Selector;
use crate::admission::outcome::Skip;
use crate::admission::request::Call;
use crate::kubernetes::{Operation, Resource};
use crate::object::{Str, Value, split_at_first};

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(crate) groups: Vec<Str>,
    pub(crate) versions: Vec<Str>,
    pub(crate) resources: Vec<Str>,
    pub(super) operations: Vec<Str>,
    pub(super) names: Vec<Str>,
    pub(super) scope: Str,
}

fn lists(entries: &[Str], wanted: &str) -> bool {
    entries.iter().any(|entry| entry == wanted || entry == "*")
}

fn texts(rule: &Value, key: &str) -> Vec<Str> {
    rule.field(key).texts().map(Str::from).collect()
}

impl Rule {
    pub(super) fn new(rule: &Value) -> Self {
        Self {
            groups: texts(rule, "apiGroups"),
            versions: texts(rule, "apiVersions"),
            resources: texts(rule, "resources"),
            operations: texts(rule, "operations"),
            names: texts(rule, "resourceNames"),
            scope: rule.field("scope").text().into(),
        }
    }

    /// Whether an entry of `resources` names the resource.
    pub(crate) fn names(entry: &str, resource: &Resource) -> bool {
        let (plural, subresource) = split_at_first(entry, b'/').unwrap_or((entry, ""));
        (plural == "*" || plural == resource.plural)
            && (subresource == "*" || subresource == resource.subresource)
    }

    fn names_any_version(&self, resource: &Resource) -> bool {
        self.resources
            .iter()
            .any(|entry| Self::names(entry, resource))
    }

    pub(crate) fn covers(&self, resource: &Resource) -> bool {
        let other_scope = if resource.namespaced {
            "Cluster"
        } else {
            "Namespaced"
        };
        self.names_any_version(resource)
            && lists(&self.groups, &resource.group)
            && lists(&self.versions, &resource.version)
            && self.scope != other_scope
    }

    fn matches(&self, resource: &Resource, call: &Call<'_>) -> bool {
        self.covers(resource)
            && lists(&self.operations, call.operation.name())
            && (self.names.is_empty() || self.names.contains(&call.name))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Matcher {
    /// Empty in a binding that adds no rules of its own.
    pub(crate) rules: Vec<Rule>,
    pub(crate) exclusions: Vec<Rule>,
    pub(super) namespaces: Selector,
    pub(super) objects: Selector,
    pub(super) exact: bool,
}

/// The other version of the resource that a rule matched, if it did not match the request's own.
type Equivalent = Option<Arc<Resource>>;

/// Events are one resource that is served in two groups.
fn is_equivalent(a: &Resource, b: &Resource) -> bool {
    a.is_version_of(b) || (is_event(a) && is_event(b))
}

fn is_event(resource: &Resource) -> bool {
    resource.plural == "events" && resource.is_builtin()
}

impl Matcher {
    pub(super) fn test(&self, call: &Call<'_>, object: &Value) -> Result<Equivalent, Skip> {
        let equivalent = if self.rules.is_empty() {
            None
        } else {
            self.find(&self.rules, call).ok_or(Skip::Rules)?
        };
        if !self.exclusions.is_empty() && self.find(&self.exclusions, call).is_some() {
            return Err(Skip::Excluded);
        }
        if !self.namespaces.selects_everything() && !self.selects_namespace(call, object) {
            return Err(Skip::NamespaceSelector);
        }
        if !(self.objects.selects_everything() || self.selects(object) || self.selects(&call.old)) {
            return Err(Skip::ObjectSelector);
        }
        Ok(equivalent)
    }

    fn selects(&self, object: &Value) -> bool {
        object.has("metadata") && self.objects.matches(object.at("metadata.labels"))
    }

    fn find(&self, rules: &[Rule], call: &Call<'_>) -> Option<Equivalent> {
        let own = &call.resource;
        if rules.iter().any(|rule| rule.matches(own, call)) {
            return Some(None);
        }
        if self.exact || !rules.iter().any(|rule| rule.names_any_version(own)) {
            return None;
        }
        let mut others = call
            .cluster
            .catalog
            .resources()
            .filter(|other| is_equivalent(other, own));
        others
            .find(|other| rules.iter().any(|rule| rule.matches(other, call)))
            .cloned()
            .map(Some)
    }

    /// A Namespace is selected by its own labels, and any other cluster-scoped object always.
    fn selects_namespace(&self, call: &Call<'_>, object: &Value) -> bool {
        let namespace = if call.resource.holds("core.v1.Namespace") {
            let is_written =
                call.operation != Operation::Delete && call.resource.subresource.is_empty();
            if is_written { object } else { &call.old }
        } else if call.resource.namespaced {
            call.namespace_object()
        } else {
            return true;
        };
        self.namespaces.matches(namespace.at("metadata.labels"))
    }
}
