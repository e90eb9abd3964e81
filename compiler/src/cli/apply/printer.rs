//! Takes the results of chunks in input order, writes them out, and keeps the totals.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;

use super::evaluate::{ChunkResult, ObjectNote};
use super::function;
use super::summary::Summary;
use crate::cli::arguments::Output;
use crate::cli::terminal::{self, counted};
use crate::cli::{Status, Stop};
use crate::object::Value;

/// A run that is over by then shows no progress.
const QUIET_START: Duration = Duration::from_millis(500);

pub(super) struct ResultPrinter {
    pub(super) summary: Summary,
    pub(super) status: Status,
    output: Output,
    noted: HashSet<String>,
    resource_list: Option<ResourceList>,
    progress: Option<ProgressBar>,
    started: Instant,
}

/// The answer of a Kustomize function, while its items are being printed.
#[derive(Default)]
struct ResourceList {
    has_items: bool,
    results: Vec<Value>,
}

impl ResultPrinter {
    pub(super) fn new(output: Output) -> Self {
        Self {
            summary: Summary::default(),
            status: Status::Fine,
            output,
            noted: HashSet::new(),
            resource_list: None,
            progress: None,
            started: Instant::now(),
        }
    }

    pub(super) fn print(&mut self, batch: Vec<ChunkResult>) -> Result<(), Stop> {
        if self.started.elapsed() <= QUIET_START {
            return self.print_all(batch);
        }
        let progress = self
            .progress
            .get_or_insert_with(ProgressBar::new_spinner)
            .clone();
        progress.set_message(counted(self.summary.objects, "object"));
        progress.suspend(|| self.print_all(batch))
    }

    pub(super) fn start_resource_list(&mut self) -> Result<(), Stop> {
        self.resource_list = Some(ResourceList::default());
        terminal::print(function::HEAD)
    }

    pub(super) fn finish(&self) -> Result<(), Stop> {
        if let Some(progress) = &self.progress {
            progress.finish_and_clear();
        }
        let Some(list) = &self.resource_list else {
            return Ok(());
        };
        if !list.has_items {
            terminal::print(function::NO_ITEMS)?;
        }
        terminal::print(&function::results(&list.results))
    }

    pub(super) fn has_warned(&self) -> bool {
        !self.noted.is_empty()
    }

    fn print_all(&mut self, batch: Vec<ChunkResult>) -> Result<(), Stop> {
        for result in batch {
            for ObjectNote { text, object } in result.notes {
                if self.noted.insert(text.clone()) {
                    terminal::warn(&format!("{object}: {text}"));
                }
            }
            if !result.messages.is_empty() {
                terminal::tell(&result.messages);
            }
            self.status = self.status.max(result.status);
            self.summary.merge(result.summary);
            if let Some(list) = &mut self.resource_list {
                list.results.extend(result.function_results);
                if !list.has_items && !result.output.is_empty() {
                    list.has_items = true;
                    terminal::print(function::BEFORE_ITEMS)?;
                }
            }
            match self.output {
                Output::Diff => terminal::print_styled(String::from_utf8_lossy(&result.output))?,
                Output::Json => terminal::print_json(&result.output)?,
                Output::Yaml | Output::Markdown => terminal::print_bytes(&result.output)?,
            }
        }
        Ok(())
    }
}
