//! Checks a policy's writes against one another.

use super::{Action, Checker, Form, Frame, LoopVariables, Term, Ty, Write};
use crate::diagnostic::{Code, Diagnostic};

/// A place's keys, with `*` for an index or a computed key.
pub(super) fn segments(place: &Term) -> Vec<&str> {
    place
        .place()
        .unwrap_or_default()
        .into_iter()
        .map(|key| key.as_text().unwrap_or("*"))
        .collect()
}

/// The constant text that a key is known to start with, or to end with.
fn affix(key: &Term, pick: fn(&[Term]) -> Option<&Term>) -> &str {
    match key.bare().shape() {
        (Form::Call { name, .. }, pieces) if name == "_+_" => {
            pick(pieces).and_then(Term::as_text).unwrap_or_default()
        }
        _ => key.as_text().unwrap_or_default(),
    }
}

fn may_be_equal(a: &Term, b: &Term) -> bool {
    let (starts, ends) = (
        [a, b].map(|key| affix(key, <[Term]>::first)),
        [a, b].map(|key| affix(key, <[Term]>::last)),
    );
    match a.as_scalar().zip(b.as_scalar()) {
        Some(_) => a == b,
        None => {
            let ([x, y], [u, v]) = (starts, ends);
            (x.starts_with(y) || y.starts_with(x)) && (u.ends_with(v) || v.ends_with(u))
        }
    }
}

/// Whether one place may be the other or lie inside it. If so, how many steps `a` is deeper.
pub(crate) fn overlap(a: &Term, b: &Term) -> Option<isize> {
    let (a, b) = (a.place()?, b.place()?);
    a.iter()
        .zip(&b)
        .all(|(a, b)| may_be_equal(a, b))
        .then_some(a.len() as isize - b.len() as isize)
}

pub(crate) fn may_alias(a: &Term, b: &Term) -> bool {
    overlap(a, b) == Some(0)
}

/// Whether each round of the loop gives this key another value.
fn is_distinct(key: &Term, each: &LoopVariables) -> bool {
    let is_key_of_map = |range: &Term| matches!(range.bare().shape(), (Form::Loop(_), [map, key, _, _, body]) if map.ty.is_map() && key == body);
    match key.bare().shape() {
        (Form::Call { name, .. }, pieces) if name == "_+_" || name == "string" => {
            let mut computed = pieces.iter().filter(|piece| piece.as_scalar().is_none());
            computed
                .next()
                .is_some_and(|piece| is_distinct(piece, each))
                && computed.next().is_none()
        }
        _ => *key == each.key || (*key == each.item && is_key_of_map(&each.range)),
    }
}

/// Whether each round of the loop gives another place.
pub(crate) fn is_pinned(place: &Term, each: &LoopVariables) -> bool {
    place
        .place()
        .unwrap_or_default()
        .into_iter()
        .any(|key| is_distinct(key, each))
}

/// Whether two writes that are in one loop can touch one place only within one round of it.
fn stay_in_round(a: &Write, b: &Write, each: &LoopVariables) -> bool {
    let (a, b) = (
        a.place.place().unwrap_or_default(),
        b.place.place().unwrap_or_default(),
    );
    a.into_iter()
        .zip(b)
        .any(|(a, b)| a == b && is_distinct(a, each))
}

/// Whether the two are on different branches of an `if`, in a way that no loop around it can undo.
pub(crate) fn are_exclusive(a: &Write, b: &Write) -> bool {
    let shared = a
        .frames
        .iter()
        .zip(&b.frames)
        .take_while(|(a, b)| a.is_same(b))
        .count();
    let branches = a
        .frames
        .get(shared)
        .zip(b.frames.get(shared))
        .is_some_and(|(a, b)| a.id() == b.id());
    branches
        && a.frames
            .iter()
            .take(shared)
            .filter_map(Frame::each)
            .all(|each| stay_in_round(a, b, each))
}

fn encloses(outer: &Write, inner: &Write) -> bool {
    outer.frames.len() <= inner.frames.len()
        && outer
            .frames
            .iter()
            .zip(&inner.frames)
            .all(|(a, b)| a.is_same(b))
}

