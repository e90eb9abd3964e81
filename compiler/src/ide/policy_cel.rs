//! The CEL that a policy compiles to, for an author to look at.

use super::CurrentFile;
use crate::codegen::{self, PolicyCel};
use crate::lower::{PolicyLevels, lower};
use crate::project::analyze;
use crate::syntax::Policy;

/// Each expression under a comment that says what it is, in the order in which the server runs
/// them. None for a policy that does not compile, which the diagnostics explain.
pub(super) fn policy_cel(file: CurrentFile<'_>, policy: &Policy) -> Option<String> {
    let approved = analyze(file.scope(), policy, &mut Vec::new())?;
    let plan = lower(&approved, &PolicyLevels::default()).ok()?;
    let mut parts = Vec::new();
    if !plan.mutation.is_empty() {
        let mutation = codegen::mutation(&plan.mutation).ok()?;
        parts.extend(preamble(&mutation));
        parts.push(labelled("mutation", &mutation.body));
    }
    for part in &plan.validation {
        let validations = codegen::validations(&part.plans).ok()?;
        parts.extend(preamble(&validations));
        for each in &validations.body.checks {
            parts.push(labelled("validation", &each.expression));
        }
        for each in &validations.body.audits {
            parts.push(labelled(&format!("audit {}", each.name), &each.expression));
        }
    }
    Some(parts.join("\n\n"))
}

fn preamble<Body>(cel: &PolicyCel<Body>) -> impl Iterator<Item = String> {
    let conditions = cel
        .conditions
        .iter()
        .map(|each| labelled("match condition", &each.expression));
    let variables = cel
        .variables
        .iter()
        .map(|each| labelled(&format!("variables.{}", each.name), &each.expression));
    conditions.chain(variables)
}

fn labelled(label: &str, cel: &str) -> String {
    format!("// {label}\n{cel}")
}
