//! Why each policy did what it did to a request, or nothing.

use super::{Inquiry, Origin, Run};
use crate::admission::{History, Order, Skip, Visit};
use crate::ir::{Branch, Expr, ExprKind, Extent, Frame, Requirement, Root, excused, happens};
use crate::lower::Reported;
use crate::object::{MASK, Str, Value, is_secret};
use crate::verify::expectations::reads_secret_values;

const MAX_PLACES: usize = 6;
const MAX_VALUES_OF_PLACE: usize = 4;
const MAX_VALUE_CHARS: usize = 80;

pub(crate) struct Explanation {
    pub(crate) policy: Str,
    /// As the server sees it.
    pub(crate) summary: String,
    /// Each starts with a file and a line.
    pub(crate) details: Vec<String>,
}

pub(super) fn shown(value: &Value, is_hidden: bool) -> String {
    let text = match value {
        Value::Null => return "absent".to_owned(),
        _ if is_hidden => return MASK.to_owned(),
        _ => value.to_string(),
    };
    match text.char_indices().nth(MAX_VALUE_CHARS) {
        Some((end, _)) => format!("{}…", text.split_at(end).0),
        None => text,
    }
}

impl Inquiry<'_> {
    /// Runs the request again, since what each policy was given is too much to keep for all.
    pub(crate) fn explanations(self) -> Vec<Explanation> {
        let order = Order::default();
        let outcome = self
            .cluster
            .admit_once(self.request, order, History::Visits);
        let mut all: Vec<Explanation> = Vec::new();
        for (policy, skip) in &outcome.skipped {
            let summary = skip.to_string();
            if !all
                .last()
                .is_some_and(|it| it.policy == *policy && it.summary == summary)
            {
                all.push(Explanation {
                    policy: policy.clone(),
                    summary,
                    details: Vec::new(),
                });
            }
        }
        for visit in &outcome.visits {
            let skips = outcome
                .skipped
                .iter()
                .filter(|(name, _)| *name == visit.policy);
            let skip = skips
                .map(|(_, skip)| skip)
                .find(|skip| can_follow(skip, visit));
            let details = match self.origins.of(visit) {
                Some(Origin::Rules { .. }) => self.run(visit).map(|run| run.details(skip)),
                Some(Origin::Yaml { file, document }) => {
                    Some(self.of_yaml(*file, document, visit, skip, &outcome))
                }
                None => None,
            };
            let Some(details) = details.filter(|details| !details.is_empty()) else {
                continue;
            };
            let summary = skip.map_or("it ran".to_owned(), Skip::to_string);
            match all
                .iter_mut()
                .find(|it| it.policy == visit.policy && it.summary == summary)
            {
                Some(known) if known.details.ends_with(&details) => {}
                Some(known) => known.details.extend(details),
                None => all.push(Explanation {
                    policy: visit.policy.clone(),
                    summary,
                    details,
                }),
            }
        }
        all
    }
}

/// A policy's mutating and validating objects have one name.
fn can_follow(skip: &Skip, visit: &Visit) -> bool {
    match skip {
        Skip::Condition(_) => true,
        Skip::NoChange => visit.mutates,
        Skip::Passed => !visit.mutates,
        _ => false,
    }
}

/// The parts of the expression that name a value and that the author wrote, each once.
pub(super) fn places(expr: &Expr) -> Vec<&Expr> {
    fn collect<'e>(expr: &'e Expr, found: &mut Vec<&'e Expr>) {
        if expr.is_path_step() && !expr.span().is_unset() && expr.constant().is_none() {
            // A `let` says less than the path that it stands for.
            let place = Some(expr.bare()).filter(|bare| !bare.span().is_unset());
            let place = place.unwrap_or(expr);
            if !found.iter().any(|known| known.span() == place.span()) {
                found.push(place);
            }
        } else if let ExprKind::Loop(looped) = &expr.kind {
            collect(&looped.variables.range, found);
        } else {
            expr.kind.children().for_each(|part| collect(part, found));
        }
    }
    let mut found = Vec::new();
    collect(expr, &mut found);
    // The tests for presence name the owners too.
    let all = found.clone();
    found.retain(|place| {
        let span = place.span();
        !all.iter().any(|it| {
            it.span() != span && it.span().start == span.start && it.span().contains(span)
        })
    });
    found
}

