//! The test for whether an update changes the place of a write.
//!
//! A manifest that is applied again brings back what a policy overwrote or removed, and replaces
//! lists that have no keys. So items need not be where they are stored, and are found by their keys.

use super::patch::is_pod_template;
use crate::ir::{
    Action, Expr, ExprKind, Frame, Insert, LoopKind, LoopVariables, Notation, Operator, Presence,
    Root, Ty, Write,
};
use crate::kubernetes::{LASTING_CONTAINER_LISTS, ListType, Operation, Resource, Shape};
use crate::object::Str;

/// The parts of the stored object that all of a policy's kinds read under one name.
pub(super) struct Stored {
    pod: Expr,
    /// Init and ordinary containers by name, which is unique among both.
    containers: Expr,
}

/// The stored object, for use where the request is known to be an update.
pub(super) fn stored_object() -> Expr {
    Expr::root(Root::Old, Ty::map(Ty::Any))
}

pub(super) fn request() -> Expr {
    Expr::root(Root::Request, Ty::map(Ty::Any))
}

pub(super) fn is_operation(operation: Operation) -> Expr {
    let sent = request().known(Expr::text("operation"), Ty::String);
    sent.equals(&Expr::text(operation.name()))
}

pub(super) fn request_kind() -> Expr {
    let kind = request().known(Expr::text("kind"), Ty::map(Ty::Any));
    kind.known(Expr::text("kind"), Ty::String)
}

impl Stored {
    /// None unless one of the resources has a pod template.
    pub(super) fn of<'r>(resources: impl Iterator<Item = &'r Resource>) -> Option<Self> {
        let templates = resources.filter_map(|resource| {
            let keys = resource.pod_path()?.split_terminator('.');
            let pod = keys.fold(stored_object(), |owner, key| {
                owner.known(Expr::text(key), Ty::map(Ty::Any))
            });
            Some((request_kind().equals(&Expr::text(&resource.kind)), pod))
        });
        let (_, pod) = templates.reduce(|(test, pod), (next_test, next_pod)| {
            (
                Expr::some([test.clone(), next_test]),
                Expr::choose(test, pod, next_pod),
            )
        })?;
        let pod = pod.named("storedPod");
        let spec = pod.known(Expr::text("spec"), Ty::map(Ty::Any));
        let list = Ty::list(Ty::map(Ty::Any));
        let lists = LASTING_CONTAINER_LISTS
            .map(|name| spec.optional_field(name).typed(list.clone()).or_empty());
        let each = LoopVariables::of_values(&Expr::concat(lists, list), "i", "c");
        let entry = Expr::record(vec![(name_of(&each.item.expr()), each.item.expr())]);
        let containers = each.build(LoopKind::MergedMap, Expr::truth(true), entry);
        Some(Self {
            pod,
            containers: containers.named("storedContainers"),
        })
    }
}

fn name_of(container: &Expr) -> Expr {
    container.known(Expr::text("name"), Ty::String)
}

/// What counts as a change.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// Any, where the server refuses new list items anyway.
    OfStoredItem,
    /// Any, and all of a new list item.
    Any,
    /// Only that away from the value which the write would give.
    AwayFromOwnValue,
}

pub(super) struct ChangeTest<'a> {
    pub(super) write: &'a Write,
    pub(super) stored: Option<&'a Stored>,
    pub(super) change: Change,
}

