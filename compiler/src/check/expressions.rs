//! Checks an expression by its form, and literals and conditionals in full.

use super::Checker;
use super::coercions::amounts::{harmonised, printed};
use super::library::Callee;
use crate::diagnostic::Code;
use crate::ir::{self, Expr, Extent, Function, Literal, Ty};
use crate::syntax::{self, ExprKind};

/// No expression of this many nodes fits in the 100,000 characters that the server accepts.
const MAX_SIZE: usize = 30_000;
/// Later stages recurse over an expression, and a chain of `let`s can make one of any depth.
const MAX_LEVELS: usize = 4000;

impl Checker<'_> {
    pub(super) fn expression(&mut self, written: &syntax::Expr) -> Expr {
        let span = written.span;
        if !self.step(span) {
            return Expr::invalid();
        }
        self.depth += 1;
        let checked = self.by_form(written);
        self.depth -= 1;
        if checked.size > MAX_SIZE || checked.depth > MAX_LEVELS {
            let message = format!(
                "written out in full, this expression has more than the limit of {MAX_SIZE} parts \
                 or {MAX_LEVELS} levels"
            );
            let help = "each use of a function or `let` is a copy; use fewer";
            return self.refuse(Code::LimitExceeded, span, message, help);
        }
        checked.written_at(self.provenance(span))
    }

    pub(super) fn expressions<'e>(
        &mut self,
        written: impl IntoIterator<Item = &'e syntax::Expr>,
    ) -> Vec<Expr> {
        written
            .into_iter()
            .map(|each| self.expression(each))
            .collect()
    }

    /// Checks all of them, and gives none if any is invalid.
    pub(super) fn valid<const N: usize>(
        &mut self,
        written: [&syntax::Expr; N],
    ) -> Option<[Expr; N]> {
        let checked = written.map(|each| self.expression(each));
        (!checked.iter().any(Expr::is_invalid)).then_some(checked)
    }

    /// A bool that is never absent. After a mistake it is no constant, so no branch is skipped.
    pub(super) fn condition(&mut self, written: &syntax::Expr) -> Expr {
        let mut test = self.expression(written);
        test = self.expect(test, &Ty::Bool);
        if test.is_invalid() {
            test = test.typed(Ty::Bool);
        }
        test.holds().written_at(self.provenance(written.span))
    }

    fn by_form(&mut self, written: &syntax::Expr) -> Expr {
        let span = written.span;
        match &written.kind {
            ExprKind::Literal(value) => match Literal::from_val(value) {
                Some(literal) => Expr::literal(literal),
                None => self.refuse(
                    Code::BadValue,
                    span,
                    "this number is too large",
                    "write a smaller one",
                ),
            },
            ExprKind::Name(name) => self.name(name, span),
            ExprKind::Format(pieces) => self.interpolation(pieces),
            ExprKind::List(items) => self.list(items),
            ExprKind::Record(members) => self.record(members),
            ExprKind::Field { owner, name } => {
                let owner = self.expression(owner);
                self.field(&owner, &name.text, name.span)
            }
            ExprKind::Index { owner, key } => match self.valid([owner, key]) {
                Some([owner, key]) => self.index(&owner, &key),
                None => Expr::invalid(),
            },
            ExprKind::Call {
                target,
                name,
                arguments,
            } => self.call(target.as_deref(), name, arguments),
            ExprKind::Not(operand) => self.condition(operand).not(),
            ExprKind::Negate(operand) => match self.valid([operand]) {
                Some(operand) => self.library_call(Callee::Negate, operand.into(), span),
                None => Expr::invalid(),
            },
            ExprKind::Binary {
                op,
                op_span,
                left,
                right,
            } => self.binary(*op, *op_span, left, right),
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                let test = self.condition(test);
                let Some([then, otherwise]) = self.valid([then, otherwise]) else {
                    return Expr::invalid();
                };
                self.alternatives(&then, &otherwise, |then, otherwise| {
                    Expr::choose(test, then, otherwise)
                })
            }
        }
    }

    /// Refuses a list whose order is random where the order shows in the result.
    pub(super) fn needs_order(&mut self, list: &Expr) {
        if list.is_in_map_order {
            let message = "the result depends on the order of a map's keys";
            let help = "the server walks a map in random order; use `all`, `exists`, `in`, `size` \
                        or `min`, or loop over a list of the keys";
            self.refuse(Code::MapOrder, list.span(), message, help);
        }
    }

    fn list(&mut self, written: &[syntax::Expr]) -> Expr {
        let mut items = self.expressions(written);
        if items.iter().any(Expr::is_invalid) {
            return Expr::invalid();
        }
        for item in &items {
            self.needs_order(item);
        }
        harmonised(&mut items);
        Expr::list(items)
    }

    fn record(&mut self, written: &[(syntax::Expr, syntax::Expr)]) -> Expr {
        let mut members: Vec<(Expr, Expr)> = Vec::new();
        for (key, value) in written {
            let key = self.expression(key);
            let value = printed(&self.expression(value));
            let key = self.expect(key, &Ty::String);
            self.needs_order(&value);
            if !key.is_invalid() && members.iter().any(|(earlier, _)| *earlier == key) {
                self.refuse(
                    Code::DuplicateName,
                    key.span(),
                    "this key is given twice",
                    "remove one of them",
                );
            }
            members.push((key, value));
        }
        if members.iter().any(|(key, _)| key.is_invalid()) {
            return Expr::invalid();
        }
        Expr::record(members)
    }

    fn interpolation(&mut self, written: &[syntax::Expr]) -> Expr {
        let pieces = self.expressions(written);
        if pieces.iter().any(Expr::is_invalid) {
            return Expr::invalid();
        }
        let texts: Vec<Expr> = pieces
            .into_iter()
            .map(|piece| self.interpolated(piece))
            .collect();
        if texts.iter().any(Expr::is_invalid) {
            return Expr::invalid();
        }
        Expr::concat(texts, Ty::String)
    }

    pub(super) fn interpolated(&mut self, piece: Expr) -> Expr {
        match piece.ty {
            Ty::Double if is_left_to_server(&piece) => {
                Expr::call(Function::DECIMAL_TEXT, vec![piece], Ty::String)
            }
            Ty::Double => match piece.as_literal() {
                Some(Literal::Double(number)) if (1e6..1e18).contains(&number.abs()) => {
                    Expr::text(&number.to_string())
                }
                _ => piece.stringified(),
            },
            Ty::Int | Ty::Bool | Ty::IntOrString => piece.stringified(),
            Ty::Any => {
                let is_scalar = piece.has_any_type(&[Ty::String, Ty::Int, Ty::Bool, Ty::Double]);
                piece.stringified().guarded(is_scalar)
            }
            _ => self.expect(piece, &Ty::String),
        }
    }
}

/// Anything else may yet fold to a constant, which a call of the compiler's own would prevent.
fn is_left_to_server(number: &Expr) -> bool {
    !number.reads(Extent::Value).is_empty()
        || number.any(&mut |part| {
            matches!(part.kind, ir::ExprKind::Call { function, .. } if function.is_own())
        })
}
