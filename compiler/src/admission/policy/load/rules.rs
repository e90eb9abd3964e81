//! Reads a policy's `matchConstraints` or a binding's `matchResources`.

use super::PolicyReader;
use crate::admission::policy::{Matcher, Rule, Selector};
use crate::object::{FieldPath, Value};

impl PolicyReader {
    pub(super) fn matcher(&mut self, written: &Value, path: &FieldPath<'_>) -> Matcher {
        let policy = self.field_in(written, "matchPolicy", &["Equivalent", "Exact"], path);
        Matcher {
            rules: self.rules(written, "resourceRules", path),
            exclusions: self.rules(written, "excludeResourceRules", path),
            namespaces: self.selector(written, "namespaceSelector", path),
            objects: self.selector(written, "objectSelector", path),
            exact: policy == "Exact",
        }
    }

    pub(super) fn selector(&mut self, owner: &Value, key: &str, path: &FieldPath<'_>) -> Selector {
        Selector::new(owner.field(key)).unwrap_or_else(|complaint| {
            self.complain(&path.field(key), &complaint);
            Selector::default()
        })
    }

    fn rules(&mut self, owner: &Value, key: &str, path: &FieldPath<'_>) -> Vec<Rule> {
        self.each(owner, key, path, |this, rule, path| {
            Some(this.rule(rule, path))
        })
    }

    fn rule(&mut self, rule: &Value, path: &FieldPath<'_>) -> Rule {
        for key in ["apiGroups", "apiVersions", "operations"] {
            let entries = self.required(rule, key, path);
            if entries.items().len() > 1 && entries.texts().any(|entry| entry == "*") {
                let reason = "if '*' is present, must not specify other values";
                self.refuse(&path.field(key), reason);
            }
        }
        let resources: Vec<&str> = self.required(rule, "resources", path).texts().collect();
        for (index, entry) in resources.iter().enumerate() {
            let mut earlier = resources.iter().take(index);
            if let Some(wild) = earlier.find(|wild| *wild != entry && covers(wild, entry)) {
                let reason = format!("if '{wild}' is present, must not specify {entry}");
                self.refuse(&path.field("resources").index(index), &reason);
            }
        }
        if resources.contains(&"") || rule.field("apiVersions").texts().any(str::is_empty) {
            self.refuse(path, "Required value: a resource or version is empty");
        }
        let operations: &[&str] = if self.kind.is_mutating() {
            &["*", "CONNECT", "CREATE", "UPDATE"]
        } else {
            &["*", "CONNECT", "CREATE", "DELETE", "UPDATE"]
        };
        for (index, operation) in rule.field("operations").items().iter().enumerate() {
            self.one_of(
                operation,
                operations,
                &path.field("operations").index(index),
            );
        }
        self.field_in(rule, "scope", &["*", "Cluster", "Namespaced"], path);
        Rule::new(rule)
    }
}

/// Whether one entry of `resources` has a wildcard that makes the other needless.
fn covers(wild: &str, entry: &str) -> bool {
    match (wild.split_once('/'), entry.split_once('/')) {
        (Some(("*", "*")), _) => true,
        (Some((plural, "*")), Some((other, _))) if plural == other => true,
        (Some(("*", subresource)), Some((_, other))) => subresource == other,
        (None, None) => wild == "*",
        _ => false,
    }
}
