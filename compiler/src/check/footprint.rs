//! The places that a policy reads and writes, and the constants that it compares them with.

use std::sync::Arc;

use super::{Action, Form, Frame, Insert, LoopKind, ResourcePolicy, Root, Term, Ty};
use crate::kubernetes::{Operation, Resource};
use crate::object::{Str, Value};

/// In a larger comparison, which constant goes with which path is anyone's guess.
const MAX_COMPARISON_SIZE: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    Name(Str),
    /// An index or a computed key.
    Any,
}

#[derive(Clone, Debug)]
pub(crate) struct Read {
    pub(crate) root: Root,
    pub(crate) path: Vec<Key>,
    /// False if it is only looped over.
    pub(crate) is_whole: bool,
    pub(crate) constants: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(crate) struct Written {
    pub(crate) path: Vec<Key>,
    /// For an insert, the constants that identify the item.
    pub(crate) item: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct ReadWriteSet {
    pub(crate) resource: Arc<Resource>,
    pub(crate) operations: Vec<Operation>,
    pub(crate) reads: Vec<Read>,
    pub(crate) writes: Vec<Written>,
}

/// The paths that a value may come from.
fn sources(term: &Term) -> Vec<(Root, Vec<Key>)> {
    let mut found = match (term.parent(), term.bare().shape()) {
        (Some((owner, key)), _) => {
            let key = key
                .as_text()
                .map_or(Key::Any, |name| Key::Name(name.into()));
            sources(owner)
                .into_iter()
                .map(|(root, path)| (root, [path, vec![key.clone()]].concat()))
                .collect()
        }
        (_, (Form::Root(root, _), _)) => vec![(*root, Vec::new())],
        (
            _,
            (Form::OrZero | Form::Coalesce, parts)
            | (Form::Guarded | Form::Conditional, [_, parts @ ..]),
        ) => parts.iter().flat_map(sources).collect(),
        (_, (Form::Call { name, .. }, lists))
            if name == "_+_" && matches!(term.ty, Ty::List(_)) =>
        {
            lists.iter().flat_map(sources).collect()
        }
        (_, (Form::Loop(LoopKind::List), [range, _, item, _, body])) if item == body => {
            sources(range)
        }
        _ => Vec::new(),
    };
    found.dedup();
    found
}

fn constants(term: &Term) -> Vec<Value> {
    match term.bare().shape() {
        (Form::Scalar(_), _) => term.constant().into_iter().collect(),
        (Form::Member { .. } | Form::OrZero, [owner, _]) => constants(owner),
        (Form::Variable(_), _) => term
            .parent()
            .map(|(range, _)| constants(range))
            .unwrap_or_default(),
        (Form::Record { .. }, _) => term
            .members()
            .flat_map(|(_, value)| constants(value))
            .collect(),
        (_, parts) => parts.iter().flat_map(constants).collect(),
    }
}

fn overlaps(a: &[Key], b: &[Key]) -> bool {
    a.iter()
        .zip(b)
        .all(|(a, b)| a == b || *a == Key::Any || *b == Key::Any)
}

impl ReadWriteSet {
    pub(crate) fn of(variant: &ResourcePolicy) -> Self {
        let mut footprint = Self {
            resource: variant.resource.clone(),
            operations: variant.operations.clone(),
            reads: Vec::new(),
            writes: Vec::new(),
        };
        let frames = variant
            .writes
            .iter()
            .flat_map(|write| &write.frames)
            .chain(variant.requirements.iter().flat_map(|each| &each.frames));
        for frame in frames {
            match frame {
                Frame::Loop { each, .. } => footprint.read(&each.range, false, &[]),
                Frame::If { test, .. } => footprint.read(test, true, &[]),
            }
        }
        let tests = variant
            .requirements
            .iter()
            .flat_map(|each| [&each.test, &each.message]);
        variant
            .conditions
            .iter()
            .chain(tests)
            .chain(variant.writes.iter().filter_map(|write| write.value()))
            .for_each(|term| footprint.read(term, true, &[]));
        for write in &variant.writes {
            write
                .place
                .place()
                .into_iter()
                .flatten()
                .for_each(|key| footprint.read(key, true, &[]));
            for (_, path) in sources(&write.place) {
                match &write.action {
                    Action::Insert(insert) => footprint.insert(path, insert),
                    _ => {
                        footprint.note(
                            Root::Object,
                            path.clone(),
                            true,
                            &write.value().map(constants).unwrap_or_default(),
                        );
                        footprint.writes.push(Written {
                            path,
                            item: Value::Null,
                        });
                    }
                }
            }
        }
        footprint
    }

    fn insert(&mut self, mut path: Vec<Key>, Insert { item, by, .. }: &Insert) {
        self.note(Root::Object, path.clone(), false, &[]);
        path.push(Key::Any);
        let mut identity = if matches!(item.bare().form, Form::Record { .. }) {
            Value::Null
        } else {
            item.constant().unwrap_or_default()
        };
        self.note(
            Root::Object,
            path.clone(),
            by.is_empty(),
            &item.constant().into_iter().collect::<Vec<_>>(),
        );
        for (key, value) in item
            .members()
            .filter(|_| matches!(item.bare().form, Form::Record { .. }))
        {
            let Some(name) = key
                .as_text()
                .filter(|name| by.is_empty() || by.iter().any(|field| field == name))
            else {
                continue;
            };
            self.note(
                Root::Object,
                [path.clone(), vec![Key::Name(name.into())]].concat(),
                true,
                &constants(value),
            );
            value
                .constant()
                .into_iter()
                .for_each(|constant| *identity.entry(name) = constant);
        }
        self.writes.push(Written {
            path,
            item: identity,
        });
    }

    fn read(&mut self, term: &Term, is_whole: bool, compared_with: &[Value]) {
        match term.bare().shape() {
            (Form::Member { .. } | Form::Variable(_) | Form::Root(..), parts) => {
                sources(term)
                    .into_iter()
                    .for_each(|(root, path)| self.note(root, path, is_whole, compared_with));
                match (term.parent(), parts) {
                    // An item of something computed, such as a split string.
                    (Some((owner, _)), _) if sources(owner).is_empty() => {
                        self.read(owner, true, compared_with)
                    }
                    (_, [owner, _]) => owner
                        .lineage()
                        .into_iter()
                        .filter(|step| step.parent().is_none() && !step.bare().parts.is_empty())
                        .for_each(|base| self.read(base, false, &[])),
                    _ => {}
                }
                term.lineage()
                    .into_iter()
                    .filter_map(Term::parent)
                    .for_each(|(_, key)| self.read(key, true, &[]));
            }
            (Form::Loop(_), [range, key, _, rest @ ..]) => {
                let about_keys: Vec<Value> = rest
                    .iter()
                    .filter(|part| part.mentions(key))
                    .flat_map(constants)
                    .collect();
                self.read(range, false, &about_keys);
                rest.iter()
                    .for_each(|part| self.read(part, true, compared_with));
            }
            (Form::Call { name, .. }, lists) if matches!(term.ty, Ty::List(_)) && name == "_+_" => {
                lists
                    .iter()
                    .for_each(|list| self.read(list, is_whole, compared_with))
            }
            (Form::Equal | Form::Call { .. }, parts) if term.size <= MAX_COMPARISON_SIZE => {
                let own = if compared_with.is_empty() {
                    constants(term)
                } else {
                    [
                        compared_with,
                        &parts.iter().filter_map(Term::constant).collect::<Vec<_>>(),
                    ]
                    .concat()
                };
                parts.iter().for_each(|part| self.read(part, true, &own));
            }
            (Form::Coalesce | Form::OrZero, parts) => parts
                .iter()
                .for_each(|part| self.read(part, is_whole, compared_with)),
            (_, parts) => parts
                .iter()
                .for_each(|part| self.read(part, true, compared_with)),
        }
    }

    fn note(&mut self, root: Root, path: Vec<Key>, is_whole: bool, constants: &[Value]) {
        if !self
            .reads
            .iter()
            .any(|read| read.root == root && read.path == path)
        {
            self.reads.push(Read {
                root,
                path: path.clone(),
                is_whole,
                constants: Vec::new(),
            });
        }
        for read in self
            .reads
            .iter_mut()
            .filter(|read| read.root == root && read.path == path)
        {
            read.is_whole |= is_whole;
            for constant in constants {
                if !read.constants.contains(constant) {
                    read.constants.push(constant.clone());
                }
            }
        }
    }

    /// Whether this one may write something that the other reads or writes.
    pub(crate) fn may_disturb(&self, other: &ReadWriteSet) -> bool {
        let is_seen = |written: &Written, read: &Read| {
            overlaps(&written.path, &read.path)
                && (read.is_whole || written.path.len() <= read.path.len() + 1)
        };
        self.writes.iter().any(|written| {
            other
                .reads
                .iter()
                .any(|read| read.root == Root::Object && is_seen(written, read))
        })
    }
}
