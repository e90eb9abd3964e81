//! A policy's writes and requirements as flat lists, each with the loops and conditions around it.

use super::prefixes::{known_prefix, narrowed};
use super::variable::fresh_number;
use super::{
    Action, Excuse, Expr, Extent, LoopVariables, Path, Provenance, Read, Statement, StatementId,
    StatementKind,
};
use crate::kubernetes::{Resource, immutable};
use crate::object::Str;

/// Statements in one loop, or in either branch of one `if`, have frames with one id.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FrameId(u64);

/// A loop or condition around a statement.
#[derive(Clone, Debug)]
pub(crate) enum Frame {
    Loop {
        id: FrameId,
        variables: LoopVariables,
    },
    If {
        id: FrameId,
        test: Expr,
        branch: Branch,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Branch {
    Then,
    Else,
}

impl Frame {
    /// A new condition.
    pub(crate) fn when(test: Expr) -> Self {
        Self::If {
            id: FrameId(fresh_number()),
            test,
            branch: Branch::Then,
        }
    }

    /// A new loop.
    pub(crate) fn looping(variables: LoopVariables) -> Self {
        Self::Loop {
            id: FrameId(fresh_number()),
            variables,
        }
    }

    pub(crate) fn id(&self) -> FrameId {
        let (Self::Loop { id, .. } | Self::If { id, .. }) = self;
        *id
    }

    pub(crate) fn as_loop(&self) -> Option<&LoopVariables> {
        match self {
            Self::Loop { variables, .. } => Some(variables),
            Self::If { .. } => None,
        }
    }

    pub(crate) fn branch(&self) -> Option<Branch> {
        match self {
            Self::Loop { .. } => None,
            Self::If { branch, .. } => Some(*branch),
        }
    }

    /// What holds inside it, if it is a condition.
    pub(crate) fn condition(&self) -> Option<Expr> {
        match self {
            Self::Loop { .. } => None,
            Self::If {
                test,
                branch: Branch::Then,
                ..
            } => Some(test.clone()),
            Self::If {
                test,
                branch: Branch::Else,
                ..
            } => Some(test.not()),
        }
    }

    /// What decides its rounds.
    pub(crate) fn reads(&self) -> Vec<Read> {
        match self {
            Self::Loop { variables, .. } => variables.range.reads(Extent::Members),
            Self::If { test, .. } => test.reads(Extent::Value),
        }
    }

    /// Whether both are one loop, or one branch of one `if`.
    pub(crate) fn is_same(&self, other: &Frame) -> bool {
        self.id() == other.id() && self.branch() == other.branch()
    }
}

/// Whether `test` holds in some round of the frames.
pub(crate) fn happens(frames: &[Frame], test: Expr) -> Expr {
    frames
        .iter()
        .rfold(test, |inner, frame| match frame.as_loop() {
            Some(variables) => variables.exists(inner),
            None => Expr::all(frame.condition().into_iter().chain([inner])),
        })
}

#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub(crate) statement: StatementId,
    pub(crate) provenance: Provenance,
    /// The outermost first.
    pub(crate) frames: Vec<Frame>,
    /// For an insert, the list.
    pub(crate) place: Expr,
    pub(crate) path: Path,
    pub(crate) action: Action,
}

#[derive(Clone, Debug)]
pub(crate) struct Requirement {
    pub(crate) statement: StatementId,
    pub(crate) provenance: Provenance,
    /// The outermost first.
    pub(crate) frames: Vec<Frame>,
    pub(crate) test: Expr,
    pub(crate) message: Expr,
    /// The message for when `message` is absent.
    pub(crate) fallback: Str,
    pub(crate) rule: Option<Str>,
    /// Apart from those for the whole policy.
    pub(crate) excuses: Vec<Excuse>,
}

#[derive(Clone, Debug)]
pub(crate) struct Audit {
    pub(crate) provenance: Provenance,
    /// The outermost first.
    pub(crate) frames: Vec<Frame>,
    pub(crate) key: Str,
    pub(crate) value: Expr,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Effects {
    /// In the order in which they run.
    pub(crate) writes: Vec<Write>,
    /// In the order of their statements, which is the order in which they are reported.
    pub(crate) requirements: Vec<Requirement>,
    pub(crate) audits: Vec<Audit>,
}

impl Effects {
    pub(crate) fn of(body: &[Statement]) -> Self {
        let mut effects = Self::default();
        effects.collect(body, &[]);
        effects
            .requirements
            .sort_by_key(|requirement| requirement.statement);
        effects
    }

