//! `admitc apply`: streams objects through admission on all cores, and prints the results in input order.

mod context;
mod render;
mod summary;

use std::collections::HashSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

use context::ApplyContext;
use rayon::prelude::*;
use regex::Regex;
use summary::Summary;

use super::arguments::{Apply, Output, Settings};
use super::terminal::{self, counted};
use super::{Status, Stop, files};
use crate::admission::Request;
use crate::object::{Chunk, Chunks, Document, ReadError};
use crate::server::{Difference, Server, Verdict};

const CHUNKS_PER_THREAD: usize = 64;
const QUIET_START: Duration = Duration::from_millis(500);

/// What one chunk of the input gave.
#[derive(Default)]
struct Results {
    output: Vec<u8>,
    /// For standard error, ready to print.
    messages: String,
    /// Each is printed once, with the first object that it is about.
    notes: Vec<(String, String)>,
    summary: Summary,
    status: Status,
}

struct Run<'a> {
    arguments: &'a Apply,
    surroundings: ApplyContext,
    server: Option<Mutex<Server>>,
    /// Whether the input is that of a Kustomize function, which must get the same wrapper back.
    is_function: bool,
}

fn is_resource_list(chunk: &Chunk) -> bool {
    static KIND: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r#"(?m)^kind: *["']?ResourceList\b|"kind"\s*:\s*"ResourceList""#).ok()
    });
    chunk.text.contains("ResourceList")
        && chunk.text.contains("config.kubernetes.io/")
        && KIND.as_ref().is_some_and(|kind| kind.is_match(&chunk.text))
}

impl Results {
    fn unreadable(&mut self, name: &str, ReadError { line, message }: ReadError) {
        self.messages += &format!(
            "{0}error{0:#}: {name}:{line}: {1}\n",
            terminal::BAD,
            terminal::plain(&message)
        );
        self.status = Status::Unusable;
    }
}

impl Run<'_> {
    fn chunk(&self, name: &str, chunk: Result<Chunk, ReadError>) -> Results {
        let mut results = Results::default();
        let Ok(chunk) = chunk.map_err(|error| results.unreadable(name, error)) else {
            return results;
        };
        if !self.arguments.summary {
            // Defaults and the patch make an answer up to about twice as long as its object.
            results.output.reserve(2 * chunk.text.len());
        }
        for document in chunk.documents() {
            let request = document.and_then(|Document { value, range, path }| {
                let line = || {
                    chunk.line_of(&Document {
                        value: Default::default(),
                        range,
                        path,
                    })
                };
                self.surroundings
                    .request(value)
                    .map_err(|message| ReadError {
                        line: line(),
                        message,
                    })
            });
            match request {
                Ok(request) => self.admit(&request, &mut results),
                Err(error) => results.unreadable(name, error),
            }
        }
        results
    }

    fn admit(&self, request: &Request, results: &mut Results) {
        let cluster = self.surroundings.cluster();
        let mut outcome = cluster.admit(request);
        // Kustomize passes a function its own settings too, which never reach a cluster.
        if self.is_function
            && request
                .object
                .at("metadata.annotations")
                .has("config.kubernetes.io/local-config")
        {
            outcome = Default::default();
        }
        for note in std::mem::take(&mut outcome.notes) {
            if !results.notes.iter().any(|(known, _)| *known == note) {
                results.notes.push((note, render::label(request)));
            }
        }
        if let Some(mut server) = self.server.as_ref().and_then(|server| server.lock().ok()) {
            match server
                .compare(&cluster, request)
                .unwrap_or_else(|reason| Verdict::Differs(Difference::in_setup(reason)))
            {
                Verdict::Same => {}
                Verdict::NotSent(reason) => results.notes.push((
                    format!("not sent to the server: {reason}"),
                    render::label(request),
                )),
                Verdict::Differs(difference) => {
                    results.messages += &format!(
                        "error: {} has another result on the server\n{}",
                        render::label(request),
                        terminal::coloured_diff(&difference.to_string(), "  ")
                    );
                    results.status = Status::Unusable;
                }
            }
        }
        let earlier = self
            .surroundings
            .earlier_cluster()
            .map(|earlier| earlier.admit_in(request, Default::default()));
        results.summary.objects += 1;
        if earlier
            .as_ref()
            .is_some_and(|earlier| summary::is_same(earlier, &outcome))
        {
            return;
        }
        results.status = results.status.max(if outcome.denial.is_some() {
            Status::Finding
        } else {
            Status::Fine
        });
        results
            .summary
            .count(request, &outcome, earlier.as_ref(), self.arguments);
        if !self.arguments.summary {
            render::object(self, request, &outcome, earlier.as_ref(), results);
        }
    }
}

