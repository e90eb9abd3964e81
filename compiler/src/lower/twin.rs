//! An expression about the request's object as one about another, and whether both read the same.

use std::collections::{HashMap, HashSet};

use crate::ir::{
    Expr, ExprKind, Function, Let, Loop, LoopVariables, Notation, Presence, Root, Substitutions,
    Ty, VariableId,
};

/// The other object, and its items that stand for those of the loops around some point.
pub(super) struct Twin {
    root: Root,
    items: HashMap<VariableId, Expr>,
    /// The copies of the named values that use no item, which all their uses share.
    lets: HashMap<VariableId, Expr>,
    /// What members are read of.
    owners: HashSet<Expr>,
}

impl Twin {
    /// `tests` are all that will be compared.
    pub(super) fn new(root: Root, tests: &[Expr]) -> Self {
        let mut owners = HashSet::new();
        for test in tests {
            test.walk(&mut |part| {
                if let ExprKind::Member { owner, .. } = &part.kind {
                    owners.insert(owner.clone());
                }
            });
        }
        Self {
            root,
            items: HashMap::new(),
            lets: HashMap::new(),
            owners,
        }
    }

    pub(super) fn bears_on(&self, expr: &Expr) -> bool {
        expr.any(&mut |part| match &part.kind {
            ExprKind::Root { root, .. } => *root == Root::Object,
            ExprKind::Variable(variable) => self.items.contains_key(&variable.id),
            _ => false,
        })
    }

    /// The same loop over the twin's range, whose variables stand for those given from now on.
    pub(super) fn enter(&mut self, variables: &LoopVariables) -> LoopVariables {
        let own = variables.moved_to(self.copy(&variables.range));
        self.items.insert(variables.key.id, own.key.expr());
        self.items.insert(variables.item.id, own.item.expr());
        own
    }

    /// Lets the twin's member under the same key or index stand for the loop's item. Gives the
    /// twin's range, which must have that member wherever the item is used.
    pub(super) fn follow(&mut self, variables: &LoopVariables) -> Expr {
        let range = self.copy(&variables.range).or_empty();
        let presence = Presence {
            optional: variables.item.nullable,
            nullable: variables.item.nullable,
        };
        let ty = variables.item.ty.clone();
        let item = range.member(variables.key.expr(), presence, Notation::Index, ty);
        self.items.insert(variables.item.id, item);
        range
    }

    fn leave(&mut self, variables: &LoopVariables) {
        self.items.remove(&variables.key.id);
        self.items.remove(&variables.item.id);
    }

    pub(super) fn copy(&mut self, expr: &Expr) -> Expr {
        if !self.bears_on(expr) {
            return expr.clone();
        }
        match &expr.kind {
            ExprKind::Root { .. } => Expr::root(self.root, expr.ty.clone()),
            ExprKind::Variable(variable) => {
                let item = self.items.get(&variable.id).unwrap_or(expr);
                item.clone().typed(expr.ty.clone())
            }
            ExprKind::Named(named) => self.copy_of_named(named).typed(expr.ty.clone()),
            ExprKind::Loop(looped) => {
                // The loop may be one whose comparison is being built.
                let outer = self.items.clone();
                let copy = Loop {
                    kind: looped.kind,
                    variables: self.enter(&looped.variables),
                    filter: self.copy(&looped.filter),
                    body: self.copy(&looped.body),
                };
                self.items = outer;
                expr.with_kind(ExprKind::Loop(copy))
            }
            kind => expr.with_kind(kind.map_children(|child| self.copy(child))),
        }
    }

    fn copy_of_named(&mut self, named: &Let) -> Expr {
        if let Some(known) = self.lets.get(&named.id) {
            return known.clone();
        }
        let (first, rest) = named.name.split_at(named.name.ceil_char_boundary(1));
        let name = match self.root {
            Root::Old => format!("old{}{rest}", first.to_uppercase()),
            _ => named.name.to_string(),
        };
        let copy = Let::new(&name, named.kind, self.copy(&named.value)).expr();
        if !named.value.is_open() {
            self.lets.insert(named.id, copy.clone());
        }
        copy
    }

