//! Rules that `kubectl scale` and autoscalers get round. They send a Scale to `/scale`, which has
//! the replica count and little else.

use super::Linter;
use super::bypasses::deciding_reads;
use crate::diagnostic::{Code, Span};
use crate::ir::{
    Action, Effects, Extent, Path, Policy, Read, Requirement, ResourcePolicy, Root, Statement,
    StatementKind, Write,
};
use crate::kubernetes::Operation;

/// What the server copies from an object's metadata into its Scale.
const COPIED_METADATA: [&str; 5] = [
    "name",
    "namespace",
    "uid",
    "resourceVersion",
    "creationTimestamp",
];
const WHAT_TO_TEST: &str = "tell the objects apart by `metadata.name`, or by their namespace";

impl Linter<'_> {
    pub(super) fn through_scale(
        &mut self,
        policy: &Policy,
        body: &ResourcePolicy,
        requirement: &Requirement,
    ) {
        let resource = &body.resource;
        let Some(scale) = self.catalog.subresource(resource, "scale") else {
            return;
        };
        let field = &scale.scaled_field;
        let replicas = Path::new(Root::Object, field.split('.'));
        let reads: Vec<Read> = deciding_reads(body, requirement).collect();
        if !reads.iter().any(|read| read.covers(&replicas)) {
            return;
        }
        let message = format!("`{field}` can also be changed through `/scale`");
        let mut bodies = policy.validating.iter();
        let of_scale = bodies.find(|other| other.resource.is_version_of(&scale));
        if of_scale.is_some_and(|other| Effects::of(&other.body).requirements.is_empty()) {
            let help = "there `kind` is \"Scale\", so no `require` of this policy runs; test for \
                        that kind too";
            let span = requirement.provenance.span;
            self.reporter.say(Code::ScaleBypass, span, message, help);
        } else if !self.is_validated(policy, resource, "scale") {
            let kind = &resource.kind;
            let fits_a_scale = reads.iter().all(|read| {
                matches!(
                    read.path.pattern().as_slice(),
                    ["spec", "replicas"] | ["metadata", ..]
                ) || !matches!(read.path.root, Root::Object | Root::Old)
            });
            let remedy = if fits_a_scale {
                format!("add `{kind}/scale` to `match`")
            } else {
                format!(
                    "a Scale has nothing but `spec.replicas`, so limit that in a policy for \
                     `{kind}/scale` in this file"
                )
            };
            let help = format!("`kubectl scale` and autoscalers go round it; {remedy}");
            self.reporter.say(
                Code::ScaleBypass,
                requirement.provenance.span,
                message,
                help,
            );
        }
    }

    /// A `default` is left out, since a Scale always says how many.
    pub(super) fn write_misses_scale(
        &mut self,
        policy: &Policy,
        body: &ResourcePolicy,
        write: &Write,
    ) {
        let Some(scale) = self.catalog.subresource(&body.resource, "scale") else {
            return;
        };
        let mut matched = policy.mutating.iter().map(|other| &other.resource);
        if matches!(
            write.action,
            Action::Set {
                only_if_absent: false,
                ..
            }
        ) && write.path == Path::new(Root::Object, ["spec", "replicas"])
            && scale.scaled_field == "spec.replicas"
            && body.operations.contains(&Operation::Update)
            && !matched.any(|other| other.is_version_of(&scale))
        {
            let message = "`spec.replicas` can also be changed through `/scale`";
            let help = format!(
                "`kubectl scale` and autoscalers go round this write; add `{}/scale` to `match`, \
                 or match `on create`",
                body.resource.kind
            );
            self.reporter
                .say(Code::ScaleBypass, write.provenance.span, message, help);
        }
    }

    /// Tests of what a subresource's object never has.
    pub(super) fn missing_in_subresource(&mut self, policy: &Policy, body: &ResourcePolicy) {
        let resource = &body.resource;
        let kind = &resource.kind;
        let stands_in = matches!(
            resource.subresource.as_str(),
            "scale" | "eviction" | "binding"
        );
        if stands_in && policy.all_selectors().any(|each| !each.objects.is_zero()) {
            let message = format!(
                "`select objects` cannot see the labels on `{}`: the request holds only a `{kind}`",
                resource.name()
            );
            self.reporter
                .say(Code::ScaleBypass, body.span, message, WHAT_TO_TEST);
        }
        if resource.subresource == "scale"
            && let Some((field, span)) = first_missing_read(body)
        {
            let message = format!(
                "`metadata.{field}` is always absent on `{}`: the request holds only a `{kind}`",
                resource.name()
            );
            self.reporter
                .say(Code::ScaleBypass, span, message, WHAT_TO_TEST);
        }
    }
}

/// None if the policy asks which kind of request it has, and so may never get there with a Scale.
fn first_missing_read(body: &ResourcePolicy) -> Option<(String, Span)> {
    let in_statements = Statement::all_in(&body.body)
        .into_iter()
        .flat_map(|statement| match &statement.kind {
            StatementKind::Let(_) => Vec::new(),
            StatementKind::Require { test, .. } => vec![test],
            _ => statement.expressions(),
        });
    let own = body.conditions.iter().chain(in_statements);
    let requirements = Effects::of(&body.body).requirements;
    let of_rules = requirements.iter().flat_map(|each| &each.excuses);
    let excuses = body.excuses.iter().chain(&body.excuses_of_writes);
    let lines = excuses.chain(of_rules).flat_map(|excuse| &excuse.lines);
    // The lines come first, since the tests that stand for them in a mutation have no place.
    let reads: Vec<(Read, Span)> = lines
        .map(|(line, test)| (test, *line))
        .chain(own.map(|expr| (expr, expr.span())))
        .flat_map(|(expr, span)| {
            let reads = expr.reads(Extent::Value).into_iter();
            reads.map(move |read| (read, span))
        })
        .collect();
    if reads.iter().any(|(read, _)| read.path.tells_kind()) {
        return None;
    }
    reads.iter().find_map(
        |(read, span)| match (read.path.root, read.path.pattern().as_slice()) {
            (Root::Object | Root::Old, ["metadata", field, ..])
                if !COPIED_METADATA.contains(field) =>
            {
                Some(((*field).to_owned(), *span))
            }
            _ => None,
        },
    )
}
