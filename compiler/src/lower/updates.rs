//! What the writes of a policy do on update, where some are to fields that must stay as stored.
//!
//! Such a write happens only where the request changes its place. A manifest that is applied again
//! thus gets the stored value back, and an object from before the policy is left alone.

use super::changes::{Change, ChangeTest, Stored, request_kind, stored_object};
use super::finalizers::{is_being_deleted, is_operation};
use crate::ir::{Action, Expr, ResourcePolicy, Write};
use crate::kubernetes::Operation;
use crate::kubernetes::immutable::{Lock, lock};

#[derive(Clone, Copy, PartialEq)]
enum OnUpdate {
    Happens,
    Where(Change),
    Never,
}

/// What the kinds of one policy share.
pub(super) struct Updates {
    /// Whether no write of the policy has to hold back.
    may_change: Expr,
    stored: Option<Stored>,
}

fn lock_on(body: &ResourcePolicy, write: &Write) -> Option<Lock> {
    lock(&body.resource, &write.path.pattern())
}

fn has_locked_write(body: &ResourcePolicy) -> bool {
    let writes = body.effects().writes;
    let is_pod = body.resource.holds("core.v1.Pod") && body.resource.subresource.is_empty();
    writes.iter().any(|write| {
        let is_to_pod_spec = is_pod && write.path.pattern().first() == Some(&"spec");
        is_to_pod_spec || lock_on(body, write).is_some()
    })
}

fn is_workload(body: &ResourcePolicy) -> bool {
    body.resource.pod_path().is_some() && body.resource.subresource.is_empty()
}

impl Updates {
    pub(super) fn of(all: &[ResourcePolicy]) -> Self {
        let workloads = all.iter().filter(|body| is_workload(body));
        let (locked, free): (Vec<_>, Vec<_>) = workloads.partition(|body| has_locked_write(body));
        let free_kinds: Vec<Expr> = free
            .iter()
            .filter(|body| body.operations.contains(&Operation::Update))
            .map(|body| Expr::text(&body.resource.kind))
            .collect();
        let mut may_change = is_operation(Operation::Create);
        if !free_kinds.is_empty() && !locked.is_empty() {
            may_change = Expr::some([may_change, request_kind().is_in(Expr::list(free_kinds))]);
        }
        Self {
            may_change: may_change.named("mayChange"),
            stored: Stored::of(locked.iter().map(|body| &*body.resource)),
        }
    }

    pub(super) fn for_resource<'a>(&'a self, body: &'a ResourcePolicy) -> ResourceUpdates<'a> {
        ResourceUpdates {
            shared: self,
            body,
            has_locked_write: has_locked_write(body),
        }
    }
}

pub(super) struct ResourceUpdates<'a> {
    shared: &'a Updates,
    body: &'a ResourcePolicy,
    has_locked_write: bool,
}

