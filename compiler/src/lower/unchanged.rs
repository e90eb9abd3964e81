//! Tests for whether an update leaves parts of the object as they are stored.

use std::collections::BTreeMap;

use super::changes::stored_object;
use crate::ir::{Expr, LoopKind, LoopVariables, Notation, Path, Presence, Root, Ty, Variable};
use crate::kubernetes::{Schema, Shape};

/// All of the metadata that a requester can change, but for the finalizers.
const CHANGEABLE_METADATA: [&str; 4] = ["labels", "annotations", "ownerReferences", "generateName"];
/// More parts of one top-level field are compared as what holds them all, to keep the CEL short.
const MAX_COMPARED_PARTS: usize = 2;

pub(super) fn sent_object() -> Expr {
    Expr::root(Root::Object, Ty::map(Ty::Any))
}

pub(super) fn metadata(object: &Expr) -> Expr {
    object.known(Expr::text("metadata"), Ty::map(Ty::Any))
}

/// Whether `part` gives the same for the request's object and the stored one.
pub(super) fn is_unchanged(part: impl Fn(&Expr) -> Expr) -> Expr {
    part(&sent_object()).equals(&part(&stored_object()))
}

fn metadata_is_unchanged() -> Expr {
    Expr::all(
        CHANGEABLE_METADATA
            .map(|name| is_unchanged(|object| metadata(object).optional_field(name))),
    )
}

pub(super) fn all_but_finalizers_is_unchanged() -> Expr {
    Expr::all([
        metadata_is_unchanged(),
        is_unchanged(|object| without(object, "metadata")),
    ])
}

/// It compares at least the paths into the object, but for the finalizers, and may compare more.
pub(super) fn parts_are_unchanged<'p>(
    paths: impl Iterator<Item = &'p Path>,
    root: &Schema,
) -> Expr {
    let parts = paths
        .filter(|path| path.root == Root::Object && !path.is_to_finalizers())
        .map(|path| fixed_keys(path, root));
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
    Expr::all(
        by_field
            .into_iter()
            .map(|(field, parts)| match (field, parts.as_slice()) {
                (None, _) => all_but_finalizers_is_unchanged(),
                (Some("metadata"), [only]) if only.len() == 1 => metadata_is_unchanged(),
                (Some(field), _) if field != "metadata" && parts.len() > MAX_COMPARED_PARTS => {
                    is_kept(&common_start(parts))
                }
                _ => Expr::all(parts.iter().map(|part| is_kept(part))),
            }),
    )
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
