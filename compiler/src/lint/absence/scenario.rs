//! Works out what a policy's expressions give when only a few things are known of the request.

use std::cell::Cell;
use std::collections::HashMap;

use super::assured::Assured;
use super::shapes::{as_call, collection, is_collection, is_selection};
use crate::ir::{
    AbsentItems, Expr, ExprKind, Frame, LogicOp, Loop, LoopKind, LoopVariables, Operator, Path,
    Root, Substitutions, UpToRenaming,
};
use crate::object::Quantity;

/// The nodes that one scenario looks at. Past this, nothing more is known.
const MAX_WORK: usize = 20_000;

/// Something that is supposed of a request.
#[derive(Clone)]
pub(super) enum Premise {
    Outcome(Expr, bool),
    Absent(Expr),
    /// No part of the object has a field of this name.
    Unset(&'static str),
    /// The text does not have the form that a conversion needs.
    Malformed(Expr),
    Length(Expr, i64),
    /// The first has the value of the second, which is a constant.
    StandIn(Expr, Expr),
    /// The loop has a round, and its variables are those of that round.
    Round(LoopVariables),
}

impl Premise {
    pub(super) fn holds(test: &Expr) -> Self {
        Self::Outcome(test.clone(), true)
    }

    pub(super) fn inside(frame: &Frame) -> Self {
        match frame.as_loop() {
            Some(variables) => Self::Round(variables.clone()),
            None => Self::Outcome(Expr::all(frame.condition()), true),
        }
    }
}

/// An item that a list or map is known to have.
#[derive(Clone)]
struct Entry {
    key: Expr,
    item: Expr,
}

impl Entry {
    fn for_variables(&self, variables: &LoopVariables) -> Substitutions {
        let mut substitutions = Substitutions::default();
        substitutions.insert(&variables.key, self.key.clone());
        substitutions.insert(&variables.item, self.item.clone());
        substitutions
    }
}

/// Every answer is `None` where the premises do not settle it.
pub(super) struct Scenario<'a> {
    assured: &'a Assured<'a>,
    outcomes: HashMap<Expr, bool>,
    presence: HashMap<Expr, bool>,
    unset: Vec<&'static str>,
    malformed: Vec<Expr>,
    lengths: Vec<(Expr, i64)>,
    stand_ins: HashMap<Expr, Expr>,
    /// With the list or map that has each.
    entries: Vec<(Expr, Entry)>,
    lacks_old: bool,
    is_possible: bool,
    work: Cell<usize>,
}