impl Checker<'_> {
    pub(super) fn conflicts(&mut self) {
        let writes = self.writes.clone();
        for (index, later) in writes.iter().enumerate() {
            self.computed_list(later, later);
            for earlier in writes
                .iter()
                .take(index)
                .filter(|earlier| !are_exclusive(earlier, later))
            {
                if !self.step(later.span) {
                    return;
                }
                self.nested(earlier, later);
                self.nested(later, earlier);
                self.superseded(earlier, later);
                self.race(earlier, later);
                self.stale_read(earlier, later);
            }
            for earlier in writes.iter().take(index) {
                self.computed_list(earlier, later);
                self.mixed_identities(earlier, later, &writes);
            }
        }
    }

    fn nested(&mut self, outer: &Write, inner: &Write) {
        let Some(depth) = overlap(&inner.place, &outer.place) else {
            return;
        };
        let removes_item = |write: &Write| {
            matches!(write.action, Action::Remove) && write.resized_list().is_some()
        };
        let conflicts = match &outer.action {
            Action::Insert(insert) => {
                insert.replaces && depth > 0 && !(depth == 1 && removes_item(inner))
            }
            Action::Remove if removes_item(outer) => {
                depth == 0 && inner.span > outer.span && matches!(inner.action, Action::Set { .. })
            }
            _ => depth > 0 || (depth == 0 && matches!(inner.action, Action::Insert(_))),
        };
        if conflicts {
            let found = Diagnostic::new(
                Code::ConflictingWrites,
                inner.place.span,
                "this writes inside a place that the policy also replaces or removes",
            );
            let help = "all writes apply together to the object as it arrived; put the value into the outer write, or use `if … else`";
            self.report(
                found
                    .related(outer.span, "replaced or removed here")
                    .help(help),
            );
        }
    }

    /// Two statements in a loop over a map that can reach one place in different rounds.
    fn race(&mut self, earlier: &Write, later: &Write) {
        let shared = earlier
            .frames
            .iter()
            .zip(&later.frames)
            .take_while(|(a, b)| a.is_same(b))
            .filter_map(|(frame, _)| frame.each());
        let varies = |each: &LoopVariables, write: &Write| {
            let mut terms = write
                .frames
                .iter()
                .map(|frame| {
                    frame
                        .condition()
                        .or(frame.each().map(|inner| inner.range.clone()))
                })
                .chain([Some(write.place.clone())]);
            terms.any(|term| term.is_some_and(|term| each.is_used_by(&term)))
        };
        let mut unordered = shared.filter(|each| {
            each.is_unordered()
                && !stay_in_round(earlier, later, each)
                && (varies(each, earlier) || varies(each, later))
        });
        let is_plain = |write: &Write| {
            matches!(write.action, Action::Insert(_)) || write.resized_list().is_none()
        };
        let compete = may_alias(&earlier.place, &later.place)
            && earlier.value() != later.value()
            && is_plain(earlier)
            && is_plain(later);
        if let Some(each) = unordered.next().filter(|_| compete) {
            let found = Diagnostic::new(
                Code::MapOrder,
                later.span,
                "which of two writes comes first depends on the order of a map's keys",
            );
            let found = found
                .related(earlier.span, "the other write")
                .related(each.range.span, "the server walks this in random order");
            self.report(found.help("give each statement a loop of its own"));
        }
    }

    fn superseded(&mut self, earlier: &Write, later: &Write) {
        let always_writes = match &later.action {
            Action::Set {
                value,
                only_if_absent,
            } => {
                value.guards().is_empty()
                    && (!only_if_absent
                        || matches!(
                            earlier.action,
                            Action::Set {
                                only_if_absent: true,
                                ..
                            }
                        ))
            }
            Action::Remove => later.resized_list().is_none(),
            Action::Insert(_) => false,
        };
        if always_writes
            && earlier.place == later.place
            && earlier.span != later.span
            && encloses(later, earlier)
        {
            let found = Diagnostic::new(Code::DeadWrite, earlier.span, "this write never matters");
            self.report(
                found
                    .related(later.span, "this later one always wins")
                    .help("remove it, or put the later one under a condition"),
            );
        }
    }

    fn stale_read(&mut self, earlier: &Write, later: &Write) {
        let is_constant = |key: &&Term| {
            key.as_scalar().is_some()
                || earlier
                    .frames
                    .iter()
                    .filter_map(Frame::each)
                    .any(|each| each.key == **key && !each.range.ty.is_map())
        };
        if matches!(earlier.action, Action::Insert(_))
            || earlier.span >= later.span
            || !encloses(earlier, later)
            || !earlier
                .place
                .place()
                .unwrap_or_default()
                .iter()
                .all(is_constant)
        {
            return;
        }
        let conditions: Vec<Term> = later
            .frames
            .iter()
            .skip(earlier.frames.len())
            .filter_map(Frame::condition)
            .collect();
        for term in conditions
            .iter()
            .chain(later.value())
            .filter_map(|term| reading(term, &earlier.place, term))
        {
            if term.span.file == earlier.span.file && term.span.start >= earlier.span.end {
                let found = Diagnostic::new(
                    Code::StaleRead,
                    term.span,
                    "this reads the value from before the policy, not the one written above",
                );
                self.report(
                    found
                        .related(earlier.span, "written here")
                        .help("name the new value with `let`, and use that in both places"),
                );
            }
        }
    }

    /// With two notions of sameness, whether an item goes in would depend on a chain of earlier ones.
    fn mixed_identities(&mut self, earlier: &Write, later: &Write, all: &[Write]) {
        let (Action::Insert(a), Action::Insert(b)) = (&earlier.action, &later.action) else {
            return;
        };
        if !may_alias(&earlier.place, &later.place) {
            return;
        }
        let leads_to = |each: &LoopVariables, write: &Write| {
            write
                .place
                .lineage()
                .into_iter()
                .filter_map(Term::parent)
                .any(|(owner, key)| *owner == each.range && *key == each.key)
        };
        let mut shared = earlier
            .frames
            .iter()
            .zip(&later.frames)
            .take_while(|(a, b)| a.is_same(b))
            .filter_map(|(frame, _)| frame.each());
        if shared.any(|each| leads_to(each, earlier) != leads_to(each, later)) {
            let found = Diagnostic::new(
                Code::Unsupported,
                later.span,
                "one loop reaches the same list both through its item and past it",
            );
            self.report(
                found
                    .related(earlier.span, "the other way")
                    .help("put the two statements in separate loops"),
            );
        }
        if a.by == b.by {
            return;
        }
        let repeats = |write: &Write| {
            write
                .frames
                .iter()
                .filter_map(Frame::each)
                .any(|each| !leads_to(each, write))
        };
        let in_loops = all.iter().any(|write| {
            matches!(write.action, Action::Insert(_))
                && may_alias(&write.place, &later.place)
                && repeats(write)
        });
        if in_loops
            || [a, b]
                .iter()
                .any(|insert| !a.item.is_same_item(&b.item, &insert.by).is(false))
        {
            let found = Diagnostic::new(
                Code::Unsupported,
                later.span,
                "items of one list are identified in two ways",
            );
            self.report(
                found
                    .related(earlier.span, "the other way")
                    .help("give both statements the same `by`"),
            );
        }
    }

    /// Lowering resizes a list by visiting it once, and cannot find it again through keys that are computed.
    fn computed_list(&mut self, a: &Write, b: &Write) {
        let Some((first, second)) = a
            .resized_list()
            .zip(b.resized_list())
            .filter(|(a, b)| may_alias(a, b))
        else {
            return;
        };
        let traceable = |(x, y): (&Term, &Term)| match (x.parent(), y.parent()) {
            (Some((owner, x_key)), Some((_, y_key))) if !matches!(owner.ty, Ty::List(_)) => {
                (x_key == y_key && !x_key.is_open())
                    || [x, y]
                        .iter()
                        .all(|term| matches!(term.bare().form, Form::Variable(_)))
            }
            _ => true,
        };
        if !first
            .lineage()
            .into_iter()
            .zip(second.lineage())
            .all(traceable)
        {
            let help = "loop over the map itself and write through its value, or write the whole list with `set`";
            self.refuse(
                Code::Unsupported,
                b.place.span,
                "items cannot be added to or removed from a list under a computed key",
                help,
            );
        }
    }
}

/// The nearest term with a span around a read of `place`. A read inside a `let` was meant as the old value.
fn reading<'t>(term: &'t Term, place: &Term, spanned: &'t Term) -> Option<&'t Term> {
    let spanned = if term.span.end > 0 { term } else { spanned };
    match term.form {
        Form::Named(_) => None,
        _ if term == place => Some(spanned),
        _ => term
            .parts
            .iter()
            .find_map(|part| reading(part, place, spanned)),
    }
}
