//! Whether the author is likely to mean it, when a value gets past a rule by being absent.

use super::assured::Assured;
use super::gaps::{Cause, Gap};
use super::meaning::Meaning;
use super::scenario::{Premise, Scenario};
use super::shapes::{Ordering, is_collection, key_names};
use crate::ir::{Expr, Ty, Variable};

/// What a test is there for. The later in this list, the less is put down to the author's intent.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It says when the rule applies, and what lacks a label is simply not concerned.
    Guard,
    /// It may be the guard or the rule, as either side of `||` may.
    Either,
    Rule,
}

/// What a value has to be like for the `require` to pass.
#[derive(Clone)]
pub(super) enum Demand {
    Small,
    Large,
    /// The test must have this outcome. It reads the value, or else `item` in its place.
    Outcome {
        test: Expr,
        outcome: bool,
        item: Option<Expr>,
    },
    Other,
}

impl Demand {
    /// On the items of a loop in each round of which `test` must have this outcome.
    pub(super) fn on_items(item: &Variable, test: &Expr, outcome: bool) -> Self {
        Self::on_value(&item.expr(), test, outcome)
    }

    /// On an item that must not equal `unwanted`.
    pub(super) fn unlike(unwanted: &Expr) -> Self {
        let item = Variable::new("item", unwanted.ty.clone());
        Self::on_items(&item, &item.expr().equals(unwanted), false)
    }

    pub(super) fn on_value(item: &Expr, test: &Expr, outcome: bool) -> Self {
        Self::Outcome {
            test: test.clone(),
            outcome,
            item: Some(item.clone()),
        }
    }

    /// `Small` or `Large` if that is what it comes to, and else `Other`.
    pub(super) fn direction(&self) -> Self {
        match self {
            Self::Outcome {
                test,
                outcome,
                item: Some(item),
            } if !is_collection(item) && !matches!(item.ty, Ty::Struct(_)) => {
                let reads_item = |side: &Expr| side.any(&mut |part| part == item);
                let order = Ordering::of(test, *outcome);
                match order.map(|order| [order.smaller, order.larger].map(reads_item)) {
                    Some([true, false]) => Self::Small,
                    Some([false, true]) => Self::Large,
                    _ => Self::Other,
                }
            }
            Self::Outcome { .. } => Self::Other,
            _ => self.clone(),
        }
    }

    pub(super) fn reversed(&self) -> Self {
        match self {
            Self::Small => Self::Large,
            Self::Large => Self::Small,
            Self::Outcome { .. } | Self::Other => Self::Other,
        }
    }

    pub(super) fn is_bound(&self) -> bool {
        matches!(self.direction(), Self::Small | Self::Large)
    }
}

/// One value, and a way in which its absence gets it past a demand.
pub(super) struct Case<'c> {
    pub(super) assured: &'c Assured<'c>,
    pub(super) value: &'c Expr,
    pub(super) gap: &'c Gap,
    pub(super) demand: &'c Demand,
    pub(super) role: Role,
}

impl Case<'_> {
    /// For an operand, which makes its test false.
    pub(super) fn is_unmeant_as_operand(&self) -> bool {
        let is_bound = self.demand.is_bound();
        match (self.gap.cause, &self.gap.meaning) {
            (Cause::NoItems, _) | (_, Meaning::NotApplicable) => false,
            (Cause::ReadsAsZero, _) => self.is_met_by_meaning() == Some(false),
            (Cause::FailedConversion, _) => is_bound || self.role > Role::Guard,
            (Cause::OtherType, _) => is_bound && self.role > Role::Guard,
            (_, meaning) => match (self.is_met_by_meaning(), meaning) {
                (Some(true), _) => false,
                (Some(false), Meaning::Like(_) | Meaning::Unlimited) => true,
                // `!= false` is how to say that a switch may be left out.
                _ if matches!(self.gap.part.ty, Ty::Bool) => false,
                (None, _) if is_collection(&self.gap.part) => false,
                _ if !is_bound && self.only_rules_out_labels() => false,
                _ => match self.role {
                    Role::Guard => false,
                    Role::Either => is_bound || self.refuses_empty_text(),
                    Role::Rule => true,
                },
            },
        }
    }

    /// For an item, which is left out of its list.
    pub(super) fn is_unmeant_as_item(&self) -> bool {
        match (self.gap.cause, &self.gap.meaning) {
            (Cause::NoItems | Cause::ReadsAsZero, _) | (_, Meaning::NotApplicable) => false,
            (Cause::FailedConversion, _) => true,
            (Cause::OtherType, _) => self.demand.is_bound() && self.role > Role::Guard,
            (_, meaning) => match (self.is_met_by_meaning(), meaning) {
                (Some(false), Meaning::Like(_) | Meaning::Unlimited) => true,
                _ if self.role == Role::Guard => false,
                // A bound on each amount is also how to ask that each be given.
                (Some(true), _) => {
                    self.demand.is_bound() && self.is_met_by_absent_item() == Some(false)
                }
                (Some(false), _) => true,
                _ if is_collection(self.value) => self.is_met_by_absent_item() == Some(false),
                _ if matches!(self.value.ty, Ty::Struct(_)) => {
                    self.is_met_by_absent_item() != Some(true)
                }
                _ => true,
            },
        }
    }

    /// Whether what the absence stands for would meet the demand too.
    fn is_met_by_meaning(&self) -> Option<bool> {
        let meaning = &self.gap.meaning;
        match (self.demand.direction(), meaning) {
            (Demand::Small, Meaning::Unlimited) => Some(false),
            (Demand::Large, Meaning::Unlimited) => Some(true),
            (Demand::Small, _) => meaning.is_nothing().then_some(true),
            (Demand::Large, _) => meaning.is_nothing().then_some(false),
            _ => self.is_met_by(meaning.stand_in()?),
        }
    }

    /// As `labels["protected"] != "true"` does, where no such key plainly means "not that".
    fn only_rules_out_labels(&self) -> bool {
        let is_label = matches!(
            key_names(&self.gap.part).as_slice(),
            [.., "labels" | "annotations" | "nodeSelector", _]
        );
        is_label && self.is_met_by(&Expr::text("")) == Some(true)
    }

    fn refuses_empty_text(&self) -> bool {
        self.gap.part.ty.is_text() && self.is_met_by(&Expr::text("")) == Some(false)
    }

    fn is_met_by(&self, constant: &Expr) -> Option<bool> {
        let Demand::Outcome { item, .. } = self.demand else {
            return None;
        };
        let subject = match item {
            Some(_) if self.gap.part != *self.value => return None,
            Some(item) => item,
            None => &self.gap.part,
        };
        self.is_met_if(&Premise::StandIn(subject.clone(), constant.clone()))
    }

    /// Whether the item would have passed if it had stayed in the list.
    fn is_met_by_absent_item(&self) -> Option<bool> {
        match self.demand {
            Demand::Outcome { item, .. } => self.is_met_if(&Premise::Absent(item.clone()?)),
            _ => None,
        }
    }

    fn is_met_if(&self, premise: &Premise) -> Option<bool> {
        let Demand::Outcome { test, outcome, .. } = self.demand else {
            return None;
        };
        Some(Scenario::new(self.assured, [premise]).outcome(test)? == *outcome)
    }
}
