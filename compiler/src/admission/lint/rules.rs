//! Resource names in match rules.

use super::{Candidates, Linter};
use crate::admission::policy::{Matcher, Rule};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::Shape;
use crate::object::FieldPath;

/// Why an entry of `resources` names nothing in the catalog.
#[derive(PartialEq)]
enum Unmatched {
    NoSchema,
    NoSuchResource,
}

fn has_any_group(rule: &Rule) -> bool {
    rule.groups.iter().any(|group| group == "*")
}

impl Linter<'_> {
    /// Checks the resource names, and gives the schemas of what the rules match.
    pub(super) fn rules(&mut self, matcher: &Matcher, key: &str) -> Candidates {
        let spec = FieldPath::Root.field("spec");
        let path = spec.field(key);
        let mut schemas = Vec::new();
        for (index, rule) in matcher.rules.iter().enumerate() {
            schemas.extend(self.rule(rule, &path.field("resourceRules").index(index)));
        }
        for (index, rule) in matcher.exclusions.iter().enumerate() {
            self.rule(rule, &path.field("excludeResourceRules").index(index));
        }
        schemas
    }

    fn rule(&mut self, rule: &Rule, path: &FieldPath<'_>) -> Candidates {
        let covered: Vec<_> = self
            .catalog
            .resources()
            .filter(|resource| rule.covers(resource))
            .collect();
        let mut may_match_unknown =
            has_any_group(rule) && rule.resources.iter().any(|entry| entry.starts_with('*'));
        for (index, entry) in rule.resources.iter().enumerate() {
            if !covered.iter().any(|resource| Rule::names(entry, resource)) {
                self.path = path.field("resources").index(index).steps();
                may_match_unknown |= self.unmatched(rule, entry) == Unmatched::NoSchema;
            }
        }
        let mut schemas: Candidates = covered
            .iter()
            .map(|resource| resource.schema.clone())
            .collect();
        if may_match_unknown {
            schemas.push(Shape::Any.into());
        }
        schemas
    }

    /// A CRD's group has a dot, so no CRD can be missing for a group without one.
    fn knows_group(&self, group: &str) -> bool {
        !group.contains('.')
            || self
                .catalog
                .resources()
                .any(|resource| resource.group == group)
    }

    fn unmatched(&mut self, rule: &Rule, entry: &str) -> Unmatched {
        let catalog = self.catalog;
        let names: Vec<String> = catalog
            .resources()
            .map(|resource| resource.name())
            .collect();
        let suggestion = Help::closest(entry, names.iter().map(String::as_str));
        let knows_groups = rule.groups.iter().all(|group| self.knows_group(group));
        if !knows_groups || (has_any_group(rule) && suggestion.is_none()) {
            let message = format!("there is no schema for `{entry}`");
            let help = "pass its CRD with --schema to have its name and fields checked";
            self.report(Code::NoSchema, None, message, help);
            return Unmatched::NoSchema;
        }
        let elsewhere = catalog
            .resources()
            .find(|resource| resource.name() == entry);
        let help = match (elsewhere, suggestion) {
            (Some(resource), _) => format!(
                "it is in the group `\"{}\"`, version `{}`",
                resource.group, resource.version
            )
            .into(),
            (None, Some(suggestion)) => suggestion,
            (None, None) => {
                "resources are named in the plural and in lower case, such as `pods`".into()
            }
        };
        let message =
            format!("`{entry}` matches no resource of this rule's groups, versions and scope");
        self.report(Code::MatchesNothing, None, message, help);
        Unmatched::NoSuchResource
    }
}
