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

mod changes;
mod conditions;
mod debug_containers;
mod existing;
mod fields;
mod finalizers;
mod inserts;
mod levels;
mod lists;
mod messages;
mod narrow;
mod parents;
mod patch;
mod places;
mod plan;
mod sequence;
mod steps;
mod twin;
mod unchanged;
mod updates;
mod validations;

pub(crate) use levels::{Level, PolicyLevels};
pub(crate) use patch::{PatchOperation, Pointer, PointerBase, PointerStep};
pub(crate) use plan::{
    ConditionId, Message, Patch, Plan, Reported, ResourcePlan, Target, ValidatingPart, Validation,
    ValidationId, Validations,
};
pub(crate) use sequence::Sequence;

use crate::diagnostic::InternalError;
use crate::ir::{
    Action, Expr, Policy, ReadWriteSet, ResourcePolicy, Statement, StatementKind, Write,
};
use crate::lint::ApprovedPolicy;
use conditions::Conditions;
use finalizers::Dependence;
use sequence::SharedLoops;
use updates::Updates;

/// The author's mistakes were reported earlier, so a failure is ours.
pub(crate) fn lower(policy: &ApprovedPolicy, levels: &PolicyLevels) -> Result<Plan, InternalError> {
    let bodies = policy.mutating.iter().chain(&policy.validating);
    let mut statements = bodies.flat_map(|body| Statement::all_in(&body.body));
    if statements.any(|statement| matches!(statement.kind, StatementKind::Invalid)) {
        return Err(InternalError::new(
            "a statement failed its check without a message",
        ));
    }
    let mut counts = policy.mutating.iter().chain(&policy.validating);
    if counts.any(|body| body.conditions.len() > policy.clauses.len()) {
        return Err(InternalError::new("a condition has no name"));
    }
    Ok(Plan {
        mutation: if levels.skips_writes {
            Vec::new()
        } else {
            mutation(policy)?
        },
        validation: validations::parts(policy, levels),
    })
}

fn has_finalizers(body: &ResourcePolicy) -> bool {
    body.resource.schema.field("metadata").is_some()
}

fn mutation(policy: &Policy) -> Result<Vec<ResourcePlan<Patch>>, InternalError> {
    let shared = Updates::of(&policy.mutating);
    let resources = policy
        .mutating
        .iter()
        .map(|body| (body, shared.for_resource(body), body.effects().writes));
    let resources: Vec<_> = resources.collect();
    // The other kinds get the condition too, which spares telling them apart.
    let can_hold_up_deletion = resources.iter().any(|(body, updates, writes)| {
        body.resource.can_lose_finalizers() && updates.writes_unasked(writes)
    });
    let plans = resources.iter().map(|(body, updates, writes)| {
        let mut conditions = Conditions::of(policy, body, &policy.mutating);
        if can_hold_up_deletion && has_finalizers(body) {
            let test = Dependence::of(body).not_to_mutate();
            conditions.leave_out(ConditionId::ChangesMoreThanFinalizers, &test);
        }
        let operations = updates.operations(writes);
        let writes_locked_field = updates.writes_locked_field(writes);
        let writes = writes
            .iter()
            .map(|write| effective(write, updates.guard(write, &operations)));
        let patch = patch(&Vec::from_iter(writes))?;
        Ok(ResourcePlan {
            target: Target {
                resource: body.resource.clone(),
                operations,
                // The server cannot convert a patched built-in object back to the request's version.
                covers_other_versions: body.names_version && !body.resource.is_builtin(),
                writes_locked_field,
                accesses: ReadWriteSet::of(policy, body),
            },
            match_conditions: conditions.matched,
            body: Sequence::choose(conditions.in_body, patch, Sequence::empty()),
        })
    });
    plans.collect()
}

fn patch(writes: &[Write]) -> Result<Patch, InternalError> {
    let (resizes, of_fields): (Vec<&Write>, Vec<&Write>) = writes
        .iter()
        .partition(|write| write.is_insert() || write.removes_item());
    let fields = fields::FieldWrites::new(&of_fields);
    let inserts = resizes.iter().copied().filter(|write| write.is_insert());
    let mut steps = parents::create(fields.sets().chain(inserts));
    steps.extend(fields.steps()?);
    steps.extend(lists::resize(&resizes, writes)?);
    Ok(Sequence::of(&steps, SharedLoops::RunOneByOne))
}

/// The write under one more condition: that it has a value and a place to go to, and `guard`.
fn effective(write: &Write, guard: Expr) -> Write {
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
    tests.push(guard);
    Write {
        frames: steps::under(&write.frames, Expr::all(tests)),
        ..write.clone()
    }
}
