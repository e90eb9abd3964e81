//! Checks `all`, `map` and the other macros, and works them out over constant lists.

use super::Checker;
use super::coercions::amounts::printed;
use super::loops::{LoopNames, UntypedRange};
use crate::diagnostic::{Code, Span};
use crate::ir::{Expr, ExprKind, LogicOp, Loop, LoopKind, Substitutions, Ty};
use crate::object::Str;
use crate::syntax::{self, Name};

pub(crate) const ONE_VARIABLE_MACROS: [&str; 6] =
    ["all", "exists", "exists_one", "existsOne", "map", "filter"];
/// Rounds times nodes, beyond which a macro is left for the server to run.
const MAX_FOLDING_WORK: usize = 100_000;

/// A macro's arguments by their roles.
struct MacroCall<'s> {
    kind: LoopKind,
    key: Option<&'s syntax::Expr>,
    item: &'s syntax::Expr,
    filter: Option<&'s syntax::Expr>,
    body: &'s syntax::Expr,
}

impl<'s> MacroCall<'s> {
    fn read(name: &str, arguments: &'s [syntax::Expr]) -> Option<Self> {
        let kind = match name {
            "all" => LoopKind::All,
            "exists" => LoopKind::Exists,
            "exists_one" | "existsOne" => LoopKind::ExistsOne,
            "filter" | "map" | "transformList" => LoopKind::List,
            "transformMap" => LoopKind::Map,
            _ => return None,
        };
        let is_quantifier = !matches!(kind, LoopKind::List | LoopKind::Map);
        let is_transform = matches!(name, "transformList" | "transformMap");
        let (key, item, filter, body) = match arguments {
            [item, test] if name == "filter" => (None, item, Some(test), item),
            [item, body] if !is_transform => (None, item, None, body),
            [item, filter, body] if name == "map" => (None, item, Some(filter), body),
            [key, item, body] if is_quantifier || is_transform => (Some(key), item, None, body),
            [key, item, filter, body] if is_transform => (Some(key), item, Some(filter), body),
            _ => return None,
        };
        Some(Self {
            kind,
            key,
            item,
            filter,
            body,
        })
    }

    /// None if something other than a name stands for a variable.
    fn names(&self) -> Option<LoopNames<'s>> {
        let key = match self.key {
            Some(key) => Some(as_name(key)?),
            None => None,
        };
        Some(LoopNames {
            key,
            item: as_name(self.item)?,
        })
    }
}

fn as_name(written: &syntax::Expr) -> Option<&Str> {
    match &written.kind {
        syntax::ExprKind::Name(name) => Some(name),
        _ => None,
    }
}

impl Checker<'_> {
    pub(super) fn comprehension(
        &mut self,
        range: &syntax::Expr,
        name: &Name,
        arguments: &[syntax::Expr],
    ) -> Expr {
        let call = MacroCall::read(&name.text, arguments);
        let Some((names, call)) = call.and_then(|call| Some((call.names()?, call))) else {
            let message = format!("`{}` cannot be called like this", name.text);
            let help = "write `list.all(item, test)`, and likewise `exists`, `filter` and `map`";
            return self.refuse(Code::BadCall, name.span, message, help);
        };
        let untyped = match call.kind {
            _ if names.ask_for_map(range, arguments) => UntypedRange::Map,
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => UntypedRange::ItemsOrKeys,
            LoopKind::List | LoopKind::Map | LoopKind::MergedMap => UntypedRange::List,
        };
        let range = self.iterable(range, untyped);
        if call.kind == LoopKind::Map && range.ty.is_list() {
            let help = "the keys of a map are strings here";
            return self.refuse(
                Code::WrongType,
                range.span(),
                "`transformMap` needs a map",
                help,
            );
        }
        let (variables, filter, body) = self.scoped(|this| {
            let variables = this.bind_loop(&range, names);
            let filter = call.filter.map_or(Expr::truth(true), |filter| {
                located(&this.condition(filter), filter.span)
            });
            let body = match call.kind {
                LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => this.condition(call.body),
                LoopKind::List => this.expression(call.body),
                LoopKind::Map | LoopKind::MergedMap => printed(&this.expression(call.body)),
            };
            (variables, filter, body)
        });
        self.needs_order(&body);
        let has_no_rounds = matches!(variables.item.ty, Ty::Never);
        if range.is_invalid() {
            Expr::invalid()
        } else if has_no_rounds && (filter.contains_invalid() || body.contains_invalid()) {
            call.kind.without_rounds()
        } else if body.is_invalid() {
            Expr::invalid()
        } else {
            let looped = variables.build(call.kind, filter, body);
            folded(&looped).unwrap_or(looped)
        }
    }
}

/// Gives each part of a filter a span. That tells it from the tests that are added to it for an
/// absent result, of which one `has` may stand for several.
fn located(filter: &Expr, span: Span) -> Expr {
    match &filter.kind {
        ExprKind::Logic {
            op: LogicOp::And, ..
        } => filter.with_kind(filter.kind.map_children(|part| located(part, span))),
        _ if filter.span().is_unset() => filter.clone().at(span),
        _ => filter.clone(),
    }
}

/// The result of a `map` or `filter` over a constant list, if that is constant too.
fn folded(looped: &Expr) -> Option<Expr> {
    let ExprKind::Loop(Loop {
        kind: LoopKind::List,
        variables,
        filter,
        body,
    }) = &looped.kind
    else {
        return None;
    };
    let range = variables.range.constant()?;
    if range.as_map().is_some() || range.items().len() * looped.size >= MAX_FOLDING_WORK {
        return None;
    }
    let mut results = Vec::new();
    for (index, item) in (0..).zip(range.items()) {
        let mut round = Substitutions::default();
        round.insert(&variables.key, Expr::int(index));
        round.insert(&variables.item, Expr::of(item));
        if refolded(&filter.substituted(&round)).as_bool()? {
            let result = refolded(&body.substituted(&round));
            result.constant()?;
            results.push(result.at(looped.span()));
        }
    }
    Some(Expr::list(results).typed(looped.ty.clone()))
}

/// Folds again what a substitution has made constant.
fn refolded(expr: &Expr) -> Expr {
    let ty = expr.ty.clone();
    match expr.kind.map_children(refolded) {
        ExprKind::Concat { pieces } => Expr::concat(pieces, ty),
        ExprKind::Call {
            function,
            style,
            arguments,
        } => Expr::apply(function, style, arguments, ty),
        ExprKind::Binary { op, left, right } => Expr::binary(op, left, right, ty),
        ExprKind::Negate { operand } => Expr::negate(operand, ty),
        ExprKind::Equal { left, right } => left.equals(&right),
        ExprKind::Not { operand } => operand.not(),
        ExprKind::Logic { op, operands } => Expr::logic(op, operands),
        other => expr.with_kind(other),
    }
}
