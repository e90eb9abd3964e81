//! Runs policies on generated objects, and reports what goes wrong with the smallest object that shows it.

mod cost;
mod edits;
mod order;
mod request;
mod walk;

use rayon::prelude::*;
use request::GeneratedRequest;
use walk::{Walk, concrete};

use crate::admission::{Order, Outcome, Stage};
use crate::cel::MapOrder;
use crate::diagnostic::{Code, Diagnostic};
use crate::kubernetes::{Catalog, Operation};
use crate::object::text_diff;
use crate::project::{Compiled, Project};

/// Worlds for each place that a policy touches, shared among its kinds.
const STEPS_PER_PLACE: usize = 40;
const STEPS_PER_POLICY: std::ops::RangeInclusive<usize> = 100..=1000;

pub(super) const IDEMPOTENCE_HELP: &str = "the server runs a policy again after any change, and on every update; test for the result first, as in `if !x.startsWith(…)`";

pub(crate) fn explore(project: &Project, compiled: &[Compiled]) -> Vec<Diagnostic> {
    let catalog = project.whole_catalog();
    let alone = compiled.par_iter().flat_map_iter(|policy| {
        alone(
            policy,
            project
                .files
                .get(policy.unit)
                .map_or(&catalog, |file| &file.catalog),
        )
    });
    let with_earlier =
        |(index, policy)| order::check(compiled.get(..index)?, policy, compiled.len(), &catalog);
    alone
        .chain(compiled.par_iter().enumerate().filter_map(with_earlier))
        .collect()
}

/// What is wrong with an answer, and the evidence.
fn fault(
    policy: &Compiled,
    catalog: &Catalog,
    generated: &GeneratedRequest,
    outcome: &Outcome,
) -> Option<(Code, String)> {
    let admit =
        |generated: &GeneratedRequest, order| generated.admit(catalog, &policy.policies, order);
    if let Some(failure) = outcome.failures.first() {
        // That is how the server refuses a value that it cannot decode, such as a quantity.
        let code = if failure.message.starts_with("Internal error") {
            Code::InvalidResult
        } else {
            Code::EvaluationFails
        };
        return Some((
            code,
            failure
                .message
                .rsplit("' resulted in error: ")
                .next()?
                .to_owned(),
        ));
    }
    let runs_once = policy.bindings.len() == 1;
    let second_change = match outcome.edits.as_slice() {
        [] => None,
        [_, second, ..] if runs_once => Some(text_diff(&second.before, &second.after)),
        _ if runs_once && policy.reinvoked => None,
        _ => admit(
            &GeneratedRequest {
                object: outcome.object.clone(),
                ..generated.clone()
            },
            Order::default(),
        )
        .filter(Outcome::changed)
        .map(|again| text_diff(&again.before_policies, &again.object)),
    };
    if let Some(diff) = second_change {
        return Some((
            Code::NotIdempotent,
            format!("a second run changes its own result:\n{diff}"),
        ));
    }
    if let Some(denial) = outcome
        .denial
        .as_ref()
        .filter(|denial| denial.stage == Stage::Validation)
    {
        return Some((
            Code::InvalidResult,
            denial.message.split(" (e.g.").next()?.to_owned(),
        ));
    }
    let descending = outcome
        .used_map_order
        .then(|| {
            admit(
                generated,
                Order {
                    maps: MapOrder::Descending,
                    ..Order::default()
                },
            )
        })
        .flatten();
    descending
        .filter(|other| !outcome.agrees_with(other))
        .map(|other| {
            (
                Code::MapOrder,
                format!(
                    "two orders give:\n{}",
                    text_diff(&outcome.object, &other.object)
                ),
            )
        })
}

