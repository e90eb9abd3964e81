//! Decides which binding objects stand for each binding of a policy.
//!
//! The server looks for params before it tests any condition. So a binding that insists on them
//! would, once they are gone, refuse the updates and deletes that remove objects and namespaces.

use k8s_openapi::api::admissionregistration::v1 as api;

use super::{Conventions, name_of_part};
use crate::diagnostic::InternalError;
use crate::emit::matching::{Share, binding_resources, convert};
use crate::ir::{Binding, Policy};
use crate::kubernetes::{Operation, ValidationAction};
use crate::lower::{Level, ResourcePlan};
use crate::object::Str;

const SUFFIX_FOR_STORED: &str = ".stored";
const MAX_NAME_LENGTH: usize = 253;

/// What mutating and validating bindings have in common.
pub(super) struct BindingParts<'a> {
    pub(super) name: String,
    pub(super) resources: Option<api::MatchResources>,
    pub(super) params: Option<api::ParamRef>,
    pub(super) actions: &'a [ValidationAction],
}

impl Conventions {
    /// The name of the binding that takes over the requests about stored objects.
    pub(crate) fn name_for_stored(&self, own: &str) -> String {
        let mut name = self.name(own);
        name.truncate(name.floor_char_boundary(MAX_NAME_LENGTH - SUFFIX_FOR_STORED.len()));
        format!("{}{SUFFIX_FOR_STORED}", name.trim_end_matches(['-', '.']))
    }
}

/// An `audit` that the source lists beside another action stays at any level.
pub(super) fn actions_at(
    level: Option<Level>,
    written: &[ValidationAction],
) -> Vec<ValidationAction> {
    match level {
        Some(Level::On(ValidationAction::Audit)) => vec![ValidationAction::Audit],
        Some(Level::On(action)) if written.len() > 1 => vec![action, ValidationAction::Audit],
        Some(Level::On(action)) => vec![action],
        Some(Level::Off) | None => written.to_vec(),
    }
}

pub(super) fn bindings<'a, Body>(
    policy: &'a Policy,
    rule: Option<&Str>,
    plans: &[ResourcePlan<Body>],
    conventions: &Conventions,
) -> Result<Vec<BindingParts<'a>>, InternalError> {
    let on_stored = operations_to_spare(plans);
    let mut all = Vec::new();
    for binding in &policy.bindings {
        let own = name_of_part(&binding.name, rule);
        let name = conventions.name(&own);
        if on_stored.is_empty() || !policy.needs_params(binding) {
            all.push(parts(name, binding, Share::All)?);
            continue;
        }
        all.push(parts(name, binding, Share::AllBut(&on_stored))?);
        let name = conventions.name_for_stored(&own);
        let mut lenient = parts(name, binding, Share::Only(&on_stored))?;
        if let Some(params) = &mut lenient.params {
            params.parameter_not_found_action = Some("Allow".to_owned());
        }
        all.push(lenient);
    }
    Ok(all)
}

/// None for a policy that sees no create, since nothing would then show that its params are gone.
fn operations_to_spare<Body>(plans: &[ResourcePlan<Body>]) -> Vec<Operation> {
    let on_objects = plans
        .iter()
        .filter(|plan| plan.target.resource.subresource.is_empty());
    let seen: Vec<_> = on_objects
        .flat_map(|plan| &plan.target.operations)
        .collect();
    let spared = [Operation::Update, Operation::Delete].into_iter();
    spared
        .filter(|operation| seen.contains(&operation) && seen.contains(&&Operation::Create))
        .collect()
}

fn parts<'a>(
    name: String,
    binding: &'a Binding,
    share: Share<'_>,
) -> Result<BindingParts<'a>, InternalError> {
    let params = binding.params.as_ref();
    Ok(BindingParts {
        name,
        resources: binding_resources(&binding.selectors, share)?,
        params: params.map(|each| convert(&each.reference)).transpose()?,
        actions: &binding.actions,
    })
}
