//! Takes one chunk of the input, and gives what to print for its objects. Runs on every thread.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use super::context::ApplyContext;
use super::function::{self, Severity};
use super::json;
use super::render::{self, Report, Warnings};
use super::summary::{self, Summary};
use crate::admission::{Outcome, Request};
use crate::cli::Status;
use crate::cli::arguments::{Apply, Output};
use crate::cli::terminal::{BAD, BOLD, NOTABLE, coloured_diff, plain};
use crate::object::{Chunk, Document, ReadError, Value, changes, to_yaml};
use crate::server::{Difference, Server, Verdict};

/// Kustomize passes a function its own settings too, which never reach a cluster.
const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";

#[derive(Default)]
pub(super) struct ChunkResult {
    pub(super) output: Vec<u8>,
    /// For standard error, ready to print.
    pub(super) messages: String,
    pub(super) notes: Vec<ObjectNote>,
    noted: HashSet<String>,
    /// For the `results` of a Kustomize function.
    pub(super) function_results: Vec<Value>,
    pub(super) summary: Summary,
    pub(super) status: Status,
}

/// Printed once, with the first object that it is about.
pub(super) struct ObjectNote {
    pub(super) text: String,
    pub(super) object: String,
}

impl ChunkResult {
    fn unreadable(&mut self, name: &str, ReadError { line, message }: ReadError) {
        let message = plain(&format!("{name}:{line}: {message}"));
        self.messages += &format!("{BAD}error{BAD:#}: {message}\n");
        self.function_results
            .push(function::result(Severity::Error, &message));
        self.status = Status::Unusable;
    }

    fn note(&mut self, text: String, request: &Request) {
        if self.noted.insert(text.clone()) {
            let object = render::label(request);
            self.notes.push(ObjectNote { text, object });
        }
    }

    fn tell_function(&mut self, report: &Report<'_>, outcome: &Outcome) {
        let denial = outcome.denial.iter();
        let denial = denial.map(|denial| (Severity::Error, &denial.message));
        let warnings = outcome.warnings.iter();
        for (severity, message) in denial.chain(warnings.map(|text| (Severity::Warning, text))) {
            let message = report.secrets().mask_message(message);
            self.function_results
                .push(function::result_about(report.request, severity, &message));
        }
    }

    /// What is said of an object whose own output has no room for it.
    fn aside(&mut self, text: &str, request: &Request) {
        if !text.is_empty() {
            self.messages += &format!("{BOLD}{}{BOLD:#}\n{text}", render::label(request));
        }
    }
}

/// What a later release does otherwise. Its own defaults are no difference.
fn difference(oldest: &Outcome, later: &Outcome) -> Option<&'static str> {
    let patch = |outcome: &Outcome| changes(&outcome.before_policies, &outcome.object);
    match (&oldest.denial, &later.denial) {
        (None, Some(_)) => Some("denies it"),
        (Some(_), None) => Some("admits it"),
        (Some(first), Some(second)) => {
            (first.policy != second.policy).then_some("denies it for another reason")
        }
        (None, None) if patch(oldest) != patch(later) => Some("changes it otherwise"),
        (None, None) => (oldest.warnings != later.warnings).then_some("warns of it otherwise"),
    }
}

