//! A list whose items depend on conditions and loops, as a tree.

use super::steps::Step;
use crate::ir::{AbsentItems, Branch, Expr, ExprKind, Frame, LoopVariables, Ty, Variable};

/// A loop's range may be absent, and then it has no rounds.
#[derive(Clone, PartialEq)]
pub(crate) enum Sequence<T> {
    One(T),
    /// None of the parts is a `Concat` itself, and there is never just one.
    Concat(Vec<Sequence<T>>),
    If {
        test: Expr,
        then: Box<Sequence<T>>,
        otherwise: Box<Sequence<T>>,
    },
    /// One item for each round in which the filter holds.
    Map {
        variables: LoopVariables,
        filter: Expr,
        item: T,
    },
    /// Any number of items for each such round.
    FlatMap {
        variables: LoopVariables,
        filter: Expr,
        body: Box<Sequence<T>>,
    },
}

/// What neighbouring steps in one loop do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SharedLoops {
    /// Each runs to its end before the next starts, which needs no flattening.
    RunOneByOne,
    /// They take turns, as their statements do.
    TakeTurns,
}

/// A step, without the frames that the tree around it already stands for.
struct Remaining<'s, T> {
    frames: &'s [Frame],
    value: &'s T,
}

impl<'s, T> Remaining<'s, T> {
    fn inside(&self, count: usize) -> Self {
        Self {
            frames: self.frames.split_at(count).1,
            value: self.value,
        }
    }

    fn shares_frame_with(&self, other: &Self, loops: SharedLoops) -> bool {
        match self.frames.first().zip(other.frames.first()) {
            Some((
                Frame::If { id, test, .. },
                Frame::If {
                    id: their_id,
                    test: their_test,
                    ..
                },
            )) => id == their_id && test == their_test,
            Some((
                Frame::Loop { variables: own, .. },
                Frame::Loop {
                    variables: theirs, ..
                },
            )) => loops == SharedLoops::TakeTurns && own == theirs,
            _ => false,
        }
    }
}

impl<T: Clone + PartialEq> Sequence<T> {
    pub(super) fn empty() -> Self {
        Self::Concat(Vec::new())
    }

    fn concat(parts: impl IntoIterator<Item = Self>) -> Self {
        let flat = parts.into_iter().flat_map(|part| match part {
            Self::Concat(inner) => inner,
            other => vec![other],
        });
        match <[Self; 1]>::try_from(flat.collect::<Vec<_>>()) {
            Ok([only]) => only,
            Err(parts) => Self::Concat(parts),
        }
    }

    pub(super) fn choose(test: Expr, then: Self, otherwise: Self) -> Self {
        match test.as_bool() {
            Some(true) => then,
            Some(false) => otherwise,
            None if then == otherwise => then,
            None => Self::If {
                test,
                then: Box::new(then),
                otherwise: Box::new(otherwise),
            },
        }
    }

    /// The values of the steps in their order. Neighbours under one condition test it once.
    pub(super) fn of(steps: &[Step<T>], loops: SharedLoops) -> Self {
        let remaining = steps.iter().map(|step| Remaining {
            frames: &step.frames,
            value: &step.value,
        });
        Self::arranged(remaining.collect(), loops)
    }

    fn arranged(steps: Vec<Remaining<'_, T>>, loops: SharedLoops) -> Self {
        let groups = steps.chunk_by(|a, b| a.shares_frame_with(b, loops));
        Self::concat(groups.map(|group| Self::framed(group, loops)))
    }

    /// Steps that all have the same first frame.
    fn framed(group: &[Remaining<'_, T>], loops: SharedLoops) -> Self {
        let Some((first, others)) = group.split_first() else {
            return Self::empty();
        };
        match first.frames.first() {
            None => Self::One(first.value.clone()),
            Some(Frame::If { test, .. }) => {
                let [then, otherwise] = [Branch::Then, Branch::Else].map(|branch| {
                    let taken = group
                        .iter()
                        .filter(|step| step.frames.first().and_then(Frame::branch) == Some(branch));
                    Self::arranged(taken.map(|step| step.inside(1)).collect(), loops)
                });
                Self::choose(test.clone(), then, otherwise)
            }
            Some(Frame::Loop { variables, .. }) if others.is_empty() => {
                Self::looped(variables, &first.inside(1), loops)
            }
            Some(Frame::Loop { variables, .. }) => Self::FlatMap {
                variables: variables.clone(),
                filter: Expr::truth(true),
                body: Box::new(Self::arranged(
                    group.iter().map(|step| step.inside(1)).collect(),
                    loops,
                )),
            },
        }
    }

    /// One step in a loop. The conditions that come first in it are the loop's filter.
    fn looped(variables: &LoopVariables, step: &Remaining<'_, T>, loops: SharedLoops) -> Self {
        let conditions: Vec<Expr> = step.frames.iter().map_while(Frame::condition).collect();
        let inner = step.inside(conditions.len());
        let filter = Expr::all(conditions);
        let variables = variables.clone();
        if filter.is_false() {
            Self::empty()
        } else if inner.frames.is_empty() {
            Self::Map {
                variables,
                filter,
                item: inner.value.clone(),
            }
        } else {
            Self::FlatMap {
                variables,
                filter,
                body: Box::new(Self::arranged(vec![inner], loops)),
            }
        }
    }

    /// Whether it uses the variable, given a way to ask that of an item.
    pub(crate) fn mentions(&self, variable: &Variable, in_item: fn(&T, &Variable) -> bool) -> bool {
        match self {
            Self::One(item) => in_item(item, variable),
            Self::Concat(parts) => parts.iter().any(|part| part.mentions(variable, in_item)),
            Self::If {
                test,
                then,
                otherwise,
            } => {
                test.mentions(variable)
                    || then.mentions(variable, in_item)
                    || otherwise.mentions(variable, in_item)
            }
            Self::Map {
                variables,
                filter,
                item,
            } => {
                variables.range.mentions(variable)
                    || filter.mentions(variable)
                    || in_item(item, variable)
            }
            Self::FlatMap {
                variables,
                filter,
                body,
            } => {
                variables.range.mentions(variable)
                    || filter.mentions(variable)
                    || body.mentions(variable, in_item)
            }
        }
    }
}

impl Sequence<Expr> {
    /// The list of the items, each of which has a value where it stands.
    pub(super) fn to_list(&self) -> Expr {
        let ty = Ty::list(Ty::Any);
        match self {
            Self::One(item) => Expr::new(
                ExprKind::List {
                    items: vec![item.clone()],
                    absent_items: AbsentItems::MakeListAbsent,
                },
                ty,
            ),
            Self::Concat(parts) => Expr::concat(parts.iter().map(Self::to_list), ty),
            Self::If {
                test,
                then,
                otherwise,
            } => Expr::choose(test.clone(), then.to_list(), otherwise.to_list()),
            Self::Map {
                variables,
                filter,
                item,
            } => variables.collect(filter.clone(), item.clone()).typed(ty),
            Self::FlatMap {
                variables,
                filter,
                body,
            } => Expr::new(
                ExprKind::Flatten {
                    rows: variables.collect(filter.clone(), body.to_list()),
                },
                ty,
            ),
        }
    }
}
