//! Finds where the absence of a value helps a `require` to pass.
//!
//! The search goes down each test with the outcome that lets the request through. It ends at an
//! operand that makes a comparison false, or at an item whose loss from a list is welcome.

use std::collections::HashSet;

use super::assured::Assured;
use super::demand::{Case, Demand, Role};
use super::gaps::{self, Cause, Gap};
use super::has_mistake;
use super::meaning::also_unset;
use super::scenario::{Premise, Scenario};
use super::shapes::{
    Ordering, as_call, conjuncts, is_collection, is_selection, unguarded, written_filter,
};
use crate::diagnostic::Span;
use crate::ir::{
    AbsentItems, Expr, ExprKind, Frame, Loop, LoopKind, Operator, Requirement, ResourcePolicy,
    happens,
};

/// The scenarios tried for one `require`. Each goes over all the conditions around its value.
const MAX_SCENARIOS: usize = 200;

/// An absence that lets a request through.
pub(super) struct Lapse {
    pub(super) gap: Gap,
    pub(super) effect: Effect,
    /// The test, condition or range in which it has that effect.
    pub(super) site: Span,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Passes,
    Skips,
    IsLeftOut,
}

/// At most one for the test, and one for each condition and loop around it.
pub(super) fn lapses(
    assured: &Assured<'_>,
    body: &ResourcePolicy,
    requirement: &Requirement,
    failures: &[Expr],
) -> Vec<Lapse> {
    if has_mistake(body, requirement) {
        return Vec::new();
    }
    let mut search = Search {
        assured,
        // A `when` switches off the other `require`s too.
        failures: &[],
        asked: HashSet::new(),
        premises: Vec::new(),
        site: Span::default(),
        effect: Effect::Skips,
        scenarios: 0,
    };
    let own = requirement.conditions().chain([&requirement.test]);
    for test in body.conditions.iter().chain(own) {
        search.note_questions(test);
    }
    // Around `require false`, the conditions are the rule.
    let role = if requirement.test.is_false() {
        Role::Either
    } else {
        Role::Guard
    };
    let mut lapses = Vec::new();
    for condition in &body.conditions {
        search.site = condition.span();
        lapses.extend(search.test(condition, false, role));
        search.premises.push(Premise::holds(condition));
    }
    search.failures = failures;
    let mut frames = requirement.frames.as_slice();
    while let [frame, inner @ ..] = frames {
        lapses.extend(search.frame(frame, inner, requirement, role));
        search.premises.push(Premise::inside(frame));
        frames = inner;
    }
    search.site = requirement.test.span();
    search.effect = Effect::Passes;
    lapses.extend(search.test(&requirement.test, true, Role::Rule));
    lapses
}

struct Search<'a> {
    assured: &'a Assured<'a>,
    failures: &'a [Expr],
    /// The guards that the author has written as tests of their own, whichever way round.
    asked: HashSet<Expr>,
    /// What holds at the point that the search has reached.
    premises: Vec<Premise>,
    site: Span,
    effect: Effect,
    scenarios: usize,
}

