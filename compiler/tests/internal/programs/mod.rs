//! Random programs: the reference model, the evaluator on the emitted YAML, and the server all
//! agree. A program on which they do not is shrunk before it is shown.

mod compare;
mod forms;
mod generate;
mod judged;
mod requests;
mod resent;
mod shrink;
mod upgraded;

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::bench::{Bench, catalog};
use super::{assert_none, scaled};
use crate::admission::{BuiltinPlugins, Cluster};
use crate::diagnostic::Code;
use crate::kubernetes::Catalog;
use crate::object::Value;
use crate::server::{DifferenceKind, Server, Verdict};
use compare::{Fault, FaultKind, Program};
use forms::MatchForm;
use generate::GRAMMARS;
pub(super) use generate::program;
use requests::Sample;
use shrink::Counterexample;

const PROGRAMS: usize = 1600;
const REQUESTS_PER_PROGRAM: usize = 12;

/// What a well-typed program may be refused for.
const FAIR_REFUSALS: [Code; 9] = [
    Code::BadValue,
    Code::ConflictingWrites,
    Code::ImpossibleWrite,
    Code::LimitExceeded,
    Code::MapOrder,
    Code::NotAPlace,
    Code::OutputTooLarge,
    Code::RequireBypassed,
    Code::Unsupported,
];

/// A compiler that refused everything would agree with the model on all the rest. This is the most
/// that it may refuse of any one grammar's programs.
const MAX_REFUSED_PERCENT: usize = 30;

/// Shrinking compiles a program hundreds of times.
const MAX_SHRUNK: usize = 4;

enum Trial {
    Refused(Code),
    /// With the forms under which the policy changed or denied a request.
    Agreed(Vec<MatchForm>),
    Failed(Box<Counterexample>),
}

impl Trial {
    fn failed(text: String, sample: Option<Sample>, fault: Fault) -> Self {
        Self::Failed(Box::new(Counterexample {
            text,
            sample,
            fault,
        }))
    }
}

pub(super) fn with_deep_stacks<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let pool = rayon::ThreadPoolBuilder::new().stack_size(64 << 20);
    pool.build().unwrap().install(work)
}

/// Runs the program of this seed. `compile` is [`Program::compile`], or has a planted fault.
fn trial(seed: usize, compile: &dyn Fn(&str) -> Result<Program, Fault>) -> Trial {
    let text = generate::program(seed);
    let program = match compile(&text) {
        Ok(program) => program,
        Err(Fault {
            kind: FaultKind::Refused(code),
            ..
        }) if FAIR_REFUSALS.contains(&code) => return Trial::Refused(code),
        Err(fault) => return Trial::failed(text, None, fault),
    };
    let mut exercised = Vec::new();
    for sample in requests::samples(&program, seed, REQUESTS_PER_PROGRAM) {
        match program.compare(&sample) {
            Ok(effects) => exercised.extend(forms::exercised(&program, &sample, &effects)),
            Err(fault) => return Trial::failed(text, Some(sample), fault),
        }
    }
    Trial::Agreed(exercised)
}

fn assert_none_failed(trials: &[Trial], catalog: &Catalog) {
    let mut failures: Vec<&Counterexample> = Vec::new();
    for (seed, trial) in trials.iter().enumerate() {
        if let Trial::Failed(counterexample) = trial {
            println!("seed {seed}: {:?}", counterexample.fault.kind);
            failures.push(counterexample);
        }
    }
    failures.sort_by_key(|failure| failure.text.len());
    let shrunk: Vec<String> = with_deep_stacks(|| {
        let shortest = failures.par_iter().take(MAX_SHRUNK);
        shortest
            .map(|failure| failure.shrunk(&|text| Program::compile(text, catalog)))
            .map(|failure| failure.to_string())
            .collect()
    });
    assert!(
        failures.is_empty(),
        "{}\n\n{} of {} programs fail",
        shrunk.join("\n\n"),
        failures.len(),
        trials.len()
    );
}

/// `trials` are in the order of their seeds.
fn assert_few_refused(trials: &[Trial]) {
    for grammar in 0..GRAMMARS.len() {
        let mut refusals: BTreeMap<&str, usize> = BTreeMap::new();
        let mut total = 0;
        for (seed, trial) in trials.iter().enumerate() {
            if generate::grammar_of(seed) != grammar {
                continue;
            }
            total += 1;
            if let Trial::Refused(code) = trial {
                *refusals.entry(code.name()).or_default() += 1;
            }
        }
        let percent = 100 * refusals.values().sum::<usize>() / total;
        let summary = format!("grammar {grammar}: {percent}% of {total} refused, {refusals:?}");
        println!("{summary}");
        assert!(percent <= MAX_REFUSED_PERCENT, "{summary}");
    }
}

