//! Which exception covered a statement, and why the others did not.

use super::Run;
use crate::ir::{Excuse, Frame, happens};

/// A namespace may have hundreds.
const MAX_MISSES: usize = 3;

impl Run<'_> {
    fn is_in_scope(self, excuse: &Excuse) -> bool {
        let request = self.inquiry.request;
        let names = &excuse.namespaces;
        names.is_empty() || names.contains(&request.namespace) || names.contains(&request.name)
    }

    /// The first of the exceptions that applies in some round of the frames.
    pub(super) fn excuse<'e>(
        self,
        excuses: impl IntoIterator<Item = &'e Excuse>,
        frames: &[Frame],
    ) -> Option<String> {
        let mut excuses = excuses.into_iter().filter(|it| self.is_in_scope(it));
        let excuse = excuses.find(|excuse| self.holds(&happens(frames, excuse.applies())))?;
        let location = self.inquiry.location(excuse.span);
        Some(format!("excused by {location}: {}", excuse.because))
    }

    /// For the exceptions of the request's namespace, a line that fails in some round of the frames.
    pub(super) fn misses<'e>(
        self,
        excuses: impl IntoIterator<Item = &'e Excuse>,
        frames: &[Frame],
    ) -> Vec<String> {
        let excuses = excuses.into_iter().filter(|it| self.is_in_scope(it));
        let misses = excuses.filter_map(|excuse| {
            let mut lines = excuse.lines.iter();
            let (line, _) = lines.find(|(_, test)| self.holds(&happens(frames, test.not())))?;
            Some(format!(
                "not excused by {}: `{}` does not hold",
                self.inquiry.location(*line),
                self.inquiry.sources.quote(*line)
            ))
        });
        misses.take(MAX_MISSES).collect()
    }
}
