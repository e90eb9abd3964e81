//! Random programs leave a Pod or Job as it is stored: when the manifest that created it is sent
//! again, and when one from before the policy is updated.

use rayon::prelude::*;

use super::compare::Program;
use super::requests::{Sample, samples};
use super::{PROGRAMS, REQUESTS_PER_PROGRAM, generate, with_deep_stacks};
use crate::admission::{BuiltinPlugins, Cluster, Context, Outcome, Request, RequestOptions};
use crate::internal_tests::bench::catalog;
use crate::internal_tests::{assert_none, scaled};
use crate::kubernetes::Operation;
use crate::object::{Value, text_diff};

fn admit(program: &Program, request: &Request) -> Outcome {
    let cluster = Cluster {
        catalog: &program.project.catalog,
        policies: &program.build.policies(),
        context: &Context::default(),
        builtin_plugins: BuiltinPlugins::Off,
    };
    cluster.admit(request)
}

/// Writing a zero that the server drops leaves only its parents, which no apply takes away.
fn without_empty_maps(value: &Value) -> Value {
    match value {
        Value::List(_) => value.items().iter().map(without_empty_maps).collect(),
        Value::Map(_) => {
            let mut kept = Value::Null;
            for (key, member) in value.entries() {
                let member = without_empty_maps(member);
                if !member.is_null() {
                    *kept.entry(key) = member;
                }
            }
            kept
        }
        _ => value.clone(),
    }
}

/// None if the creation shows nothing. Otherwise how the updates differ from what is stored.
fn differences(program: &Program, sample: &Sample) -> Option<Vec<String>> {
    let creation = &sample.request;
    let part = match sample.endpoint.name {
        _ if creation.operation() != Operation::Create => return None,
        "Pod" => "spec",
        "Job" => "spec.template",
        _ => return None,
    };
    let created = admit(program, creation);
    let result = Request {
        object: created.object.clone(),
        ..creation.clone()
    };
    // `check` refuses a policy that changes its own result.
    let is_sound =
        created.denial.is_none() && created.edits.len() == 1 && !admit(program, &result).changed();
    if !is_sound || created.object.at(part) == created.before_policies.at(part) {
        return None;
    }
    let sent = &created.before_policies;
    let mut relabelled = sent.clone();
    *relabelled.place("metadata.labels").entry("again") = "yes".into();
    let update = |object: &Value, old: &Value| {
        let request = Request {
            object: object.clone(),
            old: old.clone(),
            options: RequestOptions {
                operation: Some(Operation::Update),
                ..creation.options.clone()
            },
            ..creation.clone()
        };
        let updated = admit(program, &request).object;
        (without_empty_maps(updated.at(part)) != without_empty_maps(old.at(part))).then(|| {
            let diff = text_diff(old.at(part), updated.at(part));
            format!("- stored, + updated:\n{diff}\n{}\n{sample}", program.text)
        })
    };
    let found = [update(sent, &created.object), update(&relabelled, sent)];
    Some(found.into_iter().flatten().collect())
}

#[test]
fn what_cannot_change_stays_as_it_is_stored() {
    let catalog = catalog();
    // Such a program means to treat an update otherwise.
    let asks_for_update = |text: &String| {
        [
            "old.",
            "request.operation",
            "on update",
            "on create, update",
        ]
        .iter()
        .any(|word| text.contains(word))
    };
    let of_seed = |seed: usize| {
        let text = Some(generate::program(seed)).filter(|text| !asks_for_update(text))?;
        let program = Program::compile(&text, &catalog).ok()?;
        let samples = samples(&program, seed, REQUESTS_PER_PROGRAM);
        let tried = samples
            .iter()
            .filter_map(|each| differences(&program, each));
        Some(tried.collect::<Vec<_>>())
    };
    let tried: Vec<Vec<String>> = with_deep_stacks(|| {
        let seeds = (0..scaled(PROGRAMS)).into_par_iter();
        seeds.filter_map(of_seed).flatten().collect()
    });
    let mut found = tried.concat();
    found.sort_by_key(String::len);
    assert_none(&found, tried.len());
    assert!(tried.len() > 50, "only {} creations", tried.len());
}