impl<'a> Scenario<'a> {
    /// Each premise is checked against those before it, so what is absent must come first.
    pub(super) fn new<'p>(
        assured: &'a Assured<'a>,
        premises: impl IntoIterator<Item = &'p Premise>,
    ) -> Self {
        let mut scenario = Self {
            assured,
            outcomes: HashMap::new(),
            presence: HashMap::new(),
            unset: Vec::new(),
            malformed: Vec::new(),
            lengths: Vec::new(),
            stand_ins: HashMap::new(),
            entries: Vec::new(),
            lacks_old: false,
            is_possible: true,
            work: Cell::new(0),
        };
        for premise in premises {
            scenario.suppose(premise);
        }
        scenario
    }

    /// Adds what holds around a statement. The rounds go first, since a test of a whole list is
    /// also one of their items.
    pub(super) fn within(mut self, context: &[Premise]) -> Self {
        let (rounds, others): (Vec<_>, Vec<_>) = context
            .iter()
            .partition(|premise| matches!(premise, Premise::Round(_)));
        for premise in rounds.into_iter().chain(others) {
            self.suppose(premise);
        }
        self
    }

    /// Whether, as far as is known, it can happen without any of these failures.
    pub(super) fn escapes(&self, failures: &[Expr]) -> bool {
        self.is_possible && !failures.iter().any(|each| self.outcome(each) == Some(true))
    }

    fn suppose(&mut self, premise: &Premise) {
        match premise {
            Premise::Outcome(test, outcome) => self.suppose_outcome(test, *outcome),
            Premise::Absent(value) => {
                self.lacks_old |= value.path() == Some(Path::new(Root::Old, []));
                if self.presence.insert(value.clone(), false) != Some(false) {
                    self.suppose_outcome(&value.presence(), false);
                }
            }
            Premise::Unset(name) => self.unset.push(name),
            Premise::Malformed(text) => self.malformed.push(text.clone()),
            Premise::Length(list, length) => self.lengths.push((collection(list).clone(), *length)),
            Premise::StandIn(value, constant) => {
                self.stand_ins.insert(value.clone(), constant.clone());
            }
            Premise::Round(variables) => {
                let entry = Entry {
                    key: variables.key.expr(),
                    item: variables.item.expr(),
                };
                self.suppose_entry(&variables.range, entry);
            }
        }
    }

    fn suppose_outcome(&mut self, test: &Expr, outcome: bool) {
        match self.outcome(test) {
            Some(known) => return self.is_possible &= known == outcome,
            None => self.outcomes.insert(test.clone(), outcome),
        };
        match &test.bare().kind {
            ExprKind::Not { operand } => self.suppose_outcome(operand, !outcome),
            ExprKind::Logic { op, operands } if outcome != op.decisive() => {
                for operand in operands {
                    self.suppose_outcome(operand, outcome);
                }
            }
            ExprKind::Present { path } if outcome => {
                let owners = path.lineage().into_iter().cloned();
                self.presence.extend(owners.map(|step| (step, true)));
            }
            ExprKind::Present { path } => self.suppose(&Premise::Absent(path.clone())),
            _ => {}
        }
    }

    fn suppose_entry(&mut self, range: &Expr, entry: Entry) {
        let range = collection(range);
        let member = range.known(entry.key.clone(), entry.item.ty.clone());
        let has_none = self
            .lengths
            .iter()
            .any(|(list, n)| *n == 0 && list == range);
        self.is_possible &= !has_none
            && self.is_there(range) != Some(false)
            && self.presence.get(&member) != Some(&false);
        self.entries.push((range.clone(), entry.clone()));
        if let ExprKind::Loop(looped) = &range.kind
            && is_selection(looped)
        {
            let variables = &looped.variables;
            let inner = if looped.body.is_variable(&variables.item) {
                Entry {
                    key: variables.key.expr(),
                    item: entry.item,
                }
            } else {
                Entry {
                    key: entry.item,
                    item: variables.item.expr(),
                }
            };
            let filter = looped.filter.substituted(&inner.for_variables(variables));
            self.suppose_outcome(&filter, true);
            self.suppose_entry(&variables.range, inner);
        }
    }

    fn spend(&self, work: usize) -> Option<()> {
        self.work.set(self.work.get().saturating_add(work));
        (self.work.get() <= MAX_WORK).then_some(())
    }

    /// As a condition, which is false if it is absent.
    pub(super) fn outcome(&self, test: &Expr) -> Option<bool> {
        self.spend(1)?;
        if let Some(known) = self.outcomes.get(test) {
            return Some(*known);
        }
        if let Some(constant) = self.stand_ins.get(test) {
            return constant.as_bool();
        }
        match &test.bare().kind {
            ExprKind::Not { operand } => self.outcome(operand).map(|outcome| !outcome),
            ExprKind::Logic { op, operands } => {
                combined(*op, operands.iter().map(|each| self.outcome(each)))
            }
            ExprKind::Present { path } => self.is_there(path),
            ExprKind::Coalesce { value, fallback } => {
                self.either(self.is_there(value), [value, fallback], Self::outcome)
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => self.either(self.outcome(test), [then, otherwise], Self::outcome),
            ExprKind::Equal { left, right } => self.are_equal(left, right),
            ExprKind::Loop(looped) => self.quantified(looped),
            _ if self.is_there(test) == Some(false) || self.is_ruled_out_by_form(test) => {
                Some(false)
            }
            ExprKind::Binary {
                op: Operator::In,
                left,
                right,
            } => match collection(right).as_list() {
                Some(items) => combined(
                    LogicOp::Or,
                    items.iter().map(|item| self.are_equal(left, item)),
                ),
                None => (self.length(right)? == 0).then_some(false),
            },
            _ => self.constant(test)?.as_bool(),
        }
    }

    /// The answer for the first if `choice` holds, and else for the second.
    fn either(
        &self,
        choice: Option<bool>,
        [first, second]: [&Expr; 2],
        answer: fn(&Self, &Expr) -> Option<bool>,
    ) -> Option<bool> {
        match choice {
            Some(true) => answer(self, first),
            Some(false) => answer(self, second),
            None => answer(self, first).filter(|own| answer(self, second) == Some(*own)),
        }
    }

    /// Whether it asks for more than a text that is malformed or short can have.
    fn is_ruled_out_by_form(&self, test: &Expr) -> bool {
        let Some((name, [text, argument])) = as_call(test) else {
            return false;
        };
        match (name, argument.as_text()) {
            // A pattern for the whole text is taken to be the author's own check of its form.
            ("matches", Some(pattern)) => {
                self.malformed.contains(text) && pattern.starts_with('^') && pattern.ends_with('$')
            }
            ("startsWith" | "endsWith" | "contains", Some(part)) => {
                self.length(text).is_some_and(|length| {
                    usize::try_from(length).is_ok_and(|n| n < part.chars().count())
                })
            }
            _ => false,
        }
    }

    fn are_equal(&self, left: &Expr, right: &Expr) -> Option<bool> {
        match (self.is_there(left), self.is_there(right)) {
            (Some(false), other) | (other, Some(false)) => other.map(|is_there| !is_there),
            _ if right.is_empty_literal() => self.length(left).map(|length| length == 0),
            _ => self
                .constant(left)?
                .equals(&self.constant(right)?)
                .as_bool(),
        }
    }

    fn is_there(&self, value: &Expr) -> Option<bool> {
        self.spend(1)?;
        if self.stand_ins.contains_key(value) {
            return Some(true);
        }
        if let Some(known) = self.presence.get(value) {
            return Some(*known);
        }
        match &value.bare().kind {
            ExprKind::Absent => Some(false),
            ExprKind::Invalid => None,
            ExprKind::Root { .. } => self.assured.has(value).then_some(true),
            ExprKind::Member { key, .. }
                if key.as_text().is_some_and(|name| self.unset.contains(&name)) =>
            {
                Some(false)
            }
            ExprKind::Member { owner, key, .. } => {
                let own = self.assured.has(value).then_some(true);
                combined(
                    LogicOp::And,
                    [self.is_there(owner), self.is_there(key), own],
                )
            }
            ExprKind::OrZero { member, .. } => self.is_there(member.parent()?.0),
            ExprKind::Guarded { test, value } => {
                combined(LogicOp::And, [self.is_there(value), self.outcome(test)])
            }
            ExprKind::Coalesce { value, fallback } => {
                let alternatives = [fallback, value].into_iter();
                combined(LogicOp::Or, alternatives.map(|each| self.is_there(each)))
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => self.either(self.outcome(test), [then, otherwise], Self::is_there),
            _ if matches!(as_call(value), Some(("size", [list])) if is_collection(list)) => {
                Some(true)
            }
            kind @ (ExprKind::Call { .. }
            | ExprKind::Binary { .. }
            | ExprKind::Negate { .. }
            | ExprKind::Concat { .. }
            | ExprKind::List {
                absent_items: AbsentItems::MakeListAbsent,
                ..
            }) => combined(
                LogicOp::And,
                kind.children().map(|each| self.is_there(each)),
            ),
            _ => Some(true),
        }
    }

    /// Its value, given that it has one.
    fn constant(&self, value: &Expr) -> Option<Expr> {
        self.spend(1)?;
        if let Some(constant) = self.stand_ins.get(value) {
            return Some(constant.clone());
        }
        let ty = value.ty.clone();
        let folded = match &value.bare().kind {
            ExprKind::Guarded { value, .. } => return self.constant(value),
            ExprKind::Coalesce { value, fallback } => {
                return self.constant(if self.is_there(value)? {
                    value
                } else {
                    fallback
                });
            }
            ExprKind::OrZero { member, zero } if !self.is_there(member)? => zero.clone(),
            ExprKind::Member { .. }
                if self.lacks_old
                    && value.path() == Some(Path::new(Root::Request, ["operation"])) =>
            {
                Expr::text("CREATE")
            }
            ExprKind::Call {
                function,
                style,
                arguments,
            } => match (function.name(), arguments.as_slice()) {
                ("size", [sized])
                    if is_collection(sized) || !self.stand_ins.contains_key(sized) =>
                {
                    Expr::int(self.length(sized)?)
                }
                ("compareTo", [left, right]) if left.ty.is_quantity() => {
                    Expr::int(self.amount(left)?.cmp(&self.amount(right)?) as i64)
                }
                _ => {
                    let constants = arguments.iter().map(|each| self.constant(each));
                    Expr::apply(*function, *style, constants.collect::<Option<_>>()?, ty)
                }
            },
            ExprKind::Binary { op, left, right } => {
                Expr::binary(*op, self.constant(left)?, self.constant(right)?, ty)
            }
            _ => value.clone(),
        };
        folded.constant().is_some().then_some(folded)
    }

    fn amount(&self, parsed: &Expr) -> Option<Quantity> {
        match as_call(parsed)? {
            ("quantity", [text]) => Quantity::parse(self.constant(text)?.as_text()?).ok(),
            _ => None,
        }
    }

    /// Of what a loop gives, only the items that are known are counted.
    fn length(&self, list: &Expr) -> Option<i64> {
        let list = collection(list);
        if let Some((_, length)) = self.lengths.iter().find(|(known, _)| is_same(known, list)) {
            return Some(*length);
        }
        let is_empty = self.stand_ins.get(list).is_some_and(Expr::is_empty_literal);
        if is_empty || self.is_there(list) == Some(false) {
            return Some(0);
        }
        match &list.kind {
            ExprKind::Loop(looped) if self.length(&looped.variables.range) == Some(0) => Some(0),
            ExprKind::Loop(_) => (!self.entries_of(list).is_empty()).then_some(1),
            _ => None,
        }
    }

    fn entries_of(&self, range: &Expr) -> Vec<Entry> {
        let range = collection(range);
        let known = self.entries.iter().filter(|(own, _)| includes(range, own));
        let mut entries: Vec<Entry> = known.map(|(_, entry)| entry.clone()).collect();
        match &range.kind {
            ExprKind::List { items, .. } if self.spend(items.len()).is_some() => {
                let there = items
                    .iter()
                    .filter(|item| self.is_there(item) == Some(true));
                entries.extend((0..).zip(there).map(|(index, item)| Entry {
                    key: Expr::int(index),
                    item: item.clone(),
                }));
            }
            ExprKind::Loop(looped) if looped.kind == LoopKind::List => {
                for entry in self.entries_of(&looped.variables.range) {
                    if self.outcome_for(&entry, looped, &looped.filter) == Some(true) {
                        let item = looped
                            .body
                            .substituted(&entry.for_variables(&looped.variables));
                        entries.push(Entry { item, ..entry });
                    }
                }
            }
            _ => {}
        }
        entries
    }

    fn outcome_for(&self, entry: &Entry, looped: &Loop, test: &Expr) -> Option<bool> {
        self.spend(test.size)?;
        self.outcome(&test.substituted(&entry.for_variables(&looped.variables)))
    }

    fn quantified(&self, looped: &Loop) -> Option<bool> {
        let range = &looped.variables.range;
        if self.length(range) == Some(0) {
            return looped.kind.without_rounds().as_bool();
        }
        let decisive = match looped.kind {
            LoopKind::All => false,
            LoopKind::Exists => true,
            _ => return None,
        };
        let deciding = if decisive {
            looped.body.clone()
        } else {
            looped.body.not()
        };
        if self.no_item_meets(&deciding, &looped.variables) {
            return Some(!decisive);
        }
        let entries = self.entries_of(range);
        let mut outcomes = entries
            .iter()
            .map(|entry| self.outcome_for(entry, looped, &deciding));
        outcomes
            .any(|outcome| outcome == Some(true))
            .then_some(decisive)
    }

    /// Whether the `filter` with this very test is known to give nothing.
    fn no_item_meets(&self, test: &Expr, variables: &LoopVariables) -> bool {
        let mut empty = self.lengths.iter().filter(|(_, length)| *length == 0);
        empty.any(|(list, _)| {
            is_same(
                list,
                &variables.collect(test.clone(), variables.item.expr()),
            )
        })
    }
}

fn combined(op: LogicOp, outcomes: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(!op.decisive());
    for outcome in outcomes {
        if outcome == Some(op.decisive()) {
            return outcome;
        }
        result = result.and(outcome);
    }
    result
}

fn is_same(one: &Expr, other: &Expr) -> bool {
    match (&one.kind, &other.kind) {
        (ExprKind::Loop(_), ExprKind::Loop(_)) => {
            UpToRenaming(one.clone()) == UpToRenaming(other.clone())
        }
        _ => one == other,
    }
}

/// Whether every item of `part` is one of `whole`.
fn includes(whole: &Expr, part: &Expr) -> bool {
    match (&whole.kind, &part.kind) {
        _ if is_same(whole, part) => true,
        (_, ExprKind::Concat { pieces }) => pieces
            .iter()
            .all(|piece| includes(whole, collection(piece))),
        (ExprKind::Concat { pieces }, _) => {
            pieces.iter().any(|piece| includes(collection(piece), part))
        }
        _ => false,
    }
}
