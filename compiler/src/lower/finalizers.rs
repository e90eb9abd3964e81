//! Conditions that keep a policy out of the way of an object's deletion.
//!
//! An object goes when updates have removed its finalizers. If a policy refuses such an update, or
//! changes it into one that is refused, the object stays, and its namespace with it.

use std::collections::BTreeMap;

use super::changes::{request_kind, stored_object};
use crate::ir::{
    Action, Expr, Extent, Frame, LoopKind, LoopVariables, Notation, Path, Presence, Read,
    ResourcePolicy, Root, Ty, UpToRenaming, Variable,
};
use crate::kubernetes::{Operation, Schema, Shape};

/// All of the metadata that a requester can change, but for the finalizers.
const CHANGEABLE_METADATA: [&str; 3] = ["labels", "annotations", "ownerReferences"];
/// It updates nothing but finalizers and owner references, and an owner's deletion waits for it.
const GARBAGE_COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";
/// More parts of one top-level field are compared as what holds them all, to keep the CEL short.
const MAX_COMPARED_PARTS: usize = 2;

fn map() -> Ty {
    Ty::map(Ty::Any)
}

fn sent_object() -> Expr {
    Expr::root(Root::Object, map())
}

fn request() -> Expr {
    Expr::root(Root::Request, map())
}

fn metadata(object: &Expr) -> Expr {
    object.known(Expr::text("metadata"), map())
}

fn finalizers(object: &Expr) -> Expr {
    metadata(object).optional_field("finalizers")
}

/// Whether `part` gives the same for the request's object and the stored one.
fn is_unchanged(part: impl Fn(&Expr) -> Expr) -> Expr {
    part(&sent_object()).equals(&part(&stored_object()))
}

fn metadata_is_unchanged() -> Expr {
    Expr::all(
        CHANGEABLE_METADATA
            .map(|name| is_unchanged(|object| metadata(object).optional_field(name))),
    )
}

fn content_is_unchanged() -> Expr {
    is_unchanged(|object| without(object, "metadata"))
}

pub(super) fn is_operation(operation: Operation) -> Expr {
    let sent = request().known(Expr::text("operation"), Ty::String);
    sent.equals(&Expr::text(operation.name()))
}

fn stored_is_being_deleted() -> Expr {
    let deletion = metadata(&stored_object()).optional_field("deletionTimestamp");
    deletion.presence()
}

pub(super) fn is_being_deleted() -> Expr {
    Expr::all([is_operation(Operation::Update), stored_is_being_deleted()])
}

fn changes_only_finalizers() -> Expr {
    Expr::all([
        is_operation(Operation::Update),
        is_unchanged(finalizers).not(),
        metadata_is_unchanged(),
        content_is_unchanged(),
    ])
}

/// The updates that a deletion waits for. Another policy may have added to them, so they are not
/// held to the finalizers alone. But the object can outlive all but the last for long, so those
/// must not be a way to change what is validated.
pub(super) fn steps_of_deletion(bodies: &[&ResourcePolicy]) -> Expr {
    let user = request().known(Expr::text("userInfo"), map());
    let is_collector = user
        .optional_field("username")
        .equals(&Expr::text(GARBAGE_COLLECTOR));
    let kinds: Vec<Dependence<'_>> = bodies.iter().map(|body| Dependence::of(body)).collect();
    let is_last = finalizers(&sent_object()).presence().not();
    let sheds_finalizer = Expr::all([
        Expr::truth(!kinds.iter().any(Dependence::guards_removal)),
        stored_is_being_deleted(),
        is_unchanged(finalizers).not(),
        Expr::some([is_last, what_matters_is_unchanged(&kinds)]),
    ]);
    Expr::all([
        is_operation(Operation::Update),
        Expr::some([is_collector, sheds_finalizer]),
    ])
}

