//! `admitc apply`: streams objects through admission on all cores, and prints the results in input
//! order.

mod answers;
mod context;
mod evaluate;
mod function;
mod json;
mod policies;
mod printer;
mod render;
mod summary;

use std::io::{IsTerminal, Read};
use std::sync::LazyLock;

use context::ApplyContext;
use evaluate::{ChunkResult, Evaluator};
use printer::ResultPrinter;
use rayon::prelude::*;
use regex::Regex;

use super::arguments::{Apply, Output, Settings};
use super::files::Input;
use super::{Status, Stop, terminal};
use crate::object::{Chunk, Chunks, ReadError};
use crate::project::OBJECT_EXTENSIONS;

const CHUNKS_PER_THREAD: usize = 64;

type Batch = Vec<Result<Chunk, ReadError>>;

pub(super) fn run(arguments: &Apply, settings: &Settings) -> Result<Status, Stop> {
    check_output(arguments)?;
    let inputs = inputs(arguments)?;
    let mut evaluator = Evaluator::new(arguments, ApplyContext::load(arguments, settings)?)?;
    let mut printer = ResultPrinter::new(arguments.output);
    for input in &inputs {
        stream(input, &mut evaluator, &mut printer)?;
    }
    printer.finish()?;
    if printer.summary.objects == 0 && printer.status == Status::Fine && !evaluator.is_function {
        terminal::warn("the input holds no objects");
    }
    let report = printer.summary.report(arguments)?;
    if arguments.output == Output::Json {
        terminal::print_json(&report)?;
    } else {
        terminal::print_styled(&report)?;
    }
    if evaluator.context.denies_warnings && printer.has_warned() {
        return Ok(printer.status.max(Status::Finding));
    }
    Ok(printer.status)
}

fn check_output(arguments: &Apply) -> Result<(), &'static str> {
    let has_totals = arguments.summary || !arguments.against.is_empty();
    match arguments.output {
        Output::Markdown if !has_totals => Err("`-o markdown` needs --summary or --against"),
        Output::Yaml if has_totals => {
            Err("`-o yaml` prints manifests, and cannot go with --summary or --against")
        }
        _ => Ok(()),
    }
}

fn inputs(arguments: &Apply) -> Result<Vec<Input>, Stop> {
    match arguments.files.as_slice() {
        [] if std::io::stdin().is_terminal() => {
            Err("name a file of objects, or pipe them in".into())
        }
        [] => Ok(vec![Input::Stdin]),
        paths => Ok(Input::find_all(paths, OBJECT_EXTENSIONS)?),
    }
}

fn stream(
    input: &Input,
    evaluator: &mut Evaluator<'_>,
    printer: &mut ResultPrinter,
) -> Result<(), Stop> {
    let name = input.name();
    let mut chunks = Chunks::new(input.open()?);
    let mut batch = next_batch(&mut chunks);
    if evaluator.arguments.output == Output::Yaml
        && !evaluator.is_function
        && batch.iter().flatten().any(is_resource_list)
    {
        evaluator.is_function = true;
        printer.start_resource_list()?;
    }
    let mut finished = Vec::new();
    // One batch is evaluated while the one before it is printed and the one after it is read.
    while !(batch.is_empty() && finished.is_empty()) {
        let (next, results) = rayon::join(
            || printer.print(finished).map(|()| next_batch(&mut chunks)),
            || evaluate(evaluator, &name, batch),
        );
        batch = next?;
        finished = results;
    }
    Ok(())
}

fn next_batch(chunks: &mut Chunks<impl Read>) -> Batch {
    let size = CHUNKS_PER_THREAD * rayon::current_num_threads();
    chunks.take(size).collect()
}

fn evaluate(evaluator: &Evaluator<'_>, name: &str, batch: Batch) -> Vec<ChunkResult> {
    batch
        .into_par_iter()
        .with_max_len(1)
        .map(|chunk| evaluator.chunk(name, chunk))
        .collect()
}

/// Whether it is what Kustomize sends a function. Parsing would unwrap the list, and cost time.
fn is_resource_list(chunk: &Chunk) -> bool {
    static KIND: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(r#"(?m)^kind: *["']?ResourceList\b|"kind"\s*:\s*"ResourceList""#)
    });
    chunk.text.contains("ResourceList")
        && chunk.text.contains("config.kubernetes.io/")
        && KIND.as_ref().is_ok_and(|kind| kind.is_match(&chunk.text))
}
