//! Mistakes in hand-written policies that the server accepts without a word.
//!
//! Takes loaded policies, and checks their names, reads and patches against the catalog.

mod fields;
mod patches;
mod rules;
mod upgrades;
mod values;

use values::Effect;

use super::policy::{Binding, Policy};
use super::{Finding, Policies};
use crate::diagnostic::{Code, Help};
use crate::kubernetes::{Catalog, Schema};
use crate::object::Step;

pub(crate) fn lint(policies: &Policies, catalog: &Catalog) -> Vec<Finding> {
    let mut linter = Linter {
        catalog,
        object: 0,
        path: Vec::new(),
        findings: Vec::new(),
    };
    for binding in &policies.orphans {
        linter.orphan(binding, policies);
    }
    for policy in policies.all() {
        linter.policy(policy);
    }
    linter.findings
}

struct Linter<'a> {
    catalog: &'a Catalog,
    /// The object that is being looked at, and the place in it.
    object: usize,
    path: Vec<Step>,
    findings: Vec<Finding>,
}

/// The schemas that a value may have, one for each kind that a policy matches. With none, nothing
/// is known and nothing is reported.
type Candidates = Vec<Schema>;

impl Linter<'_> {
    fn report(
        &mut self,
        code: Code,
        offset: Option<usize>,
        message: impl Into<String>,
        help: impl Into<Help>,
    ) {
        let finding = Finding::new(self.object, self.path.clone(), code, message.into());
        let finding = Finding {
            offset,
            ..finding.help(help)
        };
        // A place is looked at once, so only its own findings can be repeats.
        let earlier = self.findings.iter().rev();
        let mut here = earlier.take_while(|own| own.object == self.object && own.path == self.path);
        if !here.any(|own| *own == finding) {
            self.findings.push(finding);
        }
    }

    fn orphan(&mut self, binding: &Binding, policies: &Policies) {
        self.object = binding.object;
        self.path = vec!["spec".into(), "policyName".into()];
        let wanted = binding.policy.as_str();
        let names = policies.all().map(|policy| policy.name.as_str());
        let help = Help::closest(wanted, names.filter(|name| *name != wanted))
            .unwrap_or("a binding without its policy does nothing; pass both together".into());
        let message = format!("there is no policy `{wanted}` of this binding's kind");
        self.report(Code::BindingWithoutPolicy, None, message, help);
    }

    fn policy(&mut self, policy: &Policy) {
        for binding in &policy.bindings {
            self.object = binding.object;
            self.rules(&binding.matcher, "matchResources");
        }
        self.object = policy.object;
        if policy.bindings.is_empty() {
            self.path = vec!["metadata".into(), "name".into()];
            let message = format!("no binding names the policy `{}`", policy.name);
            let help = "a policy does nothing until a binding names it";
            self.report(Code::PolicyWithoutBinding, None, message, help);
        }
        let objects = self.rules(&policy.matcher, "matchConstraints");
        let params = self.params(policy);
        for (path, program) in policy.programs() {
            self.path = path;
            self.reads(policy, program, &objects, &params);
            if self.is_under("applyConfiguration") {
                self.literal(&program.root, &objects, Effect::Merges);
            }
            program.root.walk(&mut |node| self.patch(node, &objects));
            if self.is_under("mutations") {
                self.upgrade(policy, &objects);
            }
        }
    }

    fn is_under(&self, field: &str) -> bool {
        self.path.contains(&field.into())
    }

    fn params(&mut self, policy: &Policy) -> Candidates {
        let Some((api_version, kind)) = &policy.param_kind else {
            return Vec::new();
        };
        if let Some(resource) = self.catalog.by_kind(api_version, kind) {
            return vec![resource.schema.clone()];
        }
        self.path = vec!["spec".into(), "paramKind".into(), "kind".into()];
        let kinds = self.catalog.kinds().map(|resource| resource.kind.as_str());
        let help = Help::closest(kind, kinds.filter(|name| name != kind))
            .unwrap_or("check `apiVersion`, or pass the CRD with --schema".into());
        let message = format!("there is no schema for {api_version} {kind}");
        self.report(Code::NoSchema, None, message, help);
        Vec::new()
    }
}
