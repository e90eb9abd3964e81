//! Values under conditions and loops, and the one expression that lists them all in order.

use crate::check::{Form, Frame, LoopVariables, Term, Ty};

/// The id of a condition that no two steps share.
const UNSHARED: usize = usize::MAX;

#[derive(Clone)]
pub(super) struct Step {
    pub(super) frames: Vec<Frame>,
    /// A list of values.
    pub(super) values: Term,
}

impl Step {
    pub(super) fn one(frames: Vec<Frame>, value: Term) -> Self {
        Self {
            frames,
            values: Term::new(Form::List { whole: true }, vec![value], Ty::list(Ty::Any)),
        }
    }

    fn single_value(&self) -> Option<&Term> {
        if let (Form::List { whole: true }, [only]) = self.values.shape() {
            Some(only)
        } else {
            None
        }
    }
}

pub(super) fn condition(test: Term) -> Frame {
    Frame::If {
        id: UNSHARED,
        test,
        holds: true,
    }
}

pub(super) fn looping(each: LoopVariables) -> Frame {
    Frame::Loop { id: UNSHARED, each }
}

pub(super) fn under(frames: &[Frame], test: Term) -> Vec<Frame> {
    frames
        .iter()
        .cloned()
        .chain((!test.is(true)).then(|| condition(test)))
        .collect()
}

/// Whether `test` holds in some round of the frames.
pub(crate) fn happens(frames: &[Frame], test: Term) -> Term {
    frames
        .iter()
        .rfold(test, |inner, frame| match frame.each() {
            Some(each) => each.exists(inner),
            None => Term::all(frame.condition().into_iter().chain([inner])),
        })
}

/// The frames up to the last loop that `is_needed`, and the rest.
pub(super) fn split_after(
    frames: &[Frame],
    is_needed: impl Fn(usize, &LoopVariables) -> bool,
) -> (&[Frame], &[Frame]) {
    let last = frames
        .iter()
        .rposition(|frame| frame.each().is_some_and(|each| is_needed(frame.id(), each)));
    frames.split_at(last.map_or(0, |at| at + 1))
}

/// With the innermost loops that are not needed turned into a condition.
pub(super) fn collapsed(
    frames: &[Frame],
    is_needed: impl Fn(usize, &LoopVariables) -> bool,
) -> Vec<Frame> {
    let (kept, rest) = split_after(frames, is_needed);
    let (conditions, loops) = rest.split_at(
        rest.iter()
            .take_while(|frame| frame.each().is_none())
            .count(),
    );
    under(
        &[kept, conditions].concat(),
        happens(loops, Term::truth(true)),
    )
}

/// `body` with `value` evaluated once. CEL has no `let` before Kubernetes adds `cel.bind`.
pub(super) fn bind(name: &str, value: Term, body: impl FnOnce(&Term) -> Term) -> Term {
    let each = LoopVariables::of_values(&Term::list(vec![value]), "i", name);
    let result = body(&each.item);
    each.collect(Term::truth(true), result.clone())
        .known(Term::int(0), result.ty.clone())
}

fn flatten(rows: Term) -> Term {
    Term::new(Form::Flatten, vec![rows], Ty::list(Ty::Any))
}

/// The items of a list of lists. Kubernetes 1.34 has no `flatten`, so the positions travel through a string.
pub(crate) fn flattened(rows: Term) -> Term {
    let (always, texts) = (|| Term::truth(true), Ty::list(Ty::String));
    let number = |index: &Term| Term::call("string", vec![index.clone()], Ty::String);
    let split =
        |text: &Term, separator| text.method("split", vec![Term::text(separator)], texts.clone());
    bind("rows", rows, |rows| {
        let row = LoopVariables::of_values(rows, "i", "row");
        let cell = LoopVariables::of_values(&row.item, "j", "cell");
        let position = Term::concat(
            [
                number(&row.key),
                Term::text(","),
                number(&cell.key),
                Term::text(";"),
            ],
            Ty::String,
        );
        let joined = |list: Term| list.method("join", Vec::new(), Ty::String);
        let at = LoopVariables::of_values(
            &split(
                &joined(row.collect(always(), joined(cell.collect(always(), position)))),
                ";",
            ),
            "n",
            "at",
        );
        let index = |part| {
            Term::call(
                "int",
                vec![split(&at.item, ",").known(Term::int(part), Ty::String)],
                Ty::Int,
            )
        };
        at.collect(
            at.item.equals(&Term::text("")).not(),
            rows.known(index(0), Ty::list(Ty::Any))
                .known(index(1), Ty::Any),
        )
    })
}

/// Each step's loops run to their end before the next step starts.
pub(super) fn sequence(steps: &[Step]) -> Term {
    list(&steps.iter().collect::<Vec<_>>(), 0, false)
}

/// Steps that share a loop take turns, as their statements do.
pub(super) fn interleaved(steps: &[Step]) -> Term {
    list(&steps.iter().collect::<Vec<_>>(), 0, true)
}

fn list(steps: &[&Step], depth: usize, shares_loops: bool) -> Term {
    let shares_frame = |a: &&Step, b: &&Step| match a.frames.get(depth).zip(b.frames.get(depth)) {
        Some((
            Frame::If { id, test, .. },
            Frame::If {
                id: other,
                test: theirs,
                ..
            },
        )) => id == other && *id != UNSHARED && test == theirs,
        Some((Frame::Loop { each, .. }, Frame::Loop { each: other, .. })) => {
            shares_loops && each.key == other.key && each.range == other.range
        }
        _ => false,
    };
    let pieces = steps
        .chunk_by(shares_frame)
        .filter_map(|group| Some(framed(group.first()?, group, depth, shares_loops)));
    Term::concat(pieces, Ty::list(Ty::Any))
}

/// The values of steps that all have the same frame at `depth`.
fn framed(first: &Step, group: &[&Step], depth: usize, shares_loops: bool) -> Term {
    match first.frames.get(depth) {
        None => first.values.clone(),
        Some(Frame::If { test, .. }) => {
            let branch = |wanted: bool| {
                let taken = |step: &&Step| matches!(step.frames.get(depth), Some(Frame::If { holds, .. }) if *holds == wanted);
                list(
                    &group.iter().copied().filter(taken).collect::<Vec<_>>(),
                    depth + 1,
                    shares_loops,
                )
            };
            Term::choose(test.clone(), branch(true), branch(false))
        }
        Some(Frame::Loop { each, .. }) if group.len() > 1 => {
            flatten(each.collect(Term::truth(true), list(group, depth + 1, shares_loops)))
        }
        Some(Frame::Loop { each, .. }) => {
            let conditions: Vec<Term> = first
                .frames
                .iter()
                .skip(depth + 1)
                .map_while(Frame::condition)
                .collect();
            let (inner, filter) = (depth + 1 + conditions.len(), Term::all(conditions));
            match first.single_value().filter(|_| inner == first.frames.len()) {
                _ if filter.is(false) => Term::list(Vec::new()),
                Some(value) => each.collect(filter, value.clone()),
                None => flatten(each.collect(filter, list(group, inner, shares_loops))),
            }
        }
    }
}
