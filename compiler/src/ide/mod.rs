//! What an editor asks about a file: completion, hover, definitions, symbols and quick fixes.
//!
//! Each query takes a text or a loaded file and a byte offset, and gives plain values with spans.
//! Nothing here reads a file or knows a protocol.

mod addresses;
mod completion;
mod cursor;
mod definition;
mod hover;
mod markdown;
mod policy_cel;
mod problems;
mod symbols;

pub(crate) use completion::{Completion, CompletionKind, complete};
pub(crate) use definition::definition;
pub(crate) use hover::hover;
pub(crate) use problems::{QuickFix, problems};
pub(crate) use symbols::{Symbol, SymbolKind, symbols};

use crate::check::FileScope;
use crate::diagnostic::{FileId, InternalError, Span};
use crate::project::{Project, RuleFile};
use crate::syntax::Module;

/// The file that a query is about, in its project.
#[derive(Clone, Copy)]
pub(crate) struct CurrentFile<'a> {
    project: &'a Project,
    unit: usize,
    module: &'a Module,
    rule_file: &'a RuleFile,
}

impl<'a> CurrentFile<'a> {
    /// The input of a project that was loaded for one file.
    pub(crate) fn of(project: &'a Project) -> Result<Self, InternalError> {
        let Some((index, unit, rule_file)) = project.inputs().next() else {
            return Err(InternalError::new(
                "the open file is not in its own project",
            ));
        };
        Ok(Self {
            project,
            unit: index,
            module: &unit.module,
            rule_file,
        })
    }

    pub(crate) fn id(self) -> FileId {
        self.module.file
    }

    fn scope(self) -> FileScope<'a> {
        self.project.scope(self.unit, self.rule_file)
    }

    fn text(self) -> &'a str {
        self.project.sources.text(self.id())
    }

    fn at(self, offset: usize) -> Span {
        Span::new(self.id(), offset..offset)
    }
}