/// One test for all kinds, so that what stands around it is not repeated for each.
fn what_matters_is_unchanged(kinds: &[Dependence<'_>]) -> Expr {
    let mut groups: Vec<(Expr, Vec<Expr>)> = Vec::new();
    for each in kinds {
        let test = each.what_matters_is_unchanged();
        let kind = Expr::text(&each.body.resource.kind);
        match groups
            .iter_mut()
            .find(|(known, _)| UpToRenaming(test.clone()) == UpToRenaming(known.clone()))
        {
            Some((_, kinds)) => kinds.push(kind),
            None => groups.push((test, vec![kind])),
        }
    }
    let is_shared = groups.len() == 1;
    Expr::all(groups.into_iter().map(|(test, kinds)| {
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
        let frames = around_writes
            .chain(around_requirements)
            .map(|frame| match frame {
                Frame::If { test, .. } => (test, Extent::Value),
                Frame::Loop { variables, .. } => (&variables.range, Extent::Members),
            });
        let written = effects
            .writes
            .iter()
            .flat_map(|write| write.value().into_iter().chain([&write.place]));
        let required = effects.requirements.iter().map(|each| &each.test);
        let values = body.conditions.iter().chain(written).chain(required);
        let reads = values
            .map(|value| (value, Extent::Value))
            .chain(frames)
            .flat_map(|(expr, extent)| expr.reads(extent))
            .collect();
        Self { body, reads }
    }

    fn is_on_finalizers(&self) -> bool {
        let finalizers = Path::new(Root::Object, ["metadata", "finalizers"]);
        self.reads.iter().any(|read| read.covers(&finalizers))
    }

    fn is_on(&self, root: Root) -> bool {
        self.reads.iter().any(|read| read.path.root == root)
    }

    /// The updates that a mutation leaves alone.
    pub(super) fn not_to_mutate(&self) -> Expr {
        let removes_finalizers =
            self.body.effects().writes.iter().any(|write| {
                matches!(write.action, Action::Remove) && names_finalizers(&write.path)
            });
        if removes_finalizers {
            Expr::truth(false)
        } else if self.is_on_finalizers() {
            Expr::all([is_being_deleted(), changes_only_finalizers()])
        } else {
            changes_only_finalizers()
        }
    }

    /// The updates that need no validation, whether or not the object is being deleted.
    pub(super) fn not_to_validate(&self) -> Expr {
        if self.body.names_update || self.is_on_finalizers() {
            return Expr::truth(false);
        }
        changes_only_finalizers()
    }

    /// Whether it is a rule about who may remove a finalizer, or when.
    fn guards_removal(&self) -> bool {
        self.reads.iter().any(|read| names_finalizers(&read.path))
            && (self.is_on(Root::Old) || self.is_on(Root::Request))
    }

    fn what_matters_is_unchanged(&self) -> Expr {
        let reads = self.reads.iter().map(|read| &read.path);
        let parts = reads
            .filter(|path| path.root == Root::Object && !names_finalizers(path))
            .map(|path| fixed_keys(path, &self.body.resource.schema));
        let mut by_field: BTreeMap<Option<&str>, Vec<Vec<Key<'_>>>> = BTreeMap::new();
        for part in parts {
            let group = by_field
                .entry(part.first().map(|key| key.name))
                .or_default();
            if !group.iter().any(|known| part.starts_with(known)) {
                group.retain(|known| !known.starts_with(&part));
                group.push(part);
            }
        }
        // Such a rule is about the change, whichever fields it is to.
        let minds_any_change = self.body.names_update || self.is_on(Root::Request);
        let mut tests = Vec::from_iter(minds_any_change.then(content_is_unchanged));
        for (field, parts) in by_field {
            match (field, parts.as_slice()) {
                (None, _) => tests.extend([metadata_is_unchanged(), content_is_unchanged()]),
                (Some("metadata"), [only]) if only.len() == 1 => {
                    tests.push(metadata_is_unchanged())
                }
                (Some("metadata"), _) => tests.extend(parts.iter().map(|part| is_kept(part))),
                _ if minds_any_change => {}
                _ if parts.len() > MAX_COMPARED_PARTS => tests.push(is_kept(&common_start(parts))),
                _ => tests.extend(parts.iter().map(|part| is_kept(part))),
            }
        }
        Expr::all(tests)
    }
}

fn names_finalizers(path: &Path) -> bool {
    path.pattern().starts_with(&["metadata", "finalizers"])
}

#[derive(Clone, Copy, PartialEq)]
struct Key<'p> {
    name: &'p str,
    notation: Notation,
}

/// The start of the path, up to a list, a computed key or a value that the schema does not know.
fn fixed_keys<'p>(path: &'p Path, root: &Schema) -> Vec<Key<'p>> {
    let mut owner = root;
    let keys = path.steps.iter().map_while(|step| {
        let name = step.as_key()?;
        let notation = match owner.shape {
            Shape::Map(_) => Notation::Index,
            _ => Notation::Field,
        };
        owner = owner.member(name)?;
        Some(Key { name, notation })
    });
    keys.collect()
}

fn common_start(parts: Vec<Vec<Key<'_>>>) -> Vec<Key<'_>> {
    let common = parts.into_iter().reduce(|common, part| {
        let pairs = common.into_iter().zip(part);
        pairs.map_while(|(a, b)| (a == b).then_some(a)).collect()
    });
    common.into_iter().flatten().collect()
}

fn is_kept(part: &[Key<'_>]) -> Expr {
    is_unchanged(|object| {
        part.iter().fold(object.clone(), |owner, key| {
            owner.member(
                Expr::text(key.name),
                Presence::OPTIONAL,
                key.notation,
                Ty::Any,
            )
        })
    })
}

/// The map without this key. A null under another key stays.
fn without(map: &Expr, key: &str) -> Expr {
    let variables = LoopVariables {
        range: map.clone(),
        key: Variable::new("key", Ty::String),
        item: Variable::new("value", Ty::Any),
    };
    let is_left_out = variables.key.expr().equals(&Expr::text(key));
    variables.build(LoopKind::Map, is_left_out.not(), variables.item.expr())
}
