//! Loops over lists and maps, in expressions and around statements.

use super::{Expr, ExprKind, Function, Literal, Operator, Ty, Variable};

/// A macro such as `all` or `map`. Its range is never absent, nor its body where the filter holds.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub(crate) kind: LoopKind,
    pub(crate) variables: LoopVariables,
    pub(crate) filter: Expr,
    pub(crate) body: Expr,
}

/// What a loop makes of the values of its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum LoopKind {
    All,
    Exists,
    ExistsOne,
    List,
    /// A map with the range's keys.
    Map,
    /// One map with the entries of all.
    MergedMap,
}

impl LoopKind {
    /// What a loop with no rounds gives.
    pub(crate) fn without_rounds(self) -> Expr {
        match self {
            Self::All => Expr::truth(true),
            Self::Exists | Self::ExistsOne => Expr::truth(false),
            Self::List => Expr::list(Vec::new()),
            Self::Map | Self::MergedMap => Expr::record(Vec::new()),
        }
    }
}

/// A list or map, and the variables for its index or key and for its item.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LoopVariables {
    /// Where it is absent, there are no rounds.
    pub(crate) range: Expr,
    pub(crate) key: Variable,
    pub(crate) item: Variable,
}

impl LoopVariables {
    pub(crate) fn new(range: &Expr, key_name: Option<&str>, item_name: &str) -> Self {
        let key = match range.ty {
            Ty::List(_) => Variable::new(key_name.unwrap_or("i"), Ty::Int),
            _ => Variable::new(key_name.unwrap_or("key"), Ty::String),
        };
        Self {
            range: range.clone(),
            item: Variable::item(item_name, range, &key),
            key,
        }
    }

    /// Over a list that the compiler built, which holds no null.
    pub(crate) fn of_values(range: &Expr, key_name: &str, item_name: &str) -> Self {
        Self {
            range: range.clone(),
            key: Variable::new(key_name, Ty::Int),
            item: Variable::new(item_name, range.ty.element().unwrap_or(Ty::Any)),
        }
    }

    /// New variables like these, for another range of the same type.
    pub(crate) fn moved_to(&self, range: Expr) -> Self {
        let key = self.key.renamed();
        Self {
            item: self.item.moved_to(&range, &key),
            key,
            range,
        }
    }

    pub(crate) fn is_over_list(&self) -> bool {
        matches!(self.key.ty, Ty::Int)
    }

    /// Whether the server picks the order of the rounds at random.
    pub(crate) fn is_unordered(&self) -> bool {
        self.range.is_in_map_order || self.range.ty.is_map()
    }

    pub(crate) fn are_used_by(&self, expr: &Expr) -> bool {
        expr.mentions(&self.key) || expr.mentions(&self.item)
    }

    /// Whether each round gives `key` another value, if the loop's keys all start with `prefix`.
    pub(super) fn distinguishes(&self, key: &Expr, prefix: &str) -> bool {
        let bare = key.bare();
        if let ExprKind::Guarded { value, .. } = &bare.kind {
            return self.distinguishes(value, prefix);
        }
        if self.drops_only(bare, prefix) {
            return true;
        }
        let keeps_values_apart = match &bare.kind {
            ExprKind::Concat { .. } => true,
            ExprKind::Binary { op, .. } => *op == Operator::Add,
            ExprKind::Call { function, .. } => *function == Function::STRING,
            _ => false,
        };
        if keeps_values_apart {
            let mut computed = bare
                .kind
                .children()
                .filter(|piece| piece.as_literal().is_none());
            return computed
                .next()
                .is_some_and(|piece| self.distinguishes(piece, prefix))
                && computed.next().is_none();
        }
        key.is_variable(&self.key) || (key.is_variable(&self.item) && self.is_over_keys_of_map())
    }

    /// Whether `key` is the loop's key with nothing but a part of `prefix` cut off or replaced.
    fn drops_only(&self, key: &Expr, prefix: &str) -> bool {
        let ExprKind::Call {
            function,
            arguments,
            ..
        } = &key.kind
        else {
            return false;
        };
        let Some((text, rest)) = arguments.split_first() else {
            return false;
        };
        let constants: Option<Vec<&Literal>> = rest.iter().map(Expr::as_literal).collect();
        text.is_variable(&self.key)
            && match (function.name(), constants.as_deref()) {
                ("substring", Some([Literal::Int(start)])) => {
                    usize::try_from(*start).is_ok_and(|start| start <= prefix.chars().count())
                }
                ("replace", Some([Literal::String(old), _, Literal::Int(1)])) => {
                    prefix.contains(old.as_str())
                }
                _ => false,
            }
    }

    fn is_over_keys_of_map(&self) -> bool {
        match &self.range.bare().kind {
            ExprKind::Loop(Loop {
                variables, body, ..
            }) => variables.range.ty.is_map() && body.is_variable(&variables.key),
            _ => false,
        }
    }

    /// Whether the place is this loop's item, or inside it.
    pub(crate) fn leads_to(&self, place: &Expr) -> bool {
        place.lineage().into_iter().any(|step| self.has_item(step))
    }

    /// Whether `expr` is the range's member under this loop's key, however it is written.
    pub(crate) fn has_item(&self, expr: &Expr) -> bool {
        expr.parent()
            .is_some_and(|(owner, key)| key.is_variable(&self.key) && *owner == self.range)
    }

    /// A round in which the body is absent is left out.
    pub(crate) fn build(&self, kind: LoopKind, filter: Expr, body: Expr) -> Expr {
        let ty = match kind {
            LoopKind::Exists if body.is_false() => return body,
            LoopKind::All if body.is_true() => return body,
            LoopKind::All | LoopKind::Exists | LoopKind::ExistsOne => Ty::Bool,
            LoopKind::List => Ty::list(body.ty.clone()),
            LoopKind::Map => Ty::map(body.ty.clone()),
            LoopKind::MergedMap => body.ty.clone(),
        };
        let looped = Loop {
            kind,
            variables: self.or_empty(),
            filter: Expr::all([filter, body.presence()]),
            body,
        };
        Expr::new(ExprKind::Loop(looped), ty)
    }

    /// With a range that is never absent.
    pub(crate) fn or_empty(&self) -> Self {
        Self {
            range: self.range.or_empty(),
            ..self.clone()
        }
    }

    pub(crate) fn all(&self, test: Expr) -> Expr {
        self.build(LoopKind::All, Expr::truth(true), test)
    }

    pub(crate) fn exists(&self, test: Expr) -> Expr {
        self.build(LoopKind::Exists, Expr::truth(true), test)
    }

    pub(crate) fn collect(&self, filter: Expr, body: Expr) -> Expr {
        self.build(LoopKind::List, filter, body)
    }

    pub(crate) fn map(&self, body: Expr) -> Expr {
        self.collect(Expr::truth(true), body)
    }
}
