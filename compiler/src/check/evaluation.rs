//! Works out an expression that reads nothing of the request, where a clause or a test needs its
//! value now.

use crate::cel::{Val, json_value};
use crate::ir::{AbsentItems, Expr, ExprKind, Function, LogicOp, Loop, LoopKind, VariableId};
use crate::kubernetes::Release;
use crate::object::{Map, Value};

/// Nodes and copied items. Nested macros multiply the work.
const MAX_STEPS: usize = 2_000_000;

impl Expr {
    /// None if it is absent, or no constant.
    pub(super) fn worked_out(&self) -> Option<Value> {
        let mut evaluation = Evaluation {
            bound: Vec::new(),
            steps_left: MAX_STEPS,
        };
        let value = self.constant().or_else(|| evaluation.value(self));
        value.filter(|value| !value.is_null())
    }
}

struct Evaluation {
    bound: Vec<(VariableId, Value)>,
    steps_left: usize,
}

impl Evaluation {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.steps_left = self.steps_left.checked_sub(steps)?;
        Some(())
    }

    /// Null stands for absent.
    fn value(&mut self, expr: &Expr) -> Option<Value> {
        self.spend(1)?;
        Some(match &expr.bare().kind {
            ExprKind::Literal(literal) => literal.to_value()?,
            ExprKind::Absent => Value::Null,
            ExprKind::Variable(variable) => {
                let mut bound = self.bound.iter();
                bound.rfind(|(id, _)| *id == variable.id)?.1.clone()
            }
            ExprKind::Let {
                variable,
                value,
                body,
            } => {
                let value = self.value(value)?;
                self.bound.push((variable.id, value));
                let result = self.value(body);
                self.bound.pop();
                result?
            }
            ExprKind::Member { owner, key, .. } => member(&self.value(owner)?, &self.value(key)?),
            ExprKind::Present { path } => (!self.value(path)?.is_null()).into(),
            ExprKind::Guarded { test, value } if self.holds(test)? => self.value(value)?,
            ExprKind::Guarded { .. } => Value::Null,
            ExprKind::Coalesce { value, fallback } => match self.value(value)? {
                Value::Null => self.value(fallback)?,
                found => found,
            },
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => {
                let taken = if self.holds(test)? { then } else { otherwise };
                self.value(taken)?
            }
            ExprKind::Not { operand } => (!self.holds(operand)?).into(),
            ExprKind::Logic { op, operands } => self.logic(*op, operands)?.into(),
            ExprKind::Equal { left, right } => {
                let [left, right] = [self.value(left)?, self.value(right)?];
                (Val::from(&left).equals(&Val::from(&right)) == Some(true)).into()
            }
            ExprKind::Call {
                function,
                arguments,
                ..
            } => self.call(*function, arguments)?,
            ExprKind::Binary { op, left, right } => self.call(op.function(), [left, right])?,
            ExprKind::Negate { operand } => self.call(Function::NEGATE, [operand])?,
            ExprKind::Concat { pieces } => self.joined(pieces, expr.ty.is_list())?,
            ExprKind::Flatten { rows } => {
                let rows = self.value(rows)?;
                let items = rows.items().iter().flat_map(Value::items);
                items.cloned().collect()
            }
            ExprKind::List {
                items,
                absent_items,
            } => {
                let items = self.values(items)?;
                if *absent_items == AbsentItems::MakeListAbsent && items.contains(&Value::Null) {
                    return Some(Value::Null);
                }
                items.into_iter().filter(|item| !item.is_null()).collect()
            }
            ExprKind::Record { members } => {
                let mut record = Value::Map(Map::default());
                for each in members {
                    match (self.value(&each.key)?, self.value(&each.value)?) {
                        (_, Value::Null) if each.required => return Some(Value::Null),
                        (Value::Null, _) | (_, Value::Null) => {}
                        (key, value) => *record.entry(key.as_str()?) = value,
                    }
                }
                record
            }
            ExprKind::Loop(looped) => self.comprehension(looped)?,
            ExprKind::Invalid
            | ExprKind::Root { .. }
            | ExprKind::Named(_)
            | ExprKind::OrZero { .. }
            | ExprKind::PodTemplate { .. } => return None,
        })
    }

    fn values<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<Value>> {
        all.into_iter().map(|each| self.value(each)).collect()
    }

    fn holds(&mut self, test: &Expr) -> Option<bool> {
        self.value(test).map(|value| value.is_true())
    }

    fn logic(&mut self, op: LogicOp, operands: &[Expr]) -> Option<bool> {
        for operand in operands {
            if self.holds(operand)? == op.decisive() {
                return Some(op.decisive());
            }
        }
        Some(!op.decisive())
    }

    fn call<'e>(
        &mut self,
        function: Function,
        arguments: impl IntoIterator<Item = &'e Expr>,
    ) -> Option<Value> {
        let arguments = self.values(arguments)?;
        if arguments.contains(&Value::Null) {
            return Some(Value::Null);
        }
        let arguments: Vec<Val> = arguments.iter().map(Val::from).collect();
        let result = match function.evaluate(&arguments).ok()? {
            // JSON would take it for its text.
            Val::Opaque(_) | Val::Optional(_) => return None,
            result => json_value(&result, Release::NEWEST).ok()?,
        };
        self.spend(result.items().len() + result.text().len())?;
        Some(result)
    }

    fn joined(&mut self, pieces: &[Expr], is_list: bool) -> Option<Value> {
        let pieces = self.values(pieces)?;
        let sizes = pieces
            .iter()
            .map(|each| each.items().len() + each.text().len());
        self.spend(sizes.sum())?;
        Some(if pieces.contains(&Value::Null) {
            Value::Null
        } else if is_list {
            pieces.iter().flat_map(Value::items).cloned().collect()
        } else {
            pieces.iter().map(Value::text).collect::<String>().into()
        })
    }

    fn comprehension(&mut self, looped: &Loop) -> Option<Value> {
        let variables = &looped.variables;
        let range = self.value(&variables.range)?;
        let items = (0_i64..).map(Value::from).zip(range.items());
        let entries = range.entries().iter();
        let rounds = items.chain(entries.map(|(key, value)| (key.clone().into(), value)));
        let mut results = Vec::new();
        for (key, item) in rounds {
            let outer = self.bound.len();
            self.bound.push((variables.key.id, key.clone()));
            self.bound.push((variables.item.id, item.clone()));
            if self.holds(&looped.filter)? {
                results.push((key, self.value(&looped.body)?));
            }
            self.bound.truncate(outer);
        }
        let hits = results.iter().filter(|(_, value)| value.is_true()).count();
        Some(match looped.kind {
            LoopKind::All => (hits == results.len()).into(),
            LoopKind::Exists => (hits > 0).into(),
            LoopKind::ExistsOne => (hits == 1).into(),
            LoopKind::List => results.into_iter().map(|(_, value)| value).collect(),
            LoopKind::Map => {
                let entries = results.into_iter();
                Value::Map(entries.map(|(key, it)| (key.text().into(), it)).collect())
            }
            LoopKind::MergedMap => {
                let entries = results.iter().flat_map(|(_, map)| map.entries());
                Value::Map(entries.cloned().collect())
            }
        })
    }
}

fn member(owner: &Value, key: &Value) -> Value {
    let found = match key.as_int() {
        Some(index) => usize::try_from(index)
            .ok()
            .and_then(|at| owner.items().get(at)),
        None => key.as_str().and_then(|key| owner.get(key)),
    };
    found.cloned().unwrap_or(Value::Null)
}
