//! Takes one chunk of the input, and gives what to print for its objects. Runs on every thread.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use super::answers::{self, Answer, Answers, Judged, SharedAnswer};
use super::context::ApplyContext;
use super::function::{self, Severity};
use super::json::{self, Location};
use super::render::{self, Report, Warnings};
use super::summary::{self, Summary};
use crate::admission::{Outcome, Request};
use crate::cli::Status;
use crate::cli::arguments::{Apply, Output};
use crate::cli::terminal::{BAD, BOLD, NOTABLE, coloured_diff, plain};
use crate::object::{Chunk, Document, ReadError, Value, to_yaml};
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

    fn tell_function_of_release(&mut self, report: &Report<'_>, answer: &Answer, finding: String) {
        let (severity, message) = match &answer.outcome.denial {
            Some(denial) => {
                let reason = report.secrets().mask_message(&denial.message);
                (Severity::Error, format!("{finding}: {reason}"))
            }
            None => (Severity::Warning, finding),
        };
        let mut result = function::result_about(report.request, severity, &message);
        result.set("tags.kubernetes", answer.release.to_string());
        self.function_results.push(result);
    }

    /// What is said of an object whose own output has no room for it.
    fn aside(&mut self, text: &str, request: &Request) {
        if !text.is_empty() {
            self.messages += &format!("{BOLD}{}{BOLD:#}\n{text}", render::label(request));
        }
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
                let line = chunk.line_of(&document);
                match self.context.request(object) {
                    Ok(request) => Ok((request, Location { file: name, line })),
                    Err(message) => Err(ReadError { line, message }),
                }
            });
            match request {
                Ok((request, location)) => self.admit(&request, location, &mut result),
                Err(error) => result.unreadable(name, error),
            }
        }
        result
    }

    fn answers(&self, request: &Request) -> Answers {
        let cluster = self.context.cluster();
        let mut outcome = Judged::default();
        let mut later = Vec::new();
        if !(self.is_function && request.object.at("metadata.annotations").has(LOCAL_CONFIG)) {
            outcome = Judged::new(self.context.inquiry(request), cluster.admit(request));
            later = self.context.later_answers(request);
        }
        Answers {
            oldest: Answer {
                release: cluster.catalog.release,
                outcome,
                earlier: self.context.earlier_answer(request),
            },
            later,
        }
    }

    fn report<'r>(&'r self, request: &'r Request, answer: &'r Answer) -> Report<'r> {
        Report::new(
            &self.context,
            request,
            &answer.outcome,
            answer.earlier.as_deref(),
        )
    }

    fn admit(&self, request: &Request, location: Location<'_>, result: &mut ChunkResult) {
        let answers = self.answers(request);
        let report = self.report(request, &answers.oldest);
        let compares = answers.oldest.earlier.is_some();
        if !compares {
            self.warn_of_later_releases(request, &answers, result);
        }
        for note in &answers.oldest.outcome.notes {
            result.note(report.secrets().mask_diff(&note.text), request);
        }
        if let Some(server) = &self.server {
            self.compare_with(server, request, result);
        }
        result.summary.objects += 1;
        if self.arguments.summary {
            result.summary.count(request, &answers);
        }
        if answers.reported().next().is_none() {
            return;
        }
        if answers
            .reported()
            .any(|answer| answer.outcome.denial.is_some())
        {
            result.status = result.status.max(Status::Finding);
        }
        if compares {
            result.summary.count_difference(&answers);
            if self.arguments.output == Output::Markdown && result.summary.has_room() {
                let rows = self.comparisons(request, &answers, summary::comparison_row);
                result.summary.list_difference(rows);
            }
        }
        if !self.arguments.summary {
            self.write(&report, location, &answers, result);
        }
    }

    /// What `word` makes of each change from `--against`, given its heading and both outcomes.
    fn comparisons<T>(
        &self,
        request: &Request,
        answers: &Answers,
        word: impl Fn(&Report<'_>, &str, &Judged, &Judged) -> T,
    ) -> Vec<T> {
        let mut all = Vec::new();
        for SharedAnswer { answer, releases } in answers.distinct() {
            if let Some(earlier) = &answer.earlier {
                let heading = render::label_on(request, &releases);
                let report = self.report(request, answer);
                all.push(word(&report, &heading, earlier, &answer.outcome));
            }
        }
        all
    }

    fn warn_of_later_releases(
        &self,
        request: &Request,
        answers: &Answers,
        result: &mut ChunkResult,
    ) {
        for answer in &answers.later {
            let Some(difference) = answers::difference(&answers.oldest.outcome, &answer.outcome)
            else {
                continue;
            };
            let release = answer.release;
            let finding = format!("Kubernetes {release} {difference}");
            result.messages += &format!(
                "{NOTABLE}warning{NOTABLE:#}: {}: {finding}; \
                 `--kubernetes {release}` shows its answer\n",
                render::label(request)
            );
            if self.context.denies_warnings {
                result.status = result.status.max(Status::Finding);
            }
            if self.is_function {
                result.tell_function_of_release(&self.report(request, answer), answer, finding);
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
        location: Location<'_>,
        answers: &Answers,
        result: &mut ChunkResult,
    ) {
        let request = report.request;
        let outcome = &answers.oldest.outcome;
        match self.arguments.output {
            // It has only totals.
            Output::Markdown => {}
            Output::Diff => {
                let text = if answers.oldest.earlier.is_some() {
                    self.comparisons(request, answers, render::comparison)
                        .concat()
                } else {
                    report.diff(outcome)
                };
                result.output.extend_from_slice(text.as_bytes());
            }
            Output::Json => {
                json::write_line(request, location, answers, &mut result.output);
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
