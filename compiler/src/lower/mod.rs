//! Turns an approved policy into a [`Plan`]: patch operations in a safe order, and validations.
//!
//! This rule:
//!
//! ```text
//! for c in spec.containers {
//!   default c.securityContext.runAsNonRoot = true
//! }
//! add { key: "spot" } to spec.tolerations by key
//! ```
//!
//! becomes this patch, in which every test is about the object as it arrived:
//!
//! ```text
//! parents  if spec.tolerations is absent
//!            add /spec/tolerations []
//!          for i, c in spec.containers, if c.securityContext is absent
//!            add /spec/containers/{i}/securityContext {}
//! fields   for i, c in spec.containers, if c.securityContext.runAsNonRoot is absent
//!            add /spec/containers/{i}/securityContext/runAsNonRoot true
//! lists    if no item of spec.tolerations has the key "spot"
//!            add /spec/tolerations/- {key: "spot"}
//! ```
//!
//! The server applies the operations one after another, so their order is what makes each find
//! the object as it expects: missing [`parents`] from the shallowest, then [`fields`], and last
//! [`lists`] from the deepest, since a change of length moves the items after it.

mod conditions;
mod fields;
mod inserts;
mod lists;
mod narrow;
mod parents;
mod patch;
mod places;
mod plan;
mod sequence;
mod steps;
mod validations;

pub(crate) use patch::{PatchOperation, Pointer, PointerBase, PointerStep};
pub(crate) use plan::{
    ConditionId, Message, Patch, Plan, ResourcePlan, Target, Validation, ValidationId, Validations,
};
pub(crate) use sequence::Sequence;

use crate::diagnostic::InternalError;
use crate::ir::{
    Action, Expr, Policy, ReadWriteSet, ResourcePolicy, Statement, StatementKind, Write,
};
use crate::kubernetes::Operation;
use crate::lint::ApprovedPolicy;
use conditions::Conditions;
use sequence::SharedLoops;

/// The author's mistakes were reported earlier, so a failure is ours.
pub(crate) fn lower(policy: &ApprovedPolicy) -> Result<Plan, InternalError> {
    let bodies = policy.mutating.iter().chain(&policy.validating);
    let mut statements = bodies.flat_map(|body| Statement::all_in(&body.body));
    if statements.any(|statement| matches!(statement.kind, StatementKind::Invalid)) {
        return Err(InternalError::new(
            "a statement failed its check without a message",
        ));
    }
    let mutation = policy.mutating.iter().map(|body| mutation(policy, body));
    let validation = policy
        .validating
        .iter()
        .map(|body| validation(policy, body));
    Ok(Plan {
        mutation: mutation.collect::<Result<_, _>>()?,
        validation: validation.collect(),
    })
}

fn mutation(policy: &Policy, body: &ResourcePolicy) -> Result<ResourcePlan<Patch>, InternalError> {
    let writes = body.effects().writes;
    let conditions = Conditions::of(body, &policy.mutating);
    let mut operations = body.operations.clone();
    if !body.names_operations && writes.iter().any(|write| is_for_create_only(body, write)) {
        operations.retain(|operation| *operation == Operation::Create);
    }
    Ok(ResourcePlan {
        target: Target {
            resource: body.resource.clone(),
            operations,
            // The server cannot convert a patched built-in object back to the request's version.
            covers_other_versions: body.names_version && !body.resource.is_builtin(),
            accesses: ReadWriteSet::of(policy, body),
        },
        match_conditions: conditions.matched,
        body: Sequence::choose(conditions.in_body, patch(&writes)?, Sequence::empty()),
    })
}

fn validation(policy: &Policy, body: &ResourcePolicy) -> ResourcePlan<Validations> {
    let requirements = body.effects().requirements;
    let mut conditions = Conditions::of(body, &policy.validating);
    conditions.spare_finalizers(body, &policy.validating);
    ResourcePlan {
        target: Target {
            resource: body.resource.clone(),
            operations: body.operations.clone(),
            covers_other_versions: body.names_version,
            accesses: ReadWriteSet::of(policy, body),
        },
        match_conditions: conditions.matched,
        body: validations::of(&requirements, &conditions.in_body),
    }
}

/// Whether the write could make the server refuse an update, or restart a running container.
fn is_for_create_only(body: &ResourcePolicy, write: &Write) -> bool {
    let is_pod = body.resource.holds("core.v1.Pod") && body.resource.subresource.is_empty();
    write.changes_immutable_field(&body.resource)
        || (is_pod && write.path.pattern().first() == Some(&"spec"))
}

fn patch(writes: &[Write]) -> Result<Patch, InternalError> {
    let writes: Vec<Write> = writes.iter().map(effective).collect();
    let (resizes, of_fields): (Vec<&Write>, Vec<&Write>) = writes
        .iter()
        .partition(|write| write.is_insert() || write.removes_item());
    let fields = fields::FieldWrites::new(&of_fields);
    let inserts = resizes.iter().copied().filter(|write| write.is_insert());
    let mut steps = parents::create(fields.sets().chain(inserts));
    steps.extend(fields.steps()?);
    steps.extend(lists::resize(&resizes, &writes)?);
    Ok(Sequence::of(&steps, SharedLoops::RunOneByOne))
}

/// The write under one more condition: that it has a value and a place to go to.
fn effective(write: &Write) -> Write {
    let place = &write.place;
    let mut tests = vec![places::is_reachable(write)];
    if let Action::Set { only_if_absent, .. } = write.action {
        if place.is_list_item() {
            tests.push(places::exists(place));
        }
        if only_if_absent {
            tests.push(place.presence().not());
        }
    }
    tests.extend(write.value().map(Expr::presence));
    Write {
        frames: steps::under(&write.frames, Expr::all(tests)),
        ..write.clone()
    }
}
