//! Findings about a well-typed policy: takes the IR, and gives it back only if none is an error.
//!
//! Each file has one subject. The lints also run on a policy that has mistakes, so that one run
//! reports all that it can.

mod absence;
mod amounts;
mod authorizer;
mod bypasses;
mod conflicts;
mod controllers;
mod defaults;
mod gates;
mod lists;
mod map_order;
mod messages;
mod overwritten;
mod plugins;
mod scale;
mod secrets;
mod writes;

use crate::check::{CheckedPolicy, FileScope, Unit};
use crate::diagnostic::{Code, Diagnostic, Reporter, Sources};
use crate::ir::{Effects, Policy, ResourcePolicy, Write};
use crate::kubernetes::{Catalog, Resource};

/// Pairs of writes compared for one policy. Lowering compares them too.
const MAX_PAIRS: usize = 400_000;

/// A policy in which neither the checker nor a lint found an error. Only such a one is lowered.
pub(crate) struct ApprovedPolicy(Policy);

impl ApprovedPolicy {
    pub(crate) fn into_policy(self) -> Policy {
        self.0
    }
}

impl std::ops::Deref for ApprovedPolicy {
    type Target = Policy;

    fn deref(&self) -> &Policy {
        &self.0
    }
}

struct Linter<'a> {
    sources: &'a Sources,
    catalog: &'a Catalog,
    file: Option<&'a Unit>,
    reporter: Reporter<'a>,
    pairs: usize,
}

pub(crate) fn lint(
    checked: CheckedPolicy,
    scope: FileScope<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<ApprovedPolicy> {
    let mut linter = Linter {
        sources: scope.library.sources,
        catalog: scope.catalog,
        file: scope.library.units.get(scope.unit),
        reporter: Reporter::new(diagnostics),
        pairs: 0,
    };
    linter.policy(checked.partial());
    checked
        .without_errors()
        .filter(|_| linter.reporter.errors() == 0)
        .map(ApprovedPolicy)
}

impl Linter<'_> {
    /// Whether the policy validates this subresource, or another in its file does so for it.
    fn is_validated(&self, policy: &Policy, resource: &Resource, subresource: &str) -> bool {
        let mut own = policy.validating.iter().map(|body| &body.resource);
        own.any(|each| each.plural == resource.plural && each.subresource == subresource)
            || self
                .file
                .is_some_and(|file| file.validates_apart(&resource.kind, subresource))
    }

    fn policy(&mut self, policy: &Policy) {
        for bodies in [&policy.mutating, &policy.validating] {
            for body in bodies {
                let position = self.reporter.position();
                self.body(policy, body);
                if bodies.len() > 1 {
                    body.label_errors_since(position, &mut self.reporter);
                }
            }
        }
        for body in &policy.validating {
            self.bypasses(policy, body);
        }
        self.harm_to_controllers(policy);
    }

    fn body(&mut self, policy: &Policy, body: &ResourcePolicy) {
        let Effects {
            mut writes,
            requirements,
            audits,
        } = Effects::of(&body.body);
        self.string_data(policy, body);
        amounts::fractions_as_integers(body, &mut self.reporter);
        self.missing_in_subresource(policy, body);
        for requirement in &requirements {
            self.message(requirement);
            self.authorizer_in_message(policy, requirement);
        }
        for audit in &audits {
            self.authorizer_in_audit(body, audit);
        }
        self.absence(policy, body, &requirements);
        writes.retain(|write| self.is_possible(body, write));
        for write in &writes {
            self.futile_default(&body.resource, write, &writes);
            self.plugin_trap(&body.resource, write);
            self.gated_field(&body.resource, write);
            self.grace_period(write);
            self.depends_on_map_order(write);
        }
        // A constant may be set otherwise, so the writes above were checked whatever it says.
        writes.retain(|write| !write.is_switched_off());
        self.pairs_of_writes(&writes);
        for write in &writes {
            self.immutable_on_update(body, write);
            self.write_misses_scale(policy, body, write);
        }
        if policy.reinvoked {
            self.container_put_twice(&body.resource, &writes);
        }
    }

    fn pairs_of_writes(&mut self, writes: &[Write]) {
        for (index, later) in writes.iter().enumerate() {
            self.list_under_computed_key(later, later);
            for earlier in writes.iter().take(index) {
                self.list_under_computed_key(earlier, later);
                self.inserts_into_one_list(earlier, later, writes);
                if earlier.excludes(later) {
                    continue;
                }
                self.pairs += 1;
                if self.pairs > MAX_PAIRS {
                    let message = format!(
                        "the policy has more than the limit of {MAX_PAIRS} pairs of writes"
                    );
                    self.reporter.say(
                        Code::LimitExceeded,
                        later.provenance.span,
                        message,
                        "split the policy",
                    );
                    return;
                }
                self.write_inside_write(earlier, later);
                self.write_inside_write(later, earlier);
                self.superseded(earlier, later);
                self.race(earlier, later);
                self.stale_read(earlier, later);
            }
        }
    }
}
