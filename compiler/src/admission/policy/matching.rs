//! Whether a policy or binding applies to a request, after `k8s.io/apiserver/pkg/admission/plugin/policy/matching`.

use std::sync::Arc;

use super::super::outcome::Skip;
use super::super::request::Call;
use super::Selector;
use crate::kubernetes::{Operation, Resource};
use crate::object::{Str, Value};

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

impl Rule {
    pub(super) fn new(rule: &Value) -> Self {
        let texts = |key| rule.field(key).texts().map(Str::from).collect();
        Self {
            groups: texts("apiGroups"),
            versions: texts("apiVersions"),
            resources: texts("resources"),
            operations: texts("operations"),
            names: texts("resourceNames"),
            scope: rule.field("scope").text().into(),
        }
    }

    /// Whether an entry of `resources` names the resource.
    pub(crate) fn names(entry: &str, resource: &Resource) -> bool {
        let slash = entry.bytes().position(|byte| byte == b'/');
        let (plural, subresource) =
            slash.map_or((entry, ""), |slash| (&entry[..slash], &entry[slash + 1..]));
        (plural == "*" || plural == resource.plural)
            && (subresource == "*" || subresource == resource.subresource)
    }

    pub(crate) fn covers(&self, resource: &Resource) -> bool {
        self.resources
            .iter()
            .any(|entry| Self::names(entry, resource))
            && lists(&self.groups, &resource.group)
            && lists(&self.versions, &resource.version)
            && self.scope
                != if resource.namespaced {
                    "Cluster"
                } else {
                    "Namespaced"
                }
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
        let selects = |object: &Value| {
            object.has("metadata") && self.objects.matches(object.at("metadata.labels"))
        };
        if !(self.objects.selects_everything() || selects(object) || selects(&call.old)) {
            return Err(Skip::ObjectSelector);
        }
        Ok(equivalent)
    }

    fn find(&self, rules: &[Rule], call: &Call<'_>) -> Option<Equivalent> {
        let own = &call.resource;
        if rules.iter().any(|rule| rule.matches(own, call)) {
            return Some(None);
        }
        let names_it = |rule: &Rule| rule.resources.iter().any(|entry| Rule::names(entry, own));
        if self.exact || !rules.iter().any(names_it) {
            return None;
        }
        let is_event = |resource: &Resource| resource.plural == "events" && resource.is_builtin();
        let mut others = call
            .cluster
            .catalog
            .resources()
            .filter(|other| other.is_version_of(own) || (is_event(other) && is_event(own)));
        others
            .find(|other| rules.iter().any(|rule| rule.matches(other, call)))
            .cloned()
            .map(Some)
    }

    fn selects_namespace(&self, call: &Call<'_>, object: &Value) -> bool {
        let namespace = match call.resource.holds("core.v1.Namespace") {
            true if call.operation == Operation::Delete
                || !call.resource.subresource.is_empty() =>
            {
                &call.old
            }
            true => object,
            false if call.resource.namespaced => call.namespace_object(),
            false => return true,
        };
        self.namespaces.matches(namespace.at("metadata.labels"))
    }
}
