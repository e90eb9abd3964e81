//! Evaluates checked expressions, and counts their cost as the server does.

use std::collections::BTreeMap;
use std::sync::Arc;

use ecow::EcoVec;

use super::cost::{Cost, EXPRESSION_LIMIT, NEW_LIST, NEW_MAP, NEW_STRUCT};
use super::library::sorted_by;
use super::node::{Entry, Loop, Macro, Qualifier};
use super::value::{Key, Origin, Outcome, fail, no_overload};
use super::{Fault, FaultKind, Function, Global, Node, Opaque, Program, Val, Variable};
use crate::object::Value;

/// The server charges almost nothing for some calls that copy, so their total is bounded apart from the cost.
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
        let (values, locals) = (Vec::new(), Vec::new());
        Self {
            inputs,
            variables,
            values,
            order,
            spent: 0,
            peak: 0,
            used_map_order: false,
            cost: 0,
            bytes_built: 0,
            locals,
        }
    }

    pub(crate) fn run(&mut self, program: &Program) -> Outcome {
        let outer = (
            std::mem::take(&mut self.cost),
            std::mem::take(&mut self.locals),
        );
        let result = self.value(&program.root);
        let result = self.within_limits().and(result);
        self.spent += self.cost;
        self.peak = self.peak.max(self.cost);
        (self.cost, self.locals) = outer;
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
            } => Ok(Val::Bool(self.path(base, steps, true)?.0.is_some())),
            Node::Global(_) | Node::Local(_) | Node::Variable(_) | Node::Path { .. } => {
                self.cost += 1;
                self.uncharged(node)
            }
            Node::Logic { decisive, terms } => self.logic(*decisive, terms),
            Node::Conditional(nodes) => {
                let [test, then, otherwise] = &**nodes;
                let chosen = if self.truth(test)? { then } else { otherwise };
                self.uncharged(chosen)
            }
            Node::Fallback { operands, unwraps } => {
                let [first, fallback] = &**operands;
                match self.unwrapped(first)? {
                    Ok(Some(found)) if !*unwraps => Ok(Some(found).into()),
                    // cel-go passes on a value that is no optional.
                    Ok(Some(found)) | Err(found) => Ok(found),
                    Ok(None) => self.value(fallback),
                }
            }
            Node::Call {
                function,
                arguments,
                resolved,
            } => self.call(function, arguments, *resolved),
            Node::Expecting(value, name) => self.value(value).and_then(|value| {
                if value.type_name() == *name {
                    Ok(value)
                } else {
                    no_overload()
                }
            }),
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
            Node::Local(slot) => Ok(self.locals.get(*slot).cloned().unwrap_or(Val::Null)),
            Node::Variable(index) => self.variable(*index),
            Node::Path { base, steps, test } => Ok(match self.path(base, steps, *test)? {
                // There, cel-go forgets to turn the optional of `has(a.?b.c)` into a bool.
                (found, false) if *test => Val::Bool(found.is_some()),
                (Some(found), false) => found,
                (found, _) => found.into(),
            }),
            other => self.value(other),
        }
    }

    fn variable(&mut self, index: usize) -> Outcome {
        self.cost += 1;
        if let Some(Some(known)) = self.values.get(index) {
            return known.clone();
        }
        let Some(Variable { name, program }) = self.variables.get(index) else {
            return no_overload();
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
                match self.path(base, steps, false)? {
                    (Some(found), false) => found,
                    (found, _) => return Ok(Ok(found)),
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
        Ok(Val::Map(Arc::new(map)))
    }

    /// What the path leads to, and whether that is to be wrapped as an optional.
    fn path(
        &mut self,
        base: &Node,
        steps: &[Qualifier],
        test: bool,
    ) -> Result<(Option<Val>, bool), Fault> {
        let (mut current, mut optional) = match self.uncharged(base)? {
            Val::Optional(None) => return Ok((None, true)),
            Val::Optional(Some(inner)) => (Arc::unwrap_or_clone(inner), true),
            other => (other, false),
        };
        let mut rest = steps;
        while let Some((step, after)) = rest.split_first() {
            if let Some((found, taken)) = walk_fields(&current, rest) {
                let (walked, after) = rest.split_at(taken);
                optional |= walked.iter().any(|step| step.optional);
                self.cost += taken as u64;
                (current, rest) = (found.into(), after);
                continue;
            }
            optional |= step.optional;
            let key = self.uncharged(&step.key)?;
            let tested = test && after.is_empty();
            let found = qualify(&current, &key)?;
            self.cost += u64::from(found.is_some() || tested);
            match found {
                Some(found) => (current, rest) = (found, after),
                None if optional || tested => return Ok((None, optional)),
                None if current.is_list() => return fail(format!("index out of bounds: {key}")),
                None => return fail(format!("no such key: {key}")),
            }
        }
        Ok((Some(current), optional))
    }

    fn logic(&mut self, decisive: bool, terms: &[Node]) -> Outcome {
        let mut undecided = Ok(Val::Bool(!decisive));
        for term in terms {
            match self.truth(term) {
                Ok(value) if value == decisive => return Ok(Val::Bool(decisive)),
                Ok(_) => {}
                Err(fault) => undecided = self.within_limits().and(undecided).and(Err(fault)),
            }
        }
        undecided
    }

    fn call(&mut self, function: &Function, arguments: &[Node], resolved: bool) -> Outcome {
        let apply = |this: &mut Self, values: &[Val]| {
            let result = function.call(values);
            this.cost += function.cost.of(values, result.as_ref().ok(), resolved);
            this.bytes_built += match &result {
                Ok(Val::String(text)) => text.len(),
                Ok(Val::Bytes(bytes)) => bytes.len(),
                Ok(Val::List(items, _)) => items.len() * size_of::<Val>(),
                _ => 0,
            };
            this.within_limits().and(result)
        };
        match arguments {
            [only] => self.value(only).and_then(|only| apply(self, &[only])),
            [first, second] => {
                let (first, second) = (self.value(first), self.value(second));
                apply(self, &[first?, second?])
            }
            _ => {
                let values: Result<Vec<Val>, Fault> = arguments
                    .iter()
                    .map(|argument| self.value(argument))
                    .collect();
                apply(self, &values?)
            }
        }
    }

    fn comprehension(&mut self, each: &Loop) -> Outcome {
        let outer = self.locals.len();
        let result = match each.kind {
            Macro::OptMap | Macro::OptFlatMap => self.map_optional(each),
            _ => self
                .value(&each.range)
                .and_then(|range| self.iterate(each, &range)),
        };
        self.locals.truncate(outer);
        result
    }

    fn map_optional(&mut self, each: &Loop) -> Outcome {
        let before = self.cost;
        let content = self.optional(&each.range)?;
        let Some(content) = content else {
            self.cost += 2;
            return Ok(Val::Optional(None));
        };
        // The server evaluates the optional twice.
        self.cost += self.cost - before + 2 + u64::from(each.kind == Macro::OptMap);
        self.within_limits()?;
        self.locals.push(content);
        self.value(&each.body).map(|value| {
            if each.kind == Macro::OptMap {
                Some(value).into()
            } else {
                value
            }
        })
    }

    fn iterate(&mut self, each: &Loop, range: &Val) -> Outcome {
        if range.is_list() {
            let pairs = range
                .items()
                .zip(0..)
                .map(|(item, index)| (Val::Int(index), item));
            return self.fold(each, pairs, false);
        }
        if !range.is_map() {
            return fail(format!(
                "got '{}', expected iterable type",
                range.type_name()
            ));
        }
        let mut entries = range.entries();
        self.used_map_order |= each.kind == Macro::List && entries.len() > 1;
        if self.order == MapOrder::Descending {
            entries.reverse();
        }
        self.fold(each, entries.into_iter(), true)
    }

    /// Each charge here is what the macro's expansion costs on the server.
    fn fold(
        &mut self,
        each: &Loop,
        pairs: impl Iterator<Item = (Val, Val)>,
        over_map: bool,
    ) -> Outcome {
        let outer = self.locals.len();
        let (mut items, mut sort_keys, mut map) = (EcoVec::new(), Vec::new(), BTreeMap::new());
        let (mut hits, mut first_fault) = (0, None);
        let decisive = each.kind == Macro::Exists;
        self.cost += 1;
        for (key, value) in pairs {
            self.within_limits()?;
            self.locals.truncate(outer);
            let map_key = (each.kind == Macro::Map)
                .then(|| Key::new(&key))
                .transpose()?;
            match (each.two_variables, over_map) {
                (true, _) => self.locals.extend([key, value]),
                (false, true) => self.locals.push(key),
                (false, false) => self.locals.push(value),
            }
            if let Some(filter) = &each.filter
                && !self.truth(filter)?
            {
                continue;
            }
            match each.kind {
                Macro::All | Macro::Exists => {
                    self.cost += 2 + u64::from(decisive);
                    if hits > 0 {
                        break;
                    }
                    self.cost += 1;
                    match self.truth(&each.body) {
                        Ok(value) => hits += u64::from(value == decisive),
                        Err(fault) => first_fault = first_fault.or(Some(fault)),
                    }
                }
                Macro::ExistsOne => {
                    let hit = u64::from(self.truth(&each.body)?);
                    hits += hit;
                    self.cost += 2 * hit;
                }
                Macro::Map | Macro::MapEntry => {
                    self.cost += 2 + u64::from(map_key.is_some());
                    insert(&mut map, map_key, self.value(&each.body)?)?;
                }
                _ => {
                    self.cost += if matches!(each.body, Node::Const(_)) {
                        2
                    } else {
                        2 + NEW_LIST
                    };
                    let value = self.value(&each.body)?;
                    if each.kind == Macro::SortBy {
                        sort_keys.push(value);
                        items.extend(self.locals.pop());
                    } else {
                        items.push(value);
                    }
                }
            }
        }
        match each.kind {
            Macro::All | Macro::Exists if hits > 0 => Ok(Val::Bool(decisive)),
            Macro::All | Macro::Exists => first_fault.map_or(Ok(Val::Bool(!decisive)), Err),
            Macro::ExistsOne => {
                self.cost += 1;
                Ok(Val::Bool(hits == 1))
            }
            Macro::Map | Macro::MapEntry => Ok(Val::Map(Arc::new(map))),
            Macro::SortBy => {
                let unsorted = Val::List(items, Origin::Built);
                self.cost += Cost::Sorting.of(std::slice::from_ref(&unsorted), None, true);
                sorted_by(&unsorted, sort_keys)
            }
            _ => Ok(Val::List(items, Origin::Built)),
        }
    }
}

/// Adds one entry, or without a key all the entries of `value`.
fn insert(map: &mut BTreeMap<Key, Val>, key: Option<Key>, value: Val) -> Result<(), Fault> {
    match key {
        Some(key) if map.contains_key(&key) => fail(format!(
            "insert failed: key {} already exists",
            key.to_val()
        )),
        Some(key) => {
            map.insert(key, value);
            Ok(())
        }
        None if value.is_map() => value
            .entries()
            .into_iter()
            .try_for_each(|(key, value)| insert(map, Some(Key::new(&key)?), value)),
        None => no_overload(),
    }
}

/// Follows as many constant field names as are present, without touching a reference count on the way.
fn walk_fields<'v>(start: &'v Val, steps: &[Qualifier]) -> Option<(&'v Value, usize)> {
    let Val::JsonMap(map) = start else {
        return None;
    };
    let (first, rest) = steps.split_first()?;
    let mut found = (map.get(first.key.as_text()?)?, 1);
    for step in rest {
        match step.key.as_text().and_then(|key| found.0.get(key)) {
            Some(next) => found = (next, found.1 + 1),
            None => break,
        }
    }
    Some(found)
}

fn qualify(owner: &Val, key: &Val) -> Result<Option<Val>, Fault> {
    if Key::new(key).is_err() {
        return fail(format!("invalid qualifier type: {}", key.type_name()));
    }
    if owner.is_list() {
        return match key.as_whole_number() {
            Some(index) => Ok(index.try_into().ok().and_then(|index| owner.item(index))),
            None => fail(format!(
                "unsupported index type '{}' in list",
                key.type_name()
            )),
        };
    }
    Ok(match (owner.opaque(), key) {
        (Some(Opaque::Struct(_, fields)), Val::String(key)) => fields
            .iter()
            .find(|(name, _)| name == key)
            .map(|(_, value)| value.clone()),
        _ => owner.find(key),
    })
}
