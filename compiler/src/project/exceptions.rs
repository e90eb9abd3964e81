//! What concerns exceptions across files: their policies, their dates, and those that are left out.

use std::collections::HashSet;

use super::{Project, SourceProvider, analyze, shown};
use crate::check::Checker;
use crate::diagnostic::{Code, Diagnostic, Span};
use crate::syntax::{Address, Module};

pub(super) fn targets(module: &Module) -> impl Iterator<Item = &Address> {
    module.exceptions().flat_map(|exception| &exception.targets)
}

impl Project {
    fn input_policies(&self) -> HashSet<&str> {
        let policies = self
            .inputs()
            .flat_map(|(_, unit, _)| unit.module.policies());
        policies.map(|policy| policy.name.text.as_str()).collect()
    }

    /// The mistakes in the inputs' exceptions that compiling the inputs' policies does not find.
    pub(super) fn stray_exceptions(&self) -> Vec<Diagnostic> {
        let compiled = self.input_policies();
        let mut found = Vec::new();
        let mut others = HashSet::new();
        let mut files = HashSet::new();
        for (_, unit, _) in self.inputs() {
            for Address { policy, .. } in targets(&unit.module) {
                if compiled.contains(policy.text.as_str()) {
                    continue;
                }
                let help = "pass its file too, or name it with `use`; under an admitc.toml, every \
                            file is searched";
                found.extend(self.unknown_policy(
                    &policy.text,
                    policy.span,
                    Code::UnknownName,
                    help,
                ));
                others.insert(&policy.text);
                files.insert(unit.module.file);
            }
        }
        for (index, (unit, file)) in self.units.iter().zip(&self.files).enumerate() {
            for policy in unit
                .module
                .policies()
                .filter(|it| others.contains(&it.name.text))
            {
                let mut all = Vec::new();
                analyze(self.scope(index, file), policy, &mut all);
                found.extend(all.into_iter().filter(|it| files.contains(&it.span.file)));
            }
        }
        found
    }

    pub(super) fn expired_exceptions(&self, diagnostics: &mut Vec<Diagnostic>) {
        for (today, (index, _, file)) in self.today.iter().cycle().zip(self.inputs()) {
            Checker::new(self.scope(index, file), diagnostics).expired_exceptions(*today);
        }
    }

    /// A warning for each file of the project that has exceptions to these policies, and is not
    /// among the inputs.
    pub(crate) fn left_out_exceptions(&mut self, provider: &dyn SourceProvider) -> Vec<Diagnostic> {
        let shipped = self.input_policies();
        let referred = self.units.iter().zip(&self.files);
        let referred = referred.filter(|(_, file)| !file.is_input);
        let mut found: Vec<Diagnostic> = referred
            .filter_map(|(unit, _)| left_out(&unit.module, &shipped))
            .collect();
        let neighbours = self.neighbours(provider).into_iter();
        let elsewhere = neighbours.filter_map(|it| Some((left_out(&it.module, &shipped)?, it)));
        for (warning, neighbour) in elsewhere.collect::<Vec<_>>() {
            let inside = self
                .root
                .iter()
                .find_map(|it| neighbour.path.strip_prefix(it).ok());
            let name = shown(inside.unwrap_or(&neighbour.path));
            let span = Span {
                file: self.sources.add(name, neighbour.text),
                ..warning.span
            };
            found.push(Diagnostic { span, ..warning });
        }
        found
    }
}

/// An `// allow` above any exception of the file stands for all of them.
fn left_out(module: &Module, shipped: &HashSet<&str>) -> Option<Diagnostic> {
    let code = Code::ExceptionLeftOut;
    let is_allowed = module
        .allowances
        .iter()
        .any(|(allowed, _)| *allowed == code);
    let Address { policy, .. } = targets(module)
        .find(|target| shipped.contains(target.policy.text.as_str()) && !is_allowed)?;
    let message = format!(
        "this exception to `{}` is left out, because its file is not among the inputs",
        policy.text
    );
    let help = format!(
        "pass the file too; if it is meant for other clusters only, write `// allow {}` above",
        code.name()
    );
    Some(Diagnostic::new(code, policy.span, message).help(help))
}
