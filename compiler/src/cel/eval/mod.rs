//! Evaluates checked expressions, and counts their cost as the server does.

mod loops;
mod paths;

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use super::cost::{EXPRESSION_LIMIT, NEW_LIST, NEW_MAP, NEW_STRUCT};
use super::node::{Dispatch, Entry, LogicOp};
use super::value::{Key, Origin, Outcome, fail, internal_error, no_overload};
use super::{Fault, FaultKind, Function, Global, Node, Opaque, Program, Val, Variable};
use paths::Goal;

/// The server charges almost nothing for some calls that copy, so their total is bounded apart from
/// the cost.
const MAX_BYTES_BUILT: usize = 512 << 20;

pub(crate) trait Inputs {
    fn global(&self, name: Global) -> Val;
}

/// The server walks a map in random order. Running both of these shows whether that matters.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum MapOrder {
    #[default]
    Ascending,
    Descending,
}

/// Expressions that share inputs, the values of variables and a budget.
pub(crate) struct Evaluation<'a> {
    inputs: &'a dyn Inputs,
    variables: &'a [Variable],
    values: Vec<Option<Outcome>>,
    order: MapOrder,
    /// The cost of all that has run.
    pub(crate) spent: u64,
    /// The cost of the costliest expression or variable.
    pub(crate) peak: u64,
    /// Whether a list was built by walking a map.
    pub(crate) used_map_order: bool,
    cost: u64,
    bytes_built: usize,
    locals: Vec<Val>,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(inputs: &'a dyn Inputs, variables: &'a [Variable], order: MapOrder) -> Self {
        Self {
            inputs,
            variables,
            values: Vec::new(),
            order,
            spent: 0,
            peak: 0,
            used_map_order: false,
            cost: 0,
            bytes_built: 0,
            locals: Vec::new(),
        }
    }

    pub(crate) fn run(&mut self, program: &Program) -> Outcome {
        // A variable runs in the middle of another expression, and has a limit of its own.
        let outer_cost = take(&mut self.cost);
        let outer_locals = take(&mut self.locals);
        let result = self.value(&program.root);
        let result = self.within_limits().and(result);
        self.spent += self.cost;
        self.peak = self.peak.max(self.cost);
        self.cost = outer_cost;
        self.locals = outer_locals;
        result
    }

    fn within_limits(&self) -> Result<(), Fault> {
        if self.cost > EXPRESSION_LIMIT {
            let message = "operation cancelled: actual cost limit exceeded";
            Err(Fault::new(FaultKind::CostLimit, message))
        } else if self.bytes_built > MAX_BYTES_BUILT {
            fail(format!(
                "the expression builds more than admitc's limit of {} MB",
                MAX_BYTES_BUILT >> 20
            ))
        } else {
            Ok(())
        }
    }

    fn value(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Const(value) => Ok(value.clone()),
            Node::Path {
                base,
                steps,
                test: true,
            } => Ok(Val::Bool(
                self.path(base, steps, Goal::Presence)?.value.is_some(),
            )),
            Node::Global(_) | Node::Local(_) | Node::Variable(_) | Node::Path { .. } => {
                self.cost += 1;
                self.uncharged(node)
            }
            Node::Logic { op, terms } => self.logic(*op, terms),
            Node::Conditional(nodes) => {
                let [test, then, otherwise] = &**nodes;
                let chosen = if self.truth(test)? { then } else { otherwise };
                self.uncharged(chosen)
            }
            Node::Fallback {
                operands,
                unwraps,
                needs_optional,
            } => {
                let [first, fallback] = &**operands;
                match self.unwrapped(first)? {
                    Ok(Some(found)) if !*unwraps => Ok(Some(found).into()),
                    Err(_) if *needs_optional => no_overload(),
                    Ok(Some(found)) | Err(found) => Ok(found),
                    Ok(None) => self.value(fallback),
                }
            }
            Node::Call {
                function,
                arguments,
                dispatch,
            } => self.call(function, arguments, *dispatch),
            Node::Expecting(value, name) => self.value(value).and_then(|value| {
                if value.type_name() == *name {
                    Ok(value)
                } else {
                    no_overload()
                }
            }),
            // The server looks only at the first.
            Node::ExpectingItems(list, name) => {
                self.value(list).and_then(|list| match list.item(0) {
                    Some(first) if first.type_name() != *name => no_overload(),
                    _ => Ok(list),
                })
            }
            Node::InSet(item, set) => match self.value(item)? {
                Val::Bytes(_) => {
                    fail("internal error: runtime error: hash of unhashable type types.Bytes")
                }
                item => Ok(Val::Bool(set.contains(&item))),
            },
            Node::List(entries) => {
                self.cost += NEW_LIST;
                entries
                    .iter()
                    .filter_map(|entry| self.entry(entry).transpose())
                    .collect()
            }
            Node::Map(entries) => self.map(entries),
            Node::Struct { name, fields, .. } => {
                self.cost += NEW_STRUCT;
                let mut values = Vec::with_capacity(fields.len());
                for field in fields {
                    let value = self.entry(field)?;
                    values.retain(|(earlier, _)| *earlier != field.key);
                    values.extend(value.map(|value| (field.key.clone(), value)));
                }
                Ok(Opaque::Struct(name.clone(), values).into())
            }
            Node::Loop(each) => self.comprehension(each),
        }
    }

    /// A name costs nothing where cel-go resolves it in passing: as an index, a base or a branch.
    fn uncharged(&mut self, node: &Node) -> Outcome {
        match node {
            Node::Global(name) => Ok(self.inputs.global(*name)),
            Node::Local(slot) => match self.locals.get(*slot) {
                Some(value) => Ok(value.clone()),
                None => internal_error("a macro's variable is not bound"),
            },
            Node::Variable(index) => self.variable(*index),
            Node::Path {
                base,
                steps,
                test: true,
            } => {
                let found = self.path(base, steps, Goal::Presence)?;
                // There, cel-go forgets to turn the optional of `has(a.?b.c)` into a bool.
                Ok(if found.is_optional {
                    found.value.into()
                } else {
                    Val::Bool(found.value.is_some())
                })
            }
            Node::Path { base, steps, .. } => {
                let found = self.path(base, steps, Goal::Value)?;
                Ok(match found.value {
                    Some(value) if !found.is_optional => value,
                    content => content.into(),
                })
            }
            other => self.value(other),
        }
    }

    fn variable(&mut self, index: usize) -> Outcome {
        self.cost += 1;
        if let Some(Some(known)) = self.values.get(index) {
            return known.clone();
        }
        let Some(Variable { name, program }) = self.variables.get(index) else {
            return internal_error("an expression runs without the variables it was checked with");
        };
        let result = self.run(program).map_err(|fault| {
            let message = format!("composited variable {name:?} fails to evaluate: {fault}");
            Fault::new(fault.kind, &message)
        });
        self.values.resize(self.variables.len(), None);
        if let Some(slot) = self.values.get_mut(index) {
            *slot = Some(result.clone());
        }
        result
    }

    fn truth(&mut self, node: &Node) -> Result<bool, Fault> {
        match self.value(node)? {
            Val::Bool(value) => Ok(value),
            _ => no_overload(),
        }
    }

    fn optional(&mut self, node: &Node) -> Result<Option<Val>, Fault> {
        self.unwrapped(node)?.or_else(|_| no_overload())
    }

    /// The content of an optional, or else the value. A path's is never wrapped in the first place.
    fn unwrapped(&mut self, node: &Node) -> Result<Result<Option<Val>, Val>, Fault> {
        let value = match node {
            Node::Path {
                base,
                steps,
                test: false,
            } => {
                self.cost += 1;
                let found = self.path(base, steps, Goal::Value)?;
                match found.value {
                    Some(value) if !found.is_optional => value,
                    content => return Ok(Ok(content)),
                }
            }
            other => self.value(other)?,
        };
        Ok(match value {
            Val::Optional(inner) => Ok(inner.map(Arc::unwrap_or_clone)),
            other => Err(other),
        })
    }

    fn entry<K>(&mut self, entry: &Entry<K>) -> Result<Option<Val>, Fault> {
        if entry.optional {
            self.optional(&entry.value)
        } else {
            self.value(&entry.value).map(Some)
        }
    }

    fn map(&mut self, entries: &[Entry<Node>]) -> Outcome {
        self.cost += NEW_MAP;
        let mut map = BTreeMap::new();
        for entry in entries {
            let key = Key::new(&self.value(&entry.key)?)?;
            match self.entry(entry)? {
                Some(value) => map.insert(key, value),
                None => map.remove(&key),
            };
        }
        Ok(Val::Map(Arc::new(map), Origin::Built))
    }

    /// A fault counts only if no operand decides the result. Of several, the first is kept.
    fn logic(&mut self, op: LogicOp, terms: &[Node]) -> Outcome {
        let deciding = op.deciding_value();
        let mut undecided = Ok(Val::Bool(!deciding));
        for term in terms {
            match self.truth(term) {
                Ok(value) if value == deciding => return Ok(Val::Bool(deciding)),
                Ok(_) => {}
                Err(fault) => undecided = self.within_limits().and(undecided).and(Err(fault)),
            }
        }
        undecided
    }

    /// Most calls have one or two arguments, and those need no allocation.
    fn call(&mut self, function: &Function, arguments: &[Node], dispatch: Dispatch) -> Outcome {
        match arguments {
            [only] => {
                let only = self.value(only)?;
                self.apply(function, &[only], dispatch)
            }
            [first, second] => {
                // The second is evaluated, and charged for, even if the first fails.
                let first = self.value(first);
                let second = self.value(second);
                self.apply(function, &[first?, second?], dispatch)
            }
            _ => {
                let values: Result<Vec<Val>, Fault> = arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect();
                self.apply(function, &values?, dispatch)
            }
        }
    }

    fn apply(&mut self, function: &Function, values: &[Val], dispatch: Dispatch) -> Outcome {
        let result = function.call(values);
        self.cost += function.cost.of(values, result.as_ref().ok(), dispatch);
        self.bytes_built += match &result {
            Ok(Val::String(text)) => text.len(),
            Ok(Val::Bytes(bytes)) => bytes.len(),
            Ok(Val::List(items, _)) => items.len() * size_of::<Val>(),
            _ => 0,
        };
        self.within_limits().and(result)
    }
}
