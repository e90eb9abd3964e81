//! Policies or bindings that share a name. In a cluster, the later would replace the earlier.

use std::collections::HashMap;

use super::Project;
use crate::admission::PolicyKind;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::object::locate;
use crate::verify::Compiled;

impl Project {
    pub(super) fn duplicate_names(&self, compiled: &[Compiled]) -> Vec<Diagnostic> {
        let policies = compiled
            .iter()
            .map(|policy| (policy.name.to_string(), policy.span));
        let bindings = compiled.iter().flat_map(|policy| &policy.bindings);
        let for_stored = compiled.iter().flat_map(|policy| {
            let names = policy.bindings.iter().map(|binding| {
                (
                    self.conventions.name_for_stored(&binding.name),
                    binding.span,
                )
            });
            names.filter(|(name, _)| {
                policy.objects.iter().any(|object| {
                    object.at("metadata.name").text() == name
                        && object.at("spec.paramRef.parameterNotFoundAction").text() == "Allow"
                })
            })
        });
        let bindings = bindings
            .map(|binding| (self.conventions.name(&binding.name), binding.span))
            .chain(for_stored);
        let mut found = duplicates(
            "policies",
            policies.chain(self.handwritten_namesakes(compiled)),
        );
        found.extend(duplicates("bindings", bindings));
        found
    }

    /// Hand-written policies that are called as a compiled one. Loading finds other clashes.
    fn handwritten_namesakes(&self, compiled: &[Compiled]) -> Vec<(String, Span)> {
        let mut found = Vec::new();
        for file in &self.handwritten {
            for document in &file.documents {
                let name = document.value.at("metadata.name").text();
                let is_policy = matches!(
                    PolicyKind::of(&document.value),
                    Some(PolicyKind::Mutating | PolicyKind::Validating)
                );
                if is_policy && compiled.iter().any(|policy| policy.name == name) {
                    let range = locate(
                        self.sources.text(file.file),
                        document,
                        &["metadata".into(), "name".into()],
                    );
                    found.push((name.to_owned(), Span::new(file.file, range)));
                }
            }
        }
        found
    }
}

fn duplicates(plural: &str, names: impl Iterator<Item = (String, Span)>) -> Vec<Diagnostic> {
    let mut seen: HashMap<String, Span> = HashMap::new();
    let mut found = Vec::new();
    for (name, span) in names {
        if let Some(other) = seen
            .insert(name.clone(), span)
            .filter(|other| *other != span)
        {
            let twice = Diagnostic::new(
                Code::DuplicateName,
                span,
                format!("two {plural} are called `{name}`"),
            );
            found.push(
                twice
                    .related(other, "the other one")
                    .help("rename one of them"),
            );
        }
    }
    found
}
