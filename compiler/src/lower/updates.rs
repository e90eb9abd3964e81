//! What the writes of a policy do on update, where some are to fields that must stay as stored.
//!
//! Such a write happens only where the request changes its place. A manifest that is applied again
//! thus gets the stored value back, and an object from before the policy is left alone.

use super::changes::{Change, ChangeTest, Stored, is_operation, request_kind, stored_object};
use super::finalizers::puts_no_finalizer_back;
use super::unchanged::parts_are_unchanged;
use crate::ir::{Expr, Extent, Frame, ResourcePolicy, Ty, Write};
use crate::kubernetes::Operation;
use crate::kubernetes::immutable::{Lock, lock};

#[derive(Clone, Copy, PartialEq)]
enum OnUpdate {
    Happens,
    Where(Change),
    /// Where the request changes its place, or anything that decides the write.
    WhereAffected,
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

/// Whether all of the policy's writes hold back on update, and not only the locked ones.
fn writes_fixed_part(body: &ResourcePolicy) -> bool {
    body.effects().writes.iter().any(|write| {
        let is_to_pod_spec =
            body.resource.is_pod() && write.path.pattern().first() == Some(&"spec");
        is_to_pod_spec || write.changes_immutable_field(&body.resource)
    })
}

fn has_locked_write(body: &ResourcePolicy) -> bool {
    let writes = body.effects().writes;
    writes_fixed_part(body) || writes.iter().any(|write| lock_on(body, write).is_some())
}

impl Updates {
    pub(super) fn of(all: &[ResourcePolicy]) -> Self {
        let workloads = all.iter().filter(|body| body.resource.is_workload());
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
            writes_fixed_part: writes_fixed_part(body),
        }
    }
}

pub(super) struct ResourceUpdates<'a> {
    shared: &'a Updates,
    body: &'a ResourcePolicy,
    has_locked_write: bool,
    writes_fixed_part: bool,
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

    pub(super) fn writes_locked_field(&self, writes: &[Write]) -> bool {
        let mut locks = writes.iter().filter_map(|write| lock_on(self.body, write));
        self.writes_fixed_part || locks.any(|lock| lock != Lock::IfMarkedImmutable)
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
        let is_updated = operations.contains(&Operation::Update);
        let on_deletion = is_updated.then(|| puts_no_finalizer_back(write));
        Expr::all(
            on_deletion
                .into_iter()
                .chain([self.lock_guard(write, operations)]),
        )
    }

    fn lock_guard(&self, write: &Write, operations: &[Operation]) -> Expr {
        let on_update = if self.has_locked_write && operations.contains(&Operation::Update) {
            self.on_update(write)
        } else if !self.has_locked_write
            && self.body.resource.is_workload()
            && self.shared.stored.is_some()
        {
            self.as_for_a_job(write)
        } else {
            OnUpdate::Happens
        };
        let changes = match on_update {
            OnUpdate::Happens => return Expr::truth(true),
            OnUpdate::Never => Expr::truth(false),
            OnUpdate::Where(change) => self.changes_place(write, change),
            OnUpdate::WhereAffected => Expr::some([
                self.changes_place(write, Change::Any),
                self.changes_what_decides(write),
            ]),
        };
        let is_marked = stored_object().optional_field("immutable").typed(Ty::Bool);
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

    fn changes_place(&self, write: &Write, change: Change) -> Expr {
        let stored = self.shared.stored.as_ref();
        let test = ChangeTest {
            write,
            stored: stored.filter(|_| self.body.resource.is_workload()),
            change,
        };
        test.build()
    }

    fn changes_what_decides(&self, write: &Write) -> Expr {
        let values = self.body.conditions.iter().chain(write.value());
        let mut reads: Vec<_> = values.flat_map(|each| each.reads(Extent::Value)).collect();
        reads.extend(write.frames.iter().flat_map(Frame::reads));
        // A new item of a loop's range is a new place already.
        let deciding = reads.iter().filter(|read| read.extent > Extent::Members);
        parts_are_unchanged(deciding.map(|read| &read.path), &self.body.resource).not()
    }

    fn may_change(&self) -> Expr {
        if self.body.resource.is_workload() {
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
        match lock_on(self.body, write) {
            Some(lock) => self.of_locked(write, lock),
            None => self.of_unlocked(write),
        }
    }

    fn is_pod_or_job(&self) -> bool {
        self.body.resource.is_pod() || self.body.resource.holds("batch.v1.Job")
    }

    fn of_locked(&self, write: &Write, lock: Lock) -> OnUpdate {
        let is_pod = self.body.resource.is_pod();
        let is_for_create = !self.is_matched_on_update();
        match lock {
            // The change may be a real one, which is none of this policy's business.
            Lock::Restricted if is_for_create => OnUpdate::Never,
            Lock::Restarts if is_for_create => OnUpdate::Where(Change::AwayFromOwnValue),
            // The server takes some such changes, and the author has asked for them.
            Lock::Restricted if self.body.names_update => OnUpdate::Happens,
            _ if is_pod && self.body.names_update && write.is_insert() => OnUpdate::Happens,
            // The stored one has the service account's token, which no `put` can give it again.
            _ if is_pod && write.puts_container() => OnUpdate::Never,
            _ if self.is_pod_or_job() => OnUpdate::Where(Change::OfStoredItem),
            Lock::Restricted => OnUpdate::WhereAffected,
            _ => OnUpdate::Where(Change::Any),
        }
    }

    fn of_unlocked(&self, write: &Write) -> OnUpdate {
        let pattern = write.path.pattern();
        if !self.is_matched_on_update() {
            // They have to agree with a selector that is put back.
            let is_template_label =
                pattern.starts_with(&["spec", "template", "metadata", "labels"]);
            return if is_template_label && self.writes_selector() {
                OnUpdate::Where(Change::AwayFromOwnValue)
            } else {
                OnUpdate::Never
            };
        }
        if self.body.names_update || !self.writes_fixed_part {
            OnUpdate::Happens
        } else if self.is_pod_or_job() {
            // Controllers lift scheduling gates and resume Jobs, which must not be undone.
            OnUpdate::Never
        } else if pattern.first() == Some(&"metadata") {
            OnUpdate::Happens
        } else {
            // It may need the locked write, as a mount needs its claim template.
            OnUpdate::WhereAffected
        }
    }

    fn writes_selector(&self) -> bool {
        let writes = self.body.effects().writes;
        let mut paths = writes.iter().map(|write| write.path.pattern());
        paths.any(|path| path.starts_with(&["spec", "selector"]))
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