impl<'a> Run<'a> {
    /// None if another of the policy's objects has it.
    fn reported(self, requirement: &Requirement) -> Option<&'a Reported> {
        let checks = self.plan()?.body.checks.values();
        let mut all = checks.flat_map(|check| &check.requirements);
        all.find(|each| each.statement == requirement.statement)
    }

    pub(super) fn quote(self, expr: &Expr) -> String {
        self.inquiry.sources.quote(expr.span())
    }

    fn details(self, skip: Option<&Skip>) -> Vec<String> {
        if let Some(reason) = self.unmet_condition() {
            return vec![reason];
        }
        // The compiler's own conditions have names that say all.
        if matches!(skip, Some(Skip::Condition(_))) {
            return Vec::new();
        }
        if self.visit.mutates {
            return self.skipped_writes();
        }
        let mut requirements = self.body.effects().requirements;
        requirements.retain(|requirement| self.reported(requirement).is_some());
        let mut lines: Vec<String> = Vec::new();
        for requirement in &requirements {
            let location = self.inquiry.location(requirement.provenance.span);
            for fate in self.fates_of(requirement) {
                let line = format!("{location} {fate}");
                if !lines.contains(&line) {
                    lines.push(line);
                }
            }
        }
        lines
    }

    fn unmet_condition(self) -> Option<String> {
        let mut all = self.body.conditions.iter().zip(&self.source.policy.clauses);
        let (condition, clause) = all.find(|(condition, _)| self.fails(condition))?;
        if condition.span().is_unset() {
            let reason = self.excuse(&self.body.excuses, &[])?;
            let location = self.inquiry.location(self.source.policy.span);
            return Some(format!("{location} {reason}"));
        }
        Some(format!(
            "{} skipped: `{}` is {}{}",
            self.inquiry.location(condition.span()),
            self.quote(condition),
            clause.is_negated,
            self.values_in(condition, &[])
        ))
    }

    /// Empty if it simply passes.
    fn fates_of(self, requirement: &Requirement) -> Vec<String> {
        let Requirement {
            frames,
            test,
            excuses,
            ..
        } = requirement;
        if let Some((depth, reason)) = self.unreached(frames) {
            // An empty list needs no word, since the rule holds for all its items.
            let is_condition = frames.get(depth).is_some_and(|it| it.as_loop().is_none());
            return Vec::from_iter(is_condition.then(|| format!("skipped: {reason}")));
        }
        let is_reached = |frames: &[Frame]| self.holds(&happens(frames, Expr::truth(true)));
        let mut failing = [frames.as_slice(), &[Frame::when(test.not())]].concat();
        if !is_reached(&failing) {
            return Vec::new();
        }
        if let Some(reason) = self.excuse(&self.body.excuses, &[]) {
            return vec![reason];
        }
        let mut fates = Vec::from_iter(self.excuse(excuses, &failing));
        failing.push(Frame::when(excused(excuses).not()));
        let reported = self.reported(requirement);
        if reported.is_some_and(|reported| self.holds(&reported.is_violated)) {
            let values = self.values_in(test, &failing);
            fates.push(format!("violated: `{}` is false{values}", self.quote(test)));
            fates.extend(self.misses(self.body.excuses.iter().chain(excuses), &failing));
        } else if self.source.policy.allows_existing && is_reached(&failing) {
            fates.push("let through: the stored object has the same violation".to_owned());
        }
        fates
    }

    /// The position of the first frame that no round gets into, and why.
    pub(super) fn unreached(self, frames: &[Frame]) -> Option<(usize, String)> {
        let is_reached = |depth: usize| happens(frames.split_at(depth + 1).0, Expr::truth(true));
        let mut all = frames.iter().enumerate();
        let (depth, frame) = all.find(|(depth, _)| self.fails(&is_reached(*depth)))?;
        let around = frames.split_at(depth).0;
        let reason = match frame {
            Frame::Loop { variables, .. } if variables.range.span().is_unset() => {
                "there is no item to go over".to_owned()
            }
            Frame::Loop { variables, .. } => {
                format!("{} has no items", self.quote(&variables.range))
            }
            Frame::If { test, .. } if test.span().is_unset() => self
                .excuse(&self.body.excuses_of_writes, around)
                .unwrap_or_else(|| "it has nothing to change".to_owned()),
            Frame::If { test, branch, .. } => format!(
                "`{}` is {}{}",
                self.quote(test),
                *branch == Branch::Else,
                self.values_in(test, around)
            ),
        };
        Some((depth, reason))
    }

    /// What the test reads in the rounds of the frames, in parentheses. Empty if nothing.
    fn values_in(self, test: &Expr, frames: &[Frame]) -> String {
        let mut facts = Vec::new();
        for place in places(test).into_iter().take(MAX_PLACES) {
            let is_hidden = self.may_be_secret(place);
            let mut values: Vec<String> = Vec::new();
            for value in self.values_of(place, frames) {
                let text = shown(&value, is_hidden);
                if !values.contains(&text) && values.len() < MAX_VALUES_OF_PLACE {
                    values.push(text);
                }
            }
            if !values.is_empty() && place.span() != test.span() {
                facts.push(format!("{} is {}", self.quote(place), values.join(" or ")));
            }
        }
        if facts.is_empty() {
            return String::new();
        }
        format!(" ({})", facts.join(", "))
    }

    /// One for each round, with null for an absent one.
    fn values_of(self, place: &Expr, frames: &[Frame]) -> Vec<Value> {
        // Each round gives a list of results, and each result is a list of one value or none.
        let nothing = Expr::list(Vec::new()).dynamic();
        let result = Expr::list(vec![Expr::list(vec![place.clone()])]).dynamic();
        let nested = frames
            .iter()
            .rfold(result, |inner, frame| match frame.as_loop() {
                Some(variables) => variables.map(inner).dynamic(),
                None => Expr::choose(Expr::all(frame.condition()), inner, nothing.clone()),
            });
        let mut level = Vec::from_iter(self.value(&nested));
        for _ in 0..=frames.iter().filter_map(Frame::as_loop).count() {
            level = level.iter().flat_map(Value::items).cloned().collect();
        }
        let values = level.iter().map(|result| result.items().first().cloned());
        values.map(Option::unwrap_or_default).collect()
    }

    /// A part or an encoding of a Secret's value would pass the mask.
    fn may_be_secret(self, place: &Expr) -> bool {
        let is_from_params = is_secret(&self.visit.params)
            && place
                .reads(Extent::Value)
                .iter()
                .any(|read| read.path.root == Root::Params);
        is_from_params || reads_secret_values(place, self.inquiry.request)
    }
}
