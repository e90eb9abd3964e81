//! JSON Patch operations, whose paths and values are computed while the policy runs.

use crate::ir::{Expr, ExprKind, LoopVariables, Variable};

#[derive(Clone, PartialEq)]
pub(crate) enum PatchOperation {
    /// Sets a field or map entry, or inserts into a list.
    Add {
        path: Pointer,
        value: Expr,
    },
    Replace {
        path: Pointer,
        value: Expr,
    },
    Remove {
        path: Pointer,
    },
}

#[derive(Clone, PartialEq)]
pub(crate) struct Pointer {
    pub(crate) base: PointerBase,
    pub(crate) steps: Vec<PointerStep>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum PointerBase {
    Object,
    /// Wherever the request's kind keeps it.
    PodTemplate,
}

#[derive(Clone, PartialEq)]
pub(crate) enum PointerStep {
    /// A string that is not escaped yet, or an index.
    Key(Expr),
    EndOfList,
}

pub(super) fn is_pod_template(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Named(named) => is_pod_template(&named.value),
        kind => matches!(kind, ExprKind::PodTemplate { .. }),
    }
}

impl Pointer {
    pub(super) fn to(place: &Expr) -> Self {
        if is_pod_template(place) {
            return Self {
                base: PointerBase::PodTemplate,
                steps: Vec::new(),
            };
        }
        match place.parent() {
            Some((owner, key)) => Self::to(owner).then(PointerStep::Key(key.clone())),
            None => Self {
                base: PointerBase::Object,
                steps: Vec::new(),
            },
        }
    }

    pub(super) fn then(mut self, step: PointerStep) -> Self {
        self.steps.push(step);
        self
    }

    fn mentions(&self, variable: &Variable) -> bool {
        self.steps
            .iter()
            .any(|step| matches!(step, PointerStep::Key(key) if key.mentions(variable)))
    }

    pub(super) fn uses(&self, variables: &LoopVariables) -> bool {
        self.mentions(&variables.key) || self.mentions(&variables.item)
    }
}

impl PatchOperation {
    pub(crate) fn path(&self) -> &Pointer {
        let (Self::Add { path, .. } | Self::Replace { path, .. } | Self::Remove { path }) = self;
        path
    }

    pub(crate) fn value(&self) -> Option<&Expr> {
        match self {
            Self::Add { value, .. } | Self::Replace { value, .. } => Some(value),
            Self::Remove { .. } => None,
        }
    }

    pub(crate) fn mentions(&self, variable: &Variable) -> bool {
        self.path().mentions(variable) || self.value().is_some_and(|value| value.mentions(variable))
    }

    pub(super) fn uses(&self, variables: &LoopVariables) -> bool {
        self.mentions(&variables.key) || self.mentions(&variables.item)
    }
}
