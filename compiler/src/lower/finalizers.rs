//! Conditions that keep a policy out of the way of an object's deletion.
//!
//! An object goes when updates have removed its finalizers. If a policy refuses such an update, or
//! changes it into one that is refused, the object stays, and its namespace with it.

use super::changes::{is_operation, request, request_kind, stored_object};
use super::unchanged::{
    all_but_finalizers_is_unchanged, is_unchanged, metadata, parts_are_unchanged, sent_object,
};
use crate::ir::{
    Action, Expr, Extent, Frame, LoopVariables, Operator, Path, Policy, Read, ReadWriteSet,
    ResourcePolicy, Root, Route, Ty, UpToRenaming, Write,
};
use crate::kubernetes::{Operation, Resource};

/// It updates nothing but finalizers and owner references, and an owner's deletion waits for it.
const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";

fn finalizers(object: &Expr) -> Expr {
    let list = metadata(object).optional_field("finalizers");
    list.typed(Ty::list(Ty::String))
}

fn stored_is_being_deleted() -> Expr {
    let deletion = metadata(&stored_object()).optional_field("deletionTimestamp");
    deletion.presence()
}

fn is_being_deleted() -> Expr {
    Expr::all([is_operation(Operation::Update), stored_is_being_deleted()])
}

fn changes_only_finalizers(resource: &Resource) -> Expr {
    Expr::all([
        is_operation(Operation::Update),
        is_unchanged(finalizers).not(),
        all_but_finalizers_is_unchanged(resource),
    ])
}

/// A finalizer that its controller has just removed must not come back, or the object never goes.
pub(super) fn puts_no_finalizer_back(write: &Write) -> Expr {
    let adds_none = match &write.action {
        _ if write.path.pattern() != ["metadata", "finalizers"] => return Expr::truth(true),
        Action::Remove => return Expr::truth(true),
        Action::Insert(_) => Expr::truth(false),
        Action::Set { value, .. } => {
            let each = LoopVariables::of_values(value, "i", "finalizer");
            each.all(each.item.expr().is_in(write.place.or_empty()))
        }
    };
    Expr::some([is_being_deleted().not(), adds_none])
}

/// The updates that a deletion waits for. Another policy may have added to them, so they are not
/// held to the finalizers alone. But where the object outlives one, that must not be a way to
/// change what is validated.
pub(super) fn steps_of_deletion(policy: &Policy, bodies: &[&ResourcePolicy]) -> Expr {
    let user = request().known(Expr::text("userInfo"), Ty::map(Ty::Any));
    let is_collector = user
        .optional_field("username")
        .typed(Ty::String)
        .equals(&Expr::text(GARBAGE_COLLECTOR));
    let kinds: Vec<Dependence<'_>> = bodies.iter().map(|body| Dependence::of(body)).collect();
    let [left, stored] =
        [sent_object(), stored_object()].map(|object| finalizers(&object).or_empty().length());
    let sheds_finalizer = Expr::all([
        Expr::truth(!kinds.iter().any(Dependence::guards_removal)),
        stored_is_being_deleted(),
        left.compare(Operator::Less, stored),
        Expr::some([
            ends_object(bodies),
            what_matters_is_unchanged(policy, &kinds),
        ]),
    ]);
    Expr::all([
        is_operation(Operation::Update),
        Expr::some([is_collector, sheds_finalizer]),
    ])
}

/// Whether the server removes an object that is being deleted with this very update.
fn ends_object(bodies: &[&ResourcePolicy]) -> Expr {
    let covers = |id: &str| {
        let mut resources = bodies.iter().map(|body| &body.resource);
        resources.any(|resource| resource.holds(id) || resource.kind == "*")
    };
    let mut tests = vec![finalizers(&sent_object()).presence().not()];
    if covers("core.v1.Pod") {
        let grace = metadata(&stored_object()).optional_field("deletionGracePeriodSeconds");
        tests.push(
            grace
                .or_else(Expr::int(0))
                .typed(Ty::Int)
                .equals(&Expr::int(0)),
        );
    }
    // It has more finalizers in its spec.
    if covers("core.v1.Namespace") {
        tests.push(request_kind().equals(&Expr::text("Namespace")).not());
    }
    Expr::all(tests)
}

