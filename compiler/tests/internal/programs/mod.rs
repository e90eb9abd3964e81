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
mod verdicts;

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::bench::{Bench, catalog, catalog_of};
use super::{assert_none, scaled};
use crate::admission::{BuiltinPlugins, Cluster};
use crate::diagnostic::Code;
use crate::kubernetes::{Catalog, Release};
use crate::object::Value;
use crate::server::{DifferenceKind, Server, Verdict};
pub(super) use compare::project_of;
use compare::{Fault, FaultKind, Program};
use forms::MatchForm;
use generate::{Forms, GRAMMARS};
pub(super) use generate::{program, seeds_of_all_forms};
use requests::Sample;
use shrink::Counterexample;

const PROGRAMS: usize = 1600;
/// Enough for 1,000 to compile.
const ROLLOUT_PROGRAMS: usize = 1250;
const REORDERING_PROGRAMS: usize = 150;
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

/// By seed.
type Trials = BTreeMap<usize, Trial>;

fn assert_none_failed(trials: &Trials, catalog: &Catalog) {
    let mut failures: Vec<&Counterexample> = Vec::new();
    for (seed, trial) in trials {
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

fn assert_few_refused(trials: &Trials) {
    for grammar in 0..GRAMMARS.len() {
        let mut refusals: BTreeMap<&str, usize> = BTreeMap::new();
        let mut total = 0;
        for (seed, trial) in trials {
            if generate::grammar_of(*seed) != grammar {
                continue;
            }
            total += 1;
            if let Trial::Refused(code) = trial {
                *refusals.entry(code.name()).or_default() += 1;
            }
        }
        let Some(percent) = (100 * refusals.values().sum::<usize>()).checked_div(total) else {
            continue;
        };
        let summary = format!("grammar {grammar}: {percent}% of {total} refused, {refusals:?}");
        println!("{summary}");
        assert!(percent <= MAX_REFUSED_PERCENT, "{summary}");
    }
}

fn assert_each_form_exercised(trials: &Trials) {
    let mut requests: BTreeMap<MatchForm, usize> = BTreeMap::new();
    for trial in trials.values() {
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

fn agreed_trials(forms: Forms, count: usize, catalog: &Catalog) -> Trials {
    let compile = |text: &str| Program::compile(text, catalog);
    let trials: Trials = with_deep_stacks(|| {
        let seeds = forms.seeds(scaled(count)).into_par_iter();
        seeds.map(|seed| (seed, trial(seed, &compile))).collect()
    });
    assert_none_failed(&trials, catalog);
    assert_few_refused(&trials);
    trials
}

#[test]
fn the_model_and_the_evaluator_agree() {
    assert_each_form_exercised(&agreed_trials(Forms::Core, PROGRAMS, &catalog()));
}

#[test]
fn they_agree_on_exceptions_blocks_and_merges() {
    let trials = agreed_trials(Forms::Rollout, ROLLOUT_PROGRAMS, &catalog());
    let mut compiled = 0;
    let mut with_effect = Vec::new();
    for (seed, trial) in &trials {
        if let Trial::Agreed(exercised) = trial {
            compiled += 1;
            with_effect.extend((!exercised.is_empty()).then(|| program(*seed)));
        }
    }
    println!("{compiled} compile, and {} act", with_effect.len());
    assert!(compiled >= scaled(1000));
    for form in forms::OF_ROLLOUT {
        let count = with_effect.iter().filter(|it| it.contains(form)).count();
        assert!(count >= 5, "only {count} programs act with `{form}`");
    }
}

#[test]
fn they_agree_on_reordered_lists() {
    let catalog = catalog_of(Release::NEWEST);
    agreed_trials(Forms::Reordering, REORDERING_PROGRAMS, &catalog);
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
    assert_server_agrees(Forms::Core);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_agrees_on_exceptions_blocks_and_merges() {
    assert_server_agrees(Forms::Rollout);
}

fn assert_server_agrees(forms: Forms) {
    let catalog = catalog();
    let mut differences = Vec::new();
    let (mut installed, mut sent) = (0, 0);
    let seeds: Vec<usize> = forms.seeds(scaled(PROGRAMS_PER_ROUND)).collect();
    for seeds in seeds.chunks(PROGRAMS_PER_ROUND) {
        let programs: Vec<(Program, Vec<Sample>)> = with_deep_stacks(|| {
            let seeds = seeds.par_iter();
            let programs = seeds.filter_map(|seed| for_the_server(*seed, &catalog));
            programs.collect()
        });
        installed += programs.len();
        let objects: Vec<Value> = programs
            .iter()
            .flat_map(|(program, _)| program.build.objects(&program.project))
            .collect();
        let mut bench = Bench::start_for(BuiltinPlugins::Off, &objects);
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
    println!("{installed} programs, {sent} requests");
    assert!(installed >= scaled(300), "only {installed} compile");
    assert!(sent >= 2 * scaled(PROGRAMS_PER_ROUND), "only {sent} sent");
}
