//! Exceptions as tests, and one test for many of them that stays short and cheap.
//!
//! Exceptions are mostly alike but for their texts. So many become one table, in which the server
//! looks up the request's namespace, and one test of each row that it finds there.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Expr, ExprKind, Function, LoopVariables, Notation, Operator, Presence, Root, Ty, UpToRenaming,
};
use crate::diagnostic::Span;
use crate::object::Str;

/// Fewer read better when each is written out.
const MIN_ROWS: usize = 4;

/// An exception, as it was checked for one kind at one statement.
#[derive(Clone, Debug)]
pub(crate) struct Excuse {
    /// The head of the `except`.
    pub(crate) span: Span,
    pub(crate) because: Str,
    /// Empty for any.
    pub(crate) namespaces: Vec<Str>,
    /// Its other lines, each with its test.
    pub(crate) lines: Vec<(Span, Expr)>,
    /// Whether all those hold.
    pub(crate) test: Expr,
}

fn request_namespace() -> Expr {
    let request = Expr::root(Root::Request, Ty::map(Ty::Any));
    let namespace = request.optional_field("namespace").typed(Ty::String);
    namespace.or_else(Expr::text(""))
}

impl Excuse {
    pub(crate) fn applies(&self) -> Expr {
        let mut scope = Scope::default();
        scope.add(&self.namespaces);
        Expr::all([scope.test(), self.test.clone()])
    }
}

/// Whether any of them applies.
pub(crate) fn excused<'e>(excuses: impl IntoIterator<Item = &'e Excuse>) -> Expr {
    let mut groups: Vec<Group<'_>> = Vec::new();
    for excuse in excuses {
        let mut texts = Vec::new();
        let shape = UpToRenaming(with_texts(&excuse.test, &mut |text| {
            texts.push(text.into());
            Expr::text("")
        }));
        let known = groups.iter().position(|group| group.shape == shape);
        let position = known.unwrap_or(groups.len());
        if known.is_none() {
            let rows = BTreeMap::new();
            groups.push(Group { shape, rows });
        }
        if let Some(group) = groups.get_mut(position) {
            let row = group.rows.entry(texts).or_insert_with(|| Row {
                test: &excuse.test,
                scope: Scope::default(),
            });
            row.scope.add(&excuse.namespaces);
        }
    }
    Expr::some(groups.iter().map(Group::test))
}

/// The namespaces of some exceptions together.
#[derive(Default)]
struct Scope<'e> {
    is_everywhere: bool,
    names: BTreeSet<&'e Str>,
}

impl<'e> Scope<'e> {
    fn add(&mut self, namespaces: &'e [Str]) {
        self.is_everywhere |= namespaces.is_empty();
        self.names.extend(namespaces);
    }

    fn test(&self) -> Expr {
        let names: Vec<Expr> = self.names.iter().map(|name| Expr::text(name)).collect();
        match names.as_slice() {
            _ if self.is_everywhere => Expr::truth(true),
            [only] => request_namespace().equals(only),
            _ => request_namespace().is_in(Expr::list(names)),
        }
    }
}

struct Row<'e> {
    test: &'e Expr,
    scope: Scope<'e>,
}

/// Exceptions whose tests differ in nothing but their texts.
struct Group<'e> {
    shape: UpToRenaming<Expr>,
    /// By those texts.
    rows: BTreeMap<Vec<Str>, Row<'e>>,
}

impl Group<'_> {
    fn test(&self) -> Expr {
        match self.rows.first_key_value() {
            Some((texts, first)) if self.rows.len() >= MIN_ROWS => {
                self.looked_up(first.test, texts.len())
            }
            _ => {
                let rows = self.rows.values();
                Expr::some(rows.map(|row| Expr::all([row.scope.test(), row.test.clone()])))
            }
        }
    }

    /// `sample` is the test of any row, and has so many texts.
    fn looked_up(&self, sample: &Expr, count: usize) -> Expr {
        let mut columns: Vec<Vec<&Str>> = Vec::new();
        // For each text its column, unless all rows have the same.
        let mut positions = Vec::new();
        for index in 0..count {
            let column: Vec<&Str> = self.rows.keys().filter_map(|row| row.get(index)).collect();
            let varies = column.iter().any(|text| Some(text) != column.first());
            if varies && !columns.contains(&column) {
                columns.push(column.clone());
            }
            positions.push(
                (0..)
                    .zip(&columns)
                    .find(|(_, known)| **known == column)
                    .map(|it| it.0),
            );
        }
        let each = LoopVariables::of_values(&self.candidates(&columns), "n", "row");
        let mut positions = positions.into_iter();
        let test = with_texts(sample, &mut |text| match positions.next().flatten() {
            Some(position) => each.item.expr().known(Expr::int(position), Ty::String),
            None => Expr::text(text),
        });
        each.exists(test)
    }

    /// The rows for the request's namespace.
    fn candidates(&self, columns: &[Vec<&Str>]) -> Expr {
        let mut everywhere = Vec::new();
        let mut by_namespace: BTreeMap<&Str, Vec<Expr>> = BTreeMap::new();
        for (index, Row { scope, .. }) in self.rows.values().enumerate() {
            let cells = columns.iter().filter_map(|column| column.get(index));
            let row = Expr::list(cells.map(|text| Expr::text(text)).collect());
            if scope.is_everywhere {
                everywhere.push(row);
                continue;
            }
            for name in &scope.names {
                by_namespace.entry(name).or_default().push(row.clone());
            }
        }
        let ty = Ty::list(Ty::list(Ty::String));
        let mut lists = Vec::new();
        if !by_namespace.is_empty() {
            let entries = by_namespace.into_iter();
            let entries = entries.map(|(name, rows)| (Expr::text(name), Expr::list(rows)));
            let table = Expr::record(entries.collect()).typed(Ty::map(ty.clone()));
            let own = table.named("exceptionsByNamespace").member(
                request_namespace(),
                Presence::OPTIONAL,
                Notation::Index,
                ty.clone(),
            );
            lists.push(own.or_empty());
        }
        if !everywhere.is_empty() {
            lists.push(Expr::list(everywhere).named("exceptions"));
        }
        Expr::concat(lists, ty)
    }
}

/// Whether any other text could stand for a constant operand, with the same guards around it.
fn takes_any_text(kind: &ExprKind) -> bool {
    match kind {
        ExprKind::Equal { .. } => true,
        ExprKind::Binary { op, .. } => !matches!(op, Operator::Add),
        ExprKind::Call { function, .. } => matches!(
            *function,
            Function::STARTS_WITH | Function::ENDS_WITH | Function::CONTAINS
        ),
        _ => false,
    }
}

/// The test with each such text replaced, from left to right.
fn with_texts(test: &Expr, replace: &mut impl FnMut(&str) -> Expr) -> Expr {
    if !test.any(&mut |part| takes_any_text(&part.kind)) {
        return test.clone();
    }
    let is_open = takes_any_text(&test.kind);
    test.with_kind(test.kind.map_children(|child| match child.as_text() {
        Some(text) if is_open => replace(text),
        _ => with_texts(child, replace),
    }))
}
