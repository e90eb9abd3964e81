//! Checks rules against the schemas of the kinds that they match.
//!
//! Only this module builds a [`CheckedPolicy`], and it gives one only for a policy without errors.

mod build;
mod calls;
mod clauses;
mod conflicts;
mod conform;
mod expressions;
mod footprint;
mod identity;
mod kinds;
mod operators;
mod policy;
mod presence;
mod requires;
mod scope;
mod selector;
mod sight;
mod slot;
mod statements;
mod term;
mod ty;
mod writes;

use std::sync::Arc;

pub(crate) use build::LoopVariables;
pub(crate) use conflicts::{are_exclusive, is_pinned, may_alias, overlap};
pub(crate) use footprint::{Key, Read, ReadWriteSet, Written};
pub(crate) use presence::Facts;
pub(crate) use scope::{Checker, Library, Unit};
pub(crate) use sight::CursorContext;
pub(crate) use term::{Form, LoopKind, Presence, Root, Scalar, Term};
pub(crate) use ty::Ty;

use crate::diagnostic::Span;
use crate::kubernetes::{Operation, Resource};
use crate::object::{Str, Value};

/// What surrounds a statement. Statements in one block share the frame's `id`.
#[derive(Clone, Debug)]
pub(crate) enum Frame {
    Loop { id: usize, each: LoopVariables },
    If { id: usize, test: Term, holds: bool },
}

impl Frame {
    pub(crate) fn id(&self) -> usize {
        let (Self::Loop { id, .. } | Self::If { id, .. }) = self;
        *id
    }

    pub(crate) fn each(&self) -> Option<&LoopVariables> {
        if let Self::Loop { each, .. } = self {
            Some(each)
        } else {
            None
        }
    }

    pub(crate) fn condition(&self) -> Option<Term> {
        let Self::If { test, holds, .. } = self else {
            return None;
        };
        Some(if *holds { test.clone() } else { test.not() })
    }

    pub(crate) fn is_same(&self, other: &Frame) -> bool {
        self.id() == other.id()
            && !matches!((self, other), (Self::If { holds: a, .. }, Self::If { holds: b, .. }) if a != b)
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) frames: Vec<Frame>,
    /// For an insert, the list.
    pub(crate) place: Term,
    pub(crate) action: Action,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Set { value: Term, only_if_absent: bool },
    Remove,
    Insert(Insert),
}

#[derive(Clone, Debug)]
pub(crate) struct Insert {
    /// With the members that identify it in the form that the server stores.
    pub(crate) item: Term,
    /// Empty to compare whole items.
    pub(crate) by: Vec<Str>,
    pub(crate) first: bool,
    pub(crate) replaces: bool,
}

impl Write {
    pub(crate) fn value(&self) -> Option<&Term> {
        match &self.action {
            Action::Set { value, .. } | Action::Insert(Insert { item: value, .. }) => Some(value),
            Action::Remove => None,
        }
    }

    /// The list whose length it changes.
    pub(crate) fn resized_list(&self) -> Option<&Term> {
        match self.action {
            Action::Insert(_) => Some(&self.place),
            Action::Remove => self
                .place
                .parent()
                .map(|(owner, _)| owner)
                .filter(|owner| matches!(owner.ty, Ty::List(_))),
            Action::Set { .. } => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub(crate) frames: Vec<Frame>,
    pub(crate) test: Term,
    pub(crate) message: Term,
    /// For when the message is absent.
    pub(crate) fallback: String,
    pub(crate) span: Span,
}

/// The policy as checked for one resource.
#[derive(Clone, Debug)]
pub(crate) struct ResourcePolicy {
    pub(crate) resource: Arc<Resource>,
    pub(crate) operations: Vec<Operation>,
    /// `when` and `unless`.
    pub(crate) conditions: Vec<Term>,
    pub(crate) writes: Vec<Write>,
    pub(crate) requirements: Vec<Requirement>,
    /// Whether an update that changes only the finalizers is let through.
    pub(crate) spares_finalizers: bool,
    /// Whether a request in another version of the resource is to be converted and matched too.
    pub(crate) covers_other_versions: bool,
}

/// Label selectors, as the API has them.
#[derive(Clone, Debug, Default)]
pub(crate) struct Selectors {
    pub(crate) objects: Value,
    pub(crate) namespaces: Value,
}

#[derive(Clone, Debug)]
pub(crate) struct Params {
    pub(crate) resource: Arc<Resource>,
    /// A `paramRef`.
    pub(crate) reference: Value,
    pub(crate) span: Span,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Binding {
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) selectors: Selectors,
    pub(crate) params: Option<Params>,
    pub(crate) actions: Vec<&'static str>,
}

#[derive(Debug)]
pub(crate) struct CheckedPolicy {
    pub(crate) name: Str,
    pub(crate) span: Span,
    pub(crate) description: String,
    pub(crate) selectors: Selectors,
    pub(crate) ignores_errors: bool,
    pub(crate) reinvoked: bool,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) mutating: Vec<ResourcePolicy>,
    pub(crate) validating: Vec<ResourcePolicy>,
    _checked: (),
}
