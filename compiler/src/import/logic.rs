//! Tests and macros over `Typed` expressions, in their shortest form.

use std::collections::HashSet;
use std::convert::Infallible;

use super::draft::has_wildcard;
use super::typed::{Typed, list_of, plain_text};
use crate::kubernetes::Shape;
use crate::object::Value;
use crate::syntax::{BinaryOp, Expr, ExprKind};

/// Each operand is a level of the tree, so a longer run is built in groups, to spare the stack. The
/// parser refuses it either way.
const MAX_RUN: usize = 500;

/// How many of several tests have to hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quantifier {
    All,
    Any,
}

impl Quantifier {
    /// Joins the tests, without repeats and without those that are known.
    pub(super) fn of(self, tests: impl IntoIterator<Item = Typed>) -> Typed {
        let (op, neutral) = match self {
            Self::All => (BinaryOp::And, true),
            Self::Any => (BinaryOp::Or, false),
        };
        let mut seen = HashSet::new();
        let mut operands = Vec::new();
        for test in tests {
            match test.truth() {
                Some(truth) if truth == neutral => {}
                Some(_) => return test,
                // Trees are printed alike only if they are the same, and text can be hashed.
                None if seen.insert(test.to_string()) => operands.extend(test.expr.operands(op)),
                None => {}
            }
        }
        match run(op, operands) {
            Some(expr) => Typed::shaped(expr, Shape::Bool),
            None => Typed::of(&Value::Bool(neutral)),
        }
    }
}

/// The operands with the operator between them. None if there are none.
fn run(op: BinaryOp, operands: Vec<Expr>) -> Option<Expr> {
    let mut operands = operands.into_iter();
    let groups = std::iter::from_fn(|| {
        let group = operands.by_ref().take(MAX_RUN);
        group.reduce(|run, operand| run.binary(op, operand))
    });
    groups.reduce(|run, group| run.binary(op, group))
}

#[derive(Clone, Copy)]
pub(super) enum ListMacro {
    Test(Quantifier),
    Filter,
    Map,
}

impl Typed {
    pub(super) fn always() -> Self {
        Self::of(&Value::Bool(true))
    }

    /// Its value, if that is a known bool.
    pub(super) fn truth(&self) -> Option<bool> {
        match self.constant {
            Some(Value::Bool(truth)) => Some(truth),
            _ => None,
        }
    }

    pub(super) fn all(tests: impl IntoIterator<Item = Typed>) -> Self {
        Quantifier::All.of(tests)
    }

    pub(super) fn any(tests: impl IntoIterator<Item = Typed>) -> Self {
        Quantifier::Any.of(tests)
    }

    pub(super) fn has(&self) -> Self {
        Self::call("has", &[self], Shape::Bool)
    }

    pub(super) fn compare(&self, op: BinaryOp, other: &Typed) -> Self {
        Self::shaped(Expr::from(self).binary(op, other.into()), Shape::Bool)
    }

    pub(super) fn equals(&self, other: &Typed) -> Self {
        self.compare(BinaryOp::Equal, other)
    }

    pub(super) fn not(&self) -> Self {
        if let Some(truth) = self.truth() {
            return Self::of(&Value::Bool(!truth));
        }
        let mut expr = Expr::from(self);
        match &mut expr.kind {
            ExprKind::Binary { op, .. } if *op == BinaryOp::Equal => *op = BinaryOp::NotEqual,
            ExprKind::Binary { op, .. } if *op == BinaryOp::NotEqual => *op = BinaryOp::Equal,
            ExprKind::Not(operand) => expr = (**operand).clone(),
            _ => expr = expr.not(),
        }
        Self::shaped(expr, Shape::Bool)
    }

    /// `*` stands for any text, and `?` for one character.
    pub(super) fn matches_glob(&self, pattern: &str) -> Self {
        if pattern == "?*" || pattern == "*?" {
            let empty = Self::text("");
            return self.or_else(&empty).compare(BinaryOp::NotEqual, &empty);
        }
        let inner = pattern.trim_matches('*');
        if has_wildcard(inner) {
            let regex = regex::escape(pattern)
                .replace("\\*", ".*")
                .replace("\\?", ".");
            return self.method(
                "matches",
                &[&Self::text(&format!("^{regex}$"))],
                Shape::Bool,
            );
        }
        let method = match (pattern.starts_with('*'), pattern.ends_with('*')) {
            (false, false) => return self.equals(&Self::text(pattern)),
            (true, true) if inner.is_empty() => return self.has(),
            (true, true) => "contains",
            (false, true) => "startsWith",
            (true, false) => "endsWith",
        };
        self.method(method, &[&Self::text(inner)], Shape::Bool)
    }

    /// Whether this map has an entry for each of `patterns`, whose keys and values are globs.
    pub(super) fn has_entries(&self, patterns: &Value) -> Self {
        Self::all(patterns.entries().iter().map(|(key, value)| {
            let value = plain_text(value);
            if !has_wildcard(key) {
                return self.member(key).matches_glob(&value);
            }
            self.exists(|own| {
                Self::all([own.matches_glob(key), self.index(own).matches_glob(&value)])
            })
        }))
    }

    pub(super) fn exists(&self, test: impl Fn(&Typed) -> Typed) -> Self {
        self.each(ListMacro::Test(Quantifier::Any), test)
    }

    /// A macro over this list, or over this map's keys.
    pub(super) fn each(&self, kind: ListMacro, body: impl Fn(&Typed) -> Typed) -> Self {
        let Ok(result) = self.try_each(kind, |item| Ok::<_, Infallible>(body(item)));
        result
    }

    pub(super) fn try_each<E>(
        &self,
        kind: ListMacro,
        body: impl Fn(&Typed) -> Result<Typed, E>,
    ) -> Result<Self, E> {
        // The body is built once with a stand-in, to see which names the item must not hide.
        let trial = body(&Self::variable("§", self.item_schema()))?;
        let name = self.item_name(|name| trial.expr.mentions(name));
        let item = Self::variable(&name, self.item_schema());
        Ok(self.apply_macro(kind, &item, &body(&item)?))
    }

    /// A `map` that gives the item itself is left out.
    pub(super) fn apply_macro(&self, kind: ListMacro, item: &Typed, body: &Typed) -> Self {
        let (name, result) = match kind {
            ListMacro::Map if body == item => return self.clone(),
            ListMacro::Map => ("map", list_of(body.schema.clone())),
            ListMacro::Filter => ("filter", self.shape().clone()),
            ListMacro::Test(Quantifier::All) => ("all", Shape::Bool),
            ListMacro::Test(Quantifier::Any) => ("exists", Shape::Bool),
        };
        self.method(name, &[item, body], result)
    }
}