impl Search<'_> {
    fn note_questions(&mut self, test: &Expr) {
        let kind = &test.bare().kind;
        match kind {
            ExprKind::Not { .. } | ExprKind::Logic { .. } | ExprKind::Conditional { .. } => {
                kind.children().for_each(|child| self.note_questions(child));
            }
            ExprKind::Loop(looped) => self.note_questions(&looped.body),
            _ => {}
        }
        // What has no span is the checker's own. One `has` may stand for several guards.
        if !test.span().is_unset() {
            self.asked
                .extend(conjuncts(test.bare()).into_iter().cloned());
        }
    }

    fn given(
        &mut self,
        premises: impl IntoIterator<Item = Premise>,
        search: impl FnOnce(&mut Self) -> Option<Lapse>,
    ) -> Option<Lapse> {
        let outer = self.premises.len();
        self.premises.extend(premises);
        let found = search(self);
        self.premises.truncate(outer);
        found
    }

    fn frame(
        &mut self,
        frame: &Frame,
        inner: &[Frame],
        requirement: &Requirement,
        role: Role,
    ) -> Option<Lapse> {
        match frame {
            Frame::Loop { variables, .. } => {
                self.site = variables.range.span();
                let fails = happens(inner, requirement.test.not());
                let demand = Demand::on_items(&variables.item, &fails, false);
                self.range(&variables.range, &demand, Role::Rule)
            }
            Frame::If { test, .. } => match &test.kind {
                // The checker's own test, around a round for one member of an object literal.
                ExprKind::Present { path } if test.span().is_unset() => {
                    self.site = path.span();
                    let fails = happens(inner, requirement.test.not());
                    let demand = Demand::on_value(path, &fails, false);
                    self.item(path, &demand, Role::Rule)
                }
                _ => {
                    self.site = test.span();
                    self.test(&frame.condition()?, false, role)
                }
            },
        }
    }

    /// Looks for an absence that gives `test` this outcome.
    fn test(&mut self, test: &Expr, outcome: bool, role: Role) -> Option<Lapse> {
        match &test.bare().kind {
            ExprKind::Not { operand } => self.test(operand, !outcome, role),
            ExprKind::Logic { op, operands } => {
                let role = if outcome == op.decisive() {
                    role.min(Role::Either)
                } else {
                    role
                };
                self.given([], |this| {
                    operands.iter().find_map(|operand| {
                        let found = this.test(operand, outcome, role);
                        let goes_on = Premise::Outcome(operand.clone(), !op.decisive());
                        this.premises.push(goes_on);
                        found
                    })
                })
            }
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => [(then, true), (otherwise, false)]
                .into_iter()
                .find_map(|(branch, choice)| {
                    if branch.as_bool() == Some(outcome) {
                        return self.test(test, choice, Role::Guard);
                    }
                    self.given([Premise::Outcome(test.clone(), choice)], |this| {
                        this.test(branch, outcome, role)
                    })
                }),
            ExprKind::Loop(looped) => self.quantifier(looped, outcome, role),
            ExprKind::Coalesce { value, fallback } if !fallback.is_false() => {
                let is_absent = [Premise::Absent(value.clone())];
                self.given(is_absent, |this| this.test(fallback, outcome, role))
            }
            ExprKind::Equal { left, right }
                if left.always_has_value() && right.as_bool().is_some() =>
            {
                self.test(left, outcome == right.is_true(), role)
            }
            ExprKind::Present { .. } => None,
            _ => self
                .operands(test, outcome, role)
                .or_else(|| self.lists_in(test, outcome, role)),
        }
    }

    fn quantifier(&mut self, looped: &Loop, outcome: bool, role: Role) -> Option<Lapse> {
        let Loop {
            variables, body, ..
        } = looped;
        let in_round = self.given([Premise::Round(variables.clone())], |this| {
            this.test(body, outcome, role)
        });
        let needs_every_item = looped.kind.without_rounds().as_bool() == Some(outcome);
        if in_round.is_some() || !needs_every_item || looped.kind == LoopKind::ExistsOne {
            return in_round;
        }
        let demand = Demand::on_items(&variables.item, body, outcome);
        self.range(&variables.range, &demand, role)
    }

    /// An absent range is simply empty, unless it is a conversion that has failed.
    fn range(&mut self, range: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        let written = match &range.kind {
            ExprKind::Coalesce { value, fallback } if fallback.span().is_unset() => value,
            _ => range,
        };
        let is_conversion = |case: &Case<'_>| case.gap.cause == Cause::FailedConversion;
        match self.unmeant_gap(written, demand, role, is_conversion) {
            Some(gap) => Some(self.lapse(gap, self.effect)),
            None => self.items(range, demand, role),
        }
    }

    fn lapse(&self, gap: Gap, effect: Effect) -> Lapse {
        Lapse {
            gap,
            effect,
            site: self.site,
        }
    }

    /// An absent operand makes a comparison or a predicate false.
    fn operands(&mut self, test: &Expr, outcome: bool, role: Role) -> Option<Lapse> {
        if outcome {
            return None;
        }
        if let Some(Ordering { smaller, larger }) = Ordering::of(test, outcome) {
            return self
                .operand(smaller, &Demand::Small, role)
                .or_else(|| self.operand(larger, &Demand::Large, role));
        }
        let demand = Demand::Outcome {
            test: test.clone(),
            outcome,
            item: None,
        };
        match &test.bare().kind {
            ExprKind::Equal { left, right } => self
                .operand(left, &demand, role)
                .or_else(|| self.operand(right, &demand, role)),
            ExprKind::Coalesce { value, .. } if test.image_asked_for_tag().is_none() => {
                self.operand(value, &demand, role)
            }
            // It is never absent, but may read a zero that stands for something else.
            ExprKind::Binary { .. } | ExprKind::Call { .. } if test.always_has_value() => {
                self.operand(test, &demand, role)
            }
            _ => None,
        }
    }

    /// The lists that a comparison or a predicate is about.
    fn lists_in(&mut self, test: &Expr, outcome: bool, role: Role) -> Option<Lapse> {
        if let Some(Ordering { smaller, larger }) = Ordering::of(test, outcome) {
            return self
                .aggregate(smaller, &Demand::Small, role)
                .or_else(|| self.aggregate(larger, &Demand::Large, role));
        }
        match &unguarded(test).kind {
            ExprKind::Coalesce { value, .. } => self.lists_in(value, outcome, role),
            ExprKind::Loop(looped) => self.quantifier(looped, outcome, role),
            ExprKind::Equal { left, right } => {
                [(left, right), (right, left)]
                    .into_iter()
                    .find_map(|(side, other)| {
                        let is_nothing = other.is_empty_literal() || *other == Expr::int(0);
                        let demand = if is_nothing == outcome {
                            Demand::Small
                        } else {
                            Demand::Large
                        };
                        match (is_collection(side), is_nothing) {
                            (true, true) => self.counted(side, &demand, role),
                            (false, _) if is_nothing || outcome => {
                                self.aggregate(side, &demand, role)
                            }
                            _ => None,
                        }
                    })
            }
            ExprKind::Binary {
                op: Operator::In,
                left,
                right,
            } if !outcome => self.items(right, &Demand::unlike(left), role),
            _ => match (as_call(test)?, outcome) {
                (("sets.contains", [_, list]) | ("isSorted", [list]), true) => {
                    self.items(list, &Demand::Other, role)
                }
                (("sets.intersects", lists), false) => lists
                    .iter()
                    .find_map(|list| self.items(list, &Demand::Other, role)),
                _ => None,
            },
        }
    }

    /// The sums, counts and extremes that an amount is made of.
    fn aggregate(&mut self, amount: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        let amount = unguarded(amount);
        match (as_call(amount), demand) {
            (Some(("size", [list])), _) => self.counted(list, demand, role),
            (Some(("sum" | "max", [list])), Demand::Small)
            | (Some(("min", [list])), Demand::Large) => self.items(list, demand, role),
            (Some(("sub" | "@ratio", [left, right])), _) => {
                self.difference(left, right, demand, role)
            }
            _ => match &amount.kind {
                ExprKind::Binary {
                    op: Operator::Subtract | Operator::Divide,
                    left,
                    right,
                } => self.difference(left, right, demand, role),
                ExprKind::Negate { operand } => self.aggregate(operand, &demand.reversed(), role),
                ExprKind::Conditional {
                    then, otherwise, ..
                } => self
                    .aggregate(then, demand, role)
                    .or_else(|| self.aggregate(otherwise, demand, role)),
                kind @ (ExprKind::Call { .. }
                | ExprKind::Binary { .. }
                | ExprKind::Coalesce { .. }) => kind
                    .children()
                    .find_map(|part| self.aggregate(part, demand, role)),
                _ => None,
            },
        }
    }

    fn difference(
        &mut self,
        left: &Expr,
        right: &Expr,
        demand: &Demand,
        role: Role,
    ) -> Option<Lapse> {
        self.aggregate(left, demand, role)
            .or_else(|| self.aggregate(right, &demand.reversed(), role))
    }

    /// To count a bare `map` or list literal is to ask how many values are there, so only what a
    /// filter is given can be lost by mistake.
    fn counted(&mut self, list: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        let looped = match &unguarded(list).kind {
            ExprKind::Loop(looped) => looped,
            kind @ (ExprKind::Coalesce { .. } | ExprKind::Concat { .. }) => {
                return kind
                    .children()
                    .find_map(|part| self.counted(part, demand, role));
            }
            _ => return None,
        };
        let variables = &looped.variables;
        let filter = written_filter(looped);
        if filter.is_true() {
            return self.counted(&variables.range, demand, role);
        }
        let is_kept = matches!(demand, Demand::Large);
        let in_round = self.given([Premise::Round(variables.clone())], |this| {
            this.test(&filter, is_kept, role.min(Role::Either))
        });
        if in_round.is_some() || is_kept {
            return in_round;
        }
        let demand = Demand::on_items(&variables.item, &filter, false);
        self.items(&variables.range, &demand, role)
    }

    /// Looks for what can vanish from a list all of whose items must meet the demand.
    fn items(&mut self, list: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        match &unguarded(list).kind {
            ExprKind::List {
                items,
                absent_items: AbsentItems::AreLeftOut,
            } => items.iter().find_map(|item| self.item(item, demand, role)),
            ExprKind::Record { members } => members
                .iter()
                .find_map(|member| self.item(&member.value, demand, role)),
            ExprKind::Loop(looped) => self.results(looped, demand, role),
            // One of the lists that a `map` has made.
            ExprKind::Variable(_) => match &list.parent()?.0.bare().kind {
                ExprKind::Loop(maker) if !is_selection(maker) => {
                    let round = [
                        Premise::Round(maker.variables.clone()),
                        Premise::holds(&maker.filter),
                    ];
                    self.given(round, |this| this.items(&maker.body, demand, role))
                }
                _ => None,
            },
            ExprKind::Conditional {
                test,
                then,
                otherwise,
            } => [(then, true), (otherwise, false)]
                .into_iter()
                .find_map(|(branch, choice)| {
                    self.given([Premise::Outcome(test.clone(), choice)], |this| {
                        this.items(branch, demand, role)
                    })
                }),
            kind @ (ExprKind::Coalesce { .. } | ExprKind::Concat { .. }) => kind
                .children()
                .find_map(|part| self.items(part, demand, role)),
            _ => None,
        }
    }

    fn results(&mut self, looped: &Loop, demand: &Demand, role: Role) -> Option<Lapse> {
        let variables = &looped.variables;
        let filter = written_filter(looped);
        let keeps_items = is_selection(looped);
        // This is `filter(x, has(x))`, which says that absent items are to be left out.
        if keeps_items && (filter.is_true() || filter == variables.item.expr().present()) {
            return None;
        }
        let in_round = self.given([Premise::Round(variables.clone())], |this| {
            this.test(&filter, false, Role::Guard).or_else(|| {
                this.given([Premise::holds(&filter)], |this| {
                    this.item(&looped.body, demand, role)
                })
            })
        });
        let passed_on = if keeps_items {
            demand.clone()
        } else {
            demand.direction()
        };
        in_round.or_else(|| self.items(&variables.range, &passed_on, role))
    }

    fn operand(&mut self, value: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        let gap = self.unmeant_gap(value, demand, role, |case| case.is_unmeant_as_operand())?;
        Some(self.lapse(gap, self.effect))
    }

    fn item(&mut self, value: &Expr, demand: &Demand, role: Role) -> Option<Lapse> {
        match self.unmeant_gap(value, demand, role, |case| case.is_unmeant_as_item()) {
            Some(gap) => Some(self.lapse(gap, Effect::IsLeftOut)),
            None if demand.is_bound() => self.aggregate(value, &demand.direction(), role),
            None => None,
        }
    }

    fn unmeant_gap(
        &mut self,
        value: &Expr,
        demand: &Demand,
        role: Role,
        is_unmeant: fn(&Case<'_>) -> bool,
    ) -> Option<Gap> {
        gaps::of(value, self.assured).into_iter().find(|gap| {
            let case = Case {
                assured: self.assured,
                value,
                gap,
                demand,
                role,
            };
            !self.asked.contains(&gap.guard) && is_unmeant(&case) && self.gets_through(gap)
        })
    }

    fn gets_through(&mut self, gap: &Gap) -> bool {
        self.scenarios += 1;
        let unset = also_unset(&gap.part).iter().copied().map(Premise::Unset);
        let mut premises: Vec<Premise> = gap.premises.iter().cloned().chain(unset).collect();
        // With a digest, a missing tag means nothing.
        let image = gap.guard.image_asked_for_tag();
        premises.extend(image.map(|image| Premise::Outcome(image.names_digest(), false)));
        self.scenarios <= MAX_SCENARIOS
            && Scenario::new(self.assured, &premises)
                .within(&self.premises)
                .escapes(self.failures)
    }
}
