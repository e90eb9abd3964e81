//! Takes one policy from its syntax tree to the objects that ship.

use std::sync::Arc;

use super::{Depth, Project, RuleFile};
use crate::admission::{Finding, Policies};
use crate::check::{Checker, FileScope};
use crate::codegen::OutputError;
use crate::diagnostic::{Code, Diagnostic, InternalError};
use crate::emit::{self, SourceNames, name_of_part};
use crate::lint::{ApprovedPolicy, lint};
use crate::lower::{PolicyLevels, lower};
use crate::object::{Value, read_documents, to_yaml};
use crate::syntax;
use crate::verify::{self, Compiled, PolicySource};

#[derive(Clone, Copy)]
pub(super) enum Levels {
    AsSet,
    AsWritten,
}

#[derive(Clone, Copy)]
pub(super) struct Job<'a> {
    pub(super) scope: FileScope<'a>,
    pub(super) written: &'a syntax::Policy,
    pub(super) levels: Levels,
    pub(super) depth: Depth<'a>,
}

/// Checks and lints a policy. None after an error.
pub(crate) fn analyze(
    scope: FileScope<'_>,
    policy: &syntax::Policy,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<ApprovedPolicy> {
    let checked = Checker::new(scope, diagnostics).policy(policy);
    lint(checked, scope, diagnostics)
}

impl Project {
    pub(crate) fn scope<'a>(&'a self, unit: usize, file: &'a RuleFile) -> FileScope<'a> {
        FileScope {
            library: self.library(),
            unit,
            catalog: &file.catalog,
            delivery: self.conventions.delivery,
            excepting: &self.input_units,
        }
    }

    pub(super) fn compile(
        &self,
        job: Job<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Compiled> {
        let policy = analyze(job.scope, job.written, diagnostics)?;
        let levels = match job.levels {
            Levels::AsSet => self.levels_of(&policy),
            Levels::AsWritten => PolicyLevels::default(),
        };
        let mut obstacles = self.obstacles_to_rule(&policy, &levels);
        obstacles.extend(self.mistaken_levels(&policy));
        let is_refused = obstacles.iter().any(Diagnostic::is_error);
        diagnostics.extend(obstacles);
        if is_refused || matches!(job.depth, Depth::Check) {
            return None;
        }
        let name = &job.written.name;
        let has_exceptions = !policy.exceptions.is_empty();
        diagnostics.push(match self.emit(job, policy, &levels) {
            Ok(compiled) => return Some(compiled),
            Err(OutputError::Internal(fault)) => fault.report(&name.text, name.span),
            Err(OutputError::TooLarge(reason)) => {
                let message = format!("the server would refuse the emitted policy: {reason}");
                let help = if has_exceptions {
                    "split the policy, or write its exceptions alike: those that differ only in \
                     their texts share one test"
                } else {
                    "each use of a function or `let` inside a loop is written out in full; split \
                     the policy"
                };
                Diagnostic::new(Code::OutputTooLarge, name.span, message).help(help)
            }
        });
        None
    }

    fn emit(
        &self,
        Job { scope, depth, .. }: Job<'_>,
        policy: ApprovedPolicy,
        levels: &PolicyLevels,
    ) -> Result<Compiled, OutputError> {
        let release = scope.catalog.release;
        let plan = lower(&policy, levels)?;
        let exceptions = policy.exceptions.iter();
        let sources = SourceNames {
            policy: self.source_name(policy.span.file),
            exceptions: exceptions.map(|head| self.source_name(head.file)).collect(),
        };
        let objects = emit::objects(&policy, &plan, &sources, &self.conventions, release)?;
        // Tests and checks run what a cluster would read, and not what was meant to be written.
        let shipped = objects
            .iter()
            .map(read_back)
            .collect::<Result<Vec<_>, _>>()?;
        let policies = Policies::load(&shipped, release).map_err(refusal)?;
        let points = match depth {
            Depth::Test { coverage: true, .. } => verify::points(&policy)?,
            _ => Vec::new(),
        };
        let targets = plan.targets();
        let parts = plan.validation.into_iter().map(|part| {
            let own = name_of_part(&policy.name, part.rule.as_ref());
            (self.conventions.name(&own).into(), part)
        });
        let parts = parts.collect();
        Ok(Compiled {
            unit: scope.unit,
            catalog: scope.catalog.clone(),
            name: self.conventions.name(&policy.name).into(),
            span: policy.span,
            objects,
            policies,
            targets,
            selectors: policy.selectors.clone(),
            bindings: policy.bindings.clone(),
            reinvoked: policy.reinvoked,
            source: Arc::new(PolicySource::new(policy.into_policy(), parts, points)),
        })
    }
}

fn read_back(object: &Value) -> Result<Value, OutputError> {
    match read_documents(&to_yaml(object)).pop() {
        Some(Ok(document)) if document.value == *object => Ok(document.value),
        _ => Err(InternalError::new("the emitted YAML does not read back").into()),
    }
}

/// Nothing but its size is the author's doing.
fn refusal(findings: Vec<Finding>) -> OutputError {
    match findings.iter().find(|finding| finding.exceeds_limit) {
        Some(finding) => OutputError::TooLarge(finding.message.clone()),
        None => {
            let reasons: Vec<&str> = findings
                .iter()
                .map(|finding| finding.message.as_str())
                .collect();
            InternalError::new(format!(
                "the server would refuse the emitted policy: {}",
                reasons.join("; ")
            ))
            .into()
        }
    }
}
