//! Answers `authorizer` checks from the Roles and bindings in the context.

use super::{Context, Selector};
use crate::cel::{AccessRequest, Authorizer};
use crate::object::Value;

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(Debug)]
struct Grant {
    /// A RoleBinding, or with no namespace a ClusterRoleBinding.
    binding: Value,
    rules: Vec<Value>,
}

#[derive(Debug)]
pub(super) struct Rbac {
    grants: Vec<Grant>,
}

/// A role's own rules, and those of the roles that it aggregates.
fn rules_of(context: &Context, role: &Value) -> Vec<Value> {
    let mut roles = vec![role];
    let mut next = 0;
    while let Some(role) = roles.get(next) {
        for selector in role
            .at("aggregationRule.clusterRoleSelectors")
            .items()
            .iter()
            .filter_map(|each| Selector::new(each).ok())
        {
            for other in context
                .list(GROUP, "ClusterRole", "")
                .filter(|other| selector.matches(other.at("metadata.labels")))
            {
                if !roles.contains(&other) {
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

impl Rbac {
    pub(super) fn new(context: &Context) -> Self {
        let grant = |binding: &Value| {
            let (kind, name) = (
                binding.at("roleRef.kind").text(),
                binding.at("roleRef.name").text(),
            );
            let namespace = if kind == "Role" {
                binding.at("metadata.namespace").text()
            } else {
                ""
            };
            let rules = context
                .get(GROUP, kind, namespace, name)
                .map(|role| rules_of(context, role));
            Grant {
                binding: binding.clone(),
                rules: rules.unwrap_or_default(),
            }
        };
        let bindings = context
            .everywhere(GROUP, "ClusterRoleBinding")
            .chain(context.everywhere(GROUP, "RoleBinding"));
        Self {
            grants: bindings.map(grant).collect(),
        }
    }
}

fn allows(rule: &Value, request: &AccessRequest) -> bool {
    let lists = |key: &str, wanted: &str| {
        rule.field(key)
            .texts()
            .any(|entry| entry == "*" || entry == wanted)
    };
    if !request.path.is_empty() {
        let covers = |url: &str| {
            url == request.path
                || (url.ends_with('*') && request.path.starts_with(url.trim_end_matches('*')))
        };
        return lists("verbs", &request.verb) && rule.field("nonResourceURLs").texts().any(covers);
    }
    let resource = match request.subresource.as_str() {
        "" => lists("resources", &request.resource),
        sub => {
            lists("resources", &format!("{}/{sub}", request.resource))
                || lists("resources", &format!("*/{sub}"))
        }
    };
    let names = rule.field("resourceNames");
    resource
        && lists("verbs", &request.verb)
        && lists("apiGroups", &request.group)
        && (names.is_zero() || names.texts().any(|name| name == request.name))
}

impl Grant {
    fn reason(&self, request: &AccessRequest) -> Option<String> {
        let (name, namespace) = (
            self.binding.at("metadata.name").text(),
            self.binding.at("metadata.namespace").text(),
        );
        if !(namespace.is_empty() || namespace == request.namespace)
            || !self.rules.iter().any(|rule| allows(rule, request))
        {
            return None;
        }
        let subject = self
            .binding
            .field("subjects")
            .items()
            .iter()
            .find_map(|subject| {
                let (kind, name) = (subject.field("kind").text(), subject.field("name").text());
                let home = subject.field("namespace").as_str().unwrap_or(namespace);
                match kind {
                    "User" if request.user == name => Some(format!("User \"{name}\"")),
                    "Group" if request.groups.iter().any(|group| group == name) => {
                        Some(format!("Group \"{name}\""))
                    }
                    "ServiceAccount"
                        if request.user == format!("system:serviceaccount:{home}:{name}") =>
                    {
                        Some(format!("ServiceAccount \"{name}/{home}\""))
                    }
                    _ => None,
                }
            })?;
        let binding = if namespace.is_empty() {
            format!("ClusterRoleBinding \"{name}\"")
        } else {
            format!("RoleBinding \"{name}/{namespace}\"")
        };
        let (kind, role) = (
            self.binding.at("roleRef.kind").text(),
            self.binding.at("roleRef.name").text(),
        );
        Some(format!(
            "RBAC: allowed by {binding} of {kind} \"{role}\" to {subject}"
        ))
    }
}

impl Authorizer for Rbac {
    fn authorize(&self, request: &AccessRequest) -> Option<String> {
        if request.groups.iter().any(|group| group == "system:masters") {
            return Some(String::new());
        }
        self.grants.iter().find_map(|grant| grant.reason(request))
    }
}
