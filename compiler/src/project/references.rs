//! What each path in a rule file resolved to, so that nothing has to guess a file from its name.

use std::collections::HashSet;

use super::{Project, RuleFile};
use crate::diagnostic::{FileId, Span};

/// The path of an `import`, `schema`, `use` or sample.
#[derive(Debug)]
pub(crate) struct Reference {
    pub(crate) span: Span,
    pub(crate) target: Target,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    /// A rule file, by its position among the project's units.
    Unit(usize),
    /// One file of data, or those of a folder that were parsed.
    Files(Vec<FileId>),
    /// It could not be loaded, which has been reported.
    Unresolved,
}

impl RuleFile {
    pub(crate) fn reference_at(&self, at: Span) -> Option<&Reference> {
        self.references.iter().find(|each| each.span.contains(at))
    }
}

impl Project {
    /// The file that a path stands for, if it is just one.
    pub(crate) fn file_of(&self, target: &Target) -> Option<FileId> {
        match target {
            Target::Unit(unit) => Some(self.units.get(*unit)?.module.file),
            Target::Files(files) if files.len() == 1 => files.first().copied(),
            Target::Files(_) | Target::Unresolved => None,
        }
    }

    /// The path in `from` that names `file`, or else the first whose imports lead to it.
    pub(crate) fn reference_to<'a>(
        &self,
        from: &'a RuleFile,
        file: FileId,
    ) -> Option<&'a Reference> {
        let references = &from.references;
        let mut visited = HashSet::new();
        let direct = references
            .iter()
            .find(|each| self.names(&each.target, file));
        direct.or_else(|| {
            references
                .iter()
                .find(|each| self.leads_to(&each.target, file, &mut visited))
        })
    }

    /// Whether a path could not be followed, so that any new file may change the project.
    pub(crate) fn has_unresolved_reference(&self) -> bool {
        let mut references = self.files.iter().flat_map(|file| &file.references);
        references.any(|reference| reference.target == Target::Unresolved)
    }

    fn names(&self, target: &Target, file: FileId) -> bool {
        match target {
            Target::Files(files) => files.contains(&file),
            Target::Unit(_) | Target::Unresolved => self.file_of(target) == Some(file),
        }
    }

    /// Without `visited`, files that share imports would take exponential time.
    fn leads_to(&self, target: &Target, file: FileId, visited: &mut HashSet<usize>) -> bool {
        if let Target::Unit(unit) = target
            && visited.insert(*unit)
            && let Some(imported) = self.files.get(*unit)
        {
            let mut targets = imported.references.iter().map(|each| &each.target);
            return targets
                .any(|next| self.names(next, file) || self.leads_to(next, file, visited));
        }
        false
    }
}