    fn is_equal(&mut self, expr: &Expr) -> Expr {
        expr.equals(&self.copy(expr))
    }

    /// Whether every value of the object that the expression reads is the same in the twin.
    pub(super) fn reads_the_same(&mut self, expr: &Expr) -> Expr {
        if !self.bears_on(expr) {
            return Expr::truth(true);
        }
        match &expr.bare().kind {
            // The members that are read speak for it. Otherwise `has(x)` is about all of `x`.
            ExprKind::Present { path } if self.owners.contains(path) && is_place(path) => {
                self.is_equal(expr)
            }
            ExprKind::Root { .. } | ExprKind::Variable(_) => self.is_equal(expr),
            ExprKind::Member { .. } | ExprKind::OrZero { .. } if is_place(expr) => {
                let mut tests = vec![self.is_equal(expr)];
                for key in written_keys(expr) {
                    tests.push(self.reads_the_same(key));
                }
                Expr::all(tests)
            }
            ExprKind::Call {
                function: Function::SIZE,
                arguments,
                ..
            } if arguments.iter().all(is_collection_in_place) => self.is_equal(expr),
            ExprKind::Let {
                variable,
                value,
                body,
            } => {
                let mut bound = Substitutions::default();
                bound.insert(variable, value.clone());
                self.reads_the_same(&body.substituted(&bound))
            }
            ExprKind::Loop(looped) => self.loop_reads_the_same(looped),
            kind => {
                let parts = kind.children().map(|part| self.reads_the_same(part));
                Expr::all(parts.collect::<Vec<_>>())
            }
        }
    }

    fn loop_reads_the_same(&mut self, looped: &Loop) -> Expr {
        let variables = &looped.variables;
        let range = &variables.range;
        // No key or index finds the item of an untyped range or a random order again.
        let has_no_keys = range.is_in_map_order || matches!(variables.item.ty, Ty::Any);
        let mut has_item = Expr::truth(true);
        let has_same_range = if has_no_keys || !self.bears_on(range) {
            self.reads_the_same(range)
        } else {
            let own = self.follow(variables);
            if !variables.is_over_list() {
                has_item = variables.key.expr().is_in(own.clone());
            }
            range.length().equals(&own.length())
        };
        let same_filter = self.reads_the_same(&looped.filter);
        let same_body = Expr::some([looped.filter.not(), self.reads_the_same(&looped.body)]);
        self.leave(variables);
        let round = Expr::all([has_item, same_filter, same_body]);
        Expr::all([has_same_range, variables.all(round)])
    }
}

/// What it is a member of as it is written, past what only deals with absence.
fn written_owner(expr: &Expr) -> Option<(&Expr, Option<&Expr>)> {
    match &expr.bare().kind {
        ExprKind::Member { owner, key, .. } => Some((owner, Some(key))),
        ExprKind::OrZero { member: inner, .. } => Some((inner, None)),
        ExprKind::Coalesce { value, fallback } if fallback.is_empty_literal() => {
            Some((value, None))
        }
        _ => None,
    }
}

/// Whether it only selects from the request or from an item, and computes nothing.
fn is_place(expr: &Expr) -> bool {
    expr.container_lists().is_some()
        || match written_owner(expr) {
            Some((owner, _)) => is_place(owner),
            None => matches!(
                expr.bare().kind,
                ExprKind::Root { .. } | ExprKind::Variable(_)
            ),
        }
}

fn is_collection_in_place(expr: &Expr) -> bool {
    (expr.ty.is_list() || expr.ty.is_map()) && is_place(expr)
}

fn written_keys(place: &Expr) -> Vec<&Expr> {
    let steps = std::iter::successors(written_owner(place), |(owner, _)| written_owner(owner));
    steps.filter_map(|(_, key)| key).collect()
}
