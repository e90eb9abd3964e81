//! The rounds in which a statement writes to one given place.

use super::places::exists;
use super::steps::{are_entered, under};
use crate::ir::{Branch, Expr, Frame, LoopVariables, Notation, Presence, Substitutions, Write};

pub(super) struct Narrowed {
    pub(super) frames: Vec<Frame>,
    /// What has become of the statement's loop variables.
    pub(super) substitutions: Substitutions,
}

/// What happens to the variables of the loops that stay loops.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OtherLoops {
    KeepVariables,
    /// For use inside those very loops.
    GetNewVariables,
}

/// A step of the statement's place, and the step of the target at the same depth.
struct StepPair<'e> {
    own: &'e Expr,
    own_key: &'e Expr,
    target: &'e Expr,
    target_key: &'e Expr,
}

impl Narrowed {
    /// A loop that leads to the place is not run: the target says which round is meant.
    pub(super) fn new(write: &Write, target: &Expr, other_loops: OtherLoops) -> Self {
        let lineages = write.place.lineage().into_iter().zip(target.lineage());
        let steps: Vec<StepPair<'_>> = lineages
            .filter_map(|(own, target)| {
                Some(StepPair {
                    own,
                    own_key: own.parent()?.1,
                    target,
                    target_key: target.parent()?.1,
                })
            })
            .collect();
        let mut narrowed = Self {
            frames: Vec::new(),
            substitutions: Substitutions::default(),
        };
        for frame in &write.frames {
            let frame = narrowed.frame(frame, &steps, other_loops);
            narrowed.frames.push(frame);
        }
        let same_keys = Expr::all(steps.iter().filter_map(|step| {
            let own_key = step.own_key.substituted(&narrowed.substitutions);
            (own_key != *step.target_key).then(|| own_key.equals(step.target_key))
        }));
        let around: &[Frame] = if same_keys.is_false() {
            &[]
        } else {
            &narrowed.frames
        };
        narrowed.frames = under(around, same_keys);
        narrowed
    }

    fn frame(&mut self, frame: &Frame, steps: &[StepPair<'_>], other_loops: OtherLoops) -> Frame {
        match frame {
            Frame::If { id, test, branch } => Frame::If {
                id: *id,
                test: test.substituted(&self.substitutions),
                branch: *branch,
            },
            Frame::Loop { id, variables } => match self.one_round(variables, steps) {
                Some(test) => Frame::If {
                    id: *id,
                    test,
                    branch: Branch::Then,
                },
                None => Frame::Loop {
                    id: *id,
                    variables: self.all_rounds(variables, other_loops),
                },
            },
        }
    }

    /// If the target fixes the loop's key: the test for whether there is such a round.
    fn one_round(&mut self, variables: &LoopVariables, steps: &[StepPair<'_>]) -> Option<Expr> {
        if let Some(step) = steps.iter().find(|step| variables.has_item(step.own)) {
            self.bind(variables, step.target_key.clone(), step.target.clone());
            return Some(exists(step.target));
        }
        // The key of another map, as in `for k, v in defaults { set metadata.labels[k] = v }`.
        let step = steps
            .iter()
            .find(|step| variables.range.ty.is_map() && step.own_key.is_variable(&variables.key))?;
        let range = variables.range.substituted(&self.substitutions);
        let presence = Presence {
            optional: false,
            nullable: variables.item.nullable,
        };
        let entry = range.member(
            step.target_key.clone(),
            presence,
            Notation::Index,
            variables.item.ty.clone(),
        );
        self.bind(variables, step.target_key.clone(), entry);
        Some(step.target_key.is_in(range.or_empty()))
    }

    fn all_rounds(&mut self, variables: &LoopVariables, other_loops: OtherLoops) -> LoopVariables {
        let mut narrowed = LoopVariables {
            range: variables.range.substituted(&self.substitutions),
            ..variables.clone()
        };
        if other_loops == OtherLoops::GetNewVariables {
            narrowed.key = variables.key.renamed();
            narrowed.item = variables.item.renamed();
            self.bind(variables, narrowed.key.expr(), narrowed.item.expr());
        }
        narrowed
    }

    fn bind(&mut self, variables: &LoopVariables, key: Expr, item: Expr) {
        self.substitutions.insert(&variables.key, key);
        self.substitutions.insert(&variables.item, item);
    }
}

/// Whether any of the writes is to `target`.
pub(super) fn is_hit(target: &Expr, writes: &[&Write]) -> Expr {
    Expr::some(writes.iter().map(|write| {
        are_entered(&Narrowed::new(write, target, OtherLoops::GetNewVariables).frames)
    }))
}
