//! The local names in scope: `let`s, loop variables and parameters.

use std::collections::BTreeMap;

use crate::ir::Expr;
use crate::object::Str;

#[derive(Clone, Default)]
pub(super) struct Locals {
    /// The innermost last.
    names: Vec<Str>,
    /// The values of each name, of which the last shadows the others.
    values: BTreeMap<Str, Vec<Expr>>,
}

impl Locals {
    pub(super) fn bind(&mut self, name: &Str, value: Expr) {
        self.names.push(name.clone());
        self.values.entry(name.clone()).or_default().push(value);
    }

    pub(super) fn get(&self, name: &str) -> Option<&Expr> {
        self.values.get(name)?.last()
    }

    /// The innermost last.
    pub(super) fn names(&self) -> &[Str] {
        &self.names
    }

    pub(super) fn len(&self) -> usize {
        self.names.len()
    }

    /// Forgets all but the first so many.
    pub(super) fn truncate(&mut self, count: usize) {
        for name in self.names.drain(count..) {
            self.values.entry(name).or_default().pop();
        }
    }
}