fn assert_each_form_exercised(trials: &[Trial]) {
    let mut requests: BTreeMap<MatchForm, usize> = BTreeMap::new();
    for trial in trials {
        if let Trial::Agreed(forms) = trial {
            for form in forms {
                *requests.entry(*form).or_default() += 1;
            }
        }
    }
    println!("requests that were changed or denied: {requests:?}");
    let missing: Vec<&MatchForm> = forms::ALL
        .iter()
        .filter(|form| !requests.contains_key(form))
        .collect();
    assert!(missing.is_empty(), "never exercised: {missing:?}");
}

#[test]
fn the_model_and_the_evaluator_agree() {
    let catalog = catalog();
    let trials: Vec<Trial> = with_deep_stacks(|| {
        (0..scaled(PROGRAMS))
            .into_par_iter()
            .map(|seed| trial(seed, &|text| Program::compile(text, &catalog)))
            .collect()
    });
    assert_few_refused(&trials);
    assert_none_failed(&trials, &catalog);
    assert_each_form_exercised(&trials);
}

#[test]
fn a_planted_fault_is_found_and_shrunk_to_one_statement() {
    let catalog = catalog();
    let default_overwrites = |text: &str| {
        let mut program = Program::compile(text, &catalog)?;
        program.build = Program::compile(&text.replace("default ", "set "), &catalog)?.build;
        Ok(program)
    };
    let shrunk = with_deep_stacks(|| {
        let large_failure = (0..PROGRAMS)
            .filter(|seed| generate::program(*seed).len() > 600)
            .find_map(|seed| match trial(seed, &default_overwrites) {
                Trial::Failed(failure) if failure.fault.kind == FaultKind::Object => Some(failure),
                _ => None,
            });
        large_failure.unwrap().shrunk(&default_overwrites)
    });
    println!("{shrunk}");
    let sample = shrunk.sample.as_ref().unwrap();
    let program = default_overwrites(&shrunk.text).unwrap();
    assert_eq!(program.compare(sample).unwrap_err().kind, FaultKind::Object);
    assert_eq!(shrunk.text.matches("default ").count(), 1, "{shrunk}");
    assert!(shrunk.text.len() < 150, "{shrunk}");
    assert!(sample.request.object.to_string().len() < 200, "{shrunk}");
}

/// Programs that are installed on the server together.
const PROGRAMS_PER_ROUND: usize = 400;

/// A program that compiles, with requests that no other program matches.
fn for_the_server(seed: usize, catalog: &Catalog) -> Option<(Program, Vec<Sample>)> {
    // The test without a server judges the refusals.
    let program = Program::compile(&generate::program(seed), catalog).ok()?;
    let mut samples = requests::samples(&program, seed, 4);
    // Each program selects its own namespace, but a selector lets all cluster-scoped objects pass.
    samples.retain(|sample| sample.request.resource.namespaced);
    Some((program, samples))
}

/// Says whether the request could be sent.
fn send(
    server: &mut Server,
    cluster: &Cluster<'_>,
    program: &Program,
    sample: &Sample,
    differences: &mut Vec<String>,
) -> bool {
    match server.compare(cluster, &sample.request).unwrap() {
        // Scale and connect requests, which need more than a dry run.
        Verdict::NotSent(_) => return false,
        // The evaluator has only part of the server's validation of objects.
        Verdict::Differs(difference) if difference.kind != DifferenceKind::UnmodelledValidation => {
            differences.push(format!("{difference}\n{sample}\n{}", program.text));
        }
        Verdict::Same | Verdict::Differs(_) => {}
    }
    true
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_agrees_too() {
    let mut bench = Bench::start(BuiltinPlugins::Off);
    let mut differences = Vec::new();
    let mut sent = 0;
    for round in 0..scaled(1) {
        let first = round * PROGRAMS_PER_ROUND;
        let programs: Vec<(Program, Vec<Sample>)> = with_deep_stacks(|| {
            (first..first + PROGRAMS_PER_ROUND)
                .into_par_iter()
                .filter_map(|seed| for_the_server(seed, &bench.catalog))
                .collect()
        });
        let objects: Vec<Value> = programs
            .iter()
            .flat_map(|(program, _)| program.build.objects(&program.project))
            .collect();
        bench.server.install(&objects).unwrap();
        for (program, samples) in &programs {
            let cluster = Cluster {
                catalog: &bench.catalog,
                policies: &program.build.policies(),
                context: &bench.context,
                builtin_plugins: BuiltinPlugins::Off,
            };
            for sample in samples {
                sent += usize::from(send(
                    &mut bench.server,
                    &cluster,
                    program,
                    sample,
                    &mut differences,
                ));
            }
        }
    }
    assert_none(&differences, sent);
    assert!(sent >= 2 * scaled(PROGRAMS_PER_ROUND), "only {sent} sent");
}
