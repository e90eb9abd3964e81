//! Random programs: the reference model, the evaluator on the emitted YAML, and the server all agree.

use rayon::prelude::*;

use super::bench::{Bench, catalog, yaml};
use super::grammar::Grammar;
use super::model::{self, Expected};
use super::{assert_none, scaled};
use crate::admission::{Cluster, Context, Policies, Request, RequestOptions, Stage, stored_form};
use crate::diagnostic::Code;
use crate::kubernetes::Catalog;
use crate::object::{Value, text_diff};
use crate::project::{Build, Depth, Project};

pub(super) const GRAMMARS: [&str; 2] = [
    concat!(
        include_str!("grammars/rules.txt"),
        include_str!("grammars/pods.txt")
    ),
    concat!(
        include_str!("grammars/rules.txt"),
        include_str!("grammars/widgets.txt")
    ),
];
/// What the checker may refuse a well-typed program for.
const REFUSALS: [Code; 6] = [
    Code::ConflictingWrites,
    Code::MapOrder,
    Code::NotAPlace,
    Code::Unsupported,
    Code::BadValue,
    Code::ImpossibleWrite,
];

struct Program {
    text: String,
    project: Project,
    build: Build,
    requests: Vec<Request>,
}

fn request(grammar: &mut Grammar, catalog: &Catalog, seed: usize) -> Request {
    let text = grammar.expand("object", 9);
    let mut object = yaml(&text.replace(
        "POLICY",
        if text.contains("CronJob") {
            "Never"
        } else {
            "Always"
        },
    ));
    object.set("metadata.name", "example");
    object.set("metadata.namespace", format!("n{seed}"));
    let mut request = Request::new(
        catalog,
        object,
        &RequestOptions {
            dry_run: true,
            ..RequestOptions::default()
        },
    )
    .unwrap();
    if request.resource.kind != "Pod" && grammar.rng.u8(..3) == 0 {
        request.old = request.object.clone();
        request.old.set(
            "metadata.labels",
            yaml(&format!("{{{}}}", grammar.expand("labels", 3)))
                .field("labels")
                .clone(),
        );
    }
    request
}

/// The first program from this seed that compiles. An error if one is refused for a reason that it should not be.
fn generate(seed: usize, catalog: &Catalog, objects: usize) -> Result<Program, String> {
    let mut grammar = Grammar::new(GRAMMARS[seed % 2], seed as u64);
    loop {
        let (kinds, body) = (
            grammar.expand("match", 1),
            grammar.expand("body", 5 + seed / 2 % 5),
        );
        let selector = format!("select namespaces \"kubernetes.io/metadata.name=n{seed}\"");
        let text = format!(
            "fn pair(a, b) = (a ?? \"none\") + b\npolicy p{seed} {{\n  {kinds} {selector} reinvoke never\n  {body}\n}}"
        );
        let project = Project::of_text("random.admit", &text, catalog);
        let build = project.build(Depth::Emit);
        let is_too_large = |message: &str| message.contains("limit");
        if let Some(error) = build.diagnostics.iter().find(|found| {
            found.is_error() && !REFUSALS.contains(&found.code) && !is_too_large(&found.message)
        }) {
            return Err(format!("{text}\n{}", error.message));
        }
        if !build.compiled.is_empty() {
            let requests = std::iter::repeat_with(|| request(&mut grammar, catalog, seed));
            let requests = requests
                .filter(|request| build.policies().cover(&request.resource))
                .take(objects)
                .collect();
            return Ok(Program {
                text,
                project,
                build,
                requests,
            });
        }
    }
}

fn disagreement(program: &Program, policies: &Policies, request: &Request) -> Option<String> {
    let (catalog, context) = (&program.project.catalog, Context::default());
    let cluster = Cluster {
        catalog,
        policies,
        context: &context,
        builtin_plugins: false,
    };
    let (outcome, is_validating) = (cluster.admit(request), program.text.contains("require"));
    let expected = model::run(
        &program.project.units[0].module,
        &request.resource,
        &outcome.before_policies,
        &cluster.stored(request),
        is_validating,
    );
    let denial = outcome
        .denial
        .as_ref()
        .filter(|denial| denial.stage != Stage::Validation)
        .map(|denial| denial.message.as_str());
    let difference = match (expected, denial) {
        _ if !outcome.failures.is_empty() => outcome.failures[0]
            .message
            .rsplit("resulted in")
            .next()?
            .to_owned(),
        _ if outcome.notes.iter().any(|note| note.contains("order")) => outcome.notes.join("\n"),
        (Expected::Object(object), None) => {
            let [ours, theirs] = [&object, &outcome.object]
                .map(|object| stored_form(object, &request.resource, catalog.release).unwrap());
            (ours != theirs).then(|| text_diff(&ours, &theirs))?
        }
        (Expected::Denied(_), None) if outcome.denial.is_some() => return None,
        (Expected::Denied(Some(message)), Some(denial))
            if denial.ends_with(&format!("denied request: {}", message.text().trim())) =>
        {
            return None;
        }
        (Expected::Denied(None), Some(denial)) if denial.contains("failed requirement") => {
            return None;
        }
        (Expected::Denied(message), _) => {
            format!("the model denies with {message:?}, the evaluator with {denial:?}")
        }
        (Expected::Object(_), Some(denial)) => format!("only the evaluator denies: {denial}"),
    };
    Some(format!(
        "{}\n{difference}\nfor {}",
        program.text.split("never").nth(1)?,
        request.object
    ))
}

pub(super) fn with_deep_stacks<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new()
        .stack_size(64 << 20)
        .build()
        .unwrap()
        .install(work)
}

#[test]
fn the_model_and_the_evaluator_agree() {
    let (catalog, count) = (catalog(), scaled(1000));
    let check = |seed| match generate(seed, &catalog, 12) {
        Ok(program) => program
            .requests
            .iter()
            .find_map(|request| disagreement(&program, &program.build.policies(), request)),
        Err(refusal) => Some(refusal),
    };
    let mut differences: Vec<String> =
        with_deep_stacks(|| (0..count).into_par_iter().filter_map(check).collect());
    differences.sort_by_key(|text| text.find("\n}"));
    assert_none(&differences, count);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn the_server_agrees_too() {
    let (mut bench, mut differences) = (Bench::start(false), Vec::new());
    for round in 0..scaled(1) {
        let programs: Vec<Program> = with_deep_stacks(|| {
            (round * 300..round * 300 + 300)
                .into_par_iter()
                .map(|seed| generate(seed, &bench.catalog, 4).unwrap())
                .collect()
        });
        bench
            .server
            .install(
                &programs
                    .iter()
                    .flat_map(|program| program.build.objects(&program.project))
                    .collect::<Vec<Value>>(),
            )
            .unwrap();
        for (program, request) in programs.iter().flat_map(|program| {
            program
                .requests
                .iter()
                .map(move |request| (program, request))
        }) {
            let policies = program.build.policies();
            let cluster = Cluster {
                catalog: &bench.catalog,
                policies: &policies,
                context: &bench.context,
                builtin_plugins: false,
            };
            if let crate::server::Verdict::Differs(difference) =
                bench.server.compare(&cluster, request).unwrap()
            {
                // The evaluator has only part of the server's validation, which is not what is tested here.
                if difference.kind != crate::server::DifferenceKind::UnmodelledValidation {
                    differences.push(format!(
                        "{}\n{difference}\nfor {}",
                        program.text, request.object
                    ));
                }
            }
        }
    }
    assert_none(&differences, scaled(300));
}