/// Writes results out, and keeps the totals.
struct Printer {
    is_styled: bool,
    totals: Results,
    noted: HashSet<String>,
    progress: Option<indicatif::ProgressBar>,
    started: Instant,
}

impl Printer {
    fn print(&mut self, batch: Vec<Results>) -> Result<(), Stop> {
        if self.started.elapsed() > QUIET_START {
            let progress = self
                .progress
                .get_or_insert_with(indicatif::ProgressBar::new_spinner);
            progress.set_message(counted(self.totals.summary.objects, "object"));
        }
        let progress = self
            .progress
            .clone()
            .unwrap_or_else(indicatif::ProgressBar::hidden);
        progress.suspend(|| {
            batch.into_iter().try_for_each(|results| {
                for (note, subject) in results
                    .notes
                    .into_iter()
                    .filter(|(note, _)| self.noted.insert(note.clone()))
                {
                    terminal::warn(&format!("{subject}: {note}"));
                }
                if !results.messages.is_empty() {
                    terminal::tell(&results.messages);
                }
                self.totals.status = self.totals.status.max(results.status);
                self.totals.summary.merge(results.summary);
                if self.is_styled {
                    terminal::print_styled(&results.output)
                } else {
                    terminal::print_bytes(&results.output)
                }
            })
        })
    }
}

fn open(path: &Path) -> Result<(String, Box<dyn Read + Send>), String> {
    if path == Path::new("-") {
        return Ok(("<stdin>".to_owned(), Box::new(std::io::stdin())));
    }
    Ok((
        files::shown(path),
        Box::new(std::fs::File::open(path).map_err(|error| files::cannot("read", path, &error))?),
    ))
}

fn inputs(arguments: &Apply) -> Result<Vec<PathBuf>, String> {
    use std::io::IsTerminal;
    match arguments.files.as_slice() {
        [] if std::io::stdin().is_terminal() => {
            Err("name a file of objects, or pipe them in".to_owned())
        }
        [] => Ok(vec!["-".into()]),
        paths => files::find_all(paths, files::OBJECTS),
    }
}

pub(super) fn run(arguments: &Apply, settings: &Settings) -> Result<Status, Stop> {
    match (
        arguments.output,
        arguments.summary || !arguments.against.is_empty(),
    ) {
        (Output::Markdown, false) => {
            return Err("`-o markdown` needs --summary or --against"
                .to_owned()
                .into());
        }
        (Output::Yaml, true) => {
            return Err(
                "`-o yaml` prints manifests, and cannot go with --summary or --against"
                    .to_owned()
                    .into(),
            );
        }
        _ => {}
    }
    let (paths, surroundings) = (inputs(arguments)?, ApplyContext::load(arguments, settings)?);
    let server = arguments
        .server
        .then(|| surroundings.start_server().map(Mutex::new))
        .transpose()?;
    let mut run = Run {
        arguments,
        surroundings,
        server,
        is_function: false,
    };
    let mut printer = Printer {
        is_styled: arguments.output == Output::Diff,
        totals: Results::default(),
        noted: HashSet::new(),
        progress: None,
        started: Instant::now(),
    };
    for path in paths {
        let (name, reader) = open(&path)?;
        let mut chunks = Chunks::new(reader);
        let mut next_batch = || {
            chunks
                .by_ref()
                .take(CHUNKS_PER_THREAD * rayon::current_num_threads())
                .collect::<Vec<_>>()
        };
        let (mut batch, mut finished) = (next_batch(), Vec::new());
        if arguments.output == Output::Yaml
            && !run.is_function
            && batch.iter().flatten().any(is_resource_list)
        {
            run.is_function = true;
            terminal::print("apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n")?;
        }
        // One batch is evaluated while the one before it is printed and the one after it is read.
        while !(terminal::is_closed() || batch.is_empty() && finished.is_empty()) {
            let evaluate = || {
                batch
                    .into_par_iter()
                    .with_max_len(1)
                    .map(|chunk| run.chunk(&name, chunk))
                    .collect()
            };
            let (next, results) =
                rayon::join(|| printer.print(finished).map(|()| next_batch()), evaluate);
            (batch, finished) = (next?, results);
        }
    }
    printer
        .progress
        .iter()
        .for_each(indicatif::ProgressBar::finish_and_clear);
    if printer.totals.summary.objects == 0
        && printer.totals.status == Status::Fine
        && !run.is_function
    {
        terminal::warn("the input holds no objects");
    }
    printer.totals.summary.print(arguments)?;
    let has_denied_warning = run.surroundings.denies_warnings && !printer.noted.is_empty();
    Ok(printer.totals.status.max(if has_denied_warning {
        Status::Finding
    } else {
        Status::Fine
    }))
}