fn report(
    policy: &Compiled,
    catalog: &Catalog,
    code: Code,
    generated: GeneratedRequest,
) -> Option<Diagnostic> {
    let evidence = |generated: &GeneratedRequest| {
        fault(
            policy,
            catalog,
            generated,
            &generated.admit(catalog, &policy.policies, Order::default())?,
        )
        .filter(|(found, _)| *found == code)
    };
    let generated = generated.shrunk(catalog, |generated| evidence(generated).is_some());
    let (what, help) = match code {
        Code::NotIdempotent => ("is not idempotent", IDEMPOTENCE_HELP),
        Code::InvalidResult => (
            "can make a valid object invalid",
            "the server then refuses the request, even with `on error ignore`; test the value before writing it",
        ),
        Code::MapOrder => (
            "depends on the order of a map's keys",
            "the server walks a map in random order; loop over a list of the keys",
        ),
        _ => (
            "fails on some objects",
            "guard the expression with a condition that rules this input out",
        ),
    };
    let found = Diagnostic::new(code, policy.span, format!("`{}` {what}", policy.name));
    Some(
        found
            .detail(format!("for this request:\n{}", generated.as_test()))
            .detail(evidence(&generated)?.1)
            .help(help),
    )
}

fn alone(policy: &Compiled, catalog: &Catalog) -> Vec<Diagnostic> {
    let walk = Walk {
        catalog,
        compiled: &[policy],
        policies: &policy.policies,
    };
    let places = policy
        .footprints
        .iter()
        .map(|footprint| footprint.reads.len())
        .max()
        .unwrap_or(0);
    let steps =
        (places * STEPS_PER_PLACE).clamp(*STEPS_PER_POLICY.start(), *STEPS_PER_POLICY.end());
    let (mut faults, mut costliest) = (
        Vec::<(Code, GeneratedRequest)>::new(),
        Vec::<(u64, GeneratedRequest)>::new(),
    );
    for (index, footprint) in policy.footprints.iter().enumerate() {
        // The first kind gets a full walk, since the others have the same statements.
        let steps = if index == 0 {
            steps
        } else {
            (steps / policy.footprints.len()).max(30)
        };
        walk.run(
            &concrete(footprint, catalog),
            &footprint.operations,
            steps,
            |generated, outcome| {
                let is_new = |(code, _): &(Code, String)| {
                    !faults.iter().any(|(known, _)| known == code) && generated.is_valid(catalog)
                };
                faults.extend(
                    fault(policy, catalog, generated, outcome)
                        .filter(is_new)
                        .map(|(code, _)| (code, generated.clone())),
                );
                if costliest
                    .last()
                    .is_none_or(|(cost, _)| outcome.peak_cost > *cost)
                {
                    costliest.push((outcome.peak_cost, generated.clone()));
                }
                true
            },
        );
    }
    let costliest: Vec<GeneratedRequest> = costliest
        .into_iter()
        .rev()
        .take(2)
        .map(|(_, generated)| generated)
        .collect();
    let faults = faults
        .into_iter()
        .filter_map(|(code, generated)| report(policy, catalog, code, generated));
    faults
        .chain(cost::check(policy, catalog, &costliest))
        .chain(blocks_kube_system(policy, catalog))
        .collect()
}

/// Without its params such a policy keeps a cluster's own components from starting.
fn blocks_kube_system(policy: &Compiled, catalog: &Catalog) -> Option<Diagnostic> {
    let span = policy
        .bindings
        .iter()
        .find_map(|binding| binding.params.as_ref())?
        .span;
    let mut generated =
        GeneratedRequest::new(catalog.by_kind("v1", "Pod")?, Operation::Create, &[], 0);
    generated.namespace.set("metadata.name", "kube-system");
    generated
        .admit(catalog, &policy.policies, Order::default())?
        .denial
        .filter(|denial| denial.message.contains("no params found"))?;
    let found = Diagnostic::new(
        Code::BlocksKubeSystem,
        span,
        "whenever these params are missing, no Pod can be created in `kube-system`",
    );
    Some(found.help("add `optional`, `on error ignore` or `skip namespaces \"kube-system\"`"))
}
