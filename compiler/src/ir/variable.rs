//! What names refer to. Two things of one name are told apart by their ids, so nothing is shadowed.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Expr, ExprKind, Ty};
use crate::object::Str;

/// An id only tells things apart. It has no order and is never printed, so that output does not
/// depend on which thread drew it first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct VariableId(u64);

pub(super) fn fresh_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// A variable whose value is known only while the policy runs.
#[derive(Clone, Debug)]
pub(crate) struct Variable(Arc<Declaration>);

#[derive(Clone, Debug)]
pub(crate) struct Declaration {
    pub(crate) id: VariableId,
    /// A wish. Code generation picks another where this one is taken.
    pub(crate) name: Str,
    pub(crate) ty: Ty,
    pub(crate) nullable: bool,
    /// Set for a loop's item, which makes it a place wherever the range is one.
    pub(crate) item_of: Option<ItemOf>,
}

#[derive(Clone, Debug)]
pub(crate) struct ItemOf {
    pub(crate) range: Expr,
    pub(crate) key: Expr,
}

impl Deref for Variable {
    type Target = Declaration;

    fn deref(&self) -> &Declaration {
        &self.0
    }
}

impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Variable {
    /// One that always has a value, and is no place.
    pub(crate) fn new(name: &str, ty: Ty) -> Self {
        Self(Arc::new(Declaration {
            id: VariableId(fresh_number()),
            name: name.into(),
            ty,
            nullable: false,
            item_of: None,
        }))
    }

    /// The item of `range` under `key`.
    pub(super) fn item(name: &str, range: &Expr, key: &Variable) -> Self {
        let ty = range.ty.element().unwrap_or(Ty::Never);
        let is_untyped = matches!(ty, Ty::Any) && range.field_schema().is_none();
        let nullable = range.may_hold_null() || (is_untyped && range.constant().is_none());
        Self(Arc::new(Declaration {
            id: VariableId(fresh_number()),
            name: name.into(),
            ty,
            nullable,
            item_of: Some(ItemOf {
                range: range.clone(),
                key: key.expr(),
            }),
        }))
    }

    /// Another variable that is like this one.
    pub(crate) fn renamed(&self) -> Self {
        Self(Arc::new(Declaration {
            id: VariableId(fresh_number()),
            ..Declaration::clone(self)
        }))
    }

    /// Another that is like this one, but the item of `range` if this is an item.
    pub(super) fn moved_to(&self, range: &Expr, key: &Variable) -> Self {
        let item_of = self.item_of.as_ref().map(|_| ItemOf {
            range: range.clone(),
            key: key.expr(),
        });
        Self(Arc::new(Declaration {
            id: VariableId(fresh_number()),
            item_of,
            ..Declaration::clone(self)
        }))
    }

    /// A use of it.
    pub(crate) fn expr(&self) -> Expr {
        Expr::new(ExprKind::Variable(self.clone()), self.ty.clone())
    }
}

impl Expr {
    /// Whether the schema lets an item or entry of this list or map be null.
    pub(crate) fn may_hold_null(&self) -> bool {
        if let Some(schema) = self.field_schema() {
            return schema.element().is_nullable();
        }
        match &self.bare().kind {
            ExprKind::Guarded { value, .. } => value.may_hold_null(),
            ExprKind::Conditional {
                then, otherwise, ..
            } => then.may_hold_null() || otherwise.may_hold_null(),
            joined @ (ExprKind::Coalesce { .. } | ExprKind::Concat { .. }) => {
                joined.children().any(Self::may_hold_null)
            }
            _ => false,
        }
    }
}

/// A named value. All its uses share it, and analyses look through them to the value.
#[derive(Debug)]
pub(crate) struct Let {
    pub(crate) id: VariableId,
    pub(crate) name: Str,
    pub(crate) kind: LetKind,
    pub(crate) value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LetKind {
    /// A `let`, a constant, a function's argument, or a value that the compiler names.
    Value,
    /// The built-in `containers`, whose value joins a pod's lists of them.
    Containers,
}

impl Let {
    pub(crate) fn new(name: &str, kind: LetKind, value: Expr) -> Arc<Self> {
        Arc::new(Self {
            id: VariableId(fresh_number()),
            name: name.into(),
            kind,
            value,
        })
    }

    /// Another value under the same name, as when a place needs it in a different form.
    pub(crate) fn with_value(&self, value: Expr) -> Arc<Self> {
        Self::new(&self.name, self.kind, value)
    }

    /// A use of it. A mistake stays one, so that it raises nothing further.
    pub(crate) fn expr(self: &Arc<Self>) -> Expr {
        if self.value.is_invalid() {
            return self.value.clone();
        }
        Expr::new(ExprKind::Named(self.clone()), self.value.ty.clone())
    }
}
