//! Tests for whether an update leaves parts of the object as they are stored.

use std::collections::BTreeMap;

use super::changes::stored_object;
use crate::ir::{Expr, LoopKind, LoopVariables, Notation, Path, Presence, Root, Ty, Variable};
use crate::kubernetes::{OBJECT_META, Resource, Schema, Shape, builtin_schema};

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
    let schema = builtin_schema(OBJECT_META);
    Expr::all(CHANGEABLE_METADATA.map(|name| {
        let ty = schema.member(name).map_or(Ty::Any, |own| Ty::of(own, true));
        is_unchanged(|object| metadata(object).optional_field(name).typed(ty.clone()))
    }))
}

pub(super) fn all_but_finalizers_is_unchanged(resource: &Resource) -> Expr {
    let ty = Ty::of(&resource.schema, true);
    let is_told_by_text = ty.is_told_by_text();
    let rest = |object: &Expr| {
        let rest = without(object, "metadata");
        // From 1.37, `==` on built-in structs goes by meaning, and misses another spelling.
        match (resource.is_builtin(), is_told_by_text) {
            (true, true) => rest.as_formatted(),
            (true, false) => rest,
            (false, _) => rest.typed(ty.clone()),
        }
    };
    Expr::all([metadata_is_unchanged(), is_unchanged(rest)])
}

/// It compares at least the paths into the object, but for the finalizers, and may compare more.
pub(super) fn parts_are_unchanged<'p>(
    paths: impl Iterator<Item = &'p Path>,
    resource: &Resource,
) -> Expr {
    let root = &resource.schema;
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
                (None, _) => all_but_finalizers_is_unchanged(resource),
                (Some("metadata"), [only]) if only.len() == 1 => metadata_is_unchanged(),
                (Some(field), _) if field != "metadata" && parts.len() > MAX_COMPARED_PARTS => {
                    is_kept(&common_start(parts), resource)
                }
                _ => Expr::all(parts.iter().map(|part| is_kept(part, resource))),
            }),
    )
}

#[derive(Clone, Copy, PartialEq)]
struct Key<'p> {
    name: &'p str,
    notation: Notation,
}

/// How a part is compared. A test is shared by the kinds for which it reads the same, whatever its
/// types, so each way must suit all of those.
enum Likeness {
    /// By `==`, as a value of this type.
    Typed(Ty),
    Text,
}

fn likeness(part: &[Key<'_>], resource: &Resource) -> Likeness {
    let mut schema = &resource.schema;
    let mut may_be_null = false;
    for key in part {
        let fill = schema.field(key.name).and_then(|field| field.fill.as_ref());
        may_be_null = fill.is_some_and(|fill| fill.is_null());
        match schema.member(key.name) {
            Some(member) => schema = member,
            None => return Likeness::Typed(Ty::Any),
        }
    }
    let ty = Ty::of(schema, resource.is_builtin());
    let is_alike_in_all_kinds = match &ty {
        Ty::Struct(_) => false,
        Ty::List(element) | Ty::Map(element) => {
            let is_metadata = part.first().is_some_and(|key| key.name == "metadata");
            let is_flat = resource.is_builtin() && element.is_text();
            (is_flat || is_metadata) && !may_be_null
        }
        _ => true,
    };
    if is_alike_in_all_kinds {
        Likeness::Typed(ty)
    } else if resource.is_builtin() && ty.is_told_by_text() {
        Likeness::Text
    } else {
        Likeness::Typed(Ty::Any)
    }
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

fn is_kept(part: &[Key<'_>], resource: &Resource) -> Expr {
    let likeness = likeness(part, resource);
    is_unchanged(|object| {
        let value = part.iter().fold(object.clone(), |owner, key| {
            owner.member(
                Expr::text(key.name),
                Presence::OPTIONAL,
                key.notation,
                Ty::Any,
            )
        });
        match &likeness {
            Likeness::Typed(ty) => value.typed(ty.clone()),
            // The list is empty where the part is absent.
            Likeness::Text => Expr::list(vec![value]).dynamic().as_formatted(),
        }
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