impl ChangeTest<'_> {
    /// It is safe wherever the write's place can be reached, and its value is there.
    pub(super) fn build(&self) -> Expr {
        let lineage = self.write.place.lineage();
        let template = lineage.iter().position(|step| is_pod_template(step));
        let (start, stored) = match template.zip(self.stored) {
            Some((position, stored)) => (position, stored.pod.clone()),
            None => (0, stored_object()),
        };
        let steps: Vec<&Expr> = lineage.into_iter().skip(start + 1).collect();
        self.below(&steps, &stored)
    }

    /// `stored` is what the stored object has for the owner of the first step.
    fn below(&self, steps: &[&Expr], stored: &Expr) -> Expr {
        let next = steps.split_first();
        let Some(((step, rest), (owner, key))) = next.and_then(|it| Some((it, it.0.parent()?)))
        else {
            return self.at_place(stored);
        };
        // Where no schema says what the owner is, the stored one may have no members to ask for.
        if owner.field_schema().is_some_and(|schema| schema.is_any()) {
            return owner.equals(stored).not();
        }
        if step.is_list_item() {
            return self.in_item(step, owner, key, rest, stored);
        }
        let (presence, notation) = match &step.bare().kind {
            ExprKind::Member {
                presence, notation, ..
            } => (*presence, *notation),
            _ => (Presence::OPTIONAL, Notation::Index),
        };
        let member = stored.member(key.clone(), presence, notation, step.ty.clone());
        self.below(rest, &member)
    }

    fn in_item(
        &self,
        item: &Expr,
        list: &Expr,
        index: &Expr,
        rest: &[&Expr],
        stored_list: &Expr,
    ) -> Expr {
        let is_the_place = rest.is_empty() && !self.write.is_insert();
        if let Some(stored) = self.stored.filter(|_| holds_containers(list)) {
            let namesake = optional_item(&stored.containers, name_of(item), item);
            let is_new = namesake.presence().not();
            return match self.change {
                // Its image may have changed, which is no reason to remove or replace it.
                _ if is_the_place => is_new,
                Change::Any => Expr::some([is_new, self.below(rest, &namesake)]),
                _ => self.below(rest, &namesake),
            };
        }
        let is_altered = if self.goes_by_position(index) {
            // Of two equal items, the write may be for just one.
            let [sent, kept] = [list, stored_list].map(|all| namesakes(all, item, &[]).length());
            sent.compare(Operator::Greater, kept)
        } else {
            item.is_in(stored_list.or_empty()).not()
        };
        if is_the_place {
            return is_altered;
        }
        if let Some(Shape::List(_, ListType::Keyed(keys))) =
            list.field_schema().map(|list| list.schema.shape)
        {
            let each = LoopVariables::new(stored_list, None, "stored");
            let is_same = each.item.expr().is_same_item(item, &keys);
            let is_unchanged = self.below(rest, &each.item.expr()).not();
            return each.exists(Expr::all([is_same, is_unchanged])).not();
        }
        let [length, stored_length] = [list, stored_list].map(|each| each.or_empty().length());
        let at_same_index = optional_item(stored_list, index.clone(), item);
        let may_have_moved = length.equals(&stored_length).not();
        Expr::all([
            is_altered,
            Expr::some([may_have_moved, self.below(rest, &at_same_index)]),
        ])
    }

    fn goes_by_position(&self, index: &Expr) -> bool {
        let ExprKind::Variable(key) = &index.kind else {
            return true;
        };
        let mut conditions = self.write.frames.iter().filter_map(Frame::condition);
        conditions.any(|test| test.mentions(key))
    }

    fn at_place(&self, stored: &Expr) -> Expr {
        let place = &self.write.place;
        match &self.write.action {
            Action::Set { value, .. } if self.change == Change::AwayFromOwnValue => {
                stored.equals(value)
            }
            // It happens only where the request has nothing.
            Action::Set {
                only_if_absent: true,
                ..
            } => stored.presence(),
            Action::Set { .. } | Action::Remove => place.equals(stored).not(),
            Action::Insert(Insert {
                item, by, replaces, ..
            }) => {
                if *replaces && !by.is_empty() {
                    let [sent, kept] = [place, stored].map(|list| namesakes(list, item, by));
                    sent.equals(&kept).not()
                } else {
                    // It happens only where the request lacks the item.
                    let each = LoopVariables::new(stored, None, "stored");
                    each.exists(each.item.expr().is_same_item(item, by))
                }
            }
        }
    }
}

fn holds_containers(list: &Expr) -> bool {
    list.field().is_some_and(|(owner, field)| {
        owner.id == "core.v1.PodSpec" && LASTING_CONTAINER_LISTS.contains(&field.name.as_str())
    })
}

fn optional_item(collection: &Expr, key: Expr, like: &Expr) -> Expr {
    collection.member(key, Presence::OPTIONAL, Notation::Index, like.ty.clone())
}

fn namesakes(list: &Expr, item: &Expr, by: &[Str]) -> Expr {
    let each = LoopVariables::new(list, None, "item");
    each.collect(each.item.expr().is_same_item(item, by), each.item.expr())
}
