//! Values that replace those of constants, and the errors that are their fault.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Project, analyze};
use crate::check::{Checker, Override};
use crate::diagnostic::{Diagnostic, Help, Span};

/// What diagnostics show in place of a file's name.
const COMMAND_LINE: &str = "<command line>";

/// A constant's new value, and the text that gives it.
#[derive(Clone)]
pub(crate) struct ConstantSetting {
    pub(super) value: String,
    pub(super) origin: SettingOrigin,
    /// The bytes of the value in the origin's text.
    pub(super) range: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) enum SettingOrigin {
    Flag { text: String },
    File { path: PathBuf, text: Arc<str> },
}

impl ConstantSetting {
    pub(crate) fn from_flag(name: &str, value: &str) -> Self {
        let text = format!("--set {name}={value}");
        Self {
            value: value.to_owned(),
            range: text.len() - value.len()..text.len(),
            origin: SettingOrigin::Flag { text },
        }
    }

    /// `value` is as a flag would give it, and `text` is that of the whole file.
    pub(crate) fn from_file(
        value: String,
        path: &Path,
        text: &Arc<str>,
        range: Range<usize>,
    ) -> Self {
        let origin = SettingOrigin::File {
            path: path.to_owned(),
            text: Arc::clone(text),
        };
        Self {
            value,
            origin,
            range,
        }
    }
}

impl Project {
    /// Adds a flag to the sources, so that diagnostics can point into it.
    pub(super) fn add_flag(&mut self, text: &str, range: Range<usize>) -> Span {
        let file = self.sources.add(COMMAND_LINE.to_owned(), text.to_owned());
        Span::new(file, range)
    }

    /// The overrides that name no constant, each with the constant that it is close to.
    pub(crate) fn unknown_overrides(&self) -> Vec<(&str, Option<Help>)> {
        // The constant may be in an item that was lost.
        if self.units.iter().any(|unit| !unit.module.is_whole) {
            return Vec::new();
        }
        let known: Vec<&str> = self.constant_names().collect();
        let is_known: HashSet<&str> = known.iter().copied().collect();
        self.constants
            .keys()
            .map(String::as_str)
            .filter(|name| !is_known.contains(name))
            .map(|name| (name, Help::closest(name, known.iter().copied())))
            .collect()
    }

    fn constant_names(&self) -> impl Iterator<Item = &str> {
        self.units
            .iter()
            .flat_map(|unit| unit.module.definitions())
            .filter(|definition| definition.parameters.is_none())
            .map(|definition| definition.name.text.as_str())
    }

    /// Points each error that an override causes at that override.
    ///
    /// A value reaches its place through loops, functions and folded expressions, so its fault is
    /// shown by trial: the error is there with the override, and not without it.
    pub(super) fn blame_overrides(&self, diagnostics: &mut [Diagnostic]) {
        if self.constants.is_empty() || !diagnostics.iter().any(Diagnostic::is_error) {
            return;
        }
        let with_all = self.static_findings(&self.constants);
        let with_none = self.static_findings(&BTreeMap::new());
        let at_overrides: HashSet<Span> = self.constants.values().map(|each| each.span).collect();
        let mut suspects: Vec<&mut Diagnostic> = diagnostics
            .iter_mut()
            .filter(|found| found.is_error() && !at_overrides.contains(&found.span))
            .filter(|found| with_all.has(found) && !with_none.has(found))
            .collect();
        let known: HashSet<&str> = self.constant_names().collect();
        for (name, given) in &self.constants {
            if suspects.is_empty() || !known.contains(name.as_str()) {
                continue;
            }
            let mut others = self.constants.clone();
            others.remove(name);
            let remaining = self.static_findings(&others);
            for found in suspects.extract_if(.., |found| !remaining.has(found)) {
                let used = std::mem::replace(&mut found.span, given.span);
                let label = format!("the value of `{name}` leads to the error here");
                found.related.insert(0, (used, label));
            }
        }
    }

    /// What checking and linting find with just these overrides.
    fn static_findings(&self, overrides: &BTreeMap<String, Override>) -> StaticFindings {
        let mut diagnostics = Vec::new();
        for (index, (unit, file)) in self.units.iter().zip(&self.files).enumerate() {
            let mut scope = self.scope(index, file);
            scope.library.overrides = overrides;
            Checker::new(scope, &mut diagnostics).declarations();
            for policy in unit.module.policies().filter(|_| file.is_input) {
                analyze(scope, policy, &mut diagnostics);
            }
        }
        let findings = diagnostics.into_iter();
        StaticFindings(findings.map(|found| (found.span, found.message)).collect())
    }
}

/// Without their codes, since a mistake in code that does not run is the same mistake as a warning.
struct StaticFindings(HashSet<(Span, String)>);

impl StaticFindings {
    fn has(&self, found: &Diagnostic) -> bool {
        self.0.contains(&(found.span, found.message.clone()))
    }
}
