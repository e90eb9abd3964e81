//! Checked statements, as a tree.

use std::sync::Arc;

use super::{Excuse, Expr, Let, LoopVariables, Path, Provenance};
use crate::object::Str;

/// Names one statement of a policy's source, the same for every kind that the policy matches.
///
/// A loop that the checker unrolls leaves several copies with one id, and not as many for every
/// kind. Ids are ordered as the statements are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct StatementId(pub(crate) usize);

#[derive(Clone, Debug)]
pub(crate) struct Statement {
    pub(crate) id: StatementId,
    pub(crate) provenance: Provenance,
    pub(crate) kind: StatementKind,
}

#[derive(Clone, Debug)]
pub(crate) enum StatementKind {
    Let(Arc<Let>),
    If {
        test: Expr,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// A `where` is an `If` around the body.
    For {
        variables: LoopVariables,
        body: Vec<Statement>,
    },
    Write {
        /// For an insert, the list.
        place: Expr,
        /// The path of `place`, which is inside the object.
        path: Path,
        action: Action,
    },
    Require {
        rule: Option<Str>,
        test: Expr,
        message: Expr,
        /// The message for when `message` is absent.
        fallback: Str,
        /// Apart from those for the whole policy.
        excuses: Vec<Excuse>,
    },
    Audit {
        key: Str,
        value: Expr,
    },
    /// Stands for a mistake. It cannot be compiled.
    Invalid,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Set { value: Expr, only_if_absent: bool },
    Remove,
    Insert(Insert),
}

/// An `add` or `put`.
#[derive(Clone, Debug)]
pub(crate) struct Insert {
    /// With the members that identify it in the form that the server stores.
    pub(crate) item: Expr,
    /// Empty to compare whole items.
    pub(crate) by: Vec<Str>,
    pub(crate) first: bool,
    pub(crate) replaces: bool,
}

impl Action {
    /// The value or item that is written.
    pub(crate) fn value(&self) -> Option<&Expr> {
        match self {
            Self::Set { value, .. } | Self::Insert(Insert { item: value, .. }) => Some(value),
            Self::Remove => None,
        }
    }
}

impl Statement {
    /// The statements, each followed by those inside it.
    pub(crate) fn all_in(block: &[Statement]) -> Vec<&Statement> {
        let mut found = Vec::new();
        for statement in block {
            found.push(statement);
            match &statement.kind {
                StatementKind::If {
                    then, otherwise, ..
                } => {
                    found.extend(Self::all_in(then));
                    found.extend(Self::all_in(otherwise));
                }
                StatementKind::For { body, .. } => found.extend(Self::all_in(body)),
                _ => {}
            }
        }
        found
    }

    /// Its own expressions, without those of the statements inside it.
    pub(crate) fn expressions(&self) -> Vec<&Expr> {
        match &self.kind {
            StatementKind::Let(named) => vec![&named.value],
            StatementKind::If { test, .. } => vec![test],
            StatementKind::For { variables, .. } => vec![&variables.range],
            StatementKind::Write { place, action, .. } => {
                [place].into_iter().chain(action.value()).collect()
            }
            StatementKind::Require { test, message, .. } => vec![test, message],
            StatementKind::Audit { value, .. } => vec![value],
            StatementKind::Invalid => Vec::new(),
        }
    }
}
