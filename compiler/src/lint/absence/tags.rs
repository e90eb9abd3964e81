//! A test for the tag `latest` that an image without a tag, which means the same, does not meet.

use std::collections::HashSet;

use super::assured::Assured;
use super::gaps::{self, Cause, Gap};
use super::scenario::{Premise, Scenario};
use super::shapes::{collection, is_selection, written_filter};
use super::{NEIGHBOURS, for_resource_of, wording};
use crate::diagnostic::Span;
use crate::ir::{
    Expr, ExprKind, LoopVariables, Operator, Policy, ResourcePolicy, Statement, StatementKind, Ty,
};
use crate::lint::Linter;

const LATEST: &str = "latest";

impl Linter<'_> {
    /// Gives the spans of the tags that it has reported.
    pub(super) fn missing_tags(
        &mut self,
        policy: &Policy,
        body: &ResourcePolicy,
        assured: &Assured<'_>,
        failures: &[Expr],
    ) -> HashSet<Span> {
        let mut found: Vec<(Span, Gap)> = Vec::new();
        for site in sites(body).filter(|site| !site.contains_invalid()) {
            site.walk(&mut |test| {
                let gap = tag_tested_for_latest(test, assured);
                found.extend(gap.map(|gap| (site.span(), gap)));
            });
        }
        let mut both_phases = for_resource_of(body, &policy.validating).chain([body]);
        if found.is_empty() || both_phases.any(|each| sites(each).any(asks_for_tag)) {
            return HashSet::new();
        }
        let failures = failures.get(..2 * NEIGHBOURS).unwrap_or(failures);
        found.retain(|(site, gap)| {
            // A `when` switches off every `require`.
            let is_clause = body.conditions.iter().any(|each| each.span() == *site);
            is_clause || !is_refused_like_latest(gap, assured, failures)
        });
        for (site, gap) in &found {
            let diagnostic = wording::missing_tag(gap, *site, self.sources);
            self.reporter.report(diagnostic);
        }
        found.into_iter().map(|(_, gap)| gap.span).collect()
    }
}

/// The expressions that decide what the policy does. A `let` counts where it is used.
fn sites(body: &ResourcePolicy) -> impl Iterator<Item = &Expr> {
    let statements = Statement::all_in(&body.body).into_iter();
    let own = statements.flat_map(|statement| match &statement.kind {
        StatementKind::Let(_) => Vec::new(),
        StatementKind::Require { test, .. } => vec![test],
        _ => statement.expressions(),
    });
    body.conditions.iter().chain(own)
}

fn tag_tested_for_latest(test: &Expr, assured: &Assured<'_>) -> Option<Gap> {
    let is_comparison = matches!(
        test.kind,
        ExprKind::Equal { .. } | ExprKind::Binary { .. } | ExprKind::Call { .. }
    );
    if !is_comparison || !matches!(test.ty, Ty::Bool) || !test.kind.children().any(names_latest) {
        return None;
    }
    if let ExprKind::Binary {
        op: Operator::In,
        left,
        right,
    } = &test.kind
        && left.as_text() == Some(LATEST)
    {
        return tag_in_list(right, assured);
    }
    test.kind.children().find_map(|operand| {
        let (subject, gap) = match operand.as_variable() {
            Some(_) => (operand.clone(), tag_in_list(operand.parent()?.0, assured)?),
            None => tag_in(operand, assured).map(|gap| (gap.part.clone(), gap))?,
        };
        let is_latest = [Premise::StandIn(subject, Expr::text(LATEST))];
        let holds_for_latest = Scenario::new(assured, &is_latest).outcome(test)?;
        let holds_without_tag = Scenario::new(assured, &gap.premises).outcome(test) == Some(true);
        (holds_for_latest && !holds_without_tag).then_some(gap)
    })
}

fn names_latest(operand: &Expr) -> bool {
    match collection(operand).as_list() {
        Some(items) => items.iter().any(names_latest),
        None => operand.as_text().is_some_and(|text| text.contains(LATEST)),
    }
}

fn is_other_text(value: &Expr) -> bool {
    value.as_text().is_some_and(|text| text != LATEST)
}

/// The tag that it reads, unless `latest` stands in for a missing one.
fn tag_in(value: &Expr, assured: &Assured<'_>) -> Option<Gap> {
    let tag = match &value.bare().kind {
        ExprKind::Coalesce { value, fallback } if is_other_text(fallback) => value,
        _ => value,
    };
    let mut gaps = gaps::of(tag, assured).into_iter();
    gaps.find(|gap| gap.cause == Cause::NoTag)
}

fn tag_in_list(list: &Expr, assured: &Assured<'_>) -> Option<Gap> {
    match &collection(list).kind {
        ExprKind::List { items, .. } => items.iter().find_map(|item| tag_in(item, assured)),
        ExprKind::Concat { pieces } => pieces.iter().find_map(|piece| tag_in_list(piece, assured)),
        ExprKind::Loop(looped) if is_selection(looped) => {
            tag_in_list(&looped.variables.range, assured)
        }
        ExprKind::Loop(looped) => tag_in(&looped.body, assured),
        _ => None,
    }
}

/// Whether it has `has(image(…).tag)`, which is the guard of a tag standing on its own, or
/// compares a tag with the text that stands in for a missing one.
fn asks_for_tag(value: &Expr) -> bool {
    match &value.kind {
        _ if value.image_asked_for_tag().is_some() => true,
        ExprKind::Equal { left, right } if is_other_text(right) => matches!(
            &left.bare().kind,
            ExprKind::Coalesce { value, fallback }
                if fallback == right && value.guards().iter().any(asks_for_tag)
        ),
        ExprKind::Guarded { value, .. } => asks_for_tag(value),
        ExprKind::Loop(looped) => [
            &looped.variables.range,
            &written_filter(looped),
            &looped.body,
        ]
        .into_iter()
        .any(asks_for_tag),
        kind => kind.children().any(asks_for_tag),
    }
}

/// Whether the policy refuses both an image without a tag and one with `latest`.
fn is_refused_like_latest(gap: &Gap, assured: &Assured<'_>, failures: &[Expr]) -> bool {
    let Some(image) = gap.guard.image_asked_for_tag() else {
        return false;
    };
    // With a digest, a missing tag means nothing.
    let mut context = vec![Premise::Outcome(image.names_digest(), false)];
    context.extend(image.lineage().into_iter().filter_map(round_of));
    let is_latest = [Premise::StandIn(gap.part.clone(), Expr::text(LATEST))];
    [gap.premises.as_slice(), &is_latest]
        .into_iter()
        .all(|tag| {
            !Scenario::new(assured, tag)
                .within(&context)
                .escapes(failures)
        })
}

/// The round in which a loop's item is this variable.
fn round_of(step: &Expr) -> Option<Premise> {
    let (range, key) = step.parent()?;
    Some(Premise::Round(LoopVariables {
        range: range.clone(),
        key: key.as_variable()?.clone(),
        item: step.as_variable()?.clone(),
    }))
}
