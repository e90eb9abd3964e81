//! Parts of a request, and the one test for whether two of them overlap.

use super::{Expr, ExprKind, Literal, Root, Ty};
use crate::object::Str;

/// A part of a request, as far as it is known before the policy runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Path {
    pub(crate) root: Root,
    pub(crate) steps: Vec<PathStep>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum PathStep {
    Key(Str),
    Index(i64),
    /// A computed key, and the constant text at its ends.
    SomeKey {
        prefix: Str,
        suffix: Str,
    },
    SomeIndex,
}

/// How one path may lie to another, for some values of what is computed in them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Overlap {
    Disjoint,
    Same,
    /// So many steps below the other.
    Inside {
        depth: usize,
    },
    /// Above the other.
    Around,
}

impl PathStep {
    pub(crate) const ANY_KEY: Self = Self::SomeKey {
        prefix: Str::new_inline(""),
        suffix: Str::new_inline(""),
    };

    pub(super) fn of(key: &Expr) -> Self {
        match &key.bare().kind {
            ExprKind::Literal(Literal::String(name)) => Self::Key(name.clone()),
            ExprKind::Literal(Literal::Int(index)) => Self::Index(*index),
            _ if matches!(key.ty, Ty::Int) => Self::SomeIndex,
            ExprKind::Concat { pieces } => Self::SomeKey {
                prefix: pieces.first().and_then(Expr::as_text).unwrap_or("").into(),
                suffix: pieces.last().and_then(Expr::as_text).unwrap_or("").into(),
            },
            _ => Self::ANY_KEY,
        }
    }

    pub(crate) fn as_key(&self) -> Option<&str> {
        match self {
            Self::Key(name) => Some(name),
            _ => None,
        }
    }

    pub(crate) fn is_index(&self) -> bool {
        matches!(self, Self::Index(_) | Self::SomeIndex)
    }

    /// The text that it is known to start with, and to end with.
    fn ends(&self) -> (&str, &str) {
        match self {
            Self::Key(name) => (name, name),
            Self::SomeKey { prefix, suffix } => (prefix, suffix),
            Self::Index(_) | Self::SomeIndex => ("", ""),
        }
    }

    pub(super) fn may_equal(&self, other: &Self) -> bool {
        if let (Self::Key(_) | Self::Index(_), Self::Key(_) | Self::Index(_)) = (self, other) {
            return self == other;
        }
        let (start, end) = self.ends();
        let (other_start, other_end) = other.ends();
        (start.starts_with(other_start) || other_start.starts_with(start))
            && (end.ends_with(other_end) || other_end.ends_with(end))
    }
}

impl Path {
    pub(crate) fn new<'a>(root: Root, keys: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            root,
            steps: keys
                .into_iter()
                .map(|key| PathStep::Key(key.into()))
                .collect(),
        }
    }

    pub(crate) fn child(&self, step: PathStep) -> Self {
        let mut child = self.clone();
        child.steps.push(step);
        child
    }

    /// Its first steps.
    pub(crate) fn truncated(&self, length: usize) -> Self {
        Self {
            root: self.root,
            steps: self.steps.iter().take(length).cloned().collect(),
        }
    }

    pub(crate) fn overlap(&self, other: &Path) -> Overlap {
        let mut pairs = self.steps.iter().zip(&other.steps);
        if self.root != other.root || !pairs.all(|(own, theirs)| own.may_equal(theirs)) {
            return Overlap::Disjoint;
        }
        match self.steps.len().checked_sub(other.steps.len()) {
            Some(0) => Overlap::Same,
            Some(depth) => Overlap::Inside { depth },
            None => Overlap::Around,
        }
    }

    pub(crate) fn may_equal(&self, other: &Path) -> bool {
        self.overlap(other) == Overlap::Same
    }

    /// Its keys, with `*` for an index or a computed key, to be matched against a slice pattern.
    pub(crate) fn pattern(&self) -> Vec<&str> {
        self.steps
            .iter()
            .map(|step| step.as_key().unwrap_or("*"))
            .collect()
    }

    /// Whether it leads to the finalizers of some object, or into them.
    pub(crate) fn is_to_finalizers(&self) -> bool {
        self.pattern().starts_with(&["metadata", "finalizers"])
    }

    /// Whether it holds the kind of the request's object.
    pub(crate) fn is_own_kind(&self) -> bool {
        matches!(
            (self.root, self.pattern().as_slice()),
            (Root::Object, ["kind"]) | (Root::Request, ["kind", "kind"])
        )
    }

    /// Whether it says which kind or subresource a request is for.
    pub(crate) fn tells_kind(&self) -> bool {
        matches!(
            (self.root, self.pattern().as_slice()),
            (Root::Object | Root::Old, ["kind" | "apiVersion"])
                | (
                    Root::Request,
                    ["kind" | "requestKind" | "resource" | "requestResource", ..]
                        | ["subResource" | "requestSubResource"]
                )
        )
    }

    /// With every index and computed key standing for any.
    pub(super) fn generalized(&self) -> Self {
        let steps = self.steps.iter().map(|step| match step {
            PathStep::Key(_) => step.clone(),
            PathStep::SomeKey { .. } => PathStep::ANY_KEY,
            PathStep::Index(_) | PathStep::SomeIndex => PathStep::SomeIndex,
        });
        Self {
            root: self.root,
            steps: steps.collect(),
        }
    }
}
