//! A rule against zero replicas that `/scale` gets round, since a Scale leaves a zero out.

use std::sync::Arc;

use super::request::GeneratedRequest;
use crate::admission::Stage;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{Operation, Resource};
use crate::verify::Compiled;

const USUAL_COUNT: i64 = 2;

pub(super) fn lets_zero_through(policy: &Compiled) -> Option<Diagnostic> {
    let resources = || policy.targets.iter().map(|target| &target.resource);
    let mut scales = resources().filter(|each| each.subresource == "scale");
    scales.find_map(|scale| {
        let whole = resources().find(|each| {
            let own = policy.catalog.subresource(each, "scale");
            each.subresource.is_empty() && own.is_some_and(|own| own.is_same_endpoint(scale))
        })?;
        let is_refused = |resource: &Arc<Resource>, field: &str, count: i64| {
            let request = scaling(policy, resource, field, count);
            let outcome = request.admit_under(policy);
            let denial = outcome.and_then(|outcome| outcome.denial);
            denial.is_some_and(|denial| denial.stage == Stage::Policy)
        };
        let field = &scale.scaled_field;
        let goes_round = is_refused(whole, field, 0)
            && !is_refused(whole, field, USUAL_COUNT)
            && !is_refused(scale, "spec.replicas", 0);
        goes_round.then(|| {
            let message = format!(
                "`{}` refuses a {} with no replicas, but not `kubectl scale --replicas=0`",
                policy.name, whole.kind
            );
            let help = "`has(spec.replicas)` is false for a Scale to zero; compare \
                        `spec.replicas` without it";
            Diagnostic::new(Code::ScaleBypass, policy.span, message).help(help)
        })
    })
}

fn scaling(
    policy: &Compiled,
    resource: &Arc<Resource>,
    field: &str,
    count: i64,
) -> GeneratedRequest {
    let mut request = GeneratedRequest::selected(resource, Operation::Update, &[policy], 0);
    request.old.set(field, USUAL_COUNT);
    request.object.set(field, count);
    request
}
