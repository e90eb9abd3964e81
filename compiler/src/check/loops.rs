//! Checks `for`, and binds the names of any loop.
//!
//! A loop is unrolled where its items differ in type, or where each has to be a place of its own.

use super::Checker;
use super::statements::Site;
use super::unknown_values::made_valid;
use crate::diagnostic::Code;
use crate::ir::{
    Expr, ExprKind, LoopVariables, Operator, RecordMember, Statement, StatementKind, Ty,
};
use crate::object::Str;
use crate::syntax;

/// A longer constant list stays a loop, which keeps the CEL short.
const MAX_UNROLLED_ITEMS: usize = 8;

/// With one name, a list gives its items and a map its keys.
#[derive(Clone, Copy)]
pub(super) struct LoopNames<'s> {
    pub(super) key: Option<&'s Str>,
    pub(super) item: &'s Str,
}

/// A `for` statement, apart from its range.
pub(super) struct ForLoop<'s> {
    pub(super) site: &'s Site,
    pub(super) names: LoopNames<'s>,
    pub(super) filter: Option<&'s syntax::Expr>,
    pub(super) body: &'s [syntax::Statement],
}

/// What a loop takes a range for where no schema says what it is.
#[derive(Clone, Copy)]
pub(super) enum UntypedRange {
    List,
    Map,
    /// Either, as in CEL. Only for a test, which needs neither a place nor an order.
    ItemsOrKeys,
}

impl LoopNames<'_> {
    /// Whether it has two names, or looks its one name up in the range, as in `m.all(k, m[k] > 1)`.
    pub(super) fn ask_for_map<'e>(
        self,
        range: &syntax::Expr,
        inside: impl IntoIterator<Item = &'e syntax::Expr>,
    ) -> bool {
        let mut parts = inside.into_iter().flat_map(syntax::Expr::descendants);
        self.key.is_some()
            || parts.any(|part| {
                matches!(&part.kind, syntax::ExprKind::Index { owner, key }
                    if key.is_variable(self.item) && owner.is_same(range))
            })
    }

    fn variables_over(self, range: &Expr) -> LoopVariables {
        match self.key {
            None if range.ty.is_map() => LoopVariables::new(range, Some(self.item), "value"),
            key => LoopVariables::new(range, key.map(Str::as_str), self.item),
        }
    }
}

