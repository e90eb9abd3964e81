//! What each path in a rule file resolved to, so that nothing has to guess a file from its name.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::{Project, RULE_EXTENSIONS, RuleFile, has_extension};
use crate::admission::is_policy_object;
use crate::check::Unit;
use crate::diagnostic::{Code, Diagnostic, FileId, Span};
use crate::syntax::{Item, Name};
use crate::verify::Compiled;

/// The path of an `import`, `schema`, `use`, `load` or sample.
#[derive(Debug)]
pub(crate) struct Reference {
    pub(crate) span: Span,
    pub(crate) target: Target,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Target {
    /// A rule file, by its position among the project's units.
    Unit(usize),
    /// The same for a `use`, which brings in none of its definitions.
    UsedUnit(usize),
    /// One file of data, or those of a folder that were parsed.
    Files(Vec<FileId>),
    /// It could not be loaded, which has been reported.
    Unresolved,
}

impl RuleFile {
    pub(crate) fn reference_at(&self, at: Span) -> Option<&Reference> {
        self.references.iter().find(|each| each.span.contains(at))
    }

    /// The names of the policies and bindings that a `use` brings in.
    fn used_names<'a>(&'a self, path: &Name, units: &'a [Unit]) -> BTreeSet<&'a str> {
        let named = match self.reference_at(path.span).map(|each| &each.target) {
            Some(Target::Files(named)) => named,
            Some(Target::UsedUnit(unit)) => {
                let policies = units
                    .get(*unit)
                    .into_iter()
                    .flat_map(|it| it.module.policies());
                return policies.map(|policy| policy.name.text.as_str()).collect();
            }
            _ => return BTreeSet::new(),
        };
        let used = self.uses.iter().filter(|used| named.contains(&used.file));
        used.flat_map(|used| &used.documents)
            .map(|document| &document.value)
            .filter(|object| is_policy_object(object))
            .map(|object| object.at("metadata.name").text())
            .collect()
    }
}

fn left_out(path: &Name, names: &BTreeSet<&str>) -> Option<Diagnostic> {
    let first = names.first()?;
    let subject = match names.len() - 1 {
        0 => format!("`{first}`"),
        others => format!("`{first}` and {others} more"),
    };
    let message = format!("the output leaves out {subject}, which `use` only tests");
    let code = Code::UsedPolicyLeftOut;
    let [verb, manner] = if has_extension(Path::new(path.text.as_str()), RULE_EXTENSIONS) {
        ["compile", "too; or deploy it apart"]
    } else {
        ["deploy", "as it is"]
    };
    let help = format!(
        "{verb} `{}` {manner}, and then write `// allow {}` above",
        path.text,
        code.name()
    );
    Some(Diagnostic::new(code, path.span, message).help(help))
}

impl Project {
    /// A warning at each `use` whose policies pass their tests, and yet are not in the output.
    pub(crate) fn left_out_policies(&self, compiled: &[Compiled]) -> Vec<Diagnostic> {
        let shipped: HashSet<&str> = compiled
            .iter()
            .flat_map(|policy| &policy.objects)
            .map(|object| object.at("metadata.name").text())
            .chain(compiled.iter().map(|it| it.source.policy.name.as_str()))
            .collect();
        let mut warnings = Vec::new();
        for (_, unit, file) in self.inputs() {
            for item in &unit.module.items {
                if let Item::Use(path) = item {
                    let mut names = file.used_names(path, &self.units);
                    names.retain(|name| !shipped.contains(name));
                    warnings.extend(left_out(path, &names));
                }
            }
        }
        warnings
    }

    /// The file that a path stands for, if it is just one.
    pub(crate) fn file_of(&self, target: &Target) -> Option<FileId> {
        match target {
            Target::Unit(unit) | Target::UsedUnit(unit) => Some(self.units.get(*unit)?.module.file),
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
            Target::Unit(_) | Target::UsedUnit(_) | Target::Unresolved => {
                self.file_of(target) == Some(file)
            }
        }
    }

    /// Without `visited`, files that share imports would take exponential time.
    fn leads_to(&self, target: &Target, file: FileId, visited: &mut HashSet<usize>) -> bool {
        if let Target::Unit(unit) | Target::UsedUnit(unit) = target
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
