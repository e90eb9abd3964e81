//! Answers `authorizer` checks from the Roles and bindings in the context, after
//! `plugin/pkg/auth/authorizer/rbac` in Kubernetes.

use super::{Context, Selector};
use crate::cel::{AccessRequest, Authorizer};
use crate::object::Value;

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug)]
pub(super) struct Rbac {
    grants: Vec<Grant>,
}

impl Rbac {
    pub(super) fn new(context: &Context) -> Self {
        let bindings = context
            .everywhere(GROUP, "ClusterRoleBinding")
            .chain(context.everywhere(GROUP, "RoleBinding"));
        Self {
            grants: bindings
                .map(|binding| Grant::new(context, binding))
                .collect(),
        }
    }
}

impl Authorizer for Rbac {
    fn authorize(&self, request: &AccessRequest) -> Option<String> {
        // The server lets this group pass before it asks RBAC, and gives no reason.
        if request.groups.iter().any(|group| group == "system:masters") {
            return Some(String::new());
        }
        self.grants.iter().find_map(|grant| grant.reason(request))
    }
}

#[derive(Debug)]
struct Grant {
    /// A RoleBinding, or with no namespace a ClusterRoleBinding.
    binding: Value,
    rules: Vec<Value>,
}

impl Grant {
    fn new(context: &Context, binding: &Value) -> Self {
        let kind = binding.at("roleRef.kind").text();
        let namespace = if kind == "Role" {
            binding.at("metadata.namespace").text()
        } else {
            ""
        };
        // A binding whose role is missing grants nothing.
        let role = context.get(GROUP, kind, namespace, binding.at("roleRef.name").text());
        Self {
            binding: binding.clone(),
            rules: role.map_or_else(Vec::new, |role| rules_of(context, role)),
        }
    }

    /// Why it allows the request, in the server's words. None if it does not.
    fn reason(&self, request: &AccessRequest) -> Option<String> {
        let name = self.binding.at("metadata.name").text();
        let namespace = self.binding.at("metadata.namespace").text();
        let is_in_scope = namespace.is_empty() || namespace == request.namespace;
        if !is_in_scope || !self.rules.iter().any(|rule| allows(rule, request)) {
            return None;
        }
        let mut subjects = self.binding.field("subjects").items().iter();
        let subject =
            subjects.find_map(|subject| name_if_requester(subject, namespace, request))?;
        let binding = if namespace.is_empty() {
            format!("ClusterRoleBinding \"{name}\"")
        } else {
            format!("RoleBinding \"{name}/{namespace}\"")
        };
        let kind = self.binding.at("roleRef.kind").text();
        let role = self.binding.at("roleRef.name").text();
        Some(format!(
            "RBAC: allowed by {binding} of {kind} \"{role}\" to {subject}"
        ))
    }
}

fn name_if_requester(subject: &Value, namespace: &str, request: &AccessRequest) -> Option<String> {
    let name = subject.field("name").text();
    let home = subject.field("namespace").as_str().unwrap_or(namespace);
    match subject.field("kind").text() {
        "User" if request.user == name => Some(format!("User \"{name}\"")),
        "Group" if request.groups.iter().any(|group| group == name) => {
            Some(format!("Group \"{name}\""))
        }
        "ServiceAccount" if request.user == format!("system:serviceaccount:{home}:{name}") => {
            Some(format!("ServiceAccount \"{name}/{home}\""))
        }
        _ => None,
    }
}

/// A role's own rules, and those of the roles that it aggregates.
fn rules_of(context: &Context, role: &Value) -> Vec<Value> {
    let mut roles = vec![role];
    let mut next = 0;
    while let Some(role) = roles.get(next) {
        for selector in role.at("aggregationRule.clusterRoleSelectors").items() {
            // No cluster holds a role with such a selector.
            let Ok(selector) = Selector::new(selector) else {
                continue;
            };
            for other in context.list(GROUP, "ClusterRole", "") {
                if selector.matches(other.at("metadata.labels")) && !roles.contains(&other) {
                    roles.push(other);
                }
            }
        }
        next += 1;
    }
    roles
        .iter()
        .flat_map(|role| role.field("rules").items())
        .cloned()
        .collect()
}

fn lists(rule: &Value, key: &str, wanted: &str) -> bool {
    rule.field(key)
        .texts()
        .any(|entry| entry == "*" || entry == wanted)
}

fn covers_url(pattern: &str, url: &str) -> bool {
    pattern == url || (pattern.ends_with('*') && url.starts_with(pattern.trim_end_matches('*')))
}

fn allows(rule: &Value, request: &AccessRequest) -> bool {
    if !lists(rule, "verbs", &request.verb) {
        return false;
    }
    if !request.path.is_empty() {
        let mut patterns = rule.field("nonResourceURLs").texts();
        return patterns.any(|pattern| covers_url(pattern, &request.path));
    }
    let lists_resource = match request.subresource.as_str() {
        "" => lists(rule, "resources", &request.resource),
        sub => {
            lists(rule, "resources", &format!("{}/{sub}", request.resource))
                || lists(rule, "resources", &format!("*/{sub}"))
        }
    };
    let names = rule.field("resourceNames");
    lists_resource
        && lists(rule, "apiGroups", &request.group)
        && (names.is_zero() || names.texts().any(|name| name == request.name))
}