impl Checker<'_> {
    pub(super) fn iterable(&mut self, written: &syntax::Expr, untyped: UntypedRange) -> Expr {
        let range = self.expression(written);
        match &range.ty {
            _ if range.is_invalid() => range.typed(Ty::Never),
            Ty::List(_) | Ty::Map(_) | Ty::Record(_) | Ty::Never => range,
            Ty::Struct(open) if open.keeps_unknown_fields => range.typed(Ty::map(Ty::Any)),
            Ty::Any => match untyped {
                UntypedRange::List => self.expect(range, &Ty::list(Ty::Any)),
                UntypedRange::Map => self.expect(range, &Ty::map(Ty::Any)),
                UntypedRange::ItemsOrKeys => {
                    let span = range.span();
                    let has_rounds = range.has_any_type(&[Ty::list(Ty::Any), Ty::map(Ty::Any)]);
                    range.guarded(has_rounds).typed(Ty::list(Ty::Any)).at(span)
                }
            },
            other => {
                let message = format!("cannot loop over {other}");
                self.refuse(
                    Code::WrongType,
                    range.span(),
                    message,
                    "only lists and maps have items",
                )
            }
        }
    }

    pub(super) fn bind_loop(&mut self, range: &Expr, names: LoopNames<'_>) -> LoopVariables {
        let variables = names.variables_over(range);
        self.bind_round(range, names, variables.key.expr(), variables.item.expr());
        variables
    }

    fn bind_round(&mut self, range: &Expr, names: LoopNames<'_>, key: Expr, item: Expr) {
        let [key, item] = match range.ty {
            Ty::Never => [Expr::invalid(), Expr::invalid()],
            _ => [key, item],
        };
        match names.key {
            Some(key_name) => {
                self.needs_order(range);
                self.bind_name(key_name, key);
                self.bind_name(names.item, item);
            }
            None if range.ty.is_map() => self.bind_name(names.item, key),
            None => self.bind_name(names.item, item),
        }
    }

    pub(super) fn for_loop(
        &mut self,
        written: &ForLoop<'_>,
        range: &syntax::Expr,
    ) -> Vec<Statement> {
        let statements = written.body.iter();
        let inside = statements.flat_map(syntax::Statement::expressions);
        let untyped = if written
            .names
            .ask_for_map(range, inside.chain(written.filter))
        {
            UntypedRange::Map
        } else if self.is_validating() {
            UntypedRange::ItemsOrKeys
        } else {
            UntypedRange::List
        };
        let range = self.iterable(range, untyped);
        // A `require` has no place to write to, and stays one validation if its loop stays.
        let writes = !self.is_validating();
        if let Some(lists) = range.container_lists().filter(|_| writes) {
            return self.over_container_lists(written, &lists);
        }
        if let (Ty::Record(_), Some(members @ [_, ..])) = (&range.ty, range.as_record()) {
            return self.over_members(written, &range, members);
        }
        if let Some(items) = range.as_list()
            && writes
            && (1..=MAX_UNROLLED_ITEMS).contains(&items.len())
            && range.constant().is_some()
        {
            let rounds = (0..).zip(items);
            return rounds
                .flat_map(|(index, item)| {
                    self.round(written, &range, Expr::int(index), item.clone())
                })
                .collect();
        }
        self.plain_loop(written, range)
    }

    fn plain_loop(&mut self, written: &ForLoop<'_>, mut range: Expr) -> Vec<Statement> {
        // Lowering may go over the range several times, and a name lets those share it.
        if !matches!(range.kind, ExprKind::Named(_)) && range.field_schema().is_none() {
            let provenance = range.provenance.clone();
            range = range
                .named(&format!("{}List", written.names.item))
                .written_at(provenance);
        }
        let variables = written.names.variables_over(&range);
        let mut body = self.round(written, &range, variables.key.expr(), variables.item.expr());
        let has_no_rounds = matches!(variables.item.ty, Ty::Never) && !range.is_invalid();
        if has_no_rounds {
            body = made_valid(body, &variables);
        }
        vec![
            written
                .site
                .statement(StatementKind::For { variables, body }),
        ]
    }

    /// A loop for each list, with indexes that count on as if the lists were one.
    fn over_container_lists(&mut self, written: &ForLoop<'_>, lists: &[&Expr]) -> Vec<Statement> {
        let mut loops = Vec::new();
        for (position, list) in lists.iter().enumerate() {
            let variables = written.names.variables_over(list);
            let index = lists
                .iter()
                .take(position)
                .fold(variables.key.expr(), |index, earlier| {
                    Expr::binary(Operator::Add, index, earlier.or_empty().length(), Ty::Int)
                });
            let body = self.round(written, list, index, variables.item.expr());
            loops.push(
                written
                    .site
                    .statement(StatementKind::For { variables, body }),
            );
        }
        loops
    }

    /// A round for each member of a literal, unless that member is absent.
    fn over_members(
        &mut self,
        written: &ForLoop<'_>,
        range: &Expr,
        members: &[RecordMember],
    ) -> Vec<Statement> {
        let rounds = members.iter().map(|RecordMember { key, value, .. }| {
            let body = self.round(written, range, key.clone(), value.clone());
            written.site.under(value.presence(), body)
        });
        rounds.collect()
    }

    /// The filter and the body, with the loop's names bound to these values.
    fn round(
        &mut self,
        written: &ForLoop<'_>,
        range: &Expr,
        key: Expr,
        item: Expr,
    ) -> Vec<Statement> {
        self.scoped(|this| {
            this.bind_round(range, written.names, key, item);
            let filter = written.filter.map(|filter| this.condition(filter));
            let outer = this.rounds.len();
            for name in written.names.key.into_iter().chain([written.names.item]) {
                if let Some(value) = this.local(name).cloned() {
                    this.rounds.bind(name, value);
                }
            }
            let body = this.block(written.body);
            this.rounds.truncate(outer);
            match filter {
                Some(test) => vec![written.site.under(test, body)],
                None => body,
            }
        })
    }
}