pub(super) struct Evaluator<'a> {
    pub(super) arguments: &'a Apply,
    pub(super) context: ApplyContext,
    server: Option<Mutex<Server>>,
    /// Whether the input is that of a Kustomize function, which must get the same wrapper back.
    pub(super) is_function: bool,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(arguments: &'a Apply, context: ApplyContext) -> Result<Self, String> {
        let server = if arguments.server {
            Some(Mutex::new(context.start_server()?))
        } else {
            None
        };
        Ok(Self {
            arguments,
            context,
            server,
            is_function: false,
        })
    }

    pub(super) fn chunk(&self, name: &str, chunk: Result<Chunk, ReadError>) -> ChunkResult {
        let mut result = ChunkResult::default();
        let chunk = match chunk {
            Ok(chunk) => chunk,
            Err(error) => {
                result.unreadable(name, error);
                return result;
            }
        };
        if !self.arguments.summary {
            // Defaults and the patch make an answer up to about twice as long as its object.
            result.output.reserve(2 * chunk.text.len());
        }
        for document in chunk.documents() {
            let is_wrapper = |document: &Document| function::is_wrapper(&document.value);
            if self.is_function && document.as_ref().is_ok_and(is_wrapper) {
                continue;
            }
            if let Ok(document) = &document
                && let Some(warning) = chunk.blank_warning(name, document)
            {
                result.messages += &format!("{NOTABLE}warning{NOTABLE:#}: {}\n", plain(&warning));
            }
            let request = document.and_then(|mut document| {
                // Taken and not cloned, so that admission can change the object in place.
                let object = std::mem::take(&mut document.value);
                self.context.request(object).map_err(|message| ReadError {
                    line: chunk.line_of(&document),
                    message,
                })
            });
            match request {
                Ok(request) => self.admit(&request, &mut result),
                Err(error) => result.unreadable(name, error),
            }
        }
        result
    }

    fn admit(&self, request: &Request, result: &mut ChunkResult) {
        let mut outcome = self.context.cluster().admit(request);
        if self.is_function && request.object.at("metadata.annotations").has(LOCAL_CONFIG) {
            outcome = Outcome::default();
        } else {
            self.compare_with_later_releases(request, &outcome, result);
        }
        let earlier_cluster = self.context.earlier_cluster();
        let earlier = earlier_cluster.map(|cluster| cluster.admit_in(request, Default::default()));
        let report = Report::new(&self.context, request, &outcome, earlier.as_ref());
        for note in &outcome.notes {
            result.note(report.secrets().mask_diff(note), request);
        }
        if let Some(server) = &self.server {
            self.compare_with(server, request, result);
        }
        result.summary.objects += 1;

        if let Some(earlier) = &earlier {
            if summary::is_same(earlier, &outcome) {
                return;
            }
            result.summary.differing += 1;
            if self.arguments.output == Output::Markdown {
                result.summary.list_difference(&report, earlier, &outcome);
            }
        }
        if outcome.denial.is_some() {
            result.status = result.status.max(Status::Finding);
        }
        if self.arguments.summary {
            result.summary.count(request, &outcome);
        } else {
            self.write(&report, &outcome, earlier.as_ref(), result);
        }
    }

    fn compare_with_later_releases(
        &self,
        request: &Request,
        oldest: &Outcome,
        result: &mut ChunkResult,
    ) {
        for cluster in self.context.later_clusters() {
            let outcome = cluster.admit_in(request, Default::default());
            let Some(difference) = difference(oldest, &outcome) else {
                continue;
            };
            let release = cluster.catalog.release;
            result.messages += &format!(
                "{NOTABLE}warning{NOTABLE:#}: {}: Kubernetes {release} {difference}; \
                 `--kubernetes {release}` shows its answer\n",
                render::label(request)
            );
            if outcome.denial.is_some() || self.context.denies_warnings {
                result.status = result.status.max(Status::Finding);
            }
        }
    }

    fn compare_with(&self, server: &Mutex<Server>, request: &Request, result: &mut ChunkResult) {
        // A panic on another thread ends the run anyway.
        let mut server = server.lock().unwrap_or_else(PoisonError::into_inner);
        let mut later = self.context.later_clusters();
        let own = later.find(|cluster| cluster.catalog.release == server.release());
        let verdict = server
            .compare(&own.unwrap_or(self.context.cluster()), request)
            .unwrap_or_else(|reason| Verdict::Differs(Difference::in_setup(reason)));
        match verdict {
            Verdict::Same => {}
            Verdict::NotSent(reason) => {
                result.note(format!("not sent to the server: {reason}"), request);
            }
            Verdict::Differs(difference) => {
                result.messages += &format!(
                    "error: {} has another result on the server\n{}",
                    render::label(request),
                    coloured_diff(&difference.to_string(), "  ")
                );
                result.status = Status::Unusable;
            }
        }
    }

    fn write(
        &self,
        report: &Report<'_>,
        outcome: &Outcome,
        earlier: Option<&Outcome>,
        result: &mut ChunkResult,
    ) {
        let request = report.request;
        match self.arguments.output {
            // It has only totals.
            Output::Markdown => {}
            Output::Diff => {
                let text = match earlier {
                    Some(earlier) => report.comparison(earlier, outcome),
                    None => report.diff(outcome),
                };
                result.output.extend_from_slice(text.as_bytes());
            }
            Output::Json => {
                json::write_line(request, outcome, earlier, &mut result.output);
                result.aside(&report.remarks(outcome, Warnings::Omit), request);
            }
            Output::Yaml => {
                let mut remarks = report.remarks(outcome, Warnings::Show);
                if outcome.denial.is_some() {
                    let verdict = report.verdict(outcome);
                    remarks = format!("  {BAD}{verdict}{BAD:#}\n{remarks}");
                } else {
                    let manifest = self.manifest(request, outcome);
                    result.output.extend_from_slice(manifest.as_bytes());
                }
                result.aside(&remarks, request);
                if self.is_function {
                    result.tell_function(report, outcome);
                }
            }
        }
    }

    /// As an item of the function's list, or else as a document.
    fn manifest(&self, request: &Request, outcome: &Outcome) -> String {
        let manifest = self.context.cluster().manifest(request, outcome);
        if self.is_function {
            to_yaml(&vec![manifest].into())
        } else {
            format!("---\n{}", to_yaml(&manifest))
        }
    }
}