/// One test for all kinds, so that what stands around it is not repeated for each.
fn what_matters_is_unchanged(policy: &Policy, kinds: &[Dependence<'_>]) -> Expr {
    let mut groups: Vec<(UpToRenaming<Expr>, Vec<Expr>)> = Vec::new();
    for each in kinds {
        let test = UpToRenaming(each.what_matters_is_unchanged(policy));
        let kind = Expr::text(&each.body.resource.kind);
        match groups.iter_mut().find(|(known, _)| *known == test) {
            Some((_, kinds)) => kinds.push(kind),
            None => groups.push((test, vec![kind])),
        }
    }
    let is_shared = groups.len() == 1;
    Expr::all(groups.into_iter().map(|(UpToRenaming(test), kinds)| {
        if is_shared {
            return test;
        }
        Expr::some([request_kind().is_in(Expr::list(kinds)).not(), test])
    }))
}

/// What a policy's outcome depends on. Messages are no part of it.
pub(super) struct Dependence<'a> {
    body: &'a ResourcePolicy,
    reads: Vec<Read>,
}

impl<'a> Dependence<'a> {
    pub(super) fn of(body: &'a ResourcePolicy) -> Self {
        let effects = body.effects();
        let around_writes = effects.writes.iter().flat_map(|each| &each.frames);
        let around_requirements = effects.requirements.iter().flat_map(|each| &each.frames);
        let around = around_writes.chain(around_requirements);
        let written = effects
            .writes
            .iter()
            .flat_map(|write| write.value().into_iter().chain([&write.place]));
        let required = effects.requirements.iter().map(|each| &each.test);
        let values = body.conditions.iter().chain(written).chain(required);
        let reads = values
            .flat_map(|value| value.reads(Extent::Value))
            .chain(around.flat_map(Frame::reads))
            .collect();
        Self { body, reads }
    }

    fn is_on_finalizers(&self) -> bool {
        let finalizers = Path::new(Root::Object, ["metadata", "finalizers"]);
        self.reads.iter().any(|read| read.covers(&finalizers))
    }

    /// Whether the rule is about when an object changes, or from what, and not what it holds.
    fn is_about_the_change(&self) -> bool {
        !self.body.operations.contains(&Operation::Create)
            || self.reads.iter().any(|read| {
                matches!(
                    (read.path.root, read.path.pattern().as_slice()),
                    (Root::Old, _)
                        | (Root::Request, [] | ["operation"])
                        | (Root::Object, ["metadata", "deletionTimestamp"])
                )
            })
    }

    /// The updates that a mutation leaves alone.
    pub(super) fn not_to_mutate(&self) -> Expr {
        let can_remove = |write: &Write| match write.action {
            Action::Remove => true,
            Action::Set { only_if_absent, .. } => !only_if_absent,
            Action::Insert(_) => false,
        };
        let writes = self.body.effects().writes;
        let mut to_finalizers = writes.iter().filter(|write| write.path.is_to_finalizers());
        if to_finalizers.any(can_remove) {
            Expr::truth(false)
        } else if self.is_on_finalizers() {
            Expr::all([
                is_being_deleted(),
                changes_only_finalizers(&self.body.resource),
            ])
        } else {
            changes_only_finalizers(&self.body.resource)
        }
    }

    /// The updates that need no validation, whether or not the object is being deleted.
    pub(super) fn not_to_validate(&self) -> Expr {
        if self.body.names_update || self.is_on_finalizers() {
            return Expr::truth(false);
        }
        changes_only_finalizers(&self.body.resource)
    }

    /// Whether it says when a finalizer may go, or who may take it off.
    fn guards_removal(&self) -> bool {
        let names_finalizers =
            |reads: &[Read]| reads.iter().any(|read| read.path.is_to_finalizers());
        let looks_for_removal = !self.body.operations.contains(&Operation::Create)
            || self.reads.iter().any(|read| {
                let path = &read.path;
                (path.root == Root::Old && path.is_to_finalizers())
                    || path.pattern() == ["metadata", "deletionTimestamp"]
            });
        let requirements = self.body.effects().requirements;
        let mut of_each = requirements
            .iter()
            .map(|each| each.test.reads(Extent::Value));
        (looks_for_removal && names_finalizers(&self.reads))
            || of_each.any(|reads| names_finalizers(&reads) && asks_who(&reads))
    }

    fn what_matters_is_unchanged(&self, policy: &Policy) -> Expr {
        if self.is_about_the_change() || asks_who(&self.reads) {
            return all_but_finalizers_is_unchanged(&self.body.resource);
        }
        let all_reads = ReadWriteSet::of(policy, self.body).reads;
        let selected = all_reads
            .iter()
            .filter(|read| read.route == Route::Selector);
        let paths = self.reads.iter().chain(selected).map(|read| &read.path);
        parts_are_unchanged(paths, &self.body.resource)
    }
}

fn asks_who(reads: &[Read]) -> bool {
    let user = Path::new(Root::Request, ["userInfo"]);
    reads.iter().any(|read| read.covers(&user))
}
