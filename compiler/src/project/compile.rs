//! Takes one policy from its syntax tree to the objects that ship.

use super::{Depth, Project, RuleFile};
use crate::admission::{Finding, Policies};
use crate::check::{Checker, FileScope};
use crate::codegen::OutputError;
use crate::diagnostic::{Code, Diagnostic, InternalError};
use crate::emit;
use crate::lint::{ApprovedPolicy, lint};
use crate::lower::lower;
use crate::object::{Value, read_documents, to_yaml};
use crate::syntax;
use crate::verify::{self, Compiled};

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
        }
    }

    pub(super) fn compile(
        &self,
        scope: FileScope<'_>,
        written: &syntax::Policy,
        depth: Depth<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Compiled> {
        let policy = analyze(scope, written, diagnostics)?;
        let obstacles = self.obstacles_to_rule(&policy);
        let is_refused = obstacles.iter().any(Diagnostic::is_error);
        diagnostics.extend(obstacles);
        if is_refused || matches!(depth, Depth::Check) {
            return None;
        }
        diagnostics.push(match self.emit(scope, &policy, depth) {
            Ok(compiled) => return Some(compiled),
            Err(OutputError::Internal(fault)) => fault.report(&policy.name, policy.span),
            Err(OutputError::TooLarge(reason)) => {
                let message = format!("the server would refuse the emitted policy: {reason}");
                let help = "each use of a function or `let` inside a loop is written out in full; \
                            split the policy";
                Diagnostic::new(Code::OutputTooLarge, policy.span, message).help(help)
            }
        });
        None
    }

    fn emit(
        &self,
        scope: FileScope<'_>,
        policy: &ApprovedPolicy,
        depth: Depth<'_>,
    ) -> Result<Compiled, OutputError> {
        let release = scope.catalog.release;
        let plan = lower(policy)?;
        let objects = emit::objects(policy, &plan, &self.conventions, release)?;
        // Tests and checks run what a cluster would read, and not what was meant to be written.
        let shipped = objects
            .iter()
            .map(read_back)
            .collect::<Result<Vec<_>, _>>()?;
        let policies = Policies::load(&shipped, release).map_err(refusal)?;
        let points = match depth {
            Depth::Test { coverage: true, .. } => verify::points(policy)?,
            _ => Vec::new(),
        };
        Ok(Compiled {
            unit: scope.unit,
            catalog: scope.catalog.clone(),
            name: self.conventions.name(&policy.name).into(),
            span: policy.span,
            objects,
            policies,
            targets: plan.into_targets(),
            selectors: policy.selectors.clone(),
            bindings: policy.bindings.clone(),
            reinvoked: policy.reinvoked,
            points,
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
