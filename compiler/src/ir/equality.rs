//! When two expressions are the same: wherever they are written, and whatever they are called.
//!
//! `==` tells loop variables apart by id, which is quick. [`UpToRenaming`] also takes two loops
//! that differ only in their variables as the same. Both look through uses of names.

use std::hash::{Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use super::{
    AbsentItems, CallStyle, Expr, ExprKind, Function, Literal, LogicOp, LoopKind, Operator, Root,
    VariableId,
};

/// What tells a node from another, apart from its children and the variables that it binds.
#[derive(PartialEq, Eq, Hash)]
enum Head<'e> {
    Literal(&'e Literal),
    Root(Root),
    Free(VariableId),
    /// A variable by the position of its binder, counted from the outermost.
    Bound(usize),
    Call(Function, CallStyle, usize),
    Binary(Operator),
    Concat(usize),
    Logic(LogicOp, usize),
    List(AbsentItems, usize),
    Record(Vec<bool>),
    Loop(LoopKind),
    /// A node that is nothing but a fixed number of children.
    Plain(Discriminant<ExprKind>),
}

fn head<'e>(kind: &'e ExprKind, bound: &[VariableId]) -> Head<'e> {
    match kind {
        ExprKind::Literal(literal) => Head::Literal(literal),
        ExprKind::Root { root, .. } => Head::Root(*root),
        ExprKind::Variable(variable) => match bound.iter().rposition(|id| *id == variable.id) {
            Some(position) => Head::Bound(position),
            None => Head::Free(variable.id),
        },
        ExprKind::Call {
            function,
            style,
            arguments,
        } => Head::Call(*function, *style, arguments.len()),
        ExprKind::Binary { op, .. } => Head::Binary(*op),
        ExprKind::Concat { pieces } => Head::Concat(pieces.len()),
        ExprKind::Logic { op, operands } => Head::Logic(*op, operands.len()),
        ExprKind::List {
            items,
            absent_items,
        } => Head::List(*absent_items, items.len()),
        ExprKind::Record { members } => {
            Head::Record(members.iter().map(|member| member.required).collect())
        }
        ExprKind::Loop(looped) => Head::Loop(looped.kind),
        ExprKind::Absent
        | ExprKind::Invalid
        | ExprKind::Named(_)
        | ExprKind::Let { .. }
        | ExprKind::Member { .. }
        | ExprKind::OrZero { .. }
        | ExprKind::PodTemplate { .. }
        | ExprKind::Negate { .. }
        | ExprKind::Guarded { .. }
        | ExprKind::Present { .. }
        | ExprKind::Coalesce { .. }
        | ExprKind::Not { .. }
        | ExprKind::Equal { .. }
        | ExprKind::Conditional { .. }
        | ExprKind::Flatten { .. } => Head::Plain(discriminant(kind)),
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        if let (ExprKind::Named(a), ExprKind::Named(b)) = (&self.kind, &other.kind)
            && a.id == b.id
        {
            return true;
        }
        let a = self.bare();
        let b = other.bare();
        a.is_same_node(b)
            || (head(&a.kind, &[]) == head(&b.kind, &[])
                && a.kind.bound_variables().eq(b.kind.bound_variables())
                && a.kind.children().eq(b.kind.children()))
    }
}

impl Eq for Expr {}

/// Expressions that are equal are also equal up to renaming, so one hash serves both.
impl Hash for Expr {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        heads(self).hash(hasher);
    }
}

/// An expression as a key that does not depend on which variables its loops have.
#[derive(Clone, Debug)]
pub(crate) struct UpToRenaming(pub(crate) Expr);

impl PartialEq for UpToRenaming {
    fn eq(&self, other: &Self) -> bool {
        heads(&self.0) == heads(&other.0)
    }
}

impl Eq for UpToRenaming {}

impl Hash for UpToRenaming {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

/// Every node, parents first. A head tells how many children follow, so this is the whole tree.
fn heads(expr: &Expr) -> Vec<Head<'_>> {
    fn collect<'e>(expr: &'e Expr, bound: &mut Vec<VariableId>, heads: &mut Vec<Head<'e>>) {
        let kind = &expr.bare().kind;
        heads.push(head(kind, bound));
        let outer = bound.len();
        for (index, child) in kind.children().enumerate() {
            collect(child, bound, heads);
            // A loop's range and a `Let`'s value come first, and do not see its variables.
            if index == 0 {
                bound.extend(kind.bound_variables().map(|variable| variable.id));
            }
        }
        bound.truncate(outer);
    }
    let mut heads = Vec::new();
    collect(expr, &mut Vec::new(), &mut heads);
    heads
}
