//! Random programs that are compiled for the oldest release do the same on the newest, beside a
//! policy whose match condition makes the server read the object by reflection.

use rayon::prelude::*;

use super::compare::{Fault, Installation, Program};
use super::requests::{Sample, samples};
use super::shrink::Counterexample;
use super::{FAIR_REFUSALS, FaultKind, MAX_REFUSED_PERCENT, generate, send, with_deep_stacks};
use crate::admission::{BuiltinPlugins, Context, Policies, User};
use crate::internal_tests::bench::{Bench, Referee, catalog_of, yaml};
use crate::internal_tests::judge::{self, Tally, neighbours};
use crate::internal_tests::{assert_none, scaled};
use crate::kubernetes::{Catalog, Operation, Release};
use crate::object::Value;

/// Of each grammar.
const PROGRAMS: usize = 400;
const PROGRAMS_PER_REFEREE: usize = 120;
const REQUESTS_PER_PROGRAM: usize = 6;
const TEMPLATE: &str = "spec.template";

/// As they were written for the oldest release.
fn old_neighbours() -> Vec<Value> {
    let mut objects = neighbours();
    for object in &mut objects {
        object.set("apiVersion", Release::OLDEST.mutating_policy_api());
    }
    objects
}

const PARAMS: &str = "
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: source, namespace: platform, labels: {a: a}}
    spec:
      selector: {matchLabels: {app: a}}
      template:
        metadata: {labels: {app: a}}
        spec:
          nodeSelector: {a: a, b: b}
          tolerations: [{operator: Exists}, {key: a, operator: Exists}]
          containers:
            - name: c
              image: a
              args: [a]
              env: [{name: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: b}]
              resources: {limits: {cpu: 1500m, memory: 1Gi}}
              securityContext: {capabilities: {drop: [a]}}
            - {name: d, image: a, securityContext: {}}";

/// Compiles programs for the oldest release, and installs them in a cluster of another.
struct Upgrade {
    oldest: Catalog,
    cluster: Catalog,
}

impl Upgrade {
    fn to(release: Release) -> Self {
        Self {
            oldest: catalog_of(Release::OLDEST),
            cluster: catalog_of(release),
        }
    }

    fn install(&self, text: &str) -> Result<Program, Fault> {
        let program = Program::compile(text, &self.oldest)?;
        let objects = program.build.objects(&program.project);
        Ok(self.install_as(program, objects))
    }

    fn install_as(&self, mut program: Program, mut objects: Vec<Value>) -> Program {
        // One policy and its binding will do, since the evaluator tries it first too.
        objects.extend(old_neighbours().into_iter().take(2));
        let mut context = Context::default();
        context.add(&self.cluster, yaml(PARAMS), None).unwrap();
        program.installation = Some(Installation {
            catalog: self.cluster.clone(),
            policies: Policies::load(&objects, self.cluster.release).unwrap(),
            context,
        });
        program
    }
}

/// With every `1Gi` in bytes, which the server stores as it is written.
fn respelt(value: &Value) -> Value {
    yaml(&value.to_string().replace("1Gi", "1073741824"))
}

/// Requests whose stored object may have another template, or the same in other words.
fn requests_for_copies(program: &Program, seed: usize) -> Vec<Sample> {
    let mut all = samples(program, seed, REQUESTS_PER_PROGRAM);
    all.retain(|sample| sample.endpoint.name == "Deployment");
    let mut previous = yaml(PARAMS).at(TEMPLATE).clone();
    for (number, Sample { request, .. }) in all.iter_mut().enumerate() {
        request.options.user = User::new("ada", &["a"]);
        let own = request.object.at(TEMPLATE).clone();
        if request.operation() == Operation::Update {
            let choices = [&own, &previous, &respelt(&own)];
            let stored = choices[(seed + number) % choices.len()];
            request.old.set(TEMPLATE, stored.clone());
        }
        previous = own;
    }
    all
}

fn usual_requests(program: &Program, seed: usize) -> Vec<Sample> {
    samples(program, seed, REQUESTS_PER_PROGRAM)
}

