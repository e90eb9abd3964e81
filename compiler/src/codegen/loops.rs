//! Loops to CEL's macros, and what the oldest release has no macro for.

use super::Generated;
use super::expressions::{Generator, Local};
use super::patch_values::as_unwrapped;
use super::reflected::Reflected;
use super::scope::unique_name;
use super::tree::{Cel, is_open, settled};
use crate::cel::Type;
use crate::ir::{Expr, Facts, Function, Loop, LoopKind, LoopVariables, Ty, Variable};

/// A loop apart from its body, which may be an expression or a part of a patch.
pub(super) struct LoopHead<'e> {
    pub(super) kind: LoopKind,
    /// With a range that is never absent.
    pub(super) variables: &'e LoopVariables,
    pub(super) filter: &'e Expr,
    pub(super) result: LoopResult<'e>,
}

/// What the rounds give, which decides whether the range has to be plain.
#[derive(Clone, Copy)]
pub(super) enum LoopResult<'e> {
    /// Values that may stay reflected.
    Values,
    /// The values of this expression, for a patch.
    PlainValues(&'e Expr),
    Operations,
}

/// A range, with the types that the server's checker gives the variables of a macro over it.
struct TypedRange {
    cel: Cel,
    key: Type,
    item: Type,
}

impl TypedRange {
    fn new(cel: Cel, variables: &LoopVariables) -> Self {
        let (key, item) = match settled(&cel.ty) {
            _ if is_open(&cel.ty) => return Self::untyped(cel),
            Type::List(item) if variables.is_over_list() => (Type::Int, Type::clone(&item)),
            Type::Map(key, item) if !variables.is_over_list() => {
                (Type::clone(&key), Type::clone(&item))
            }
            _ => return Self::untyped(cel),
        };
        Self { cel, key, item }
    }

    fn untyped(cel: Cel) -> Self {
        Self {
            cel: cel.dynamic(),
            key: Type::Dyn,
            item: Type::Dyn,
        }
    }
}

impl Generator<'_> {
    pub(super) fn comprehension(
        &mut self,
        Loop {
            kind,
            variables,
            filter,
            body,
        }: &Loop,
        facts: &Facts,
    ) -> Generated {
        let head = LoopHead {
            kind: *kind,
            variables,
            filter,
            result: as_unwrapped(body).map_or(LoopResult::Values, LoopResult::PlainValues),
        };
        self.macro_call(
            &head,
            |variable| body.mentions(variable),
            |this, facts| this.value(body, facts),
            facts,
        )
    }

    pub(super) fn macro_call(
        &mut self,
        head: &LoopHead<'_>,
        body_mentions: impl Fn(&Variable) -> bool,
        body: impl FnOnce(&mut Self, &Facts) -> Generated,
        facts: &Facts,
    ) -> Generated {
        let LoopHead {
            kind,
            variables,
            filter,
            ..
        } = *head;
        let (range, reflected) = if self.needs_plain_range(head, &body_mentions) {
            (self.plain_value(&variables.range, facts)?, None)
        } else {
            let range = &variables.range;
            (self.value(range, facts)?, self.reflected(range))
        };
        if range.is_empty_list() && kind != LoopKind::MergedMap {
            return self.value(&kind.without_rounds(), facts);
        }
        let range = TypedRange::new(range, variables);
        // With one variable, a macro goes over a list's items or a map's keys.
        let (usual, usual_type, other) = if variables.is_over_list() {
            (&variables.item, &range.item, &variables.key)
        } else {
            (&variables.key, &range.key, &variables.item)
        };
        let needs_both = matches!(kind, LoopKind::Map | LoopKind::MergedMap)
            || filter.mentions(other)
            || body_mentions(other);
        let outer = self.locals.len();
        let names = if needs_both {
            vec![
                self.declare(&variables.key, &range.key, reflected),
                self.declare(&variables.item, &range.item, reflected),
            ]
        } else {
            vec![self.declare(usual, usual_type, reflected)]
        };
        let inside = facts.in_round(variables);
        let test = self.value(filter, &inside)?;
        let result = if test.is_false() {
            None
        } else {
            Some(body(self, &inside.given(filter))?)
        };
        self.locals.truncate(outer);
        match result {
            Some(result) => Ok(shortest_macro(head, range, names, test, result)),
            None => self.value(&kind.without_rounds(), facts),
        }
    }

    fn needs_plain_range(
        &self,
        head: &LoopHead<'_>,
        body_mentions: impl Fn(&Variable) -> bool,
    ) -> bool {
        let LoopVariables { range, item, .. } = head.variables;
        let depth = self.reflected(range).map(|reflected| reflected.depth);
        match (head.result, depth) {
            (LoopResult::Values, _) | (_, None) => false,
            // One copy of the range costs less than one for each item.
            (LoopResult::PlainValues(body), Some(0)) => self.is_plain_but_for(item, body),
            // An item that was built around reflected parts cannot be made plain later.
            (_, Some(depth)) => depth > 1 && body_mentions(item),
        }
    }

    fn declare(&mut self, variable: &Variable, ty: &Type, range: Option<Reflected>) -> Cel {
        let name = unique_name(&variable.name, |name| {
            self.locals.iter().any(|local| local.cel.is_word(name))
        });
        let name = Cel::word(name, ty.clone());
        self.locals.push(Local {
            variable: variable.clone(),
            cel: name.clone(),
            reflected: range.and_then(|range| range.member(&variable.ty)),
        });
        name
    }

    /// `[value].map(variable, body)[0]`, since Kubernetes has no `cel.bind`.
    pub(super) fn bind(
        &mut self,
        variable: &Variable,
        value: &Expr,
        body: &Expr,
        facts: &Facts,
    ) -> Generated {
        let once = LoopVariables {
            range: Expr::list(vec![value.clone()]),
            key: Variable::new("i", Ty::Int),
            item: variable.clone(),
        };
        self.value(
            &once.map(body.clone()).known(Expr::int(0), body.ty.clone()),
            facts,
        )
    }

    /// The items of a list of lists.
    pub(super) fn flatten(&mut self, rows: Cel, facts: &Facts) -> Generated {
        // Rows that turn out to be empty have no item type, and would make a whole patch `dyn`.
        if rows.is_empty_list() || rows.maps_to_empty_lists() {
            return Ok(Cel::list(Vec::new()));
        }
        let stand_in = Variable::new("rows", Ty::list(Ty::list(Ty::Any)));
        self.locals.push(Local {
            variable: stand_in.clone(),
            cel: rows,
            // The items are only moved.
            reflected: None,
        });
        let items = self.value(&stand_in.expr().bind("rows", items_by_position), facts);
        self.locals.pop();
        items
    }
}

