//! All that a policy reads and writes in one kind of request, and what a write does to a read.

use std::collections::HashMap;

use super::{
    Action, Expr, Extent, Frame, Insert, Overlap, Path, PathStep, Policy, Read, ResourcePolicy,
    Root, Route, Selectors, Write,
};
use crate::object::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct ReadWriteSet {
    /// One for each path, with any index or computed key as the same. A write counts as a read of
    /// its place too, since what it changes depends on what is there.
    pub(crate) reads: Vec<Read>,
    pub(crate) writes: Vec<Written>,
    /// Where each path is in `reads`.
    positions: HashMap<Path, usize>,
}

#[derive(Clone, Debug)]
pub(crate) struct Written {
    /// For an insert, the path of the new item.
    pub(crate) path: Path,
    pub(crate) kind: WriteKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum WriteKind {
    Set,
    Remove,
    Add,
    Put,
}

/// How a write can change what a read gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Impact {
    None,
    /// By creating a parent that the write needs.
    CreatesParent,
    Direct,
}

impl Written {
    pub(crate) fn of(write: &Write) -> Self {
        let kind = match &write.action {
            Action::Set { .. } => WriteKind::Set,
            Action::Remove => WriteKind::Remove,
            Action::Insert(insert) if insert.replaces => WriteKind::Put,
            Action::Insert(_) => WriteKind::Add,
        };
        let path = if write.is_insert() {
            write.path.child(PathStep::SomeIndex)
        } else {
            write.path.clone()
        };
        Self { path, kind }
    }

    pub(crate) fn impact_on(&self, read: &Read) -> Impact {
        let is_item = read.path.steps.last().is_some_and(PathStep::is_index);
        match self.path.overlap(&read.path) {
            Overlap::Disjoint => Impact::None,
            // No write inside a list item creates it.
            Overlap::Inside { .. } if is_item && read.extent == Extent::Presence => Impact::None,
            Overlap::Same | Overlap::Around | Overlap::Inside { depth: 1 } => Impact::Direct,
            Overlap::Inside { .. } if read.extent == Extent::Value => Impact::Direct,
            Overlap::Inside { depth } => {
                // A write through a list item does nothing unless that item is there already.
                let mut parents = self.path.steps.iter().rev().take(depth).skip(1);
                if self.kind == WriteKind::Remove || parents.any(PathStep::is_index) {
                    Impact::None
                } else {
                    Impact::CreatesParent
                }
            }
        }
    }
}

/// The members of a literal item that say which item it is.
fn identifying_members(insert: &Insert) -> impl Iterator<Item = (&str, &Expr)> {
    let members = insert.item.as_record().into_iter().flatten();
    members
        .filter_map(|member| Some((member.key.as_text()?, &member.value)))
        .filter(|(name, _)| insert.by.is_empty() || insert.by.iter().any(|field| field == name))
}

impl ReadWriteSet {
    /// `body` is one of the policy's own.
    pub(crate) fn of(policy: &Policy, body: &ResourcePolicy) -> Self {
        let effects = body.effects();
        let mut set = Self::default();
        let around_writes = effects.writes.iter().flat_map(|write| &write.frames);
        let around_requirements = effects.requirements.iter().flat_map(|each| &each.frames);
        for read in around_writes
            .chain(around_requirements)
            .flat_map(Frame::reads)
        {
            set.add(read);
        }
        let tested = effects
            .requirements
            .iter()
            .flat_map(|each| [&each.test, &each.message]);
        let written = effects.writes.iter().filter_map(Write::value);
        for expr in body.conditions.iter().chain(tested).chain(written) {
            set.read(expr, Extent::Value);
        }
        for audit in &effects.audits {
            for read in audit.frames.iter().flat_map(Frame::reads) {
                set.add(read);
            }
            set.read(&audit.value, Extent::Value);
        }
        let of_rules = effects.requirements.iter().flat_map(|each| &each.excuses);
        for excuse in body.excuses.iter().chain(of_rules) {
            set.read(&excuse.test, Extent::Value);
        }
        for write in &effects.writes {
            set.write(write);
        }
        // For a Namespace, a namespace selector looks at the object itself.
        let is_namespace = body.resource.holds("core.v1.Namespace");
        let namespace = if is_namespace {
            Root::Object
        } else {
            Root::Namespace
        };
        for Selectors {
            objects,
            namespaces,
        } in policy.all_selectors()
        {
            set.select(Root::Object, objects);
            set.select(namespace, namespaces);
        }
        set
    }

    /// Whether this one may write something that the other reads or writes.
    pub(crate) fn may_disturb(&self, other: &ReadWriteSet) -> bool {
        other.reads.iter().any(|read| self.may_change(read))
    }

    pub(crate) fn may_change(&self, read: &Read) -> bool {
        self.writes
            .iter()
            .any(|written| written.impact_on(read) != Impact::None)
    }

    fn read(&mut self, expr: &Expr, extent: Extent) {
        for read in expr.reads(extent) {
            self.add(read);
        }
    }

    fn write(&mut self, write: &Write) {
        for key in write.place.keys() {
            self.read(key, Extent::Value);
        }
        let written = Written::of(write);
        match &write.action {
            Action::Set { value, .. } => self.touch(&write.path, Extent::Value, value.constants()),
            Action::Remove => self.touch(&write.path, Extent::Value, Vec::new()),
            Action::Insert(insert) => {
                self.touch(&write.path, Extent::Members, Vec::new());
                let compared = if insert.by.is_empty() {
                    Extent::Value
                } else {
                    Extent::Members
                };
                self.touch(
                    &written.path,
                    compared,
                    insert.item.constant().into_iter().collect(),
                );
                for (name, value) in identifying_members(insert) {
                    let field = written.path.child(PathStep::Key(name.into()));
                    self.touch(&field, Extent::Value, value.constants());
                }
            }
        }
        self.writes.push(written);
    }

    fn touch(&mut self, path: &Path, extent: Extent, compared_with: Vec<Value>) {
        self.add(Read {
            path: path.clone(),
            extent,
            route: Route::Direct,
            compared_with,
        });
    }

    /// `selector` is a `LabelSelector` for the labels of `root`.
    fn select(&mut self, root: Root, selector: &Value) {
        let labels = selector.field("matchLabels").entries().iter();
        let labels = labels.map(|(key, value)| (key.as_str(), std::slice::from_ref(value)));
        let expressions = selector.field("matchExpressions").items().iter();
        let expressions =
            expressions.map(|each| (each.field("key").text(), each.field("values").items()));
        for (key, values) in labels.chain(expressions) {
            self.add(Read {
                path: Path::new(root, ["metadata", "labels", key]),
                extent: Extent::Value,
                route: Route::Selector,
                compared_with: values.to_vec(),
            });
        }
    }

    fn add(&mut self, read: Read) {
        let path = read.path.generalized();
        let position = *self
            .positions
            .entry(path.clone())
            .or_insert(self.reads.len());
        if position == self.reads.len() {
            self.reads.push(Read {
                path,
                compared_with: Vec::new(),
                ..read
            });
        }
        if let Some(known) = self.reads.get_mut(position) {
            known.extent = known.extent.max(read.extent);
            known.route = known.route.min(read.route);
            for constant in read.compared_with {
                if !known.compared_with.contains(&constant) {
                    known.compared_with.push(constant);
                }
            }
        }
    }
}