    fn collect(&mut self, block: &[Statement], frames: &[Frame]) {
        for Statement {
            id: statement,
            provenance,
            kind,
        } in block
        {
            match kind {
                StatementKind::Let(_) | StatementKind::Invalid => {}
                StatementKind::If {
                    test,
                    then,
                    otherwise,
                } => {
                    let id = FrameId(fresh_number());
                    for (branch, block) in [(Branch::Then, then), (Branch::Else, otherwise)] {
                        let frame = Frame::If {
                            id,
                            test: test.clone(),
                            branch,
                        };
                        self.collect(block, &[frames, &[frame]].concat());
                    }
                }
                StatementKind::For { variables, body } => {
                    self.collect(
                        body,
                        &[frames, &[Frame::looping(variables.clone())]].concat(),
                    );
                }
                StatementKind::Write {
                    place,
                    path,
                    action,
                } => self.writes.push(Write {
                    statement: *statement,
                    provenance: provenance.clone(),
                    frames: frames.to_vec(),
                    place: place.clone(),
                    path: narrowed(path, place, frames),
                    action: action.clone(),
                }),
                StatementKind::Audit { key, value } => self.audits.push(Audit {
                    provenance: provenance.clone(),
                    frames: frames.to_vec(),
                    key: key.clone(),
                    value: value.clone(),
                }),
                StatementKind::Require {
                    rule,
                    test,
                    message,
                    fallback,
                    excuses,
                } => self.requirements.push(Requirement {
                    statement: *statement,
                    provenance: provenance.clone(),
                    frames: frames.to_vec(),
                    test: test.clone(),
                    message: message.clone(),
                    fallback: fallback.clone(),
                    rule: rule.clone(),
                    excuses: excuses.clone(),
                }),
            }
        }
    }
}

impl Requirement {
    /// The tests of the `if`s and `where`s around it.
    pub(crate) fn conditions(&self) -> impl Iterator<Item = &Expr> {
        self.frames.iter().filter_map(|frame| match frame {
            Frame::If { test, .. } => Some(test),
            Frame::Loop { .. } => None,
        })
    }
}

impl Write {
    pub(crate) fn value(&self) -> Option<&Expr> {
        self.action.value()
    }

    pub(crate) fn loops(&self) -> impl Iterator<Item = &LoopVariables> + Clone {
        self.frames.iter().filter_map(Frame::as_loop)
    }

    /// Whether a constant has switched it off, in a condition or as an absent key of its place.
    pub(crate) fn is_switched_off(&self) -> bool {
        let mut conditions = self.frames.iter().filter_map(Frame::condition);
        let mut steps = self.place.lineage().into_iter().filter_map(Expr::parent);
        conditions.any(|test| test.is_false()) || steps.any(|(_, key)| key.never_has_value())
    }

    pub(crate) fn is_insert(&self) -> bool {
        matches!(self.action, Action::Insert(_))
    }

    pub(crate) fn removes_item(&self) -> bool {
        matches!(self.action, Action::Remove) && self.place.is_list_item()
    }

    /// The list whose length it changes, and that list's path.
    pub(crate) fn resized_list(&self) -> Option<(&Expr, Path)> {
        if self.is_insert() {
            return Some((&self.place, self.path.clone()));
        }
        let (list, _) = self.place.parent().filter(|_| self.removes_item())?;
        Some((list, list.path()?))
    }

    /// Whether it replaces a container that is there.
    pub(crate) fn puts_container(&self) -> bool {
        matches!(&self.action, Action::Insert(insert) if insert.replaces)
            && matches!(
                self.path.pattern().as_slice(),
                ["spec", "containers" | "initContainers"]
            )
    }

    /// Whether the server refuses an update that it changes.
    pub(crate) fn changes_immutable_field(&self, resource: &Resource) -> bool {
        let mut pattern = self.path.pattern();
        // A Pod's tolerations may grow, but those that it has must stay.
        let changes_items = match &self.action {
            Action::Insert(insert) => insert.replaces,
            Action::Set { .. } | Action::Remove => pattern.last() == Some(&"tolerations"),
        };
        if changes_items {
            pattern.push("*");
        }
        immutable::is_frozen(resource, &pattern)
    }

    /// The frames that stand around both.
    pub(crate) fn frames_shared_with<'w>(
        &'w self,
        other: &Write,
    ) -> impl Iterator<Item = &'w Frame> + use<'w> {
        let pairs = self.frames.iter().zip(&other.frames);
        let count = pairs
            .take_while(|(own, theirs)| own.is_same(theirs))
            .count();
        self.frames.iter().take(count)
    }

    /// Whether, in a loop around both, they can reach one place only within one round.
    pub(crate) fn meets_only_within_round(&self, other: &Write, variables: &LoopVariables) -> bool {
        let mut pairs = self.place.keys().into_iter().zip(other.place.keys());
        pairs.any(|(own, theirs)| own == theirs && variables.distinguishes(own, ""))
    }

    /// Whether each round of the loop gives it another place.
    pub(crate) fn is_pinned_by(&self, variables: &LoopVariables) -> bool {
        let prefix = known_prefix(&self.frames, &variables.key.expr());
        let mut keys = self.place.keys().into_iter();
        keys.any(|key| variables.distinguishes(key, &prefix))
    }

    /// Whether the two are on different branches of an `if`, which no loop around it can undo.
    pub(crate) fn excludes(&self, other: &Write) -> bool {
        let shared = self.frames_shared_with(other).count();
        let parting = self.frames.get(shared).zip(other.frames.get(shared));
        parting.is_some_and(|(own, theirs)| own.id() == theirs.id())
            && self
                .frames_shared_with(other)
                .filter_map(Frame::as_loop)
                .all(|variables| self.meets_only_within_round(other, variables))
    }
}