impl ResourceUpdates<'_> {
    /// With update added where something has to be put back, and left out where nothing happens.
    pub(super) fn operations(&self, writes: &[Write]) -> Vec<Operation> {
        let mut operations = self.body.operations.clone();
        if self.has_locked_write {
            operations.retain(|operation| *operation != Operation::Update);
            let mut on_update = writes.iter().map(|write| self.on_update(write));
            if on_update.any(|each| each != OnUpdate::Never) {
                operations.push(Operation::Update);
            }
        }
        operations
    }

    pub(super) fn writes_locked_field(&self) -> bool {
        self.has_locked_write && !self.only_marks_lock()
    }

    /// Whether an update that leaves all its places alone can still get a write.
    pub(super) fn writes_unasked(&self, writes: &[Write]) -> bool {
        let is_free = |write| !self.has_locked_write || self.on_update(write) == OnUpdate::Happens;
        let depends_on_mark = |write| lock_on(self.body, write) == Some(Lock::IfMarkedImmutable);
        self.body.operations.contains(&Operation::Update)
            && writes
                .iter()
                .any(|write| is_free(write) || depends_on_mark(write))
    }

    /// What has to hold for the write to happen, given that it otherwise would.
    pub(super) fn guard(&self, write: &Write, operations: &[Operation]) -> Expr {
        let finalizers = ["metadata", "finalizers"];
        if write.path.pattern() == finalizers
            && !matches!(write.action, Action::Remove)
            && operations.contains(&Operation::Update)
        {
            // Its controller has just removed it, and the object would never go.
            return Expr::all([is_being_deleted().not(), self.lock_guard(write, operations)]);
        }
        self.lock_guard(write, operations)
    }

    fn lock_guard(&self, write: &Write, operations: &[Operation]) -> Expr {
        let on_update = if self.has_locked_write && operations.contains(&Operation::Update) {
            self.on_update(write)
        } else if !self.has_locked_write && is_workload(self.body) && self.shared.stored.is_some() {
            self.as_for_a_job(write)
        } else {
            OnUpdate::Happens
        };
        let changes = match on_update {
            OnUpdate::Happens => return Expr::truth(true),
            OnUpdate::Never => Expr::truth(false),
            OnUpdate::Where(change) => ChangeTest {
                write,
                stored: self
                    .shared
                    .stored
                    .as_ref()
                    .filter(|_| is_workload(self.body)),
                change,
            }
            .build(),
        };
        let is_marked = stored_object().optional_field("immutable");
        let is_marked = is_marked.equals(&Expr::truth(true));
        let passes = match lock_on(self.body, write) {
            Some(Lock::IfMarkedImmutable) if self.is_matched_on_update() => {
                Expr::some([is_marked.not(), changes])
            }
            Some(Lock::IfMarkedImmutable) => Expr::all([is_marked, changes]),
            _ => changes,
        };
        Expr::some([self.may_change(), passes])
    }

    fn may_change(&self) -> Expr {
        if is_workload(self.body) {
            self.shared.may_change.clone()
        } else if self.body.operations.contains(&Operation::Create) {
            is_operation(Operation::Create)
        } else {
            Expr::truth(false)
        }
    }

    fn is_matched_on_update(&self) -> bool {
        self.body.operations.contains(&Operation::Update)
    }

    /// For a resource with a locked write.
    fn on_update(&self, write: &Write) -> OnUpdate {
        let resource = &self.body.resource;
        let pattern = write.path.pattern();
        let is_pod = resource.holds("core.v1.Pod") && resource.subresource.is_empty();
        let is_fixed_workload = is_pod || resource.holds("batch.v1.Job");
        match lock_on(self.body, write) {
            Some(Lock::Restarts) if !self.is_matched_on_update() => {
                OnUpdate::Where(Change::AwayFromOwnValue)
            }
            // A Pod takes more tolerations, and the author has asked for that.
            Some(_) if is_pod && self.body.names_update && write.is_insert() => OnUpdate::Happens,
            // The stored one has the service account's token, which no `put` can give it again.
            Some(_) if is_pod && write.puts_container() => OnUpdate::Never,
            Some(_) if is_fixed_workload => OnUpdate::Where(Change::OfStoredItem),
            Some(_) => OnUpdate::Where(Change::Any),
            None if self.body.names_update => OnUpdate::Happens,
            // Controllers lift scheduling gates and resume Jobs, which must not be undone.
            None if is_fixed_workload || !self.is_matched_on_update() => OnUpdate::Never,
            None if pattern.first() == Some(&"metadata") || !resource.subresource.is_empty() => {
                OnUpdate::Happens
            }
            None if self.only_marks_lock() => OnUpdate::Happens,
            // It may need the locked write, as a mount needs its claim template.
            None => OnUpdate::Where(Change::Any),
        }
    }

    fn only_marks_lock(&self) -> bool {
        let resource = &self.body.resource;
        resource.holds("core.v1.ConfigMap") || resource.holds("core.v1.Secret")
    }

    /// For a workload whose template may change, beside one whose may not. `may_change` is true
    /// for it, so the guard only lets all kinds share one expression.
    fn as_for_a_job(&self, write: &Write) -> OnUpdate {
        let template = self.body.resource.pod_path().into_iter();
        let template: Vec<&str> = template
            .flat_map(|path| path.split_terminator('.'))
            .collect();
        if write.path.pattern().starts_with(&template) {
            OnUpdate::Where(Change::OfStoredItem)
        } else {
            OnUpdate::Never
        }
    }
}
