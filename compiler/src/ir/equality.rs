//! When two parts of the IR are the same, wherever they are written and whatever they are called.
//!
//! `==` tells loop variables apart by id, which is quick. [`UpToRenaming`] also takes two loops
//! that differ only in their variables as the same. Both look through uses of names.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::{Discriminant, discriminant};

use super::{
    AbsentItems, Action, CallStyle, Expr, ExprKind, Function, Insert, Literal, LogicOp, LoopKind,
    Operator, Root, Statement, StatementKind, VariableId,
};
use crate::object::Str;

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
    Set {
        only_if_absent: bool,
    },
    Remove,
    Insert {
        by: &'e [Str],
        first: bool,
        replaces: bool,
    },
    Statement(Discriminant<StatementKind>),
    EndOfBlock,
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

impl ExprKind {
    /// The same for expressions that are equal, also up to renaming. It is never stored or shown.
    pub(super) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Self::Named(named) => return named.value.fingerprint,
            Self::PodTemplate { path } => return path.fingerprint,
            Self::Variable(_) => {}
            _ => head(self, &[]).hash(&mut hasher),
        }
        for child in self.children() {
            hasher.write_u64(child.fingerprint);
        }
        hasher.finish()
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        if self.fingerprint != other.fingerprint {
            return false;
        }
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
        hasher.write_u64(self.fingerprint);
    }
}

/// An expression or a block as a key that does not depend on which variables its loops have.
#[derive(Clone, Debug)]
pub(crate) struct UpToRenaming<T>(pub(crate) T);

impl PartialEq for UpToRenaming<Expr> {
    fn eq(&self, other: &Self) -> bool {
        Outline::of_expr(&self.0) == Outline::of_expr(&other.0)
    }
}

impl Eq for UpToRenaming<Expr> {}

impl Hash for UpToRenaming<Expr> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.hash(hasher);
    }
}

impl PartialEq for UpToRenaming<&[Statement]> {
    fn eq(&self, other: &Self) -> bool {
        Outline::of_block(self.0) == Outline::of_block(other.0)
    }
}

impl Eq for UpToRenaming<&[Statement]> {}

impl Hash for UpToRenaming<&[Statement]> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        Outline::of_block(self.0).hash(hasher);
    }
}

/// Every node, parents first. A head tells how many children follow, so this is the whole tree.
#[derive(Default)]
struct Outline<'e> {
    heads: Vec<Head<'e>>,
    bound: Vec<VariableId>,
}

impl<'e> Outline<'e> {
    fn of_expr(expr: &'e Expr) -> Vec<Head<'e>> {
        let mut outline = Self::default();
        outline.expr(expr);
        outline.heads
    }

    fn of_block(block: &'e [Statement]) -> Vec<Head<'e>> {
        let mut outline = Self::default();
        outline.block(block);
        outline.heads
    }

    fn expr(&mut self, expr: &'e Expr) {
        let kind = &expr.bare().kind;
        self.heads.push(head(kind, &self.bound));
        let outer = self.bound.len();
        for (index, child) in kind.children().enumerate() {
            self.expr(child);
            // A loop's range and a `Let`'s value come first, and do not see its variables.
            if index == 0 {
                self.bound
                    .extend(kind.bound_variables().map(|variable| variable.id));
            }
        }
        self.bound.truncate(outer);
    }

    fn block(&mut self, block: &'e [Statement]) {
        for statement in block {
            self.statement(statement);
        }
        self.heads.push(Head::EndOfBlock);
    }

    fn statement(&mut self, statement: &'e Statement) {
        self.heads.push(match &statement.kind {
            // Its value counts where it is used.
            StatementKind::Let(_) => return,
            StatementKind::Write { action, .. } => match action {
                Action::Set { only_if_absent, .. } => Head::Set {
                    only_if_absent: *only_if_absent,
                },
                Action::Remove => Head::Remove,
                Action::Insert(Insert {
                    by,
                    first,
                    replaces,
                    ..
                }) => Head::Insert {
                    by,
                    first: *first,
                    replaces: *replaces,
                },
            },
            other => Head::Statement(discriminant(other)),
        });
        for expr in statement.expressions() {
            self.expr(expr);
        }
        match &statement.kind {
            StatementKind::If {
                then, otherwise, ..
            } => {
                self.block(then);
                self.block(otherwise);
            }
            StatementKind::For { variables, body } => {
                let outer = self.bound.len();
                self.bound.extend([variables.key.id, variables.item.id]);
                self.block(body);
                self.bound.truncate(outer);
            }
            StatementKind::Let(_)
            | StatementKind::Write { .. }
            | StatementKind::Require { .. }
            | StatementKind::Audit { .. }
            | StatementKind::Invalid => {}
        }
    }
}
