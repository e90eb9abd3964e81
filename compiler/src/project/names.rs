//! Policies or bindings that share a name. In a cluster, the later would replace the earlier.

use std::collections::HashMap;

use super::Project;
use crate::admission::PolicyKind;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::emit::name_of_part;
use crate::object::locate;
use crate::verify::Compiled;

impl Project {
    pub(super) fn duplicate_names(&self, compiled: &[Compiled]) -> Vec<Diagnostic> {
        let mut policies = Vec::new();
        let mut bindings = Vec::new();
        for policy in compiled {
            let rules = policy.source.parts.iter().flat_map(|(_, part)| &part.rule);
            for rule in [None].into_iter().chain(rules.map(Some)) {
                let own = name_of_part(&policy.source.policy.name, rule);
                policies.push((self.conventions.name(&own), policy.span));
                for binding in &policy.bindings {
                    let own = name_of_part(&binding.name, rule);
                    bindings.push((self.conventions.name(&own), binding.span));
                    let for_stored = self.conventions.name_for_stored(&own);
                    if has_lenient_binding(policy, &for_stored) {
                        bindings.push((for_stored, binding.span));
                    }
                }
            }
        }
        let mut found = duplicates(
            "policies",
            policies
                .into_iter()
                .chain(self.handwritten_namesakes(compiled)),
        );
        found.extend(duplicates("bindings", bindings.into_iter()));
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
                if is_policy && compiled.iter().any(|policy| has_name(policy, name)) {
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

fn has_name(policy: &Compiled, name: &str) -> bool {
    policy.name == name || policy.source.parts.iter().any(|(own, _)| own == name)
}

fn has_lenient_binding(policy: &Compiled, name: &str) -> bool {
    policy.objects.iter().any(|object| {
        object.at("metadata.name").text() == name
            && object.at("spec.paramRef.parameterNotFoundAction").text() == "Allow"
    })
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
