//! Which writes made a change, and why the others made none.

use std::collections::BTreeMap;

use super::explain::places;
use super::{Inquiry, Run};
use crate::admission::{Actor, Edit, Visit};
use crate::diagnostic::Span;
use crate::ir::{
    Action, Expr, LoopVariables, Overlap, Path, PathStep, Root, StatementId, Write, Written,
    happens,
};
use crate::kubernetes::Operation;
use crate::object::{Step, changes};

/// How far a write got. Of a statement's copies, the one that got furthest speaks for all.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Progress {
    Unreached { depth: usize, reason: String },
    NoValue(String),
    NoChange(String),
    Done,
}

fn path_of(steps: &[Step]) -> Path {
    let steps = steps.iter().map(|step| match step {
        Step::Key(key) => PathStep::Key(key.clone()),
        // Earlier operations move the items.
        Step::Index(_) => PathStep::SomeIndex,
    });
    Path {
        root: Root::Object,
        steps: steps.collect(),
    }
}

/// The test for whether the write would change what is there, and what it means if it would not.
fn changes_something(write: &Write) -> (Expr, &'static str) {
    let place = &write.place;
    match &write.action {
        Action::Remove => (place.presence(), "is absent"),
        Action::Set {
            only_if_absent: true,
            ..
        } => (place.presence().not(), "is set already"),
        Action::Set { value, .. } => (place.equals(value).not(), "has that value already"),
        Action::Insert(insert) => {
            let each = LoopVariables::new(place, None, "item");
            let by = if insert.replaces { &[][..] } else { &insert.by };
            let has_item = each.exists(each.item.expr().is_same_item(&insert.item, by));
            (has_item.not(), "has that item already")
        }
    }
}

impl Inquiry<'_> {
    /// The location and the text of each statement behind a policy's edit.
    pub(crate) fn statements(self, edit: &Edit) -> Vec<String> {
        let Actor::Policy(policy) = &edit.by else {
            return Vec::new();
        };
        let visit = Visit {
            policy: policy.clone(),
            mutates: true,
            object: edit.before.clone(),
            params: edit.params.clone(),
        };
        let Some(run) = self.run(&visit) else {
            return Vec::new();
        };
        let changed = changes(&edit.before, &edit.after);
        let changed: Vec<Path> = changed.iter().map(|each| path_of(each.path())).collect();
        let mut writes = run.body.effects().writes;
        writes.retain(|write| {
            let written = Written::of(write).path;
            let mut all = changed.iter();
            !write.provenance.span.is_unset()
                && all.any(|path| path.overlap(&written) != Overlap::Disjoint)
        });
        // Only a choice between statements needs the request.
        let first = writes.first().map(|write| write.statement);
        if writes.iter().any(|write| Some(write.statement) != first) {
            writes.retain(|write| !run.fails(&fires(write)));
        }
        let spans = writes.iter().map(|it| (it.statement, it.provenance.span));
        let spans = BTreeMap::from_iter(spans).into_values();
        let mut lines: Vec<String> = spans
            .map(|span| format!("{} {}", self.location(span), self.sources.quote(span)))
            .collect();
        lines.dedup();
        lines
    }
}

fn has_value(write: &Write) -> Expr {
    let keys = write.place.keys().into_iter();
    Expr::all(keys.chain(write.value()).map(Expr::presence))
}

fn fires(write: &Write) -> Expr {
    let (changes, _) = changes_something(write);
    happens(&write.frames, Expr::all([has_value(write), changes]))
}

impl Run<'_> {
    pub(super) fn skipped_writes(self) -> Vec<String> {
        let mut furthest: BTreeMap<StatementId, (Progress, Span)> = BTreeMap::new();
        for write in &self.body.effects().writes {
            let known = furthest.get(&write.statement).map(|(progress, _)| progress);
            if known == Some(&Progress::Done) || write.provenance.span.is_unset() {
                continue;
            }
            let progress = self.progress(write);
            if known.is_none_or(|known| *known < progress) {
                furthest.insert(write.statement, (progress, write.provenance.span));
            }
        }
        let lines = furthest.into_values().filter_map(|(progress, span)| {
            let (Progress::Unreached { reason, .. }
            | Progress::NoValue(reason)
            | Progress::NoChange(reason)) = progress
            else {
                return None;
            };
            Some(format!("{} skipped: {reason}", self.inquiry.location(span)))
        });
        lines.collect()
    }

    fn progress(self, write: &Write) -> Progress {
        let frames = &write.frames;
        if let Some((depth, reason)) = self.unreached(frames) {
            return Progress::Unreached { depth, reason };
        }
        if self.fails(&happens(frames, has_value(write))) {
            let operands = write.place.keys().into_iter().chain(write.value());
            let is_absent = |place: &&Expr| self.holds(&happens(frames, place.presence().not()));
            let culprit = operands.flat_map(places).find(is_absent).or(write.value());
            return Progress::NoValue(format!("{} is absent", self.name_of(culprit, "its value")));
        }
        let place = self.name_of(Some(&write.place), "its place");
        if self.fails(&fires(write)) {
            let (_, meaning) = changes_something(write);
            return Progress::NoChange(format!("{place} {meaning}"));
        }
        let is_update = self.inquiry.request.operation() == Operation::Update;
        if is_update && write.changes_immutable_field(&self.body.resource) {
            return Progress::NoChange(format!("an update cannot change {place}"));
        }
        Progress::Done
    }

    fn name_of(self, expr: Option<&Expr>, unwritten: &str) -> String {
        let written = expr.filter(|expr| !expr.span().is_unset());
        written.map_or(unwritten.to_owned(), |expr| self.quote(expr))
    }
}