fn assert_model_agrees(text_of: fn(usize) -> String, requests: fn(&Program, usize) -> Vec<Sample>) {
    let upgrade = Upgrade::to(Release::NEWEST);
    // How many requests the policy changed or denied, unless the compiler refused it.
    let trial = |seed: usize| {
        let text = text_of(seed);
        let failed = |sample: Option<&Sample>, fault| {
            Box::new(Counterexample {
                text: text.clone(),
                sample: sample.cloned(),
                fault,
            })
        };
        let program = match upgrade.install(&text) {
            Ok(program) => program,
            Err(Fault {
                kind: FaultKind::Refused(code),
                ..
            }) if FAIR_REFUSALS.contains(&code) => return None,
            Err(fault) => return Some(Err(failed(None, fault))),
        };
        let samples = requests(&program, seed);
        let effects = samples.iter().map(|sample| match program.compare(sample) {
            Ok(phases) => Ok(usize::from(!phases.is_empty())),
            Err(fault) => Err(failed(Some(sample), fault)),
        });
        Some(effects.sum::<Result<usize, _>>())
    };
    let total = scaled(PROGRAMS);
    let trials: Vec<_> =
        with_deep_stacks(|| (0..total).into_par_iter().filter_map(trial).collect());
    let failures: Vec<_> = trials.iter().filter_map(|it| it.as_ref().err()).collect();
    if let Some(shortest) = failures.iter().min_by_key(|failure| failure.text.len()) {
        let shrunk = with_deep_stacks(|| shortest.shrunk(&|text| upgrade.install(text)));
        panic!("{shrunk}\n\n{} of {total} programs fail", failures.len());
    }
    let refused = total - trials.len();
    let effects: usize = trials.iter().flatten().sum();
    println!("{refused} of {total} refused, {effects} requests changed or denied");
    assert!(100 * refused <= MAX_REFUSED_PERCENT * total);
    assert!(effects > total / 2);
}

#[test]
fn copies_and_comparisons_survive_an_upgrade() {
    assert_model_agrees(generate::copying_program, requests_for_copies);
}

#[test]
fn other_programs_survive_an_upgrade() {
    assert_model_agrees(generate::program, usual_requests);
}

/// Otherwise the tests above could pass on an object that is never reflected.
#[test]
fn a_copy_that_is_not_made_plain_is_found() {
    let upgrade = Upgrade::to(Release::NEWEST);
    let text = "policy p { match Deployment on create set pod.spec = pod.spec }";
    let program = upgrade.install(text).unwrap();
    let sample = requests_for_copies(&program, 0).remove(0);
    assert!(program.compare(&sample).is_ok());

    let emitted = program.build.objects(&program.project);
    let edited = emitted
        .iter()
        .map(|object| yaml(&object.to_string().replace("Object{v:", "{'v':")));
    let broken = upgrade.install_as(program, edited.collect());
    let fault = broken.compare(&sample).unwrap_err();
    assert_eq!(fault.kind, FaultKind::Evaluation, "{}", fault.detail);
}

/// The copying programs that compile, by their seeds. The test without a server judges the rest.
fn installed_on(referee: &mut impl Referee) -> Vec<(usize, Program)> {
    let upgrade = Upgrade::to(referee.release());
    let install = |seed| {
        Some((
            seed,
            upgrade.install(&generate::copying_program(seed)).ok()?,
        ))
    };
    let programs: Vec<(usize, Program)> = with_deep_stacks(|| {
        let seeds = (0..scaled(PROGRAMS_PER_REFEREE)).into_par_iter();
        seeds.filter_map(install).collect()
    });
    let objects = programs
        .iter()
        .flat_map(|(_, program)| program.build.objects(&program.project));
    referee.install(&objects.chain(old_neighbours()).collect::<Vec<_>>());
    println!("{} programs", programs.len());
    programs
}

#[test]
#[ignore = "needs the judges"]
fn each_judge_copies_and_compares_alike() {
    judge::for_each(|judge, _| {
        let mut tally = Tally::default();
        for (seed, program) in installed_on(judge) {
            let cluster = program.installation.as_ref().unwrap().cluster();
            for sample in requests_for_copies(&program, seed) {
                let ruling = judge.compare(&cluster, &sample.request);
                tally.add(ruling, || format!("{sample}\n{}", program.text));
            }
        }
        tally.assert_agreement();
    });
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_copies_and_compares_alike() {
    let mut bench = Bench::start(BuiltinPlugins::Off);
    let mut differences = Vec::new();
    let mut sent = 0;
    for (seed, program) in installed_on(&mut bench) {
        let cluster = program.installation.as_ref().unwrap().cluster();
        for sample in requests_for_copies(&program, seed) {
            sent += usize::from(send(
                &mut bench.server,
                &cluster,
                &program,
                &sample,
                &mut differences,
            ));
        }
    }
    assert_none(&differences, sent);
    assert!(sent >= 2 * scaled(PROGRAMS_PER_REFEREE), "only {sent} sent");
}