fn shortest_macro(
    head: &LoopHead<'_>,
    range: TypedRange,
    names: Vec<Cel>,
    test: Cel,
    result: Cel,
) -> Cel {
    let has_both = names.len() == 2;
    let keeps_items = names == [result.clone()];
    let (name, ty) = match head.kind {
        LoopKind::All if result.is_true() => return result,
        LoopKind::Exists if result.is_false() => return result,
        LoopKind::All => ("all", Type::Bool),
        LoopKind::Exists => ("exists", Type::Bool),
        LoopKind::ExistsOne if has_both => ("existsOne", Type::Bool),
        LoopKind::ExistsOne => ("exists_one", Type::Bool),
        LoopKind::List if keeps_items && test.is_true() && head.variables.is_over_list() => {
            return range.cel;
        }
        LoopKind::List if keeps_items && !test.is_true() => {
            return Cel::comprehension(
                range.cel,
                "filter",
                names,
                vec![test],
                Type::list(result.ty),
            );
        }
        LoopKind::List if has_both => ("transformList", Type::list(result.ty.clone())),
        LoopKind::List => ("map", Type::list(result.ty.clone())),
        LoopKind::Map => ("transformMap", Type::map(range.key, result.ty.clone())),
        LoopKind::MergedMap if result.ty == Type::Dyn => {
            ("transformMapEntry", Type::map(Type::Dyn, Type::Dyn))
        }
        LoopKind::MergedMap => ("transformMapEntry", result.ty.clone()),
    };
    let arguments = if test.is_true() {
        vec![result]
    } else {
        vec![test, result]
    };
    Cel::comprehension(range.cel, name, names, arguments, ty)
}

/// Kubernetes 1.34 has no `flatten`, but strings can be joined and split. So the positions travel
/// through one, as `"0,0;0,1;2,0;"`, and each is then looked up.
fn items_by_position(rows: &Expr) -> Expr {
    let row = LoopVariables::of_values(rows, "i", "row");
    let cell = LoopVariables::of_values(&row.item.expr(), "j", "cell");
    let position = Expr::concat(
        [
            row.key.expr().stringified(),
            Expr::text(","),
            cell.key.expr().stringified(),
            Expr::text(";"),
        ],
        Ty::String,
    );
    let all_positions = joined(&row.map(joined(&cell.map(position))));
    let each = LoopVariables::of_values(&split(&all_positions, ";"), "n", "at");
    let at = each.item.expr();
    let [i, j] = [0, 1].map(|part| {
        let digits = split(&at, ",").known(Expr::int(part), Ty::String);
        Expr::call(Function::INT, vec![digits], Ty::Int)
    });
    each.collect(
        at.equals(&Expr::text("")).not(),
        rows.known(i, Ty::list(Ty::Any)).known(j, Ty::Any),
    )
}

fn joined(texts: &Expr) -> Expr {
    texts.method(Function::JOIN, Vec::new(), Ty::String)
}

fn split(text: &Expr, separator: &str) -> Expr {
    text.method(
        Function::SPLIT,
        vec![Expr::text(separator)],
        Ty::list(Ty::String),
    )
}
